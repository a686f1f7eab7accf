; A piece that nothing reads is marked `undef`.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O3 -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = getelementptr i8, ptr addrspace(1) %in, i32 24
  %v1 = load i64, ptr addrspace(1) %v0, align 8
  %v2 = getelementptr i8, ptr addrspace(1) %in, i32 32
  %v3 = load i64, ptr addrspace(1) %v2, align 16
  %v4 = mul i64 %v1, %v3
  store i64 %v4, ptr addrspace(1) %dst, align 16
  %v5 = getelementptr i8, ptr addrspace(1) %in, i32 24
  %v6 = load <2 x half>, ptr addrspace(1) %v5, align 8
  %v7 = fptosi <2 x half> %v6 to <2 x i16>
  %v8 = freeze <2 x i16> %v7
  br label %bb1
bb1:
  %v9 = phi i32 [0, %entry], [%v10, %bb1]
  %v10 = add i32 %v9, 1
  %v11 = icmp ult i32 %v10, 3
  br i1 %v11, label %bb1, label %bb2
bb2:
  store <2 x i16> %v8, ptr addrspace(1) %dst, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
