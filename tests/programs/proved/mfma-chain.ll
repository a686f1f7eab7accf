; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; Only the later of two MFMAs has to be waited for.
define fastcc i32 @g0(float %a0, float %a1, float %a2, <4 x float> %a3, i32 %a4, float %a5) {
entry:
  %v0 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %a2, float %a1, <4 x float> %a3, i32 0, i32 0, i32 0)
  %v1 = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float %a0, float %a5, <4 x float> %v0, i32 0, i32 0, i32 0)
  %v2 = extractelement <4 x float> %v1, i32 1
  %v3 = fcmp oge float %v2, 0x36F0000000000000
  br i1 %v3, label %bb2, label %bb1
bb1:
  ret i32 0
bb2:
  ret i32 %a4
}
declare <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float, float, <4 x float>, i32, i32, i32)
declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x1f32(float, float, <4 x float>, i32, i32, i32)
