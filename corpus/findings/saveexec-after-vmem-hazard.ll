; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: post-RA-hazard-rec: hazard vmem-then-scalar-write: left open
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: On gfx10.1 a scalar write of EXEC needs a wait after a memory instruction. `S_MOV_B32` gets it, and `S_XOR_SAVEEXEC_B32` does not.
; origin: IR campaign
define internal <2 x half> @g0(<2 x half> %a0) {
entry:
  ret <2 x half> %a0
}
define <2 x half> @f(ptr addrspace(1) %out) {
entry:
  %v0 = call <2 x half> @g0(<2 x half> zeroinitializer)
  %v1 = getelementptr i8, ptr addrspace(1) %out, i32 8
  store i32 0, ptr addrspace(1) %v1, align 8
  %v2 = getelementptr i8, ptr addrspace(1) %out, i32 12
  store <2 x half> %v0, ptr addrspace(1) %v2, align 4
  ret <2 x half> zeroinitializer
}
