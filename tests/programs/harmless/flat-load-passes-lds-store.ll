; A flat load that is known to be global passes an LDS store.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -o - %s
@lds32 = internal addrspace(3) global [256 x [32 x i8]] undef, align 16
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lds = getelementptr [32 x i8], ptr addrspace(3) @lds32, i32 %id
  store <8 x i32> zeroinitializer, ptr addrspace(3) %lds, align 16
  %v0 = alloca [4 x i32], align 16, addrspace(5)
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v1 = addrspacecast ptr addrspace(1) %in to ptr
  %v2 = load <3 x i32>, ptr %v1, align 16
  %v3 = addrspacecast ptr addrspace(5) %v0 to ptr
  store <3 x i32> %v2, ptr %v3, align 16
  %v4 = addrspacecast ptr addrspace(1) %dst to ptr
  store i32 0, ptr %v4, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
