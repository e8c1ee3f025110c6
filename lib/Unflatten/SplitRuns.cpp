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
// related. State lives in allocas until mem2reg runs.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Unflatten/DigitWriter.h"
#include "chainfold/Unflatten/LoopMarks.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

class DigitWriter::RunSplitter {
public:
  explicit RunSplitter(DigitWriter &Writer)
      : Writer(Writer), Plan(Writer.Plan), Builder(Writer.Builder) {}

  Value *testRunLengths();
  void write();

private:
  /// Writes a loop of the given number of iterations, which is positive.
  using LoopWriter = function_ref<void(Value *)>;

  /// The splitting of one loop by one pair.
  struct Level {
    const DigitPair &Pair;
    /// What the remainder changes by, and the magnitude of that.
    int64_t Step;
    Value *Stride;
    /// The divisor, and the largest remainder.
    Value *Extent, *Top;
    /// The iterations that are yet to run.
    AllocaInst *Left;
    LoopWriter WriteRest;
  };

  /// A bit for each cut.
  struct Signs {
    unsigned Negative = 0, Unknown = 0;
  };

  void split(ArrayRef<const DigitPair *> Pairs, Value *Count, LoopWriter Inner);
  void divide(const DigitPair &Pair);
  void repeat(Value *Count, function_ref<Value *(Value *)> Body);
  Value *getProgress(const Level &At);
  void rewind(const Level &At);
  Value *getRunLength(const Level &At);
  void startNextRun(const Level &At);
  void writeEqualRuns(const Level &At, Value *Runs, Value *Length);
  Value *writeLikeRuns(const Level &At);
  Value *writeOneRun(const Level &At);
  Value *writeWholeRunsOrOne(const Level &At, Value *RunsLeft);
  void advance(AtomId Driver, Value *Steps);
  void closeExits(const LoopCopy &Copy);
  void writePieces(Value *Count, unsigned Cut, Signs Known);
  Effort chooseEffort(Signs Known) const;
  void writeBody(Value *Count, Signs Known);
  void writeRunEnd(const LoopCopy &Copy, Value *Count);
  Value *addInduction(const LoopCopy &Copy, Value *Start, int64_t Step,
                      bool StaysPositive);

  AllocaInst *addVariable(Value *Initial);
  Value *load(AllocaInst *Variable) {
    return Builder.CreateLoad(Variable->getAllocatedType(), Variable);
  }
  Value *loadAtom(AtomId Atom, Type *Ty);
  Value *evaluateNow(const Polynomial &P) {
    return Writer.evaluate(
        P, Plan.WorkTy, [&](AtomId Atom, Type *) { return load(Atoms[Atom]); });
  }
  Value *add(AllocaInst *Variable, Value *Amount) {
    Value *Sum = Builder.CreateAdd(load(Variable), Amount);
    Builder.CreateStore(Sum, Variable);
    return Sum;
  }

  DigitWriter &Writer;
  const LoopPlan &Plan;
  IRBuilder<> &Builder;
  Value *One = Writer.constant(1);
  DenseMap<AtomId, AllocaInst *> Atoms;
  /// Those that have no loop of their own, and wrap as counters do.
  SmallPtrSet<const DigitPair *, 4> CarriedPairs;
  bool InRuns = false, InWholeRuns = false;
  /// Digits in their users' types, while a loop over whole runs is written.
  MapVector<std::pair<AtomId, Type *>, AllocaInst *> Narrow;
  /// What each phi of the loop's header starts the next run with.
  SmallVector<AllocaInst *> Carried;
  /// What each phi of the loop's exit would get after the latest run.
  SmallVector<AllocaInst *> Results;
};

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

Value *DigitWriter::RunSplitter::addInduction(const LoopCopy &Copy,
                                              Value *Start, int64_t Step,
                                              bool StaysPositive) {
  IRBuilder<> Plain(Copy.Header, Copy.Header->begin());
  PHINode *Phi = Plain.CreatePHI(Start->getType(), 2, "digit");
  Plain.SetInsertPoint(Copy.Latch->getTerminator());
  Value *Amount =
      Plain.CreateSExtOrTrunc(Writer.constant(Step), Phi->getType());
  Phi->addIncoming(Start, Copy.Preheader);
  Phi->addIncoming(Plain.CreateAdd(Phi, Amount, "digit.next",
                                   StaysPositive && Step > 0, StaysPositive),
                   Copy.Latch);
  return Phi;
}

/// No exit is taken before the last iteration.
void DigitWriter::RunSplitter::closeExits(const LoopCopy &Copy) {
  SmallVector<Loop::Edge> Exits;
  Plan.L.getExitEdges(Exits);
  for (auto [From, To] : Exits) {
    auto *Branch = cast<BranchInst>(Copy.of(From)->getTerminator());
    for (PHINode &Phi : To->phis())
      Phi.removeIncomingValue(Copy.of(From));
    if (From == Plan.L.getLoopLatch())
      continue;
    IRBuilder<>(Branch).CreateBr(
        Branch->getSuccessor(Branch->getSuccessor(0) == To));
    Branch->eraseFromParent();
  }
}

/// Writes a run as the pieces that the cuts from number \p Cut on leave of it.
void DigitWriter::RunSplitter::writePieces(Value *Count, unsigned Cut,
                                           Signs Known) {
  if (Cut == Plan.Cuts.size()) {
    if (Known.Unknown || Plan.boundPiece(Known.Negative) > 0)
      writeBody(Count, Known);
    return;
  }
  const Polynomial &Sign = Plan.Cuts[Cut];
  unsigned Bit = 1U << Cut;
  // Partial runs are few, unless this is a block that ends in "if (i < n)".
  if (Plan.WholeRuns && !InWholeRuns && !Sign.mentions(Digits::Iteration))
    return writePieces(Count, Cut + 1, {Known.Negative, Known.Unknown | Bit});

  auto WritePiece = [&](Value *Length, unsigned Negative) {
    BasicBlock *End = Writer.addBlock("piece.end");
    Writer.require(Builder.CreateIsNotNull(Length), End, "piece");
    writePieces(Length, Cut + 1, {Negative, Known.Unknown});
    Builder.CreateBr(End);
    Builder.SetInsertPoint(End);
  };
  int64_t Step = *Plan.getStepInRun(Sign);
  Value *Below = Builder.CreateBinaryIntrinsic(
      Intrinsic::smax, evaluateNow(-Sign), Writer.constant(0));
  Value *Steps =
      Builder.CreateUDiv(Builder.CreateAdd(Below, Writer.constant(Step - 1)),
                         Writer.constant(Step));
  Value *Before = Builder.CreateBinaryIntrinsic(Intrinsic::umin, Steps, Count);
  WritePiece(Before, Known.Negative | Bit);
  advance(Digits::Iteration, Before);
  WritePiece(Builder.CreateSub(Count, Before), Known.Negative);
  advance(Digits::Iteration, Builder.CreateNeg(Before));
}

Effort DigitWriter::RunSplitter::chooseEffort(Signs Known) const {
  if (Plan.CopiesWholeRuns && !InWholeRuns)
    return Plan.UnrollsWholeRuns ? Effort::Cold : Effort::Compact;
  if (Plan.UnrollsWholeRuns)
    return Effort::Hot;
  return Known.Unknown ? Plan.RunEffort : Plan.getPieceEffort(Known.Negative);
}

/// Makes the users of \p Test take the outcome that it has in a piece.
static void settle(Instruction &Test, bool Holds) {
  IRBuilder<> Builder(&Test);
  Value *First = Test.getOperand(0);
  if (isa<ICmpInst>(Test))
    Test.replaceAllUsesWith(Builder.getInt1(Holds));
  else if (Holds)
    Test.replaceAllUsesWith(First);
  else
    Test.replaceAllUsesWith(isa<MinMaxIntrinsic>(Test)
                                ? Test.getOperand(1)
                                : Builder.CreateNeg(First));
}

void DigitWriter::RunSplitter::writeBody(Value *Count, Signs Known) {
  LoopCopy Copy(Writer, ".run");
  for (const LoopPlan::CutTest &Test : Plan.CutTests)
    if (!(Test.Signs & Known.Unknown) &&
        !(Test.ReadsInside && (Known.Unknown || Plan.isBorder(Known.Negative))))
      settle(*Copy.of(Test.Compare), Test.holds(Known.Negative));
  Builder.SetInsertPoint(Copy.Preheader->getTerminator());
  for (auto [Phi, Variable] : zip(Plan.L.getHeader()->phis(), Carried))
    Copy.of(&Phi)->setIncomingValueForBlock(Copy.Preheader, load(Variable));

  DenseMap<std::pair<AtomId, Type *>, Value *> Written;
  Writer.replaceDivisions(Copy, [&](AtomId Atom, Type *Ty) {
    Value *&V = Written[{Atom, Ty}];
    if (V)
      return V;
    IRBuilderBase::InsertPointGuard Restore(Builder);
    Builder.SetInsertPoint(Copy.Preheader->getTerminator());
    V = loadAtom(Atom, Ty);
    if (Plan.getDriver(Atom) == Digits::Iteration)
      V = addInduction(Copy, V, Plan.getStep(Atom), Plan.fitsSigned(Atom, Ty));
    return V;
  });

  Value *Done = addInduction(Copy, Writer.constant(0), 1, true);
  if (Plan.leavesLastIteration())
    closeExits(Copy);
  Instruction *Old = Copy.Latch->getTerminator();
  BasicBlock *End = Writer.addBlock("run.end");
  Builder.SetInsertPoint(Old);
  Instruction *Branch = Builder.CreateCondBr(
      Builder.CreateICmpEQ(Builder.CreateNUWAdd(Done, One), Count), End,
      Copy.Header);
  Branch->copyMetadata(*Old, LLVMContext::MD_loop);
  Old->eraseFromParent();
  setEffort(*Branch, chooseEffort(Known));
  if (Plan.CopiesWholeRuns && !InWholeRuns)
    dropVectorRequest(*Branch);
  if (InWholeRuns)
    addLoopAttribute(*Branch, Plan.UnrollsWholeRuns ? "llvm.loop.unroll.full"
                                                    : WholeRunAttribute);
  Builder.SetInsertPoint(End);
  writeRunEnd(Copy, Count);
}

/// The value of \p Phi after \p Count iterations from \p Start, if it is an
/// induction variable. One that is read from the loop instead would cost the
/// loop its vector epilogue.
static Value *skipIterations(const Loop &L, PHINode &Phi, Value *Start,
                             Value *Count, IRBuilder<> &Builder) {
  Value *Next = Phi.getIncomingValueForBlock(L.getLoopLatch());
  Value *Step;
  auto GetDistance = [&] {
    return Builder.CreateMul(Builder.CreateZExtOrTrunc(Count, Step->getType()),
                             Step);
  };
  if (Phi.getType()->isIntegerTy() &&
      match(Next, m_c_Add(m_Specific(&Phi), m_Value(Step))) &&
      L.isLoopInvariant(Step))
    return Builder.CreateAdd(Start, GetDistance());
  auto *Address = dyn_cast<GetElementPtrInst>(Next);
  if (!Address || Address->getPointerOperand() != &Phi ||
      Address->getNumIndices() != 1)
    return nullptr;
  Step = Address->getOperand(1);
  if (!L.isLoopInvariant(Step) || Step->getType()->isVectorTy() ||
      Step->getType() != Phi.getDataLayout().getIndexType(Phi.getType()))
    return nullptr;
  return Builder.CreateGEP(Address->getSourceElementType(), Start,
                           GetDistance());
}

void DigitWriter::RunSplitter::writeRunEnd(const LoopCopy &Copy, Value *Count) {
  for (auto [Phi, Variable] : zip(Plan.L.getHeader()->phis(), Carried)) {
    Value *Next = skipIterations(Plan.L, Phi, load(Variable), Count, Builder);
    Builder.CreateStore(
        Next ? Next : Copy.of(&Phi)->getIncomingValueForBlock(Copy.Latch),
        Variable);
  }
  if (!Plan.leavesLastIteration())
    for (auto [Phi, Variable] : zip(Plan.L.getExitBlock()->phis(), Results))
      Builder.CreateStore(Phi.removeIncomingValue(Copy.Latch), Variable);
}

void DigitWriter::splitIntoRuns(BasicBlock *Otherwise) {
  RunSplitter Splitter(*this);
  require(testRanges(Plan.CutChecks, Splitter.testRunLengths()), Otherwise,
          "flat.long");
  Splitter.write();
}

} // namespace chainfold
