//===- MemoryFacts.h - Memory around product calls --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_MEMORYFACTS_H
#define CHAINFOLD_MATMUL_ANALYSIS_MEMORYFACTS_H

#include "chainfold/Matmul/Analysis/Temporary.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/ValueHandle.h"

namespace chainfold {

/// What is known about the memory of one function, given the effects of its
/// product calls, whose declarations say nothing. Whatever it adds to the IR
/// and is not put to use goes away with it.
class MemoryFacts {
public:
  MemoryFacts(llvm::Function &F, llvm::FunctionAnalysisManager &AM);
  MemoryFacts(const MemoryFacts &) = delete;
  MemoryFacts &operator=(const MemoryFacts &) = delete;
  ~MemoryFacts();

  /// Records that \p Call keeps no pointer, reads only through its arguments
  /// and writes only through \p Written.
  /// All calls are described before anything is asked.
  void describeCall(llvm::CallBase &Call, llvm::ArrayRef<llvm::Value *> Written,
                    bool Returns = false);
  /// A builder for values that describe a step, placed before \p Position.
  llvm::IRBuilderBase &scratchBefore(llvm::Instruction *Position);

  /// The local object that \p Pointer leads into, if there is one. Its address
  /// may escape.
  const Temporary *temporaryAt(const llvm::Value *Pointer);
  /// Whether \p Pointer is null or the first address of a local object, and not
  /// of one that an earlier iteration allocated.
  bool isStartOfLatest(const llvm::Value *Pointer);
  /// Whether two pointers may lead into one object.
  bool mayOverlap(llvm::Value *A, llvm::Value *B);
  /// Whether \p I may change or release \p Location.
  bool mayWrite(llvm::Instruction &I, const llvm::MemoryLocation &Location);
  /// Whether \p I, which comes first, may affect the value that \p Load gives.
  bool mayChange(llvm::Instruction &I, llvm::LoadInst &Load);
  /// Whether \p I may read \p Location.
  bool mayRead(llvm::Instruction &I, const llvm::MemoryLocation &Location);
  /// Whether no work may move across \p I: it synchronises, or it is a call
  /// whose effects are not known, which may be a timer or a longjmp.
  bool isBarrier(llvm::Instruction &I) const;
  /// Whether control goes on after \p I, unless an allocation fails.
  bool goesOn(llvm::Instruction &I) const;
  /// Whether \p Load would give the same value just before \p Point, which
  /// dominates it.
  bool isUnchangedSince(llvm::Instruction *Point, llvm::LoadInst &Load);
  /// For a load or a phi, the constant or earlier value that it repeats; else
  /// \p V.
  llvm::Value *forward(llvm::Value *V);
  /// The same for a load, looking back as far as an instruction for which \p
  /// Stops holds. Past a copy, that is given a load of the original.
  llvm::Value *findSource(
      llvm::LoadInst &Load,
      llvm::function_ref<bool(llvm::Instruction &, llvm::LoadInst &)> Stops);
  /// Whether two values are computed alike from the same things.
  bool same(llvm::Value *A, llvm::Value *B, unsigned Depth = 0);

  llvm::ScalarEvolution &evolution() const {
    return AM.getResult<llvm::ScalarEvolutionAnalysis>(F);
  }
  llvm::LoopInfo &loops() const { return AM.getResult<llvm::LoopAnalysis>(F); }

  llvm::Function &F;
  llvm::DominatorTree &DT;
  llvm::AAResults &AA;
  const llvm::TargetLibraryInfo &TLI;

private:
  bool isPrivateFrom(const llvm::Value *Pointer, const llvm::Value *Other);
  bool isNewerThan(const llvm::Value *Pointer, const llvm::Value *Other,
                   bool FollowsLoads);
  llvm::Value *findSource(llvm::PHINode &Phi);

  llvm::FunctionAnalysisManager &AM;
  struct Effects {
    llvm::SmallVector<llvm::Value *, 1> Written;
    /// False if it may end the program over an invalid argument.
    bool Returns;
  };
  llvm::DenseMap<llvm::Instruction *, Effects> Described;
  llvm::DenseMap<llvm::Value *, std::unique_ptr<Temporary>> Temporaries;
  llvm::DenseMap<llvm::Value *, llvm::Value *> Sources;
  unsigned Forwarding = 0;
  llvm::SmallVector<std::pair<llvm::WeakVH, unsigned>> MarkedArguments;
  llvm::SmallVector<llvm::WeakVH> Scratch;
  llvm::IRBuilder<llvm::InstSimplifyFolder, llvm::IRBuilderCallbackInserter>
      Builder;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_MEMORYFACTS_H
