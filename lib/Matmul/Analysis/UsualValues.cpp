//===- UsualValues.cpp - Sizes without their special cases ----------------===//
//
// Fortran clamps every extent to zero, and a std::vector has its own paths for
// no element and for one. Where an array is not that small, its size is a plain
// polynomial that other sizes can be compared with.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Analysis/Symbols.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Of the sizes that count as special, and of the joins that a pointer passes.
constexpr unsigned MaxSpecial = 4;
constexpr unsigned MaxTestDepth = 10;

/// Fails for a difference or a counter, which is often as small as that.
bool SymbolTable::assumeAtLeast(Value *Size, Integer Least, Conditions &Holds,
                                unsigned Depth) {
  if (!Size->getType()->isIntegerTy() ||
      Size->getType()->getIntegerBitWidth() < 32)
    return false;
  Polynomial Margin = read(Size, Holds, /*IsExact=*/true, Depth) - Least;
  Holds.NotNegative.push_back(Margin);
  return Least >= 0 && !Margin.isTooLarge() &&
         isPlausible({{Margin}, {}, {}, {}, {}}) &&
         Margin.constantTerm() >= -Integer(MaxSpecial) &&
         all_of(Margin.terms(),
                [&](const Term &Each) {
                  return Each.Coefficient > 0 ||
                         Margin.terms().front().dividedBy({1, Each.Atoms});
                }) &&
         none_of(Margin.atoms(), [&](AtomId Atom) {
           auto *Phi = dyn_cast<PHINode>(valueOf(Atom));
           return Phi && Facts.loops().isLoopHeader(Phi->getParent());
         });
}

/// Returns whether \p Test has \p Outcome where sizes are not special.
bool SymbolTable::assume(Value *Test, bool Outcome, Conditions &Holds,
                         unsigned Depth) {
  Value *A = nullptr, *B = nullptr;
  if (Outcome ? match(Test, m_LogicalAnd(m_Value(A), m_Value(B)))
              : match(Test, m_LogicalOr(m_Value(A), m_Value(B))))
    return Depth < MaxTestDepth && assume(A, Outcome, Holds, Depth + 1) &&
           assume(B, Outcome, Holds, Depth + 1);
  auto *Compare = dyn_cast<ICmpInst>(Test);
  const APInt *Bound = nullptr;
  if (!Compare || !match(Compare->getOperand(1), m_APInt(Bound)) ||
      Bound->ugt(MaxSpecial))
    return false;
  CmpInst::Predicate Holding =
      Outcome ? Compare->getPredicate() : Compare->getInversePredicate();
  bool IsAbove = Holding == CmpInst::ICMP_NE || ICmpInst::isGT(Holding);
  return (IsAbove || ICmpInst::isGE(Holding)) &&
         assumeAtLeast(Compare->getOperand(0), Bound->getZExtValue() + IsAbove,
                       Holds, Depth);
}

/// Returns whether only special sizes lead to \p Join by way of \p From.
bool SymbolTable::isUnusual(BasicBlock *From, BasicBlock *Join,
                            Conditions &Holds, unsigned Depth) {
  BasicBlock *To = Join;
  for (unsigned Steps = 0; From && Steps < MaxSpecial; ++Steps) {
    auto *Branch = dyn_cast<BranchInst>(From->getTerminator());
    if (Facts.loops().getLoopFor(From) != Facts.loops().getLoopFor(Join))
      return false;
    Conditions Needed;
    if (Branch && Branch->isConditional() &&
        Branch->getSuccessor(0) != Branch->getSuccessor(1) &&
        assume(Branch->getCondition(), Branch->getSuccessor(0) != To, Needed,
               Depth)) {
      Holds.append(Needed);
      return true;
    }
    if (Facts.DT.dominates(From, Join))
      return false;
    To = std::exchange(From, From->getSinglePredecessor());
  }
  return false;
}

/// The operand that \p V is where sizes are not special, if it chooses among
/// some.
Value *SymbolTable::usualValue(Value *V, Conditions &Holds, unsigned Depth) {
  Value *Test = nullptr, *Usual = nullptr;
  const APInt *Floor = nullptr;
  if (match(V, m_SMax(m_Value(Usual), m_APInt(Floor))) ||
      match(V, m_UMax(m_Value(Usual), m_APInt(Floor))))
    return Floor->ule(1) &&
                   assumeAtLeast(Usual, Floor->getZExtValue(), Holds, Depth)
               ? Usual
               : nullptr;
  if (match(V, m_Select(m_Value(Test), m_Value(Usual), m_Zero())))
    return assume(Test, true, Holds, Depth) ? Usual : nullptr;
  if (match(V, m_Select(m_Value(Test), m_Zero(), m_Value(Usual))))
    return assume(Test, false, Holds, Depth) ? Usual : nullptr;

  auto *Phi = dyn_cast<PHINode>(V);
  if (!Phi || Depth >= MaxTestDepth ||
      Phi->getNumIncomingValues() > MaxSpecial ||
      Facts.loops().isLoopHeader(Phi->getParent()))
    return nullptr;
  SmallVector<Value *, 4> Left;
  for (auto [Incoming, From] : zip(Phi->incoming_values(), Phi->blocks()))
    if (!isUnusual(From, Phi->getParent(), Holds, Depth))
      Left.push_back(Incoming);
  return !Left.empty() && all_equal(Left) ? Left.front() : nullptr;
}

Polynomial SymbolTable::distance(Value *From, Value *To, Conditions &Holds,
                                 unsigned Depth) {
  auto Locate = [&](Value *Pointer) {
    Access Place;
    for (unsigned Joins = 0; Pointer && Joins < MaxSpecial; ++Joins) {
      Access Next = element(Pointer, {}, Holds, Depth);
      Place = {Next.Buffer, Place.Address + Next.Address, {}};
      Conditions Needed;
      if ((Pointer = Joins + 1 < MaxSpecial
                         ? usualValue(valueOf(Place.Buffer), Needed, Depth)
                         : nullptr))
        Holds.append(Needed);
    }
    return Place;
  };
  if (Facts.F.getDataLayout().getIndexTypeSizeInBits(From->getType()) != 64 ||
      From->getType() != To->getType())
    return Polynomial::tooLarge();
  Access Start = Locate(From), End = Locate(To);
  return Start.Buffer == End.Buffer ? End.Address - Start.Address
                                    : Polynomial::tooLarge();
}
