; A reduction over the wave becomes a copy.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel-abort=0 -new-reg-bank-select -o - %s
define internal void @g0() {
entry:
  ret void
}
define amdgpu_kernel void @f(i32 %a0) {
entry:
  %v0 = and i32 %a0, 15
  %v1 = or i32 %v0, 4
  %v2 = alloca i32, i32 %v1, align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v2, align 16
  call void @g0()
  ret void
}
