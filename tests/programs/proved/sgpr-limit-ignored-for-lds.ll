; LDS limits the waves, so llc ignores the limit on SGPRs and puts the descriptor beyond it.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
@lds16 = internal addrspace(3) global [256 x [16 x i8]] undef, align 16
define amdgpu_kernel void @f(i64 %a0) "amdgpu-num-sgpr"="40" "amdgpu-flat-work-group-size"="1,64" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lds = getelementptr [16 x i8], ptr addrspace(3) @lds16, i32 %id
  store <4 x i32> zeroinitializer, ptr addrspace(3) %lds, align 16
  %v0 = addrspacecast ptr addrspace(3) %lds to ptr
  %v1 = atomicrmw sub ptr %v0, i64 %a0 syncscope("workgroup") acquire, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
