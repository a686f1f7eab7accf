; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on add, and, mul of i64
; verdicts: llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A 24-bit product loses the masks of its factors, and then becomes part of `V_MAD_U64_U32`, which reads all 32 bits.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = load i64, ptr addrspace(1) %src, align 16
  %v1 = and i64 %v0, 16777215
  %v2 = mul i64 %v1, %v1
  %v3 = add i64 %v2, %v1
  store i64 %v3, ptr addrspace(1) %dst, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
