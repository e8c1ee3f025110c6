//===- KernelPlan.h - Choose a kernel's steps -------------------*- C++ -*-===//
//
// Cuts an expression into steps of at most one product each, and chooses every
// step's direction and tile together with the layout of its temporaries.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_KERNELPLAN_H
#define CHAINFOLD_MATMUL_KERNELS_KERNELPLAN_H

#include "chainfold/Matmul/Kernels/Generator.h"
#include <memory>

namespace chainfold {

/// The largest copy of an operand that is made only for speed.
constexpr uint64_t MaxCopyBytes = 48 * 1024;

/// A node other than a Transpose, or its transpose.
struct OrientedNode {
  NodeId Id = NoNode;
  bool Transposed = false;

  OrientedNode transposed() const { return {Id, !Transposed}; }
  bool operator==(OrientedNode Other) const {
    return Id == Other.Id && Transposed == Other.Transposed;
  }
};

/// A request's graph as if every transpose had been pushed down to the leaves.
class KernelExpression {
public:
  explicit KernelExpression(const KernelRequest &Request) : Request(Request) {}

  OrientedNode root() const { return resolve(Request.Root, false); }
  NodeKind kind(OrientedNode T) const { return node(T).Kind; }
  OrientedNode left(OrientedNode T) const { return operand(T, false); }
  OrientedNode right(OrientedNode T) const { return operand(T, true); }
  llvm::Value *rows(OrientedNode T) const;
  llvm::Value *columns(OrientedNode T) const { return rows(T.transposed()); }
  llvm::Value *depth(OrientedNode Product) const;
  unsigned input(OrientedNode Leaf) const { return node(Leaf).Input; }
  MatrixView view(OrientedNode Leaf) const;
  /// Where the root goes, or its transpose.
  MatrixView output(OrientedNode Root) const;
  KernelScalar scalar(OrientedNode Scale) const {
    return Request.Scalars[node(Scale).Input];
  }

  /// Whether \p T has a constant size of at most \p Bytes.
  bool fitsIn(OrientedNode T, const llvm::Type *Element, uint64_t Bytes) const;

  /// The leaves and products that \p T combines element by element.
  llvm::SmallVector<OrientedNode, 4> parts(OrientedNode T) const;

private:
  ProductNode node(OrientedNode T) const { return (*Request.Graph)[T.Id]; }
  OrientedNode resolve(NodeId Id, bool Transposed) const;
  OrientedNode operand(OrientedNode T, bool IsRight) const;

  const KernelRequest &Request;
};

std::optional<uint64_t> getConstantSize(const llvm::Value *Size);
bool isOne(const llvm::Value *Size);
/// Whether views of one shape have each element at the same address.
bool isSameMemory(const MatrixView &X, const MatrixView &Y);

/// How a temporary is laid out: as whole vectors that each hold one patch, row
/// by row, and follow each other down the matrix. If Transposed, that describes
/// the transpose.
struct PatchLayout {
  Patch Vector;
  bool Transposed = false;

  PatchLayout transposed() const { return {Vector, !Transposed}; }
  Patch adjacent() const { return Transposed ? Vector.transposed() : Vector; }
};

struct KernelStep;

/// Where a step finds a term: in a temporary that another step fills with it
/// or with its transpose, or else in a leaf's own memory.
struct StepInput {
  OrientedNode Value;
  std::shared_ptr<const KernelStep> Producer;
};

/// One pass over tiles of Value, with vectors along its rows.
struct KernelStep {
  OrientedNode Value;
  /// Nothing for the last step, which writes the request's output.
  std::optional<PatchLayout> Temporary;
  std::optional<OrientedNode> Product;
  StepInput Left, Right;
  /// The other parts of Value.
  llvm::SmallVector<StepInput, 2> Parts;
  Tiling Tiles;
  /// Whether a mask cuts the last vector down to a run-time number of rows.
  bool MasksRows = false;
  /// Of this step and those that it needs.
  double Cycles = 0;
};

/// Returns the last step, or null if the request is beyond the generator.
std::shared_ptr<const KernelStep> planKernel(const KernelRequest &Request,
                                             const KernelRules &Rules,
                                             const VectorUnit &Unit);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_KERNELPLAN_H
