; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=tahiti -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: a call clobbers the scratch descriptor
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: A shader with few SGPRs keeps its scratch descriptor in registers that an `amdgpu_gfx` callee need not preserve.
; origin: IR campaign
define amdgpu_gfx void @g0() {
entry:
  call void asm sideeffect "", "~{s[4:19]},~{s[20:27]}"()
  ret void
}
define internal amdgpu_gfx i32 @g1(ptr addrspace(1) %out, ptr addrspace(1) %in, <32 x i32> %wide, i32 %a0, i32 %a1, i32 %a2, i64 %a3, i64 %a4) {
entry:
  ret i32 %a0
}
define internal amdgpu_gfx i32 @g1b(ptr addrspace(1) %out, ptr addrspace(1) %in, <32 x i32> %wide, i32 %a0, i32 %a1, i32 %a2, i64 %a3, i64 %a4) {
entry:
  ret i32 1056964608
}
define amdgpu_ps float @f(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %a0, i32 %a1, i64 %a2, float %a3) "amdgpu-num-sgpr"="56" {
entry:
  call amdgpu_gfx void @g0()
  %v0 = icmp ult i32 %a0, -524289
  %v1 = select i1 %v0, ptr @g1, ptr @g1b
  %v2 = call amdgpu_gfx i32 %v1(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in, <32 x i32> zeroinitializer, i32 %a0, i32 -4097, i32 %a1, i64 %a2, i64 %a2)
  ret float %a3
}
