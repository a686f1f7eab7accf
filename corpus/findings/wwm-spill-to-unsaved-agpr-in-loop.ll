; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new load, inactive lanes of an AGPR
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=refuted llvm-22=refuted
; bug: wwm-spill-to-unsaved-agpr
; origin: IR campaign
define <2 x i64> @g0(ptr addrspace(5) byval([4 x i32]) align 16 %private, <2 x i64> %a0) {
entry:
  ret <2 x i64> %a0
}
define <2 x i64> @g0b(ptr addrspace(5) byval([4 x i32]) align 16 %private, <2 x i64> %a0) {
entry:
  ret <2 x i64> zeroinitializer
}
define fastcc <2 x i64> @f(<2 x i64> %a0, i32 %a1, i1 %a2) "amdgpu-num-vgpr"="40" "amdgpu-num-sgpr"="80" {
entry:
  %v0 = alloca [4 x i32], align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  br label %bb1
bb1:
  %v1 = phi i32 [0, %entry], [%v4, %bb3]
  switch i32 %a1, label %bb2 [ i32 0, label %bb3 i32 1, label %bb4 ]
bb2:
  %v2 = select i1 %a2, ptr @g0, ptr @g0b
  %v3 = call <2 x i64> %v2(ptr addrspace(5) byval([4 x i32]) align 16 %v0, <2 x i64> %a0)
  br label %bb3
bb3:
  %v4 = add i32 %v1, 1
  %v5 = icmp ult i32 %v4, 3
  br i1 %v5, label %bb1, label %bb4
bb4:
  ret <2 x i64> %a0
}
