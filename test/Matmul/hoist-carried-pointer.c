// The pointer that a loop reloads for its next iteration may never be used.
// RUN: %clang -O2 -ffast-math -fenable-matrix %s -o %t && %t

typedef double M __attribute__((matrix_type(4, 4)));
typedef double V __attribute__((matrix_type(4, 1)));
struct camera {
  M *view;
};
// Each point but the first is seen by the next camera, if there is such a point.
__attribute__((noinline)) void apply(struct camera **current,
                                     struct camera *next, M *b, V *in, V *out,
                                     int n) {
  struct camera *c = *current;
  *current = next;
  for (int i = 0; i < n; i++) {
    out[i] = *c->view * (*b * in[i]);
    c = *current;
  }
}
int main(void) {
  static M a, b;
  static V in[1], out[1];
  struct camera only = {&a}, *current = &only;
  volatile int n = 1;
  apply(&current, 0, &b, in, out, n);
}
