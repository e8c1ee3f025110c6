//===- Summands.h - Expressions as sums of products -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PLAN_SUMMANDS_H
#define CHAINFOLD_MATMUL_PLAN_SUMMANDS_H

#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/ADT/SmallBitVector.h"

namespace chainfold {

/// Count times the sum, over the rectangular ranges Summed, of the product of
/// Factors; but zero unless each of Diagonals is zero.
struct Summand {
  int64_t Count = 1;
  std::vector<Expr> Factors = {};
  RangeList Summed = {};
  std::vector<Polynomial> Diagonals = {};

  IndexSet freeIndices() const;
  bool reads(AtomId Buffer) const;
  /// Whether they are equal but for their counts.
  bool isLike(const Summand &Other) const {
    return Factors == Other.Factors && Summed == Other.Summed &&
           Diagonals == Other.Diagonals;
  }
};
using Summands = std::vector<Summand>;

/// Past this many, a sum is not expanded.
constexpr size_t MaxSummands = 32, MaxFactors = 200;

RangeList rangesOf(const RangeList &Ranges, IndexSet Indices);
RangeList concatenate(RangeList Outer, const RangeList &Inner);
bool areRectangular(llvm::ArrayRef<Range> Ranges);

Summand substitute(const Summand &S, Substitution With);
/// Their summed indices must differ.
Summand operator*(Summand Left, const Summand &Right);
/// With floating-point factors of another width.
Summand convert(Summand S, ElementType To);
Summand conjugate(Summand S);
Summand withoutScalars(Summand S);
/// The factors of \p S in \p Subset, summed over the indices that only they
/// have.
Summand partOf(const Summand &S, const llvm::SmallBitVector &Subset);

/// Hashes that ignore what indices are called: of a factor, of how an index
/// stands in factors, and of a product, which adds those up.
uint64_t keyOf(const Expr &Factor);
uint64_t keyOf(AtomId Index, llvm::ArrayRef<Expr> Factors);
uint64_t keyOf(const Summand &S);

/// One spelling for all that differ in the order of their factors and the names
/// of their indices, nearly always. The indices of \p Renamed are renamed like
/// the summed ones, and it is sorted to match; other free ones keep their
/// names.
Summand canonicalize(const Summand &S, RangeList &Renamed);
/// Adds up like summands. x - x is 0 only for a finite x, so those of opposite
/// signs need \p MayCancel.
void combine(Summands &Terms, bool MayCancel = true);

/// Removes the diagonals that fix a summed index, where what this adds to
/// \p Holds is true. Returns false if \p S is then zero.
bool resolveDiagonals(Summand &S, llvm::ArrayRef<Range> Around,
                      Conditions &Holds);

/// Multiplies out an expression whose arithmetic may be regrouped.
struct Expander {
  /// Returns nothing if there would be too many summands.
  std::optional<Summands> expand(const Expr &Value, const RangeList &Around);

  Permission Permits;
  IndexSupply Fresh;
  /// If set, makes a tensor of a part that is a factor as a whole, such as a
  /// sum in a product, and returns its element. Or it returns the part.
  llvm::function_ref<Expr(const Expr &, const RangeList &Around)> Extract =
      nullptr;
  /// What the results rely on.
  Conditions Holds = {};

private:
  Summands terms(const Expr &Value, const RangeList &Around);
  Summands product(const Expr &Left, const Expr &Right,
                   const RangeList &Around);
  std::optional<Summands> sum(const Expr &Value, const RangeList &Around);
  std::optional<Summands> diagonal(const Expr &Value, const RangeList &Around);
  Expr extractSums(const Expr &Value, const RangeList &Around);
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_SUMMANDS_H
