//===- RunBodies.cpp - The innermost loops of a split copy ----------------===//

#include "chainfold/Unflatten/RunSplitter.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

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

} // namespace chainfold
