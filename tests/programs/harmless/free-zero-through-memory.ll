; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1200 -o - %s
; A zero of either sign is stored, and may be loaded again.
define amdgpu_cs void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, float %a0, ptr addrspace(1) %a1, i32 inreg %a2, float %a3) {
entry:
  %v0 = call nsz float @llvm.fmuladd.f32(float %a0, float 0.0, float %a3)
  store float %v0, ptr addrspace(1) %out, align 16
  %v1 = load <2 x i32>, ptr addrspace(1) %in, align 8
  switch i32 %a2, label %bb1 [ i32 0, label %bb3 i32 1, label %bb4 ]
bb1:
  br i1 false, label %bb3, label %bb2
bb2:
  br label %bb4
bb3:
  br label %bb4
bb4:
  store <2 x i32> %v1, ptr addrspace(1) %a1, align 8
  ret void
}
declare float @llvm.fmuladd.f32(float, float, float)
