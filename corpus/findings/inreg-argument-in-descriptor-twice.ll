; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -O0 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: vector spill to load loses frame index
; verdicts: llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: inreg-argument-in-descriptor
; origin: IR campaign
define internal <4 x float> @g0(<4 x float> inreg %a0) {
entry:
  ret <4 x float> %a0
}
define amdgpu_kernel void @f(<4 x float> %a0) {
entry:
  %v0 = call <4 x float> @g0(<4 x float> inreg %a0)
  %v1 = call <4 x float> @g0(<4 x float> inreg %a0)
  ret void
}
