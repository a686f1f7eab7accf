; A load sinks past assembly that touches no memory.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
define amdgpu_kernel void @f(ptr addrspace(1) %out, i64 %a0, ptr addrspace(1) %a1) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = load <4 x float>, ptr addrspace(1) %a1, align 16
  call void asm sideeffect "", "~{vcc}"()
  %v1 = trunc i64 %a0 to i1
  br i1 %v1, label %bb2, label %bb1
bb1:
  ret void
bb2:
  store <4 x float> %v0, ptr addrspace(1) %dst, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
