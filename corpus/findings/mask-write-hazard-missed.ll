; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx1100 -mattr=+wavefrontsize64 -o - %s
; laneproof-corpus: 1
; cause: post-RA-hazard-rec: hazard mask-write: left open
; verdicts: llvm-16=unknown llvm-17=proved llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=proved llvm-22=refuted
; what: On gfx11 in wave64, a scalar load between the read of a mask and its overwriting hides the hazard. The wait for the load may well cover it on hardware.
; origin: IR campaign
define amdgpu_ps float @f(ptr addrspace(1) inreg %table, ptr addrspace(1) %out, i64 inreg %a0) {
entry:
  %v0 = load <8 x half>, ptr addrspace(1) %table, align 16
  %v1 = fptosi <8 x half> %v0 to <8 x i32>
  %v2 = freeze <8 x i32> %v1
  %v3 = extractelement <8 x i32> %v2, i32 7
  store i32 %v3, ptr addrspace(1) %out, align 16
  %v4 = load i16, ptr addrspace(1) %table, align 8
  %v5 = call i1 @llvm.amdgcn.inverse.ballot.i64(i64 %a0)
  %v6 = zext i1 %v5 to i32
  store i32 %v6, ptr addrspace(1) %out, align 8
  store i16 %v4, ptr addrspace(1) %out, align 4
  ret float 0.0
}
declare i1 @llvm.amdgcn.inverse.ballot.i64(i64)
