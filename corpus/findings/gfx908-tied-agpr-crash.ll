; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -o - %s
; laneproof-corpus: 1
; cause: crashed had a segmentation fault in Greedy Register Allocator
; verdicts: llvm-16=refuted llvm-17=crashed llvm-18=crashed llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=crashed
; what: On gfx908, the register allocator has a segmentation fault on constants that are tied to AGPR operands of inline assembly.
; origin: IR campaign
define <2 x i16> @f(<2 x i16> %a0) {
entry:
  %v0 = call <2 x i32> asm sideeffect "", "=a,0"(<2 x i32> <i32 -4219618, i32 -4219618>)
  %v1 = call i32 asm sideeffect "", "=a,0"(i32 65535)
  ret <2 x i16> %a0
}
