; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the register of a copy, inactive lanes of an AGPR
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=refuted llvm-22=refuted
; what: A VGPR of SGPR spills is copied in all lanes to an AGPR, whose inactive lanes are not saved.
; origin: IR campaign
define fastcc float @g0(ptr addrspace(1) %out, <2 x float> %a0, i32 %a1) {
entry:
  ret float 0.0
}
define fastcc float @g0b(ptr addrspace(1) %out, <2 x float> %a0, i32 %a1) {
entry:
  ret float -0.0
}
define i32 @g1(ptr addrspace(1) %out, <2 x float> %a0, i32 %a1, i1 %a2) "amdgpu-num-vgpr"="40" "amdgpu-num-sgpr"="56" {
entry:
  %v0 = select i1 %a2, ptr @g0, ptr @g0b
  %v1 = call fastcc float %v0(ptr addrspace(1) noalias %out, <2 x float> %a0, i32 %a1)
  ret i32 1
}
