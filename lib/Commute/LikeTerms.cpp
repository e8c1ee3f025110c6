//===- LikeTerms.cpp - Sums of integers as linear forms -------------------===//
//
// A sum is read through its multiples by constants, as coefficients of values:
//
//   x * 5003 - (x + y) * 1201  becomes  x * 3802 - y * 1201
//
// That is exact modulo 2^width. Each value is then used once, so nothing is
// lost on undef, and no flag is kept.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/Rewrites.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;
using namespace chainfold::commute;

namespace {
struct Cost {
  unsigned Operations = 0, Multiplications = 0;

  void addScaling(const APInt &Scale) {
    Operations += !Scale.isOne();
    Multiplications += !Scale.isPowerOf2();
  }
  bool beats(Cost Other) const {
    return Operations < Other.Operations &&
           Multiplications <= Other.Multiplications;
  }
};

struct LinearForm {
  SmallMapVector<Value *, APInt, 8> Coefficients;
  APInt Offset;
  /// The instructions that only this sum uses, the root first.
  SmallVector<Instruction *, 8> Nodes;
  Cost Written;
  bool HasLikeTerms = false;
};

/// Scale * (the sum of Terms), perhaps negated.
struct Group {
  APInt Scale;
  SmallVector<Term, 2> Terms;
};
} // namespace

/// For \p V = X * C or X << C, the factor by which X grows.
static std::optional<APInt> getScale(const Value *V) {
  const APInt *C;
  if (match(V, m_Mul(m_Value(), m_APInt(C))))
    return *C;
  return getShiftScale(V);
}

static bool isLinear(const Value *V) {
  const APInt *C;
  return match(V, m_Add(m_Value(), m_Value())) ||
         match(V, m_Sub(m_Value(), m_Value())) || getScale(V) ||
         (match(V, m_Xor(m_Value(), m_APInt(C))) && C->isAllOnes());
}

static std::optional<LinearForm> readForm(Instruction &Root) {
  unsigned Width = Root.getType()->getScalarSizeInBits();
  LinearForm Form;
  Form.Offset = APInt::getZero(Width);
  bool HasOffset = false;
  SmallVector<std::pair<Value *, APInt>, 8> Work = {{&Root, APInt(Width, 1)}};
  while (!Work.empty()) {
    auto [V, Factor] = Work.pop_back_val();
    auto AddOffset = [&](const APInt &Amount) {
      Form.Offset += Amount;
      Form.HasLikeTerms |= HasOffset;
      HasOffset = true;
    };
    auto *I = dyn_cast<Instruction>(V);
    if (const APInt *C; match(V, m_APInt(C))) {
      AddOffset(Factor * *C);
      continue;
    }
    if (I != &Root && !(I && I->hasOneUse() &&
                        I->getParent() == Root.getParent() && isLinear(I))) {
      auto [Entry, IsNew] =
          Form.Coefficients.insert({V, APInt::getZero(Width)});
      Entry->second += Factor;
      Form.HasLikeTerms |= !IsNew;
      continue;
    }
    if (Form.Nodes.size() == 2 * MaxExpandedTerms)
      return std::nullopt;
    Form.Nodes.push_back(I);
    if (std::optional<APInt> Scale = getScale(I)) {
      Form.Written.addScaling(*Scale);
      Work.emplace_back(I->getOperand(0), Factor * *Scale);
      continue;
    }
    ++Form.Written.Operations;
    if (I->getOpcode() == Instruction::Xor) { // ~x is -x - 1.
      AddOffset(-Factor);
      Work.emplace_back(I->getOperand(0), -Factor);
      continue;
    }
    Work.emplace_back(I->getOperand(1),
                      I->getOpcode() == Instruction::Sub ? -Factor : Factor);
    Work.emplace_back(I->getOperand(0), Factor);
  }
  return Form;
}

/// Values whose coefficients differ only in sign are scaled together.
static SmallVector<Group, 4> groupTerms(const LinearForm &Form) {
  SmallVector<Group, 4> Groups;
  for (const auto &[V, Coefficient] : Form.Coefficients) {
    if (Coefficient.isZero())
      continue;
    APInt Scale = Coefficient.abs();
    auto *Found =
        find_if(Groups, [&](const Group &G) { return G.Scale == Scale; });
    if (Found == Groups.end())
      Found = &Groups.emplace_back(Group{Scale, {}});
    Found->Terms.push_back({V, Coefficient != Scale});
  }
  return Groups;
}

static bool isAllNegated(ArrayRef<Group> Groups) {
  return all_of(Groups, [](const Group &G) {
    return all_of(G.Terms, [](Term Each) { return Each.IsNegated; });
  });
}

static Cost measure(ArrayRef<Group> Groups, const APInt &Offset) {
  Cost Total;
  if (Groups.empty())
    return Total;
  for (const Group &G : Groups) {
    Total.addScaling(G.Scale);
    Total.Operations += G.Terms.size();
  }
  Total.Operations -= Offset.isZero() && !isAllNegated(Groups);
  return Total;
}

static Value *write(ArrayRef<Group> Groups, const APInt &Offset,
                    Instruction &Root) {
  IRBuilder<> Builder(&Root);
  auto Add = [&](Term A, Term B) {
    return joinTerms(A, B, [&](bool Subtracts, Value *X, Value *Y) {
      return Subtracts ? Builder.CreateSub(X, Y) : Builder.CreateAdd(X, Y);
    });
  };
  Type *Ty = Root.getType();
  Term Total;
  for (const Group &G : Groups) {
    Term Part;
    for (Term Each : G.Terms)
      Part = Add(Part, Each);
    if (!G.Scale.isPowerOf2())
      Part.V = Builder.CreateMul(Part.V, ConstantInt::get(Ty, G.Scale));
    else if (!G.Scale.isOne())
      Part.V = Builder.CreateShl(Part.V, G.Scale.logBase2());
    Total = Add(Total, Part);
  }
  if (!Offset.isZero() || isAllNegated(Groups))
    Total = Add(Total, {ConstantInt::get(Ty, Offset)});
  return Total.V;
}

static bool mayHaveLikeTerms(const Instruction &Root) {
  return match(&Root, m_CombineOr(m_Add(m_Value(), m_Value()),
                                  m_Sub(m_Value(), m_Value()))) &&
         any_of(Root.operands(),
                [](const Value *V) { return V->hasOneUse() && isLinear(V); });
}

bool commute::collectLikeTerms(CommuteContext &Context) {
  TreeWriter Writer;
  SmallPtrSet<const Instruction *, 16> Replaced;
  std::optional<Timing> Times;
  SmallVector<Instruction *> Roots =
      findIntegerRoots(Context, mayHaveLikeTerms);
  for (Instruction *Root : reverse(Roots)) {
    std::optional<LinearForm> Form =
        Replaced.contains(Root) ? std::nullopt : readForm(*Root);
    if (!Form || !Form->HasLikeTerms)
      continue;
    SmallVector<Group, 4> Groups = groupTerms(*Form);
    Cost Planned = measure(Groups, Form->Offset);
    if (!Planned.beats(Form->Written) || Context.getPinned().contains(*Root) ||
        (Planned.Multiplications &&
         !Context.Surroundings.mayComputeIn(Root->getType())))
      continue;
    // A carried value must not wait for the others that share its scale.
    if (!Times)
      Times.emplace(Context.getLoops());
    auto DelaysRecurrence = [&](const Group &G) {
      return !G.Scale.isOne() && G.Terms.size() > 1 &&
             any_of(G.Terms,
                    [&](Term Each) { return Times->isCarried(Each.V, *Root); });
    };
    if (any_of(Groups, DelaysRecurrence) ||
        !Context.beginRewrite(*Root, "Collected",
                              "collected like terms: operations went from " +
                                  Twine(Form->Written.Operations) + " to " +
                                  Twine(Planned.Operations)))
      continue;
    Writer.replace(*Root, *write(Groups, Form->Offset, *Root));
    Replaced.insert(Form->Nodes.begin(), Form->Nodes.end());
  }
  return !Replaced.empty();
}
