//===- IndexExpression.h - The instructions behind one index ----*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXEXPRESSION_H
#define CHAINFOLD_INDEX_INDEXEXPRESSION_H

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Instructions.h"

namespace chainfold {

/// Whether \p V is an integer of at most 64 bits.
bool hasIndexType(const llvm::Value *V);
unsigned widthOf(const llvm::Value *V);

/// Whether the index form has a meaning for \p V in terms of its operands.
bool isIndexOperation(const llvm::Value *V);
/// The operands through which an index operation is read.
llvm::iterator_range<const llvm::Use *> indexOperands(const llvm::Value *V);
/// Whether \p V is a udiv, sdiv, urem or srem.
bool isDivision(const llvm::Value *V);
bool isRemainder(const llvm::Value *V);
bool isSignedDivision(const llvm::Value *V);
/// Whether \p V divides, be it by a shift or a mask.
bool takesDigit(const llvm::Value *V);
/// Whether \p V spreads an i1 or a sign bit over a word, or moves it to bit 0.
bool isWidenedTest(const llvm::Value *V);
/// Whether \p V is a widened test that is 0 or -1.
bool isTestMask(const llvm::Value *V);

/// The values that one question about an index may look at, and which of them
/// cannot be poison. Every other value is opaque.
class IndexExpression {
public:
  static constexpr unsigned MaxInstructions = 256;

  /// Adds \p V and the nearest \p Limit instructions that it is computed from.
  /// Returns whether those were all.
  bool add(llvm::Value *V, unsigned Limit = MaxInstructions);
  /// Notes that \p V is not poison, and so neither is what would make it so.
  void assumeNotPoison(llvm::Value *V);

  /// In the order they were added, without constants.
  llvm::ArrayRef<llvm::Value *> values() const { return Values.getArrayRef(); }
  bool contains(llvm::Value *V) const { return Values.contains(V); }
  bool looksInto(const llvm::Value *V) const { return Inner.contains(V); }
  bool isNotPoison(const llvm::Value *V, unsigned Depth = 0) const;

private:
  llvm::SmallSetVector<llvm::Value *, 32> Values;
  llvm::SmallPtrSet<const llvm::Value *, 32> Inner, NotPoison;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXEXPRESSION_H
