//===- Tests.h - Conditions and previews as code ----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_TESTS_H
#define CHAINFOLD_MATMUL_WRITE_TESTS_H

#include "chainfold/Matmul/Link/Preview.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include <map>

namespace chainfold {

/// Emits a line of blocks, each of which may leave for one exit.
class TestWriter {
public:
  /// \p Builder stands before a branch, and stays before it.
  TestWriter(llvm::IRBuilderBase &Builder, llvm::BasicBlock *GiveUp,
             const SymbolTable &Symbols, KernelWriter &Kernels)
      : Builder(Builder), GiveUp(GiveUp), Symbols(Symbols), Kernels(Kernels) {}

  void write(const Preview &Actions);
  void require(llvm::Value *Condition) { Required.push_back(Condition); }
  /// An i64. An overflow gives up.
  llvm::Value *exact(const Polynomial &P);
  /// The same for a cost. No program ends whose cost would overflow.
  llvm::Value *estimate(const Polynomial &P) {
    return evaluate(P, /*IsExact=*/false);
  }
  /// The early value of \p V.
  llvm::Value *early(llvm::Value *V) const;
  /// Continues in a new block if all that is required so far holds.
  void branch();

private:
  llvm::Value *frozen(llvm::Value *V);
  llvm::Value *copy(llvm::Instruction &Original);
  llvm::Value *compute(llvm::Instruction::BinaryOps Operation, llvm::Value *A,
                       llvm::Value *B, bool MayOverflow);
  llvm::Value *evaluate(const Polynomial &P, bool IsExact);
  llvm::Value *isNotNegative(const Polynomial &P);
  llvm::Value *address(AtomId Buffer, const Polynomial &Offset);
  llvm::Value *areApart(const Separation &Pair);
  void require(const Conditions &Tests);

  llvm::IRBuilderBase &Builder;
  llvm::BasicBlock *GiveUp;
  const SymbolTable &Symbols;
  KernelWriter &Kernels;
  llvm::DenseMap<llvm::Value *, llvm::Value *> Early, Frozen;
  /// What has been computed, by its operation and operands.
  std::map<std::tuple<unsigned, llvm::Value *, llvm::Value *>, llvm::Value *>
      Known;
  llvm::SmallVector<llvm::Value *, 16> Required;
  llvm::SmallPtrSet<llvm::Value *, 16> Tested;
  std::vector<Polynomial> NotNegative;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_TESTS_H
