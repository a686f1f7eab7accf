; A `KILL` ends a register for the lanes that leave the loop.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O3 -global-isel -enable-ipra=0 -o - %s
define hidden i64 @g0(ptr addrspace(1) %out, ptr addrspace(5) byval([4 x i32]) align 16 %private, i64 %a0, i64 %a1, i64 %a2) {
entry:
  ret i64 %a0
}
define hidden i64 @g0b(ptr addrspace(1) %out, ptr addrspace(5) byval([4 x i32]) align 16 %private, i64 %a0, i64 %a1, i64 %a2) {
entry:
  ret i64 4
}
define internal fastcc i64 @g1(i32 %a0) {
entry:
  ret i64 0
}
define amdgpu_kernel void @f(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i64 %a0, i32 %a1) "amdgpu-num-vgpr"="48" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = alloca [8 x i32], align 16, addrspace(5)
  store <8 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = load i64, ptr addrspace(1) %src, align 16
  %v2 = getelementptr i8, ptr addrspace(1) %src, i32 40
  %v3 = load i32, ptr addrspace(1) %v2, align 8
  %v4 = call fastcc i64 @g1(i32 %v3)
  %v5 = getelementptr i8, ptr addrspace(1) %src, i32 40
  %v6 = load i32, ptr addrspace(1) %v5, align 8
  %v7 = icmp ult i32 %v6, %a1
  %v8 = select i1 %v7, ptr @g0, ptr @g0b
  %v9 = call i64 %v8(ptr addrspace(1) noalias %dst, ptr addrspace(5) byval([4 x i32]) align 16 %v0, i64 16777215, i64 %a0, i64 %v1)
  store i64 %v4, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
