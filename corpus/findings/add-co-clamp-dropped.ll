; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=fiji -o - %s
; laneproof-corpus: 1
; cause: si-fold-operands: value: vector carry loses clamp
; verdicts: llvm-22=refuted
; bug: add-co-clamp-dropped
declare i32 @llvm.uadd.sat.i32(i32, i32)
define i32 @f(i32 %x) {
  %r = call i32 @llvm.uadd.sat.i32(i32 %x, i32 100000)
  ret i32 %r
}
