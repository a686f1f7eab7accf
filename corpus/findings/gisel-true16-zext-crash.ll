; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -mattr=+real-true16 -global-isel -o - %s
; laneproof-corpus: 1
; cause: crashed had a segmentation fault in Post-RA pseudo instruction expansion pass
; verdicts: llvm-18=proved llvm-19=proved llvm-20=proved llvm-21=crashed llvm-22=crashed
; what: With 16-bit registers, llc has a segmentation fault on a copy that GlobalISel made for `zext` of four `i16`.
; origin: IR campaign
define amdgpu_kernel void @f(ptr addrspace(1) %out, <4 x i16> %a0) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %dst = getelementptr [256 x i8], ptr addrspace(1) %out, i32 %id
  %v0 = zext <4 x i16> %a0 to <4 x i32>
  store <4 x i32> %v0, ptr addrspace(1) %dst, align 4
  ret void
}
declare i32 @llvm.amdgcn.workitem.id.x()
