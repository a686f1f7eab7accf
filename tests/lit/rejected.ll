; RUN: not llc -mtriple=amdgcn-amd-amdhsa -o - %s 2>&1 | FileCheck %s

; CHECK: error: {{.*}}use of undefined value '%missing'
define i32 @rejected() {
  ret i32 %missing
}
