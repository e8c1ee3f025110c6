//===- DigitSigns.cpp - Reads past corrections for negative operands ------===//
//
// Floor division and modulo are programmed as a truncating division plus a
// correction that depends on signs. The copies of a loop only run for operands
// that are not negative, so there every spelling of the correction is zero.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Support/Compat.h"
#include "chainfold/Unflatten/Digits.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

constexpr unsigned MaxDepth = 4;
constexpr unsigned MaxUsers = 32;

static bool isDivided(const Value *V) {
  return !isa<Constant>(V) && !V->hasNUsesOrMore(MaxUsers) &&
         any_of(V->users(), [](const User *U) {
           return cast<Instruction>(U)->isIntDivRem();
         });
}

/// Requires that \p V is not negative, if a division does or will anyway.
bool Digits::assumeNonNegative(Value *V, unsigned Depth) {
  Value *A, *B;
  if (match(V, m_Xor(m_Value(A), m_Value(B))))
    return Depth < MaxDepth && assumeNonNegative(A, Depth + 1) &&
           assumeNonNegative(B, Depth + 1);
  std::optional<Polynomial> Form = readPlainOperand(V);
  if (!Form)
    return false;
  std::optional<AtomId> Atom = Form->asAtom();
  bool IsLikely =
      (Atom && findPair(*Atom)) || isDivided(V) ||
      (isa<PHINode>(V) && !L->isLoopInvariant(V)) ||
      any_of(Pairs, [&](const DigitPair &Pair) {
        return Pair.Divisor == *Form || Pair.Dividend.whole() == *Form;
      });
  return IsLikely &&
         require(*Form, 0, maxIntN(V->getType()->getIntegerBitWidth()));
}

std::optional<bool> Digits::decide(Value *Condition, unsigned Depth) {
  MatchedPredicate Predicate;
  Value *A, *B;
  const APInt *Bound;
  bool IfNegative;
  if (match(Condition, m_ICmp(Predicate, m_Value(A), m_APInt(Bound))) &&
      isSignBitCheck(Predicate, *Bound, IfNegative))
    return assumeNonNegative(A, 0) ? std::optional(!IfNegative) : std::nullopt;

  bool IsAnd = match(Condition, m_LogicalAnd(m_Value(A), m_Value(B)));
  bool IsXor = match(Condition, m_Xor(m_Value(A), m_Value(B)));
  if (Depth == MaxDepth ||
      !(IsAnd || IsXor ||
        match(Condition, m_LogicalOr(m_Value(A), m_Value(B)))))
    return std::nullopt;
  std::optional<bool> Left = decide(A, Depth + 1);
  std::optional<bool> Right = decide(B, Depth + 1);
  if (IsXor)
    return Left && Right ? std::optional(*Left != *Right) : std::nullopt;
  if (Left == !IsAnd || Right == !IsAnd)
    return !IsAnd;
  return Left && Right ? Left : std::nullopt;
}

/// \p V, if it is a correction or chooses by one.
std::optional<Polynomial> Digits::readCorrection(Value *V) {
  Value *X;
  unsigned SignBit = V->getType()->getIntegerBitWidth() - 1;
  if (match(V, m_Shr(m_Value(X), m_SpecificInt(SignBit))) ||
      match(V, m_SMin(m_Value(X), m_Zero())))
    return assumeNonNegative(X, 0) ? std::optional<Polynomial>(0)
                                   : std::nullopt;
  if (match(V, m_ZExtOrSExt(m_Value(X))) && X->getType()->isIntegerTy(1))
    return decide(X, 0) == false ? std::optional<Polynomial>(0) : std::nullopt;
  auto *Select = dyn_cast<SelectInst>(V);
  if (!Select || L->isLoopInvariant(V))
    return std::nullopt;
  if (std::optional<bool> Holds = decide(Select->getCondition(), 0))
    return readOperand(Select->getOperand(*Holds ? 1 : 2));
  std::optional<Polynomial> Either = readOperand(Select->getTrueValue());
  return Either == readOperand(Select->getFalseValue()) ? Either : std::nullopt;
}

} // namespace chainfold
