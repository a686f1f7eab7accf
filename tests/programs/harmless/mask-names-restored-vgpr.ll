; The callee's mask says that it clobbers v63, which it restores.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -o - %s
define hidden i32 @g1(ptr addrspace(1) %out) "amdgpu-num-vgpr"="64" {
entry:
  call void asm sideeffect "", "~{v[0:15]},~{v[16:31]},~{v[32:47]},~{v[48:55]},~{v[56:59]},~{s[36:39]}"()
  store i32 67108863, ptr addrspace(1) %out, align 4
  ret i32 536870919
}
define i32 @f(ptr addrspace(1) %out, float inreg %a0) "amdgpu-num-vgpr"="64" {
entry:
  %v0 = call i32 @g1(ptr addrspace(1) noalias %out)
  %v1 = fsub float %a0, %a0
  call void asm sideeffect "", "~{s[4:19]},~{s[20:27]}"()
  store float %v1, ptr addrspace(1) %out, align 16
  %v2 = tail call i32 @g1(ptr addrspace(1) noalias %out)
  ret i32 %v2
}
