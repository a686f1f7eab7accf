; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -global-isel -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: GlobalISel on bitcast, icmp, select of v2f16, v2i32
; cause: instruction selection: value: GlobalISel on ctpop, xor of v2i16
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=unknown llvm-19=unknown llvm-20=unknown llvm-21=refuted llvm-22=refuted
; what: GlobalISel splits a uniform pair of halves into two copies of the low one.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0, i32 %a1, <2 x i32> %a2) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = icmp sgt <2 x i32> %a2, zeroinitializer
  %v1 = bitcast i32 %a1 to <2 x half>
  %v2 = select <2 x i1> %v0, <2 x half> zeroinitializer, <2 x half> %v1
  store <2 x half> %v2, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
