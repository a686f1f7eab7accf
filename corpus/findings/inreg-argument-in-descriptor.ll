; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=fiji -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on call, inreg
; cause: instruction selection: value: SelectionDAG on call, inreg
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A caller puts `inreg` arguments from s0 on, over the scratch descriptor, while the callee reads them from s16 on.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/182754
define hidden i32 @g0(i32 inreg %a0) {
entry:
  ret i32 %a0
}
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call i32 @g0(i32 inreg %a0)
  store i32 %v0, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
