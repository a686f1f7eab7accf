; A sample does not read the quads that have no active lane.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -O0 -o - %s
define amdgpu_ps float @f(i32 %a0, <8 x i32> inreg %a1, float %a2) {
entry:
  %v0 = icmp sgt i32 %a0, -1513292289
  call void @llvm.amdgcn.wqm.demote(i1 %v0)
  %v1 = call float @llvm.amdgcn.image.sample.2d.f32.f32(i32 2, float %a2, float -0.0, <8 x i32> %a1, <4 x i32> zeroinitializer, i1 false, i32 0, i32 0)
  ret float %v1
}
declare float @llvm.amdgcn.image.sample.2d.f32.f32(i32, float, float, <8 x i32>, <4 x i32>, i1, i32, i32)
declare void @llvm.amdgcn.wqm.demote(i1)
