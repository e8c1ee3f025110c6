//===- LoopPlan.cpp - What to do about the divisions of a loop ------------===//

#include "chainfold/Unflatten/LoopPlan.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/InvariantLoads.h"
#include "llvm/Analysis/IVDescriptors.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace chainfold {

/// The shortest runs of constant length that pay for themselves: in general,
/// and when each ends in a horizontal reduction or starts more runs.
constexpr unsigned MinConstantRun = 16;
constexpr unsigned MinCostlyRun = 64;
/// A constant run up to this long is unrolled, so that the loop over runs is
/// vectorised instead.
constexpr unsigned MaxUnrolledRun = 8;
/// A larger body is neither unrolled nor cut.
constexpr unsigned MaxWholeRunSize = 100;
/// Longer constant runs gain nothing from a loop of their own.
constexpr unsigned MaxCopiedRun = 256;
/// With a larger step, few loops have runs that are long enough.
constexpr unsigned MaxSplitStep = 16;

unsigned countInstructions(const Loop &L) {
  unsigned Size = 0;
  for (const BasicBlock *Block : L.blocks())
    Size += Block->sizeWithoutDebug();
  return Size;
}

bool anyInstruction(const Loop &L,
                    function_ref<bool(const Instruction &)> Test) {
  return any_of(L.blocks(),
                [&](const BasicBlock *Block) { return any_of(*Block, Test); });
}

static bool hasUnknownExtent(const DigitPair *Pair) {
  return !Pair->Divisor.asConstant();
}

LoopPlan::LoopPlan(Loop &L, FunctionAnalysisManager &AM,
                   const InvariantLoads *Loads)
    : L(L), Index(L, AM.getResult<LoopAnalysis>(*L.getHeader()->getParent())),
      Loads(Loads) {
  if (Index.pairs().empty())
    return;
  Function &F = *L.getHeader()->getParent();
  ScalarEvolution &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  choosePairs(SE, /*ForRuns=*/true);
  if (Pairs.empty()) {
    Obstacle = "its extents are small constants, which are cheap to divide by";
    return;
  }
  findLastIteration(SE);
  if (any_of(Pairs, hasUnknownExtent) && !findSplitObstacle(SE).empty())
    choosePairs(SE, /*ForRuns=*/false);
  DominatorTree &DT = AM.getResult<DominatorTreeAnalysis>(F);
  unsigned MostTrips = SE.getSmallConstantMaxTripCount(&L);
  if (!collectReplacements(DT))
    Obstacle = "an index is frozen together with a division that stays";
  else if (Loads && !readStores())
    Obstacle = "a store may change an extent, and its range is unknown";
  else
    chooseCopies(AM);
  if (hasCopies())
    chooseMinTrips();
  if (hasCopies() && MostTrips && MostTrips < MinTrips) {
    Obstacle = "it has too few iterations";
    SplitsRuns = CarriesCounters = false;
  }
  if (none_of(Pairs, hasUnknownExtent) ? SplitsRuns : needsVectors(AM))
    FallbackEffort = Effort::Hot;
  if (SplitsRuns)
    chooseWholeRuns();
  // A piece may be too short for the vectors that a pragma demands.
  if (SplitsRuns && !UnrollsWholeRuns &&
      hasVectorizeTransformation(&L) != TM_ForcedByUser &&
      countInstructions(L) <= MaxWholeRunSize)
    chooseCuts(DT, AM.getResult<TargetIRAnalysis>(F));
}

LoopPlan::LoopPlan(Loop &L, FunctionAnalysisManager &AM,
                   const InvariantLoads &Hoisted)
    : L(L), Index(L, AM.getResult<LoopAnalysis>(*L.getHeader()->getParent())),
      Loads(&Hoisted) {
  findLastIteration(
      AM.getResult<ScalarEvolutionAnalysis>(*L.getHeader()->getParent()));
  CarriesCounters = LastIteration && readStores();
}

bool LoopPlan::mayRunOn() const { return Loads && Loads->mayEndLoop(); }

void LoopPlan::findLastIteration(ScalarEvolution &SE) {
  const SCEV *Last = SE.getBackedgeTakenCount(&L);
  if (isa<SCEVCouldNotCompute>(Last)) {
    Last = SE.getSymbolicMaxBackedgeTakenCount(&L);
    // A huge constant is only the limit of a type.
    const auto *Constant = dyn_cast<SCEVConstant>(Last);
    if (isa<SCEVCouldNotCompute>(Last) ||
        (Constant && !Constant->getAPInt().isIntN(30)))
      return;
  }
  if (SE.getTypeSizeInBits(Last->getType()) <= 64 &&
      makeExpander(SE, "last").isSafeToExpand(Last))
    LastIteration = Last;
}

TripCount LoopPlan::writeTripCount(ScalarEvolution &SE) const {
  if (!LastIteration)
    return {};
  SCEVExpander Expander = makeExpander(SE, "last");
  auto Expand = [&](const SCEV *S) {
    return Expander.expandCodeFor(S, nullptr,
                                  L.getLoopPreheader()->getTerminator());
  };
  TripCount Count{Expand(LastIteration)};
  ArrayRef<const SCEV *> Terms = isa<SCEVAddExpr>(LastIteration)
                                     ? LastIteration->operands()
                                     : ArrayRef(LastIteration);
  const auto *Found = find_if(Terms, IsaPred<SCEVUDivExpr>);
  if (Found != Terms.end()) {
    const auto *Division = cast<SCEVUDivExpr>(*Found);
    Count.Distance = Expand(Division->getLHS());
    Count.Step = Expand(Division->getRHS());
  }
  return Count;
}

AtomId LoopPlan::getDriver(AtomId Atom) const {
  for (const DigitPair *Pair;
       (Pair = Index.findPair(Atom)) && Pair->Remainder == Atom;)
    Atom = Pair->Dividend.Base;
  return Atom;
}

int64_t LoopPlan::getStep(AtomId Atom) const {
  const DigitPair *Pair = Index.findPair(Atom);
  if (!Pair)
    return 1;
  int64_t Step = int64_t(Pair->Dividend.Scale.asConstant().value_or(1)) *
                 getStep(Pair->Dividend.Base);
  if (Atom == Pair->Remainder)
    return Step;
  return Step < 0 ? -1 : 1;
}

SmallVector<const DigitPair *> LoopPlan::getPairsDrivenBy(AtomId Driver) const {
  return to_vector(make_filter_range(Pairs, [&](const DigitPair *Pair) {
    return getDriver(Pair->Remainder) == Driver;
  }));
}

/// The iterations in a run of \p Pair, if that is a constant.
std::optional<Integer> LoopPlan::getRunLength(const DigitPair &Pair) const {
  std::optional<Integer> Extent = Pair.Divisor.asConstant();
  if (!Extent || getDriver(Pair.Remainder) != Digits::Iteration)
    return std::nullopt;
  return *Extent / magnitude(getStep(Pair.Remainder));
}

/// A division by a constant is cheap, and a shift cheaper still. It only goes
/// if its runs vectorise or it leads to a real division.
void LoopPlan::choosePairs(ScalarEvolution &SE, bool ForRuns) {
  Pairs.clear();
  SmallPtrSet<const DigitPair *, 8> Used, Wanted;
  for (const auto &[I, Reading] : Index.readings())
    if (any_of(I->users(), [&](User *U) {
          return !Index.readings().contains(cast<Instruction>(U));
        }))
      for (AtomId Atom : Reading.Form.atoms())
        Used.insert(Index.findPair(Atom));
  for (const DigitPair &Pair : reverse(Index.pairs())) {
    Integer Run = 0;
    if (Used.contains(&Pair)) {
      Used.insert(Index.findPair(Pair.Dividend.Base));
      Run = getRunLength(Pair).value_or(0);
    }
    bool Vectorises =
        Run >= MinConstantRun || (Run > 2 && Run < MaxUnrolledRun && Run != 4);
    bool IsReal =
        hasUnknownExtent(&Pair) && (!Pair.IsPassedOver || Used.contains(&Pair));
    if (IsReal || (ForRuns && Vectorises) || Wanted.contains(&Pair)) {
      Pairs.push_back(&Pair);
      Wanted.insert(Index.findPair(Pair.Dividend.Base));
    }
  }
  std::reverse(Pairs.begin(), Pairs.end());

  // An extent with more factors is taken to be larger. Any order is right.
  auto Rank = [&](const DigitPair *Pair) {
    int Depth = 0;
    for (const DigitPair *Up = Pair; Up; Up = Index.findPair(Up->Dividend.Base))
      ++Depth;
    int Factors = int(Pair->Divisor.terms()[0].Atoms.size());
    int Size = SE.getSCEV(Pair->Origin->getOperand(1))->getExpressionSize();
    return std::tuple(Depth, -Factors, -Size,
                      -Pair->Divisor.asConstant().value_or(0));
  };
  stable_sort(Pairs, [&](auto *A, auto *B) { return Rank(A) < Rank(B); });
}

StringRef LoopPlan::findSplitObstacle(ScalarEvolution &SE) const {
  if (!L.isInnermost())
    return "it holds another loop";
  SmallVector<BasicBlock *> Branching = {L.getLoopLatch()};
  L.getExitingBlocks(Branching);
  bool IsCounted = LastIteration &&
                   SE.getBackedgeTakenCount(&L) == LastIteration &&
                   all_of(Branching, [](BasicBlock *Block) {
                     return isa<BranchInst>(Block->getTerminator());
                   });
  if (!IsCounted && exitsEarly())
    return "it can exit early";
  for (const DigitPair *Pair : Pairs) {
    std::optional<Integer> Step = Pair->Dividend.Scale.asConstant();
    if (!Step || magnitude(*Step) > MaxSplitStep)
      return "its step is large or unknown";
  }
  if (!IsCounted)
    return "its trip count is unknown";
  SmallVector<const DigitPair *> Inner = getPairsDrivenBy(Digits::Iteration);
  for (const DigitPair *Pair : Inner) {
    unsigned Least = Pair != Inner.back()  ? MinCostlyRun
                     : hasEqualRuns(*Pair) ? 2
                                           : MinConstantRun;
    if (getRunLength(*Pair).value_or(Least) < Least)
      return "its runs are short";
  }
  return {};
}

bool LoopPlan::hasEqualRuns(const DigitPair &Pair) const {
  return Pair.Divisor.asConstant().value_or(1) % getStep(Pair.Remainder) == 0;
}

/// (hash + i) % size usually stops at once, and a hash fails the range check at
/// random.
bool LoopPlan::mayBeProbe(const DigitPair &Pair) const {
  if (Pair.Dividend.Base != Digits::Iteration ||
      Pair.Dividend.Offset.asConstant())
    return false;
  return !LastIteration || none_of(Index.readings(), [&](const auto &Entry) {
    const Polynomial &Form = Entry.second.Form;
    return isa<PHINode>(Entry.first) &&
           (Form - Pair.Dividend.whole()).asConstant();
  });
}

bool LoopPlan::runsMayVectorise(FunctionAnalysisManager &AM) const {
  Integer Run = *getRunLength(*getPairsDrivenBy(Digits::Iteration).back());
  return mayVectorise(L, AM, Run < MaxUnrolledRun || Run >= MinCostlyRun);
}

bool mayVectorise(Loop &L, FunctionAnalysisManager &AM, bool WithReductions) {
  Function &F = *L.getHeader()->getParent();
  ScalarEvolution &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  DominatorTree &DT = AM.getResult<DominatorTreeAnalysis>(F);
  for (PHINode &Phi : L.getHeader()->phis()) {
    if (SE.isSCEVable(Phi.getType()) && isa<SCEVAddRecExpr>(SE.getSCEV(&Phi)))
      continue;
    // Without a preheader, this is decided once the loop has been given one.
    RecurrenceDescriptor Reduction;
    if (!WithReductions ||
        (L.getLoopPreheader() &&
         (!RecurrenceDescriptor::isReductionPHI(&Phi, &L, Reduction, nullptr,
                                                nullptr, &DT, &SE) ||
          Reduction.hasExactFPMath())))
      return false;
  }
  return !anyInstruction(L, [](const Instruction &I) {
    return I.isVolatile() || I.isAtomic() || I.getType()->isVectorTy() ||
           (isa<CallBase>(I) && !isa<IntrinsicInst>(I));
  });
}

/// Whether \p I is a division that stays and still changes within a run.
static bool dividesInRuns(Instruction &I, const LoopPlan &Plan) {
  if (!isDivisionLike(I))
    return false;
  const auto *Found = Plan.Index.readings().find(&I);
  return Found == Plan.Index.readings().end() ||
         any_of(Found->second.Form.atoms(), [&](AtomId Atom) {
           const DigitPair *Pair = Plan.Index.findPair(Atom);
           return Pair && Plan.getDriver(Pair->Remainder) == Digits::Iteration;
         });
}

/// Adds the arithmetic in the loop that \p Values flow into.
static void addArithmetic(SmallSetVector<Value *, 16> &Values,
                          const LoopPlan &Plan) {
  for (size_t Next = 0; Next < Values.size(); ++Next)
    for (User *U : Values[Next]->users())
      if (auto *I = cast<Instruction>(U);
          isa<BinaryOperator, CastInst, GetElementPtrInst>(I) &&
          Plan.L.contains(I) && !dividesInRuns(*I, Plan))
        Values.insert(I);
}

/// Whether a digit makes the lanes of some access scatter. A quotient alone
/// does not, if it changes only between vectors.
bool LoopPlan::scattersAccesses() const {
  auto IsUniform = [&](AtomId Atom) {
    const DigitPair *Pair = Index.findPair(Atom);
    if (!Pair || getDriver(Pair->Remainder) != Digits::Iteration)
      return Pair != nullptr;
    return Atom == Pair->Quotient && *getRunLength(*Pair) % 8 == 0 &&
           Pair->Dividend.Offset.asConstant().value_or(1) % 8 == 0;
  };
  SmallSetVector<Value *, 16> Uniform, Scattered;
  for (const Replacement &Each : Replaced) {
    SmallVector<AtomId, 8> Moving = Index.getMovingAtoms(Each.Form);
    if (all_of(Moving, IsUniform))
      Uniform.insert(Each.Old);
    else if (mentionsDigit(Each.Form))
      Scattered.insert(Each.Old);
  }
  size_t Quotients = Uniform.size();
  addArithmetic(Uniform, *this);
  for (Value *V : drop_begin(Uniform, Quotients))
    if (any_of(cast<User>(V)->operands(), [&](Value *Operand) {
          return !L.isLoopInvariant(Operand) && !Uniform.contains(Operand);
        }))
      Scattered.insert(V);
  addArithmetic(Scattered, *this);
  return anyInstruction(L, [&](const Instruction &I) {
    return is_contained(Scattered, getLoadStorePointerOperand(&I));
  });
}

void LoopPlan::chooseWholeRuns() {
  SmallVector<const DigitPair *> Inner = getPairsDrivenBy(Digits::Iteration);
  // Counters cost more with each extent, and a run costs the same.
  MinRun = Pairs.size() > 2 ? 2 : 4;
  // Each run of a reduction ends in a sum over lanes.
  if (any_of(L.getHeader()->phis(), [&](PHINode &Phi) {
        return !Phi.getType()->isPointerTy() &&
               !Index.readings().contains(&Phi) &&
               !(Loads && Loads->contains(&Phi));
      }))
    MinRun *= 2;
  // (i % n + shift) % n cuts each run of i % n at the same place.
  while (Inner.size() > 1 && hasUnknownExtent(Inner.back()) &&
         Inner.back()->Divisor == Inner.end()[-2]->Divisor) {
    Inner.pop_back();
    MinRun = 8;
  }
  const DigitPair *Finest = Inner.back();
  std::optional<Integer> Run = getRunLength(*Finest);
  if (!hasEqualRuns(*Finest) || (!Run && goesOn(*Finest)) ||
      Run.value_or(0) > MaxCopiedRun)
    return;
  WholeRuns = Finest;
  CopiesWholeRuns = Run.has_value();
  UnrollsWholeRuns = Run && *Run <= MaxUnrolledRun &&
                     countInstructions(L) <= MaxWholeRunSize &&
                     hasUnrollTransformation(&L) == TM_Unspecified;
}

StringRef LoopPlan::findCounterObstacle(FunctionAnalysisManager &AM) const {
  Function &F = *L.getHeader()->getParent();
  ScalarEvolution &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  DominatorTree &DT = AM.getResult<DominatorTreeAnalysis>(F);
  // A lone remainder, as of a ring of rows, is little beside an inner loop.
  if (!L.isInnermost() && none_of(Pairs, [&](const DigitPair *Pair) {
        return any_of(Replaced, [&](const Replacement &Each) {
          return Each.Form.mentions(Pair->Quotient);
        });
      }))
    return "it holds another loop and needs no quotient";
  // Counters cost something in every iteration, and cannot be vectorised.
  if (L.isInnermost() && none_of(Replaced, [&](const Replacement &Each) {
        Instruction *I = Each.Old;
        return isRealDivision(*I) &&
               DT.dominates(I->getParent(), L.getLoopLatch());
      }))
    return "it cannot be split and divides only in some iterations";
  if (needsVectors(AM))
    return "it cannot be split and must be vectorised";
  if (!SE.hasLoopInvariantBackedgeTakenCount(&L) &&
      any_of(Pairs, [&](auto *Pair) { return mayBeProbe(*Pair); }))
    return "it may be a hash probe, which stops after a few iterations";
  return {};
}

/// Whether the only real division is in i / run % n, where the vectorised loop
/// does a run in each iteration. The back end makes that a counter by itself.
bool LoopPlan::countsVectors(const TargetTransformInfo &TTI) const {
  if (Pairs.size() != 2 ||
      Pairs[1]->Dividend.whole().asAtom() != Pairs[0]->Quotient ||
      !Pairs[0]->Dividend.Offset.isZero() ||
      Pairs[1]->Origin->getOpcode() != Instruction::URem ||
      any_of(Replaced, [&](const Replacement &Each) {
        return Each.Form.mentions(Pairs[1]->Quotient);
      }))
    return false;
  uint64_t Bits =
      TTI.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector)
          .getFixedValue();
  return anyInstruction(L, [&](const Instruction &I) {
    unsigned Width = isa<LoadInst>(I) ? I.getType()->getScalarSizeInBits() : 0;
    unsigned Lanes = Width ? Bits / Width : 0;
    return Lanes >= 8 && getRunLength(*Pairs[0]) ==
                             Lanes * TTI.getMaxInterleaveFactor(
                                         ElementCount::getFixed(Lanes));
  });
}

void LoopPlan::chooseCopies(FunctionAnalysisManager &AM) {
  Function &F = *L.getHeader()->getParent();
  ScalarEvolution &SE = AM.getResult<ScalarEvolutionAnalysis>(F);
  if (LastIteration && any_of(Pairs, hasUnknownExtent) && !usesDigits()) {
    // Only the corrections go, and the divisions die with them.
    erase_if(Replaced, [&](auto &Each) { return mentionsDigit(Each.Form); });
    Pairs.clear();
    CarriesCounters = true;
    return;
  }
  Obstacle = findSplitObstacle(SE);
  if (none_of(Pairs, hasUnknownExtent)) {
    if (!Obstacle.empty() || !scattersAccesses() || !runsMayVectorise(AM))
      Obstacle = "its extents are constant, and runs would not vectorise more";
    SplitsRuns = Obstacle.empty();
    return;
  }
  if (Obstacle.empty() && countsVectors(AM.getResult<TargetIRAnalysis>(F)) &&
      !scattersAccesses() && runsMayVectorise(AM)) {
    Obstacle = "once vectorised, it only counts";
    return;
  }
  SplitsRuns = Obstacle.empty();
  if (SplitsRuns &&
      none_of(getPairsDrivenBy(Digits::Iteration), hasUnknownExtent))
    return;
  StringRef Reason = findCounterObstacle(AM);
  CarriesCounters = Reason.empty();
  if (!hasCopies())
    Obstacle = Reason;
}

} // namespace chainfold
