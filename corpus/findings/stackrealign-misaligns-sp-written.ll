; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: illegal stack-pointer-misaligned: the frame
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: stackrealign-misaligns-sp
; origin: written
declare void @g()
define void @f(i32 %x) "stackrealign" {
  %a = alloca i32, align 4, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %a
  call void @g()
  ret void
}
