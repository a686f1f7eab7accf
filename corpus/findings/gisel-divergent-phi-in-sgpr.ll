; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on phi
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: Without `-new-reg-bank-select`, GlobalISel puts a PHI of uniform values in an SGPR although lanes come different ways.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/112862
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = addrspacecast ptr addrspace(1) %src to ptr
  %v1 = load i32, ptr %v0, align 4
  %v2 = icmp sgt i32 %v1, -8193
  br i1 %v2, label %bb1, label %bb2
bb1:
  br label %bb2
bb2:
  %v3 = phi i32 [16, %entry], [4, %bb1]
  store i32 %v3, ptr addrspace(1) %dst, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
