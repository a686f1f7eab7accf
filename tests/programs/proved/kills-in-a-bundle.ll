; The saves that kill the callee-saved VGPRs are bundled, and a marker def follows.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -o - %s
define hidden fastcc void @g1() {
entry:
  ret void
}
define hidden fastcc void @g1b() {
entry:
  ret void
}
define fastcc void @f(ptr addrspace(1) %out, i8 %a0, <2 x float> %a1, <2 x float> %a2, <2 x float> %a3, <2 x float> %a4, i32 inreg %a5, i1 %a6) {
entry:
  %v0 = fmul <2 x float> %a2, %a3
  br i1 %a6, label %bb1, label %bb2
bb1:
  br label %bb3
bb2:
  %v1 = icmp sgt i32 %a5, 0
  %v2 = select i1 %v1, ptr @g1, ptr @g1b
  call fastcc void %v2()
  br label %bb3
bb3:
  %v3 = phi <2 x float> [%a1, %bb1], [zeroinitializer, %bb2]
  %v4 = phi <2 x float> [%a4, %bb1], [%v0, %bb2]
  %v5 = addrspacecast ptr addrspace(1) %out to ptr
  store <2 x float> %a4, ptr %v5, align 16
  %v6 = getelementptr i8, ptr addrspace(1) %out, i32 40
  store <2 x float> %v3, ptr addrspace(1) %v6, align 8
  %v7 = getelementptr i8, ptr addrspace(1) %out, i32 48
  store <2 x float> %v4, ptr addrspace(1) %v7, align 16
  ret void
}
