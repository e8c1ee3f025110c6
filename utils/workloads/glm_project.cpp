// FLAGS:
// Projects one point per call, as picking and label placement code does.
#include "harness.h"
#include <glm/glm.hpp>

KERNEL void project(const glm::mat4 &projection, const glm::mat4 &view, const glm::mat4 &model,
                    const glm::vec4 &point, glm::vec4 &clip) {
#ifdef BY_HAND
  clip = projection * (view * (model * point));
#else
  clip = projection * view * model * point;
#endif
}

int main() {
  static glm::mat4 projection, view, model;
  static glm::vec4 point, clip;
  FILL_F(projection, 1), FILL_F(view, 2), FILL_F(model, 3), FILL_F(point, 4);
  MEASURE(60000, project(projection, view, model, point, clip), SUM_F(clip));
}
