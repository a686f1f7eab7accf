; A copy moves to another block with a kill that it already had.
; RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx1200 -mattr=+real-true16 -o - %s
define void @f(ptr addrspace(1) noalias %out, double %a0, i64 %a1, float inreg %a2, <2 x i8> %a3) "amdgpu-no-dispatch-ptr" "amdgpu-no-dispatch-id" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "amdgpu-no-lds-kernel-id" "amdgpu-no-queue-ptr" "amdgpu-no-implicitarg-ptr" "no-signed-zeros-fp-math"="true" {
entry:
  %v0 = alloca [20000 x i8], align 4, addrspace(5)
  store volatile i32 0, ptr addrspace(5) %v0, align 4
  %v1 = alloca [16 x i32], align 128, addrspace(5)
  store volatile <16 x i32> zeroinitializer, ptr addrspace(5) %v1, align 16
  %v2 = icmp ugt i64 %a1, 0
  br i1 %v2, label %bb2, label %bb1
bb1:
  %v3 = call i32 @llvm.amdgcn.readfirstlane.i32(i32 -1)
  %v4 = call double @llvm.maxnum.f64(double %a0, double -1.0)
  %v5 = call nsz contract arcp afn double @llvm.minnum.f64(double %v4, double 1.0)
  br label %bb4
bb2:
  %v6 = bitcast i64 %a1 to <2 x float>
  %v7 = bitcast <2 x float> %v6 to i64
  store i64 %v7, ptr addrspace(5) %v1, align 16
  %v8 = call float @llvm.maxnum.f32(float %a2, float 0.0)
  %v9 = call nsz contract arcp afn float @llvm.minnum.f32(float %v8, float 1.0)
  %v10 = fptosi float %v9 to i32
  %v11 = freeze i32 %v10
  br label %bb3
bb3:
  call void @llvm.amdgcn.s.sleep(i32 0)
  %v12 = call double asm sideeffect "", "=v,0"(double %a0)
  %v13 = call double @llvm.maxnum.f64(double %v12, double 0.0)
  %v14 = call nsz contract arcp afn double @llvm.minnum.f64(double %v13, double 1.0)
  %v15 = shufflevector <2 x i8> %a3, <2 x i8> %a3, <4 x i32> <i32 1, i32 0, i32 1, i32 2>
  %v16 = bitcast <4 x i8> %v15 to i32
  br label %bb4
bb4:
  %v17 = phi i32 [%v3, %bb1], [8, %bb3]
  %v18 = phi double [%v5, %bb1], [%v14, %bb3]
  %v19 = phi i32 [0, %bb1], [%v16, %bb3]
  store i32 %v17, ptr addrspace(1) %out, align 16
  %v20 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 8
  store double %v18, ptr addrspace(1) %v20, align 8
  %v21 = getelementptr inbounds i8, ptr addrspace(1) %out, i32 16
  store i32 %v19, ptr addrspace(1) %v21, align 16
  ret void
}
declare double @llvm.maxnum.f64(double, double)
declare double @llvm.minnum.f64(double, double)
declare float @llvm.maxnum.f32(float, float)
declare float @llvm.minnum.f32(float, float)
declare i32 @llvm.amdgcn.readfirstlane.i32(i32)
declare void @llvm.amdgcn.s.sleep(i32)
