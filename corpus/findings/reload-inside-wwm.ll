; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the register of a copy, inactive lanes
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: An ordinary VGPR is reloaded or copied in whole-wave mode, so the caller loses its inactive lanes.
; origin: IR campaign
define fastcc void @f(ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %a0) "amdgpu-num-vgpr"="40" {
entry:
  %v0 = call i32 @llvm.amdgcn.set.inactive.i32(i32 %a0, i32 65280)
  %v1 = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %v0)
  call void asm sideeffect "", "~{v[0:15]},~{v[16:31]},~{v[32:35]}"()
  call void asm sideeffect "", "~{s[36:39]}"()
  %v2 = load i8, ptr addrspace(1) %in, align 1
  store i32 %v1, ptr addrspace(1) %out, align 16
  store i8 %v2, ptr addrspace(1) %out, align 8
  ret void
}
declare i32 @llvm.amdgcn.set.inactive.i32(i32, i32)
declare i32 @llvm.amdgcn.strict.wwm.i32(i32)
