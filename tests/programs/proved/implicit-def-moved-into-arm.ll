; An `IMPLICIT_DEF` for the lanes of one arm moves into that arm.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -o - %s
define i32 @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i1 %a0) {
entry:
  br i1 %a0, label %bb1, label %bb2
bb1:
  %v0 = load volatile i32, ptr addrspace(1) %in, align 8
  ret i32 0
bb2:
  %v1 = load float, ptr addrspace(1) %in, align 4
  %v2 = load volatile float, ptr addrspace(1) %in, align 16
  store float %v1, ptr addrspace(1) %out, align 16
  ret i32 0
}
