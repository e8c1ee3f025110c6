// Copies in the methods of a class compose, whatever its loops load their sizes from.
// RUN: %clangxx -O2 -Rpass=chainfold-matmul -c %s -o /dev/null 2>&1 | FileCheck %s

#include <array>
#include <vector>

struct Image {
  std::array<long, 4> Shape;
  std::vector<float> At;
  explicit Image(std::array<long, 4> Sizes)
      : Shape(Sizes), At(Sizes[0] * Sizes[1] * Sizes[2] * Sizes[3]) {}

  Image toPixels() const {
    auto [Count, Planes, Rows, Columns] = Shape;
    Image Result({Count, Rows, Columns, Planes});
    for (long I = 0; I < Count; ++I)
      for (long P = 0; P < Planes; ++P)
        for (long R = 0; R < Rows; ++R)
          for (long C = 0; C < Columns; ++C)
            Result.At[((I * Rows + R) * Columns + C) * Planes + P] =
                At[((I * Planes + P) * Rows + R) * Columns + C];
    return Result;
  }

  void toPlanes(float *Out) const {
    auto [Count, Rows, Columns, Planes] = Shape;
    for (long I = 0; I < Count; ++I)
      for (long P = 0; P < Planes; ++P)
        for (long R = 0; R < Rows; ++R)
          for (long C = 0; C < Columns; ++C)
            Out[((I * Planes + P) * Rows + R) * Columns + C] =
                At[((I * Rows + R) * Columns + C) * Planes + P];
  }
};

// CHECK: cpp:[[@LINE+1]]:{{.*}} remark: computed {{[23]}} steps as 1
void roundTrip(const Image &In, float *Out) { In.toPixels().toPlanes(Out); }
