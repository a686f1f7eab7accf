; A value of strict whole-quad mode gets a whole-wave VGPR, with an IMPLICIT_DEF in one arm of a divergent branch.
; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -o - %s
define amdgpu_ps void @f(ptr addrspace(1) %out, i32 %a0, i32 %a1, i32 inreg %a2, i32 %a3) {
entry:
  %v0 = icmp ult i32 -33, %a1
  br i1 %v0, label %bb1, label %bb2
bb1:
  %v1 = call i32 @llvm.amdgcn.strict.wqm.i32(i32 %a0)
  br label %bb2
bb2:
  %v2 = phi i32 [%a0, %entry], [%v1, %bb1]
  %v3 = icmp eq i32 %a3, 0
  br i1 %v3, label %bb4, label %bb3
bb3:
  %v4 = select i1 %v0, i32 %a2, i32 -2147483648
  br label %bb5
bb4:
  %v5 = sub i32 %v2, -2147483648
  br label %bb5
bb5:
  %v6 = phi i32 [%v4, %bb3], [%v5, %bb4]
  store i32 %v6, ptr addrspace(1) %out, align 4
  ret void
}
declare i32 @llvm.amdgcn.strict.wqm.i32(i32)
