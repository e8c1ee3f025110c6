//===- Replacements.cpp - What a plan replaces, and on what condition -----===//
//
// Digits are replaced in every spelling, as are sign corrections and subscripts
// that may wrap. Each replacement brings the range checks that make it exact.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace chainfold {

/// A digit plus a constant below this is a coordinate.
constexpr int MaxCoordinateOffset = 1024;

bool LoopPlan::fitsSigned(AtomId Atom, const Type *Ty) const {
  return any_of(Replaced, [&](const Replacement &Each) {
    return Each.IsSignedCoordinate && Each.Old->getType() == Ty &&
           Each.Form.mentions(Atom);
  });
}

/// Puts q * d + r for each dividend that occurs beside other digits. What is
/// left varies independently, so that its range is the sum of their ranges.
Polynomial LoopPlan::separate(Polynomial P) const {
  for (const DigitPair *Pair : Pairs) {
    const auto &[Base, Scale, Offset] = Pair->Dividend;
    if (Scale != 1 || Index.getMovingAtoms(P).size() < 2)
      continue;
    auto [Times, Rest] = P.divide(Polynomial::atom(Base));
    Polynomial Other =
        Rest + Times * (Polynomial::atom(Pair->Quotient) * Pair->Divisor +
                        Polynomial::atom(Pair->Remainder) - Offset);
    if (Index.isLinear(Other))
      P = Other;
  }
  return P;
}

void LoopPlan::addCheck(RangeCheck Check,
                        SmallVectorImpl<RangeCheck> &To) const {
  // A digit is no larger than the index that it is a digit of.
  std::optional<AtomId> Atom = Check.Index.asAtom();
  const DigitPair *Pair = Atom ? Index.findPair(*Atom) : nullptr;
  if (is_contained(Pairs, Pair) && Check.Low <= 0 &&
      Check.High >=
          getIndexLimit(Pair->Origin->getType()->getIntegerBitWidth()))
    return;
  Check.Index = separate(Check.Index);
  for (RangeCheck &Known : To)
    if (Known.Index == Check.Index) {
      Known.Low = std::max(Known.Low, Check.Low);
      Known.High = std::min(Known.High, Check.High);
      return;
    }
  To.push_back(std::move(Check));
}

bool LoopPlan::isReplaced(const Instruction *I) const {
  return any_of(Replaced,
                [&](const Replacement &Each) { return Each.Old == I; });
}

bool LoopPlan::isTakenOut(const Polynomial &Form) const {
  return all_of(Form.atoms(), [&](AtomId Atom) {
    const DigitPair *Pair = Index.findPair(Atom);
    return !Pair || is_contained(Pairs, Pair);
  });
}

/// Whether LLVM has no promise that the narrow arithmetic under the extension
/// \p I does not wrap, and so cannot see how the result moves.
bool LoopPlan::mayWrap(Instruction &I) const {
  if (!isa<CastInst>(I))
    return true;
  bool Signed = isa<SExtInst>(I) || I.hasNonNeg();
  SmallSetVector<Value *, 16> Narrow;
  Narrow.insert(I.getOperand(0));
  for (size_t Next = 0; Next < Narrow.size(); ++Next) {
    auto *Step = dyn_cast<Instruction>(Narrow[Next]);
    if (!Step || !L.contains(Step) ||
        !isa<OverflowingBinaryOperator, TruncInst>(Step) || isReplaced(Step))
      continue;
    if (!(Signed && Step->hasNoSignedWrap()) &&
        !(isa<ZExtInst>(I) && Step->hasNoUnsignedWrap()))
      return true;
    Narrow.insert(Step->value_op_begin(), Step->value_op_end());
  }
  return false;
}

/// Whether \p I widens a subscript that every iteration uses. Only then is it
/// likely to be in range in all of them.
bool LoopPlan::isWidenedSubscript(Instruction &I, const Polynomial &Form,
                                  const DominatorTree &DT) const {
  if (!isa<SExtInst, ZExtInst>(I) && !isDivisionLike(I))
    return false;
  // From a start in mid-run, the lower bound is too low to show it is unsigned.
  bool Signed = isa<SExtInst>(I) || I.getOpcode() == Instruction::AShr;
  if (!Signed && separate(Form) != Form &&
      !Pairs.front()->Dividend.Offset.asConstant())
    return false;
  return any_of(I.users(), [&](User *Address) {
    return isa<GetElementPtrInst>(Address) &&
           any_of(Address->users(), [&](User *U) {
             auto *Access = cast<Instruction>(U);
             return L.contains(Access) &&
                    DT.dominates(Access->getParent(), L.getLoopLatch());
           });
  });
}

bool LoopPlan::collectReplacements(const DominatorTree &DT) {
  SmallVector<Instruction *> Needed;
  for (const DigitPair *Pair : Pairs)
    Needed.push_back(Pair->Origin);
  for (const auto &[I, Reading] : Index.readings()) {
    const Polynomial &Form = Reading.Form;
    if (!isTakenOut(Form))
      continue;
    std::optional<AtomId> Atom = (Form - Form.constantTerm()).asAtom();
    bool IsCoordinate = Atom && Index.findPair(*Atom) &&
                        magnitude(Form.constantTerm()) < MaxCoordinateOffset;
    bool IsDigit =
        isDivisionLike(*I) && Form.size() == 1 && mentionsDigit(Form);
    if (!IsCoordinate && !IsDigit && !Reading.IsCorrection &&
        !(isWidenedSubscript(*I, Form, DT) && mayWrap(*I)))
      continue;
    unsigned Width = I->getType()->getIntegerBitWidth();
    Replaced.push_back({I, separate(Form), IsCoordinate && Width >= 32});
    Needed.push_back(I);
    if (Replaced.back().IsSignedCoordinate)
      for (const Polynomial &P : {Form, Polynomial::atom(*Atom)})
        addCheck({P, minIntN(Width), maxIntN(Width)}, Checks);
  }
  return addChecks(std::move(Needed));
}

bool LoopPlan::readStores() {
  SmallVector<Instruction *> Subscripts;
  for (StoreInst *Store : Loads->stores()) {
    auto Address = Index.readPointer(Store->getPointerOperand(), Subscripts);
    if (!Address)
      return false;
    StoreAddresses.push_back(separate(*Address));
  }
  return addChecks(std::move(Subscripts));
}

/// Collects what the readings of \p Needed rest on.
bool LoopPlan::addChecks(SmallVector<Instruction *> Needed) {
  uint64_t Width = WorkTy ? WorkTy->getBitWidth() : 32;
  if (LastIteration && LastIteration->getType()->getScalarSizeInBits() > 32)
    Width = 64;
  SmallPtrSet<Instruction *, 16> Seen;
  while (!Needed.empty()) {
    Instruction *I = Needed.pop_back_val();
    if (!L.contains(I) || !Seen.insert(I).second)
      continue;
    // Tests of signs have no reading, but what they test has.
    if (isa<BinaryOperator, CastInst, CmpInst, SelectInst, FreezeInst,
            IntrinsicInst>(I))
      for (Value *Operand : I->operands())
        if (auto *Definition = dyn_cast<Instruction>(Operand))
          Needed.push_back(Definition);
    const auto *Found = Index.readings().find(I);
    if (Found == Index.readings().end())
      continue;
    const Digits::Reading &Reading = Found->second;
    for (const RangeCheck &Check : Reading.Checks)
      addCheck(Check, Checks);
    if (I->getType()->getIntegerBitWidth() > 32)
      Width = 64;
    // All users of a freeze must see the value that the digits stand for.
    if (!isa<FreezeInst>(I))
      continue;
    if (!isTakenOut(Reading.Form))
      return false;
    if (!isReplaced(I))
      Replaced.push_back({I, Reading.Form});
  }
  WorkTy = Type::getIntNTy(L.getHeader()->getContext(), Width);
  return true;
}

bool LoopPlan::mentionsDigit(const Polynomial &Form) const {
  return any_of(Form.atoms(), [&](AtomId A) { return Index.findPair(A); });
}

/// Whether an effect or a result of the loop depends on a digit, once the
/// replacements are made.
bool LoopPlan::usesDigits() const {
  SmallSetVector<Value *, 32> Tainted;
  SmallPtrSet<const Value *, 8> Clean;
  for (const Replacement &Each : Replaced)
    if (mentionsDigit(Each.Form))
      Tainted.insert(Each.Old);
    else
      Clean.insert(Each.Old);
  for (size_t Next = 0; Next < Tainted.size(); ++Next)
    for (User *U : Tainted[Next]->users()) {
      auto *I = cast<Instruction>(U);
      if (!L.contains(I) || I->isTerminator() || I->mayHaveSideEffects())
        return true;
      if (!Clean.contains(I))
        Tainted.insert(I);
    }
  return false;
}

} // namespace chainfold
