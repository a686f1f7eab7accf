; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1010 -mattr=+enable-flat-scratch -frame-pointer=all -o - %s
; laneproof-corpus: 1
; cause: prologepilog: value: scalar select loses frame index
; verdicts: llvm-16=proved llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: fi-cselect-scc-flat
; origin: IR campaign
define amdgpu_cs void @f(ptr addrspace(1) %out, i32 inreg %a0, i32 inreg %a1, i32 inreg %a2) {
entry:
  %v0 = alloca [4080 x i8], align 4, addrspace(5)
  store i32 0, ptr addrspace(5) %v0, align 4
  %v1 = alloca [4 x i32], align 16, addrspace(5)
  %v2 = icmp ult i32 %a1, %a0
  %v3 = ptrtoint ptr addrspace(5) %v1 to i32
  %v4 = select i1 %v2, i32 %a2, i32 %v3
  store i32 %v4, ptr addrspace(1) %out, align 8
  ret void
}
