; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: detect-dead-lanes: value: a read becomes undef
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=refuted llvm-22=refuted
; what: A 32-bit register is the high half of a `REG_SEQUENCE`. The pass takes it for unused, and its load is dropped.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %table, ptr addrspace(1) noalias %out) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %src = getelementptr [256 x i8], ptr addrspace(1) %in, i32 %id
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  br label %bb1
bb1:
  %v0 = phi i32 [0, %entry], [%v5, %bb1]
  %v1 = and i32 %v0, 7
  %v2 = getelementptr i16, ptr addrspace(1) %src, i32 %v1
  %v3 = load i16, ptr addrspace(1) %v2, align 2
  %v4 = load i16, ptr addrspace(1) %table, align 8
  %v5 = add i32 %v0, 1
  %v6 = icmp ult i32 %v5, 4
  store i16 %v3, ptr addrspace(1) %dst, align 16
  br i1 %v6, label %bb1, label %bb2
bb2:
  %v7 = getelementptr i8, ptr addrspace(1) %dst, i32 2
  store i16 %v4, ptr addrspace(1) %v7, align 2
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
