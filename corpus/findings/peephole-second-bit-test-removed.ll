; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: peephole-opt: value: scalar compare removed
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: Of two opposite tests of one bit, the second is removed, and its selects take the SCC of the first.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, <2 x i64> %a0, i32 %a1) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = and i32 %a1, 1
  %v1 = insertelement <2 x i64> %a0, i64 131072, i32 %v0
  store <2 x i64> %v1, ptr addrspace(1) %dst, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
