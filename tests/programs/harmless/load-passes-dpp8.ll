; A load passes a DPP8 move.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
define amdgpu_ps void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 inreg %a0, ptr addrspace(1) %a1) {
entry:
  %v0 = call i32 @llvm.amdgcn.mov.dpp8.i32(i32 %a0, i32 2319419)
  %v1 = load i32, ptr addrspace(1) %in, align 16
  store i32 %v1, ptr addrspace(1) %out, align 16
  store i32 %v0, ptr addrspace(1) %a1, align 4
  ret void
}
declare i32 @llvm.amdgcn.mov.dpp8.i32(i32, i32)
