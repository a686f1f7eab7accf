; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx90a -o - %s
; laneproof-corpus: 1
; cause: si-insert-waitcnts: wait wait-dropped: in a loop
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=refuted
; bug: waitcnt-soft-wait-in-loop
define amdgpu_kernel void @f(i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %off = shl i32 %id, 2
  %p = inttoptr i32 %off to ptr addrspace(3)
  %n1 = add i32 %n, 1
  call void asm sideeffect "; use $0", "s"(i32 %n1)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  store i32 %i, ptr addrspace(3) %p
  %next = add i32 %i, 1
  %go = icmp ult i32 %next, %n1
  br i1 %go, label %loop, label %exit
exit:
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
declare void @llvm.amdgcn.s.barrier()
