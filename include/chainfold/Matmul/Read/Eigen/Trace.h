//===- Trace.h - Which objects assignments have in common -------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_TRACE_H
#define CHAINFOLD_MATMUL_READ_EIGEN_TRACE_H

#include "chainfold/Matmul/Read/Eigen/Site.h"

namespace chainfold::eigen {

/// Returns, in order, a site for each of the user's calls \p Entries that
/// always leads to exactly one function that \p AssignerOf knows. A site that
/// is deferred forms a group with those after it, up to one that is not.
std::vector<Site>
traceSites(llvm::ArrayRef<llvm::CallBase *> Entries,
           llvm::function_ref<const Assigner *(llvm::Function &)> AssignerOf);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_TRACE_H
