; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=hawaii -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on add, phi of v2f16
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: Before gfx8, a `half` that is only moved between blocks is converted to `float` and back, which changes a NaN.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  br label %bb1
bb1:
  %v0 = phi i32 [0, %entry], [%v2, %bb1]
  %v1 = load volatile <2 x half>, ptr addrspace(1) %src, align 16
  %v2 = add i32 %v0, 1
  %v3 = icmp ult i32 %v2, 3
  br i1 %v3, label %bb1, label %bb2
bb2:
  store <2 x half> %v1, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
