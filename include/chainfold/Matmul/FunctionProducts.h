//===- FunctionProducts.h - The steps of one function -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_FUNCTIONPRODUCTS_H
#define CHAINFOLD_MATMUL_FUNCTIONPRODUCTS_H

#include "chainfold/Matmul/Analysis/Routine.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include "chainfold/Support/MatmulOptions.h"
#include "chainfold/Support/Remarks.h"

namespace chainfold {

/// Whether -chainfold-reorder-calls is given.
bool isReorderingCalls();

/// Reads, links, plans and rewrites the steps of \p F. Returns whether it
/// changed anything, in which case no analysis of it stays valid.
bool rewriteSteps(llvm::Function &F, const Declarations &Declared,
                  KernelWriter &Kernels, Remarks &Said,
                  llvm::FunctionAnalysisManager &AM,
                  const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_FUNCTIONPRODUCTS_H
