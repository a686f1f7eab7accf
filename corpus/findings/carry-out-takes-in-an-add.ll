; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -o - %s
; laneproof-corpus: 1
; cause: instruction selection: value: SelectionDAG on alloca, call, extractvalue, mul, select, uadd.with.overflow of i64
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=unknown llvm-19=unknown llvm-20=unknown llvm-21=unknown llvm-22=refuted
; what: An add is merged into the upper half of a 64-bit `uadd.with.overflow`, so its own carry counts as an overflow.
; origin: IR campaign
define internal void @g0(ptr addrspace(1) %out) {
entry:
  store i32 0, ptr addrspace(1) %out, align 16
  ret void
}
define hidden void @g1(ptr addrspace(1) %out, ptr addrspace(5) byval([4 x i32]) align 16 %private, i32 %a0, i32 %a1) {
entry:
  call void @g0(ptr addrspace(1) noalias %out)
  ret void
}
define hidden void @g1b(ptr addrspace(1) %out, ptr addrspace(5) byval([4 x i32]) align 16 %private, i32 %a0, i32 %a1) {
entry:
  ret void
}
define amdgpu_kernel void @f(ptr addrspace(1) %out, i32 %a0, i64 %a1) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = alloca [16 x i32], align 16, addrspace(5)
  store <16 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = mul i64 %a1, %a1
  %v2 = call {i64, i1} @llvm.uadd.with.overflow.i64(i64 16777215, i64 %v1)
  %v3 = extractvalue {i64, i1} %v2, 1
  %v4 = select i1 %v3, ptr @g1, ptr @g1b
  call void %v4(ptr addrspace(1) noalias %dst, ptr addrspace(5) byval([4 x i32]) align 16 %v0, i32 %a0, i32 %a0)
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare {i64, i1} @llvm.uadd.with.overflow.i64(i64, i64)
