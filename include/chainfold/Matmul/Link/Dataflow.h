//===- Dataflow.h - From statements on memory to a graph --------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LINK_DATAFLOW_H
#define CHAINFOLD_MATMUL_LINK_DATAFLOW_H

#include "chainfold/Matmul/Model/Graph.h"

namespace chainfold {

struct Dataflow {
  Graph Linked;
  /// Where these hold, and accesses with different buffers do not conflict, the
  /// graph leaves in memory what the statements do, but for their dead writes.
  Conditions Holds;
  /// If set there is no graph: what this statement writes must be in memory.
  std::optional<size_t> Needed;
};

/// Puts each value that goes through memory in a tensor, where it \p IsDead
/// once the statements have run, or one of them overwrites it.
Dataflow link(llvm::ArrayRef<Statement> Statements,
              llvm::ArrayRef<bool> IsDead);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_DATAFLOW_H
