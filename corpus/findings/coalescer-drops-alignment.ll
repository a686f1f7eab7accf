; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1250 -o - %s
; laneproof-corpus: 1
; cause: register-coalescer: illegal register-alignment: copy to vector move gains constant
; verdicts: llvm-21=proved llvm-22=refuted
; what: A tuple that is tied to an operand of inline assembly loses the even alignment that its store needs.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, i64 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call i64 asm sideeffect "", "=v,0"(i64 %a0)
  store i64 %v0, ptr addrspace(1) %dst, align 16
  %v1 = getelementptr i8, ptr addrspace(1) %dst, i32 8
  store i64 0, ptr addrspace(1) %v1, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
