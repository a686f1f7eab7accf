; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=fiji -o - %s
; laneproof-corpus: 1
; cause: si-fold-operands: value: vector carry loses clamp
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: add-co-clamp-dropped
declare i32 @llvm.uadd.sat.i32(i32, i32)
define i32 @f(i32 %x) {
  %r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 100000)
  ret i32 %r
}
