; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -o - %s
; laneproof-corpus: 1
; cause: virtregrewriter: value: no one step
; verdicts: llvm-16=proved llvm-17=proved llvm-18=refuted llvm-19=refuted llvm-20=unknown llvm-21=unknown llvm-22=unknown
; bug: ra-wwm-copy-hits-inactive-lanes
define amdgpu_kernel void @f() #0 {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %off = shl i32 %id, 2
  %p = inttoptr i32 %off to ptr addrspace(3)
  %s = call i32 asm sideeffect "; def $0", "=s"()
  call void asm sideeffect "; clobber", "~{s[0:7]},~{s[8:15]},~{s[16:23]},~{vcc}"()
  %x = load volatile i32, ptr addrspace(3) %p
  %c = icmp ult i32 %x, 7
  br i1 %c, label %then, label %else
then:
  call void asm sideeffect "; use $0", "s"(i32 %s)
  %a = load volatile i32, ptr addrspace(3) %p
  %a1 = add i32 %a, 1
  br label %join
else:
  call void asm sideeffect "; clobber", "~{v[1:4]},~{v[4:7]}"()
  %b = load volatile i32, ptr addrspace(3) %p
  br label %join
join:
  %r = phi i32 [ %a1, %then ], [ %b, %else ]
  store volatile i32 %r, ptr addrspace(3) %p
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
attributes #0 = { "amdgpu-num-sgpr"="34" "amdgpu-num-vgpr"="8" "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-dispatch-ptr" "amdgpu-no-queue-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-dispatch-id" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" }
