#include <stdio.h>

typedef double square __attribute__((matrix_type(8, 8)));
typedef double column __attribute__((matrix_type(8, 1)));

int main(int argc, char **argv) {
  static volatile square zeros;
  square unknown = zeros, A = unknown + 1.0 * argc, B = unknown + 2.0;
  column x = (column){} + 3.0 * argc;
  printf("%g\n", (A * B * x)[7][0]);
}
