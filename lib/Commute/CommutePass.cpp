//===- CommutePass.cpp - Canonical commutative trees ----------------------===//
//
// Named in -passes, the pass gives every tree its canonical form. In the
// default pipelines it hoists and shares what cannot harm the vectoriser, and
// at the end it sorts operands and makes the regroupings that gain something.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/CommutePass.h"
#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// One rewrite can enable another, so the steps repeat up to this many times.
static constexpr unsigned MaxRounds = 32;

static bool isCandidate(const Instruction &I) {
  return canSwapOperands(I) || TreeOperation::of(&I);
}

/// Names the floating-point chains that lack the permission to be regrouped.
static void explainStrictChains(CommuteContext &Context) {
  for (const Instruction &I : instructions(Context.F)) {
    auto IsLink = [&](const Value *V) {
      return Operator::getOpcode(V) == I.getOpcode();
    };
    if ((I.getOpcode() == Instruction::FAdd ||
         I.getOpcode() == Instruction::FMul) &&
        !TreeOperation::of(&I) && any_of(I.operands(), IsLink) &&
        none_of(I.users(), IsLink))
      Context.decline(I, "Strict",
                      "not regrouped: needs the flags reassoc and nsz");
  }
}

static void sortAllOperands(CommuteContext &Context) {
  ValueOrder Order;
  for (BasicBlock *Block : Context.Blocks)
    for (Instruction &I : *Block)
      sortOperands(I, Order, Context);
}

static bool dropOperations(CommuteContext &Context) {
  return collectLikeTerms(Context) || placeConstants(Context);
}

static void rewriteUntilSettled(CommuteContext &Context) {
  for (unsigned Round = 0; Round < MaxRounds; ++Round) {
    ValueOrder Order;
    std::optional<Forest> Trees = sweepTrees(Context, Order);
    if (Trees && !hoistInvariants(*Trees, Context) &&
        !shareParts(*Trees, Order, Context) && !dropOperations(Context))
      return;
  }
  Context.decline(Context.F.front().back(), "Unsettled",
                  "trees were still changing after " + Twine(MaxRounds) +
                      " rounds",
                  Remarks::Missed);
  sortAllOperands(Context);
}

/// The trees that may hoist or share, and have no wrap flag, which
/// the vectoriser might need.
static Forest readEarlyTrees(CommuteContext &Context) {
  auto HasWrapFlag = [](const Instruction *Node) {
    return isa<OverflowingBinaryOperator>(Node) &&
           Node->hasPoisonGeneratingFlags();
  };
  Context.beginStep();
  Forest Trees;
  for (BasicBlock *Block : Context.Blocks) {
    bool IsInLoop = Context.getLoops().getLoopFor(Block);
    for (Instruction &I : *Block)
      if (std::optional<TreeOperation> Op = TreeOperation::of(&I);
          Op && !isInnerNode(I, *Op) &&
          (IsInLoop || isNested(I) || isa<Argument>(I.getOperand(0))))
        if (Tree T = readTree(I, *Op); none_of(T.Nodes, HasWrapFlag))
          Trees.push_back(std::move(T));
  }
  erase_if(Trees, [&](const Tree &T) {
    return Context.getPinned().contains(*T.getRoot());
  });
  return Trees;
}

static void rewriteBeforeVectorizing(CommuteContext &Context) {
  auto MayShare = [](const Tree &T) {
    return T.Terms.size() > 2 &&
           any_of(T.Terms, [](Term Each) { return isa<Argument>(Each.V); });
  };
  for (unsigned Round = 0; Round < MaxRounds; ++Round) {
    Forest Trees = readEarlyTrees(Context);
    if (!hoistInvariants(Trees, Context) &&
        !(any_of(Trees, MayShare) &&
          shareParts(Trees, ValueOrder(Context.F), Context)))
      return;
  }
}

PreservedAnalyses CommutePass::run(Function &F, FunctionAnalysisManager &AM) {
  const bool IsEarly = Slot.At == Stage::VectorizerStart;
  if (F.hasFnAttribute(Attribute::StrictFP) ||
      (!Schedule && none_of(instructions(F), IsEarly ? isNested : isCandidate)))
    return PreservedAnalyses::all();

  CommuteContext Context(F, AM, Slot, Said);
  if (!IsEarly && Said.areWanted(F))
    explainStrictChains(Context);
  if (IsEarly)
    rewriteBeforeVectorizing(Context);
  else if (Context.IsCanonical || any_of(instructions(F), isNested) ||
           dropOperations(Context))
    rewriteUntilSettled(Context);
  else
    sortAllOperands(Context);
  if (Schedule)
    scheduleBlocks(Context);

  if (!Context.hasChanged())
    return PreservedAnalyses::all();
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

void CommutePass::printPipeline(raw_ostream &OS,
                                function_ref<StringRef(StringRef)> PassNameOf) {
  OS << PassNameOf(name()) << (Schedule ? "<schedule>" : "");
}
