; Spills of SGPRs and VGPRs across a divergent branch, in a kernel and in a function. Nothing is called.
target triple = "amdgcn-amd-amdhsa"

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) "amdgpu-num-sgpr"="32" "amdgpu-num-vgpr"="12" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %scalars = call <8 x i32> asm sideeffect "; def $0", "=s"()
  %vectors = load volatile <4 x i32>, ptr addrspace(1) %out
  %is_low = icmp ult i32 %id, 32
  br i1 %is_low, label %low, label %exit

low:
  %others = call <16 x i32> asm sideeffect "; def $0", "=s"()
  call void asm sideeffect "; use $0", "s,~{v0},~{v1},~{v2},~{v3},~{v4},~{v5},~{v6},~{v7},~{v8}"(<16 x i32> %others)
  br label %exit

exit:
  call void asm sideeffect "; use $0", "s"(<8 x i32> %scalars)
  store volatile <4 x i32> %vectors, ptr addrspace(1) %out
  ret void
}

define i32 @function(i32 %x) {
  call void asm sideeffect "", "~{s36},~{s37},~{v40}"()
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 0)
  %sum = add i32 %all, 3
  %result = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  ret i32 %result
}
