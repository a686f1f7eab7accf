; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=fiji -o - %s
; laneproof-corpus: 1
; cause: si-fix-sgpr-copies: value: a call clobbers a live register
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: Two equal initializations of M0 are merged although a call, which clobbers M0, lies between them.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/issues/221212
@lds16 = internal addrspace(3) global [256 x [16 x i8]] undef, align 16
define hidden fastcc <2 x half> @g1() {
entry:
  ret <2 x half> zeroinitializer
}
define amdgpu_kernel void @f() {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lds = getelementptr [16 x i8], ptr addrspace(3) @lds16, i32 %id
  store <4 x i32> zeroinitializer, ptr addrspace(3) %lds, align 16
  %v0 = call fastcc <2 x half> @g1()
  store <2 x i32> <i32 0, i32 0>, ptr addrspace(3) %lds, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
