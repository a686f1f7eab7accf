; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the other lanes of a sample's quad
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A sample's coordinates are reloaded under its own EXEC, in exact mode or a waterfall loop, so the other lanes of a quad have none.
; origin: IR campaign
define amdgpu_ps float @f(ptr addrspace(1) %out, i32 %a0, <4 x i32> inreg %a1, float %a2, float %a3, <8 x i32> inreg %a4, ptr addrspace(1) %a5) "amdgpu-num-vgpr"="64" {
entry:
  call void asm sideeffect "", "~{v[0:15]},~{v[16:31]},~{v[32:47]},~{v[48:55]},~{v[56:59]}"()
  %v0 = call float @llvm.amdgcn.image.sample.2d.f32.f32(i32 4, float %a2, float %a3, <8 x i32> %a4, <4 x i32> %a1, i1 false, i32 0, i32 0)
  store float %v0, ptr addrspace(1) %out, align 4
  store i32 %a0, ptr addrspace(1) %a5, align 16
  ret float %a3
}
declare float @llvm.amdgcn.image.sample.2d.f32.f32(i32, float, float, <8 x i32>, <4 x i32>, i1, i32, i32)
