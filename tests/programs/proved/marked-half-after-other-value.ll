; The marker def of an unused half is moved past an older value of its register.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -o - %s
define i32 @f(ptr addrspace(1) inreg %table, ptr addrspace(1) %out, i32 %a0, i32 %a1, ptr addrspace(1) inreg %a2) {
entry:
  %v0 = alloca [8192 x i8], align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %v0, align 4
  %v1 = alloca [8 x i32], align 16, addrspace(5)
  store <8 x i32> zeroinitializer, ptr addrspace(5) %v1, align 16
  %v2 = load i16, ptr addrspace(1) %table, align 2
  %v3 = load i16, ptr addrspace(1) %a2, align 4
  %v4 = mul i16 %v3, %v2
  %v5 = add i16 %v4, %v3
  %v6 = icmp ult i32 %a1, %a0
  %v7 = sext i1 %v6 to i32
  switch i32 %v7, label %bb1 [ i32 0, label %bb2 i32 1, label %bb3 ]
bb1:
  ret i32 0
bb2:
  store i16 %v3, ptr addrspace(5) %v1, align 2
  store i16 %v5, ptr addrspace(1) %out, align 2
  br label %bb4
bb3:
  store i16 %v3, ptr addrspace(1) %out, align 2
  br label %bb4
bb4:
  %v8 = phi i16 [%v2, %bb2], [%v5, %bb3]
  store i16 %v8, ptr addrspace(1) %out, align 8
  ret i32 %a0
}
