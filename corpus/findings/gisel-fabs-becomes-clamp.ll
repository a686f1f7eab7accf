; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on bitcast, fabs, uitofp of f32
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: GlobalISel drops `fabs` before a conversion from an integer, and sets `clamp` in its place.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, float %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call float @llvm.fabs.f32(float %a0)
  %v1 = bitcast float %v0 to i32
  %v2 = uitofp i32 %v1 to float
  store float %v2, ptr addrspace(1) %dst, align 4
  ret void
}
declare float @llvm.fabs.f32(float)
declare i32 @llvm.amdgcn.workitem.id.x()
