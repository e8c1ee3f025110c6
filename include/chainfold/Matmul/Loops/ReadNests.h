//===- ReadNests.h - Trying the nests of a function -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_READNESTS_H
#define CHAINFOLD_MATMUL_LOOPS_READNESTS_H

#include "chainfold/Matmul/Read/LoopNest.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

using ProductHandler =
    llvm::function_ref<void(const NestRegion &, llvm::ArrayRef<NestProduct>)>;

/// Whether LLVM unrolls \p Product.
bool isSmall(const NestProduct &Product);

/// Hands \p Handle each product of \p F, and reports the near misses.
void readNests(llvm::Function &F, ProductHandler Handle,
               llvm::Function *RemarksIn, llvm::FunctionAnalysisManager &AM);

/// Hands \p Handle the nests of one or two loops around \p Stores that are of a
/// kind without a sum.
void readPlainNests(llvm::Function &F, NestKind Kind,
                    llvm::ArrayRef<llvm::StoreInst *> Stores,
                    ProductHandler Handle, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_READNESTS_H
