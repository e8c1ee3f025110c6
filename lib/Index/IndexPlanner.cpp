//===- IndexPlanner.cpp - Plans for integers, addresses and comparisons ---===//

#include "chainfold/Index/IndexRoots.h"
#include "chainfold/Index/PlanBuilder.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// A chain of address computations as a base and a number of bytes.
struct Address {
  Value *Base;
  Polynomial Offset, ExactOffset;
  bool IsInBounds = true;
};

class Planner {
public:
  Planner(IndexContext &Context, function_ref<bool(IndexPlan)> Consider)
      : Context(Context), Reader(Context.Reader), Algebra(Reader.algebra()),
        Builder(Context), Consider(Consider) {}

  void proposeInteger();
  void proposeAddress(GetElementPtrInst &GEP);
  void proposeComparison();

private:
  void proposeSpellings(const Polynomial &P, unsigned Width,
                        function_ref<unsigned(const Polynomial &)> Write);
  void propose(function_ref<unsigned()> Write);
  Address readAddress(GetElementPtrInst &Last, unsigned Width);
  unsigned writeAddress(const Address &Chain, const Polynomial &Offset,
                        unsigned Width);
  unsigned writeComparison(const Condition &C, unsigned Width);

  IndexContext &Context;
  IndexReader &Reader;
  IndexAlgebra &Algebra;
  PlanBuilder Builder;
  function_ref<bool(IndexPlan)> Consider;
  bool IsDone = false;
};
} // namespace

void Planner::propose(function_ref<unsigned()> Write) {
  for (bool Reuses : {false, true}) {
    if (IsDone || Algebra.budget().isSpent())
      return;
    std::optional<IndexPlan> Plan = Builder.build(Reuses, Write);
    IsDone = Plan && Consider(std::move(*Plan));
  }
}

void Planner::proposeSpellings(
    const Polynomial &P, unsigned Width,
    function_ref<unsigned(const Polynomial &)> Write) {
  Polynomial Short = Algebra.reduce(P, Width);
  Polynomial Digits = Algebra.recompose(Algebra.normalize(P, Width), Width);
  // A remainder that is spelt as a difference no longer shows its range.
  if (!Digits.isTooLarge() && Digits != Short &&
      (Digits.size() < 2 ||
       Digits.countSubtracted() <= Short.countSubtracted()))
    propose([&] { return Write(Digits); });
  if (!Short.isTooLarge())
    propose([&] { return Write(Short); });
}

void Planner::proposeInteger() {
  unsigned Width = widthOf(&Context.Root);
  proposeSpellings(
      Reader.congruent(&Context.Root), Width,
      [&](const Polynomial &P) { return Builder.write(P, Width); });
}

/// Whether an index of \p GEP might cancel against a later one.
static bool followsDigit(const IndexExpression &Expression, User &GEP) {
  SmallSetVector<Value *, 16> Seen(std::next(GEP.op_begin()), GEP.op_end());
  for (size_t Next = 0; Next < Seen.size(); ++Next) {
    if (takesDigit(Seen[Next]))
      return true;
    if (Expression.looksInto(Seen[Next]))
      for (Value *Operand : indexOperands(Seen[Next]))
        Seen.insert(Operand);
  }
  return false;
}

Address Planner::readAddress(GetElementPtrInst &Last, unsigned Width) {
  SmallVector<GetElementPtrInst *> Links;
  size_t Wanted = 1;
  for (Value *V = &Last; Context.Expression.looksInto(V);
       V = Links.back()->getPointerOperand()) {
    Links.push_back(cast<GetElementPtrInst>(V));
    if (followsDigit(Context.Expression, *Links.back()))
      Wanted = Links.size();
  }
  Wanted = std::max<size_t>(Wanted, countLinksOnOneVariable(Last));
  Links.truncate(std::min(Wanted, Links.size()));

  const DataLayout &DL = Last.getDataLayout();
  Address Chain{Links.back()->getPointerOperand(), 0, 0};
  for (GetElementPtrInst *Link : reverse(Links)) {
    Chain.IsInBounds &= Link->isInBounds();
    for (auto Step = gep_type_begin(Link); Step != gep_type_end(Link); ++Step) {
      Value *Index = Step.getOperand();
      if (StructType *Struct = Step.getStructTypeOrNull()) {
        Integer Bytes = uint64_t(DL.getStructLayout(Struct)->getElementOffset(
            cast<ConstantInt>(Index)->getZExtValue()));
        Chain.Offset += Bytes;
        Chain.ExactOffset += Bytes;
        continue;
      }
      Integer Stride = uint64_t(Step.getSequentialElementStride(DL));
      Polynomial Exact = Reader.exact(Index, true);
      Chain.ExactOffset += Exact * Stride;
      Chain.Offset +=
          (widthOf(Index) < Width ? Exact : Reader.congruent(Index)) * Stride;
    }
  }
  return Chain;
}

unsigned Planner::writeAddress(const Address &Chain, const Polynomial &Offset,
                               unsigned Width) {
  Integer Size = 0;
  for (const Term &T : Offset.terms())
    if (!T.isConstant())
      Size = greatestCommonDivisor(Size, T.Coefficient);
  if (!Size || Size >= powerOfTwo(std::min(Width - 1, 32U)))
    Size = 1;
  Type *Byte = Type::getInt8Ty(Context.Root.getContext());
  Type *Element = cast<GetElementPtrInst>(Context.Root).getResultElementType();
  if (!Element->isSized() || Context.Root.getDataLayout().getTypeAllocSize(
                                 Element) != TypeSize::getFixed(Size))
    Element = Size == 1 ? Byte : ArrayType::get(Byte, Size);

  auto [Index, Bytes] = Offset.divide(Size);
  unsigned Pointer = Builder.addExisting(Chain.Base);
  auto Advance = [&](const Polynomial &By, Type *Unit, bool IsInBounds) {
    if (By.isZero())
      return;
    Pointer = Builder.addStep(Instruction::GetElementPtr,
                              {Pointer, Builder.write(By, Width)}, 0, 0);
    Builder.step(Pointer).ElementType = Unit;
    Builder.step(Pointer).IsInBounds = IsInBounds;
  };
  // An index that is only congruent may be scaled with a wrap.
  Advance(Index, Element,
          Chain.IsInBounds && Bytes.isZero() &&
              Algebra.areEqual(Offset, Chain.ExactOffset));
  Advance(Bytes, Byte, false);
  return Pointer;
}

void Planner::proposeAddress(GetElementPtrInst &GEP) {
  unsigned Width = GEP.getDataLayout().getIndexTypeSizeInBits(GEP.getType());
  Address Chain = readAddress(GEP, Width);
  proposeSpellings(Chain.Offset, Width, [&](const Polynomial &Offset) {
    return writeAddress(Chain, Offset, Width);
  });
}

unsigned Planner::writeComparison(const Condition &C, unsigned Width) {
  bool IsOrdered = C.Test == Condition::NonNegative;
  bool IsStrict = IsOrdered && C.Subject.constantTerm() < 0;
  Polynomial Difference = C.Subject + Integer(IsStrict), Left;
  for (const Term &T : Difference.terms())
    if (T.Coefficient > 0)
      Left += T;
  Polynomial Right = Left - Difference;

  auto BothFit = [&](bool Signed) {
    Interval Type = Interval::ofType(Width, Signed);
    return Algebra.fits(Left, Type) && Algebra.fits(Right, Type);
  };
  CmpInst::Predicate Predicate =
      IsStrict ? CmpInst::ICMP_UGT : CmpInst::ICMP_UGE;
  // Congruence shows equality only if the two sides are less than 2^Width
  // apart.
  if (!IsOrdered &&
      !Algebra.fits(Difference, {1 - powerOfTwo(Width), powerOfTwo(Width) - 1}))
    return Builder.fail(1);
  if (!IsOrdered)
    Predicate = C.Test == Condition::Zero ? CmpInst::ICMP_EQ : CmpInst::ICMP_NE;
  else if (BothFit(true))
    Predicate = ICmpInst::getSignedPredicate(Predicate);
  else if (!BothFit(false))
    return Builder.fail(1);
  unsigned First = Builder.write(Left, Width);
  unsigned Step = Builder.addStep(Instruction::ICmp,
                                  {First, Builder.write(Right, Width)}, 0, 0);
  Builder.step(Step).Predicate = Predicate;
  return Step;
}

void Planner::proposeComparison() {
  std::optional<Condition> C = Reader.condition(&Context.Root);
  if (!C || C->Subject.isTooLarge())
    return;
  if (std::optional<bool> Holds = Algebra.decide(*C))
    return propose([&] { return Builder.addConstant(*Holds, 1); });
  const auto *First = find_if(Context.Expression.values(), [](Value *V) {
    return hasIndexType(V) && widthOf(V) > 1;
  });
  if (First == Context.Expression.values().end())
    return;
  unsigned Width = widthOf(*First);
  propose([&] { return writeComparison(*C, Width); });
  if (std::optional<Condition> Cleared = Algebra.clearQuotient(*C))
    propose([&] { return writeComparison(*Cleared, Width); });
}

void chainfold::proposePlans(IndexContext &Context,
                             function_ref<bool(IndexPlan)> Consider) {
  Planner Plans(Context, Consider);
  if (auto *GEP = dyn_cast<GetElementPtrInst>(&Context.Root))
    Plans.proposeAddress(*GEP);
  else if (widthOf(&Context.Root) == 1)
    Plans.proposeComparison();
  else
    Plans.proposeInteger();
}
