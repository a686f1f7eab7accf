; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: crashed Broken function found, compilation aborted!
; verdicts: llvm-16=crashed llvm-17=crashed llvm-18=crashed llvm-19=crashed llvm-20=crashed llvm-21=crashed llvm-22=crashed
; what: An operation is folded into a select through a bitcast that changes the number of elements, which gives invalid IR.
; origin: IR campaign
define amdgpu_ps float @f(ptr addrspace(1) %out, <4 x i32> inreg %a0, <4 x i32> %a1, float %a2) {
entry:
  %v0 = icmp ugt <4 x i32> %a0, %a1
  %v1 = select <4 x i1> %v0, <4 x i8> zeroinitializer, <4 x i8> <i8 2, i8 2, i8 2, i8 2>
  %v2 = bitcast <4 x i8> %v1 to <2 x i16>
  %v3 = shl <2 x i16> %v2, <i16 8, i16 8>
  store <2 x i16> %v3, ptr addrspace(1) %out, align 8
  ret float %a2
}
