//===- Layout.h - Memory for the tensors that remain ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_LAYOUT_H
#define CHAINFOLD_MATMUL_PLAN_LAYOUT_H

#include "chainfold/Matmul/Plan/Cost.h"
#include "chainfold/Matmul/Plan/Summands.h"

namespace chainfold {

/// Temporaries up to this size are left for one kernel to arrange.
constexpr Integer MaxFusedBytes = 3072;

/// A program whose last statements may run slice by slice:
///
///   Whole; for the indices within Slices: Sliced
///
/// The temporaries of Sliced hold one slice. It may read those of Whole.
struct Schedule {
  Program Whole, Sliced;
  RangeList Slices;
};

/// Sorts \p Ranges for a tensor that holds \p S. Indices of all factors come
/// first; the others stay together, as they lie in their factor; and the last
/// is the one along which a factor is contiguous.
void sortForLayout(RangeList &Ranges, const Summand &S, const Sample &Sizes);

/// Sends a result through a tensor where it would overwrite what it still
/// reads.
/// \p Written is the graph that \p G was planned from.
void protectInputs(Graph &G, const Graph &Written);

/// Gives each tensor a temporary, named by its atom, or the memory of the
/// result that it is added to. Large ones are cut into slices where they can
/// be.
Schedule layOut(Graph G, const Sample &Sizes);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_LAYOUT_H
