//===- Sums.h - The sums in an expression -----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_SUMS_H
#define CHAINFOLD_MATMUL_KERNELS_SUMS_H

#include "chainfold/Matmul/Model/Statement.h"

namespace chainfold {

using ExprList = llvm::SmallVector<Expr, 4>;

inline bool isChoice(const Expr &Node) {
  return Node.is(Op::IfZero) || Node.is(Op::IfNotNegative);
}

/// The distinct nodes of a kind, outer ones first.
ExprList findAll(const Expr &Value, Op Kind);
inline ExprList findSums(const Expr &Value) { return findAll(Value, Op::Sum); }
/// The same, leaving out what stands in a choice or in a sum.
ExprList findUnconditional(const Expr &Value, Op Kind);

/// Whether \p Part is evaluated once whenever \p Value is, whatever is chosen,
/// and not as the start of a sum.
bool alwaysEvaluates(const Expr &Value, const Expr &Part);

/// Whether \p Value may read the element at \p Output.
bool readsOutput(const Expr &Value, const Access &Output);

/// \p Value with \p New wherever \p Old stands.
Expr replacePart(const Expr &Value, const Expr &Old, const Expr &New);

/// Whether \p Step adds something to Op::Partial that does not depend on it.
bool addsToPartial(const Expr &Step);
/// The factors, if \p Step adds or subtracts one product.
std::optional<std::array<Expr, 2>> factorsOf(const Expr &Step);
/// Whether the terms of \p Sum may be added in any order.
bool mayRegroup(const Expr &Sum, Permission Permits);
/// What leaves every number as it is when added: -0.0, unless signs of zeros
/// do not matter.
Expr neutralZero(ElementType Type, Permission Permits);

/// Whether the bounds of a range, of the result or of a sum, follow an index.
bool hasDiagonal(const Statement &S);

/// The extent, if it is a constant.
std::optional<uint64_t> fixedExtent(const Range &Over);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_SUMS_H
