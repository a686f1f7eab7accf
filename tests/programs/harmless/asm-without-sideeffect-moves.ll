; Assembly without side effects is moved.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -o - %s
define void @g0(ptr addrspace(1) %a0) {
entry:
  %v0 = call <4 x i32> asm "", "=v,0"(<4 x i32> <i32 1065353216, i32 16, i32 -257, i32 -2084451456>)
  call void asm "", "~{s[28:31]}"()
  store <4 x i32> %v0, ptr addrspace(1) %a0, align 16
  ret void
}
