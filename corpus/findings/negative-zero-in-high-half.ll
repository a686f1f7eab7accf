; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on call
; verdicts: llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A pair of halves whose high one is -0.0 is built by masking the low one, which leaves +0.0.
; origin: IR campaign
define hidden half @g0(ptr addrspace(1) %out, half %a0) {
entry:
  %v0 = getelementptr i8, ptr addrspace(1) %out, i32 4
  store half %a0, ptr addrspace(1) %v0, align 4
  %v1 = getelementptr i8, ptr addrspace(1) %out, i32 6
  store half 0xH8000, ptr addrspace(1) %v1, align 2
  ret half %a0
}
define amdgpu_kernel void @f(ptr addrspace(1) %out, half %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call half @g0(ptr addrspace(1) noalias %dst, half %a0)
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
