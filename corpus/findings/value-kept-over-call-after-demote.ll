; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: a call clobbers a live register
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: After `llvm.amdgcn.wqm.demote`, a value that lives over a call gets a register that the call clobbers.
; origin: IR campaign
define amdgpu_gfx i16 @g0(ptr addrspace(1) %out, i32 inreg %a0) {
entry:
  store i16 0, ptr addrspace(1) %out, align 16
  ret i16 1
}
define amdgpu_ps void @f(ptr addrspace(1) %out, i32 inreg %a0, i32 inreg %a1, i32 inreg %a2) {
entry:
  %v0 = icmp ugt i32 %a1, %a2
  call void @llvm.amdgcn.wqm.demote(i1 %v0)
  %v1 = call amdgpu_gfx i16 @g0(ptr addrspace(1) noalias %out, i32 inreg %a0)
  store i32 %a0, ptr addrspace(1) %out, align 8
  ret void
}
declare void @llvm.amdgcn.wqm.demote(i1)
