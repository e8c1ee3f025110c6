//===- RunSplitter.h - Writes the copy that is split into runs --*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_RUNSPLITTER_H
#define CHAINFOLD_UNFLATTEN_RUNSPLITTER_H

#include "chainfold/Unflatten/DigitWriter.h"

namespace chainfold {

class DigitWriter::RunSplitter {
public:
  explicit RunSplitter(DigitWriter &Writer)
      : Writer(Writer), Plan(Writer.Plan), Builder(Writer.Builder) {}

  llvm::Value *testRunLengths();
  void write();

private:
  /// Writes a loop of the given number of iterations, which is positive.
  using LoopWriter = llvm::function_ref<void(llvm::Value *)>;

  /// The splitting of one loop by one pair.
  struct Level {
    const DigitPair &Pair;
    /// What the remainder changes by, and the magnitude of that.
    int64_t Step;
    llvm::Value *Stride;
    /// The divisor, and the largest remainder.
    llvm::Value *Extent, *Top;
    /// The iterations that are yet to run.
    llvm::AllocaInst *Left;
    LoopWriter WriteRest;
  };

  /// A bit for each cut.
  struct Signs {
    unsigned Negative = 0, Unknown = 0;
  };

  void split(llvm::ArrayRef<const DigitPair *> Pairs, llvm::Value *Count,
             LoopWriter Inner);
  void divide(const DigitPair &Pair);
  void repeat(llvm::Value *Count,
              llvm::function_ref<llvm::Value *(llvm::Value *)> Body);
  llvm::Value *getProgress(const Level &At);
  void rewind(const Level &At);
  llvm::Value *getRunLength(const Level &At);
  void startNextRun(const Level &At);
  void writeEqualRuns(const Level &At, llvm::Value *Runs, llvm::Value *Length);
  llvm::Value *writeLikeRuns(const Level &At);
  llvm::Value *writeOneRun(const Level &At);
  llvm::Value *writeWholeRunsOrOne(const Level &At, llvm::Value *RunsLeft);
  void advance(AtomId Driver, llvm::Value *Steps);
  void closeExits(const LoopCopy &Copy);
  void writePieces(llvm::Value *Count, unsigned Cut, Signs Known);
  Effort chooseEffort(Signs Known) const;
  void writeBody(llvm::Value *Count, Signs Known);
  void writeRunEnd(const LoopCopy &Copy, llvm::Value *Count);
  llvm::Value *addInduction(const LoopCopy &Copy, llvm::Value *Start,
                            int64_t Step, bool StaysPositive);

  llvm::AllocaInst *addVariable(llvm::Value *Initial);
  llvm::Value *load(llvm::AllocaInst *Variable) {
    return Builder.CreateLoad(Variable->getAllocatedType(), Variable);
  }
  llvm::Value *loadAtom(AtomId Atom, llvm::Type *Ty);
  llvm::Value *evaluateNow(const Polynomial &P) {
    return Writer.evaluate(P, Plan.WorkTy, [&](AtomId Atom, llvm::Type *) {
      return load(Atoms[Atom]);
    });
  }
  llvm::Value *add(llvm::AllocaInst *Variable, llvm::Value *Amount) {
    llvm::Value *Sum = Builder.CreateAdd(load(Variable), Amount);
    Builder.CreateStore(Sum, Variable);
    return Sum;
  }

  DigitWriter &Writer;
  const LoopPlan &Plan;
  llvm::IRBuilder<> &Builder;
  llvm::Value *One = Writer.constant(1);
  llvm::DenseMap<AtomId, llvm::AllocaInst *> Atoms;
  /// Those that have no loop of their own, and wrap as counters do.
  llvm::SmallPtrSet<const DigitPair *, 4> CarriedPairs;
  bool InRuns = false, InWholeRuns = false;
  /// Digits in their users' types, while a loop over whole runs is written.
  llvm::MapVector<std::pair<AtomId, llvm::Type *>, llvm::AllocaInst *> Narrow;
  /// What each phi of the loop's header starts the next run with.
  llvm::SmallVector<llvm::AllocaInst *> Carried;
  /// What each phi of the loop's exit would get after the latest run.
  llvm::SmallVector<llvm::AllocaInst *> Results;
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_RUNSPLITTER_H
