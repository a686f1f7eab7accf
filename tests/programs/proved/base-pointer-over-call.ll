; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx950 -o - %s
; The narrowed mask of the call omits the base pointer, which the callee restores.
define double @g1(ptr addrspace(5) byval([4 x i32]) align 16 %private) "stackrealign" {
entry:
  ret double 0.0
}
define void @f() {
entry:
  %v0 = alloca [8 x i32], align 128, addrspace(5)
  store <8 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = call double @g1(ptr addrspace(5) byval([4 x i32]) align 16 %v0)
  ret void
}
