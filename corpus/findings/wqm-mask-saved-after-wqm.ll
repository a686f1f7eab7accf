; RUN: llc -mtriple=amdgcn-amd-amdpal -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: si-wqm: value: new scalar and for wqm
; verdicts: llvm-16=refuted llvm-17=refuted llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; what: After `llvm.amdgcn.init.exec`, the exact mask is saved after `S_WQM`, so that helper lanes store.
define amdgpu_ps void @f(<4 x i32> inreg %rsrc, i32 %a) {
  call void @llvm.amdgcn.init.exec(i64 1)
  %x = mul i32 %a, %a
  %w = call i32 @llvm.amdgcn.wqm.i32(i32 %x)
  call void @llvm.amdgcn.raw.buffer.store.i32(i32 %w, <4 x i32> %rsrc, i32 %a, i32 0, i32 0)
  ret void
}
declare void @llvm.amdgcn.init.exec(i64)
declare i32 @llvm.amdgcn.wqm.i32(i32)
declare void @llvm.amdgcn.raw.buffer.store.i32(i32, <4 x i32>, i32, i32, i32)
