; `SI_PS_LIVE` becomes a copy of EXEC.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=fiji -o - %s
define amdgpu_ps void @f(ptr addrspace(1) %out) {
entry:
  %v0 = call i1 @llvm.amdgcn.ps.live()
  %v1 = zext i1 %v0 to i32
  store i32 %v1, ptr addrspace(1) %out, align 16
  ret void
}
declare i1 @llvm.amdgcn.ps.live()
