//===- Fusion.h - Tensors that need no memory -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_FUSION_H
#define CHAINFOLD_MATMUL_PLAN_FUSION_H

#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Matmul/Plan/Cost.h"

namespace chainfold {

/// Puts a tensor's value in place of its reads where that repeats no work.
/// Every result keeps its bits, so this needs no permission.
void fuse(Graph &G, const Sample &Sizes);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_FUSION_H
