; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -verify-machineinstrs < %s | FileCheck %s

; CHECK: v_add_u32_e32 v0, 0x3e8, v0
define i32 @add(i32 %x) {
  %sum = add i32 %x, 1000
  ret i32 %sum
}
