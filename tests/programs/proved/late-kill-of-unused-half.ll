; The scheduler marks a VGPR as killed, of which a later read needs only the half that is written again.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1200 -mattr=+real-true16 -o - %s
define amdgpu_gfx i16 @g0(i16 %a0) {
entry:
  ret i16 0
}
define amdgpu_ps void @f(ptr addrspace(1) inreg %table, ptr addrspace(1) %in, i32 inreg %a0) {
entry:
  %v0 = load i16, ptr addrspace(1) %table, align 2
  %v1 = call amdgpu_gfx i16 @g0(i16 0)
  %v2 = icmp slt i32 %a0, 0
  br i1 %v2, label %bb4, label %bb1
bb1:
  %v3 = icmp sge i16 %v0, 1
  br i1 %v3, label %bb3, label %bb2
bb2:
  %v4 = load i16, ptr addrspace(1) %in, align 2
  %v5 = call amdgpu_gfx i16 @g0(i16 %v4)
  ret void
bb3:
  ret void
bb4:
  ret void
}
