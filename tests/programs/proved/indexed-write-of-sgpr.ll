; In GPR index mode, M0 does not go over the constant bus.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -amdgpu-use-divergent-register-indexing -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %out, <2 x half> %a0) {
entry:
  %v0 = alloca [4 x i32], align 32, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v1 = and i32 %id, 1
  %v2 = getelementptr <2 x half>, ptr addrspace(5) %v0, i32 %v1
  store <2 x half> %a0, ptr addrspace(5) %v2, align 4
  %v3 = load <2 x half>, ptr addrspace(5) %v0, align 16
  store <2 x half> %v3, ptr addrspace(1) %dst, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
