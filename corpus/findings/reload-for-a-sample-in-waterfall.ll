; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -O0 -o - %s
; laneproof-corpus: 1
; cause: regallocfast: value: the other lanes of a sample's quad
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: reload-for-a-sample
; origin: IR campaign
define amdgpu_ps void @f(ptr addrspace(1) %out, <8 x i32> inreg %a0, <4 x i32> %a1, float %a2) {
entry:
  %v0 = call float @llvm.amdgcn.image.sample.2d.f32.f32(i32 8, float 0.0, float %a2, <8 x i32> %a0, <4 x i32> %a1, i1 false, i32 0, i32 0)
  store float %v0, ptr addrspace(1) %out, align 16
  ret void
}
declare float @llvm.amdgcn.image.sample.2d.f32.f32(i32, float, float, <8 x i32>, <4 x i32>, i1, i32, i32)
