//===- KernelPlan.h - Choose a kernel's steps -------------------*- C++ -*-===//
//
// Cuts an expression into steps of at most one product each, and chooses every
// step's direction and tile together with the layout of its temporaries.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_KERNELS_KERNELPLAN_H
#define CHAINFOLD_KERNELS_KERNELPLAN_H

#include "chainfold/Matmul/Write/Kernels.h"
#include <memory>

namespace chainfold {

/// A node other than a Transpose, or its transpose.
struct Term {
  NodeId Id = NoNode;
  bool Transposed = false;

  Term transposed() const { return {Id, !Transposed}; }
  bool operator==(Term Other) const {
    return Id == Other.Id && Transposed == Other.Transposed;
  }
};

/// A request's graph as if every transpose had been pushed down to the leaves.
class Expression {
public:
  explicit Expression(const KernelRequest &Request) : Request(Request) {}

  Term root() const { return resolve(Request.Root, false); }
  NodeKind kind(Term T) const { return node(T).Kind; }
  Term left(Term T) const { return operand(T, false); }
  Term right(Term T) const { return operand(T, true); }
  llvm::Value *rows(Term T) const;
  llvm::Value *columns(Term T) const { return rows(T.transposed()); }
  llvm::Value *depth(Term Product) const;
  unsigned input(Term Leaf) const { return node(Leaf).Input; }
  MatrixView view(Term Leaf) const;
  MatrixView output(bool Transposed) const;
  KernelScalar scalar(Term Scale) const {
    return Request.Scalars[node(Scale).Input];
  }

  /// The leaves and products that \p T combines element by element.
  llvm::SmallVector<Term, 4> parts(Term T) const;

private:
  ProductNode node(Term T) const { return (*Request.Graph)[T.Id]; }
  Term resolve(NodeId Id, bool Transposed) const;
  Term operand(Term T, bool IsRight) const;

  const KernelRequest &Request;
};

std::optional<uint64_t> getConstantSize(const llvm::Value *Size);
bool isOne(const llvm::Value *Size);

/// How a temporary is laid out: as whole vectors that each hold one patch, row
/// by row, and follow each other down the matrix. If Transposed, that describes
/// the transpose.
struct Layout {
  Patch Vector;
  bool Transposed = false;

  Layout transposed() const { return {Vector, !Transposed}; }
  Patch adjacent() const { return Transposed ? Vector.transposed() : Vector; }
};

struct KernelStep;

/// Where a step finds a term: in a temporary that another step fills with it
/// or with its transpose, or else in a leaf's own memory.
struct StepInput {
  Term Value;
  std::shared_ptr<const KernelStep> Producer;
};

/// One pass over tiles of Value, with vectors along its rows.
struct KernelStep {
  Term Value;
  /// Nothing for the last step, which writes the request's output.
  std::optional<Layout> Temporary;
  std::optional<Term> Product;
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

#endif // CHAINFOLD_KERNELS_KERNELPLAN_H
