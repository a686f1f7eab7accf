; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: vector integer loses frame index
; verdicts: llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: fi-vadd-clamp-split
; origin: IR campaign
define i32 @g1(i32 inreg %a0) {
entry:
  %v0 = alloca [16 x i32], align 128, addrspace(5)
  %v1 = ptrtoint ptr addrspace(5) %v0 to i32
  %v2 = call i32 @llvm.uadd.sat.i32(i32 %v1, i32 %a0)
  ret i32 %v2
}
declare i32 @llvm.uadd.sat.i32(i32, i32)
