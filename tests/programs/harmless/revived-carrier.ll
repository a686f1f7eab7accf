; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -amdgpu-spill-sgpr-to-vgpr=0 -o - %s
; Spill code saves the stale value of a dead VGPR.
define double @f(ptr addrspace(1) %out, i16 %a0, double %a1) {
entry:
  call void asm sideeffect "", "~{v[0:15]},~{s[56:71]}"()
  %v0 = zext i16 %a0 to i64
  store i64 %v0, ptr addrspace(1) %out, align 8
  store <2 x half> zeroinitializer, ptr addrspace(1) %out, align 4
  ret double %a1
}
