; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -o - %s
; laneproof-corpus: 1
; cause: si-insert-waitcnts: wait return-wait: after buffer_wbl2
; verdicts: llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: wait-after-writeback-dropped
; origin: IR campaign
define i1 @g0() {
entry:
  fence syncscope("agent") release
  ret i1 false
}
