//===- Reductions.h - trace() as an assignment ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_REDUCTIONS_H
#define CHAINFOLD_MATMUL_READ_EIGEN_REDUCTIONS_H

#include "chainfold/Matmul/Read/Eigen/TypeReader.h"

namespace chainfold::eigen {

/// Makes each call of trace() on a product in \p Caller that of a function
/// which stores the result, as an assignment does.
bool storeTraces(llvm::Function &Caller, Members &Library,
                 llvm::FunctionAnalysisManager &AM);

/// Returns neither unless \p F is such a function.
Reading readTrace(llvm::Function &F, Members &Library, Survey &Below);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_REDUCTIONS_H
