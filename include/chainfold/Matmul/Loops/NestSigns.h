//===- NestSigns.h - Where to look for a product ----------------*- C++ -*-===//
//
// Cheap guesses that pick the code to read closely. Nothing relies on them.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LOOPS_NESTSIGNS_H
#define CHAINFOLD_MATMUL_LOOPS_NESTSIGNS_H

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"

namespace chainfold {

/// Whether \p I looks like `sum += a[i] * b[j]`.
bool isAccumulation(llvm::Instruction &I);

/// The accumulations of \p F that may be in a loop.
llvm::SmallVector<llvm::Instruction *, 4> findAccumulations(llvm::Function &F);

/// The stores of a product of \p Factors values from memory, and of scalars.
/// For one factor, also those of a sum of two such terms.
llvm::SmallVector<llvm::StoreInst *> findStores(llvm::Function &F,
                                                unsigned Factors);

/// The calls in \p L that could hide a part of a product.
llvm::SmallVector<llvm::CallBase *> callsIn(const llvm::Loop &L);

/// Whether inlining \p Call could leave its loop a part of a product. An
/// iterator changes too, but dissolves.
bool mayBePartOfProduct(llvm::CallBase &Call);

/// Where code that fills the result of \p Nest could start, nearest first.
llvm::SmallVector<llvm::Instruction *>
findFillStarts(llvm::Loop &Nest, llvm::DominatorTree &DT, llvm::LoopInfo &LI);

/// The branch that chooses between \p Nest and a copy of it for unit strides,
/// or null.
llvm::BranchInst *findVersioning(llvm::Loop &Nest);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_NESTSIGNS_H
