//===- Iterations.h - The loop around a chain -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LINK_ITERATIONS_H
#define CHAINFOLD_MATMUL_LINK_ITERATIONS_H

#include "chainfold/Matmul/Link/Chains.h"

namespace chainfold {

/// If \p Body is all that its loop does, and reuses an operand, the chain for
/// all iterations at once: a loop of gemv is a gemm.
std::optional<Chain> liftOverLoop(const Chain &Body, Surroundings &Around);

/// If \p Step computes the same in each iteration of its loop, and its result
/// stays, an empty chain for all iterations but the first.
std::optional<Chain> findRepeats(const BoundStep &Step, Surroundings &Around);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_ITERATIONS_H
