; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: si-fold-operands: value: vector integer gains omod
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: omod-onto-integer-def
define amdgpu_ps float @f(float %a) #0 {
  %i = fptosi float %a to i32
  %f = bitcast i32 %i to float
  %m = fmul nsz float %f, 4.0
  ret float %m
}
attributes #0 = { "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
