; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; The narrowed mask of the call keeps only one half of a VGPR.
define hidden half @g0(ptr addrspace(5) dereferenceable(16) align 16 %private, half %a0) {
entry:
  %v0 = addrspacecast ptr addrspace(5) %private to ptr
  store half 0xH0000, ptr %v0, align 2
  ret half %a0
}
define i32 @f(i32 inreg %a0) {
entry:
  %v0 = alloca [8 x i32], align 16, addrspace(5)
  store <8 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = alloca [16 x i32], align 16, addrspace(5)
  %v2 = call half @g0(ptr addrspace(5) dereferenceable(16) align 16 %v0, half 0xH0000)
  %v3 = addrspacecast ptr addrspace(5) %v1 to ptr
  store half 0xH0000, ptr %v3, align 2
  ret i32 %a0
}
