// DEFINE: %{compile} = %clang -fenable-matrix -Rpass=chainfold-matmul -Rpass-missed=chainfold-matmul -S -emit-llvm %s -o %t.ll
// RUN: %{compile} -O2 -ffast-math 2>&1 | FileCheck %s --check-prefixes=FAST,PRAGMA
// RUN: %{compile} -O3 -g -ffast-math 2>&1 | FileCheck %s --check-prefixes=FAST,PRAGMA
// RUN: %{compile} -O1 2>&1 | FileCheck %s --check-prefixes=STRICT,PRAGMA
// RUN: %{compile} -O0 -ffast-math 2>&1 | count 0

// Every new product has a source line.
// RUN: %clang -fenable-matrix -O1 -g -ffast-math -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %opt -passes='function(sroa),chainfold-matmul' -S | FileCheck %s --check-prefix=LINES

// RUN: rm -rf %t.dots && %{compile} -O2 -mllvm -chainfold-dot-dir=%t.dots 2> %t.log
// RUN: cat %t.dots/*.dot | FileCheck %s --check-prefix=DOT
// RUN: %if dot %{ dot -Tsvg %t.dots/*.dot | FileCheck %s --check-prefix=SVG %}
// RUN: not %{compile} -O2 -mllvm -chainfold-dot-dir=%s/below 2>&1 | FileCheck %s --check-prefix=UNWRITABLE
// DOT: subgraph "cluster written"
// DOT: [label="T2[i,j] = T1[i,k] * A[k,j] for i &lt; 12, j &lt; 12, k &lt; 12"
// DOT: subgraph "cluster reordered"
// DOT-NOT: j &lt; 12, k &lt; 12
// SVG: odd&quot;\N&amp;lt;</text>
// UNWRITABLE: error: -chainfold-dot-dir: cannot write to

typedef double square __attribute__((matrix_type(12, 12)));
typedef double column __attribute__((matrix_type(12, 1)));

void apply(square *A, square *B, column *x) {
  // FAST: remarks.c:[[@LINE+4]]:{{.*}} reordered (A[12x12] * B[12x12]) * C[12x1] as A[12x12] * (B[12x12] * C[12x1]); estimated gain {{[0-9.]+}}x
  // STRICT: remarks.c:[[@LINE+3]]:{{.*}} did not reorder {{.*}}; estimated gain {{[0-9.]+}}x; this changes rounding: allow it with -chainfold-reorder
  // LINES-COUNT-2: call {{.*}} i32 12, i32 12, i32 1), !dbg
  // LINES: ret void
  *x = *A * *B * *x;
}

void oddly_named(square *A, column *x) __asm__("odd\"\\N&lt;");
void oddly_named(square *A, column *x) {
#pragma clang fp reassociate(on)
  // PRAGMA: remarks.c:[[@LINE+1]]:{{.*}} reordered
  *x = (*A + 2.0 * *A * *A) * *x;
}
