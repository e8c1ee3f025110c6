//===- Domain.h - Sets of indices between affine bounds ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_DOMAIN_H
#define CHAINFOLD_MATMUL_KERNELS_DOMAIN_H

#include "chainfold/Matmul/Kernels/Emitter.h"

namespace chainfold {

/// \p Count consecutive indices from \p First on. Both are i64, and a count
/// below 1 means none.
struct IndexRun {
  llvm::Value *First, *Count;
};

/// The indices for which no bound is negative. An index that is solved for or
/// eliminated has the coefficient 1 or -1 wherever it stands.
class Domain {
public:
  Domain() = default;
  explicit Domain(llvm::ArrayRef<Range> Ranges);

  void add(const Range &More);
  void append(const Domain &More) { llvm::append_range(Bounds, More.Bounds); }
  /// The bounds that mention \p Index.
  Domain about(AtomId Index) const;
  /// Whether a bound mentions both.
  bool ties(AtomId First, AtomId Second) const;
  bool hasUnitSteps(AtomId Index) const;

  /// Where some value of \p Index is inside. Ranges that depend on no index are
  /// taken not to be empty.
  Domain eliminate(AtomId Index) const;
  /// Where the bounds hold for every value in \p Over.
  Domain forAll(const Range &Over) const { return atExtreme(Over, false); }
  /// Where each bound holds for some value in \p Over.
  Domain forAny(const Range &Over) const { return atExtreme(Over, true); }

  /// The values of \p Index, with all other atoms as they are bound.
  IndexRun solve(AtomId Index, Emitter &Emit) const;

private:
  Domain atExtreme(const Range &Over, bool Greatest) const;

  std::vector<Polynomial> Bounds;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_DOMAIN_H
