//===- LoopRegisters.h - Room for values that outlive a loop ----*- C++ -*-===//

#ifndef CHAINFOLD_COMMUTE_LOOPREGISTERS_H
#define CHAINFOLD_COMMUTE_LOOPREGISTERS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"

namespace llvm {
class Loop;
class TargetTransformInfo;
class Type;
class Value;
} // namespace llvm

namespace chainfold::commute {

/// Counts the values that hold a register all through a loop: its invariants
/// and what it carries.
class LoopRegisters {
public:
  LoopRegisters(const llvm::Loop &L, const llvm::TargetTransformInfo &TTI);

  /// Lets \p Count new invariants of type \p Ty stand for one use of each of
  /// \p Replaced, if they fit or the loop needs no more registers than before.
  bool tryExchange(llvm::Type *Ty, unsigned Count,
                   llvm::ArrayRef<const llvm::Value *> Replaced);

private:
  unsigned classOf(llvm::Type *Ty) const;

  const llvm::TargetTransformInfo &TTI;
  llvm::DenseMap<const llvm::Value *, unsigned> UsesInLoop;
  llvm::SmallDenseMap<unsigned, unsigned> HeldInClass;
};

} // namespace chainfold::commute

#endif // CHAINFOLD_COMMUTE_LOOPREGISTERS_H
