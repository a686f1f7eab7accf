; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: si-peephole-sdwa: value: vector float to sdwa gains sext
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: An arithmetic shift becomes the `sext` modifier of a float operand, which the encoding lacks.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %a0, ptr addrspace(1) %a1) {
entry:
  %v0 = addrspacecast ptr addrspace(1) %a0 to ptr
  %v1 = load volatile i16, ptr %v0, align 2
  %v2 = ashr i16 %v1, 8
  %v3 = bitcast i16 %v2 to half
  %v4 = fcmp ogt half %v3, 0xH0000
  br i1 %v4, label %bb2, label %bb1
bb1:
  %v5 = load volatile i8, ptr addrspace(1) %a1, align 1
  ret void
bb2:
  ret void
}
