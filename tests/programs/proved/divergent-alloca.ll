; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -o - %s
; The size is reduced over the lanes in a loop.
define fastcc i32 @f(i32 %a0) {
entry:
  %v0 = and i32 %a0, 15
  %v1 = or i32 %v0, 4
  %v2 = alloca i32, i32 %v1, align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v2, align 16
  ret i32 0
}
