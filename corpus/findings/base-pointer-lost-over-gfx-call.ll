; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -enable-ipra=0 -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: a call clobbers the base pointer
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: An `amdgpu_gfx` function keeps its base pointer in s34 and its old frame pointer in s35 over a call that need not preserve them.
; origin: IR campaign
define hidden amdgpu_gfx double @g0(double %a0) {
entry:
  ret double %a0
}
define amdgpu_gfx <2 x i32> @f() {
entry:
  %v0 = alloca i32, i32 4, align 64, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = call amdgpu_gfx double @g0(double -0.5)
  ret <2 x i32> zeroinitializer
}
