; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new scalar integer for a frame index
; verdicts: llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: fi-cselect-scc-flat
; origin: IR campaign
define i32 @f(ptr addrspace(1) %out, i32 inreg %a0, i32 inreg %a1) {
entry:
  %v0 = alloca [2048 x i8], align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %v0, align 4
  %v1 = alloca [16 x i32], align 16, addrspace(5)
  %v2 = ptrtoint ptr addrspace(5) %v1 to i32
  %v3 = icmp ugt i32 %v2, %a0
  %v4 = select i1 %v3, i32 %v2, i32 1082130432
  %v5 = addrspacecast ptr addrspace(1) %out to ptr
  store i32 %v4, ptr %v5, align 16
  ret i32 %a1
}
