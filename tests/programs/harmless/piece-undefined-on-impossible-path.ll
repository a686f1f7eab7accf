; A piece gets an `IMPLICIT_DEF` on a path that never leads to its read.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -mattr=-promote-alloca -o - %s
define i32 @f(ptr addrspace(1) %out, i32 %a0, i32 inreg %a1, i32 inreg %a2, <8 x i32> %a3) {
entry:
  %v0 = alloca [8 x i32], align 16, addrspace(5)
  %v1 = icmp ult i32 %a1, %a2
  br i1 %v1, label %bb2, label %bb1
bb1:
  %v2 = extractelement <8 x i32> %a3, i32 1
  br label %bb3
bb2:
  store i32 1, ptr addrspace(5) %v0, align 4
  br label %bb3
bb3:
  %v3 = phi i32 [%v2, %bb1], [%a0, %bb2]
  %v4 = extractelement <8 x i32> %a3, i32 0
  store i32 %v3, ptr addrspace(1) %out, align 4
  ret i32 %v4
}
