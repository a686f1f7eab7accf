; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -amdgpu-use-divergent-register-indexing -o - %s
; The index differs between lanes.
define i32 @f(<8 x i32> %all, i32 %i) {
  %one = extractelement <8 x i32> %all, i32 %i
  ret i32 %one
}
