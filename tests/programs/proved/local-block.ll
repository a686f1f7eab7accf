; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=fiji -mattr=-promote-alloca -o - %s
; One register is the base of two stack objects.
define amdgpu_cs float @f(float %a0) {
entry:
  %v0 = alloca [8192 x i8], align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %v0, align 4
  %v1 = alloca [16 x i32], align 16, addrspace(5)
  store <16 x i32> zeroinitializer, ptr addrspace(5) %v1, align 16
  ret float %a0
}
