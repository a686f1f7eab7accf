; Calls of each kind, with arguments on the stack, an over-aligned array, inline assembly and a whole-wave region.
target triple = "amdgcn-amd-amdhsa"

declare void @external(i32, <36 x i32>)
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
declare i32 @llvm.amdgcn.workitem.id.x()

define internal i32 @"a square"(i32 %x) noinline norecurse {
  %y = mul i32 %x, %x
  ret i32 %y
}

define i32 @callee(i32 %x, <36 x i32> %wide, ptr %indirect, ptr addrspace(1) %out) {
entry:
  %array = alloca [4 x i32], align 64, addrspace(5)
  %element = getelementptr i32, ptr addrspace(5) %array, i32 %x
  store volatile i32 1, ptr addrspace(5) %element
  %scalar = call i32 asm sideeffect "s_mov_b32 $0, 7 ; a, b", "=s,~{s40}"()
  call void @external(i32 %x, <36 x i32> %wide)
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %"if zero", label %exit

"if zero":
  call void %indirect()
  %square = call i32 @"a square"(i32 %x)
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %square, i32 0)
  %sum = add i32 %all, 3
  %result = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  store i32 %result, ptr addrspace(1) %out
  br label %exit

exit:
  %tied = call i32 asm sideeffect "s_add_u32 $0, $0, $2", "=s,0,n,~{scc}"(i32 %scalar, i32 5)
  %total = add i32 %tied, %x
  ret i32 %total
}

define amdgpu_kernel void @kernel(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %square = call i32 @"a square"(i32 %id)
  %sum = add i32 %square, %id
  store i32 %sum, ptr addrspace(1) %out
  ret void
}
