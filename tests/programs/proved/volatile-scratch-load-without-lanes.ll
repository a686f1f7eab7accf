; A scratch load with no address operand does nothing while EXEC is zero.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
define amdgpu_ps float @f(float %a0) {
entry:
  %v0 = alloca [4 x i32], align 32, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  call void @llvm.amdgcn.kill(i1 false)
  %v1 = load volatile i32, ptr addrspace(5) %v0, align 4
  ret float %a0
}
declare void @llvm.amdgcn.kill(i1)
