//===- Lowering.h - Sums of products as pairwise products -------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_LOWERING_H
#define CHAINFOLD_MATMUL_PLAN_LOWERING_H

#include "chainfold/Algebra/SiteTree.h"
#include "chainfold/Matmul/Plan/Sharing.h"

namespace chainfold {

/// For a graph whose statements do not all run equally often.
struct Frequencies {
  const SiteTree &Sites;
  /// Where each input can be had, and where each tensor is needed.
  llvm::DenseMap<AtomId, SiteId> Earliest = llvm::DenseMap<AtomId, SiteId>(),
                                 Needed = llvm::DenseMap<AtomId, SiteId>();
};

/// Appends to a graph the cheapest statements that it finds for sums of
/// products: it factors, orders each network, and shares what repeats.
class Lowering {
public:
  struct Settings {
    Sample Sizes;
    CostWeights Weights;
    /// The most elements of a new tensor.
    double MaxElements = HUGE_VAL;
    const Frequencies *When = nullptr;
    bool UsesSymmetry = true;
    /// Lays new matrices out the other way, as a library may need them.
    bool Transposes = false;
    Permission Permits = {};
  };
  /// \p Effort counts the work, roughly in nanoseconds. Past MaxEffort, or once
  /// this graph has had an eighth of that, nothing is factored any more, and
  /// large networks are ordered greedily.
  Lowering(Graph &Into, const Settings &How, uint64_t &Effort);
  static constexpr uint64_t MaxEffort = 300'000'000;

  /// Announces a later write. Parts that are announced twice share their cost,
  /// and so may be computed although neither user would choose them alone.
  void expect(const RangeList &Ranges, const Summands &Terms);
  bool expectsRepeats() const { return Shared.expectsRepeats(); }
  /// \p Type is that of the arithmetic. The result is converted to the
  /// output's.
  void write(const RangeList &Ranges, const Access &Output, Summands Terms,
             ElementType Type);
  /// Appends a statement as it is.
  void keep(const Statement &S);
  /// Whether a network was too large for the exact search.
  bool wasGreedy() const { return WasGreedy; }

private:
  /// A factor, or a step of an order.
  struct Node;

  // Contraction.cpp: one product.
  double runsOf(const Expr &Value);
  Network networkOf(const Summand &S, const RangeList &Ranges);
  Order order(const Summand &S, const RangeList &Ranges);
  double price(const Summand &S, const RangeList &Ranges);
  void placeScalars(llvm::MutableArrayRef<Node> Nodes, const RangeList &All,
                    std::vector<Expr> &Scalars);
  Summand contract(const Summand &S, const RangeList &Ranges, ElementType Type,
                   std::vector<Expr> &Scalars);

  // Factoring.cpp
  bool factorOnce(Summands &Terms, const RangeList &Ranges, ElementType Type);

  Expr lower(Summands Terms, const RangeList &Ranges, ElementType Type);
  Expr lower(Summand S, const RangeList &Ranges, ElementType Type);
  Expr find(const Summand &S, const RangeList &Around);
  void remember(const Summand &S, const RangeList &Around, const Expr &Element);
  Expr tensorFor(const Summand &S, const RangeList &Around, ElementType Type);
  bool writeSymmetric(const RangeList &Ranges, const Access &Output,
                      const Summands &Terms, ElementType Type);

  Graph &Into;
  const Settings &How;
  uint64_t &Effort;
  uint64_t Limit;

  SharedProducts Shared;
  bool WasGreedy = false;

  /// Where the inputs, and the tensors of the first Placed statements, can be
  /// had; and where the current statement is needed.
  llvm::DenseMap<AtomId, SiteId> Earliest;
  size_t Placed = 0;
  SiteId Needed = SiteTree::Root;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_LOWERING_H
