; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -o - %s
; laneproof-corpus: 1
; cause: twoaddressinstruction: value: the register of a write to one lane
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: writelane-inactive-lane
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %table, ptr addrspace(1) %out, float %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = and i32 %id, 3
  br label %bb1
bb1:
  %v1 = phi i32 [0, %entry], [%v4, %bb1]
  call void asm sideeffect "", "~{v[0:15]}"()
  %v2 = load i32, ptr addrspace(1) %table, align 8
  %v3 = call float @llvm.amdgcn.writelane.f32(float -0.0, i32 %v2, float %a0)
  %v4 = add i32 %v1, 1
  %v5 = icmp ult i32 %v4, %v0
  br i1 %v5, label %bb1, label %bb2
bb2:
  store float %v3, ptr addrspace(1) %dst, align 4
  ret void
}
declare float @llvm.amdgcn.writelane.f32(float, i32, float)
declare i32 @llvm.amdgcn.workitem.id.x()
