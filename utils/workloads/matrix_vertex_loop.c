// FLAGS: -fenable-matrix
// Trap: P*V*M is loop-invariant and gets hoisted. Right-to-left order has fewer
// operations for one vertex, but three times as many for the whole loop.
#include "harness.h"

enum { VERTICES = 512 };
typedef float mat4 __attribute__((matrix_type(4, 4)));
typedef float vec4 __attribute__((matrix_type(4, 1)));

KERNEL void transform(const mat4 *P, const mat4 *V, const mat4 *M, const vec4 *in,
                      vec4 *restrict out, int count) {
#ifdef BY_HAND
  mat4 PVM = *P * *V * *M;
  for (int i = 0; i < count; i++)
    out[i] = PVM * in[i];
#else
  for (int i = 0; i < count; i++)
    out[i] = *P * *V * *M * in[i];
#endif
}

int main(void) {
  static mat4 P, V, M;
  static vec4 in[VERTICES], out[VERTICES];
  FILL_F(P, 1), FILL_F(V, 2), FILL_F(M, 3), FILL_F(in, 4);
  int count = at_run_time(VERTICES);
  MEASURE(2500, transform(&P, &V, &M, in, out, count), SUM_F(out));
}
