; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: si-peephole-sdwa: value: vector integer to sdwa gains sext
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A 16-bit arithmetic shift, whose high half is zero, becomes a `sext` modifier that fills all 32 bits.
; origin: IR campaign
define void @f(ptr addrspace(1) %out, i16 %a0) {
entry:
  %v0 = ashr i16 %a0, 8
  %v1 = zext i16 %a0 to i32
  %v2 = zext i16 %v0 to i32
  %v3 = mul i32 %v1, %v2
  store i32 %v3, ptr addrspace(1) %out, align 4
  ret void
}
