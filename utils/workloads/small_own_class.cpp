// FLAGS:
// A home-made row-major 3x3 class: a world-space inertia tensor R*I*R^T times a vector.
#include "harness.h"

struct Vec3 {
  double x, y, z;
};

struct Mat3 {
  double m[3][3];

  Mat3 operator*(const Mat3 &other) const {
    Mat3 result;
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++)
        result.m[i][j] =
            m[i][0] * other.m[0][j] + m[i][1] * other.m[1][j] + m[i][2] * other.m[2][j];
    return result;
  }
  Vec3 operator*(Vec3 v) const {
    auto row = [&](int i) { return m[i][0] * v.x + m[i][1] * v.y + m[i][2] * v.z; };
    return {row(0), row(1), row(2)};
  }
  Mat3 transposed() const {
    return {
        {{m[0][0], m[1][0], m[2][0]}, {m[0][1], m[1][1], m[2][1]}, {m[0][2], m[1][2], m[2][2]}}};
  }
};

struct Body {
  Mat3 rotation, inertia;
  Vec3 spin;
};

KERNEL void momenta(const Body *bodies, Vec3 *out, int count) {
  for (const Body *b = bodies; b != bodies + count; b++)
#ifdef BY_HAND
    *out++ = b->rotation * (b->inertia * (b->rotation.transposed() * b->spin));
#else
    *out++ = b->rotation * b->inertia * b->rotation.transposed() * b->spin;
#endif
}

int main() {
  static Body bodies[64];
  static Vec3 out[64];
  FILL_D(bodies, 1);
  int count = at_run_time(64);
  MEASURE(1000, momenta(bodies, out, count), SUM_D(out));
}
