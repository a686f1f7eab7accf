; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: si-fix-sgpr-copies: value: copy to vector lane
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: readfirstlane-inside-wwm
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0, i32 %a1) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %a0, i32 -2147483648)
  %v1 = xor i32 %v0, 32767
  %v2 = add i32 %v1, %a1
  %v3 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v2)
  %v4 = and i32 %v3, 7
  %v5 = getelementptr <2 x float>, ptr addrspace(1) %dst, i32 %v4
  %v6 = load <2 x float>, ptr addrspace(1) %v5, align 8
  store <2 x float> %v6, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
declare i32 @llvm.amdgcn.workitem.id.x()
