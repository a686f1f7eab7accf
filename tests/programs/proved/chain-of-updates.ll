; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; Six divergent branches update one register.
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
b0:
  %v0 = call i32 @llvm.amdgcn.workitem.id.x()
  %c1 = icmp ult i32 %v0, 1001
  br i1 %c1, label %t1, label %b1
t1:
  %l1 = load volatile i32, ptr addrspace(1) %p
  br label %b1
b1:
  %v1 = phi i32 [%v0, %b0], [%l1, %t1]
  %c2 = icmp ult i32 %v1, 1002
  br i1 %c2, label %t2, label %b2
t2:
  %l2 = load volatile i32, ptr addrspace(1) %p
  br label %b2
b2:
  %v2 = phi i32 [%v1, %b1], [%l2, %t2]
  %c3 = icmp ult i32 %v2, 1003
  br i1 %c3, label %t3, label %b3
t3:
  %l3 = load volatile i32, ptr addrspace(1) %p
  br label %b3
b3:
  %v3 = phi i32 [%v2, %b2], [%l3, %t3]
  %c4 = icmp ult i32 %v3, 1004
  br i1 %c4, label %t4, label %b4
t4:
  %l4 = load volatile i32, ptr addrspace(1) %p
  br label %b4
b4:
  %v4 = phi i32 [%v3, %b3], [%l4, %t4]
  %c5 = icmp ult i32 %v4, 1005
  br i1 %c5, label %t5, label %b5
t5:
  %l5 = load volatile i32, ptr addrspace(1) %p
  br label %b5
b5:
  %v5 = phi i32 [%v4, %b4], [%l5, %t5]
  %c6 = icmp ult i32 %v5, 1006
  br i1 %c6, label %t6, label %b6
t6:
  %l6 = load volatile i32, ptr addrspace(1) %p
  br label %b6
b6:
  %v6 = phi i32 [%v5, %b5], [%l6, %t6]
  store volatile i32 %v6, ptr addrspace(1) %p
  ret void
}
