; EXEC is cleared before the early end of a shader.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=fiji -o - %s
define amdgpu_ps void @f() {
entry:
  call void @llvm.amdgcn.kill(i1 false)
  ret void
}
declare void @llvm.amdgcn.kill(i1)
