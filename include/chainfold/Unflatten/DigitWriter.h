//===- DigitWriter.h - Writes a loop's plan ---------------------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_DIGITWRITER_H
#define CHAINFOLD_UNFLATTEN_DIGITWRITER_H

#include "chainfold/Support/LoopVersions.h"
#include "chainfold/Unflatten/LoopPlan.h"

namespace chainfold {

/// What the copies of one loop share: the tests before them, and the values of
/// their polynomials.
class DigitWriter : public LoopVersions {
public:
  explicit DigitWriter(const LoopPlan &Plan)
      : LoopVersions(Plan.L), Plan(Plan) {}

  void write(const TripCount &Count);
  /// Only for isRingInLeaf(). Returns the header of the loop to outline.
  llvm::BasicBlock *writeRing(const TripCount &Count);

private:
  /// Gives the value of a moving atom in some integer type.
  using AtomReader = llvm::function_ref<llvm::Value *(AtomId, llvm::Type *)>;
  /// The least and the greatest value in any iteration, in 64 bits.
  using Bounds = std::array<llvm::Value *, 2>;
  class RunSplitter;
  class CounterCarrier;

  /// Wraps like \p Ty.
  llvm::Value *evaluate(const Polynomial &P, llvm::Type *Ty,
                        AtomReader Moving = nullptr);
  llvm::Value *evaluate(const Polynomial &P) {
    return evaluate(P, Plan.WorkTy);
  }
  llvm::Value *constant(int64_t Value) const;
  /// \p V, a value of \p Atom, in the type \p Ty.
  llvm::Value *narrow(llvm::Value *V, AtomId Atom, llvm::Type *Ty);
  /// Makes the digits' users in \p Copy read them from \p Moving.
  void replaceDivisions(const LoopCopy &Copy, AtomReader Moving);

  void freezeInvariants();
  llvm::Value *chooseLastIteration();
  llvm::Value *testRanges(llvm::ArrayRef<RangeCheck> Checks, llvm::Value *Also);
  llvm::Value *testWraps(const DigitPair &Pair);
  llvm::Value *testStores();
  Bounds findAtomBounds(AtomId Atom);
  Bounds findBounds(Polynomial P);
  llvm::Value *evaluateExactly(const Polynomial &P);
  llvm::Value *applyExactly(llvm::Intrinsic::ID Operation, llvm::Value *Left,
                            llvm::Value *Right);

  void splitIntoRuns(llvm::BasicBlock *Otherwise);
  void carryCounters();
  void resumeInFallback();
  /// Has \p Latch, which exits if its condition holds, repeat as often as the
  /// profile says that the loop does. Otherwise LLVM takes the copy to be cold.
  void keepHot(llvm::Instruction &Latch) const;

  const LoopPlan &Plan;
  /// No iteration of a copy has a higher number.
  llvm::Value *Last = nullptr;
  llvm::DenseMap<AtomId, llvm::Value *> Invariants;
  llvm::DenseMap<AtomId, Bounds> AtomBounds;
  llvm::Value *InRange = nullptr;
  /// Where a copy stops before the loop does, and what the phis of the header
  /// go on with. The block branches to Fallback for now.
  struct Handover {
    llvm::BasicBlock *From;
    llvm::SmallVector<llvm::Value *> Reached = {};
  };
  llvm::SmallVector<Handover, 2> Handovers;
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_DIGITWRITER_H
