; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -o - %s
; laneproof-corpus: 1
; cause: si-fix-sgpr-copies: illegal register-bank: new vector float
; verdicts: llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: `S_FMAC_F16` becomes `V_FMAC_F16`, and its accumulator stays in an SGPR.
; origin: IR campaign
define void @f(ptr addrspace(1) %out, ptr addrspace(1) inreg %table) {
entry:
  %v0 = load i16, ptr addrspace(1) %table, align 2
  %v1 = sitofp i16 %v0 to half
  %v2 = extractelement <2 x half> <half 0xH3C00, half 0xH88A6>, i32 1
  %v3 = fmul contract half %v1, 0xH0000
  %v4 = fsub contract half %v2, %v3
  %v5 = fptosi half %v4 to i64
  %v6 = freeze i64 %v5
  %v7 = getelementptr i8, ptr addrspace(1) %out, i32 6
  %v8 = addrspacecast ptr addrspace(1) %v7 to ptr
  store i64 %v6, ptr %v8, align 2
  ret void
}
