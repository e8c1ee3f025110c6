//===- IndexReader.h - From IR to the index form ----------------*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_INDEXREADER_H
#define CHAINFOLD_INDEX_INDEXREADER_H

#include "chainfold/Algebra/IndexAlgebra.h"
#include "chainfold/Index/IndexExpression.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/ConstantRange.h"

namespace chainfold {

/// What LLVM knows of \p V without any context.
llvm::ConstantRange findRange(llvm::Value *V);

/// Reads the values of an expression as polynomials. What it says of a value
/// holds whenever that value is not poison.
class IndexReader {
public:
  /// What a variable of the algebra stands for.
  struct Leaf {
    llvm::Value *Source = nullptr;
    bool IsPowerOfTwo = false; ///< 2 to the power of Source, not Source itself.
  };

  IndexReader(const IndexExpression &Expression, WorkBudget &Budget)
      : Expression(Expression), Algebra(Budget) {}

  /// A polynomial that is congruent to \p V modulo 2^width.
  Polynomial congruent(llvm::Value *V);
  /// The integer that \p V stands for.
  Polynomial exact(llvm::Value *V, bool Signed);
  /// The same, if \p V is an operation that cannot wrap.
  std::optional<Polynomial> unwrapped(llvm::Value *V, bool Signed);
  /// The meaning of an i1.
  std::optional<Condition> condition(llvm::Value *V);
  Condition compare(llvm::CmpInst::Predicate Predicate, llvm::Value *Left,
                    llvm::Value *Right);
  /// Makes later reading profit from facts that have been assumed since.
  void forget();

  IndexAlgebra &algebra() { return Algebra; }
  const IndexExpression &expression() const { return Expression; }
  Leaf leaf(AtomId Id) const { return Leaves.lookup(Id); }
  /// The values read since forget(), operands before their users.
  llvm::ArrayRef<llvm::Value *> valuesRead() const { return Order; }
  /// A value that was read as exactly this atom, or null.
  llvm::Value *findValue(AtomId Id) const;
  /// The operands of freezes that were read as if they were not frozen.
  llvm::ArrayRef<llvm::Value *> thawed() const { return Thawed; }

private:
  struct Reading {
    Polynomial Congruent;
    std::optional<Polynomial> Exact[2]; ///< Unsigned and signed.
    /// For a select or a widened test: 1 where the test holds, else 0.
    std::optional<Polynomial> Indicator;
    /// An undecided test not far above this value, and how far.
    llvm::Value *OpenTest = nullptr;
    unsigned OpenDistance = 0;
    bool FollowsDivision = false;
    bool IsJoinedFromCases = false;
  };

  Reading &read(llvm::Value *V);
  /// Exact if \p Signed is given, else congruent.
  Polynomial readAs(llvm::Value *V, std::optional<bool> Signed) {
    return Signed ? exact(V, *Signed) : congruent(V);
  }
  std::optional<Polynomial> readOperation(llvm::Instruction &I,
                                          Reading &Result);
  std::optional<Polynomial> readArithmetic(llvm::Instruction &I,
                                           std::optional<bool> Signed);
  Polynomial respell(const Polynomial &Difference, unsigned Width);
  Polynomial readDivision(llvm::Instruction &I, bool Signed);
  std::optional<Polynomial> readMask(llvm::Instruction &I);
  Polynomial readLeaf(llvm::Value *V);
  Polynomial readShiftFactor(llvm::Value *Amount);
  bool canThaw(llvm::Instruction &Freeze);

  std::optional<Condition> readTest(llvm::Value *Test);
  std::optional<Condition> readLogic(llvm::Instruction &I);
  std::optional<Condition> differ(const Condition &A, const Condition &B);
  bool readGuarded(llvm::SelectInst &Select, const Condition &Test,
                   Reading &Result);
  void readChoice(llvm::Instruction &I, Reading &Result);
  std::optional<Polynomial> choose(llvm::Instruction &I, const Reading &Choice,
                                   std::optional<bool> Signed);
  std::optional<Polynomial> readByCases(llvm::Instruction &I,
                                        const Reading &Partial);
  void forgetNear(llvm::Value *V, unsigned Distance);

  const IndexExpression &Expression;
  IndexAlgebra Algebra;
  llvm::DenseMap<llvm::Value *, unsigned> ReadingOf;
  std::deque<Reading> Readings;
  llvm::SmallVector<llvm::Value *> Order, Thawed;
  /// What the quotients that were read leave over.
  llvm::SmallVector<Polynomial, 0> Remainders;
  llvm::DenseMap<AtomId, Leaf> Leaves;
  llvm::DenseMap<llvm::Value *, AtomId> Variables, PowersOfTwo;
  unsigned ConditionDepth = 0;
  bool IsCase = false;
};

} // namespace chainfold

#endif // CHAINFOLD_INDEX_INDEXREADER_H
