#include <stdio.h>

typedef double square __attribute__((matrix_type(8, 8)));
typedef double column __attribute__((matrix_type(8, 1)));

int main(int argc, char **argv) {
  static volatile square zeros;
  static volatile column origin;
  square unknown = zeros, A = unknown + (double)argc, B = unknown + 2.0;
  column start = origin, x = start + (double)(3 * argc);
  printf("%g\n", (A * B * x)[7][0]);
}
