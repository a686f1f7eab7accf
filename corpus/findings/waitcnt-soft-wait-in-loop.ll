; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -o - %s
; laneproof-corpus: 1
; cause: si-insert-waitcnts: wait wait-dropped: in a loop
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A release in a loop loses its wait on the first visit of the loop, so the stores of the round before are not waited for.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/220357
define amdgpu_kernel void @f(ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  br label %bb1
bb1:
  %v0 = phi i32 [0, %entry], [%v1, %bb1]
  %v1 = add i32 %v0, 1
  %v2 = icmp ult i32 %v1, 3
  store atomic i32 0, ptr addrspace(1) %dst syncscope("agent") seq_cst, align 4
  br i1 %v2, label %bb1, label %bb2
bb2:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
