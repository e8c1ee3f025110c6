//===- Outline.h - Replace Eigen's calls by a described one -----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_OUTLINE_H
#define CHAINFOLD_MATMUL_READ_EIGEN_OUTLINE_H

#include "chainfold/Matmul/Read/Eigen/Site.h"
#include "chainfold/Matmul/Read/Readers.h"
#include "chainfold/Support/Environment.h"

namespace chainfold::eigen {

/// Whether \p F is the fallback of a described call.
bool isFallback(const llvm::Function &F);

/// What describing \p Group would gain. Changes nothing.
std::string appraiseGroup(llvm::ArrayRef<Site> Group, const Environment &Around,
                          Appraiser Appraise);

/// Replaces the calls of \p Group with one described call where the last was.
/// Returns the new calls that evaluate operands.
llvm::SmallVector<llvm::CallBase *>
describeGroup(llvm::ArrayRef<Site> Group, const Environment &Around,
              llvm::FunctionAnalysisManager &AM);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_OUTLINE_H
