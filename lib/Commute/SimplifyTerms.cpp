//===- SimplifyTerms.cpp - Constants and repeats in a tree ----------------===//

#include "chainfold/Commute/Tree.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;
using namespace chainfold::commute;

/// Null for minimum and maximum.
static Constant *getIdentity(const TreeOperation &Op) {
  if (Op.Callee)
    return ConstantExpr::getIntrinsicIdentity(Op.Callee, Op.Ty);
  return ConstantExpr::getBinOpIdentity(Op.Opcode, Op.Ty,
                                        /*AllowRHSConstant=*/false,
                                        /*NSZ=*/true);
}

static Constant *getAbsorber(const TreeOperation &Op) {
  if (!Op.Ty->isIntOrIntVectorTy())
    return nullptr;
  return Op.Callee ? MinMaxIntrinsic::getSaturationPoint(Op.Callee, Op.Ty)
                   : ConstantExpr::getBinOpAbsorber(Op.Opcode, Op.Ty);
}

/// Whether \p V is a number, or a vector of nothing but numbers.
static bool isLiteral(Value *V) {
  if (auto *Vector = dyn_cast_or_null<ConstantVector>(V))
    return all_of(Vector->operands(), IsaPred<ConstantInt, ConstantFP>);
  return isa_and_nonnull<ConstantInt, ConstantFP, ConstantDataVector,
                         ConstantAggregateZero>(V);
}

static Constant *negate(const Tree &T, Constant *C) {
  if (T.Op.Opcode == Instruction::Add)
    return ConstantExpr::getNeg(C);
  return ConstantFoldUnaryOpOperand(Instruction::FNeg, C,
                                    T.getRoot()->getDataLayout());
}

/// Null if the result is not a literal, or if it overflows or underflows where
/// the written order might not.
static Constant *fold(const Tree &T, Constant *A, Constant *B) {
  Instruction *Root = T.getRoot();
  Constant *Result;
  if (auto *Call = dyn_cast<CallInst>(Root))
    Result = ConstantFoldCall(Call, Call->getCalledFunction(), {A, B});
  else if (T.Op.Ty->isIntOrIntVectorTy())
    Result =
        ConstantFoldBinaryOpOperands(T.Op.Opcode, A, B, Root->getDataLayout());
  else
    Result = ConstantFoldFPInstOperands(T.Op.Opcode, A, B,
                                        Root->getDataLayout(), Root);
  if (!isLiteral(Result) ||
      (T.Op.Opcode == Instruction::FAdd && !match(Result, m_Finite())) ||
      (T.Op.Opcode == Instruction::FMul && !Result->isNormalFP()))
    return nullptr;
  return Result;
}

static void foldConstants(Tree &T, const ValueOrder &Order) {
  SmallVector<Term *, 4> Literals;
  for (Term &Each : T.Terms) {
    if (Each.IsNegated && isLiteral(Each.V))
      if (Constant *Negated = negate(T, cast<Constant>(Each.V));
          isLiteral(Negated))
        Each = {Negated};
    if (!Each.IsNegated && isLiteral(Each.V))
      Literals.push_back(&Each);
  }
  if (Literals.empty())
    return;

  // The result stays nearest the root. Rounding depends on the order of
  // folding.
  Term &Kept = *Literals.front();
  if (T.Op.Ty->isFPOrFPVectorTy())
    sort(Literals, [&](Term *A, Term *B) { return Order.less()(A->V, B->V); });
  auto *Total = cast<Constant>(Literals.front()->V);
  for (Term *Each : drop_begin(Literals))
    if (!(Total = fold(T, Total, cast<Constant>(Each->V))))
      return;

  for (Term *Each : Literals)
    *Each = {};
  if (Total == getAbsorber(T.Op))
    std::fill(T.Terms.begin(), T.Terms.end(), Term());
  if (Total != getIdentity(T.Op) &&
      !(T.Op.isSum() && match(Total, m_AnyZeroFP())))
    Kept = {Total};
}

/// x - x and x ^ x vanish; x & x, x | x, min(x, x) and max(x, x) are x.
static void dropRepeats(Tree &T) {
  unsigned Opcode = T.Op.Opcode;
  // A floating-point x - x is not zero if x is infinite.
  if (Opcode == Instruction::Mul || Opcode == Instruction::FMul ||
      Opcode == Instruction::FAdd)
    return;
  SmallVector<Term *, 8> Sorted;
  for (Term &Each : T.Terms)
    if (Each.V)
      Sorted.push_back(&Each);
  sort(Sorted, [](Term *A, Term *B) {
    return std::pair(A->V, A) < std::pair(B->V, B);
  });

  SmallVector<Term *, 8> Kept;
  for (Term *Each : Sorted) {
    bool IsRepeat = !Kept.empty() && Kept.back()->V == Each->V;
    if (!IsRepeat || (T.Op.isSum() && *Kept.back() == *Each)) {
      Kept.push_back(Each);
      continue;
    }
    *Each = {};
    if (T.Op.isSum() || Opcode == Instruction::Xor)
      *Kept.pop_back_val() = {};
  }
}

void commute::simplifyTerms(Tree &T, const ValueOrder &Order) {
  foldConstants(T, Order);
  dropRepeats(T);
  if (none_of(T.Terms, [](Term Each) { return Each.V && !Each.IsNegated; }))
    *find_if(T.Terms, [](Term Each) { return !Each.V; }) = {getIdentity(T.Op)};
}
