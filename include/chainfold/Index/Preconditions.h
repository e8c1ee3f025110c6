//===- Preconditions.h - Facts that a loop could test first -----*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_PRECONDITIONS_H
#define CHAINFOLD_INDEX_PRECONDITIONS_H

#include "chainfold/Index/IndexContext.h"

namespace llvm {
class IRBuilderBase;
class Loop;
} // namespace llvm

namespace chainfold {

/// A fact about extents that the IR does not prove but a program can test.
struct Precondition {
  enum FactKind {
    Positive,            ///< The one operand is greater than zero, signed.
    SignedProductFits,   ///< The product of the operands does not wrap.
    UnsignedProductFits, ///< The same without a sign.
  } Kind;
  llvm::SmallVector<llvm::Value *, 2> Operands;

  bool operator==(const Precondition &Other) const {
    return Kind == Other.Kind && Operands == Other.Operands;
  }
};

/// The unproved facts that stand in the way of the divisions behind the root of
/// \p Context, over values that \p IsInvariant accepts.
llvm::SmallVector<Precondition>
findPreconditions(IndexContext &Context,
                  llvm::function_ref<bool(llvm::Value *)> IsInvariant);
/// Whether \p Root would come to depend on fewer divisions if \p Facts held.
bool wouldSimplify(llvm::Instruction &Root, llvm::ArrayRef<Precondition> Facts,
                   IndexAnalyses &Analyses, WorkBudget &Total);

struct LoopPreconditions {
  llvm::SmallVector<Precondition> Facts;
  /// Whether simplifyIndices() would drop a division where the facts hold.
  bool Simplifies = false;
};
/// The same for a whole loop, over values that are defined before it.
LoopPreconditions findPreconditions(llvm::Loop &L, IndexAnalyses &Analyses);

/// Emits an i1 that is true where all of \p Facts hold, in a form from which
/// IndexContext learns them when it is branched on. An operand that may be
/// poison is frozen for all its users first, so the branch is always defined.
llvm::Value *emitTest(llvm::ArrayRef<Precondition> Facts,
                      llvm::IRBuilderBase &Builder);

} // namespace chainfold

#endif // CHAINFOLD_INDEX_PRECONDITIONS_H
