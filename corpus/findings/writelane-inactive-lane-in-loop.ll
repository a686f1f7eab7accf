; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the copy of runs under a narrower EXEC in
; verdicts: llvm-22=refuted
; bug: writelane-inactive-lane
; origin: IR campaign
define amdgpu_ps float @f(ptr addrspace(1) noalias %out, i32 %a0, i32 inreg %a1, float %a2, i32 %a3, ptr addrspace(1) %a4) {
entry:
  %v0 = and i32 %a0, 3
  br label %bb1
bb1:
  %v1 = phi i32 [0, %entry], [%v5, %bb6]
  %v2 = icmp ugt i32 %a1, 0
  br i1 %v2, label %bb3, label %bb2
bb2:
  br label %bb3
bb3:
  %v3 = phi i32 [-2147483648, %bb1], [0, %bb2]
  %v4 = call i64 @llvm.amdgcn.writelane.i64(i64 -1, i32 31, i64 0)
  switch i32 %a3, label %bb4 [ i32 0, label %bb5 i32 1, label %bb6 ]
bb4:
  br label %bb5
bb5:
  store i64 %v4, ptr addrspace(1) %out, align 16
  br label %bb6
bb6:
  %v5 = add i32 %v1, 1
  %v6 = icmp ult i32 %v5, %v0
  store i32 %v3, ptr addrspace(1) %a4, align 16
  br i1 %v6, label %bb1, label %bb7
bb7:
  ret float %a2
}
declare i64 @llvm.amdgcn.writelane.i64(i64, i32, i64)
