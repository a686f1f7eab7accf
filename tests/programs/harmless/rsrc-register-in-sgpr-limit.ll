; A kernel without scratch uses all its SGPRs.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 -global-isel -o - %s
@lds32 = internal addrspace(3) global [256 x [32 x i8]] undef, align 16
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0, i64 %a1) "amdgpu-num-sgpr"="32" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lds = getelementptr [32 x i8], ptr addrspace(3) @lds32, i32 %id
  store <8 x i32> zeroinitializer, ptr addrspace(3) %lds, align 16
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  call void asm sideeffect "", "~{s[4:11]},~{s[12:15]}"()
  store i32 %a0, ptr addrspace(1) %dst, align 4
  store i64 %a1, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
