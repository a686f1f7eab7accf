; Merged blocks reload VGPRs from AGPRs that are reserved, and so in no list of live-ins.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
define fastcc <2 x float> @f(ptr addrspace(1) %out, <2 x float> inreg %a0, i32 inreg %a1) {
entry:
  call void asm sideeffect "", "~{v[56:59]}"()
  %v0 = icmp slt i32 %a1, 0
  br i1 %v0, label %bb2, label %bb1
bb1:
  ret <2 x float> %a0
bb2:
  store i32 %a1, ptr addrspace(1) %out, align 16
  ret <2 x float> %a0
}
