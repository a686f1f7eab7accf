; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: gcn-dpp-combine: value: dpp to reg_sequence
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=proved llvm-21=proved llvm-22=proved
; bug: dpp-regseq-whole-use
define i32 @f(i64 %a, i32 %b, ptr addrspace(1) %p) {
  %swap = call i64 @llvm.amdgcn.update.dpp.i64(i64 0, i64 %a, i32 177, i32 15, i32 15, i1 true)
  store i64 %swap, ptr addrspace(1) %p
  %lo = trunc i64 %swap to i32
  %r = xor i32 %lo, %b
  ret i32 %r
}
declare i64 @llvm.amdgcn.update.dpp.i64(i64, i64, i32, i32, i32, i1)
