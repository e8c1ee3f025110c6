//===- PlaceConstants.cpp - A constant that costs no operation ------------===//
//
// A constant in a tree of integers takes an operation of its own, unless it
// can be joined to a term for nothing:
//
//   (last - first) + 1  becomes  end - first   if end = last + 1 exists
//   (a ^ (b & -2)) ^ 1  becomes  a ^ (b | 1)   since the term has a constant
//   too
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;
using namespace chainfold::commute;

/// The users of a term are searched only if it has no more than this.
static constexpr unsigned MaxUsers = 32;

namespace {
/// The constant of a tree: one of its terms, or a shift beside a product.
struct Stranded {
  APInt Value;
  std::optional<unsigned> Slot; ///< None for a shift of the root.
  Instruction *Shift = nullptr;
};

/// A function of each bit of a value V: (V & Mask) ^ Flip.
struct BitMap {
  APInt Mask, Flip;

  void apply(unsigned Opcode, const APInt &C) {
    if (Opcode == Instruction::And) {
      Mask &= C, Flip &= C;
    } else if (Opcode == Instruction::Or) {
      Mask &= ~C, Flip |= C;
    } else {
      Flip ^= C;
    }
  }
  /// The one operation and constant that compute the function, if any do.
  std::optional<std::pair<Instruction::BinaryOps, APInt>> spell() const {
    if (Flip.isZero())
      return {{Instruction::And, Mask}};
    if (Mask.isAllOnes())
      return {{Instruction::Xor, Flip}};
    if (Flip == ~Mask)
      return {{Instruction::Or, Flip}};
    return std::nullopt;
  }
};

class ConstantPlacer {
public:
  explicit ConstantPlacer(CommuteContext &Context)
      : Context(Context), Times(Context.getLoops()) {}

  /// Makes the joined term available, and edits the plan of \p T.
  bool place(Tree &T, const Stranded &C);

private:
  Instruction *reuse(const Tree &T, Value &V, const APInt &C);
  Instruction *absorb(const Tree &T, Value &V, const APInt &C);
  bool begin(const Tree &T);

  CommuteContext &Context;
  Timing Times;
  /// Values that an edited tree is about to drop, or to take.
  SmallPtrSet<const Value *, 8> Dropped, Taken;
};
} // namespace

static std::optional<Stranded> findConstant(const Tree &T) {
  const APInt *C;
  for (auto [Slot, Each] : enumerate(T.Terms))
    if (match(Each.V, m_APInt(C)))
      return T.Terms.size() > 2
                 ? std::optional<Stranded>({Each.IsNegated ? -*C : *C, Slot})
                 : std::nullopt;
  if (T.Op.Opcode != Instruction::Mul)
    return std::nullopt;
  Instruction *Root = T.getRoot();
  // Each shift counts for one tree: the one whose root it takes, if any.
  for (auto [Slot, Each] : enumerate(T.Terms))
    if (std::optional<APInt> Scale = getShiftScale(Each.V);
        Scale && Each.V->hasOneUse())
      if (auto *Shift = cast<Instruction>(Each.V);
          Shift->getParent() == Root->getParent() &&
          !(TreeOperation::of(Shift->getOperand(0)) == T.Op))
        return Stranded{*Scale, Slot, Shift};
  if (Root->hasOneUse())
    if (std::optional<APInt> Scale = getShiftScale(Root->user_back()))
      return Stranded{*Scale, std::nullopt, Root->user_back()};
  return std::nullopt;
}

bool ConstantPlacer::begin(const Tree &T) {
  return Context.beginRewrite(*T.getRoot(), "Constant",
                              "joined a constant to a term at no cost");
}

/// Whether \p I, which uses \p V, is V joined to \p C by \p Op.
static bool isJoined(Instruction &I, const TreeOperation &Op, const Value &V,
                     const APInt &C) {
  if (I.getOperand(0) != &V)
    return false;
  if (std::optional<APInt> Scale = getShiftScale(&I))
    return Op.Opcode == Instruction::Mul && Scale == C;
  // An inner node is as likely to move as the constant is.
  return TreeOperation::of(&I) == Op && I.getOpcode() == Op.Opcode &&
         match(I.getOperand(1), m_SpecificInt(C)) && !isInnerNode(I, Op);
}

Instruction *ConstantPlacer::reuse(const Tree &T, Value &V, const APInt &C) {
  Instruction &Root = *T.getRoot();
  if (V.hasNUsesOrMore(MaxUsers + 1) || V.hasOneUse() ||
      Times.isCarried(&V, Root))
    return nullptr;
  for (User *U : V.users()) {
    auto *Joined = cast<Instruction>(U);
    if (Joined->use_empty() || Dropped.contains(Joined) ||
        !isJoined(*Joined, T.Op, V, C) || is_contained(T.Nodes, Joined) ||
        (Joined->hasOneUse() && is_contained(T.Nodes, Joined->user_back())) ||
        !Context.getDominators().dominates(Joined->getParent(),
                                           Root.getParent()))
      continue;
    // It must lose its flags, which addresses and loops have use for.
    if (!Context.IsCanonical && Joined->hasPoisonGeneratingFlags() &&
        (Context.getPinned().contains(*Joined) ||
         any_of(Joined->users(), IsaPred<PHINode, ICmpInst>)))
      continue;
    if (!begin(T))
      return nullptr;
    TreeFlags(T.Nodes).restrict(Joined);
    Joined->dropPoisonGeneratingFlags();
    if (Joined->getParent() == Root.getParent() && Root.comesBefore(Joined))
      Joined->moveBefore(*Root.getParent(), Root.getIterator());
    Taken.insert(Joined);
    return Joined;
  }
  return nullptr;
}

/// The constant \p A joined to \p B, for an operation that is not a call.
static Constant *join(unsigned Opcode, const APInt &A, const APInt &B,
                      Type *Ty) {
  if (Opcode == Instruction::Add || Opcode == Instruction::Mul)
    return ConstantInt::get(Ty, Opcode == Instruction::Add ? A + B : A * B);
  BitMap Bits{APInt::getZero(A.getBitWidth()), A};
  Bits.apply(Opcode, B);
  return ConstantInt::get(Ty, Bits.Flip);
}

/// Returns one instruction, in no block, for \p Old joined to \p C, or null.
static Instruction *createJoined(Instruction &Old, unsigned Opcode,
                                 const APInt &C) {
  Type *Ty = Old.getType();
  const APInt *First, *Second;
  if (match(&Old, m_Select(m_Value(), m_APInt(First), m_APInt(Second))))
    return SelectInst::Create(Old.getOperand(0), join(Opcode, *First, C, Ty),
                              join(Opcode, *Second, C, Ty));
  if (Opcode == Instruction::Mul ||
      !(Old.isBitwiseLogicOp() || Old.getOpcode() == Instruction::Add) ||
      !match(Old.getOperand(1), m_APInt(First)))
    return nullptr;
  // Where one side has only zeros, +, | and ^ agree.
  if (Opcode != Instruction::And &&
      C.isSubsetOf(computeKnownBits(&Old, Old.getDataLayout()).Zero))
    Opcode = Old.isBitwiseLogicOp() ? Instruction::Or : Instruction::Add;
  if (Instruction::isBitwiseLogicOp(Opcode) != Old.isBitwiseLogicOp())
    return nullptr;
  if (Opcode == Instruction::Add)
    return BinaryOperator::CreateAdd(Old.getOperand(0),
                                     join(Opcode, *First, C, Ty));
  BitMap Bits{APInt::getAllOnes(C.getBitWidth()),
              APInt::getZero(C.getBitWidth())};
  Bits.apply(Old.getOpcode(), *First);
  Bits.apply(Opcode, C);
  auto Spelled = Bits.spell();
  return Spelled ? BinaryOperator::Create(Spelled->first, Old.getOperand(0),
                                          ConstantInt::get(Ty, Spelled->second))
                 : nullptr;
}

Instruction *ConstantPlacer::absorb(const Tree &T, Value &V, const APInt &C) {
  auto *Old = dyn_cast<Instruction>(&V);
  if (!Old || !Old->hasOneUse() || T.Op.Callee || Taken.contains(Old))
    return nullptr;
  Instruction *New = createJoined(*Old, T.Op.Opcode, C);
  if (!New)
    return nullptr;
  if (!begin(T)) {
    New->deleteValue();
    return nullptr;
  }
  New->insertInto(Old->getParent(), Old->getIterator());
  New->setDebugLoc(Old->getDebugLoc());
  Dropped.insert(Old);
  return New;
}

bool ConstantPlacer::place(Tree &T, const Stranded &C) {
  if (Taken.contains(C.Shift))
    return false;
  for (auto [Slot, Each] : enumerate(T.Terms)) {
    // One term must be left that is not negated.
    auto IsLeft = [&](const Term &Other) {
      return !Other.IsNegated && (!C.Slot || &Other != &T.Terms[*C.Slot]);
    };
    if (Slot == C.Slot || isa<Constant>(Each.V) || none_of(T.Terms, IsLeft))
      continue;
    APInt Wanted = Each.IsNegated ? -C.Value : C.Value;
    Instruction *Joined = reuse(T, *Each.V, Wanted);
    if (!Joined)
      Joined = absorb(T, *Each.V, Wanted);
    if (!Joined)
      continue;
    Each.V = Joined;
    if (C.Slot)
      T.Terms[*C.Slot] = {C.Shift ? C.Shift->getOperand(0) : nullptr};
    if (C.Shift)
      Dropped.insert(C.Shift);
    return true;
  }
  return false;
}

/// Whether the tree at \p Root has three terms, counting a shift as one.
static bool mayStrandConstant(const Instruction &Root) {
  return isNested(Root) ||
         (Root.getOpcode() == Instruction::Mul &&
          (any_of(Root.operands(), getShiftScale) ||
           (Root.hasOneUse() && getShiftScale(Root.user_back()))));
}

bool commute::placeConstants(CommuteContext &Context) {
  std::optional<ConstantPlacer> Placer;
  SmallVector<std::pair<Tree, Instruction *>, 0> Edited;
  for (Instruction *Root : findIntegerRoots(Context, mayStrandConstant)) {
    Tree T = readTree(*Root, *TreeOperation::of(Root));
    std::optional<Stranded> C =
        T.Terms.size() <= MaxExpandedTerms ? findConstant(T) : std::nullopt;
    if (!C || Context.getPinned().contains(*Root))
      continue;
    if (!Placer)
      Placer.emplace(Context);
    if (Placer->place(T, *C))
      Edited.emplace_back(std::move(T), C->Slot ? nullptr : C->Shift);
  }

  TreeWriter Writer;
  for (auto &[T, ShiftOfRoot] : reverse(Edited)) {
    Writer.write(T, TreeFlags(T.Nodes));
    if (ShiftOfRoot)
      Writer.replace(*ShiftOfRoot, *ShiftOfRoot->getOperand(0));
  }
  return !Edited.empty();
}
