// RUN: clang++ -O1 %s -o %t.stock && %t.stock > %t.expected
// DEFINE: %{check} = -ffast-math -Rpass=chainfold-matmul %s -o %t 2>&1 | FileCheck %s && %t | diff - %t.expected
// RUN: %clangxx -O2 %{check}
// RUN: %clangxx -O3 -g -march=native -DNDEBUG %{check}

// Code without a chain comes out as it does without the plugin.
// RUN: clang++ -O2 -ffast-math -DNO_CHAIN -S %s -o %t.stock.s
// RUN: %clangxx -O2 -ffast-math -DNO_CHAIN -mllvm -chainfold-disable=commute,reshape -S %s -o - | diff - %t.stock.s

#include <cglm/cglm.h>
#include <cstdio>
#include <glm/glm.hpp>
#include <vector>

#define KERNEL __attribute__((noinline))

KERNEL glm::vec4 single(const glm::mat4 &a, glm::vec4 x) { return a * x; }
KERNEL glm::mat4 square(const glm::mat4 &a, const glm::mat4 &b,
                        const glm::mat4 &c) {
  return a * b * c;
}

#ifndef NO_CHAIN
KERNEL glm::vec4 point(const glm::mat4 &a, const glm::mat4 &b, glm::vec3 x) {
  glm::mat4 all = a;
  all *= b;
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} reordered
  return all * glm::vec4(x, 1);
}

KERNEL glm::vec4 row(const glm::mat4 &a, const glm::mat4 &b,
                     const glm::vec4 &x) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} reordered
  return x * (glm::transpose(a) * b);
}

KERNEL glm::vec4 scaled(const glm::mat4 &a, const glm::mat4 &b, float weight,
                        const glm::vec4 &x) {
  glm::mat4 all = weight * (a * b);
  all *= all[0][0];
  return all * x;
}

KERNEL glm::vec4 weighted(const glm::mat4 &a, const glm::mat4 &b, float weight,
                          const glm::vec4 &x) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} reordered
  return a * b * weight * x;
}

KERNEL void inPlace(const glm::mat4 &a, const glm::mat4 &b,
                    std::vector<glm::vec4> &points) {
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} took invariant factors out of the loop
  for (size_t i = 0; i < points.size(); i++)
    points[i] = a * b * points[i];
}

KERNEL void withCglm(mat4 a, mat4 b, vec4 x) {
  mat4 ab;
  glm_mat4_mul(a, b, ab);
  // CHECK-DAG: cpp:[[@LINE+1]]:{{.*}} reordered
  glm_mat4_mulv(ab, x, x);
}

static void print(glm::vec4 v) {
  printf("%d %d %d %d\n", int(v.x), int(v.y), int(v.z), int(v.w));
}

int main(int argc, char **) {
  alignas(32) glm::mat4 a, b;
  for (int i = 0; i < 16; i++) {
    a[i / 4][i % 4] = (i * 5 + argc) % 7;
    b[i / 4][i % 4] = (i * i + argc) % 9;
  }
  alignas(32) glm::vec4 x(argc, 2, -3, 4);
  print(point(a, b, glm::vec3(x)));
  print(row(a, b, x));
  print(scaled(a, b, 2, x));
  print(weighted(a, b, 3, x));
  std::vector<glm::vec4> points(argc + 2, x);
  inPlace(a, b, points);
  print(points.back());
  withCglm((vec4 *)&a, (vec4 *)&b, &x.x);
  print(x);
}
#endif
