// The first loop's stores lower its own bound. What its copies assume of that
// bound says nothing about where the second loop starts.
// RUN: %clang -O2 -Rpass=chainfold-unflatten %s -o %t 2>&1 | FileCheck %s
// RUN: %t

__attribute__((noinline)) void fill(int *cell, const int *count,
                                    const int *width, int *out, int end,
                                    int period) {
  if (*count <= 0)
    return;
  int i = 0;
  // CHECK-DAG: [[@LINE+1]]:3: remark: took 1 extent
  for (; i < *count; ++i)
    cell[i] = i % *width;
  // CHECK-DAG: [[@LINE+1]]:3: remark: took 1 extent
  for (; i < end; ++i)
    out[i] = 1 + i % period;
}

int cell[64], out[256], width = 5;

int main(void) {
  cell[20] = 40;
  fill(cell, &cell[20], &width, out, 100, 16);
  for (int i = 0; i < 256; ++i)
    if (out[i] != (i > 20 && i < 100 ? 1 + i % 16 : 0))
      return 1;
}
