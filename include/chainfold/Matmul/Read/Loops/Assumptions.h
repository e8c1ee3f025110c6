//===- Assumptions.h - What a reading relies on -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_ASSUMPTIONS_H
#define CHAINFOLD_MATMUL_READ_LOOPS_ASSUMPTIONS_H

#include "chainfold/Matmul/Model/Description.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

namespace chainfold {

/// The conditions of one version of a nest, and what follows from them. Where a
/// claim is about ranges, it is about all indices within them.
class Assumptions {
public:
  /// \p Symbol lies within these bounds by its type.
  void bound(AtomId Symbol, Integer Least, Integer Greatest) {
    Bounds[Symbol] = {Least, Greatest};
  }
  /// \p P is not negative wherever the conditions hold.
  void know(Polynomial P) {
    if (!llvm::is_contained(Known, P))
      Known.push_back(std::move(P));
  }

  /// A bound of \p P by the types of its symbols.
  Integer greatest(const Polynomial &P) const { return -least(-P, Bounds); }

  /// Whether no integers make all of \p NotNegative so.
  bool refutes(std::vector<Polynomial> NotNegative,
               llvm::ArrayRef<Range> Ranges = {}) const;
  /// Whether P >= 0 follows.
  bool proves(const Polynomial &P, llvm::ArrayRef<Range> Ranges = {}) const;

  /// Makes P >= 0 a condition. Fails, and adds nothing, if it cannot hold.
  bool require(const Polynomial &P, llvm::ArrayRef<Range> Ranges = {});
  /// The same for a guess about a layout. It also fails if it would leave some
  /// range a single index.
  bool guess(const Polynomial &P, llvm::ArrayRef<Range> Ranges);
  bool requireZero(const Polynomial &P);

  /// Polynomials without the index of \p Over whose least is the least of \p P.
  /// They are too large if \p P is not affine in it.
  llvm::SmallVector<Polynomial, 2> leastOver(const Polynomial &P,
                                             const Range &Over) const;

  /// The conditions, without those that the types of the symbols imply.
  Conditions conditions() const;

  Conditions Holds;

private:
  using Interval = std::pair<Integer, Integer>;
  using Intervals = llvm::DenseMap<AtomId, Interval>;
  static Integer least(const Polynomial &P, const Intervals &Within);
  Intervals narrowedBounds() const;
  llvm::SmallVector<Polynomial, 2>
  leastWithin(const Polynomial &P, llvm::ArrayRef<Range> Ranges) const;
  bool add(const Polynomial &P, llvm::ArrayRef<Range> Ranges,
           const std::vector<Polynomial> &Expected);

  Intervals Bounds;
  std::vector<Polynomial> Known;
};

/// Replaces one atom.
struct Replacing {
  AtomId Atom;
  Polynomial By;

  std::optional<Polynomial> operator()(AtomId Other) const {
    return Other == Atom ? std::optional(By) : std::nullopt;
  }
};

/// Replaces the atoms in a table.
struct Lookup {
  const llvm::DenseMap<AtomId, Polynomial> &Table;

  std::optional<Polynomial> operator()(AtomId Atom) const {
    auto Found = Table.find(Atom);
    return Found == Table.end() ? std::nullopt : std::optional(Found->second);
  }
};

/// Gives the indices of some ranges their values.
struct Instance {
  llvm::ArrayRef<Range> Ranges;
  llvm::ArrayRef<Polynomial> At;

  std::optional<Polynomial> operator()(AtomId Atom) const {
    for (auto [Each, Position] : llvm::zip(Ranges, At))
      if (Each.Index == Atom)
        return Position;
    return std::nullopt;
  }
};

inline Polynomial strideOf(const Polynomial &P, AtomId Index) {
  return P.divide(Polynomial::atom(Index)).first;
}

inline Polynomial withoutIndices(const Polynomial &P) {
  return P.substitute([](AtomId Atom) {
    return isIndex(Atom) ? std::optional(Polynomial()) : std::nullopt;
  });
}

inline RangeList join(llvm::ArrayRef<Range> Outer,
                      llvm::ArrayRef<Range> Inner) {
  RangeList Both(Outer.begin(), Outer.end());
  Both.insert(Both.end(), Inner.begin(), Inner.end());
  return Both;
}

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_ASSUMPTIONS_H
