; An export and a store change places.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -o - %s
define amdgpu_ps float @f(ptr addrspace(1) %out, i32 %a0, float %a1, float %a2) {
entry:
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %a1, float %a1, float %a1, float %a1, i1 false, i1 false)
  store i32 %a0, ptr addrspace(1) %out, align 4
  call void @llvm.amdgcn.exp.f32(i32 1, i32 15, float %a1, float %a1, float %a1, float %a1, i1 false, i1 false)
  ret float %a2
}
declare void @llvm.amdgcn.exp.f32(i32, i32, float, float, float, float, i1, i1)
