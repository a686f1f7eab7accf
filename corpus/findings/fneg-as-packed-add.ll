; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on fneg of v2f32
; verdicts: llvm-21=unknown llvm-22=refuted
; what: `fneg` of two floats becomes `V_PK_ADD_F32`, which changes a signalling NaN. The IR flips only the sign.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %in, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = load <2 x float>, ptr addrspace(1) %src, align 16
  %v1 = fneg <2 x float> %v0
  store <2 x float> %v1, ptr addrspace(1) %dst, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
