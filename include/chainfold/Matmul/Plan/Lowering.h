//===- Lowering.h - Sums of products as pairwise products -------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_LOWERING_H
#define CHAINFOLD_MATMUL_PLAN_LOWERING_H

#include "chainfold/Matmul/Plan/Network.h"
#include "chainfold/Matmul/Plan/Summands.h"

namespace chainfold {

/// Appends to a graph the cheapest statements that it finds for sums of
/// products: it factors, orders each network, and shares what repeats.
class Lowering {
public:
  struct Settings {
    Sample Sizes;
    CostWeights Weights;
    /// The most elements of a new tensor.
    double MaxElements = HUGE_VAL;
    bool UsesSymmetry = true;
    /// Lays new matrices out the other way, as a library may need them.
    bool Transposes = false;
    Permission Permits = {};
  };
  /// \p Effort counts the work, roughly in nanoseconds. Past MaxEffort nothing
  /// is factored or looked up any more, and large networks are ordered
  /// greedily.
  Lowering(Graph &Into, const Settings &How, uint64_t &Effort)
      : Into(Into), How(How), Effort(Effort) {}
  static constexpr uint64_t MaxEffort = 300'000'000;

  /// \p Type is that of the arithmetic. The result is converted to the
  /// output's.
  void write(const RangeList &Ranges, const Access &Output, Summands Terms,
             ElementType Type);
  /// Appends a statement as it is.
  void keep(const Statement &S);
  /// Whether a network was too large for the exact search.
  bool wasGreedy() const { return WasGreedy; }

private:
  struct Shared {
    Summand Spelling;
    RangeList Ranges;
    /// In the indices of Ranges.
    Expr Element;
  };
  Network networkOf(const Summand &S, const RangeList &Ranges,
                    RangeList &All) const;
  Order order(Network Net) const;
  double price(const Summand &S, const RangeList &Ranges) const;
  bool factorOnce(Summands &Terms, const RangeList &Ranges, ElementType Type);
  Expr lower(Summands Terms, const RangeList &Ranges, ElementType Type);
  Expr lower(Summand S, const RangeList &Ranges, ElementType Type);
  Expr find(const Summand &S, RangeList Ranges) const;
  void remember(const Summand &S, RangeList Ranges, const Expr &Element);
  Expr tensorFor(const Summand &S, const RangeList &Around, ElementType Type);
  bool writeSymmetric(const RangeList &Ranges, const Access &Output,
                      const Summands &Terms, ElementType Type);

  Graph &Into;
  const Settings &How;
  uint64_t &Effort;

  std::vector<Shared> Computed;
  bool WasGreedy = false;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_LOWERING_H
