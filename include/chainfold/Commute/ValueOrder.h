//===- ValueOrder.h - A canonical order of values ---------------*- C++ -*-===//
//
// Arguments come first, by number; then instructions; then constants.
// Instructions compare by operation name, then by the breadth-first sequence of
// what they are computed from, up to a fixed length, then by a hash of their
// whole ancestry, and last by position. A phi ends the ancestry.
//
// The order is strict and total. It does not depend on the names of local
// values, on addresses, on use lists or on flags such as nsw.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_COMMUTE_VALUEORDER_H
#define CHAINFOLD_COMMUTE_VALUEORDER_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

namespace llvm {
class Function;
class Instruction;
class Type;
class Value;
} // namespace llvm

namespace chainfold {

/// Orders the values of one function, in amortised constant time:
///
///   ValueOrder Order(F);
///   llvm::sort(Values, Order.less());
///
/// Make a new order after changing the operands of an instruction in it.
class ValueOrder {
public:
  /// An order to be filled with insert().
  ValueOrder() = default;
  /// Holds every instruction of \p F, in linear time.
  explicit ValueOrder(const llvm::Function &F);
  ValueOrder(const ValueOrder &) = delete;
  ValueOrder &operator=(const ValueOrder &) = delete;

  /// Adds \p I, which comes after its operands unless it is a phi.
  void insert(const llvm::Instruction &I) { Unrecorded.push_back(&I); }

  /// Negative if \p A comes before \p B, and zero only if they are one value.
  int compare(const llvm::Value *A, const llvm::Value *B) const;

  auto less() const {
    return [this](const llvm::Value *A, const llvm::Value *B) {
      return compare(A, B) < 0;
    };
  }

  /// The last instruction before \p I that only position tells apart from it,
  /// such as another load of the same address. Null for a pure instruction.
  const llvm::Instruction *getTwin(const llvm::Instruction &I) const;

private:
  struct Record {
    uint64_t Hash = 0;
    unsigned Position = 0;
    const llvm::Instruction *Twin = nullptr;
    unsigned EarlierTwins = 0;
  };

  void record(const llvm::Instruction &I) const;
  Record getRecord(const llvm::Value *V) const;
  uint64_t hashOperand(const llvm::Value *V, unsigned Depth) const;
  int compareAncestry(const llvm::Value *A, const llvm::Value *B) const;

  /// Most comparisons need no record, so none is made until one does.
  mutable llvm::SmallVector<const llvm::Instruction *, 64> Unrecorded;
  mutable llvm::DenseMap<const llvm::Value *, Record> Records;
  mutable llvm::DenseMap<uint64_t, const llvm::Instruction *> LastWithHash;
};

/// Whether \p I is a function of its operands alone, so that it may be computed
/// later, or once in place of several copies.
bool isPure(const llvm::Instruction &I);

/// Whether the first two operands of \p I can change places. For a comparison
/// that takes the mirrored predicate.
bool canSwapOperands(const llvm::Instruction &I);

} // namespace chainfold

#endif // CHAINFOLD_COMMUTE_VALUEORDER_H
