//===- NestPath.cpp - One version of a loop nest --------------------------===//

#include "chainfold/Matmul/Loops/NestPath.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxPaths = 32;

namespace {
/// Follows control through a region, going round each loop once.
class PathWalker {
public:
  /// Conditions that \p Decided leaves open are taken to hold.
  PathWalker(const NestRegion &Region, ArrayRef<Outcome> Decided)
      : Region(Region) {
    Path.Choices.assign(Decided.begin(), Decided.end());
  }
  NestRefusal walk();

  NestPath Path;

private:
  /// A loop whose back edge is still to come.
  struct OpenLoop {
    const Loop *L;
    bool HasWorkBeforeTest = false, HasWorkAfterTest = false;
  };

  bool decide(Value *Flag);
  void noteWork();
  void noteInvariantLoad(LoadInst &Load);
  void visit(Instruction &I);
  void enterBlock();
  NestRefusal followBranch();
  NestRefusal closeLoop();

  const NestRegion &Region;
  BasicBlock *Previous = nullptr, *Block = nullptr;
  SmallVector<OpenLoop, MaxNestDepth> Open;
  DenseMap<const Value *, Value *> FirstOnPath;
  SmallPtrSet<const Value *, 4> ReadObjects;
  bool LoadsTooLate = false;
};
} // namespace

bool PathWalker::decide(Value *Flag) {
  for (Outcome Choice : Path.Choices)
    if (Choice.Flag == Flag)
      return Choice.Holds;
  Path.Choices.push_back({Flag, true});
  return true;
}

void PathWalker::noteWork() {
  if (Open.empty())
    return;
  OpenLoop &Inner = Open.back();
  (Path.Loops[Inner.L].Test ? Inner.HasWorkAfterTest
                            : Inner.HasWorkBeforeTest) = true;
}

/// Had a store changed a size, the nest might never have come to \p Load. It is
/// then safe to load early only from an object that was read before any store.
void PathWalker::noteInvariantLoad(LoadInst &Load) {
  const Value *Object = Region.firstLike(
      Load.getPointerOperand()->stripInBoundsConstantOffsets());
  if (all_of(Path.Accesses, IsaPred<LoadInst>))
    ReadObjects.insert(Object);
  else if (Region.isTentative(&Load) && Region.needsGuard(Load))
    LoadsTooLate |= !ReadObjects.contains(Object);
}

void PathWalker::visit(Instruction &I) {
  Value *Chosen = nullptr;
  if (Region.isInvariant(&I)) {
    if (isa<LoadInst>(I))
      noteInvariantLoad(cast<LoadInst>(I));
    // A store may be what makes a divisor other than zero.
    if (I.isIntDivRem() && Region.isTentative(&I) && Region.needsGuard(I))
      LoadsTooLate |= !all_of(Path.Accesses, IsaPred<LoadInst>);
    Chosen = FirstOnPath.try_emplace(Region.firstLike(&I), &I).first->second;
  } else if (isa<LoadInst, StoreInst, MemSetInst>(I)) {
    Path.Accesses.push_back(&I);
    noteWork();
  } else if (auto *Phi = dyn_cast<PHINode>(&I); Phi && !Region.carrierOf(Phi)) {
    Chosen = Phi->getIncomingValueForBlock(Previous);
  } else if (auto *Extract = dyn_cast<ExtractValueInst>(&I)) {
    // flang packs a section into a descriptor, and takes it out again.
    Chosen = FindInsertedValue(Extract->getAggregateOperand(),
                               Extract->getIndices());
  } else if (auto *Select = dyn_cast<SelectInst>(&I)) {
    Value *Flag = Path.resolve(Select->getCondition());
    if (Region.isInvariant(Flag) && !Flag->getType()->isVectorTy())
      Chosen = decide(Flag) ? Select->getTrueValue() : Select->getFalseValue();
  }
  if (Chosen)
    Path.Same.insert({&I, Path.resolve(Chosen)});
}

void PathWalker::enterBlock() {
  const Loop *L = Region.loopFor(Block);
  if (L && L->getHeader() == Block) {
    noteWork();
    Open.push_back({L});
    Path.Loops[L] = {};
  } else if (L && Path.Loops[L].Test) {
    Path.AfterTest.insert(Block);
  }
  for (Instruction &I : Region.instructionsOf(*Block))
    visit(I);
}

NestRefusal PathWalker::followBranch() {
  auto *Branch = cast<BranchInst>(Block->getTerminator());
  Previous = Block;
  Block = Branch->getSuccessor(0);
  if (Branch->isUnconditional())
    return nullptr;
  BasicBlock *Other = Branch->getSuccessor(1);
  bool Takes = true;
  if (Region.isSideExit(Block) || Region.isSideExit(Other)) {
    Path.Checks.push_back(Branch);
    Takes = Region.isSideExit(Other);
  } else if (Region.loopLeftBy(Previous, Block) ||
             Region.loopLeftBy(Previous, Other)) {
    const Loop *L = Region.loopFor(Previous);
    if (std::exchange(Path.Loops[L].Test, Branch))
      return "it has an early exit";
    Takes = L->contains(Block);
  } else if (Value *Flag = Path.resolve(Branch->getCondition());
             Region.isInvariant(Flag)) {
    Takes = decide(Flag);
  } else {
    return "it has a condition that changes from one iteration to the next";
  }
  if (!Takes)
    Block = Other;
  return nullptr;
}

NestRefusal PathWalker::closeLoop() {
  OpenLoop Closed = Open.pop_back_val();
  LoopControl &Control = Path.Loops[Closed.L];
  if (!Control.Test || (Closed.HasWorkBeforeTest && Closed.HasWorkAfterTest))
    return "a loop ends in the middle of an iteration";
  Control.Latch = Previous;
  Control.TestsFirst = !Closed.HasWorkBeforeTest;
  Previous = Control.Test->getParent();
  Block = Control.Test->getSuccessor(
      Closed.L->contains(Control.Test->getSuccessor(0)));
  if (!Open.empty() && !Open.back().L->contains(Block))
    return "it has an early exit";
  return nullptr;
}

NestRefusal PathWalker::walk() {
  Block = Region.start().getParent();
  while (Block != Region.exit()) {
    enterBlock();
    if (LoadsTooLate)
      return "its stores may change its own sizes or pointers; copy those to "
             "local variables";
    if (NestRefusal Refusal = followBranch())
      return Refusal;
    while (!Open.empty() && Block == Open.back().L->getHeader())
      if (NestRefusal Refusal = closeLoop())
        return Refusal;
  }
  return nullptr;
}

NestRefusal chainfold::findPaths(const NestRegion &Region,
                                 SmallVectorImpl<NestPath> &Paths) {
  SmallVector<Outcome, 2> Decided;
  while (Paths.size() < MaxPaths) {
    PathWalker Walker(Region, Decided);
    if (NestRefusal Refusal = Walker.walk())
      return Refusal;
    Decided = Walker.Path.Choices;
    Paths.push_back(std::move(Walker.Path));
    while (!Decided.empty() && !Decided.back().Holds)
      Decided.pop_back();
    if (Decided.empty())
      return nullptr;
    Decided.back().Holds = false;
  }
  return "it has over 32 versions";
}
