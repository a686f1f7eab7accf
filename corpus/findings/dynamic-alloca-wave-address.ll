; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on dynamic alloca, or
; cause: instruction selection: value: SelectionDAG on dynamic alloca, or
; cause: instruction selection: value: SelectionDAG on add, dynamic alloca, phi
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=unknown llvm-19=unknown llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: The address of a dynamic allocation is the stack pointer as it stands, which counts the bytes of the whole wave. A computed access goes elsewhere than a constant one.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = and i32 %a0, 15
  %v1 = or i32 %v0, 4
  %v2 = alloca i32, i32 %v1, align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v2, align 16
  %v3 = and i32 %a0, 3
  %v4 = getelementptr i32, ptr addrspace(5) %v2, i32 %v3
  %v5 = load i32, ptr addrspace(5) %v4, align 4
  store i32 %v5, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
