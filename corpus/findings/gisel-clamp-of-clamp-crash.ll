; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -o - %s
; laneproof-corpus: 1
; cause: crashed had a segmentation fault in AMDGPURegBankCombiner
; verdicts: llvm-16=proved llvm-17=crashed llvm-18=crashed llvm-19=crashed llvm-20=crashed llvm-21=crashed llvm-22=crashed
; what: GlobalISel's combiner has a segmentation fault on two clamps of a `half` in a row.
; origin: IR campaign
define fastcc void @f(ptr addrspace(1) %out, half %a0) {
entry:
  %v0 = call half @llvm.maxnum.f16(half %a0, half 0xH0000)
  %v1 = call half @llvm.minnum.f16(half %v0, half 0xH3C00)
  %v2 = call half @llvm.maxnum.f16(half %v1, half 0xH0000)
  %v3 = call half @llvm.minnum.f16(half %v2, half 0xH3C00)
  store half %v3, ptr addrspace(1) %out, align 16
  ret void
}
declare half @llvm.maxnum.f16(half, half)
declare half @llvm.minnum.f16(half, half)
