; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: si-pre-emit-peephole: value: scalar and removed
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: preemit-and-scc-live
define amdgpu_kernel void @f(i64 %a, i64 %b, i32 %x, i32 %y) {
entry:
  %lt = icmp slt i64 %a, %b
  %pick = select i1 %lt, i32 %x, i32 %y
  br i1 %lt, label %done, label %more
more:
  store volatile i32 %pick, ptr addrspace(3) null
  br label %done
done:
  store volatile i32 %pick, ptr addrspace(3) inttoptr (i32 4 to ptr addrspace(3))
  ret void
}
