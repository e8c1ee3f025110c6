// FLAGS: -fenable-matrix
// Graphics: one point per object, and every object has its own three matrices.
#include "harness.h"

enum { OBJECTS = 64 };
typedef float mat4 __attribute__((matrix_type(4, 4)));
typedef float vec4 __attribute__((matrix_type(4, 1)));
struct object {
  mat4 projection, view, model;
  vec4 point;
};

KERNEL void project(const struct object *o, vec4 *clip, int count) {
  for (int i = 0; i < count; i++)
#ifdef BY_HAND
    clip[i] = o[i].projection * (o[i].view * (o[i].model * o[i].point));
#else
    clip[i] = o[i].projection * o[i].view * o[i].model * o[i].point;
#endif
}

int main(void) {
  static struct object objects[OBJECTS];
  static vec4 clip[OBJECTS];
  FILL_F(objects, 1);
  int count = at_run_time(OBJECTS);
  MEASURE(2500, project(objects, clip, count), SUM_F(clip));
}
