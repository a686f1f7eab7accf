; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1030 -amdgpu-s-branch-bits=5 -o - %s
; laneproof-corpus: 1
; cause: branch-relaxation: value: new scalar integer, callee-saved register
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: A long branch takes a callee-saved SGPR pair that the prologue has not saved.
; origin: IR campaign
define void @f(ptr addrspace(1) %out, <2 x half> %a0, i16 %a1, i1 %a2) {
entry:
  call void asm sideeffect "", "~{s[4:19]},~{s[20:27]},~{s[28:31]}"()
  br i1 %a2, label %bb2, label %bb1
bb1:
  %v0 = shl i16 %a1, 8
  %v1 = or i16 %v0, 255
  %v2 = fadd <2 x half> %a0, %a0
  store volatile i16 %v1, ptr addrspace(1) %out, align 2
  %v3 = getelementptr i8, ptr addrspace(1) %out, i32 4
  %v4 = addrspacecast ptr addrspace(1) %v3 to ptr
  store volatile <2 x half> %v2, ptr %v4, align 4
  ret void
bb2:
  ret void
}
