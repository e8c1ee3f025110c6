//===- Symbols.h - The values of a function as atoms ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_SYMBOLS_H
#define CHAINFOLD_MATMUL_ANALYSIS_SYMBOLS_H

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/MemoryFacts.h"

namespace chainfold {

/// A step in the symbols of its function.
struct BoundStep {
  llvm::Instruction *At = nullptr;
  /// The versions that can hold. Their conditions include the implied ones.
  Description Does;
  /// A store, fill, copy or allocation that is no call of a reader's. It takes
  /// part in chains, but is never rewritten alone.
  bool IsPlain = false;
  /// A library call that the user has not permitted to change.
  bool IsFixed = false;

  const Version &first() const { return Does.Versions.front(); }
};

/// Gives equal values one atom, and takes sums and products apart, so that the
/// sizes and addresses of different steps can be compared.
class SymbolTable {
public:
  explicit SymbolTable(MemoryFacts &Facts) : Facts(Facts) {}

  /// Null for a temporary of a step's own.
  llvm::Value *valueOf(AtomId Atom) const { return Values[Atom - FirstSymbol]; }
  llvm::ArrayRef<llvm::Value *> values() const { return Values; }
  /// Whether the atoms have run out, so that no result is of use.
  bool isFull() const;
  /// The least and the greatest value that \p P can have.
  std::pair<Integer, Integer> rangeOf(const Polynomial &P) const;

  /// The signed value of \p V, where what this adds to \p Holds is true.
  Polynomial integer(llvm::Value *V, Conditions &Holds) {
    return read(V, Holds, /*IsExact=*/true, 0);
  }
  Expr scalar(llvm::Value *V, ElementType Type);
  /// The element at \p Pointer.
  Access element(llvm::Value *Pointer, ElementType Type, Conditions &Holds,
                 unsigned Depth = 0);

  /// The bytes from one pointer to another, modulo their width. Too large if
  /// unknown.
  Polynomial distance(llvm::Value *From, llvm::Value *To, Conditions &Holds,
                      unsigned Depth = 0);

  /// Returns nothing if no version can hold.
  std::optional<BoundStep> bind(const Step &Read);
  /// Drops the conditions that are known to hold, and adds those that testing
  /// the others needs. Returns false if one is known not to hold.
  bool fold(Conditions &Tests);

  /// Bounds what \p I, a plain access, fill or copy, reads or writes in all its
  /// runs after \p Since, where what this adds to \p Holds is true.
  std::optional<Region> reachOf(llvm::Instruction &I, bool Writes,
                                llvm::Instruction &Since, Conditions &Holds);

  /// The value of \p Atom in each iteration of \p Around, which \p Entry
  /// enters, as an address over one range. That of a pointer has a Buffer.
  std::optional<Region> along(AtomId Atom, const llvm::Loop &Around,
                              llvm::Instruction &Entry, Conditions &Holds);

private:
  AtomId atomOf(llvm::Value *V);
  Polynomial read(llvm::Value *V, Conditions &Holds, bool IsExact,
                  unsigned Depth);
  bool assumeAtLeast(llvm::Value *Size, Integer Least, Conditions &Holds,
                     unsigned Depth);
  bool assume(llvm::Value *Test, bool Outcome, Conditions &Holds,
              unsigned Depth);
  bool isUnusual(llvm::BasicBlock *From, llvm::BasicBlock *Join,
                 Conditions &Holds, unsigned Depth);
  llvm::Value *usualValue(llvm::Value *V, Conditions &Holds, unsigned Depth);

  Polynomial fit(Polynomial P, unsigned Bits, Conditions &Holds) const;
  Polynomial read(const llvm::SCEV *S, llvm::Instruction &Since, Region &Into,
                  Conditions &Holds, unsigned Depth);
  std::optional<bool> areApart(const Separation &Pair);

  MemoryFacts &Facts;
  std::vector<llvm::Value *> Values;
  std::vector<std::pair<Integer, Integer>> Ranges;
  llvm::DenseMap<llvm::Value *, AtomId> Atoms;
  /// Of the instructions that the current reading has looked at.
  unsigned Visited = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_SYMBOLS_H
