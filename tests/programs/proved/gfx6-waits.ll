; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=tahiti -o - %s
; A store holds its data until `expcnt` falls.
define amdgpu_cs void @f(ptr addrspace(1) inreg %out, i32 %a) {
  store volatile i32 %a, ptr addrspace(1) %out
  %b = load volatile i32, ptr addrspace(1) %out
  %c = mul i32 %b, %a
  store volatile i32 %c, ptr addrspace(1) %out
  ret void
}
