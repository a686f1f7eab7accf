; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1100 -mattr=+wavefrontsize64 -o - %s
; laneproof-corpus: 1
; cause: post-RA-hazard-rec: hazard partial-forwarding: left open
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: On gfx11 in wave64, the halves of a 64-bit source are written before and after a write of EXEC. Only the later one is seen, so the wait is missing.
; origin: IR campaign
define i64 @f(ptr addrspace(1) %out, i64 %a0, i64 %a1) {
entry:
  %v0 = alloca [16 x i32], align 16, addrspace(5)
  store <16 x i32> zeroinitializer, ptr addrspace(5) %v0, align 16
  %v1 = alloca [4 x i32], align 16, addrspace(5)
  %v2 = getelementptr i64, ptr addrspace(5) %v0, i32 7
  store i64 %a1, ptr addrspace(5) %v2, align 8
  %v3 = load volatile i32, ptr addrspace(5) %v0, align 4
  %v4 = call i64 @llvm.amdgcn.set.inactive.i64(i64 %a1, i64 8)
  %v5 = mul i64 %v4, -17
  %v6 = call i64 @llvm.amdgcn.strict.wwm.i64(i64 %v5)
  store i64 %v6, ptr addrspace(1) %out, align 8
  store volatile i64 0, ptr addrspace(1) %out, align 8
  %v7 = getelementptr i8, ptr addrspace(5) %v1, i32 8
  store i64 %a0, ptr addrspace(5) %v7, align 8
  %v8 = getelementptr i8, ptr addrspace(5) %v1, i32 8
  %v9 = load volatile i64, ptr addrspace(5) %v8, align 8
  ret i64 %a1
}
declare i64 @llvm.amdgcn.set.inactive.i64(i64, i64)
declare i64 @llvm.amdgcn.strict.wwm.i64(i64)
