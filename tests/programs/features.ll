; Each function needs another part of the model.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @round(ptr addrspace(1) %p, float %a) {
  %v = call half @llvm.fptrunc.round.f16.f32(float %a, metadata !"round.upward")
  store half %v, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @scan(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %a = load i32, ptr addrspace(1) %q
  %b = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %a, i32 273, i32 15, i32 15, i1 false)
  %c = add i32 %a, %b
  %d = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %c, i32 274, i32 15, i32 14, i1 false)
  %e = add i32 %c, %d
  store i32 %e, ptr addrspace(1) %q
  ret void
}

define amdgpu_kernel void @udiv(ptr addrspace(1) %p, i64 %a, i64 %b) {
  %v = udiv i64 %a, %b
  store i64 %v, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @atomic(ptr addrspace(1) %p) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %v = atomicrmw add ptr addrspace(1) %p, i32 %i syncscope("agent") monotonic
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  store i32 %v, ptr addrspace(1) %q
  ret void
}

define amdgpu_kernel void @share(ptr addrspace(1) %p, i32 %i) {
  %a = alloca [64 x i32], addrspace(5)
  %b = alloca [32 x i32], addrspace(5)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %a)
  %x = getelementptr i32, ptr addrspace(5) %a, i32 %i
  store volatile i32 1, ptr addrspace(5) %x
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %a)
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %b)
  %y = getelementptr i32, ptr addrspace(5) %b, i32 %i
  store volatile i32 2, ptr addrspace(5) %y
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %b)
  ret void
}

define amdgpu_kernel void @apart(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias %o) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  %r = getelementptr i32, ptr addrspace(1) %o, i32 %i
  %a = load i32, ptr addrspace(1) %q
  %m = mul i32 %a, %a
  store i32 %m, ptr addrspace(1) %r
  %q2 = getelementptr i32, ptr addrspace(1) %q, i32 256
  %r2 = getelementptr i32, ptr addrspace(1) %r, i32 256
  %b = load i32, ptr addrspace(1) %q2
  %n = mul i32 %b, %b
  store i32 %n, ptr addrspace(1) %r2
  %q3 = getelementptr i32, ptr addrspace(1) %q, i32 100000
  %q4 = getelementptr i32, ptr addrspace(1) %q, i32 100100
  %c = load i32, ptr addrspace(1) %q3
  %d = load i32, ptr addrspace(1) %q4
  %s = add i32 %c, %d
  store i32 %s, ptr addrspace(1) %o
  ret void
}

define amdgpu_kernel void @masks(ptr addrspace(1) %p, i32 %n) {
entry:
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %i
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %latch ]
  %seen = phi i1 [ false, %entry ], [ %now, %latch ]
  %v = load volatile i32, ptr addrspace(1) %q
  %odd = trunc i32 %v to i1
  br i1 %odd, label %then, label %latch
then:
  %big = icmp ugt i32 %v, %n
  store volatile i32 %k, ptr addrspace(1) %q
  br label %latch
latch:
  %now = phi i1 [ %big, %then ], [ %seen, %loop ]
  %next = add i32 %k, 1
  %done = icmp uge i32 %next, %i
  br i1 %done, label %exit, label %loop
exit:
  %r = select i1 %now, i32 %next, i32 7
  store i32 %r, ptr addrspace(1) %q
  ret void
}

define amdgpu_kernel void @fenced(ptr addrspace(1) %p, ptr addrspace(3) %l) {
  %i = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(3) %l, i32 %i
  %next = getelementptr i32, ptr addrspace(3) %own, i32 1
  store i32 %i, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !0
  %v = load i32, ptr addrspace(3) %next
  %byte = lshr i32 %v, 24
  %sum = add i32 %byte, %i
  store i32 %sum, ptr addrspace(1) %p
  ret void
}

!0 = !{!"amdgpu-synchronize-as", !"local"}
