// The loop steps over its bound, and ends only because a store changes that.
// RUN: %clang -O2 -Rpass=chainfold-unflatten -Rpass-analysis=chainfold-unflatten %s -o %t 2>&1 | FileCheck %s
// RUN: %t

typedef struct {
  int end, columns;
} Shape;

__attribute__((noinline)) long fill(const Shape *s, const int *in, int *out) {
  long i;
  // CHECK: [[@LINE+1]]:3: remark: loaded extents once
  for (i = 0; i != s->end; i += 2)
    out[i] = in[i % s->columns];
  return i;
}

int main(void) {
  // Counters, then runs.
  for (int columns = 3; columns < 20; columns += 13) {
    int in[20], memory[100] = {0};
    for (int i = 0; i < 20; ++i)
      in[i] = 60;
    Shape *s = (Shape *)&memory[50];
    *s = (Shape){31, columns};
    if (fill(s, in, memory) != 60 || memory[58] != 60)
      return 1;
  }
}
