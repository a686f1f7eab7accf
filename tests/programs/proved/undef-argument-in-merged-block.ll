; An `undef` operand moves into a block where its register holds a value.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -o - %s
define hidden fastcc half @g0(half %a0) {
entry:
  ret half %a0
}
define amdgpu_kernel void @f(ptr addrspace(1) %out, ptr addrspace(1) %sums, i16 %a0, i16 %a1, half %a2) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = atomicrmw add ptr addrspace(1) %sums, i32 %id syncscope("workgroup") monotonic, align 8
  %v1 = call fastcc half @g0(half %a2)
  %v2 = getelementptr i8, ptr addrspace(1) %dst, i32 12
  store i16 %a1, ptr addrspace(1) %v2, align 4
  %v3 = getelementptr i8, ptr addrspace(1) %dst, i32 14
  store i16 %a0, ptr addrspace(1) %v3, align 2
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
