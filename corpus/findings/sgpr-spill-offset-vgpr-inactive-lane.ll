; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1030 -O0 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new vector move, inactive lanes
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: sgpr-spill-offset-vgpr-inactive-lane
; origin: IR campaign
define amdgpu_gfx void @f(i32 inreg %a0) {
entry:
  %v0 = alloca [20000 x i8], align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %v0, align 4
  switch i32 %a0, label %bb1 [ i32 0, label %bb2 i32 1, label %bb3 ]
bb1:
  br label %bb3
bb2:
  br label %bb3
bb3:
  ret void
}
