//===- FunctionRewriter.h - All the rewrites of one function ----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_FUNCTIONREWRITER_H
#define CHAINFOLD_MATMUL_WRITE_FUNCTIONREWRITER_H

#include "chainfold/Matmul/Write/Rewrite.h"
#include "chainfold/Matmul/Write/Skipper.h"
#include "chainfold/Matmul/Write/Tests.h"

namespace chainfold {

/// A free that waits for the new order, with a variable for each argument. The
/// first is null while there is nothing to free.
struct HeldFree {
  llvm::CallInst *Model;
  llvm::SmallVector<llvm::AllocaInst *, 2> Arguments;
};

/// What has been written of one rewrite.
struct Progress {
  const Rewrite &Of;
  llvm::Instruction *Point;
  /// An i32 that counts the plans from one, and whether it is not zero.
  llvm::Value *Choice = nullptr, *Replaces = nullptr;
  llvm::AllocaInst *Heap = nullptr, *HasRun = nullptr;
  llvm::SmallVector<llvm::AllocaInst *> Carried = {};
  /// The blocks that run only with the written order.
  llvm::SmallPtrSet<llvm::BasicBlock *, 8> Fallback = {};
  llvm::SmallVector<HeldFree, 0> Held = {};
  /// These begin the decision, follow it, and follow each of the plans.
  llvm::Instruction *Begin = nullptr, *Start = nullptr, *Finish = nullptr;
  bool IsCpuTested = false;
};

class FunctionRewriter {
public:
  FunctionRewriter(Surroundings &Around, KernelWriter &Kernels)
      : Symbols(Around.Symbols), TLI(Around.Facts.TLI), Kernels(Kernels),
        F(Around.Facts.F), Builder(F.getContext()) {}
  void run(llvm::ArrayRef<Rewrite> Rewrites);

private:
  static llvm::Value *resultOf(const BoundStep &Step);
  llvm::AllocaInst *addVariable(llvm::Type *Ty, const llvm::Twine &Name,
                                llvm::Instruction *Reset);

  // Decision.cpp
  llvm::Value *choose(const Rewrite &Of, TestWriter &Tests);
  void allocate(Progress &Chain, llvm::Value *Choice, TestWriter &Tests);
  void sendTinyAside(const Rewrite &Of);
  void decide(Progress &Chain);

  llvm::Value *bindWorkspace(const Progress &Chain, const PlacedPlan &Chosen,
                             Emitter &Emit);
  void write(const Progress &Chain, const PlacedPlan &Chosen);
  void enterLoop(Progress &Chain);
  llvm::BasicBlock *writePlans(Progress &Chain, llvm::BasicBlock *After);
  void replaceLoop(Progress &Chain);
  void replaceLast(Progress &Chain);
  void skipOthers(Progress &Chain);
  HeldFree holdBack(llvm::CallInst &Free, const Progress &Chain);
  void release(const Progress &Chain, llvm::Instruction *Before);

  const SymbolTable &Symbols;
  const llvm::TargetLibraryInfo &TLI;
  KernelWriter &Kernels;
  llvm::Function &F;
  llvm::IRBuilder<> Builder;
  Skipper Skips;
  llvm::SmallVector<llvm::AllocaInst *> Variables;
  /// By their headers, the blocks from which loops are entered.
  llvm::DenseMap<llvm::BasicBlock *, llvm::BasicBlock *> Entries;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_FUNCTIONREWRITER_H
