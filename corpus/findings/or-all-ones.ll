; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: si-fold-operands: value: vector or to vector move
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; bug: or-all-ones
; origin: IR campaign
define internal amdgpu_gfx <2 x i32> @g1() {
entry:
  ret <2 x i32> <i32 2, i32 2>
}
define amdgpu_cs void @f(ptr addrspace(1) %out, <2 x i64> %a0) {
entry:
  %v0 = call amdgpu_gfx <2 x i32> @g1()
  %v1 = or <2 x i64> %a0, <i64 -1, i64 0>
  %v2 = trunc <2 x i64> %v1 to <2 x i32>
  store <2 x i32> %v2, ptr addrspace(1) %out, align 16
  ret void
}
