; A branch is inverted.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -o - %s
define void @f(ptr addrspace(1) %out, float inreg %a0) {
entry:
  %v0 = fcmp oge float %a0, 0x3BD70C95C0000000
  br i1 %v0, label %bb1, label %bb2
bb1:
  br label %bb2
bb2:
  %v1 = phi <2 x half> [<half 0xHBC00, half 0xHB800>, %entry], [zeroinitializer, %bb1]
  %v2 = phi half [0xHBFF0, %entry], [0xH0000, %bb1]
  store <2 x half> %v1, ptr addrspace(1) %out, align 16
  %v3 = addrspacecast ptr addrspace(1) %out to ptr
  store half %v2, ptr %v3, align 4
  ret void
}
