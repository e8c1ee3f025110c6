//===- Sharing.h - Products that are computed once --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_SHARING_H
#define CHAINFOLD_MATMUL_PLAN_SHARING_H

#include "chainfold/Matmul/Plan/Network.h"
#include "chainfold/Matmul/Plan/Summands.h"

namespace chainfold {

/// The products that a plan has computed so far, whatever their indices are
/// called, and those that it will want.
class SharedProducts {
public:
  void expect(const Network &Net) { countParts(Net, Table); }
  bool expectsRepeats() const;
  bool isRepeated(const Summand &S) const;

  /// The element that holds \p S within \p Ranges, or null.
  Expr find(const Summand &S, RangeList Ranges);
  void remember(Summand S, RangeList Ranges, Expr Element, double Elements,
                double Runs);
  /// Drops what was computed from \p Buffer.
  void forget(AtomId Buffer);

  const ReuseTable &table() const { return Table; }

private:
  struct Entry {
    Summand Spelling;
    RangeList Ranges;
    /// In the indices of Ranges.
    Expr Element;
    bool IsCanonical = false;
  };
  std::unordered_map<uint64_t, std::vector<Entry>> Computed;
  ReuseTable Table;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_SHARING_H
