; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -o - %s
; laneproof-corpus: 1
; cause: machine-sink: value: load moved to another block
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A load from LDS sinks below a barrier and its fences, after which other waves may overwrite what it reads.
; origin: IR campaign
@lds32 = internal addrspace(3) global [256 x [32 x i8]] undef, align 16
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %lds = getelementptr [32 x i8], ptr addrspace(3) @lds32, i32 %id
  store <8 x i32> zeroinitializer, ptr addrspace(3) %lds, align 16
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %v0 = load i32, ptr addrspace(3) @lds32, align 16
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %v1 = icmp eq i32 %a0, 0
  br i1 %v1, label %bb2, label %bb1
bb1:
  %v2 = addrspacecast ptr addrspace(1) %dst to ptr
  store i32 %v0, ptr %v2, align 16
  ret void
bb2:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
