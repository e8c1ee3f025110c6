// A remark is in the user's file, and is given once for all copies of a line.
// RUN: %clangxx -O3 -c %s -o %t.o -Rpass=chainfold -Rpass-missed=chainfold 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=remark:

#include <algorithm>

template <class T> void clamp(T *x, long n, T a, T b) {
  for (long i = 0; i < n; i++)
    // CHECK: remarks.cpp:[[@LINE+1]]:{{.*}} remark: joined 2 invariant terms
    x[i] = std::max(std::max(a, x[i]), b);
}
template void clamp(int *, long, int, int);
template void clamp(short *, long, short, short);

// These are details.
double strict(double a, double b, double c) { return a + b + c; }
unsigned balanced(unsigned a, unsigned b, unsigned c, unsigned d, unsigned e,
                  unsigned f) {
  return a * b * c * d * e * f;
}
