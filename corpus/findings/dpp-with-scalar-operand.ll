; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -o - %s
; laneproof-corpus: 1
; cause: gcn-dpp-combine: illegal field: vector carry to dpp
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: A DPP move is folded into an add whose other operand is an SGPR, which gfx1100 cannot encode.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, i64 %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = call i64 @llvm.amdgcn.update.dpp.i64(i64 0, i64 40, i32 258, i32 15, i32 15, i1 true)
  %v1 = add i64 %v0, %a0
  store i64 %v1, ptr addrspace(1) %dst, align 8
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare i64 @llvm.amdgcn.update.dpp.i64(i64, i64, i32, i32, i32, i1)
