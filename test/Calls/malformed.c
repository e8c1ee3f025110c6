// RUN: not %clang -O1 -c -I%include %s -o /dev/null 2>&1 | FileCheck %s

#include <chainfold.h>

// clang-format off
#define DECLARE(Name, ...)                                                     \
  CHAINFOLD_MATMUL(__VA_ARGS__) void Name(int, int, int, double *, double *, double *);

DECLARE(element, half, row_major, m, n, k, a, b, c)
DECLARE(layout, double, diagonal, m, n, k, a, b, c)
DECLARE(unknown, double, row_major, m, n, q, a, b, c)
DECLARE(repeated, double, row_major, m, m, k, a, b, c)
DECLARE(missing, double, row_major, m, n, _, a, b, c)
DECLARE(mixed, double, row_major, m, n, k, a, x, y)
DECLARE(count, double, row_major, m, n, k, a, b, c, ldc)
DECLARE(type, double, row_major, a, n, k, m, b, c)
DECLARE(shared, double, row_major, m, n, k, a=b, _, c)
DECLARE(contradiction, double, row_major, m=n=k, transa, _, at, b, c)
DECLARE(twice, double, row_major, m, n, k, a, b, c)
DECLARE(twice, double, row_major, n, m, k, a, b, c)

#define CALL(Name) Name(1, 1, 1, P, P, P)

void use(double *P) {
  CALL(element); // CHECK: error: {{.*}}'element': the element type 'half' is not one of float, double,
  CALL(layout); // CHECK: error: {{.*}}'layout': the layout 'diagonal' is not row_major or column_major
  CALL(unknown); // CHECK: error: {{.*}}'unknown': 'q' is not a role
  CALL(repeated); // CHECK: error: {{.*}}'repeated': 'm' repeats a role
  CALL(missing); // CHECK: error: {{.*}}'missing': no parameter is 'k'
  CALL(mixed); // CHECK: error: {{.*}}'mixed': 'x' mixes the roles for matrices and for vectors
  CALL(count); // CHECK: error: {{.*}}'count': there are 7 roles for 6 parameters
  CALL(type); // CHECK: error: {{.*}}'type': parameter 1 ('a') must be a pointer
  CALL(shared); // CHECK: error: {{.*}}'shared': 'a' is not a size, so it cannot be shared
  CALL(contradiction); // CHECK: error: {{.*}}'contradiction': 'transa' contradicts the role of its matrix
  CALL(twice); // CHECK: error: {{.*}}'twice': it has two different descriptions
}
