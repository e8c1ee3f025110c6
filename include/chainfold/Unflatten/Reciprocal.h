//===- Reciprocal.h - Division by a prepared divisor ------------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_RECIPROCAL_H
#define CHAINFOLD_UNFLATTEN_RECIPROCAL_H

#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// Whether the target has integers twice as wide as \p Ty.
bool hasDoubleWidth(const llvm::Type *Ty, const llvm::DataLayout &Layout);

/// The back end looks at one block at a time. In loops that have been
/// vectorised, shows it again that a multiplier has only half of a lane's bits.
/// Returns whether anything changed.
bool narrowMultipliers(llvm::Function &F);

/// A divisor, prepared so that dividing by it is a multiplication and shifts.
/// Nothing here traps. Dividing by zero gives an arbitrary value.
class Reciprocal {
public:
  /// Writes the preparation. \p Divisor must be neither undef nor poison, and
  /// have an even number of bits.
  Reciprocal(llvm::Value *Divisor, bool IsSigned, llvm::IRBuilderBase &Builder);

  /// \p Dividend must not be undef. With \p InHalves, no product is wider than
  /// the dividend, since vectors have none of 128 bits.
  llvm::Value *divide(llvm::Value *Dividend, bool InHalves,
                      llvm::IRBuilderBase &Builder) const;
  llvm::Value *divisor() const { return Divisor; }

private:
  llvm::Value *Divisor, *Multiplier, *Shift;
  /// Signed: all ones if the divisor is negative. Else the first shift.
  llvm::Value *Adjustment;
  bool IsSigned;
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_RECIPROCAL_H
