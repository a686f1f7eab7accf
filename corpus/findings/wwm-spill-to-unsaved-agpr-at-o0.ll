; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O0 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new vector move for implicit_def, inactive lanes
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: wwm-spill-to-unsaved-agpr
; origin: IR campaign
define fastcc <2 x float> @f(ptr addrspace(1) %out, i64 inreg %a0) {
entry:
  br i1 false, label %bb1, label %bb2
bb1:
  ret <2 x float> zeroinitializer
bb2:
  store i64 %a0, ptr addrspace(1) %out, align 16
  ret <2 x float> zeroinitializer
}
