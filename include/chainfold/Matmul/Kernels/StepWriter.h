//===- StepWriter.h - Write a planned step ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_STEPWRITER_H
#define CHAINFOLD_MATMUL_KERNELS_STEPWRITER_H

#include "chainfold/Matmul/Kernels/Storage.h"

namespace chainfold {

/// Some rows of Of, which is a request's root or its transpose.
struct RowRange {
  OrientedNode Of;
  llvm::Value *First, *Count;
};

/// Plans \p Request, which must have a plan, and writes each step. The last one
/// computes \p Only those rows, if given.
void writeRequest(const KernelContext &Context, const KernelRules &Rules,
                  const KernelRequest &Request,
                  std::optional<RowRange> Only = std::nullopt);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_STEPWRITER_H
