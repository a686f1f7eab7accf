; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=hawaii -O0 -o - %s
; laneproof-corpus: 1
; cause: regallocfast: value: save or copy before a write of exec, inactive lanes
; verdicts: llvm-22=refuted
; bug: writelane-inactive-lane
; origin: IR campaign
define void @f(ptr addrspace(1) %in, float %a0, float inreg %a1) {
entry:
  %v0 = call float @llvm.amdgcn.writelane.f32(float %a1, i32 11, float %a0)
  %v1 = fcmp ole float 0.0, %v0
  br i1 %v1, label %bb2, label %bb1
bb1:
  %v2 = addrspacecast ptr addrspace(1) %in to ptr
  %v3 = load volatile half, ptr %v2, align 2
  ret void
bb2:
  ret void
}
declare float @llvm.amdgcn.writelane.f32(float, i32, float)
