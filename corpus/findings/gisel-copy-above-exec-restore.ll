; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1150 -O0 -global-isel -o - %s
; laneproof-corpus: 1
; cause: phi-node-elimination: value: phi to copy
; verdicts: llvm-17=crashed llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: At -O0, GlobalISel leaves a vector copy above the `SI_END_CF` after a divergent loop, where no lane is active.
; origin: IR campaign
define half @f(ptr addrspace(1) inreg %table, ptr addrspace(1) %out, i32 %a0) {
entry:
  %v0 = load half, ptr addrspace(1) %table, align 8
  %v1 = and i32 %a0, 3
  br label %bb1
bb1:
  %v2 = phi i32 [0, %entry], [%v3, %bb1]
  %v3 = add i32 %v2, 1
  %v4 = icmp ult i32 %v3, %v1
  br i1 %v4, label %bb1, label %bb2
bb2:
  %v5 = addrspacecast ptr addrspace(1) %out to ptr
  store half %v0, ptr %v5, align 2
  ret half %v0
}
