; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: si-fix-sgpr-copies: value: new vector lane for strict_wwm
; verdicts: llvm-16=proved llvm-17=proved llvm-18=unknown llvm-19=unknown llvm-20=unknown llvm-21=refuted llvm-22=refuted
; what: The read of the first lane that makes a whole-wave result scalar stays inside whole-wave mode, and gets the value of an inactive lane.
; origin: IR campaign
define <2 x half> @f(i32 inreg %a0) {
entry:
  %v0 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %a0, i32 65280)
  %v1 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v0)
  switch i32 %v1, label %bb1 [ i32 0, label %bb2 i32 1, label %bb3 ]
bb1:
  ret <2 x half> zeroinitializer
bb2:
  ret <2 x half> zeroinitializer
bb3:
  ret <2 x half> zeroinitializer
}
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
