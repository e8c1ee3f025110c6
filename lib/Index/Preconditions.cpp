//===- Preconditions.cpp - Facts that a loop could test first -------------===//

#include "chainfold/Index/Preconditions.h"
#include "chainfold/Index/IndexSimplifier.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"

using namespace llvm;
using namespace chainfold;

/// Runs \p Work with the steps that one root may take of \p Total.
static void workOnRoot(WorkBudget &Total,
                       function_ref<void(WorkBudget &)> Work) {
  if (Total.isSpent())
    return;
  int64_t Allowed = std::min(MaxStepsPerRoot, Total.left());
  WorkBudget Budget(Allowed);
  Work(Budget);
  Total.spend(Allowed - Budget.left());
}

namespace {
class PreconditionFinder {
public:
  PreconditionFinder(IndexReader &Reader,
                     function_ref<bool(Value *)> IsInvariant)
      : Reader(Reader), Algebra(Reader.algebra()), IsInvariant(IsInvariant) {}

  void requirePositive(const Polynomial &P, Value *Source = nullptr);
  void requireNoWraps(const Polynomial &P);

  SmallVector<Precondition> Facts;
  /// Whether some sum or product may wrap.
  bool MetWrap = false;

private:
  Value *findTestable(AtomId Id) const;
  void add(Precondition Fact) {
    if (!is_contained(Facts, Fact))
      Facts.push_back(std::move(Fact));
  }

  IndexReader &Reader;
  IndexAlgebra &Algebra;
  function_ref<bool(Value *)> IsInvariant;
};
} // namespace

Value *PreconditionFinder::findTestable(AtomId Id) const {
  Value *V = Reader.findValue(Id);
  return V && IsInvariant(V) && canFreezeEverywhere(V) ? V : nullptr;
}

/// Prefers the factors of a product to the product, as they say more.
void PreconditionFinder::requirePositive(const Polynomial &P, Value *Source) {
  if (P.size() != 1) {
    if (Source && IsInvariant(Source) && canFreezeEverywhere(Source) &&
        !Algebra.isPositive(P))
      add({Precondition::Positive, {Source}});
    return;
  }
  for (AtomId Id : reverse(P.terms()[0].Atoms)) {
    const Atom &A = Algebra.atom(Id);
    if (Algebra.isPositive(Polynomial::atom(Id)))
      continue;
    if (A.Kind == Atom::Wrapped && A.Operand.size() == 1 &&
        A.Operand.terms()[0].Atoms.size() > 1)
      requirePositive(A.Operand);
    else if (Value *V = findTestable(Id))
      add({Precondition::Positive, {V}});
  }
}

void PreconditionFinder::requireNoWraps(const Polynomial &P) {
  for (AtomId Id : P.atoms()) {
    const Atom &A = Algebra.atom(Id);
    if (A.Kind != Atom::Wrapped || A.Operand.asAtom())
      continue;
    // Only a value that has been read can be found as the extent in a bound.
    if (!std::exchange(MetWrap, true))
      for (Value *V : Reader.expression().values())
        if (hasIndexType(V) && IsInvariant(V))
          Reader.exact(V, A.Signed);
    Polynomial Bound = Algebra.boundFromAbove(
        A.Operand, [&](AtomId Extent) { return findTestable(Extent); });
    if (Bound.constantTerm() < 0)
      Bound += -Bound.constantTerm();
    if (Bound.size() != 1 || Bound.terms()[0].Coefficient < 0 ||
        Bound.terms()[0].Coefficient > Interval::ofType(A.Width, true).High)
      continue;
    const Term &Product = Bound.terms()[0];
    Precondition Fact{A.Signed ? Precondition::SignedProductFits
                               : Precondition::UnsignedProductFits,
                      {}};
    for (AtomId Factor : reverse(Product.Atoms))
      Fact.Operands.push_back(findTestable(Factor));
    if (Product.isConstant() || any_of(Fact.Operands, [&](Value *V) {
          return !V || widthOf(V) != A.Width;
        }))
      continue;
    if (Product.Coefficient > 1)
      Fact.Operands.push_back(ConstantInt::get(Fact.Operands[0]->getType(),
                                               uint64_t(Product.Coefficient)));
    if (Fact.Operands.size() > 1)
      add(std::move(Fact));
  }
}

SmallVector<Precondition>
chainfold::findPreconditions(IndexContext &Context,
                             function_ref<bool(Value *)> IsInvariant) {
  IndexReader &Reader = Context.Reader;
  PreconditionFinder Finder(Reader, IsInvariant);
  for (Value *V : reverse(Context.Expression.values())) {
    if (!isDivision(V) || !Context.Expression.looksInto(V))
      continue;
    auto *I = cast<Instruction>(V);
    bool Signed = isSignedDivision(I);
    Polynomial Divisor = Reader.exact(I->getOperand(1), Signed);
    if (Signed)
      Finder.requirePositive(Divisor, I->getOperand(1));
    Finder.requireNoWraps(Divisor);
    Finder.requireNoWraps(Reader.exact(I->getOperand(0), Signed));
  }
  // A flat loop's bound limits the top digit only if it is a true product.
  if (Finder.MetWrap)
    for (Value *V : Context.Expression.values())
      if (isa<MulOperator>(V) && Context.Expression.looksInto(V) &&
          IsInvariant(V) && any_of(V->users(), IsaPred<ICmpInst>))
        Finder.requireNoWraps(Reader.exact(V, false));
  return std::move(Finder.Facts);
}

static void suppose(ArrayRef<Precondition> Facts, IndexReader &Reader) {
  for (const Precondition &Fact : Facts) {
    bool Signed = Fact.Kind != Precondition::UnsignedProductFits;
    Polynomial Product = 1;
    for (Value *Operand : Fact.Operands)
      Product = Product * Reader.exact(Operand, Signed);
    if (Fact.Kind == Precondition::Positive)
      Reader.algebra().assumeNonNegative(Product - 1);
    else
      Reader.algebra().assumeFits(
          Product, Interval::ofType(widthOf(Fact.Operands[0]), Signed));
    Reader.forget();
  }
}

bool chainfold::wouldSimplify(Instruction &Root, ArrayRef<Precondition> Facts,
                              IndexAnalyses &Analyses, WorkBudget &Total) {
  bool Simplifies = false;
  workOnRoot(Total, [&](WorkBudget &Budget) {
    IndexContext Context(Root, IndexContext::RootIsNotPoison, Analyses, Budget,
                         IndexExpression::MaxInstructions,
                         [&](IndexReader &Reader) { suppose(Facts, Reader); });
    std::optional<IndexPlan> Plan = findBestPlan(Context, {});
    Simplifies = Plan && estimateGain(*Plan, Context).DigitTime > 0;
  });
  return Simplifies;
}

LoopPreconditions chainfold::findPreconditions(Loop &L,
                                               IndexAnalyses &Analyses) {
  SmallVector<Instruction *> Roots = findRoots(L.getBlocks(), {});
  LoopPreconditions Result;
  // Half is for finding the facts, and half for trying them.
  WorkBudget Finding(getStepsInVain(Roots.size()) / 2), Trying = Finding;
  for (Instruction *Root : Roots)
    workOnRoot(Finding, [&](WorkBudget &Budget) {
      IndexContext Context(*Root, IndexContext::RootIsNotPoison, Analyses,
                           Budget);
      for (Precondition &Fact : findPreconditions(
               Context, [&](Value *V) { return L.isLoopInvariant(V); }))
        if (!is_contained(Result.Facts, Fact))
          Result.Facts.push_back(std::move(Fact));
    });
  // A product is read best once those among its factors are known to be exact.
  std::stable_partition(Result.Facts.begin(), Result.Facts.end(),
                        [](const Precondition &Fact) {
                          return none_of(Fact.Operands, IsaPred<MulOperator>);
                        });
  Result.Simplifies =
      !Result.Facts.empty() && any_of(Roots, [&](Instruction *Root) {
        return wouldSimplify(*Root, Result.Facts, Analyses, Trying);
      });
  return Result;
}

Value *chainfold::emitTest(ArrayRef<Precondition> Facts,
                           IRBuilderBase &Builder) {
  SmallDenseMap<Value *, Value *> Frozen;
  auto Freeze = [&](Value *V) {
    Value *&Safe = Frozen[V];
    if (!Safe)
      Safe = isGuaranteedNotToBeUndefOrPoison(V) ? V : freezeEverywhere(V);
    return Safe;
  };
  Value *All = nullptr;
  auto Require = [&](Value *Test) {
    All = All ? Builder.CreateAnd(All, Test) : Test;
  };
  for (const Precondition &Fact : Facts) {
    Value *Product = Freeze(Fact.Operands[0]);
    if (Fact.Kind == Precondition::Positive)
      Require(Builder.CreateICmpSGT(
          Product, Constant::getNullValue(Product->getType())));
    for (auto [Index, Factor] : enumerate(drop_begin(Fact.Operands))) {
      Value *Checked = Builder.CreateBinaryIntrinsic(
          Fact.Kind == Precondition::SignedProductFits
              ? Intrinsic::smul_with_overflow
              : Intrinsic::umul_with_overflow,
          Product, Freeze(Factor));
      Require(Builder.CreateNot(Builder.CreateExtractValue(Checked, 1)));
      if (Index + 2 < Fact.Operands.size())
        Product = Builder.CreateExtractValue(Checked, 0);
    }
  }
  return All ? All : Builder.getTrue();
}
