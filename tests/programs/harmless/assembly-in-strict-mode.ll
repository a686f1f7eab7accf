; Inline assembly that feeds a strict mode runs in it, and gets a whole-wave register.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1030 -o - %s
define amdgpu_ps void @f(float %a0) {
entry:
  %v0 = call float asm "", "=v,0"(float %a0)
  %v1 = call float @llvm.amdgcn.strict.wqm.f32(float %v0)
  %v2 = call float asm sideeffect "", "=v,0"(float %v1)
  ret void
}
declare float @llvm.amdgcn.strict.wqm.f32(float)
