; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -global-isel -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the copy of runs with no lane active in
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A VGPR is reloaded after the loop around a divergent indirect call, and before EXEC is restored, so no lane gets it.
; origin: IR campaign
define hidden float @g0(ptr addrspace(1) %out, i32 %a0) {
entry:
  ret float 0.0
}
define hidden float @g0b(ptr addrspace(1) %out, i32 %a0) {
entry:
  ret float 10.0
}
define amdgpu_kernel void @f(ptr addrspace(1) %out) "amdgpu-num-vgpr"="40" {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  br label %bb1
bb1:
  %v0 = phi i32 [0, %entry], [%v1, %bb1]
  %v1 = add i32 %v0, 1
  %v2 = icmp ult i32 %v1, 3
  br i1 %v2, label %bb1, label %bb2
bb2:
  %v3 = icmp sge i32 0, %id
  %v4 = select i1 %v3, ptr @g0, ptr @g0b
  %v5 = call float %v4(ptr addrspace(1) noalias %dst, i32 2)
  store i32 %id, ptr addrspace(1) %dst, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
