; A lane operation runs in whole-wave mode.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -amdgpu-atomic-optimizer-strategy=DPP -o - %s
define void @f(ptr addrspace(1) inreg %sums, i32 %a0) {
entry:
  %v0 = atomicrmw and ptr addrspace(1) %sums, i32 %a0 monotonic, align 8
  ret void
}
