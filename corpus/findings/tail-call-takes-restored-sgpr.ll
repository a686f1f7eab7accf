; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=fiji -O0 -amdgpu-spill-sgpr-to-vgpr=0 -amdgpu-s-branch-bits=5 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new scalar move, callee-saved register
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: Before a tail call, the restore of an SGPR from memory keeps EXEC in a callee-saved pair that has already been restored.
; origin: IR campaign
define internal amdgpu_gfx float @g0(i32 inreg %a0) {
entry:
  %v0 = and i32 %a0, 3
  br label %bb1
bb1:
  %v1 = phi i32 [0, %entry], [%v2, %bb1]
  %v2 = add i32 %v1, 1
  %v3 = icmp ult i32 %v2, %v0
  br i1 %v3, label %bb1, label %bb2
bb2:
  ret float 0.0
}
define amdgpu_gfx float @f(i32 inreg %a0) {
entry:
  %v0 = tail call amdgpu_gfx float @g0(i32 inreg %a0)
  ret float %v0
}
