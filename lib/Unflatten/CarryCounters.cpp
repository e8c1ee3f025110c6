//===- CarryCounters.cpp - Updates digits instead of dividing -------------===//
//
// Adding the step to a flat index is an addition in a mixed radix. The step is
// divided into digits once, and then each iteration does, for each extent d:
//
//   r += step % d + carry in
//   carry = r >= d
//   r -= carry * d,  q += step / d + carry
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/DigitWriter.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

class DigitWriter::CounterCarrier {
public:
  explicit CounterCarrier(DigitWriter &Writer)
      : Writer(Writer), Plan(Writer.Plan), Builder(Writer.Builder) {}

  Value *prepare();
  void write();

private:
  /// An iteration adds Step and the carry of Carrier to an atom, and subtracts
  /// each period whose pair has carried.
  struct Counter {
    Value *Start = nullptr;
    Value *Step = nullptr;
    const DigitPair *Carrier = nullptr;
    SmallVector<std::pair<const DigitPair *, Value *>, 2> Periods = {};
    bool WrapsToZero = false;
    PHINode *Phi = nullptr;
  };

  std::pair<Value *, Value *> divideDown(Value *Step, Value *Extent);
  Value *getIncrease(const Counter &C);
  Value *selectOnCarry(const DigitPair &Pair, Value *IfCarry, Value *Otherwise);
  void handOver(const LoopCopy &Copy);

  DigitWriter &Writer;
  const LoopPlan &Plan;
  IRBuilder<> &Builder;
  MapVector<AtomId, Counter> Counters;
  DenseMap<const DigitPair *, Value *> Extents, Carries;
};

/// The floored quotient and its remainder.
std::pair<Value *, Value *>
DigitWriter::CounterCarrier::divideDown(Value *Step, Value *Extent) {
  // For negative s, floor(s / d) is ~(~s / d).
  Value *Negative = Builder.CreateAShr(Step, Plan.WorkTy->getBitWidth() - 1);
  Value *Quotient = Builder.CreateXor(
      Builder.CreateUDiv(Builder.CreateXor(Step, Negative), Extent), Negative);
  return {Quotient,
          Builder.CreateSub(Step, Builder.CreateMul(Quotient, Extent))};
}

/// Divides the start and the step, and returns whether counters can be carried:
/// a remainder that wraps must not disturb the remainders taken of it.
Value *DigitWriter::CounterCarrier::prepare() {
  Value *Divisible = Builder.getTrue();
  Counters[Digits::Iteration] = {Writer.constant(0), Writer.constant(1)};
  for (const DigitPair *Pair : Plan.Pairs) {
    Counter Base = Counters.lookup(Pair->Dividend.Base);
    Value *Extent = Extents[Pair] = Writer.evaluate(Pair->Divisor);
    Value *First = Writer.evaluate(Pair->Dividend.whole(), Plan.WorkTy,
                                   [&](AtomId, Type *) { return Base.Start; });
    Value *Step =
        Builder.CreateMul(Base.Step, Writer.evaluate(Pair->Dividend.Scale));
    // Adding at most one carries at most once, even if the extent is one.
    bool AddsOne = Base.Carrier ? match(Step, m_Zero()) : match(Step, m_One());
    auto [Whole, Part] = AddsOne ? std::pair(Writer.constant(0), Step)
                                 : divideDown(Step, Extent);
    Counter Quotient{Builder.CreateUDiv(First, Extent), Whole, Pair};
    for (auto [Wrapping, Period] : Base.Periods) {
      Quotient.Periods.emplace_back(Wrapping,
                                    Builder.CreateUDiv(Period, Extent));
      Divisible = Builder.CreateAnd(
          Divisible, Builder.CreateIsNull(Builder.CreateURem(Period, Extent)));
    }
    Counters[Pair->Quotient] = Quotient;
    Counters[Pair->Remainder] = {Builder.CreateURem(First, Extent),
                                 Part,
                                 Base.Carrier,
                                 {{Pair, Extent}},
                                 AddsOne};
  }
  return Divisible;
}

/// The counter's value after an iteration, before any period is subtracted.
Value *DigitWriter::CounterCarrier::getIncrease(const Counter &C) {
  Value *Amount = C.Step;
  if (C.Carrier)
    Amount = Builder.CreateAdd(
        Amount, Builder.CreateZExt(Carries.lookup(C.Carrier), Plan.WorkTy));
  return Builder.CreateAdd(C.Phi, Amount);
}

/// With a large step carries look random, and must not become branches.
Value *DigitWriter::CounterCarrier::selectOnCarry(const DigitPair &Pair,
                                                  Value *IfCarry,
                                                  Value *Otherwise) {
  Value *Choice =
      Builder.CreateSelect(Carries.lookup(&Pair), IfCarry, Otherwise);
  if (auto *Select = dyn_cast<SelectInst>(Choice);
      Select && !Counters[Pair.Remainder].WrapsToZero)
    Select->setMetadata(LLVMContext::MD_unpredictable,
                        MDNode::get(Select->getContext(), {}));
  return Choice;
}

void DigitWriter::CounterCarrier::write() {
  LoopCopy Copy(Writer, ".counted");
  setEffort(*Copy.Latch->getTerminator(), Plan.RunEffort);
  addLoopAttribute(*Copy.Latch->getTerminator(), CountedAttribute);
  Builder.SetInsertPoint(Copy.Header, Copy.Header->begin());
  for (auto &[Atom, C] : Counters) {
    C.Phi = Builder.CreatePHI(Plan.WorkTy, 2, "digit");
    C.Phi->addIncoming(C.Start, Copy.Preheader);
  }
  Writer.replaceDivisions(Copy, [&](AtomId Atom, Type *Ty) {
    return Writer.narrow(Counters[Atom].Phi, Atom, Ty);
  });

  Builder.SetInsertPoint(Copy.Latch->getTerminator());
  for (const DigitPair *Pair : Plan.Pairs)
    Carries[Pair] = Builder.CreateICmpUGE(
        getIncrease(Counters[Pair->Remainder]), Extents.lookup(Pair));
  for (auto &[Atom, C] : Counters) {
    Value *Next = getIncrease(C);
    for (auto [Wrapping, Period] : C.Periods)
      Next = selectOnCarry(*Wrapping,
                           C.WrapsToZero ? Writer.constant(0)
                                         : Builder.CreateSub(Next, Period),
                           Next);
    C.Phi->addIncoming(Next, Copy.Latch);
  }
  if (!Plan.LastIteration || Plan.mayRunOn())
    handOver(Copy);
}

/// Goes on in the fallback after the last iteration that the tests covered.
void DigitWriter::CounterCarrier::handOver(const LoopCopy &Copy) {
  BasicBlock *Latch = Writer.addBlock("counted.latch");
  Instruction *Branch = Copy.Latch->getTerminator();
  Branch->replaceSuccessorWith(Copy.Header, Latch);
  Copy.Header->replacePhiUsesWith(Copy.Latch, Latch);
  Builder.SetInsertPoint(Latch);
  Value *IsLast =
      Builder.CreateICmpEQ(Counters[Digits::Iteration].Phi, Writer.Last);
  Builder.CreateCondBr(IsLast, Writer.Fallback, Copy.Header)
      ->copyMetadata(*Branch, LLVMContext::MD_loop);
  Writer.keepHot(*Latch->getTerminator());
  Branch->setMetadata(LLVMContext::MD_loop, nullptr);
  Writer.Handovers.push_back({Latch});
  for (PHINode &Phi : Plan.L.getHeader()->phis())
    Writer.Handovers.back().Reached.push_back(
        Copy.of(&Phi)->getIncomingValueForBlock(Latch));
}

void DigitWriter::carryCounters() {
  CounterCarrier Carrier(*this);
  require(Carrier.prepare(), Fallback, "flat.counted");
  Carrier.write();
}

} // namespace chainfold
