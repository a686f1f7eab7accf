; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -o - %s
; The kernel has a second entry.
define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i32 inreg %a) {
  store i32 %a, ptr addrspace(1) %out
  ret void
}
