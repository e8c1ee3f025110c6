//===- Digits.h - The quotients and remainders of a flat index --*- C++ -*-===//
//
// Reads a loop's integers as index polynomials. The atoms are the number of the
// iteration, loop-invariant values, and digits: the quotients and remainders of
// something that moves by an invariant extent. Nothing is proved here. Where a
// polynomial must be exact, the range that makes it so is recorded, to be
// tested before the loop.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_UNFLATTEN_DIGITS_H
#define CHAINFOLD_UNFLATTEN_DIGITS_H

#include "chainfold/Algebra/Polynomial.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"

namespace chainfold {

/// Scale * Base + Offset, where only Base changes in the loop.
struct MovingIndex {
  AtomId Base;
  Polynomial Scale, Offset;

  Polynomial whole() const { return Scale * Polynomial::atom(Base) + Offset; }
};

/// Low <= Index <= High in every iteration. Index is linear in what moves.
struct RangeCheck {
  Polynomial Index;
  int64_t Low, High;
};

/// A non-negative index over a positive extent. Signed and unsigned divisions,
/// shifts and masks all agree on that.
struct DigitPair {
  MovingIndex Dividend;
  Polynomial Divisor;
  AtomId Quotient, Remainder;
  /// The first instruction that divides so.
  llvm::Instruction *Origin;
  /// Origin only leads to a further division, which is read as one with it.
  bool IsPassedOver = false;
};

/// Whether \p I is a scalar division or remainder, or a shift or mask that
/// stands for one.
bool isDivisionLike(const llvm::Instruction &I);
/// One that the back end cannot turn into a multiplication.
inline bool isRealDivision(const llvm::Instruction &I) {
  return I.isIntDivRem() && !llvm::isa<llvm::Constant>(I.getOperand(1));
}

/// The largest index of \p Width bits that is handled.
int64_t getIndexLimit(unsigned Width);

class Digits {
public:
  static constexpr AtomId Iteration = 0;
  static constexpr unsigned MaxPairs = 16;

  /// \p L must have one latch.
  Digits(llvm::Loop &L, const llvm::LoopInfo &LI);

  struct Reading {
    /// Congruent to the instruction, if the checks of the instruction and of
    /// its operands hold.
    Polynomial Form;
    llvm::SmallVector<RangeCheck, 0> Checks;
    /// Corrects a division for negative operands, which the checks rule out.
    bool IsCorrection = false;
  };

  /// Definitions come before their users.
  const llvm::MapVector<llvm::Instruction *, Reading> &readings() const {
    return Readings;
  }
  /// A pair comes after the one whose digit it divides.
  llvm::ArrayRef<DigitPair> pairs() const { return Pairs; }
  /// The pair that \p Atom is a digit of, or null.
  const DigitPair *findPair(AtomId Atom) const;
  AtomId countAtoms() const { return Invariants.size(); }
  /// The integer or address whose signed reading \p Atom is; null if it moves.
  llvm::Value *getInvariant(AtomId Atom) const { return Invariants[Atom]; }
  llvm::SmallVector<AtomId, 8> getMovingAtoms(const Polynomial &P) const;
  /// Whether no term has two factors that move, or more than 64 bits.
  bool isLinear(const Polynomial &P) const;
  /// The reading of an instruction or an invariant.
  std::optional<Polynomial> readPlainOperand(llvm::Value *V);
  /// The address in \p Pointer. Adds the subscripts whose checks that rests on.
  std::optional<Polynomial>
  readPointer(llvm::Value *Pointer,
              llvm::SmallVectorImpl<llvm::Instruction *> &Subscripts);

private:
  std::optional<Polynomial> read(llvm::Instruction &I);
  std::optional<Polynomial> readInduction(llvm::PHINode &Phi);
  std::optional<Polynomial> readArithmetic(llvm::Instruction &I);
  std::optional<Polynomial> readDivision(llvm::Instruction &I);
  std::optional<Polynomial> readOperand(llvm::Value *V);
  Polynomial readInvariant(llvm::Value *V, unsigned Depth);
  std::optional<Polynomial> readCorrection(llvm::Value *V);
  std::optional<bool> decide(llvm::Value *Condition, unsigned Depth);
  bool assumeNonNegative(llvm::Value *V, unsigned Depth);
  std::optional<Polynomial> readDigit(Polynomial Dividend, Polynomial Divisor,
                                      bool IsRemainder, llvm::Instruction &I);
  Polynomial dropMultiples(Polynomial P, const Polynomial &Extent) const;
  bool require(const Polynomial &P, int64_t Low, int64_t High);
  Polynomial recompose(Polynomial P) const;
  std::optional<Polynomial> readAddress(llvm::Value *Pointer);
  Polynomial getAtom(llvm::Value *Invariant);
  AtomId addAtom(llvm::Value *Invariant = nullptr);

  llvm::Loop *L;
  llvm::MapVector<llvm::Instruction *, Reading> Readings;
  llvm::SmallVector<DigitPair, 0> Pairs;
  llvm::SmallVector<llvm::Value *> Invariants;
  llvm::DenseMap<llvm::Value *, AtomId> Atoms;
  /// The checks of the instruction that is being read.
  llvm::SmallVector<RangeCheck, 0> Pending;
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_DIGITS_H
