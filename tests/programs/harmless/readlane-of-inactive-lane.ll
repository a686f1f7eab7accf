; A reload does not bring back the lane that is read, which is off.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -O0 -o - %s
define void @f(ptr addrspace(1) %out, i32 %a0, i32 %a1) {
entry:
  switch i32 %a0, label %bb1 [ i32 0, label %bb2 i32 1, label %bb3 ]
bb1:
  %v0 = call i32 @llvm.amdgcn.readlane.i32(i32 %a1, i32 14)
  %v1 = bitcast i32 %v0 to <2 x half>
  br label %bb3
bb2:
  ret void
bb3:
  %v2 = phi <2 x half> [zeroinitializer, %entry], [%v1, %bb1]
  store <2 x half> %v2, ptr addrspace(1) %out, align 8
  ret void
}
declare i32 @llvm.amdgcn.readlane.i32(i32, i32)
