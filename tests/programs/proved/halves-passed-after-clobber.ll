; A call reads whole VGPRs, of which only the low halves are set.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
define hidden i8 @g0(half %a0, i8 %a1) {
entry:
  ret i8 %a1
}
define amdgpu_kernel void @f() {
entry:
  call void asm sideeffect "", "~{v[0:15]}"()
  %v0 = call i8 @g0(half 0xH0000, i8 0)
  ret void
}
