; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -O0 -o - %s
; laneproof-corpus: 1
; cause: regallocfast: value: the register of a write to one lane
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: writelane-inactive-lane
; origin: IR campaign
define double @f(ptr addrspace(1) %out, double %a0, double inreg %a1) {
entry:
  %v0 = call double @llvm.amdgcn.writelane.f64(double %a1, i32 1, double %a0)
  store double %v0, ptr addrspace(1) %out, align 16
  ret double 0x0000000000000008
}
declare double @llvm.amdgcn.writelane.f64(double, i32, double)
