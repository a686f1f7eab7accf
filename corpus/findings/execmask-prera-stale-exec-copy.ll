; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: si-optimize-exec-masking-pre-ra: value: scalar and removed
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: execmask-prera-stale-exec-copy
define amdgpu_ps void @f(i32 inreg %n, i32 %a) {
entry:
  %w = call i32 @llvm.amdgcn.wqm.i32(i32 %a)
  call void asm sideeffect "; use $0", "v"(i32 %w)
  br label %loop
loop:
  %rsrc = load volatile <4 x i32>, ptr addrspace(4) inttoptr (i64 256 to ptr addrspace(4))
  call void @llvm.amdgcn.raw.buffer.store.i32(i32 %w, <4 x i32> %rsrc, i32 0, i32 0, i32 0)
  %u = call i32 asm sideeffect "; def $0", "=s"()
  %again = icmp eq i32 %u, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}
declare i32 @llvm.amdgcn.wqm.i32(i32)
declare void @llvm.amdgcn.raw.buffer.store.i32(i32, <4 x i32>, i32, i32, i32)
