; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=hawaii -o - %s
; laneproof-corpus: 1
; cause: finalize-isel: illegal opcode: new scalar compare
; verdicts: llvm-16=unknown llvm-17=unknown llvm-18=unknown llvm-19=unknown llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: The loop of a wave reduction, as a divergent `alloca` needs, uses `S_CMP_LG_U64` on a GPU before gfx8, which lacks it.
; origin: IR campaign
define amdgpu_kernel void @f() {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %v0 = and i32 %id, 15
  %v1 = or i32 %v0, 4
  %v2 = alloca i32, i32 %v1, align 16, addrspace(5)
  store <4 x i32> zeroinitializer, ptr addrspace(5) %v2, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
