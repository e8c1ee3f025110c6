//===- IndexRemarks.cpp - Naming the fact that a fold lacks ---------------===//

#include "chainfold/Index/IndexSimplifier.h"
#include "chainfold/Index/Preconditions.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DebugProgramInstruction.h"

using namespace llvm;
using namespace chainfold;

/// The name in the source if there is one, else where to find the value.
static std::string describe(Value *V) {
  if (auto *Constant = dyn_cast<ConstantInt>(V))
    return toString(Constant->getValue(), 10, /*Signed=*/true);
  if (auto *Local = LocalAsMetadata::getIfExists(V))
    for (DbgVariableRecord *Record : Local->getAllDbgVariableRecordUsers())
      if (!Record->getExpression()->isComplex() &&
          !Record->getVariable()->getName().empty())
        return Record->getVariable()->getName().str();
  if (isa<FreezeInst>(V))
    return describe(cast<User>(V)->getOperand(0));
  if (V->hasName())
    return V->getName().str();
  if (auto *Parameter = dyn_cast<Argument>(V))
    return "<argument " + utostr(Parameter->getArgNo() + 1) + ">";
  auto *I = dyn_cast<Instruction>(V);
  std::string Text = !I                ? "<constant"
                     : isa<PHINode>(I) ? "<variable"
                                       : std::string("<") + I->getOpcodeName();
  if (I && I->getDebugLoc() && I->getDebugLoc().getLine())
    Text += " at " + utostr(I->getDebugLoc().getLine()) + ":" +
            utostr(I->getDebugLoc().getCol());
  return Text + ">";
}

static std::string describe(const Polynomial &P, IndexReader &Reader,
                            unsigned Depth = 0) {
  constexpr unsigned MaxDepth = 3;
  auto Operand = [&](const Polynomial &Part) {
    std::string Text = describe(Part, Reader, Depth + 1);
    return Part.asAtom() || Part.asConstant() ? Text : "(" + Text + ")";
  };
  return P.str([&](AtomId Id) -> std::string {
    const Atom &A = Reader.algebra().atom(Id);
    if (IndexReader::Leaf Leaf = Reader.leaf(Id); Leaf.Source)
      return Leaf.IsPowerOfTwo ? "(1 << " + describe(Leaf.Source) + ")"
                               : describe(Leaf.Source);
    if (A.Kind == Atom::Wrapped)
      return Operand(A.Operand);
    if (Depth >= MaxDepth)
      return "...";
    return "(" + Operand(A.Operand) +
           (A.Kind == Atom::Quotient ? " / " : " % ") + Operand(A.Divisor) +
           ")";
  });
}

static std::string describe(const Precondition &Fact) {
  std::string Product =
      join(map_range(Fact.Operands, [](Value *V) { return describe(V); }), "*");
  return Product +
         (Fact.Kind == Precondition::Positive ? " > 0" : " not to wrap");
}

/// What keeps (d*q + r)/d from being q.
static std::string explainDivision(Instruction &I, IndexReader &Reader) {
  IndexAlgebra &Algebra = Reader.algebra();
  bool Signed = isSignedDivision(&I);
  Polynomial Divisor = Algebra.shorten(Reader.exact(I.getOperand(1), Signed));
  Polynomial Dividend = Algebra.shorten(Reader.exact(I.getOperand(0), Signed));
  SmallVector<std::string> Facts;
  if (const Atom *A = Algebra.asAtom(Dividend); A && A->Kind == Atom::Wrapped) {
    Dividend = A->Operand;
    Facts.push_back(describe(Dividend, Reader) + " not to wrap");
  }
  auto [Whole, Rest] = Dividend.divide(Divisor);
  if (Whole.asConstant())
    return "";
  if (!Rest.asConstant()) {
    if (Signed && !Algebra.isNonNegative(Whole))
      Facts.push_back("0 <= " + describe(Whole, Reader));
    if (!Algebra.isNonNegative(Rest))
      Facts.push_back("0 <= " + describe(Rest, Reader));
    if (!Algebra.isPositive(Divisor - Rest))
      Facts.push_back(describe(Rest, Reader) + " < " +
                      describe(Divisor, Reader));
  }
  return join(reverse(Facts), " and ");
}

/// The preconditions without which the root would not simplify.
static std::string explainByTrial(IndexContext &Context) {
  SmallVector<Precondition> Facts =
      findPreconditions(Context, [](Value *) { return true; });
  WorkBudget Total(getStepsInVain(0));
  auto Suffice = [&](ArrayRef<Precondition> Some) {
    return !Some.empty() &&
           wouldSimplify(Context.Root, Some, Context.Analyses, Total);
  };
  if (!Suffice(Facts))
    return "";
  for (size_t Index = Facts.size(); Index-- > 0;) {
    SmallVector<Precondition> Others = Facts;
    Others.erase(Others.begin() + Index);
    if (Suffice(Others))
      Facts = std::move(Others);
  }
  return join(map_range(Facts, [](auto &Fact) { return describe(Fact); }),
              " and ");
}

std::string chainfold::findMissingFacts(IndexContext &Context) {
  std::string Facts = isDivision(&Context.Root)
                          ? explainDivision(Context.Root, Context.Reader)
                          : "";
  return Facts.empty() ? explainByTrial(Context) : Facts;
}
