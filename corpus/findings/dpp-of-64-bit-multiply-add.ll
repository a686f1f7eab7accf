; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -o - %s
; laneproof-corpus: 1
; cause: gcn-dpp-combine: illegal opcode: vector integer to dpp
; verdicts: llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: A DPP move is folded into `V_MAD_U64_U32`, which has no DPP form.
; origin: IR campaign
; upstream: https://github.com/llvm/llvm-project/pull/222216
define void @f(ptr addrspace(1) %out, i32 inreg %a0) {
entry:
  %v0 = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a0, i32 177, i32 15, i32 15, i1 true)
  %v1 = mul i32 %v0, %a0
  %v2 = add i32 %v1, %a0
  %v3 = addrspacecast ptr addrspace(1) %out to ptr
  store i32 %v2, ptr %v3, align 16
  ret void
}
declare i32 @llvm.amdgcn.update.dpp.i32(i32, i32, i32, i32, i32, i1)
