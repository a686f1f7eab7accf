; Two `SI_PS_LIVE` become one.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1200 -O1 -o - %s
define amdgpu_ps void @f(ptr addrspace(1) %out) {
entry:
  %v0 = call i1 @llvm.amdgcn.ps.live()
  br i1 %v0, label %bb2, label %bb1
bb1:
  %v1 = call i1 @llvm.amdgcn.ps.live()
  br label %bb2
bb2:
  %v2 = phi i1 [true, %entry], [%v1, %bb1]
  %v3 = sext i1 %v2 to i32
  store i32 %v3, ptr addrspace(1) %out, align 4
  ret void
}
declare i1 @llvm.amdgcn.ps.live()
