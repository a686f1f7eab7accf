; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -mattr=+wavefrontsize64 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on fmul, fsub of f16
; cause: instruction selection: value: SelectionDAG on fadd, fmul, fsub of f32
; cause: instruction selection: value: SelectionDAG on fmul, fsub of v2f32
; cause: instruction selection: value: SelectionDAG on fmul, fsub of v2f16
; verdicts: llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: `0.0 - x` becomes the source modifier `-x`, which is -0 for x = +0.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out, half %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = load half, ptr addrspace(1) %src, align 2
  %v1 = fsub half 0xH0000, %v0
  %v2 = fmul half %a0, %v1
  store half %v2, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
