//===- EvaluateBranches.cpp - The way through one iteration ---------------===//
//
// A branch on an invariant is decided, and one that leaves the nest is required
// not to. Of any other, both arms are evaluated and their results chosen from.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"
#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxBlocksWalked = 1000, MaxOpenBranches = 6;
static constexpr Refusal EarlyExit = "it has an early exit";

Symbolic Evaluator::incoming(PHINode &Phi, Edge At) {
  if (!At.From)
    return Values.lookup(&Phi);
  Value *Source = Phi.getIncomingValueForBlock(At.From);
  if (Phi.getType()->isIntegerTy(1) && !Region.isData(&Phi))
    return testOf(Source);
  if (Region.isData(&Phi) &&
      (elementTypeOf(Phi.getType()) || isa<Constant>(Source)) &&
      Region.isInvariant(Source) && !Phi.getType()->isPointerTy())
    return numbersOf(Source);
  return valueOf(Source);
}

/// Follows the branches until the next one is to \p Stop, or leaves the loop.
bool Evaluator::walk(Edge &At, BasicBlock *Stop) {
  const Loop *Current = Frames.back().L;
  while (At.To != Stop && Current->contains(At.To)) {
    if (At.To == Current->getHeader())
      return fail("it goes on to the next iteration in several places");
    if (Region.loopFor(At.To) != Current) {
      if (!runLoop(At))
        return false;
      continue;
    }
    if (Region.isInEpilogue(At.To->front())) {
      if (!runEpilogue(At))
        return false;
      continue;
    }
    for (PHINode &Phi : At.To->phis()) {
      if (!Region.isFollowed(Phi))
        continue;
      Symbolic Value = incoming(Phi, At);
      Values[&Phi] = Value;
    }
    if (!runBlock(At))
      return false;
  }
  return !Why;
}

static Expr inverse(const Expr &Flag) {
  return Expr::opaque("xor", Flag->Type, {Flag, Expr::whole(1, Flag->Type)});
}

bool Evaluator::passCheck(const Symbolic &Passes) {
  // A subscript is checked against the length of its row.
  if (Passes.Kind == Symbolic::Number &&
      StringRef(Passes.Parts[0]->Name).starts_with("icmp") &&
      any_of(Passes.Parts[0]->Operands,
             [](const Expr &Side) { return Side.is(Op::Position); }) &&
      assumeNoExit(Passes.Parts[0], Passes.IsNegated ? "eq" : "ne",
                   Expr::whole(0, Passes.Parts[0]->Type)))
    return true;
  if (Passes.Kind != Symbolic::Test)
    return fail("it has an early exit that depends on the data");
  if (std::optional<bool> Holds = Passes.asTruth())
    return *Holds || fail("it never gets past a check");
  if (Passes.IsNegated)
    return fail(EarlyExit);
  for (const Polynomial &Margin : Passes.Margins) {
    require(Margin);
    if (Passes.IsEquality)
      require(-Margin);
  }
  return !Why;
}

bool Evaluator::passLoopTest(Symbolic GoesOn, Edge Stay, Edge Leave, Edge &At) {
  Frame &Current = Frames.back();
  if (Current.IsLeaving) {
    At = Leave.From == Current.Exit.From ? Leave : Stay;
    return true;
  }
  At = Stay;
  if (GoesOn.Kind != Symbolic::Test)
    return fail("the end of a loop depends on the data");
  if (GoesOn.asTruth() == true)
    return true;
  if (Current.OpenBranches ||
      (Current.Exit.To &&
       (Current.Exit.To != Leave.To || !Leave.To->phis().empty())))
    return fail(EarlyExit);
  if (Current.Tests.empty())
    Current.FirstTestAt = Current.Nodes.size();
  Current.LastTestAt = Current.Nodes.size();
  Current.Tests.push_back(std::move(GoesOn));
  Current.Exit = Leave;
  return true;
}

/// Where the arms of \p Branch meet within the iteration, or null.
BasicBlock *Evaluator::findJoin(BranchInst &Branch) const {
  const Loop *Current = Frames.back().L;
  SmallSetVector<BasicBlock *, 4> Open;
  Open.insert(Branch.getSuccessor(0));
  Open.insert(Branch.getSuccessor(1));
  while (Open.size() > 1 && !Open.contains(Current->getHeader())) {
    BasicBlock *First = *min_element(Open, [&](BasicBlock *A, BasicBlock *B) {
      return Region.positionOf(A) < Region.positionOf(B);
    });
    Open.remove(First);
    SmallVector<BasicBlock *, 4> Next;
    if (const Loop *Inner = Region.loopFor(First); Inner != Current)
      Inner->getExitBlocks(Next);
    else
      append_range(Next, successors(First));
    for (BasicBlock *Block : Next)
      if (Current->contains(Block))
        Open.insert(Block);
  }
  return Open.size() == 1 && Open.front() != Current->getHeader() ? Open.front()
                                                                  : nullptr;
}

/// The way that a branch on data goes if a scan of the data finds nothing.
std::optional<bool> Evaluator::assumeOutcome(BranchInst &Branch,
                                             BasicBlock *Join) {
  auto *Compare = dyn_cast<CmpInst>(Branch.getCondition());
  // Only a complex product with an infinite or NaN factor has two NaN parts.
  auto *Second = dyn_cast<BranchInst>(Branch.getSuccessor(0)->getTerminator());
  if (Compare && Compare->getPredicate() == CmpInst::FCMP_UNO && Second &&
      Second->isConditional() && Branch.getSuccessor(1) == Join &&
      Second->getSuccessor(1) == Join) {
    auto Call = find_if(*Second->getSuccessor(0), recoversInfinities);
    if (Call == Second->getSuccessor(0)->end())
      return std::nullopt;
    for (Value *Factor : cast<CallInst>(*Call).args()) {
      if (MayReorder)
        break;
      Expr Part = numberOf(Factor);
      while (Part.is(Op::Negate))
        Part = Expr(Part[0]);
      uint64_t Infinity = APFloat::getInf(Factor->getType()->getFltSemantics())
                              .bitcastToAPInt()
                              .getZExtValue();
      if (!assumeNotZero(
              Expr::opaque("fcmp one", ElementType::integer(1),
                           {Expr::opaque("llvm.fabs", Part->Type, {Part}),
                            Expr::constant(Infinity, Part->Type)}))) {
        fail("its complex product must recover infinities; -fcx-limited-range "
             "or -chainfold-reorder lifts that");
        return std::nullopt;
      }
    }
    return false;
  }

  // A test that skips zeros.
  std::optional<bool> IsNotZero = testsForNotZero(Branch.getCondition());
  if (!IsNotZero)
    return std::nullopt;
  auto IsPassed = [&](BranchInst &Test, bool IfTrue) {
    Expr Flag = numberOf(Test.getCondition());
    return IfTrue ? Flag : inverse(Flag);
  };
  Expr Tested = Compare && Compare->isEquality()
                    ? numberOf(Compare->getOperand(0))
                    : IsPassed(Branch, *IsNotZero);
  BasicBlock *Skip = Branch.getSuccessor(*IsNotZero),
             *Work = Branch.getSuccessor(!*IsNotZero);
  // The second part of a number may have a branch of its own.
  auto *Other = cast<BranchInst>(Skip->getTerminator());
  if (Other->isConditional() && Skip->getSinglePredecessor() &&
      Work->phis().empty() && is_contained(successors(Skip), Work) &&
      testsForNotZero(Other->getCondition()) ==
          (Other->getSuccessor(0) == Work) &&
      none_of(*Skip, std::mem_fn(&Instruction::mayReadOrWriteMemory))) {
    Expr First = IsPassed(Branch, *IsNotZero);
    Tested =
        Expr::opaque("or", First->Type,
                     {First, IsPassed(*Other, Other->getSuccessor(0) == Work)});
    Skip = Other->getSuccessor(Other->getSuccessor(0) == Work);
  }
  if (Join && Skip != Join &&
      (Skip->getUniqueSuccessor() != Join || Skip->sizeWithoutDebug() > 2))
    return std::nullopt;
  return assumeNotZero(Tested) ? IsNotZero : std::nullopt;
}

/// Makes \p Nodes take effect only if \p Test holds. The cells from
/// \p FirstInside on are their own.
void Evaluator::restrict(std::vector<TreeNode> &Nodes, const Symbolic &Test,
                         AtomId FirstInside) {
  for (TreeNode &Node : Nodes) {
    if (Node.Over) {
      // Its type would be lost.
      BlockMoves.reset(Node.Over->Index);
      restrict(Node.Body, Test, FirstInside);
      continue;
    }
    Assignment &A = Node.Does;
    AtomId Buffer = A.Output.Buffer;
    if (Buffer >= FirstInside && Tree.Private.contains(Buffer) &&
        !Symbols[Buffer - FirstSymbol].Source) {
      Tree.Transient.insert(Buffer);
      continue;
    }
    A.Value = choose(Test, A.Value, Expr::load(A.Output));
    if (Test.Kind != Symbolic::Test || Test.IsNegated) {
      A.IsConditional = true;
      continue;
    }
    append_range(A.Needs, Test.Margins);
    if (Test.IsEquality)
      A.Needs.push_back(-Test.Margins[0]);
  }
}

bool Evaluator::runBothArms(BranchInst &Branch, const Symbolic &Test,
                            BasicBlock *Join) {
  Frame &Current = Frames.back();
  AtomId FirstInside = FirstSymbol + Symbols.size();
  std::vector<TreeNode> Before = std::move(Current.Nodes), Arms[2];
  SmallVector<Symbolic, 4> Results[2];
  ++Current.OpenBranches;
  for (unsigned Arm : {0, 1}) {
    Current.Nodes.clear();
    Edge At{Branch.getParent(), Branch.getSuccessor(Arm)};
    bool WasSpeculative = IsSpeculative;
    IsSpeculative |= Test.Kind == Symbolic::Number;
    if (!walk(At, Join) || At.To != Join)
      return fail(EarlyExit);
    IsSpeculative = WasSpeculative;
    for (PHINode &Phi : Join->phis())
      Results[Arm].push_back(Region.isFollowed(Phi) ? incoming(Phi, At)
                                                    : Symbolic());
    Arms[Arm] = std::move(Current.Nodes);
  }
  --Current.OpenBranches;

  // If both arms end by storing to one place, that store is certain.
  std::vector<TreeNode> Common;
  auto EndsWithStore = [&](const std::vector<TreeNode> &Nodes) {
    return !Nodes.empty() && !Nodes.back().Over &&
           Nodes.back().Does.Needs.empty() && !Nodes.back().Does.IsConditional;
  };
  while (EndsWithStore(Arms[0]) && EndsWithStore(Arms[1]) &&
         Arms[0].back().Does.Output == Arms[1].back().Does.Output) {
    Common.insert(Common.begin(), Arms[0].back());
    Expr &Value = Common.front().Does.Value;
    Value = choose(Test, Value, Arms[1].back().Does.Value);
    for (std::vector<TreeNode> &Nodes : Arms)
      Nodes.pop_back();
  }
  restrict(Arms[0], Test, FirstInside);
  restrict(Arms[1], Test.negated(), FirstInside);
  Current.Nodes = std::move(Before);
  append_range(Current.Nodes, concat<TreeNode>(Arms[0], Arms[1], Common));
  for (auto [Phi, Then, Else] : zip(Join->phis(), Results[0], Results[1])) {
    Symbolic Value = choose(Test, Then, Else, Phi.getType());
    Values[&Phi] = Value;
  }
  return !Why;
}

/// Runs the block that \p At enters, and moves on to the edge that it takes.
bool Evaluator::runBlock(Edge &At) {
  BasicBlock *Block = At.To;
  if (++Steps > MaxBlocksWalked)
    return fail("it has too many branches");
  for (Instruction &I : make_range(Block->getFirstNonPHIIt(), Block->end())) {
    if (Region.isInvariant(&I) || I.isTerminator() || Region.isInEpilogue(I))
      continue;
    Values.erase(&I);
    if (IsSpeculative && !isa<StoreInst>(I) && !I.isDebugOrPseudoInst() &&
        (isa<LoadInst, CallInst>(I)
             ? !isa<IntrinsicInst>(I) || I.mayReadOrWriteMemory()
             : I.isIntDivRem()))
      return fail("what it reads depends on the data");
    if (!execute(I))
      return false;
  }
  auto &Branch = cast<BranchInst>(*Block->getTerminator());
  auto Take = [&](bool Holds) {
    return Edge{Block, Branch.getSuccessor(!Holds)};
  };
  if (Block->getUniqueSuccessor()) {
    At = Take(true);
    return true;
  }
  Frame &Current = Frames.back();
  for (bool Holds : {true, false}) {
    BasicBlock *Other = Take(!Holds).To;
    if (Current.L->contains(Other))
      continue;
    bool IsCheck = Region.isSideExit(Block, Other);
    if (IsCheck && Region.isInvariant(Branch.getCondition())) {
      At = Take(Holds);
      return insist(Branch.getCondition(), Holds);
    }
    Symbolic Stays = testOf(Branch.getCondition());
    if (!Holds)
      Stays = Stays.negated();
    if (!IsCheck)
      return passLoopTest(Stays, Take(Holds), Take(!Holds), At);
    At = Take(Holds);
    return passCheck(Stays);
  }

  Symbolic Test = testOf(Branch.getCondition());
  std::optional<bool> Holds = Test.asTruth();
  BasicBlock *Join = Holds ? nullptr : findJoin(Branch);
  if (Test.Kind == Symbolic::Number)
    Holds = assumeOutcome(Branch, Join);
  if (Holds) {
    At = Take(*Holds);
    return !Why;
  }
  if (Why || Test.Kind == Symbolic::Unknown || !Join ||
      Current.OpenBranches >= MaxOpenBranches)
    return fail("it has a branch that it cannot follow");
  At = {nullptr, Join};
  return runBothArms(Branch, Test, Join);
}
