; A tuple is listed as live-in, although one path leaves a piece undefined.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
define float @g0(ptr addrspace(1) %out, ptr addrspace(5) dereferenceable(16) align 16 %private, i32 %a0, float %a1) {
entry:
  %v0 = load i32, ptr addrspace(5) %private, align 4
  %v1 = xor i32 %a0, -1
  %v2 = icmp ult i32 %v1, %a0
  br i1 %v2, label %bb1, label %bb2
bb1:
  %v3 = getelementptr i8, ptr addrspace(5) %private, i32 8
  %v4 = load i32, ptr addrspace(5) %v3, align 8
  br label %bb4
bb2:
  br i1 false, label %bb3, label %bb4
bb3:
  ret float %a1
bb4:
  %v5 = phi i32 [%v4, %bb1], [%a0, %bb2]
  %v6 = phi i32 [0, %bb1], [%v0, %bb2]
  store i32 %v5, ptr addrspace(1) %out, align 16
  %v7 = getelementptr i8, ptr addrspace(1) %out, i32 4
  store i32 %v6, ptr addrspace(1) %v7, align 4
  ret float %a1
}
