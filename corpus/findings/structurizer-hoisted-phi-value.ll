; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx908 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on phi, switch
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=unknown llvm-19=unknown llvm-20=unknown llvm-21=unknown llvm-22=refuted
; what: `structurizecfg` hoists a free instruction out of a block and merges its PHI with that of a flow block, so a lane that comes another way gets the wrong value.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/183792
define amdgpu_kernel void @f(ptr addrspace(1) %table, ptr addrspace(1) %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = load <4 x i32>, ptr addrspace(1) %table, align 16
  switch i32 %id, label %bb1 [ i32 0, label %bb2 i32 1, label %bb3 ]
bb1:
  br label %bb4
bb2:
  %v1 = addrspacecast ptr addrspace(1) %dst to ptr
  store i32 0, ptr %v1, align 16
  br label %bb3
bb3:
  br label %bb4
bb4:
  %v2 = phi <4 x i32> [zeroinitializer, %bb1], [%v0, %bb3]
  store <4 x i32> %v2, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
