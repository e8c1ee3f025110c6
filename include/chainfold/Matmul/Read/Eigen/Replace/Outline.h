//===- Outline.h - Replace Eigen's calls by a described one -----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_OUTLINE_H
#define CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_OUTLINE_H

#include "chainfold/Matmul/Read/Eigen/Replace/Routines.h"
#include "chainfold/Matmul/Read/Readers.h"

namespace chainfold::eigen {

/// What describing \p Group would gain. Changes nothing.
std::string appraiseGroup(llvm::ArrayRef<Site> Group, const Environment &Around,
                          Appraiser Appraise);

struct Method {
  /// Whether the site tests its operands itself and calls Routines::compute.
  /// Otherwise it is a described call, which may link with others.
  bool IsShared = false;
  /// Whether Routines::detour is the fallback, and not Eigen's own code.
  bool Detours = false;
};
/// Nothing if the description would be too large.
std::optional<Method> chooseMethod(llvm::ArrayRef<Site> Group,
                                   const Environment &Around,
                                   const Routines &Shared);

/// Replaces the calls of \p Group with new code where the last was. Returns the
/// new calls that evaluate operands.
llvm::SmallVector<llvm::CallBase *>
rewriteGroup(llvm::ArrayRef<Site> Group, Method How, const Environment &Around,
             Routines &Shared, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_OUTLINE_H
