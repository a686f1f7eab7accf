; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: si-fold-operands: illegal field: dpp gains sgpr
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: To fold an SGPR, the sources of a DPP operation are exchanged, although only the first comes from another lane.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/218393
define amdgpu_ps void @f(ptr addrspace(1) %out, float inreg %a0, float %a1) {
entry:
  %v0 = call float @llvm.amdgcn.update.dpp.f32(float 0.0, float %a0, i32 274, i32 15, i32 15, i1 false)
  %v1 = call float @llvm.fma.f32(float %a1, float %v0, float 0.0)
  store float %v1, ptr addrspace(1) %out, align 16
  ret void
}
declare float @llvm.amdgcn.update.dpp.f32(float, float, i32, i32, i32, i1)
declare float @llvm.fma.f32(float, float, float)
