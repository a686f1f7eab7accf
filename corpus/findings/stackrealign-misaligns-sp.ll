; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: illegal stack-pointer-misaligned: the frame
; verdicts: llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: With `"stackrealign"` the stack pointer is raised by a size that is no multiple of its alignment, and a call follows.
; origin: IR campaign
define internal i32 @g0() {
entry:
  ret i32 0
}
define fastcc i32 @g1() "stackrealign" {
entry:
  %v0 = call i32 @g0()
  ret i32 0
}
