; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=fiji -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on addrspacecast, alloca, call
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=unknown llvm-19=unknown llvm-20=unknown llvm-21=refuted llvm-22=refuted
; what: Before gfx9, a cast to a flat address in a function that is no kernel loads the aperture from address 0xc0.
; origin: IR campaign
define hidden double @g0(ptr addrspace(1) %out, double %a0) {
entry:
  %v0 = alloca [8 x i32], align 32, addrspace(5)
  store <8 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = addrspacecast ptr addrspace(5) %v0 to ptr
  %v2 = load float, ptr %v1, align 4
  store float %v2, ptr addrspace(1) %out, align 16
  ret double %a0
}
define amdgpu_kernel void @f(ptr addrspace(1) %out, double %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call double @g0(ptr addrspace(1) noalias %dst, double %a0)
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
