; `SI_LIVE_MASK` becomes a copy of EXEC.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1200 -o - %s
define amdgpu_ps float @f(ptr addrspace(1) %out, double %a0, float %a1) {
entry:
  %v0 = call i1 @llvm.amdgcn.live.mask()
  %v1 = select i1 %v0, double %a0, double 0.0
  store double %v1, ptr addrspace(1) %out, align 8
  ret float %a1
}
declare i1 @llvm.amdgcn.live.mask()
