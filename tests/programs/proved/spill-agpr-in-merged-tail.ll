; The live-ins of a merged block lack an AGPR that holds a spill.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -O1 -o - %s
define fastcc void @f(i32 inreg %a0) {
entry:
  %v0 = icmp sle i32 %a0, 0
  call void asm sideeffect "", "~{v[40:43]}"()
  br i1 %v0, label %bb3, label %bb1
bb1:
  br i1 %v0, label %bb3, label %bb2
bb2:
  ret void
bb3:
  ret void
}
