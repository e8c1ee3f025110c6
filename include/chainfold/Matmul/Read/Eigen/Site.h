//===- Site.h - One assignment in the user's code ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_SITE_H
#define CHAINFOLD_MATMUL_READ_EIGEN_SITE_H

#include "chainfold/Matmul/Read/Eigen/Expression.h"
#include "llvm/IR/Instructions.h"

namespace chainfold::eigen {

/// A function of Eigen's that may be described.
struct Assigner {
  Assignment Does;
  Permission Permits;
  Findings Below;
};

struct Site {
  /// The user's call at first, and that of Callee once all between is inlined.
  llvm::CallBase *Call = nullptr;
  llvm::Function *Callee = nullptr;
  const Assigner *Known = nullptr;
  /// Numbers the objects of the target and of the stored operands. Equal
  /// numbers are proved to be one object; a missing one may be any.
  llvm::SmallDenseMap<const Node *, unsigned, 8> Objects{};
  /// An operand is likely to overlap the target, and does not share its number.
  bool MayOverlap = false;
  /// The sizes of the operands are as they were when the operators of the
  /// expression, which assert that they agree, ran.
  bool IsJustBuilt = false;
  /// Until the last site of its group only those after it read the target, so
  /// it can wait for that one.
  bool IsDeferred = false;
  /// Of one that is deferred: nothing reads the target after that either.
  bool IsPrivate = false;
  /// The variables whose lives end before the next site of the group.
  llvm::SmallVector<llvm::AllocaInst *, 4> Expiring = {};

  const Assignment &does() const { return Known->Does; }
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_SITE_H
