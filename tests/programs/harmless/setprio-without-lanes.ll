; The branch around a change of priority is removed.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -o - %s
define amdgpu_kernel void @f() {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %v0 = icmp ugt i32 %id, 0
  br i1 %v0, label %bb1, label %bb2
bb1:
  call void @llvm.amdgcn.s.setprio(i16 1)
  ret void
bb2:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.setprio(i16)
