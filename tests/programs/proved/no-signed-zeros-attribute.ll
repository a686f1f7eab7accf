; The attribute allows an output modifier, which loses the sign of a zero.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
define amdgpu_gfx i32 @f(ptr addrspace(1) %out, float inreg %a0) "denormal-fp-math"="preserve-sign,preserve-sign" "amdgpu-ieee"="false" "no-signed-zeros-fp-math"="true" {
entry:
  %v0 = fadd float %a0, %a0
  %v1 = fadd float %v0, %v0
  store float %v1, ptr addrspace(1) %out, align 16
  ret i32 0
}
