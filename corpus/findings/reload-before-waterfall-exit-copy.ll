; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -global-isel -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the copy of runs with no lane active in
; verdicts: llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: reload-before-waterfall-exit
; origin: IR campaign
define internal amdgpu_gfx i16 @g0(ptr addrspace(1) %out, i64 inreg %a0, i32 inreg %a1, i16 %a2) {
entry:
  ret i16 0
}
define internal amdgpu_gfx i16 @g0b(ptr addrspace(1) %out, i64 inreg %a0, i32 inreg %a1, i16 %a2) {
entry:
  ret i16 17408
}
define amdgpu_gfx i64 @f(ptr addrspace(1) %out, i32 inreg %a0, i32 %a1, i64 inreg %a2) "amdgpu-num-vgpr"="64" {
entry:
  %v0 = trunc i32 %a1 to i1
  %v1 = select i1 %v0, ptr @g0, ptr @g0b
  %v2 = call amdgpu_gfx i16 %v1(ptr addrspace(1) noalias %out, i64 inreg 4, i32 inreg %a0, i16 0)
  call void asm sideeffect "", "~{v[32:47]},~{v[56:59]}"()
  %v3 = select i1 %v0, ptr @g0, ptr @g0b
  %v4 = call amdgpu_gfx i16 %v3(ptr addrspace(1) noalias %out, i64 inreg %a2, i32 inreg -67108865, i16 16)
  ret i64 %a2
}
