; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: new scalar integer for a frame index
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: fi-cselect-dead-scc
; origin: IR campaign
define <4 x i8> @f(ptr addrspace(1) %out, double %a0) {
entry:
  %v0 = alloca [4 x i32], align 128, addrspace(5)
  %v1 = ptrtoint ptr addrspace(5) %v0 to i32
  %v2 = icmp ugt i32 %v1, 131072
  %v3 = select i1 %v2, i32 %v1, i32 65535
  %v4 = icmp sge i32 %v3, %v1
  %v5 = select i1 %v4, double 0.0, double %a0
  store double %v5, ptr addrspace(1) %out, align 16
  ret <4 x i8> zeroinitializer
}
