; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O0 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new vector move, inactive lanes of an AGPR
; verdicts: llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: wwm-spill-to-unsaved-agpr
; origin: IR campaign
define <2 x float> @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %v0 = and i32 %a0, 3
  %v1 = insertelement <4 x float> zeroinitializer, float 0.5, i32 %v0
  store <4 x float> %v1, ptr addrspace(1) %out, align 8
  ret <2 x float> zeroinitializer
}
