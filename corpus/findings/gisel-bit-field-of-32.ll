; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -global-isel-abort=0 -global-isel -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on and, call, lshr of i64
; cause: instruction selection: value: GlobalISel on lshr, mul, zext of i64
; cause: instruction selection: value: GlobalISel on and, lshr of i64
; cause: instruction selection: value: GlobalISel on ashr, shl of i64
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: GlobalISel extracts 32 bits of an `i64` with `V_BFE_U32`, which reads five bits of its width and gives 0.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/215457
define internal fastcc void @g0(ptr addrspace(1) %out, i64 %a0) {
entry:
  %v0 = lshr i64 %a0, 8
  %v1 = and i64 %v0, 4294967295
  %v2 = addrspacecast ptr addrspace(1) %out to ptr
  store i64 %v1, ptr %v2, align 8
  ret void
}
define amdgpu_kernel void @f(ptr addrspace(1) %out, i64 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  call fastcc void @g0(ptr addrspace(1) noalias %dst, i64 %a0)
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
