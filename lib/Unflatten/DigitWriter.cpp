//===- DigitWriter.cpp - Writes a loop's plan -----------------------------===//
//
//   if (enough iterations && every index is in range && every extent > 0)
//     if (runs are long)      the split copy
//     else                    the copy with counters
//   else                      the loop as written
//
// The tests read frozen values and divide by nothing that may be zero, since
// the loop itself might not have divided at all.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/DigitWriter.h"
#include "chainfold/Support/InvariantLoads.h"
#include "llvm/IR/MDBuilder.h"

using namespace llvm;

namespace chainfold {

void DigitWriter::freezeInvariants() {
  for (AtomId Atom = 0; Atom < Plan.Index.countAtoms(); ++Atom)
    if (Value *V = Plan.Index.getInvariant(Atom)) {
      if (V->getType()->isPointerTy())
        V = Builder.CreatePtrToInt(
            V, Fallback->getDataLayout().getIntPtrType(V->getType()));
      Invariants[Atom] = Builder.CreateFreeze(V);
    }
}

void DigitWriter::write(const TripCount &Count) {
  freezeInvariants();
  if (Count.Step && Count.Step->getType()->getIntegerBitWidth() >= 8) {
    Value *Share =
        Builder.CreateLShr(Count.Distance, Log2_32(Plan.MinTrips - 1));
    require(Builder.CreateFreeze(Builder.CreateICmpUGE(Share, Count.Step)),
            Fallback, "flat.count");
  }
  Last = Count.Last
             ? Builder.CreateZExt(Builder.CreateFreeze(Count.Last), Plan.WorkTy)
             : chooseLastIteration();
  require(Builder.CreateICmpSGE(Last, constant(Plan.MinTrips - 1)), Fallback,
          "flat.test");
  if (const DigitPair *Mask = Plan.findLoneMask())
    require(testWraps(*Mask), Fallback, "flat.wraps");
  // The number of iterations is in range too.
  Value *CountFits =
      Builder.CreateICmpNE(Last, constant(maxIntN(Plan.WorkTy->getBitWidth())));
  require(testRanges(Plan.Checks, CountFits), Fallback, "flat.in.range");
  if (Plan.Loads)
    require(testStores(), Fallback, "flat.apart");
  if (Plan.SplitsRuns) {
    BasicBlock *Short =
        Plan.CarriesCounters ? addBlock("flat.short") : Fallback;
    splitIntoRuns(Short);
    Builder.SetInsertPoint(Short);
  }
  if (Plan.CarriesCounters)
    carryCounters();
  if (!Handovers.empty())
    resumeInFallback();
  setEffort(L, Plan.FallbackEffort);
}

/// Whether the loop leaves the first run of \p Pair. Any answer is safe.
Value *DigitWriter::testWraps(const DigitPair &Pair) {
  Value *First = evaluate(Pair.Dividend.Offset);
  Value *Final = Builder.CreateAdd(
      First, Builder.CreateMul(Last, evaluate(Pair.Dividend.Scale)));
  return Builder.CreateICmpUGE(Builder.CreateXor(First, Final),
                               evaluate(Pair.Divisor));
}

void DigitWriter::resumeInFallback() {
  BasicBlock *Resume =
      Fallback->splitBasicBlock(Fallback->getTerminator(), "flat.resume");
  for (const Handover &Each : Handovers)
    Each.From->getTerminator()->replaceSuccessorWith(Fallback, Resume);
  Builder.SetInsertPoint(Resume, Resume->begin());
  for (auto [Number, Phi] : enumerate(L.getHeader()->phis())) {
    PHINode *Start = Builder.CreatePHI(Phi.getType(), 2);
    Start->addIncoming(Phi.getIncomingValueForBlock(Resume), Fallback);
    for (const Handover &Each : Handovers)
      Start->addIncoming(Each.Reached[Number], Each.From);
    Phi.setIncomingValueForBlock(Resume, Start);
  }
}

void DigitWriter::keepHot(Instruction &Latch) const {
  if (Plan.ProfiledTrips)
    Latch.setMetadata(LLVMContext::MD_prof,
                      MDBuilder(Latch.getContext())
                          .createBranchWeights(1, Plan.ProfiledTrips));
}

Value *DigitWriter::constant(int64_t Value) const {
  return ConstantInt::getSigned(Plan.WorkTy, Value);
}

static Constant *getCoefficient(const Term &T, Type *Ty) {
  return ConstantInt::get(
      Ty, APInt(64, uint64_t(T.Coefficient)).trunc(Ty->getIntegerBitWidth()));
}

Value *DigitWriter::evaluate(const Polynomial &P, Type *Ty, AtomReader Moving) {
  SmallVector<AtomId, 8> Atoms = Plan.Index.getMovingAtoms(P);
  if (!Atoms.empty()) {
    // What moves fastest is added last, so that the rest can be hoisted.
    AtomId Atom = *min_element(Atoms, [&](AtomId A, AtomId B) {
      return Plan.getDriver(A) < Plan.getDriver(B);
    });
    auto [Scale, Rest] = P.divide(Polynomial::atom(Atom));
    Value *Sum = evaluate(Rest, Ty, Moving);
    Value *Factor = evaluate(Scale, Ty, Moving);
    return Builder.CreateAdd(Builder.CreateMul(Moving(Atom, Ty), Factor), Sum);
  }
  Value *Sum = ConstantInt::get(Ty, 0);
  for (const Term &T : P.terms()) {
    Value *Product = getCoefficient(T, Ty);
    for (AtomId Atom : T.Atoms)
      Product = Builder.CreateMul(
          Builder.CreateSExtOrTrunc(Invariants.lookup(Atom), Ty), Product);
    Sum = Builder.CreateAdd(Sum, Product);
  }
  return Sum;
}

Value *DigitWriter::narrow(Value *V, AtomId Atom, Type *Ty) {
  bool Fits = Plan.fitsSigned(Atom, Ty);
  return Builder.CreateTrunc(V, Ty, "", /*IsNUW=*/Fits, /*IsNSW=*/Fits);
}

void DigitWriter::replaceDivisions(const LoopCopy &Copy, AtomReader Moving) {
  IRBuilderBase::InsertPointGuard Restore(Builder);
  for (const LoopPlan::Replacement &Each : Plan.Replaced) {
    Instruction *Old = Copy.of(Each.Old);
    Builder.SetInsertPoint(Old);
    Type *Ty = Old->getType();
    Polynomial Shift = Each.Form.constantTerm();
    Old->replaceAllUsesWith(Builder.CreateAdd(
        evaluate(Each.Form - Shift, Ty, Moving), evaluate(Shift, Ty), "",
        /*HasNUW=*/false, /*HasNSW=*/Each.IsSignedCoordinate));
    Old->eraseFromParent();
  }
}

/// Without a trip count, a copy runs for as long as the first index is likely
/// to stay in range, and then hands over to the fallback.
Value *DigitWriter::chooseLastIteration() {
  const DigitPair &First = *Plan.Pairs.front();
  Value *Step = evaluate(First.Dividend.Scale);
  int64_t Limit = getIndexLimit(First.Origin->getType()->getIntegerBitWidth());
  Value *Room = Builder.CreateSelect(Builder.CreateIsNeg(Step),
                                     evaluate(First.Dividend.Offset),
                                     constant(Limit / 2));
  Value *Stride =
      Builder.CreateBinaryIntrinsic(Intrinsic::abs, Step, Builder.getFalse());
  // About Room / Stride, without a division. Any number is safe.
  Value *Below =
      Builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, Stride, constant(1));
  Value *Zeros =
      Builder.CreateBinaryIntrinsic(Intrinsic::ctlz, Below, Builder.getFalse());
  return Builder.CreateLShr(
      Room, Builder.CreateSub(constant(Plan.WorkTy->getBitWidth()), Zeros));
}

/// The result in 64 bits. An overflow fails the test.
Value *DigitWriter::applyExactly(Intrinsic::ID Operation, Value *Left,
                                 Value *Right) {
  Value *Both = Builder.CreateBinaryIntrinsic(Operation, Left, Right);
  InRange = Builder.CreateAnd(
      InRange, Builder.CreateNot(Builder.CreateExtractValue(Both, 1)));
  return Builder.CreateExtractValue(Both, 0);
}

Value *DigitWriter::evaluateExactly(const Polynomial &P) {
  Value *Sum = Builder.getInt64(0);
  for (const Term &T : P.terms()) {
    Value *Product = getCoefficient(T, Sum->getType());
    for (AtomId Atom : T.Atoms)
      Product = applyExactly(
          Intrinsic::smul_with_overflow,
          Builder.CreateSExt(Invariants.lookup(Atom), Sum->getType()), Product);
    Sum = applyExactly(Intrinsic::sadd_with_overflow, Sum, Product);
  }
  return Sum;
}

DigitWriter::Bounds DigitWriter::findAtomBounds(AtomId Atom) {
  if (auto Known = AtomBounds.find(Atom); Known != AtomBounds.end())
    return Known->second;
  Bounds Result = {constant(0), Last};
  if (const DigitPair *Pair = Plan.Index.findPair(Atom)) {
    Value *Extent = Builder.CreateBinaryIntrinsic(
        Intrinsic::umax, evaluate(Pair->Divisor), constant(1));
    Result[1] = Builder.CreateSub(Extent, constant(1));
    if (Atom == Pair->Quotient)
      for (auto [End, Dividend] :
           zip(Result, findBounds(Pair->Dividend.whole())))
        End = Builder.CreateUDiv(Builder.CreateTrunc(Dividend, Plan.WorkTy),
                                 Extent);
  }
  for (Value *&End : Result)
    End = Builder.CreateZExt(End, Builder.getInt64Ty());
  return AtomBounds[Atom] = Result;
}

DigitWriter::Bounds DigitWriter::findBounds(Polynomial P) {
  SmallVector<Bounds> Parts;
  for (AtomId Atom : Plan.Index.getMovingAtoms(P)) {
    auto [Scale, Rest] = P.divide(Polynomial::atom(Atom));
    Value *Factor = evaluateExactly(Scale);
    auto [Low, High] = findAtomBounds(Atom);
    Low = applyExactly(Intrinsic::smul_with_overflow, Low, Factor);
    High = applyExactly(Intrinsic::smul_with_overflow, High, Factor);
    Value *Flipped = Builder.CreateIsNeg(Factor);
    Parts.push_back({Builder.CreateSelect(Flipped, High, Low),
                     Builder.CreateSelect(Flipped, Low, High)});
    P = Rest;
  }
  Value *Offset = evaluateExactly(P);
  Bounds Sum = {Offset, Offset};
  for (const Bounds &Part : Parts)
    for (auto [End, Amount] : zip(Sum, Part))
      End = applyExactly(Intrinsic::sadd_with_overflow, End, Amount);
  return Sum;
}

Value *DigitWriter::testRanges(ArrayRef<RangeCheck> Checks, Value *Also) {
  InRange = Also;
  for (const RangeCheck &Check : Checks) {
    auto [Low, High] = findBounds(Check.Index);
    Value *Above = Builder.CreateICmpSGE(Low, Builder.getInt64(Check.Low));
    Value *Below = Builder.CreateICmpSLE(High, Builder.getInt64(Check.High));
    InRange = Builder.CreateAnd(InRange, Builder.CreateAnd(Above, Below));
  }
  return InRange;
}

Value *DigitWriter::testStores() {
  SmallVector<InvariantLoads::Span> Spans;
  for (const Polynomial &Address : Plan.StoreAddresses) {
    auto [Low, High] = findBounds(Address);
    Spans.push_back({Low, Builder.CreateSub(High, Low)});
  }
  return Builder.CreateAnd(InRange, Plan.Loads->emitTest(Spans, Builder));
}

} // namespace chainfold
