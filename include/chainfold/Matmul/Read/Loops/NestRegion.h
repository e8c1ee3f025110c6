//===- NestRegion.h - The code of one loop nest -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_NESTREGION_H
#define CHAINFOLD_MATMUL_READ_LOOPS_NESTREGION_H

#include "chainfold/Matmul/Read/Loops/Epilogue.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Instructions.h"

namespace llvm {
class AAResults;
class TargetLibraryInfo;
} // namespace llvm

namespace chainfold {

/// A loop with all that it contains, and what of it can be computed before it.
/// Building it changes no IR.
class NestRegion {
public:
  /// An epilogue \p Rest is left out.
  NestRegion(llvm::Loop &Root, llvm::FunctionAnalysisManager &AM,
             std::optional<Epilogue> Rest = {});

  /// If there is one, nothing else may be asked.
  Refusal refusal() const { return Why; }
  llvm::Loop &root() const { return Root; }
  /// In reverse post-order.
  llvm::ArrayRef<llvm::BasicBlock *> blocks() const { return Blocks; }
  unsigned positionOf(const llvm::BasicBlock *Block) const {
    return Positions.lookup(Block);
  }
  bool contains(const llvm::Value *V) const;
  llvm::Loop *loopFor(const llvm::BasicBlock *Block) const {
    return LI.getLoopFor(Block);
  }
  /// Where the root goes when its own test fails, and the blocks with that
  /// test.
  llvm::BasicBlock *exit() const;
  llvm::ArrayRef<llvm::BasicBlock *> tests() const { return Tests; }
  /// Whether the edge leaves the nest in any other way, as a failed check does.
  bool isSideExit(const llvm::BasicBlock *From,
                  const llvm::BasicBlock *To) const;
  llvm::SmallVector<llvm::BasicBlock *, 2>
  forwardPredecessors(llvm::BasicBlock *Block) const;

  bool isInvariant(const llvm::Value *V) const {
    return !contains(V) || Invariants.count(V);
  }
  /// The first invariant that is computed in the same way.
  const llvm::Value *firstLike(const llvm::Value *V) const {
    const llvm::Value *First = Invariants.lookup(V);
    return First ? First : V;
  }
  /// An invariant like \p I that always runs before it, if there is one.
  llvm::Instruction *leaderOf(const llvm::Instruction *I) const {
    return Leaders.lookup(I);
  }
  /// Whether \p I may run early only if the nest would run it.
  bool needsGuard(const llvm::Value *I) const { return Guarded.contains(I); }
  /// Whether \p I is a load that is invariant only if the stores miss it.
  bool isOverwritable(const llvm::Value *I) const {
    return Overwritable.contains(I);
  }
  /// Whether \p I keeps its early value only where a version holds, so that the
  /// written code must compute it again.
  bool isTentative(const llvm::Value *I) const { return Tentative.contains(I); }

  /// The first load before the nest of the same member of an argument as
  /// \p Load, unless the function itself stores there.
  llvm::LoadInst *findEarlierLoad(llvm::LoadInst &Load) const;

  /// Whether \p V depends on the elements of an array.
  bool isData(const llvm::Value *V) const { return Data.contains(V); }
  /// Whether \p V comes from memory, but is taken to keep its first value.
  bool isUniform(const llvm::Value *V) const { return Uniform.contains(V); }
  /// For a uniform pointer, the start of the row whose length it keeps.
  llvm::Value *startOfRow(const llvm::Value *End) const {
    return Uniform.lookup(End);
  }
  /// Whether \p V is a variable or an allocation that only the nest uses.
  bool isPrivate(const llvm::Value *V) const { return Private.contains(V); }
  bool allocates() const { return Allocates; }
  /// The values that are used after the usual exit.
  llvm::ArrayRef<llvm::Instruction *> results() const { return Results; }
  /// The pointer from before the nest that the result \p Pointer has moved on
  /// from.
  llvm::Value *startOf(const llvm::Instruction &Pointer) const;
  bool isAfterExit(const llvm::Use &U) const;
  /// Whether other loops may use what it computes.
  bool leaksValues() const { return Leaks; }

  const std::optional<Epilogue> &epilogue() const { return Later; }
  bool isInEpilogue(const llvm::Instruction &I) const {
    return Later && Later->Blocks.contains(I.getParent());
  }
  /// Whether the value of \p I matters to more than the epilogue's arithmetic.
  bool isFollowed(const llvm::Instruction &I) const {
    return !Later || Later->Followed.contains(&I);
  }

private:
  /// What the nest's first iteration tells about a block.
  enum class Forecast : uint8_t { None, RunsIfFirstDoes, Exact };
  /// Each allows what the one before it does.
  enum class Using : uint8_t { OwnCounters, Counters, Memory };

  Refusal findBlocks();
  Refusal findWrites(const llvm::TargetLibraryInfo &TLI);
  bool staysInside(const llvm::Value &Object) const;
  bool startsEmpty(const llvm::Value &Variable) const;
  Refusal findResults();

  // NestValues.cpp
  const llvm::Value *objectOf(const llvm::Value *Pointer) const;
  bool isSpeculatable(const llvm::Instruction &I) const;
  bool isKnownOnEntry(const llvm::Value *V, const llvm::Loop *Innermost,
                      Using Allowed, unsigned Depth = 0) const;
  Forecast forecast(llvm::BasicBlock *From, llvm::BasicBlock *To) const;
  void findInvariants(llvm::AAResults &AA);
  void findTentative();
  void findData();
  bool comesFromMemory(const llvm::Value *V) const;
  void addRowEnd(llvm::Value *End, llvm::Value *Cursor);
  void findUniform();

  llvm::Loop &Root;
  llvm::LoopInfo &LI;
  llvm::DominatorTree &DT;
  Refusal Why = nullptr;
  llvm::BasicBlock *Exit = nullptr;
  llvm::SmallVector<llvm::BasicBlock *> Blocks, Tests;
  llvm::DenseMap<const llvm::BasicBlock *, unsigned> Positions;
  llvm::DenseMap<const llvm::BasicBlock *, Forecast> Forecasts;
  llvm::MapVector<const llvm::Value *, const llvm::Value *> Invariants;
  llvm::DenseMap<const llvm::Value *, llvm::Instruction *> Leaders;
  llvm::SmallPtrSet<const llvm::Value *, 8> Guarded, Overwritable, Tentative,
      Data, Private;
  llvm::DenseMap<const llvm::Value *, llvm::Value *> Uniform;
  llvm::SmallVector<llvm::Instruction *, 4> Writes;
  std::optional<Epilogue> Later;
  llvm::SmallVector<llvm::Instruction *, 2> Results;
  bool Allocates = false, Leaks = false;
};

/// The value with which \p Phi enters \p L, or null if there are several.
llvm::Value *initialValue(const llvm::PHINode &Phi, const llvm::Loop &L);

/// Whether \p Test holds for all numbers but zero, or for zero alone. The
/// number may have two parts, and be compared with a threshold.
std::optional<bool> testsForNotZero(llvm::Value *Test,
                                    bool MayHaveParts = true);

/// Whether \p I is the call with which a complex product recovers infinities.
bool recoversInfinities(const llvm::Instruction &I);

/// Whether \p I calls a function of the C library that has no error to put in
/// errno.
bool isErrorFreeMath(const llvm::Instruction &I,
                     const llvm::TargetLibraryInfo &TLI);

/// Whether \p Call has the name of malloc or free, which is only a hint.
bool isMallocOrFree(const llvm::CallBase &Call);

/// Whether the program ends or throws soon after \p Block.
bool isDeadEnd(const llvm::BasicBlock *Block);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_NESTREGION_H
