; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: the spill of runs under a narrower EXEC in
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=refuted llvm-21=refuted llvm-22=proved
; bug: ra-spill-above-sgpr-copy
define amdgpu_kernel void @f() #0 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %off = shl i32 %id, 4
  %p = inttoptr i32 %off to ptr addrspace(3)
  %v = load volatile <4 x i32>, ptr addrspace(3) %p, align 16
  %s = call <4 x i32> asm sideeffect "; def $0", "=s"()
  call void asm sideeffect "; clobber", "~{s[12:15]},~{s[16:23]},~{vcc}"()
  call void asm sideeffect "; use $0", "s"(<4 x i32> %s)
  %c = icmp ult i32 %id, 7
  br i1 %c, label %then, label %join
then:
  call void asm sideeffect "; use $0", "s"(<4 x i32> %s)
  call void asm sideeffect "; clobber", "~{s[12:15]},~{s[16:23]},~{vcc}"()
  call void asm sideeffect "; use $0", "s"(<4 x i32> %s)
  store volatile <4 x i32> %v, ptr addrspace(3) %p, align 16
  br label %join
join:
  br label %loop
loop:
  call void asm sideeffect "; clobber", "~{s[0:7]},~{s[8:11]}"()
  call void asm sideeffect "; clobber", "~{v[0:3]},~{v[4:5]}"()
  %u = call i32 asm sideeffect "; def $0", "=s"()
  %uc = icmp eq i32 %u, 0
  br i1 %uc, label %loop, label %exit
exit:
  call void asm sideeffect "; use $0", "s"(<4 x i32> %s)
  store volatile <4 x i32> %v, ptr addrspace(3) %p, align 16
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-num-sgpr"="34" "amdgpu-num-vgpr"="8" "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-dispatch-ptr" "amdgpu-no-queue-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-dispatch-id" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" }
