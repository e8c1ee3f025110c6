//===- Preamble.h - What is computed before a nest --------------*- C++ -*-===//
//
// The invariants of a nest are computed before it, so that it receives its
// matrices as plain pointers and its description can mention them.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_PREAMBLE_H
#define CHAINFOLD_MATMUL_READ_LOOPS_PREAMBLE_H

#include "chainfold/Matmul/Read/Loops/ReadNest.h"
#include "llvm/Analysis/InstSimplifyFolder.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

class Preamble {
public:
  /// Marks the nest as read, and copies its invariants into a new block.
  explicit Preamble(const NestRegion &Region);
  llvm::SmallVector<llvm::Value *> emitSymbols(const NestSymbols &Symbols);
  llvm::Value *emit(const Polynomial &P, llvm::ArrayRef<llvm::Value *> Symbols);

  /// At the end of that block.
  llvm::IRBuilder<llvm::InstSimplifyFolder> Builder;

protected:
  const NestRegion &Region;
  /// The copies of the invariants.
  llvm::MapVector<llvm::Value *, llvm::Value *> Early;
  /// Where each result is left.
  llvm::DenseMap<llvm::Value *, llvm::AllocaInst *> Variables;

private:
  llvm::Value *early(llvm::Value *V) const {
    llvm::Value *Copy = Early.lookup(V);
    return Copy ? Copy : V;
  }
  void hoistInvariants();
  llvm::Value *insertCopy(llvm::Instruction &I, bool NeedsGuard);
  llvm::Value *onEntry(llvm::Value *V);
  llvm::Value *willTake(llvm::BasicBlock *From, llvm::BasicBlock *To);
  llvm::Value *willRun(llvm::BasicBlock *Block);

  /// For an instruction its first value, and for a block whether it runs.
  llvm::DenseMap<llvm::Value *, llvm::Value *> AtFirst;
};

/// outlineNest for a region with an epilogue, which stays in place.
void offerSums(const NestRegion &Region, NestReading Reading,
               const llvm::CodeExtractorAnalysisCache &Cache,
               llvm::AttributeSet Attributes);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_PREAMBLE_H
