//===- BlockSites.cpp - Blocks as sites for the planner -------------------===//

#include "chainfold/Matmul/Values/BlockSites.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using namespace chainfold;

static double frequencyOf(const BasicBlock *Block,
                          const BlockFrequencyInfo &BFI) {
  return std::max<uint64_t>(BFI.getBlockFreq(Block).getFrequency(), 1);
}

/// The trip count that the block frequencies assume.
static double impliedTrips(const Loop &L, const BlockFrequencyInfo &BFI) {
  BasicBlock *Header = L.getHeader();
  double Entries = 0;
  for (BasicBlock *From :
       SmallSetVector<BasicBlock *, 4>(pred_begin(Header), pred_end(Header)))
    if (!L.contains(From))
      Entries += frequencyOf(From, BFI) *
                 BFI.getBPI()->getEdgeProbability(From, Header).getNumerator() /
                 BranchProbability::getDenominator();
  return frequencyOf(Header, BFI) / std::max(Entries, 1.0);
}

BlockSites::BlockSites(Function &F, FunctionAnalysisManager &AM,
                       double UnknownTrips)
    : DT(AM.getResult<DominatorTreeAnalysis>(F)) {
  auto &LI = AM.getResult<LoopAnalysis>(F);
  auto &BFI = AM.getResult<BlockFrequencyAnalysis>(F);

  DenseMap<const Loop *, double> Correction{{nullptr, 1}};
  for (Loop *L : LI.getLoopsInPreorder()) {
    auto &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
    double Implied = impliedTrips(*L, BFI);
    double Trips =
        F.hasProfileData() ? Implied : SE.getSmallConstantTripCount(L);
    if (!Trips) {
      double Most = SE.getSmallConstantMaxTripCount(L);
      Trips = Most ? std::min(Most, UnknownTrips) : UnknownTrips;
      GuessedTrips = true;
    }
    Correction[L] = std::min(
        Correction.lookup(L->getParentLoop()) * Trips / Implied, 1e100);
  }

  BasicBlock *Entry = &F.getEntryBlock();
  Blocks.push_back(Entry);
  SiteOf[Entry] = SiteTree::Root;
  for (const DomTreeNode *Node : drop_begin(depth_first(DT.getRootNode()))) {
    BasicBlock *Block = Node->getBlock();
    double Weight = frequencyOf(Block, BFI) / frequencyOf(Entry, BFI) *
                    Correction[LI.getLoopFor(Block)];
    SiteId Parent = SiteOf[Node->getIDom()->getBlock()];
    SiteOf[Block] = Tree.add(Parent, Weight);
    Blocks.push_back(Block);
  }
}

SiteId BlockSites::definitionSite(const Value *V) const {
  if (const auto *Invoke = dyn_cast<InvokeInst>(V))
    return SiteOf.lookup(Invoke->getNormalDest());
  const auto *Inst = dyn_cast<Instruction>(V);
  return Inst ? siteOf(*Inst) : SiteTree::Root;
}

Instruction *BlockSites::neededAt(Instruction &I,
                                  ArrayRef<const Use *> Uses) const {
  Instruction *First = nullptr;
  for (const Use *U : Uses) {
    auto *User = cast<Instruction>(U->getUser());
    if (auto *Phi = dyn_cast<PHINode>(User))
      User = Phi->getIncomingBlock(*U)->getTerminator();
    if (!DT.isReachableFromEntry(User->getParent()))
      return &I;
    First = First ? DT.findNearestCommonDominator(First, User) : User;
  }
  return First && !First->isEHPad() &&
                 Tree.weight(siteOf(*First)) < Tree.weight(siteOf(I))
             ? First
             : &I;
}
