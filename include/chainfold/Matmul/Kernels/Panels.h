//===- Panels.h - Block products for the caches -----------------*- C++ -*-===//
//
// A band of rows uses the same operand for every column. A panel is a copy of
// it for some of the terms, laid out as tiles read it. Between panels the
// output holds each element's running sum, so the terms stay in their order.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_PANELS_H
#define CHAINFOLD_MATMUL_KERNELS_PANELS_H

#include "chainfold/Matmul/Kernels/Products.h"
#include "chainfold/Matmul/Kernels/Scheme.h"

namespace chainfold {

/// Calls \p Body inside loops over \p Batches.
void writeBatches(Emitter &Emit, llvm::ArrayRef<Range> Batches,
                  llvm::function_ref<void()> Body);

/// Writes all of \p Chosen, with panels where they pay. If it has gathered
/// operands and there may be no memory for them, \p WithoutPanels does the
/// work.
void writeScheme(KernelContext &Context, const Scheme &Chosen,
                 const KernelTarget &Target,
                 llvm::function_ref<void()> WithoutPanels);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_PANELS_H
