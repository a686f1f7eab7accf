; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -o - %s
; laneproof-corpus: 1
; cause: register-coalescer: value: the register of a write to one lane
; verdicts: llvm-17=proved llvm-18=proved llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: writelane-inactive-lane
; origin: IR campaign
define void @f(ptr addrspace(1) %out, i1 %a0) {
entry:
  br i1 %a0, label %bb2, label %bb1
bb1:
  %v0 = call i32 @llvm.amdgcn.writelane.i32(i32 -2147483648, i32 27, i32 876675080)
  br label %bb3
bb2:
  br label %bb3
bb3:
  %v1 = phi i32 [%v0, %bb1], [3, %bb2]
  store i32 %v1, ptr addrspace(1) %out, align 4
  ret void
}
declare i32 @llvm.amdgcn.writelane.i32(i32, i32, i32)
