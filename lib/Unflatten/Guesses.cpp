//===- Guesses.cpp - Copies of a loop for likely values -------------------===//
//
// Generic tensor code is mostly called with a few values. A stride in bytes is
// the size of an element. The last entry of a table of strides is 1, and so is
// the extent of an operand that is broadcast; each iteration would then be a
// run.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/Guesses.h"
#include "chainfold/Support/LoopVersions.h"
#include "chainfold/Unflatten/Cleanup.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "chainfold/Unflatten/Rewriter.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

/// In the metadata of a loop for which a guess has failed.
constexpr const char *GuessedAttribute = "chainfold.guessed";
/// Instructions between a guessed value and a use of it.
constexpr unsigned MaxDistance = 4;
constexpr unsigned MaxGuessedSize = 150, MaxVectorLoopSize = 60;
constexpr unsigned MaxBroadcasts = 2, MinGuessedTrips = 16;

/// \p V, from before the loop, computed anew with constants for what is
/// guessed.
static Value *substitute(Value *V, DenseMap<Value *, Value *> &Known,
                         IRBuilder<> &Builder, unsigned Distance = 0) {
  if (Value *Earlier = Known.lookup(V))
    return Earlier;
  if (Distance > MaxDistance ||
      !isa<BinaryOperator, CastInst, ICmpInst, SelectInst, GetElementPtrInst,
           MinMaxIntrinsic>(V))
    return V;
  auto *I = cast<Instruction>(V);
  if (I->isIntDivRem())
    return V;
  SmallVector<Value *> Operands;
  for (Value *Operand : I->operands())
    Operands.push_back(substitute(Operand, Known, Builder, Distance + 1));
  if (equal(Operands, I->operand_values()))
    return V;
  Instruction *Copy = Builder.Insert(I->clone());
  for (auto [Use, Operand] : zip(Copy->operands(), Operands))
    Use.set(Operand);
  return Known[V] = Copy;
}

void copyForGuesses(Loop &L, ArrayRef<Guess> Guesses) {
  LoopVersions Versions(L);
  IRBuilder<> &Builder = Versions.Builder;
  DenseMap<Value *, Value *> Frozen;
  for (const Guess &Each : Guesses) {
    DenseMap<Value *, Value *> Known;
    SmallVector<Value *> Tests;
    for (auto [V, Number] : Each) {
      if (!Frozen.contains(V))
        Frozen[V] = Builder.CreateFreeze(V);
      Known[V] = ConstantInt::get(V->getType(), Number);
      Tests.push_back(Builder.CreateICmpEQ(Frozen[V], Known[V]));
    }
    BasicBlock *Otherwise = Versions.addBlock("guess.failed");
    Versions.require(Builder.CreateAnd(Tests), Otherwise, "guess.holds");
    LoopCopy Copy(Versions, ".guessed");
    setEffort(*Copy.Latch->getTerminator(), Effort::Hot);
    Builder.SetInsertPoint(Copy.Preheader->getTerminator());
    for (BasicBlock *Block : L.blocks())
      for (Instruction &I : *Block)
        for (Use &Operand : I.operands())
          if (isa<Instruction, Argument>(Operand) && L.isLoopInvariant(Operand))
            Copy.of(&I)->setOperand(Operand.getOperandNo(),
                                    substitute(Operand, Known, Builder));
    Builder.SetInsertPoint(Otherwise);
  }
  Builder.CreateBr(Versions.Fallback);
}

LoadInst *findLoad(Value *Divisor) {
  if (isa<CastInst, FreezeInst>(Divisor))
    Divisor = cast<User>(Divisor)->getOperand(0);
  return dyn_cast<LoadInst>(Divisor);
}

/// If \p L divides by several entries of a table of strides, the one that is
/// likely to be 1. Else null.
static Value *findLastStride(const Loop &L) {
  Value *Last = nullptr, *LastTable = nullptr;
  int64_t LastOffset = 0;
  SmallDenseMap<Value *, unsigned> Entries;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block) {
      // A quotient is divided again by an extent, not by a stride.
      auto Quotient = m_IDiv(m_Value(), m_Value());
      if (!match(&I, Quotient) || match(I.getOperand(0), Quotient))
        continue;
      Value *Stride = I.getOperand(1);
      LoadInst *Load = findLoad(Stride);
      if (!Load || !L.isLoopInvariant(Stride) || !isDivisionLike(I))
        continue;
      int64_t Offset;
      Value *Table = GetPointerBaseWithConstantOffset(
          Load->getPointerOperand(), Offset, I.getDataLayout());
      ++Entries[Table];
      // Nothing needs a remainder by 1.
      if (count_if(Stride->users(),
                   [&](User *U) { return L.contains(cast<Instruction>(U)); }) ==
              1 &&
          (Table != LastTable || Offset > LastOffset))
        std::tie(Last, LastTable, LastOffset) =
            std::tuple(Stride, Table, Offset);
    }
  return Entries.lookup(LastTable) > 1 ? Last : nullptr;
}

/// The extents by which the counter alone is repeated or tiled.
static SmallVector<Guess> findBroadcasts(const LoopPlan &Plan) {
  SmallVector<Guess> Found;
  for (const DigitPair *Pair : Plan.Pairs) {
    auto IsUsed = [&](AtomId Digit) {
      return any_of(Plan.Replaced, [&](const LoopPlan::Replacement &Each) {
        return Each.Form.mentions(Digit);
      });
    };
    std::optional<AtomId> Extent = Pair->Divisor.asAtom();
    if (Extent && Pair->Dividend.whole().asAtom() == Digits::Iteration &&
        !(IsUsed(Pair->Quotient) && IsUsed(Pair->Remainder)))
      Found.push_back({{Plan.Index.getInvariant(*Extent), 1}});
  }
  if (Plan.Pairs.size() > MaxBroadcasts || !Plan.Cuts.empty() ||
      any_of(Found, [](Guess &Each) {
        return !Each[0].first->getType()->isIntegerTy();
      }))
    Found.clear();
  return Found;
}

static bool isSmallVectorLoop(Rewriter &R, Loop &L) {
  ScalarEvolution &SE = R.get<ScalarEvolutionAnalysis>();
  unsigned MostTrips = SE.getSmallConstantMaxTripCount(&L);
  return countInstructions(L) <= MaxVectorLoopSize &&
         SE.hasLoopInvariantBackedgeTakenCount(&L) &&
         (!MostTrips || MostTrips >= MinGuessedTrips) && mayVectorise(L, R.AM);
}

bool fixUnitDivisors(Rewriter &R) {
  bool Changed = false;
  for (BasicBlock *Header : findDividingHeaders(R.F, R.get<LoopAnalysis>())) {
    Loop &L = R.getLoop(Header);
    if (!L.isInnermost() || !R.isNormal(L) ||
        countInstructions(L) > MaxGuessedSize || !findDivision(L) ||
        getBooleanLoopAttribute(&L, GuessedAttribute) || !R.mayCopy(L))
      continue;
    LoopPlan Plan(L, R.AM, nullptr);
    if (!Plan.SplitsRuns)
      continue;
    bool HasRank = getBooleanLoopAttribute(&L, RankAttribute);
    Value *Stride = findLastStride(L);
    SmallVector<Guess> Guesses;
    unsigned Size = countInstructions(L);
    if (Stride) {
      Guesses.push_back({{Stride, 1}});
    } else if (!HasRank && isSmallVectorLoop(R, L)) {
      Guesses = findBroadcasts(Plan);
      Size = estimateFinalSize(Size * Guesses.size(), Effort::Compact);
      // The runs themselves come first.
      if (Size + Plan.estimateGrowth() > R.Policy.getShare(1) / 2)
        continue;
    }
    if (Guesses.empty() || !R.payFor(Size))
      continue;
    if (Stride)
      R.Log.report(L, "UnitStride", "copied the loop for a last stride of 1");
    else
      R.Log.explain(L, "Broadcast", "copied the loop for an extent of 1");
    copyForGuesses(L, Guesses);
    // Twice as many copies for each rank are too many for a rare case.
    if (HasRank)
      retire(L);
    R.forgetAnalyses();
    Changed = true;
  }
  if (Changed)
    foldGuesses(R.F, R.AM);
  return Changed;
}

bool mayStepBytes(const Instruction &I) {
  const auto *Address = dyn_cast<GetElementPtrInst>(&I);
  if (!Address || Address->getNumIndices() != 1 ||
      !Address->getSourceElementType()->isIntegerTy(8) ||
      isa<Constant>(Address->getOperand(1)))
    return false;
  if (const auto *Phi = dyn_cast<PHINode>(Address->getPointerOperand());
      Phi && is_contained(Phi->incoming_values(), Address))
    return true;
  auto Product = m_Mul(m_Value(), m_Unless(m_Constant()));
  return match(
      Address->getOperand(1),
      m_ZExtOrSExtOrSelf(m_CombineOr(Product, m_c_Add(Product, m_Value()))));
}

/// Adds the stride that would make the access at \p Address consecutive, and
/// returns whether it then is.
static bool guessStride(const Polynomial &Address, uint64_t Size,
                        const Digits &Index, Guess &Strides) {
  for (AtomId Moving : Index.getMovingAtoms(Address)) {
    // Only the counter and its remainders move within a run.
    const DigitPair *Pair = Index.findPair(Moving);
    if (Pair &&
        (Pair->Quotient == Moving || Pair->Dividend.Base != Digits::Iteration))
      continue;
    Polynomial Step = Address.divide(Polynomial::atom(Moving)).first;
    // LLVM tests a stride in elements by itself.
    if (Step.asConstant() || Step.divide(Size).second.isZero())
      continue;
    std::optional<AtomId> Stride = Step.asAtom();
    Value *V = Stride ? Index.getInvariant(*Stride) : nullptr;
    if (!V || !V->getType()->isIntegerTy() ||
        V->getType()->getIntegerBitWidth() < 8)
      return false;
    auto *Known = find_if(Strides, [&](auto &Each) { return Each.first == V; });
    if (Known == Strides.end())
      Strides.push_back({V, Size});
    else if (Known->second != Size)
      return false;
  }
  return true;
}

/// The strides with which every access of \p L would be consecutive, if any.
static Guess findByteStrides(Rewriter &R, Loop &L) {
  auto IsWideAccess = [](const Instruction &I) {
    return isa<LoadInst, StoreInst>(I) &&
           getLoadStoreType(const_cast<Instruction *>(&I))
                   ->getScalarSizeInBits() > 8;
  };
  if (!L.isInnermost() || !L.getLoopLatch() || getEffort(L) == Effort::Cold ||
      getBooleanLoopAttribute(&L, GuessedAttribute) ||
      getBooleanLoopAttribute(&L, DoneAttribute) ||
      countInstructions(L) > MaxVectorLoopSize ||
      !anyInstruction(L, mayStepBytes) || !anyInstruction(L, IsWideAccess))
    return {};
  Digits Index(L, R.get<LoopAnalysis>());
  Guess Strides;
  SmallVector<Polynomial> Addresses;
  SmallVector<Instruction *> Subscripts;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block) {
      Value *Pointer = getLoadStorePointerOperand(&I);
      if (!Pointer || L.isLoopInvariant(Pointer))
        continue;
      std::optional<Polynomial> Address =
          Index.readPointer(Pointer, Subscripts);
      uint64_t Size = getLoadStoreType(&I)->getScalarSizeInBits() / 8;
      // Neighbouring fields show that an element is larger than its accesses.
      if (!Address || !Size || Size > 16 ||
          !guessStride(*Address, Size, Index, Strides) ||
          any_of(Addresses, [&](const Polynomial &Other) {
            return (Other - *Address).asConstant().value_or(0) != 0;
          }))
        return {};
      Addresses.push_back(*Address);
    }
  return !Strides.empty() && isSmallVectorLoop(R, L) && R.mayCopy(L) ? Strides
                                                                     : Guess();
}

bool fixByteStrides(Rewriter &R) {
  auto FindHeaders = [&] {
    SmallVector<BasicBlock *> Headers;
    for (Loop *L : R.get<LoopAnalysis>().getLoopsInPreorder())
      if (!findByteStrides(R, *L).empty())
        Headers.push_back(L->getHeader());
    return Headers;
  };
  if (FindHeaders().empty())
    return false;
  normalizeLoops(R.F, R.AM);
  for (BasicBlock *Header : FindHeaders()) {
    Loop &L = R.getLoop(Header);
    Guess Strides = findByteStrides(R, L);
    // A copy that divides pays for its vectors with its runs.
    Effort Level = findDivision(L) ? Effort::Cold : Effort::Hot;
    if (Strides.empty() || !R.isNormal(L) ||
        !R.payFor(estimateFinalSize(countInstructions(L), Level)))
      continue;
    R.Log.report(L, "ByteStrides",
                 "copied the loop for strides that are the size of an element");
    copyForGuesses(L, Strides);
    addStringMetadataToLoop(&L, GuessedAttribute, 1);
    R.forgetAnalyses();
  }
  foldGuesses(R.F, R.AM);
  return true;
}

} // namespace chainfold
