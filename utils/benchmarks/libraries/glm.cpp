// Transforms, quaternions, noise and packing with GLM.
#include "task.h"
#include <glm/glm.hpp>
#include <glm/gtc/matrix_transform.hpp>
#include <glm/gtc/noise.hpp>
#include <glm/gtc/packing.hpp>
#include <glm/gtc/quaternion.hpp>

static glm::vec3 point(int i) {
  return {sample(i), sample(i + 1), sample(i + 2)};
}

template <class Term> void reportSum(const char *name, Term term) {
  report(name, [&] {
    double sum = 0;
    for (int i = 1; i <= 2000; i++)
      sum += term(i);
    return sum;
  });
}

int main() {
  glm::mat4 projection =
      glm::perspective(1.0f, float(1 + sample(3)), 0.1f, 100.0f);
  reportSum("glm_transform", [&](int i) {
    glm::mat4 view =
        glm::lookAt(point(i) + 2.0f, glm::vec3(0), glm::vec3(0, 1, 0));
    glm::mat4 model = glm::rotate(glm::mat4(1), float(i), point(i) + 1.0f);
    return (projection * view * glm::inverse(model) * glm::vec4(point(i), 1)).z;
  });
  reportSum("glm_quaternion", [](int i) {
    return (glm::slerp(glm::quat(point(i)), glm::quat(point(i + 5)), 0.3f) *
            point(i))
        .y;
  });
  reportSum("glm_noise", [](int i) { return glm::simplex(point(i) * 9.0f); });
  reportSum("glm_packing", [](int i) {
    glm::uvec4 bits(glm::packUnorm3x10_1x2(glm::vec4(point(i), 1)),
                    glm::packHalf1x16(i), i, 7 * i);
    return glm::bitCount(glm::bitfieldReverse(bits).x ^ bits.y) +
           glm::findMSB(bits).w;
  });
}
