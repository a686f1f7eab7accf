; One arm kills a VGPR that holds a piece of a tuple for the lanes of the other.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -amdgpu-sched-strategy=max-ilp -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, float %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = addrspacecast ptr addrspace(1) %src to ptr
  %v1 = load half, ptr %v0, align 4
  %v2 = fcmp uno half %v1, 0xH0000
  br i1 %v2, label %bb2, label %bb1
bb1:
  %v3 = addrspacecast ptr addrspace(1) %dst to ptr
  store float %a0, ptr %v3, align 16
  ret void
bb2:
  %v4 = getelementptr i8, ptr addrspace(1) %src, i32 16
  %v5 = addrspacecast ptr addrspace(1) %v4 to ptr
  %v6 = load volatile float, ptr %v5, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
