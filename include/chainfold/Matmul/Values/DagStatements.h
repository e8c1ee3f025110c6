//===- DagStatements.h - Matrix operations as statements, and back -*- C++
//-*-===//

#ifndef CHAINFOLD_MATMUL_VALUES_DAGSTATEMENTS_H
#define CHAINFOLD_MATMUL_VALUES_DAGSTATEMENTS_H

#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Matmul/Values/Placement.h"
#include "llvm/ADT/SetVector.h"

namespace chainfold {

/// Each matrix is a tensor of two dimensions, and each operation defines one. A
/// transpose is only another way to read. The algebra is the same for all types
/// of elements, so they are taken as integers.
class DagStatements {
public:
  /// \p Nodes come after their operands. Other operands get no definition.
  DagStatements(const MatrixDag &Dag, llvm::ArrayRef<NodeId> Nodes);

  AtomId tensorOf(NodeId Id);
  /// Defines the inputs that are multiples of the identity.
  void defineIdentities(const SitedDag &Problem);

  /// By their tensors, from FirstTensor on.
  llvm::ArrayRef<NodeId> nodes() const { return Tensors.getArrayRef(); }
  NodeId nodeOf(AtomId Tensor) const { return Tensors[Tensor - FirstTensor]; }
  /// The Input of each scalar, from FirstSymbol on.
  llvm::ArrayRef<unsigned> scalars() const { return Scalars.getArrayRef(); }
  unsigned scalarOf(AtomId Symbol) const {
    return Scalars[Symbol - FirstSymbol];
  }

  Graph Does;

private:
  Expr symbolOf(unsigned Scalar);

  llvm::SetVector<NodeId> Tensors;
  llvm::SetVector<unsigned> Scalars;
  llvm::DenseMap<NodeId, AtomId> Atoms;
};

/// Adds to \p Problem the operations of \p Planned, a graph that was planned
/// from
/// \p Read. Returns the nodes of the \p Wanted tensors, or nothing if a
/// statement is no matrix operation.
std::optional<std::vector<NodeId>> selectNodes(SitedDag &Problem,
                                               const DagStatements &Read,
                                               const Graph &Planned,
                                               llvm::ArrayRef<AtomId> Wanted);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_DAGSTATEMENTS_H
