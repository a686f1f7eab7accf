; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=-promote-alloca -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: annotation marker-hides-value: at kill
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: The undefined piece of a tuple gets an `implicit-def`, although its register holds another live value.
; origin: IR campaign
define i32 @f(ptr addrspace(1) %out, i32 %a0, float %a1, i32 %a2, i1 %a3) {
entry:
  %v0 = alloca [4 x i32], align 16, addrspace(5)
  %v1 = alloca [16 x i32], align 32, addrspace(5)
  store <16 x i32> zeroinitializer, ptr addrspace(5) %v1, align 16
  %v2 = and i32 %a2, 1
  %v3 = getelementptr float, ptr addrspace(5) %v0, i32 %v2
  store float %a1, ptr addrspace(5) %v3, align 4
  %v4 = shl i32 %a2, 1
  br i1 %a3, label %bb2, label %bb1
bb1:
  %v5 = lshr i32 %a2, 31
  br label %bb3
bb2:
  %v6 = load i32, ptr addrspace(5) %v1, align 4
  br label %bb3
bb3:
  %v7 = phi i32 [%v4, %bb1], [%v6, %bb2]
  %v8 = phi i32 [%v5, %bb1], [%a2, %bb2]
  %v9 = getelementptr i8, ptr addrspace(1) %out, i32 8
  store i32 %v7, ptr addrspace(1) %v9, align 8
  %v10 = getelementptr i8, ptr addrspace(1) %out, i32 12
  store i32 %v8, ptr addrspace(1) %v10, align 4
  ret i32 %a0
}
