; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: annotation undefined-read: after a call
; verdicts: llvm-16=refuted llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: value-kept-over-call-after-demote
; origin: IR campaign
define amdgpu_ps float @f(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 inreg %a0, i32 inreg %a1, <2 x i32> inreg %a2, float inreg %a3) {
entry:
  %v0 = alloca [4 x i32], align 16, addrspace(5)
  store volatile <4 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  call void @llvm.amdgcn.wqm.demote(i1 false)
  %v1 = load <2 x half>, ptr addrspace(1) %in, align 4
  %v2 = call amdgpu_gfx <2 x i32> @g0(ptr addrspace(1) noalias %out, i32 inreg %a0, i32 inreg %a1, <2 x i32> inreg %a2)
  store <2 x half> %v1, ptr addrspace(5) %v0, align 4
  ret float %a3
}
declare void @llvm.amdgcn.wqm.demote(i1)
declare amdgpu_gfx <2 x i32> @g0(ptr addrspace(1) noalias %out, i32 inreg %a0, i32 inreg %a1, <2 x i32> inreg %a2)
