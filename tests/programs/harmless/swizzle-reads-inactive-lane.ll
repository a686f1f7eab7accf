; A swizzle gets nothing from an inactive lane.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = icmp slt i32 %id, %a0
  br i1 %v0, label %bb1, label %bb2
bb1:
  %v1 = call i32 @llvm.amdgcn.ds.swizzle(i32 %id, i32 31215)
  %v2 = and i32 %v1, 15
  %v3 = getelementptr i64, ptr addrspace(1) %in, i32 %v2
  %v4 = load i64, ptr addrspace(1) %v3, align 8
  store i64 %v4, ptr addrspace(1) %dst, align 16
  ret void
bb2:
  call void asm sideeffect "", "~{vcc}"()
  ret void
}
declare i32 @llvm.amdgcn.ds.swizzle(i32, i32)
declare i32 @llvm.amdgcn.workitem.id.x()
