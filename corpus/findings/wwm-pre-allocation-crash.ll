; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=tahiti -o - %s
; laneproof-corpus: 1
; cause: crashed had a segmentation fault in SI Pre-allocate WWM Registers
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=crashed llvm-19=crashed llvm-20=crashed llvm-21=crashed llvm-22=crashed
; what: llc has a segmentation fault when it picks VGPRs for a 64-bit whole-wave value in a function that clobbers nearly all.
; origin: IR campaign
define amdgpu_gfx i32 @f(ptr addrspace(1) %out, i32 %a0) {
entry:
  %v0 = alloca [4 x i32], align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = load volatile i64, ptr addrspace(5) %v0, align 8
  %v2 = add i64 %v1, -2785497627147342963
  %v3 = call i64 @llvm.amdgcn.strict.wwm.i64(i64 %v2)
  call void asm sideeffect "", "~{v[0:15]},~{v[16:31]},~{v[32:47]},~{v[48:55]},~{v[56:59]}"()
  store i64 %v1, ptr addrspace(1) %out, align 16
  store volatile i64 %v3, ptr addrspace(1) %out, align 8
  ret i32 %a0
}
declare i64 @llvm.amdgcn.strict.wwm.i64(i64)
