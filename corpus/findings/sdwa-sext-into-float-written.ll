; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: si-peephole-sdwa: value: vector float to sdwa gains sext
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: sdwa-sext-into-float
define float @f(i32 %a, float %b) {
  %hi = ashr i32 %a, 16
  %x = bitcast i32 %hi to float
  %r = fmul float %x, %b
  ret float %r
}
