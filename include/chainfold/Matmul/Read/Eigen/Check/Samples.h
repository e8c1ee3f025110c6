//===- Samples.h - Sizes and values for an assignment -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_CHECK_SAMPLES_H
#define CHAINFOLD_MATMUL_READ_EIGEN_CHECK_SAMPLES_H

#include "chainfold/Matmul/Read/Eigen/Expression.h"
#include <array>

namespace chainfold::eigen {

/// The rows and columns of the target and of each part of the source.
using Sizes = llvm::DenseMap<const Node *, std::array<int64_t, 2>>;

/// Valid sizes that lead into each of Eigen's routines.
std::vector<Sizes> chooseSizes(const Assignment &Does);

/// A matrix over a Ring.
struct Sample {
  /// The real and the imaginary part.
  using Number = std::array<uint64_t, 2>;

  Sample() = default;
  explicit Sample(std::array<int64_t, 2> Size)
      : Rows(Size[0]), Columns(Size[1]), Numbers(Rows * Columns) {}
  Number &operator()(int64_t Row, int64_t Column) {
    return Numbers[Row + Column * Rows];
  }
  const Number &operator()(int64_t Row, int64_t Column) const {
    return Numbers[Row + Column * Rows];
  }

  int64_t Rows = 0, Columns = 0;
  std::vector<Number> Numbers;
  /// Where a block starts.
  int64_t Top = 0, Left = 0;
};
/// For the target, what is Stored, Evaluated or Constant, and each Block.
using Samples = llvm::DenseMap<const Node *, Sample>;

/// What the target must become.
Sample expect(const Assignment &Does, const Sizes &Chosen,
              const Samples &Given);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_CHECK_SAMPLES_H
