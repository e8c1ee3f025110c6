// FLAGS: -lm
// One point through three matrices with cglm, whose products are SIMD intrinsics.
#include "harness.h"
#include <cglm/cglm.h>

KERNEL void project(mat4 projection, mat4 view, mat4 model, vec4 point, vec4 clip) {
#ifdef BY_HAND
  vec4 world, eye;
  glm_mat4_mulv(model, point, world);
  glm_mat4_mulv(view, world, eye);
  glm_mat4_mulv(projection, eye, clip);
#else
  mat4 camera, all;
  glm_mat4_mul(projection, view, camera);
  glm_mat4_mul(camera, model, all);
  glm_mat4_mulv(all, point, clip);
#endif
}

int main(void) {
  static mat4 projection, view, model;
  static vec4 point, clip;
  FILL_F(projection, 1), FILL_F(view, 2), FILL_F(model, 3), FILL_F(point, 4);
  MEASURE(60000, project(projection, view, model, point, clip), SUM_F(clip));
}
