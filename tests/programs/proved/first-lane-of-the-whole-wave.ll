; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %id, i32 7)
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %all)
  %sum = add i32 %first, 1000
  %marked = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  store i32 %marked, ptr addrspace(1) %out
  ret void
}
