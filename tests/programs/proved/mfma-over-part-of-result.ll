; A read waits for the latest MFMA that wrote its register.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
define fastcc float @g0(ptr addrspace(1) %out, float %a0, <4 x half> %a1, float inreg %a2) {
entry:
  %v0 = call <16 x float> @llvm.amdgcn.mfma.f32.16x16x1f32(float %a2, float %a0, <16 x float> <float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0, float -2.0>, i32 0, i32 0, i32 0)
  %v1 = extractelement <16 x float> %v0, i32 13
  store float %v1, ptr addrspace(1) %out, align 16
  %v2 = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x4f16(<4 x half> <half 0xHC400, half 0xH1BF8, half 0xH838C, half 0xH4200>, <4 x half> %a1, <4 x float> <float 0.5, float 0.5, float 0.5, float 0.5>, i32 0, i32 0, i32 0)
  %v3 = extractelement <4 x float> %v2, i32 3
  %v4 = call float @llvm.maximum.f32(float %v3, float %a2)
  %v5 = getelementptr i8, ptr addrspace(1) %out, i32 4
  store float %v4, ptr addrspace(1) %v5, align 4
  ret float %a0
}
declare <16 x float> @llvm.amdgcn.mfma.f32.16x16x1f32(float, float, <16 x float>, i32, i32, i32)
declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x4f16(<4 x half>, <4 x half>, <4 x float>, i32, i32, i32)
declare float @llvm.maximum.f32(float, float)
