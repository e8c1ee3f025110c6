//===- SizeTests.cpp - Tiny products pay for one test ---------------------===//

#include "chainfold/Matmul/Write/SizeTests.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/ProfDataUtils.h"

using namespace llvm;
using namespace chainfold;

/// Marks a function that tests sizes. LLVM merges the tests with others, so
/// they are later known only by their odds.
constexpr StringLiteral TestsSizes = "chainfold-tests-sizes";
constexpr uint32_t Odds = 16;

void chainfold::favourTinySizes(BasicBlock &Large) {
  Large.getParent()->addFnAttr(TestsSizes);
  Large.getSinglePredecessor()->getTerminator()->setMetadata(
      LLVMContext::MD_prof,
      MDBuilder(Large.getContext()).createBranchWeights(1, Odds));
}

/// The successor of \p Block that is at least as unlikely, if there is one.
static BasicBlock *findLarge(BasicBlock &Block) {
  auto *Test = dyn_cast<BranchInst>(Block.getTerminator());
  uint64_t Taken = 0, Other = 0;
  if (!Test || !extractBranchWeights(*Test, Taken, Other) ||
      std::min(Taken, Other) * Odds > std::max(Taken, Other))
    return nullptr;
  BasicBlock *Large = Test->getSuccessor(Taken > Other);
  return Large->getSinglePredecessor() ? Large : nullptr;
}

/// A freeze is not among these: it may give another value each time.
static bool mayRecompute(const Instruction &I) {
  return isa<BinaryOperator, CastInst, CmpInst, SelectInst, GetElementPtrInst,
             ExtractValueInst, WithOverflowInst, MinMaxIntrinsic>(I) &&
         !I.isIntDivRem();
}

static bool sinkInto(BasicBlock &Large, const DominatorTree &DT) {
  SmallVector<BasicBlock *> Behind;
  DT.getDescendants(&Large, Behind);
  SmallVector<Value *> Pending;
  for (BasicBlock *Block : Behind)
    for (Instruction &I : *Block)
      append_range(Pending, I.operands());
  auto IsBehind = [&](const User *U) {
    return !isa<PHINode>(U) &&
           DT.dominates(&Large, cast<Instruction>(U)->getParent());
  };
  bool Changed = false;
  while (!Pending.empty()) {
    auto *I = dyn_cast<Instruction>(Pending.pop_back_val());
    if (!I || !mayRecompute(*I) || IsBehind(I) || !all_of(I->users(), IsBehind))
      continue;
    I->moveBefore(Large, Large.getFirstInsertionPt());
    append_range(Pending, I->operands());
    Changed = true;
  }
  return Changed;
}

PreservedAnalyses SinkBehindSizeTestsPass::run(Function &F,
                                               FunctionAnalysisManager &AM) {
  if (!F.hasFnAttribute(TestsSizes))
    return PreservedAnalyses::all();
  bool Changed = false;
  for (BasicBlock &Block : F)
    if (BasicBlock *Large = findLarge(Block))
      Changed |= sinkInto(*Large, AM.getResult<DominatorTreeAnalysis>(F));
  return Changed ? PreservedAnalyses::allInSet<CFGAnalyses>()
                 : PreservedAnalyses::all();
}
