; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -O0 -o - %s
; laneproof-corpus: 1
; cause: si-lower-sgpr-spills: annotation implicit-def-hides-value: new implicit_def
; verdicts: llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: lane-vgpr-implicit-def-in-loop
; origin: IR campaign
define i32 @g1(i32 %a0) {
entry:
  ret i32 %a0
}
define fastcc i8 @f(i1 %a0, i1 %a1) {
entry:
  br label %bb1
bb1:
  %v0 = phi i32 [0, %entry], [%v1, %bb4]
  br i1 %a1, label %bb2, label %bb5
bb2:
  br i1 %a0, label %bb3, label %bb4
bb3:
  ret i8 -66
bb4:
  %v1 = add i32 %v0, 1
  %v2 = icmp ult i32 %v1, 3
  br i1 %v2, label %bb1, label %bb6
bb5:
  %v3 = call i32 @g1(i32 0)
  ret i8 0
bb6:
  ret i8 0
}
