// FLAGS:
// Tensor-product interpolation in each element, written as one sum. By hand: sum factorisation.
#include "harness.h"
#include <vector>

template <int P, int Q>
KERNEL void interpolate(int elements, const double (&basis)[Q][P], const std::vector<double> &nodes,
                        std::vector<double> &points) {
  for (int e = 0; e < elements; e++) {
    const double *u = &nodes[e * P * P * P];
    double *v = &points[e * Q * Q * Q];
#ifdef BY_HAND
    double first[Q][P * P] = {}, second[Q][Q][P] = {};
    for (int a = 0; a < Q; a++)
      for (int i = 0; i < P; i++)
        for (int jk = 0; jk < P * P; jk++)
          first[a][jk] += basis[a][i] * u[i * P * P + jk];
    for (int a = 0; a < Q; a++)
      for (int b = 0; b < Q; b++)
        for (int j = 0; j < P; j++)
          for (int k = 0; k < P; k++)
            second[a][b][k] += basis[b][j] * first[a][j * P + k];
#endif
    for (int a = 0; a < Q; a++)
      for (int b = 0; b < Q; b++)
        for (int c = 0; c < Q; c++) {
          double sum = 0;
#ifdef BY_HAND
          for (int k = 0; k < P; k++)
            sum += basis[c][k] * second[a][b][k];
#else
          for (int i = 0; i < P; i++)
            for (int j = 0; j < P; j++)
              for (int k = 0; k < P; k++)
                sum += basis[a][i] * basis[b][j] * basis[c][k] * u[(i * P + j) * P + k];
#endif
          v[(a * Q + b) * Q + c] = sum;
        }
  }
}

int main() {
  constexpr int P = 5, Q = 7;
  int elements = at_run_time(16);
  static double basis[Q][P];
  std::vector<double> nodes(elements * P * P * P), points(elements * Q * Q * Q);
  FILL_D(basis, 1), fill_doubles(nodes.data(), nodes.size(), 2);
  MEASURE(2, interpolate(elements, basis, nodes, points),
          sum_doubles(points.data(), points.size()));
}
