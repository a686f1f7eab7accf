; A sample reads lanes of its quad that took the other way.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -o - %s
define amdgpu_ps void @f(ptr addrspace(1) %out, float %a0, <8 x i32> %a1, <4 x i32> inreg %a2, float %a3) {
entry:
  %v0 = call i1 @llvm.amdgcn.live.mask()
  br i1 %v0, label %bb2, label %bb1
bb1:
  %v1 = call float @llvm.amdgcn.image.sample.2d.f32.f32(i32 1, float %a0, float %a3, <8 x i32> %a1, <4 x i32> %a2, i1 false, i32 0, i32 0)
  store float %v1, ptr addrspace(1) %out, align 4
  ret void
bb2:
  ret void
}
declare float @llvm.amdgcn.image.sample.2d.f32.f32(i32, float, float, <8 x i32>, <4 x i32>, i1, i32, i32)
declare i1 @llvm.amdgcn.live.mask()
