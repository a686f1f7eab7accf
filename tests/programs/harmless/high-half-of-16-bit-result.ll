; The unused half of a returned VGPR becomes undefined.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -global-isel -o - %s
define amdgpu_gfx half @g1(half %a0, half %a1) {
entry:
  call void asm sideeffect "", "~{s[28:31]}"()
  %v0 = call half @llvm.fmuladd.f16(half 0xH3C00, half %a0, half %a1)
  ret half %v0
}
declare half @llvm.fmuladd.f16(half, half, half)
