; Loads and stores share a clause.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  store atomic i32 0, ptr addrspace(1) %dst syncscope("workgroup") monotonic, align 16
  %v0 = load atomic i32, ptr addrspace(1) %src syncscope("wavefront") seq_cst, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
