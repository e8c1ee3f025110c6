//===- SplitRuns.cpp - Rebuilds the nest that a flat index stands for -----===//
//
// A run is a stretch of iterations over which x / d does not change:
//
//   q = x / d, r = x % d
//   do
//     n = min(d - r, left)
//     n iterations, in which q is invariant and r counts up
//     left -= n, q += 1, r = 0
//   while (left)
//
// That gives two loops with an induction variable each, q and r. Either is
// split again by the divisions of its variable, so the extents need not be
// related. High digits are counters instead, which takes less code. State
// lives in allocas until mem2reg runs.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/RunSplitter.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace chainfold {

/// Also makes sure that a step changes no quotient by more than one.
Value *DigitWriter::RunSplitter::testRunLengths() {
  Value *Long = Builder.getTrue();
  for (const DigitPair *Pair : Plan.getPairsDrivenBy(Digits::Iteration)) {
    if (Pair->Divisor.asConstant())
      continue;
    int64_t Least = Plan.MinRun * std::abs(Plan.getStep(Pair->Remainder));
    Long = Builder.CreateAnd(
        Long, Builder.CreateICmpUGE(Writer.evaluate(Pair->Divisor),
                                    Writer.constant(Least)));
  }
  return Long;
}

AllocaInst *DigitWriter::RunSplitter::addVariable(Value *Initial) {
  BasicBlock &Entry = Writer.Fallback->getParent()->getEntryBlock();
  AllocaInst *Variable =
      IRBuilder<>(&Entry, Entry.begin()).CreateAlloca(Initial->getType());
  Builder.CreateStore(Initial, Variable);
  return Variable;
}

void DigitWriter::RunSplitter::write() {
  for (PHINode &Phi : Plan.L.getHeader()->phis())
    Carried.push_back(
        addVariable(Phi.getIncomingValueForBlock(Writer.Fallback)));
  Atoms[Digits::Iteration] = addVariable(Writer.constant(0));
  auto WriteIterations = [&](Value *All) {
    split(Plan.getPairsDrivenBy(Digits::Iteration), All, [&](Value *Count) {
      writePieces(Count, 0, {});
      advance(Digits::Iteration, Count);
    });
  };
  if (Plan.leavesLastIteration()) {
    WriteIterations(Writer.Last);
    Writer.Handovers.push_back({Builder.GetInsertBlock()});
    for (AllocaInst *Variable : Carried)
      Writer.Handovers.back().Reached.push_back(load(Variable));
    Builder.CreateBr(Writer.Fallback);
    return;
  }

  BasicBlock *Exit = Plan.L.getExitBlock();
  for (PHINode &Phi : Exit->phis())
    Results.push_back(addVariable(PoisonValue::get(Phi.getType())));
  WriteIterations(Builder.CreateNUWAdd(Writer.Last, One));
  for (auto [Phi, Variable] : zip(Exit->phis(), Results))
    Phi.addIncoming(load(Variable), Builder.GetInsertBlock());
  Builder.CreateBr(Exit);
}

void DigitWriter::RunSplitter::advance(AtomId Driver, Value *Steps) {
  auto Move = [&](AtomId Atom) {
    return add(Atoms.lookup(Atom),
               Builder.CreateMul(Steps, Writer.constant(Plan.getStep(Atom))));
  };
  Move(Driver);
  for (const DigitPair *Pair : Plan.getPairsDrivenBy(Driver)) {
    Value *Moved = Move(Pair->Remainder);
    if (!CarriedPairs.contains(Pair))
      continue;
    Value *Wraps = Builder.CreateICmpEQ(Moved, Writer.evaluate(Pair->Divisor));
    Builder.CreateStore(Builder.CreateSelect(Wraps, Writer.constant(0), Moved),
                        Atoms.lookup(Pair->Remainder));
    advance(Pair->Quotient, Builder.CreateZExt(Wraps, Plan.WorkTy));
  }
}

/// How far the remainder is from the end of its range that runs begin at.
Value *DigitWriter::RunSplitter::getProgress(const Level &At) {
  Value *Remainder = load(Atoms.lookup(At.Pair.Remainder));
  return At.Step > 0 ? Remainder : Builder.CreateSub(At.Top, Remainder);
}

void DigitWriter::RunSplitter::divide(const DigitPair &Pair) {
  Value *First = evaluateNow(Pair.Dividend.whole());
  Value *Extent = Writer.evaluate(Pair.Divisor);
  Atoms[Pair.Quotient] = addVariable(Builder.CreateUDiv(First, Extent));
  Atoms[Pair.Remainder] = addVariable(Builder.CreateURem(First, Extent));
}

/// Cuts \p Count iterations into stretches in which no quotient of \p Pairs
/// changes, and has \p Inner write the loop for one.
void DigitWriter::RunSplitter::split(ArrayRef<const DigitPair *> Pairs,
                                     Value *Count, LoopWriter Inner) {
  if (Pairs.empty())
    return Inner(Count);
  const DigitPair &Pair = *Pairs.front();
  int64_t Step = Plan.getStep(Pair.Remainder);
  Value *Extent = Writer.evaluate(Pair.Divisor);
  auto WriteRest = [&](Value *Length) {
    split(Pairs.drop_front(), Length, Inner);
  };
  Level At{Pair,
           Step,
           Writer.constant(std::abs(Step)),
           Extent,
           Builder.CreateSub(Extent, One),
           addVariable(Count),
           WriteRest};
  divide(Pair);

  // Runs are only counted if something needs their number.
  bool IsWhole = &Pair == Plan.WholeRuns;
  if (!(IsWhole && Plan.CopiesWholeRuns) && Plan.carriesDigitsOf(Pair)) {
    for (const DigitPair *Above = &Pair;
         (Above = Plan.findNextDigit(*Above));) {
      divide(*Above);
      CarriedPairs.insert(Above);
    }
    return repeat(Count, [&](Value *Left) {
      Builder.CreateStore(Left, At.Left);
      return IsWhole ? writeLikeRuns(At) : writeOneRun(At);
    });
  }
  Value *Distance = Builder.CreateMul(Builder.CreateSub(Count, One), At.Stride);
  Value *Runs = Builder.CreateAdd(
      Builder.CreateUDiv(Builder.CreateAdd(getProgress(At), Distance), Extent),
      One);
  split(Plan.getPairsDrivenBy(Pair.Quotient), Runs, [&](Value *Some) {
    repeat(Some, [&](Value *RunsLeft) {
      if (IsWhole)
        return writeWholeRunsOrOne(At, RunsLeft);
      writeOneRun(At);
      return One;
    });
  });
}

/// \p Body takes the number of repetitions left and returns how many it did.
void DigitWriter::RunSplitter::repeat(Value *Count,
                                      function_ref<Value *(Value *)> Body) {
  bool IsOutermost = !std::exchange(InRuns, true);
  AllocaInst *Left = addVariable(Count);
  BasicBlock *Header = Writer.addBlock("run");
  Builder.CreateBr(Header);
  Builder.SetInsertPoint(Header);
  Value *Done = Body(load(Left));
  BasicBlock *Latch = Builder.GetInsertBlock();
  Writer.require(Builder.CreateIsNull(add(Left, Builder.CreateNeg(Done))),
                 Header, "runs.end");
  // The profile does not say how long a run is, so inner loops get no weights.
  if (IsOutermost)
    Writer.keepHot(*Latch->getTerminator());
  // If the body is unrolled away, a run is still enough work for an iteration.
  addLoopAttribute(*Latch->getTerminator(), "llvm.loop.unroll.runtime.disable");
}

void DigitWriter::RunSplitter::rewind(const Level &At) {
  Builder.CreateStore(At.Step > 0 ? Writer.constant(0) : At.Top,
                      Atoms.lookup(At.Pair.Remainder));
}

/// Takes the remainder from the end of a run to the start of the next.
void DigitWriter::RunSplitter::startNextRun(const Level &At) {
  if (std::abs(At.Step) == 1)
    rewind(At);
  else
    add(Atoms.lookup(At.Pair.Remainder),
        At.Step > 0 ? Builder.CreateNeg(At.Extent) : At.Extent);
}

Value *DigitWriter::RunSplitter::getRunLength(const Level &At) {
  Value *Room = Builder.CreateNUWSub(At.Top, getProgress(At));
  return Builder.CreateBinaryIntrinsic(
      Intrinsic::umin,
      Builder.CreateNUWAdd(Builder.CreateUDiv(Room, At.Stride), One),
      load(At.Left));
}

/// Returns its length.
Value *DigitWriter::RunSplitter::writeOneRun(const Level &At) {
  Value *Length = getRunLength(At);
  At.WriteRest(Length);
  startNextRun(At);
  advance(At.Pair.Quotient, One);
  add(At.Left, Builder.CreateNeg(Length));
  return Length;
}

/// Writes runs that all start at the present remainder.
void DigitWriter::RunSplitter::writeEqualRuns(const Level &At, Value *Runs,
                                              Value *Length) {
  // LLVM only makes addresses affine in an induction variable that has the
  // type of the subscripts and does not overflow.
  for (const LoopPlan::Replacement &Each : Plan.Replaced) {
    if (!Each.IsSignedCoordinate)
      continue;
    AtomId Atom = Each.Form.atoms().front();
    Type *Ty = Each.Old->getType();
    if (Plan.getDriver(Atom) == At.Pair.Quotient &&
        !CarriedPairs.contains(Plan.Index.findPair(Atom)) &&
        !Narrow.contains({Atom, Ty}))
      Narrow[{Atom, Ty}] = addVariable(loadAtom(Atom, Ty));
  }
  SaveAndRestore Marked(InWholeRuns, true);
  AllocaInst *Remainder = Atoms.lookup(At.Pair.Remainder);
  Value *Start = load(Remainder);
  repeat(Runs, [&](Value *) {
    Builder.CreateStore(Start, Remainder);
    At.WriteRest(Length);
    advance(At.Pair.Quotient, One);
    for (auto [Key, Variable] : Narrow) {
      Value *Step = ConstantInt::getSigned(Key.second, Plan.getStep(Key.first));
      Builder.CreateStore(Builder.CreateNSWAdd(load(Variable), Step), Variable);
    }
    return One;
  });
  Narrow.clear();
  startNextRun(At);
  add(At.Left, Builder.CreateNeg(Builder.CreateMul(Runs, Length)));
}

/// Writes the next run and all that are like it, and returns their iterations.
/// A loop that spans a run or two divides nothing for that.
Value *DigitWriter::RunSplitter::writeLikeRuns(const Level &At) {
  Value *Length = getRunLength(At), *Left = load(At.Left);
  AllocaInst *Runs = addVariable(One);
  Value *AtStart = Builder.CreateICmpULT(getProgress(At), At.Stride);
  Value *Repeats = Builder.CreateICmpUGE(Builder.CreateLShr(Left, 1), Length);
  BasicBlock *Counted = Writer.addBlock("runs.known");
  Writer.require(Builder.CreateAnd(AtStart, Repeats), Counted, "runs.whole");
  Builder.CreateStore(Builder.CreateUDiv(Left, Length), Runs);
  Builder.CreateBr(Counted);
  Builder.SetInsertPoint(Counted);
  writeEqualRuns(At, load(Runs), Length);
  return Builder.CreateMul(load(Runs), Length);
}

Value *DigitWriter::RunSplitter::loadAtom(AtomId Atom, Type *Ty) {
  if (AllocaInst *Variable = Narrow.lookup({Atom, Ty}))
    return load(Variable);
  return Writer.narrow(load(Atoms.lookup(Atom)), Atom, Ty);
}

/// Only the first and the last run can be partial. The others get a loop of
/// their own around an invariant trip count, like a hand-written nest. Unless
/// that count is a constant, a partial run is one trip of the same loop.
Value *DigitWriter::RunSplitter::writeWholeRunsOrOne(const Level &At,
                                                     Value *RunsLeft) {
  Value *Whole = Builder.CreateUDiv(At.Extent, At.Stride);
  Value *EndsEarly =
      Builder.CreateICmpULT(load(At.Left), Builder.CreateMul(RunsLeft, Whole));
  Value *Runs =
      Builder.CreateSub(RunsLeft, Builder.CreateZExt(EndsEarly, Plan.WorkTy));
  Value *AtStart = Builder.CreateICmpULT(getProgress(At), At.Stride);
  Value *AreWhole = Builder.CreateAnd(AtStart, Builder.CreateIsNotNull(Runs));
  if (!Plan.CopiesWholeRuns) {
    Runs = Builder.CreateSelect(AreWhole, Runs, One);
    // Whole runs are as long as the first of them.
    writeEqualRuns(At, Runs, getRunLength(At));
    return Runs;
  }
  AllocaInst *Written = addVariable(Runs);
  BasicBlock *Part = Writer.addBlock("run.part");
  BasicBlock *Done = Writer.addBlock("run.done");
  Writer.require(AreWhole, Part, "runs.whole");
  if (std::abs(At.Step) == 1)
    rewind(At);
  writeEqualRuns(At, Runs, Whole);
  Builder.CreateBr(Done);

  Builder.SetInsertPoint(Part);
  writeOneRun(At);
  Builder.CreateStore(One, Written);
  Builder.CreateBr(Done);
  Builder.SetInsertPoint(Done);
  return load(Written);
}

void DigitWriter::splitIntoRuns(BasicBlock *Otherwise) {
  RunSplitter Splitter(*this);
  require(testRanges(Plan.CutChecks, Splitter.testRunLengths()), Otherwise,
          "flat.long");
  Splitter.write();
}

} // namespace chainfold
