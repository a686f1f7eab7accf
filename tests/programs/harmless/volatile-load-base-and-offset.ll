; A constant moves from the base of a volatile flat load to its offset.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -o - %s
define fastcc void @f(ptr addrspace(1) %in) {
entry:
  %v0 = getelementptr i8, ptr addrspace(1) %in, i32 2
  %v1 = addrspacecast ptr addrspace(1) %v0 to ptr
  %v2 = load volatile <2 x i8>, ptr %v1, align 2
  ret void
}
