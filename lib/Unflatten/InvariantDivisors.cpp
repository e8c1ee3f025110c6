//===- InvariantDivisors.cpp - Data divided by an invariant ---------------===//
//
// The divisor is prepared before the outermost loop in which it is invariant.
// Up to half a word that takes as long as a division or two, so only a small
// loop that is in no other gets a copy for the short case. Above, it takes as
// long as several, and each loop must pay for it by itself.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/IndexExpression.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/InvariantLoads.h"
#include "chainfold/Support/LoopVersions.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "chainfold/Unflatten/Reciprocal.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include <map>

using namespace llvm;
using namespace chainfold;

/// The divisions that pay for a preparation, up to half a word and above.
constexpr unsigned MinDivisions[] = {8, 16};
/// Instructions of a preparation, likewise, and of a multiplication.
constexpr unsigned SizeOfPreparation[] = {16, 48}, SizeOfProduct = 8;
/// One iteration of a loop this large hides the preparation.
constexpr unsigned MinUnguardedSize = 200;
/// A division must run in one iteration of this many.
constexpr unsigned MaxRarity = 4;
/// Four products of halves only pay in vectors this wide.
constexpr unsigned MinBitsForHalves = 256;
constexpr unsigned MaxChainSize = 64;

static bool isWide(const Instruction *I) {
  return !hasDoubleWidth(I->getType(), I->getDataLayout());
}

/// Whether the next iteration's dividend waits for \p Division. A product and
/// its shifts take about as long to arrive as a quotient does.
static bool feedsItself(const Instruction &Division, const Loop &L) {
  SmallSetVector<const Value *, 16> Inputs;
  Inputs.insert(Division.getOperand(0));
  for (size_t Next = 0; Next < Inputs.size() && Next < MaxChainSize; ++Next)
    if (const auto *I = dyn_cast<Instruction>(Inputs[Next]); I && L.contains(I))
      Inputs.insert(I->value_op_begin(), I->value_op_end());
  return Inputs.contains(&Division);
}

static bool dividesData(const Instruction &I, const Loop &L) {
  return isRealDivision(I) && isDivisionLike(I) &&
         I.getType()->getIntegerBitWidth() % 2 == 0 &&
         !L.isLoopInvariant(I.getOperand(0)) && !feedsItself(I, L);
}

namespace {
/// The divisions of one innermost loop.
class DivisorWriter {
public:
  DivisorWriter(Rewriter &R, Loop &L);
  bool hasWork() const { return !Divisions.empty(); }
  bool write();

private:
  Loop &findScope(Value *Divisor) const;
  const SCEV *findLastIteration(const Loop &Counted) const;
  bool sharesCost(const Instruction &Division) const;
  bool paysOff(const Instruction &Division) const;
  unsigned getMinTrips() const;
  bool needsGuard() const;
  void writeGuard(LoopVersions &Versions, Value *Last) const;
  void replace(Instruction &Division, const Reciprocal &Prepared);

  Rewriter &R;
  Loop &L;
  ScalarEvolution &SE;
  SmallVector<Instruction *> Divisions;
  bool InHalves = false;
  /// By block, dividend and divisor: the frozen dividend, and the quotient.
  std::map<std::tuple<BasicBlock *, Value *, const Reciprocal *>,
           std::pair<Value *, Value *>>
      Quotients;
};
} // namespace

DivisorWriter::DivisorWriter(Rewriter &R, Loop &L)
    : R(R), L(L), SE(R.get<ScalarEvolutionAnalysis>()) {
  BlockFrequencyInfo &Frequencies = R.get<BlockFrequencyAnalysis>();
  uint64_t Rare =
      Frequencies.getBlockFreq(L.getHeader()).getFrequency() / MaxRarity;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (dividesData(I, L) && L.isLoopInvariant(I.getOperand(1)) &&
          Frequencies.getBlockFreq(Block).getFrequency() >= Rare && paysOff(I))
        Divisions.push_back(&I);
  if (Divisions.empty() || !L.getLoopLatch())
    return;
  // In i / 64 % n, the vectoriser divides once for all lanes, or only counts.
  Digits Index(L, R.get<LoopAnalysis>());
  erase_if(Divisions, [&](Instruction *I) {
    std::optional<Polynomial> Dividend =
        Index.readPlainOperand(I->getOperand(0));
    return Dividend &&
           all_of(Index.getMovingAtoms(*Dividend), [&](AtomId Atom) {
             const DigitPair *Pair = Index.findPair(Atom);
             return Pair && Pair->Quotient == Atom &&
                    Pair->Divisor.asConstant();
           });
  });
}

/// The outermost loop in which \p Divisor does not change.
Loop &DivisorWriter::findScope(Value *Divisor) const {
  Loop *Scope = &L;
  while (Scope->getParentLoop() &&
         Scope->getParentLoop()->isLoopInvariant(Divisor))
    Scope = Scope->getParentLoop();
  return *Scope;
}

const SCEV *DivisorWriter::findLastIteration(const Loop &Counted) const {
  const SCEV *Last = SE.getBackedgeTakenCount(&Counted);
  return isa<SCEVCouldNotCompute>(Last) ? nullptr : Last;
}

/// Whether the loops around this one count towards paying for \p Division.
bool DivisorWriter::sharesCost(const Instruction &Division) const {
  return &findScope(Division.getOperand(1)) != &L &&
         (!isWide(&Division) || getBooleanLoopAttribute(&L, WholeRunAttribute));
}

/// A loop that ends by its data, such as a probe, is taken to be short.
bool DivisorWriter::paysOff(const Instruction &Division) const {
  const Loop *End =
      (sharesCost(Division) ? findScope(Division.getOperand(1)) : L)
          .getParentLoop();
  unsigned Trips = 1;
  for (const Loop *Each = &L; Each != End; Each = Each->getParentLoop()) {
    if (!findLastIteration(*Each))
      continue;
    unsigned Most = SE.getSmallConstantMaxTripCount(Each);
    Trips = SaturatingMultiply(Trips, Most ? Most : UINT_MAX);
  }
  return Trips >= MinDivisions[isWide(&Division)];
}

unsigned DivisorWriter::getMinTrips() const {
  return MinDivisions[any_of(Divisions, isWide)];
}

bool DivisorWriter::needsGuard() const {
  // A copy with counters has passed a test of its length.
  if (countInstructions(L) >= MinUnguardedSize ||
      (getBooleanLoopAttribute(&L, CountedAttribute) &&
       none_of(Divisions, isWide)) ||
      all_of(Divisions, [&](Instruction *I) { return sharesCost(*I); }))
    return false;
  return SE.getUnsignedRangeMin(SE.applyLoopGuards(findLastIteration(L), &L))
      .ult(getMinTrips() - 1);
}

/// A divisor of zero also takes the loop as written, and does what it did.
void DivisorWriter::writeGuard(LoopVersions &Versions, Value *Last) const {
  IRBuilder<> &Builder = Versions.Builder;
  Value *Pays = Builder.CreateICmpUGE(
      Last, ConstantInt::get(Last->getType(), getMinTrips() - 1));
  for (Instruction *I : Divisions)
    Pays = Builder.CreateAnd(Pays, Builder.CreateIsNotNull(I->getOperand(1)));
  Versions.require(Builder.CreateFreeze(Pays), Versions.Fallback, "prepared");
}

void DivisorWriter::replace(Instruction &Division, const Reciprocal &Prepared) {
  IRBuilder<> Builder(&Division);
  auto &[Dividend, Quotient] =
      Quotients[{Division.getParent(), Division.getOperand(0), &Prepared}];
  if (!Quotient) {
    Dividend = Division.getOperand(0);
    if (!isGuaranteedNotToBeUndef(Dividend))
      Dividend = Builder.CreateFreeze(Dividend);
    Quotient =
        Prepared.divide(Dividend, InHalves && isWide(&Division), Builder);
  }
  Division.replaceAllUsesWith(
      isRemainder(&Division)
          ? Builder.CreateSub(Dividend,
                              Builder.CreateMul(Quotient, Prepared.divisor()))
          : Quotient);
}

bool DivisorWriter::write() {
  bool Guards = needsGuard();
  SCEVExpander Expander = makeExpander(SE, "last");
  unsigned Size = Guards ? countInstructions(L) : 0;
  for (Instruction *I : Divisions) {
    Size += SizeOfPreparation[isWide(I)] + SizeOfProduct;
    if (!findScope(I->getOperand(1)).getLoopPreheader())
      return false;
  }
  if ((Guards && !(R.isNormal(L) && R.mayCopy(L) &&
                   Expander.isSafeToExpand(findLastIteration(L)))) ||
      !R.payFor(Size))
    return false;
  R.Log.report(L, "Reciprocal",
               "prepared the divisor before the loop, which now multiplies");
  InHalves =
      findLastIteration(L) && mayVectorise(L, R.AM) &&
      R.get<TargetIRAnalysis>()
              .getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector)
              .getFixedValue() >= MinBitsForHalves;

  if (BasicBlock *Latch = L.getLoopLatch())
    addLoopAttribute(*Latch->getTerminator(), PreparedAttribute);
  BasicBlock *Guarded = nullptr;
  if (Guards) {
    Value *Last = Expander.expandCodeFor(findLastIteration(L), nullptr,
                                         L.getLoopPreheader()->getTerminator());
    LoopVersions Versions(L);
    writeGuard(Versions, Last);
    LoopCopy Copy(Versions, ".prepared");
    for (Instruction *&I : Divisions)
      I = Copy.of(I);
    Guarded = Copy.Preheader;
    retire(L);
  }
  std::map<std::pair<Value *, bool>, Reciprocal> Prepared;
  for (Instruction *I : Divisions) {
    std::pair Key(I->getOperand(1), isSignedDivision(I));
    if (!Prepared.count(Key)) {
      BasicBlock *Before =
          Guarded ? Guarded : findScope(Key.first).getLoopPreheader();
      IRBuilder<> Builder(Before->getTerminator());
      Prepared.try_emplace(Key, Builder.CreateFreeze(Key.first), Key.second,
                           Builder);
    }
    replace(*I, Prepared.at(Key));
  }
  for (Instruction *I : Divisions)
    I->eraseFromParent();
  R.forgetAnalyses();
  return true;
}

/// The innermost loops that divide data, by an invariant or by what may be one.
static SmallVector<BasicBlock *> findHeaders(Rewriter &R) {
  SmallVector<BasicBlock *> Headers;
  for (Loop *L : R.get<LoopAnalysis>().getLoopsInPreorder())
    if (L->isInnermost() && getEffort(*L) != Effort::Cold &&
        anyInstruction(
            *L, [&](const Instruction &I) { return dividesData(I, *L); }) &&
        R.Policy.findGrowthObstacle(*L).empty())
      Headers.push_back(L->getHeader());
  return Headers;
}

static bool isDataDivisor(Value *V, const Loop &L) {
  return any_of(V->users(), [&](User *U) {
    auto *I = cast<Instruction>(U);
    return L.contains(I) && dividesData(*I, L) && I->getOperand(1) == V;
  });
}

bool chainfold::prepareDivisors(Rewriter &R) {
  auto HasWork = [&](BasicBlock *Header) {
    Loop &L = R.getLoop(Header);
    return DivisorWriter(R, L).hasWork() ||
           findReloads(R, L, [&](Value *V) { return isDataDivisor(V, L); });
  };
  if (!R.Policy.Surroundings.hasWideProduct() ||
      none_of(findHeaders(R), HasWork))
    return false;
  normalizeLoops(R.F, R.AM);
  bool Hoisted = false;
  for (BasicBlock *Header : findHeaders(R)) {
    Loop &L = R.getLoop(Header);
    Hoisted |=
        hoistReloads(R, L, [&](Value *V) { return isDataDivisor(V, L); });
  }
  if (Hoisted)
    foldGuesses(R.F, R.AM);
  for (BasicBlock *Header : findHeaders(R))
    if (DivisorWriter Writer(R, R.getLoop(Header)); Writer.hasWork())
      Writer.write();
  return true;
}
