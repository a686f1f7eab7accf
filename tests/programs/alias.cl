// Kernels whose accesses the scheduler reorders, by `restrict`, by types, and by objects.
#define ID __builtin_amdgcn_workitem_id_x()
kernel void axpy2(global float *restrict y, global float *restrict z, global const float *restrict x, float a) {
  int i = ID;
  y[i] = a * x[i] + y[i];
  z[i] = a * x[i + 64] + z[i];
  y[i + 64] = a * x[i + 128] + y[i + 64];
}
kernel void tbaa(global float *f, global int *n) {
  int i = ID;
  f[i] = f[i + 1] * 3; n[i] = n[i + 7] + 1; f[i + 64] = f[i + 65] * 5; n[i + 64] = n[i + 77] + 1;
}
kernel void lds(global float *o) {
  local float a[128], b[128]; int i = ID;
  a[i] = o[i]; b[i] = o[i + 64];
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); __builtin_amdgcn_s_barrier(); __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  a[i + 64] = a[63 - i] * 2; b[(i * 3) & 127] = b[i ^ 5] + 1;
  o[i] = a[(i * 7) & 127] + b[i ^ 9];
}
void fn(global float *restrict y, global float *restrict z, int i) { y[i] = y[i + 1] * 2; z[i] = z[i + 1] * 3; }
kernel void priv(global int *o, int k) { int a[40], b[40]; int i = ID;
 for (int j = 0; j < 40; j++) { a[j] = o[j+i]; b[j] = j * i; } a[k] = b[i] + 1; b[k+1] = a[i+2] * 3; o[i] = a[i] + b[i+3]; }
