; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -o - %s
; laneproof-corpus: 1
; cause: post-RA-hazard-rec: hazard mfma-result: left open
; verdicts: llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: On gfx942, an MFMA accumulates onto the result of one of another shape after 2 wait states, as if the two were alike. The manual's table gives 3.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, <4 x float> %a0, <4 x half> %a1) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call <4 x float> @llvm.amdgcn.mfma.f32.4x4x4f16(<4 x half> %a1, <4 x half> %a1, <4 x float> %a0, i32 0, i32 0, i32 0)
  %v1 = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 0.0, float 0.0, <4 x float> %v0, i32 0, i32 0, i32 0)
  store <4 x float> %v1, ptr addrspace(1) %dst, align 4
  ret void
}
declare <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float, float, <4 x float>, i32, i32, i32)
declare <4 x float> @llvm.amdgcn.mfma.f32.4x4x4f16(<4 x half>, <4 x half>, <4 x float>, i32, i32, i32)
declare i32 @llvm.amdgcn.workitem.id.x()
