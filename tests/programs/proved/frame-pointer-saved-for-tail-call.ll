; The callee's mask makes s33 a register to save and restore.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
define internal <2 x i16> @g0(<2 x i16> %a0) "frame-pointer"="all" {
entry:
  ret <2 x i16> %a0
}
define <2 x i16> @g1(<2 x i16> %a0) {
entry:
  %v0 = tail call <2 x i16> @g0(<2 x i16> %a0)
  ret <2 x i16> %v0
}
