; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=hawaii -o - %s
; laneproof-corpus: 1
; cause: si-fold-operands: annotation read-after-kill: copy removed
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A copy is folded into its use in a loop, which keeps its `killed` flag.
; origin: IR campaign
define half @f(i32 inreg %a0, half %a1) {
entry:
  %v0 = alloca [8 x i32], align 128, addrspace(5)
  br label %bb1
bb1:
  %v1 = phi i32 [0, %entry], [%v5, %bb3]
  %v2 = trunc i32 %a0 to i1
  br i1 %v2, label %bb2, label %bb3
bb2:
  ret half 0xH0000
bb3:
  %v3 = and i32 %a0, 15
  %v4 = getelementptr i8, ptr addrspace(5) %v0, i32 %v3
  store i8 0, ptr addrspace(5) %v4, align 1
  %v5 = add i32 %v1, 1
  %v6 = icmp ult i32 %v5, 3
  br i1 %v6, label %bb1, label %bb4
bb4:
  ret half %a1
}
