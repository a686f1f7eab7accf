; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: si-wqm: value: new scalar integer
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: The loop around a load with a divergent descriptor reads the first lane in whole-quad mode. If that is a helper lane, no lane matches and the loop never ends.
; origin: IR campaign
define amdgpu_ps void @f(ptr addrspace(1) %out, <4 x i32> %a0) {
entry:
  %v0 = call i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32> %a0, i32 12, i32 4096, i32 0)
  %v1 = call i32 @llvm.amdgcn.strict.wqm.i32(i32 %v0)
  store i32 %v1, ptr addrspace(1) %out, align 4
  ret void
}
declare i32 @llvm.amdgcn.raw.buffer.load.i32(<4 x i32>, i32, i32, i32)
declare i32 @llvm.amdgcn.strict.wqm.i32(i32)
