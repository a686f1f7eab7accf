; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -global-isel -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on bitcast, insertelement of f16, i16, v4f16
; verdicts: llvm-19=unknown llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: GlobalISel takes 16 bits from the first dword of a uniform pair, where the IR reads the second.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0, i16 %a1) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  store i32 %a0, ptr addrspace(1) %dst, align 16
  %v0 = bitcast i16 %a1 to half
  %v1 = insertelement <4 x half> zeroinitializer, half %v0, i32 2
  %v2 = insertelement <4 x half> %v1, half %v0, i32 3
  store <4 x half> %v2, ptr addrspace(1) %dst, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
