; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -o - %s
; laneproof-corpus: 1
; cause: si-insert-waitcnts: wait wait-dropped: after buffer_wbl2
; verdicts: llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: The wait that follows `BUFFER_WBL2` in a release is deleted, as if no operation were outstanding.
; origin: IR campaign
define amdgpu_kernel void @f() {
entry:
  fence acq_rel
  ret void
}
