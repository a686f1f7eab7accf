; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -O0 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new vector integer, inactive lanes
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: sgpr-spill-offset-vgpr-inactive-lane
; origin: IR campaign
define i32 @f(i32 %a0) {
entry:
  %v0 = alloca [4096 x i8], align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %v0, align 4
  br label %bb1
bb1:
  %v1 = phi i32 [0, %entry], [%v2, %bb1]
  %v2 = add i32 %v1, 1
  %v3 = icmp ult i32 %v2, 3
  br i1 %v3, label %bb1, label %bb2
bb2:
  ret i32 %a0
}
