; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -O0 -o - %s
; laneproof-corpus: 1
; cause: regallocfast: value: the register of a copy, inactive lanes
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: reload-inside-wwm
; origin: IR campaign
define amdgpu_gfx void @g0(ptr addrspace(1) noalias %out, <2 x i64> inreg %a0, i32 %a1, i32 inreg %a2) "denormal-fp-math-f32"="preserve-sign,preserve-sign" noinline norecurse {
entry:
  %v0 = extractelement <2 x i64> %a0, i32 1
  %v1 = and i32 %a1, 3
  switch i32 %v1, label %bb1 [ i32 0, label %bb7 i32 1, label %bb9 ]
bb1:
  %v2 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %a1, i32 4194303)
  %v3 = xor i32 %v2, 1077936128
  %v4 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v3)
  %v5 = icmp sgt i32 %a2, 16383
  %v6 = call i64 @llvm.amdgcn.ballot.i64(i1 %v5)
  %v7 = icmp ne i64 %v6, 0
  br i1 %v7, label %bb2, label %bb4
bb2:
  br label %bb3
bb3:
  br label %bb5
bb4:
  store i32 %a1, ptr addrspace(1) %out, align 16
  br label %bb5
bb5:
  %v8 = phi i32 [%v4, %bb3], [%a2, %bb4]
  %v9 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 4
  store i32 -524289, ptr addrspace(1) %v9, align 4
  br label %bb6
bb6:
  br label %bb9
bb7:
  %v10 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 8
  store i32 %a1, ptr addrspace(1) %v10, align 8
  br label %bb8
bb8:
  br label %bb9
bb9:
  %v11 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 16
  store i64 %v0, ptr addrspace(1) %v11, align 16
  ret void
}
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
declare i64 @llvm.amdgcn.ballot.i64(i1)
