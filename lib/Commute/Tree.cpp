//===- Tree.cpp - Trees of one associative operation ----------------------===//

#include "chainfold/Commute/Tree.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

std::optional<TreeOperation> TreeOperation::of(const Value *V) {
  const auto *I = dyn_cast<Instruction>(V);
  if (!I)
    return std::nullopt;
  TreeOperation Op{I->getOpcode(), Intrinsic::not_intrinsic, I->getType()};
  switch (Op.Opcode) {
  case Instruction::Sub:
    Op.Opcode = Instruction::Add;
    [[fallthrough]];
  case Instruction::Add:
  case Instruction::Mul:
  case Instruction::And:
  case Instruction::Or:
  case Instruction::Xor:
    return Op;
  case Instruction::FSub:
    Op.Opcode = Instruction::FAdd;
    [[fallthrough]];
  case Instruction::FAdd:
  case Instruction::FMul:
    if (I->hasAllowReassoc() && I->hasNoSignedZeros())
      return Op;
    return std::nullopt;
  case Instruction::Call:
    // minnum and maxnum are not associative on a signalling NaN.
    Op.Callee = cast<CallInst>(I)->getIntrinsicID();
    if ((isa<MinMaxIntrinsic>(I) || Op.Callee == Intrinsic::minimum ||
         Op.Callee == Intrinsic::maximum) &&
        isPure(*I))
      return Op;
    return std::nullopt;
  default:
    return std::nullopt;
  }
}

bool TreeOperation::canFuse(const Value *Operand) const {
  const auto *Product = dyn_cast<Instruction>(Operand);
  return isSum() && Product && Product->hasOneUse() &&
         (Product->getOpcode() == Instruction::Mul ||
          Product->getOpcode() == Instruction::FMul);
}

void TreeFlags::add(ArrayRef<Instruction *> Nodes) {
  for (const Instruction *Node : Nodes) {
    // Without unsigned wrap, a part of a sum is at most the whole and at most
    // one term is negative. A zero factor hides the overflow of a product.
    NoUnsignedWrap &=
        Node->getOpcode() == Instruction::Add && Node->hasNoUnsignedWrap();
    NoSignedWrap &= NoUnsignedWrap && Node->hasNoSignedWrap();
    const auto *Or = dyn_cast<PossiblyDisjointInst>(Node);
    IsDisjoint &= Or && Or->isDisjoint();
    if (!isa<FPMathOperator>(Node))
      continue;
    FastMath &= Node->getFastMathFlags();
    // A new partial sum or product can overflow.
    if (Node->isBinaryOp()) {
      FastMath.setNoInfs(false);
      FastMath.setNoNaNs(false);
    }
  }
}

void TreeFlags::setOn(Instruction &Node) const {
  if (isa<FPMathOperator>(Node)) {
    Node.copyFastMathFlags(FastMath);
  } else if (auto *Or = dyn_cast<PossiblyDisjointInst>(&Node)) {
    Or->setIsDisjoint(IsDisjoint);
  } else if (isa<OverflowingBinaryOperator>(Node)) {
    bool IsAdd = Node.getOpcode() == Instruction::Add;
    Node.setHasNoUnsignedWrap(IsAdd && NoUnsignedWrap);
    Node.setHasNoSignedWrap(IsAdd && NoSignedWrap);
  }
}

bool TreeFlags::isExceededBy(const Instruction &Node) const {
  const auto *Call = dyn_cast<CallInst>(&Node);
  if (Node.hasMetadataOtherThanDebugLoc() ||
      (Call && !Call->getAttributes().isEmpty()))
    return true;
  if (isa<FPMathOperator>(Node)) {
    FastMathFlags Common = FastMath;
    Common &= Node.getFastMathFlags();
    return Common != Node.getFastMathFlags();
  }
  if (const auto *Or = dyn_cast<PossiblyDisjointInst>(&Node))
    return Or->isDisjoint() && !IsDisjoint;
  return isa<OverflowingBinaryOperator>(Node) &&
         ((Node.hasNoUnsignedWrap() && !NoUnsignedWrap) ||
          (Node.hasNoSignedWrap() && !NoSignedWrap));
}

void TreeFlags::restrict(ArrayRef<Instruction *> Nodes) const {
  for (Instruction *Node : Nodes) {
    TreeFlags Common = *this;
    Common.add(Node);
    Common.setOn(*Node);
    Node->dropUnknownNonDebugMetadata();
    if (auto *Call = dyn_cast<CallInst>(Node))
      Call->setAttributes({});
  }
}

size_t Tree::countTerms() const {
  return count_if(Terms, [](Term T) { return T.V; });
}

unsigned Tree::replaceTerms(ArrayRef<unsigned> Slots, Term Joined) {
  for (unsigned Slot : Slots)
    Terms[Slot] = {};
  SmallDenseSet<unsigned> Vacant(Slots.begin(), Slots.end());
  Join First = *find_if(Shape, [&](Join J) {
    return Vacant.contains(J.Left) || Vacant.contains(J.Right);
  });
  unsigned Slot = Vacant.contains(First.Left) ? First.Left : First.Right;
  Terms[Slot] = Joined;
  return Slot;
}

bool commute::isNested(const Instruction &I) {
  std::optional<TreeOperation> Op = TreeOperation::of(&I);
  return Op && (TreeOperation::of(I.getOperand(0)) == Op ||
                TreeOperation::of(I.getOperand(1)) == Op);
}

bool commute::isInnerNode(const Instruction &I, const TreeOperation &Op) {
  return I.hasOneUse() && I.user_back()->getParent() == I.getParent() &&
         TreeOperation::of(I.user_back()) == Op;
}

std::optional<APInt> commute::getShiftScale(const Value *V) {
  using namespace PatternMatch;
  const APInt *Amount;
  if (!match(V, m_Shl(m_Value(), m_APInt(Amount))) ||
      Amount->uge(Amount->getBitWidth()))
    return std::nullopt;
  return APInt::getOneBitSet(Amount->getBitWidth(), Amount->getZExtValue());
}

Tree commute::readTree(Instruction &Root, const TreeOperation &Op) {
  Tree T{Op, {}, {}, {&Root}};
  for (size_t Next = 0; Next < T.Nodes.size(); ++Next)
    for (unsigned Side : {0, 1}) {
      auto *I = dyn_cast<Instruction>(T.Nodes[Next]->getOperand(Side));
      if (I && TreeOperation::of(I) == Op && isInnerNode(*I, Op))
        T.Nodes.push_back(I);
    }

  // Node K of this breadth-first list will be join Count - 1 - K.
  const unsigned Count = T.Nodes.size();
  SmallVector<bool, 16> IsNodeNegated = {false};
  for (auto [Index, Node] : enumerate(T.Nodes)) {
    auto Read = [&, Negated = IsNodeNegated[Index]](Value *V, bool Subtracts) {
      unsigned NextNode = IsNodeNegated.size();
      if (NextNode < Count && V == T.Nodes[NextNode]) {
        IsNodeNegated.push_back(Negated != Subtracts);
        return 2 * Count - NextNode;
      }
      T.Terms.push_back({V, Negated != Subtracts});
      return unsigned(T.Terms.size() - 1);
    };
    T.Shape.push_back(
        {Read(Node->getOperand(0), false),
         Read(Node->getOperand(1), Node->getOpcode() != Op.Opcode)});
  }
  std::reverse(T.Nodes.begin(), T.Nodes.end());
  std::reverse(T.Shape.begin(), T.Shape.end());
  return T;
}
