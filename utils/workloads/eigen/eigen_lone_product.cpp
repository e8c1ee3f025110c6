// FLAGS: -I/usr/include/eigen3 -DNDEBUG
// Eigen sends a fixed 8x8 product to its general GEMM. BY_HAND multiplies 4x4 blocks.
#include "harness.h"
#include <Eigen/Core>
using M = Eigen::Matrix<double, 8, 8>;
KERNEL void step(const M &d, const M &j, M &out) {
#ifdef BY_HAND
  for (int r = 0; r < 8; r += 4)
    for (int c = 0; c < 8; c += 4)
      out.block<4, 4>(r, c).noalias() =
          d.block<4, 4>(r, 0) * j.block<4, 4>(0, c) + d.block<4, 4>(r, 4) * j.block<4, 4>(4, c);
#else
  out = d * j;
#endif
}
int main() {
  static M d, j, out;
  FILL_D(d, 1), FILL_D(j, 2);
  MEASURE(500, step(d, j, out), SUM_D(out));
}
