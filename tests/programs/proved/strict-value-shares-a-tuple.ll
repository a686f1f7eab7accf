; A ballot shares a tuple with a value that feeds whole-wave mode, and does not feed it.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
define fastcc float @f(ptr addrspace(1) %out, float %a0, i1 %a1) {
entry:
  %v0 = call i32 @llvm.amdgcn.ballot.i32(i1 %a1)
  %v1 = zext i32 %v0 to i64
  %v2 = call i64 @llvm.amdgcn.update.dpp.i64(i64 0, i64 0, i32 351, i32 15, i32 15, i1 true)
  %v3 = call i64 @llvm.amdgcn.strict.wwm.i64(i64 %v2)
  store i64 %v1, ptr addrspace(1) %out, align 16
  store volatile i64 %v3, ptr addrspace(1) %out, align 16
  ret float %a0
}
declare i32 @llvm.amdgcn.ballot.i32(i1)
declare i64 @llvm.amdgcn.strict.wwm.i64(i64)
declare i64 @llvm.amdgcn.update.dpp.i64(i64, i64, i32, i32, i32, i1)
