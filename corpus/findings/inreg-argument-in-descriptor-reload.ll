; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: the scratch descriptor is overwritten
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: inreg-argument-in-descriptor
define hidden void @g0(i32 inreg %a0) {
entry:
  ret void
}
define float @f(i32 inreg %a0) {
entry:
  call void @g0(i32 inreg %a0)
  ret float 0.0
}
