; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the register of a write to one lane
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A VGPR that `llvm.amdgcn.writelane` writes in an inactive lane is allocated like any other, so the caller loses that lane.
; origin: IR campaign
define void @f(ptr addrspace(1) %out, float %a0, float inreg %a1) {
entry:
  %v0 = call float @llvm.amdgcn.writelane.f32(float %a1, i32 10, float %a0)
  store float %v0, ptr addrspace(1) %out, align 16
  ret void
}
declare float @llvm.amdgcn.writelane.f32(float, i32, float)
