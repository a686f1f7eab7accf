; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -global-isel -o - %s
; laneproof-corpus: 1
; cause: si-peephole-sdwa: value: vector integer to sdwa
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: sdwa-dst-shift-twice
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = load i64, ptr addrspace(1) %src, align 8
  %v1 = lshr i64 %v0, 16
  %v2 = and i64 %v1, 4294967295
  %v3 = add i64 %v2, %v0
  store i64 %v3, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
