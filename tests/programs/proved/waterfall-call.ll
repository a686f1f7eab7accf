; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -o - %s
; The callee differs between lanes.
define i32 @f(ptr %callee, i32 %a) {
  %result = call i32 %callee(i32 %a, i32 7)
  ret i32 %result
}
