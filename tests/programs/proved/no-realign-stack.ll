; A frame that may not be realigned has no base pointer.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=fiji -o - %s
define hidden amdgpu_gfx i64 @g0() {
entry:
  ret i64 0
}
define amdgpu_gfx i32 @f(i32 %a0) "stackrealign" "no-realign-stack" {
entry:
  %v0 = call amdgpu_gfx i64 @g0()
  ret i32 %a0
}
