; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: illegal register-width: new store
; verdicts: llvm-16=unchanged llvm-17=vacuous llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=refuted llvm-22=refuted
; what: A 16-bit register that is used in whole-wave mode is saved by a store of 32 bits that names the half.
; origin: IR campaign
define void @f(half %a0) {
entry:
  %v0 = alloca [16 x i32], align 16, addrspace(5)
  %v1 = fptosi half %a0 to i32
  %v2 = freeze i32 %v1
  %v3 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v2)
  store i32 %v3, ptr addrspace(5) %v0, align 16
  ret void
}
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
