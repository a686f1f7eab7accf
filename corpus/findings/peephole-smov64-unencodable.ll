; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -global-isel -o - %s
; laneproof-corpus: 1
; cause: peephole-opt: illegal unencodable-literal: copy to scalar move gains constant
; verdicts: llvm-22=refuted
; bug: peephole-smov64-unencodable
; origin: IR campaign
define i32 @g0() {
entry:
  %v0 = call double asm "", "=s,0"(double 3.0)
  %v1 = fcmp olt double %v0, -4.0
  br i1 %v1, label %bb1, label %bb2
bb1:
  ret i32 0
bb2:
  ret i32 -274541054
}
