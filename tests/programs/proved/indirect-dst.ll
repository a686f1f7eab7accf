; An indexed write becomes a loop.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %v0 = alloca [16 x i32], align 32, addrspace(5)
  store <16 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v1 = and i32 %a0, 15
  %v2 = getelementptr i32, ptr addrspace(5) %v0, i32 %v1
  store i32 %a0, ptr addrspace(5) %v2, align 4
  %v3 = load i32, ptr addrspace(5) %v0, align 16
  store i32 %v3, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
