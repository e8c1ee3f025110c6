//===- NestIndices.h - The integers of a loop nest --------------*- C++ -*-===//
//
// Reads the addresses and bounds on one path as polynomials in loop counters
// and invariants. A polynomial equals its value modulo 2^64, as long as the
// conditions gathered on the way hold; they are tested at run time. A value
// that cannot be read is a polynomial that is "too large".
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LOOPS_NESTINDICES_H
#define CHAINFOLD_MATMUL_LOOPS_NESTINDICES_H

#include "chainfold/Algebra/Polynomial.h"
#include "chainfold/Matmul/Loops/NestPath.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// Base + Offset + the sum of each loop's stride times its counter, in bytes.
/// Counters run from 0 up to the loop's count.
struct NestAddress {
  llvm::Value *Base = nullptr;
  Polynomial Offset;
  /// Without the loops whose stride is zero.
  llvm::SmallVector<std::pair<const llvm::Loop *, Polynomial>, 2> Strides;

  /// Base is an array of pointers. See NestIndices::splitTable().
  bool IsIndirect = false;

  Polynomial strideOf(const llvm::Loop *L) const;
  bool operator==(const NestAddress &Other) const {
    return Base == Other.Base && Offset == Other.Offset &&
           Strides == Other.Strides && IsIndirect == Other.IsIndirect;
  }
};

/// Whether every term has a negative coefficient.
bool looksNegative(const Polynomial &P);

class NestIndices {
public:
  NestIndices(const NestRegion &Region, const NestPath &Path)
      : Region(Region), Path(Path) {}

  /// How often the body of \p L runs, which must be from 1 to 2^31 - 1 times.
  Polynomial count(const llvm::Loop *L);
  std::optional<NestAddress> address(llvm::Value *Pointer,
                                     llvm::Instruction &Access);
  /// Whether the sides of \p Compare differ as the counters of two loops do.
  bool comparesCounters(llvm::ICmpInst &Compare, const llvm::Loop *First,
                        const llvm::Loop *Second);
  /// The unsigned value of an invariant.
  Polynomial length(llvm::Value *V, llvm::Instruction &User);
  /// \p P over 2^Shift, which must divide each of its terms.
  Polynomial shiftRight(const Polynomial &P, unsigned Shift);

  /// A pointer that is loaded from address X reads as X times a symbol, so that
  /// the rows behind an array of pointers look evenly spaced. This returns the
  /// bytes that \p P moves in the array, and those that it moves in a row.
  std::pair<Polynomial, Polynomial> splitTable(const Polynomial &P);
  bool mentionsTable(const Polynomial &P) const;

  /// Each returns false if what it asks can never hold, or cannot be tested.
  [[nodiscard]] bool requireEqual(const Polynomial &Left,
                                  const Polynomial &Right);
  [[nodiscard]] bool requireCheckPasses(llvm::BranchInst &Check);
  /// Completes the conditions with those that keep indices from wrapping.
  [[nodiscard]] bool requireNoWrap();

  /// Emits an invariant polynomial as an i64.
  llvm::Value *emit(const Polynomial &P, llvm::IRBuilderBase &Builder) const;
  llvm::Value *emitConditions(llvm::IRBuilderBase &Builder) const;

private:
  enum class Sign { Signed, Unsigned };
  enum class AtomKind { Number, Pointer, Quotient, Phi, Counter, Table };
  struct Atom {
    AtomKind Kind;
    llvm::Value *V = nullptr;
    Sign Extension = Sign::Signed;
    const llvm::Loop *L = nullptr;
    Polynomial Dividend = 0;
    unsigned Shift = 0;
  };
  struct Condition {
    llvm::CmpInst::Predicate Predicate;
    Polynomial Left, Right;
  };
  /// Lowest <= Index <= Highest whenever Block runs.
  struct Range {
    Polynomial Index;
    const llvm::BasicBlock *Block;
    Integer Lowest, Highest;
  };

  Polynomial atom(const Atom &New);
  Polynomial counter(const llvm::Loop *L);
  /// A multiple of every element's size.
  Polynomial tableScale() { return atom({AtomKind::Table}) * 8; }
  /// Whether \p P is invariant and has no pointers.
  bool isNumber(const Polynomial &P) const;
  /// Turns pointers into their addresses.
  Polynomial asNumber(const Polynomial &P);
  /// The invariant \p P over 2^Shift, which must divide it.
  Polynomial divideExactly(const Polynomial &P, unsigned Shift);

  bool neverWraps(llvm::Value *V, Sign Extension) const;
  Polynomial readModular(llvm::Value *V, Sign Extension);
  Polynomial readOperation(llvm::Operator &Op, Sign Extension);
  Polynomial readElementPointer(llvm::GEPOperator &GEP);
  Polynomial readOperand(llvm::Value *V, llvm::Value &User, Sign Extension);
  Polynomial readExact(llvm::Value *V, llvm::Value &User, Sign Extension);
  Polynomial solvePhi(const Atom &Phi);
  Polynomial inCounterOf(const llvm::Loop *L, const Polynomial &P);
  Polynomial atIteration(const Polynomial &P, const llvm::Loop *L,
                         const Polynomial &Iteration);
  std::optional<NestAddress> splitByLoop(Polynomial P,
                                         const llvm::BasicBlock *Block);

  /// The sides of `Smaller < Larger` or `Smaller != Larger`.
  struct Sides {
    Polynomial Smaller, Larger;
    Sign Extension;
    bool IsStrict;
  };
  Sides readSides(llvm::ICmpInst &Compare, bool Holds);
  Polynomial backEdges(const llvm::Loop *L);
  Polynomial solveTest(const llvm::Loop *L);

  bool require(llvm::CmpInst::Predicate Predicate, const Polynomial &Left,
               const Polynomial &Right);
  bool requireAlways(llvm::Value *Flag, bool Holds, llvm::Instruction &User,
                     unsigned Depth = 0);
  bool requireRange(const Range &Bounds);

  const NestRegion &Region;
  const NestPath &Path;
  llvm::SmallVector<Atom, 0> Atoms;
  llvm::DenseMap<std::pair<llvm::Value *, Sign>, Polynomial> Read, Solved;
  llvm::DenseMap<const llvm::Loop *, Polynomial> BackEdges;
  llvm::SmallVector<Condition, 0> Conditions;
  llvm::SmallVector<Outcome, 0> Outcomes;
  llvm::SmallVector<Range, 0> Ranges;
  unsigned ReadDepth = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_NESTINDICES_H
