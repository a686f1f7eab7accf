; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1030 -o - %s
; laneproof-corpus: 1
; cause: si-late-branch-lowering: wait source-overwritten: before scalar move
; verdicts: llvm-22=refuted
; what: The early end of a shader clears EXEC after the waits are in, while an export may still have to read it.
; origin: IR campaign
define amdgpu_ps void @f(i32 inreg %a0, i32 inreg %a1) {
entry:
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float -4.0, float -4.0, float -4.0, float -4.0, i1 false, i1 false)
  %v0 = icmp sge i32 %a0, %a1
  call void @llvm.amdgcn.kill(i1 %v0)
  ret void
}
declare void @llvm.amdgcn.exp.f32(i32, i32, float, float, float, float, i1, i1)
declare void @llvm.amdgcn.kill(i1)
