; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -global-isel -o - %s
; laneproof-corpus: 1
; cause: si-pre-emit-peephole: value: branch removed
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: gisel-divergent-phi-in-sgpr
; origin: IR campaign
define amdgpu_ps void @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %v0 = icmp slt i32 %a0, 8191
  br i1 %v0, label %bb2, label %bb1
bb1:
  br label %bb3
bb2:
  br label %bb3
bb3:
  %v1 = phi double [10.0, %bb1], [0.0, %bb2]
  store double %v1, ptr addrspace(1) %out, align 8
  ret void
}
