//===- NormalForm.h - Statements as kernels want them -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_NORMALFORM_H
#define CHAINFOLD_MATMUL_KERNELS_NORMALFORM_H

#include "chainfold/Matmul/Model/Statement.h"

namespace chainfold {

/// The same statement, in which
/// - a range that is rectangular or of constant extent starts at 0, and is
/// dropped if that is 1,
///   unless it is a sum's last;
/// - two ranges whose strides are in proportion everywhere are one;
/// - Op::MultiplyAdd stands only where it is fused;
/// - a sum that may be regrouped adds one term after the other, each with its
///   factors grouped by their indices, and leaves common scalars outside.
Statement normalize(Statement S, bool FusesMultiplyAdd);

/// Whether \p Node is a call for each element, even in a vector.
bool isCall(const Expr &Node);

/// Splits `Out = f(sum)` into `Out = sum` and `Out = f(Out)`, if the output can
/// hold its only sum.
std::optional<std::array<Statement, 2>> splitAfterSum(const Statement &S);

/// \p Count indices that \p S does not mention, or as many as there are.
llvm::SmallVector<AtomId> findUnusedIndices(const Statement &S, size_t Count);

/// Puts the statements that fill temporaries into the loads that read them.
/// Returns nothing unless that leaves one statement and computes no sum twice.
/// Where the result's loads come from an earlier statement, they must run
/// before it writes anything.
std::optional<Statement> inlineTemporaries(const Program &Does);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_NORMALFORM_H
