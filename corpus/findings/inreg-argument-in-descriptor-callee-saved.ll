; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=hawaii -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new load for scalar integer, callee-saved register
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: inreg-argument-in-descriptor
; origin: IR campaign
define hidden i64 @g0(i64 inreg %a0) {
entry:
  ret i64 %a0
}
define fastcc void @f(i64 inreg %a0) {
entry:
  %v0 = call i64 @g0(i64 inreg %a0)
  ret void
}
