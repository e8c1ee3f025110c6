//===- Maps.h - Kernels for statements without sums -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_MAPS_H
#define CHAINFOLD_MATMUL_KERNELS_MAPS_H

#include "chainfold/Matmul/Kernels/Products.h"

namespace chainfold {

/// For which sizes writeMap beats LLVM's loops over the ranges of \p S, in
/// their order. Nothing if for none.
std::optional<Conditions> whenMapPays(const Statement &S,
                                      const KernelTarget &Target);

/// Whether \p S copies or clears one run of bytes.
bool isBulkMove(const Statement &S);
/// Writes such a statement as memmove or memset.
void writeBulkMove(const Statement &S, Emitter &Emit);

/// Writes \p S, where its implied conditions hold, as loops over vectors or
/// tiles. Returns false, having written nothing, if it has a sum or plain loops
/// do as well.
bool writeMap(const Statement &S, const KernelTarget &Target, Emitter &Emit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_MAPS_H
