// Transforms that are mostly zeros and ones cost only their other elements.
//
// RUN: clang++ -O0 %s -o %t.stock && %t.stock > %t.expected
// RUN: %clangxx -O2 -ffast-math %s -o %t && %t | diff - %t.expected
// RUN: %clangxx -O2 -mllvm -chainfold-reorder %s -o %t && %t | diff - %t.expected
// RUN: %clangxx -O2 -ffast-math -fno-slp-vectorize -S -emit-llvm %s -o - | FileCheck %s

#include <cstdio>
#include <glm/glm.hpp>
#include <glm/gtc/matrix_transform.hpp>

// CHECK-LABEL: define {{.*}} @place(
// CHECK-COUNT-2: fmul {{.*}} float
// CHECK-NOT: fmul
// CHECK: ret
extern "C" [[gnu::noinline]] void place(const float *p, glm::vec4 *x, int n) {
  const glm::mat4 one(1);
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (int i = 0; i < n; i++, p += 5)
    x[i] = glm::translate(one, {p[0], p[1], p[2]}) *
           glm::scale(one, {p[3], p[4], 1}) * glm::vec4(glm::vec3(x[i]), 1);
}

[[gnu::noinline]] glm::vec4 turned(const float *p, glm::vec4 x) {
  glm::mat4 shear(1);
  shear[1][0] = p[0];
  shear[3][2] = p[1];
  return glm::transpose(shear) * glm::scale(shear, {p[2], 1, p[3]}) * x;
}

int main(int argc, char **) {
  float p[10] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  glm::vec4 x[3] = {{2, 3, 5, 7}, {-1, 4, 6, 8}};
  place(p, x, argc + 1);
  x[2] = turned(p + argc, x[0]);
  for (glm::vec4 v : x)
    printf("%d %d %d %d\n", int(v.x), int(v.y), int(v.z), int(v.w));
}
