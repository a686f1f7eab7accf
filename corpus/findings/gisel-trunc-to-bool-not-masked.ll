; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+wavefrontsize64 -new-reg-bank-select -global-isel -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel with new banks on select, trunc of i8
; verdicts: llvm-20=unknown llvm-21=refuted llvm-22=refuted
; what: With `-new-reg-bank-select`, a uniform `trunc` to `i1` tests all 32 bits.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = trunc i32 %a0 to i1
  %v1 = load i8, ptr addrspace(1) %src, align 1
  %v2 = select i1 %v0, i8 0, i8 %v1
  store i8 %v2, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
