; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -global-isel -amdgpu-use-divergent-register-indexing -o - %s
; laneproof-corpus: 1
; cause: machine-sink: value: vector move moved to another block
; verdicts: llvm-16=crashed llvm-17=crashed llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: The move that gives each lane its element sinks out of the loop around a divergent index, to where no lane is active.
; origin: IR campaign
define fastcc i32 @f(ptr addrspace(1) %out, <2 x i32> inreg %a0, i32 %a1) {
entry:
  %v0 = and i32 %a1, 1
  %v1 = extractelement <2 x i32> %a0, i32 %v0
  store i32 %v1, ptr addrspace(1) %out, align 4
  ret i32 0
}
