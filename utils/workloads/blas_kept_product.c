// FLAGS: -lopenblas
// Trap: the stiffness matrix K = B^T*DB looks like a temporary, but it belongs
// to the caller, who reads it. It must stay, and BY_HAND changes nothing.
#include "harness.h"
#include <cblas.h>

enum { DOFS = 60, STRAINS = 6 };

KERNEL void element(const double *B, const double *DB, const double *u, double *K, double *f) {
  cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, DOFS, DOFS, STRAINS, 1, B, DOFS, DB, DOFS, 0,
              K, DOFS);
  cblas_dgemv(CblasRowMajor, CblasNoTrans, DOFS, DOFS, 1, K, DOFS, u, 1, 0, f, 1);
}

int main(void) {
  static double B[STRAINS * DOFS], DB[STRAINS * DOFS], u[DOFS], K[DOFS * DOFS], f[DOFS];
  FILL_D(B, 1), FILL_D(DB, 2), FILL_D(u, 3);
  MEASURE(700, element(B, DB, u, K, f), SUM_D(K) + SUM_D(f));
}
