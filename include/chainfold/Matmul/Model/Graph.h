//===- Graph.h - Statements linked by their values --------------*- C++ -*-===//
//
// In a graph, a temporary is a tensor: it has one defining statement, and is
// read by subscripts. It has no layout and no memory until it is planned.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_MODEL_GRAPH_H
#define CHAINFOLD_MATMUL_MODEL_GRAPH_H

#include "chainfold/Matmul/Model/Description.h"
#include <array>

namespace chainfold {

/// Above the symbols come names for parts of buffers, then tensors, and last
/// the marks of dimensions.
constexpr AtomId FirstPart = 0xB000, FirstTensor = 0xC000;
constexpr unsigned MaxRank = 32;
constexpr bool isTensor(AtomId Buffer) { return Buffer >= FirstTensor; }

Access tensorAccess(AtomId Tensor, llvm::ArrayRef<Polynomial> Subscripts,
                    ElementType Type);
Polynomial subscriptOf(const Access &Place, unsigned Dimension);

/// A statement either defines a tensor, whose subscripts are its indices in
/// their order, or writes memory.
struct Graph {
  std::vector<Statement> Statements;
  AtomId NextTensor = FirstTensor;
  /// The buffer of each part, from FirstPart on. Accesses with different Buffer
  /// atoms do not conflict.
  std::vector<AtomId> Parts;
  /// The outputs of the statements that complete a symmetric result from the
  /// triangle that they do not write.
  std::vector<Access> Mirrors;

  /// Appends the definition of a tensor, and returns its element.
  Expr define(RangeList Ranges, Expr Value, Permission Permits);
  /// Drops the tensors that nothing reads.
  void prune();
};

/// Hands out the indices that a statement does not use.
class IndexSupply {
public:
  explicit IndexSupply(const Statement &S);
  IndexSupply() = default;
  void reserve(IndexSet Indices) { Used |= Indices; }
  /// Those of the sums in \p Value.
  void reserveBound(const Expr &Value);
  /// Once all are taken, the result is of no use.
  AtomId take();
  bool isExhausted() const { return Used.all(); }

private:
  IndexSet Used;
};

/// What \p Definition gives for the element \p Read of its tensor.
Expr valueAt(const Statement &Definition, const Access &Read,
             IndexSupply &Fresh);

/// \p Value with \p Index replaced.
Expr substitute(const Expr &Value, AtomId Index, const Polynomial &With);

/// Rebuilds \p Value with each load passed through \p Change, which is given
/// the ranges around it: \p Around, then those of its sums.
Expr mapLoads(const Expr &Value, const RangeList &Around,
              llvm::function_ref<Expr(const Region &)> Change);

/// The same computation, bit for bit, in which rectangular ranges start at zero
/// and have more than one value, and nothing is multiplied by one.
Statement normalize(const Statement &S);

/// \p Ranges less those that \p Indices do not need, as a tensor's. Returns
/// nothing if they would then reach further: j < i has no instance for i = 0.
std::optional<RangeList> project(llvm::ArrayRef<Range> Ranges,
                                 IndexSet Indices);

/// Whether \p S has a sum of products.
bool hasProduct(const Statement &S);

/// What \p S permits. Without floating-point arithmetic that is everything.
Permission permissionOf(const Statement &S);

/// Whether sizes of four and more can satisfy \p Tests, by a rough guess. Code
/// for other conditions would be right, but never run.
bool isPlausible(Conditions Tests);

/// Two blocks of one matrix share no column where neither of these is negative.
std::optional<std::array<Polynomial, 2>> columnGaps(const Separation &Pair);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MODEL_GRAPH_H
