; A return reads a whole VGPR, of which one half is dead.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -o - %s
define i16 @f() {
entry:
  call void asm sideeffect "", "~{v[0:15]}"()
  ret i16 0
}
