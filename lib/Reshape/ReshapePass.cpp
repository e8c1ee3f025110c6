//===- ReshapePass.cpp - Compose lane moves -------------------------------===//
//
// Offers every lane move to the composer, alone and then with the moves that it
// shares work with, until nothing gets cheaper.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Reshape/ReshapePass.h"
#include "chainfold/Reshape/Composer.h"
#include "chainfold/Reshape/Shapes.h"
#include "chainfold/Reshape/StoredLanes.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/EquivalenceClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/DebugCounter.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

#define DEBUG_TYPE "chainfold-reshape"

DEBUG_COUNTER(RewriteCounter, DEBUG_TYPE, "Controls which lane moves change");

constexpr unsigned MaxSweeps = 8;
/// Results of one network of shuffles that are planned together.
constexpr unsigned MaxRoots = 64;
/// A smaller saving, in instructions or in cost, is only a detail.
constexpr int MinNotableSaving = 3;

/// Whether \p I is composed by itself. A run of inserts is, at its end.
static bool isRoot(const Instruction &I) {
  if (I.use_empty() || (isa<InsertElementInst>(I) && I.hasOneUse() &&
                        isa<InsertElementInst>(I.user_back())))
    return false;
  if (isElementwise(&I) || asTranspose(&I))
    return true;
  return isLaneMove(&I) &&
         (isa<ShuffleVectorInst>(I) || any_of(I.operands(), [](Value *V) {
            return isLaneMove(V) || isElementwise(V);
          }));
}

static const Value *skipBitCasts(const Value *V) {
  while (const auto *Cast = dyn_cast<BitCastInst>(V))
    V = Cast->getOperand(0);
  return V;
}

/// Whether \p I is one shuffle of plain data, perhaps between bitcasts. Those
/// are everywhere in SIMD code, and VectorCombine finds their best lane width.
static bool isLoneShuffle(const Instruction &I) {
  auto IsPlain = [](const Value *V) {
    return !isLaneMove(V) && !isElementwise(V);
  };
  const auto *Shuffle = dyn_cast<ShuffleVectorInst>(skipBitCasts(&I));
  if (!Shuffle || !isa<PoisonValue>(Shuffle->getOperand(1)))
    return false;
  const Value *Source = skipBitCasts(Shuffle->getOperand(0));
  return isElementwise(Source) ? all_of(cast<User>(Source)->operands(), IsPlain)
                               : IsPlain(Source) && !isa<Constant>(Source);
}

/// The last moves of each network of moves and elementwise operations that has
/// several.
static SmallVector<SmallVector<WeakVH>, 0> findNetworks(BasicBlock &Block) {
  EquivalenceClasses<const Value *> Networks;
  SmallPtrSet<const Value *, 16> Inner;
  SmallVector<Instruction *> Last;
  for (Instruction &I : reverse(Block)) {
    if (I.use_empty() || (!isLaneMove(&I) && !isElementwise(&I)))
      continue;
    if (all_of(I.users(), [&](User *U) { return Inner.contains(U); })) {
      for (User *U : I.users())
        Networks.unionSets(&I, U);
    } else if (isLaneMove(&I) && countMostLanes(I) <= MaxLanes) {
      Last.push_back(&I);
    } else {
      continue;
    }
    Inner.insert(&I);
  }
  MapVector<const Value *, SmallVector<WeakVH>> Roots;
  for (Instruction *I : reverse(Last))
    Roots[Networks.getOrInsertLeaderValue(I)].emplace_back(I);
  SmallVector<SmallVector<WeakVH>, 0> Found;
  for (auto &[Leader, Network] : Roots)
    if (Network.size() > 1 && Network.size() <= MaxRoots)
      Found.push_back(std::move(Network));
  return Found;
}

namespace {

class Reshaper {
public:
  Reshaper(Function &F, FunctionAnalysisManager &AM, PipelineSlot Slot,
           Remarks &Said)
      : F(F), AM(AM), Said(Said),
        Composing{Tracer, AM.getResult<TargetIRAnalysis>(F),
                  Environment(F, AM, Slot).savesSize()},
        IsThorough(Slot.At == Stage::Explicit) {}

  bool run();

private:
  bool sweep(BasicBlock &Block);
  bool visit(Instruction &I);
  bool compose(ArrayRef<Instruction *> Roots);
  bool forward(Instruction &Access);
  void replace(ArrayRef<Instruction *> Roots, ArrayRef<Value *> Values,
               Draft &New);
  void eraseIfDead(SmallVector<WeakTrackingVH> Values);
  void revisitUsers(Value &V);
  bool shuffleAtReshapes();
  void reportLongVectors();

  Function &F;
  FunctionAnalysisManager &AM;
  Remarks &Said;
  LaneTracer Tracer;
  Composer Composing;
  /// Whether to do what LLVM's own passes would do later.
  bool IsThorough;
  bool HasMatrixAccess = false;
  SmallPtrSet<Instruction *, 4> Pinned;
  /// Blocks in which another sweep would find nothing.
  SmallPtrSet<BasicBlock *, 16> Settled;
};

} // namespace

void Reshaper::eraseIfDead(SmallVector<WeakTrackingVH> Values) {
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(
      Values, nullptr, nullptr, [&](Value *V) {
        auto *Dead = cast<Instruction>(V);
        Pinned.erase(Dead);
        // An operand that had two users is no longer shared.
        for (Value *Operand : Dead->operands())
          if (isa<Instruction>(Operand) && Operand->hasNUses(2))
            revisitUsers(*Operand);
      });
}

void Reshaper::revisitUsers(Value &V) {
  for (User *U : V.users())
    Settled.erase(cast<Instruction>(U)->getParent());
}

void Reshaper::replace(ArrayRef<Instruction *> Roots, ArrayRef<Value *> Values,
                       Draft &New) {
  for (Instruction *I : New.instructions())
    Tracer.numberLike(*I, *Roots.front());
  New.keep();
  for (Instruction *Root : Roots)
    revisitUsers(*Root);
  // One root may be replaced by another.
  SmallVector<WeakTrackingVH> Replacements(Values.begin(), Values.end());
  for (auto [Root, Replacement] : zip(Roots, Replacements))
    Root->replaceAllUsesWith(Replacement);
  eraseIfDead(to_vector_of<WeakTrackingVH>(Roots));
}

bool Reshaper::compose(ArrayRef<Instruction *> Roots) {
  std::optional<Composition> Best = Composing.findBest(Roots);
  if (!Best || !counterAllows(RewriteCounter))
    return false;
  Draft New(*Roots.front());
  SmallVector<Value *> Values = Composing.spell(Roots, Best->How, New);
  int Written = int(New.instructions().size());
  bool IsNotable = Best->Saved.Instructions >= MinNotableSaving ||
                   Best->Saved.Cost >= MinNotableSaving;
  Said.emit(
      IsNotable ? Remarks::Gain : Remarks::Detail, "Composed", *Roots.back(),
      "composed lane moves: instructions went from " +
          Twine(Written + Best->Saved.Instructions) + " to " + Twine(Written),
      AM);
  replace(Roots, Values, New);
  return true;
}

bool Reshaper::forward(Instruction &Access) {
  AAResults &AA = AM.getResult<AAManager>(F);
  if (isRedundantStore(Access, AA)) {
    if (!counterAllows(RewriteCounter))
      return false;
    Said.emit(Remarks::Gain, "RedundantStore", Access,
              "removed a store of what memory holds already", AM);
    SmallVector<WeakTrackingVH> Operands(Access.operand_values());
    Access.eraseFromParent();
    eraseIfDead(std::move(Operands));
    return true;
  }
  std::optional<Selection> Loaded = findLoadedLanes(Access, AA);
  if (!Loaded)
    return false;
  Draft New(Access);
  Value *Forwarded = New.write(*Loaded);
  if ((Composing.SavesSize && New.instructions().size() > 1) ||
      !counterAllows(RewriteCounter))
    return false;
  Said.emit(Remarks::Gain, "Forwarded", Access,
            "replaced a load by the lanes that memory holds", AM);
  replace(&Access, Forwarded, New);
  return true;
}

bool Reshaper::visit(Instruction &I) {
  if (I.mayReadOrWriteMemory())
    return forward(I);
  Tracer.number(I);
  return isRoot(I) && countMostLanes(I) <= MaxLanes && !Pinned.contains(&I) &&
         (IsThorough || !isLoneShuffle(I)) && compose(&I);
}

bool Reshaper::sweep(BasicBlock &Block) {
  bool Changed = false;
  // Through a phi that dies, a rewrite can erase what follows it.
  SmallVector<WeakVH> Candidates;
  for (Instruction &I : Block)
    if (isLaneMove(&I) || isElementwise(&I) ||
        (HasMatrixAccess && I.mayReadOrWriteMemory()))
      Candidates.emplace_back(&I);
  for (Value *Candidate : Candidates)
    if (Candidate)
      Changed |= visit(*cast<Instruction>(Candidate));
  for (const SmallVector<WeakVH> &Network : findNetworks(Block)) {
    SmallVector<Instruction *> Roots;
    for (Value *Root : Network)
      if (Root && !Pinned.contains(cast<Instruction>(Root)))
        Roots.push_back(cast<Instruction>(Root));
    Changed |= Roots.size() > 1 && compose(Roots);
  }
  return Changed;
}

bool Reshaper::shuffleAtReshapes() {
  SmallVector<WeakVH> Transposes = findShapedTransposes(F).AtReshapes;
  for (Value *V : Transposes)
    if (auto *Transpose = cast_or_null<Instruction>(V)) {
      Settled.erase(Transpose->getParent());
      Draft New(*Transpose);
      replace(Transpose, New.write(readMove(*Transpose)), New);
    }
  return !Transposes.empty();
}

void Reshaper::reportLongVectors() {
  if (!Said.areWanted(F))
    return;
  for (Instruction &I : instructions(F))
    if (isLaneMove(&I) && countMostLanes(I) > MaxLanes)
      Said.emit(Remarks::Missed, "TooManyLanes", I,
                "lane move left alone: it has more than " + Twine(MaxLanes) +
                    " lanes",
                AM);
}

bool Reshaper::run() {
  reportLongVectors();
  HasMatrixAccess = any_of(instructions(F), isMatrixAccess);
  bool HasTranspose =
      any_of(instructions(F), [](Instruction &I) { return asTranspose(&I); });
  ReversePostOrderTraversal<Function *> Blocks(&F);
  bool Changed = false;
  for (unsigned Sweep = 0; Sweep < MaxSweeps; ++Sweep) {
    if (HasTranspose)
      Pinned = findShapedTransposes(F).JoiningProducts;
    bool Again = false;
    for (BasicBlock *Block : Blocks)
      if (Settled.insert(Block).second && sweep(*Block)) {
        Settled.erase(Block);
        Again = true;
      }
    Changed |= Again;
    bool IsLast = !Again || Sweep + 1 == MaxSweeps;
    if (IsLast && !(Changed && HasTranspose && shuffleAtReshapes()))
      break;
  }
  return Changed;
}

PreservedAnalyses ReshapePass::run(Function &F, FunctionAnalysisManager &AM) {
  auto IsCandidate = [](const Instruction &I) {
    return isLaneMove(&I) || isMatrixAccess(I);
  };
  if (F.hasFnAttribute(Attribute::StrictFP) ||
      none_of(instructions(F), IsCandidate) ||
      !Reshaper(F, AM, Slot, Said).run())
    return PreservedAnalyses::all();
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}
