//===- Unseen.h - Results that nothing else reads ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LINK_UNSEEN_H
#define CHAINFOLD_MATMUL_LINK_UNSEEN_H

#include "chainfold/Matmul/Link/Chains.h"

namespace chainfold {

/// What a step reads from a temporary, and the earlier step that always writes
/// all of that, if there is one.
struct Reading {
  Region Elements;
  const BoundStep *Writer = nullptr;
  Conditions Covered = {};
};

/// Proves that nothing but the steps of \p Into, in the same run, can see what
/// \p Producer leaves in \p Written, a part of \p Temp. Adds what that needs to
/// \p Into.
llvm::Error proveUnseen(
    const BoundStep &Producer, const Region &Written, const Temporary &Temp,
    Chain &Into, Surroundings &Around,
    llvm::function_ref<std::vector<Reading>(const BoundStep &)> ReadingsOf);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_UNSEEN_H
