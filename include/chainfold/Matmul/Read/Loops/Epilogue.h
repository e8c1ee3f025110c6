//===- Epilogue.h - What follows a finished sum -----------------*- C++ -*-===//
//
// What a nest does with each finished sum may have side effects, or depend on
// the sums before it. Then all sums can still be computed first, into the
// elements that their results will take. The nest runs afterwards in its old
// order, and picks each one up in place of running its loop.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_EPILOGUE_H
#define CHAINFOLD_MATMUL_READ_LOOPS_EPILOGUE_H

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Instructions.h"

namespace llvm {
class TargetLibraryInfo;
} // namespace llvm

namespace chainfold {

class NestRegion;

/// The code from the end of a loop to the end of the iteration around it.
struct Epilogue {
  /// Memory that one of its instructions reaches.
  struct Touch {
    llvm::Value *Pointer;
    int64_t Offset;
    uint64_t Bytes;
    bool Writes;
    /// Whether some iterations may leave it out.
    bool IsPartial = false;
  };
  static constexpr Refusal Entangled =
      "what it does with a finished sum may affect later ones";

  /// The innermost one in \p Root, if it may be why that cannot be read.
  static std::optional<Epilogue> find(llvm::Loop &Root,
                                      llvm::FunctionAnalysisManager &AM);
  /// Completes this, if it and the rest of \p Region exchange only the sum.
  Refusal separate(const NestRegion &Region);

  llvm::Loop *Summing = nullptr;
  llvm::BasicBlock *Entry = nullptr, *Latch = nullptr;
  llvm::SmallPtrSet<const llvm::BasicBlock *, 4> Blocks;
  std::vector<Touch> Touches;
  llvm::SmallPtrSet<const llvm::Instruction *, 2> CallsThatStore;
  bool SetsErrno = false;
  /// The stores that run in each iteration.
  llvm::SmallVector<llvm::StoreInst *, 2> SureStores;

  /// The sum and the store in whose element it waits, unless the source sums in
  /// memory.
  llvm::PHINode *Sum = nullptr;
  llvm::StoreInst *Store = nullptr;
  /// What the rest of the nest and the addresses are computed from.
  llvm::SmallPtrSet<const llvm::Value *, 16> Followed;
};

/// Whether \p I calls a function of numbers whose only effect is on errno.
bool onlySetsErrno(const llvm::Instruction &I,
                   const llvm::TargetLibraryInfo &TLI);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_EPILOGUE_H
