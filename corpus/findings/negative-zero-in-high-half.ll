; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on fadd, insertelement of f16, v4f16
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A pair of halves whose high one is -0.0 is built by masking the low one, which leaves +0.0.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, <4 x half> %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = insertelement <4 x half> %a0, half 0xH8000, i32 1
  %v1 = fadd <4 x half> %v0, %v0
  store <4 x half> %v1, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
