//===- WrittenCode.h - Putting the code of steps back -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITTENCODE_H
#define CHAINFOLD_MATMUL_WRITTENCODE_H

#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Makes plain code of all described functions. A fallback stays out of line,
/// and cold. Other written code goes back in place.
void dropDescriptions(llvm::Module &M, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITTENCODE_H
