; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: illegal frame-register-written: after a call
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A shader with few SGPRs reserves the same registers for a copy of EXEC and for its scratch descriptor.
; origin: IR campaign
define internal amdgpu_gfx void @g0(ptr addrspace(1) %out, i32 inreg %a0) "amdgpu-num-vgpr"="48" {
entry:
  %v0 = bitcast i32 %a0 to float
  %v1 = fmul float %v0, 0.5
  call void asm sideeffect "", "~{v[0:15]},~{v[16:31]},~{v[32:39]},~{v[40:43]},~{s[4:19]},~{s[20:27]},~{s[28:31]},~{s[36:43]},~{s[44:47]},~{vcc}"()
  store float %v1, ptr addrspace(1) %out, align 16
  ret void
}
define amdgpu_ps float @f(ptr addrspace(1) %out, ptr addrspace(1) inreg %table, i32 inreg %a0, i32 inreg %a1, <4 x float> inreg %a2, float inreg %a3, i32 inreg %a4) "amdgpu-num-vgpr"="48" "amdgpu-num-sgpr"="64" {
entry:
  call amdgpu_gfx void @g0(ptr addrspace(1) noalias %out, i32 inreg %a0)
  call amdgpu_gfx void @g0(ptr addrspace(1) noalias %out, i32 inreg %a1)
  %v0 = load float, ptr addrspace(1) %table, align 16
  %v1 = call amdgpu_gfx i1 @g1(ptr addrspace(1) noalias %out, <4 x float> inreg %a2, i32 inreg %a0, i32 inreg %a4, float %v0)
  ret float %a3
}
declare amdgpu_gfx i1 @g1(ptr addrspace(1) noalias %out, <4 x float> inreg %a0, i32 inreg %a1, i32 inreg %a2, float %a3)
