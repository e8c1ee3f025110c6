//===- IndexContext.cpp - What is known at an instruction -----------------===//

#include "chainfold/Index/IndexContext.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxDominators = 64;
static constexpr unsigned MaxAssumptionsPerValue = 32;
static constexpr unsigned MaxTestsPerCondition = 32;
static constexpr unsigned MaxFacts = 48;
static constexpr unsigned MaxInstructionsPerFact = 24;
/// A fact may bring in values that make further facts relevant, this often.
static constexpr unsigned MaxRelevanceRounds = 4;

bool IndexAnalyses::precedes(const Instruction &Earlier,
                             const Instruction &Later) {
  const BasicBlock *Block = Earlier.getParent();
  if (Block != Later.getParent())
    return DT.dominates(Block, Later.getParent());
  if (!Positions.count(&Earlier) || !Positions.count(Block->getTerminator()))
    for (auto [Position, I] : enumerate(*Block))
      Positions[&I] = Position;
  // A new instruction comes just before the next one that has a number.
  const Instruction *Numbered = &Later;
  while (!Positions.count(Numbered))
    Numbered = Numbered->getNextNode();
  return Positions.lookup(&Earlier) < Positions.lookup(Numbered);
}

namespace {
struct Comparison {
  CmpInst::Predicate Predicate;
  Value *Left, *Right;
};

/// Something that is known to hold.
struct Fact : Comparison {
  /// If set, this does not overflow, and the predicate means nothing.
  WithOverflowInst *Product = nullptr;
};

/// A phi that adds a step on each trip round a loop.
struct Counter {
  PHINode *Phi;
  Value *Start, *Step;
  BinaryOperator *Next;
  /// Tests of Phi or Next against an invariant that hold on the back edge.
  SmallVector<Comparison, 1> Continues;
};

class FactFinder {
public:
  explicit FactFinder(IndexContext &Context)
      : Context(Context), Expression(Context.Expression),
        Reader(Context.Reader), Algebra(Reader.algebra()),
        DT(Context.Analyses.DT) {}
  void find();
  hash_code takeFingerprint() const;
  void assume(IndexContext::Hypothesis Suppose);

private:
  void findBranches();
  void findAbout(Value *V);
  void findCounter(PHINode &Phi);
  bool isRelevant(Value *V, unsigned Depth = 0) const;
  void assumeFact(const Fact &F);
  void assumeRange(Value *V, const ConstantRange &Range);
  void assumeComparison(const Comparison &C);
  void assumeCounter(const Counter &C, bool Signed);

  IndexContext &Context;
  IndexExpression &Expression;
  IndexReader &Reader;
  IndexAlgebra &Algebra;
  DominatorTree &DT;
  SmallVector<Fact> Pending, Facts;
  SmallVector<Counter, 2> Counters;
  SmallVector<MinMaxIntrinsic *, 2> Extrema;
  SmallPtrSet<Value *, 8> SeenAssumptions;
};
} // namespace

/// Takes a condition apart into what it says when it is \p Holds.
static void decompose(Value *Condition, bool Holds,
                      SmallVectorImpl<Fact> &Out) {
  SmallVector<std::pair<Value *, bool>> Worklist{{Condition, Holds}};
  for (unsigned Seen = 0; !Worklist.empty() && Seen < MaxTestsPerCondition;
       ++Seen) {
    auto [Test, IsTrue] = Worklist.pop_back_val();
    Value *A, *B;
    WithOverflowInst *Checked;
    if (IsTrue ? match(Test, m_LogicalAnd(m_Value(A), m_Value(B)))
               : match(Test, m_LogicalOr(m_Value(A), m_Value(B)))) {
      Worklist.append({{B, IsTrue}, {A, IsTrue}});
    } else if (match(Test, m_Not(m_Value(A)))) {
      Worklist.push_back({A, !IsTrue});
    } else if (auto *Compare = dyn_cast<ICmpInst>(Test)) {
      A = Compare->getOperand(0);
      B = Compare->getOperand(1);
      if (!hasIndexType(A))
        continue;
      CmpInst::Predicate Predicate =
          IsTrue ? Compare->getPredicate() : Compare->getInversePredicate();
      if (hasSameSign(*Compare) && Compare->isUnsigned())
        Out.push_back({{ICmpInst::getSignedPredicate(Predicate), A, B}});
      Out.push_back({{Predicate, A, B}});
    } else if (!IsTrue &&
               match(Test, m_ExtractValue<1>(m_WithOverflowInst(Checked))) &&
               Checked->getBinaryOp() == Instruction::Mul &&
               hasIndexType(Checked->getLHS())) {
      Out.push_back(
          {{CmpInst::ICMP_ULT, Checked->getLHS(), Checked->getRHS()}, Checked});
    }
  }
}

/// Decomposes the branch that ends \p From, if \p Decides accepts one target.
static void decomposeBranch(BasicBlock &From,
                            function_ref<bool(BasicBlock *)> Decides,
                            SmallVectorImpl<Fact> &Out) {
  auto *Branch = dyn_cast<BranchInst>(From.getTerminator());
  if (!Branch || !Branch->isConditional() ||
      Branch->getSuccessor(0) == Branch->getSuccessor(1))
    return;
  for (unsigned Side : {0, 1})
    if (Decides(Branch->getSuccessor(Side)))
      decompose(Branch->getCondition(), Side == 0, Out);
}

void FactFinder::findBranches() {
  DomTreeNode *Node = DT.getNode(Context.Root.getParent());
  for (unsigned Seen = 0; Node->getIDom() && Seen < MaxDominators;
       ++Seen, Node = Node->getIDom()) {
    BasicBlock *From = Node->getIDom()->getBlock(), *To = Node->getBlock();
    auto Decides = [&](BasicBlock *Target) {
      return Target == To && DT.dominates({From, To}, To);
    };
    decomposeBranch(*From, Decides, Pending);
  }
}

void FactFinder::findCounter(PHINode &Phi) {
  BasicBlock *Header = Phi.getParent(), *Entry, *Latch;
  Loop *L = Context.Analyses.LI.getLoopFor(Header);
  if (!L || L->getHeader() != Header || Phi.getNumIncomingValues() != 2 ||
      !L->getIncomingAndBackEdge(Entry, Latch))
    return;
  Counter C{&Phi,
            Phi.getIncomingValueForBlock(Entry),
            nullptr,
            dyn_cast<BinaryOperator>(Phi.getIncomingValueForBlock(Latch)),
            {}};
  if (!C.Next || !match(C.Next, m_c_Add(m_Specific(&Phi), m_Value(C.Step))) ||
      !L->isLoopInvariant(C.Step))
    return;

  SmallVector<Fact> Tests;
  decomposeBranch(
      *Latch, [&](BasicBlock *Target) { return Target == Header; }, Tests);
  auto LeadsToLatch = [&](BasicBlock *Target) {
    return Header != Latch && DT.dominates({Header, Target}, Latch);
  };
  decomposeBranch(*Header, LeadsToLatch, Tests);
  for (Fact &Test : Tests) {
    if (L->isLoopInvariant(Test.Left)) {
      std::swap(Test.Left, Test.Right);
      Test.Predicate = CmpInst::getSwappedPredicate(Test.Predicate);
    }
    if (!Test.Product && (Test.Left == &Phi || Test.Left == C.Next) &&
        L->isLoopInvariant(Test.Right)) {
      C.Continues.push_back(Test);
      Expression.add(Test.Right, MaxInstructionsPerFact);
    }
  }
  Expression.add(C.Start, MaxInstructionsPerFact);
  Expression.add(C.Step, MaxInstructionsPerFact);
  Context.CounterStarts[&Phi] = C.Start;
  Counters.push_back(std::move(C));
}

void FactFinder::findAbout(Value *V) {
  if (!hasIndexType(V))
    return;
  unsigned Seen = 0;
  for (Value *Assume : Context.Analyses.AC.assumptionsFor(V)) {
    if (++Seen > MaxAssumptionsPerValue)
      break;
    if (Assume && SeenAssumptions.insert(Assume).second &&
        Context.Analyses.precedes(*cast<Instruction>(Assume), Context.Root))
      decompose(cast<CallInst>(Assume)->getArgOperand(0), true, Pending);
  }
  if (Counters.size() + Extrema.size() >= MaxFacts)
    return;
  if (auto *Phi = dyn_cast<PHINode>(V)) {
    findCounter(*Phi);
  } else if (isa<MinMaxIntrinsic>(V) && Expression.looksInto(V)) {
    Extrema.push_back(cast<MinMaxIntrinsic>(V));
  }
}

bool FactFinder::isRelevant(Value *V, unsigned Depth) const {
  constexpr unsigned MaxDepth = 2;
  if (Expression.contains(V))
    return true;
  return Depth < MaxDepth && isa<BinaryOperator, CastInst>(V) &&
         any_of(
             cast<User>(V)->operands(),
             [&](Value *Operand) { return isRelevant(Operand, Depth + 1); });
}

void FactFinder::find() {
  findBranches();
  size_t Visited = 0;
  for (unsigned Round = 0;
       Round < MaxRelevanceRounds && Visited < Expression.values().size();
       ++Round) {
    for (size_t End = Expression.values().size(); Visited < End; ++Visited)
      findAbout(Expression.values()[Visited]);
    erase_if(Pending, [&](const Fact &F) {
      if (Facts.size() == MaxFacts ||
          (!isRelevant(F.Left) && !isRelevant(F.Right)))
        return false;
      for (Value *Side : {F.Left, F.Right}) {
        Expression.add(Side, MaxInstructionsPerFact);
        Expression.assumeNotPoison(Side);
      }
      Facts.push_back(F);
      return true;
    });
  }
}

/// Sums up what a plan and its gain depend on, with each value named by its
/// position in the expression.
hash_code FactFinder::takeFingerprint() const {
  SmallDenseMap<const Value *, size_t, 32> Positions;
  for (auto [Position, V] : enumerate(Expression.values()))
    Positions[V] = Position + 1;
  // Constants and types live as long as their context.
  auto Name = [&](const Value *V) {
    return isa<ConstantInt>(V) ? hash_value(V) : hash_code(Positions.lookup(V));
  };
  hash_code Sum = 0;
  auto Add = [&](auto... Parts) { Sum = hash_combine(Sum, Parts...); };
  for (Value *V : Expression.values()) {
    Add(V->getValueID(), V->getType(), V->getRawSubclassOptionalData());
    if (!Expression.looksInto(V)) {
      if (hasIndexType(V)) {
        ConstantRange Range = findRange(V);
        Add(Range.getLower(), Range.getUpper());
      }
      continue;
    }
    auto *I = cast<Instruction>(V);
    Add(I->hasOneUse(), I->hasNUses(2),
        Context.Analyses.LI.getLoopDepth(I->getParent()));
    for (Value *Operand : I->operands())
      Add(isa<Function>(Operand) ? hash_value(Operand->getName())
                                 : Name(Operand));
    if (auto *Compare = dyn_cast<ICmpInst>(I))
      Add(Compare->getPredicate());
    else if (auto *GEP = dyn_cast<GetElementPtrInst>(I))
      Add(GEP->getSourceElementType());
  }
  for (const Fact &F : Facts)
    Add(F.Predicate, Name(F.Left), Name(F.Right), F.Product != nullptr);
  for (const Counter &C : Counters) {
    Add(Name(C.Phi), Name(C.Start), Name(C.Step),
        C.Next->getRawSubclassOptionalData());
    for (const Comparison &Test : C.Continues)
      Add(Test.Predicate, Test.Left == C.Phi, Name(Test.Right));
  }
  return Sum;
}

void FactFinder::assumeRange(Value *V, const ConstantRange &Range) {
  if (Range.isEmptySet() || Range.isFullSet())
    return;
  for (bool Signed : {true, false}) {
    if (Signed ? Range.isSignWrappedSet() : Range.isWrappedSet())
      continue;
    Polynomial Form = Algebra.shorten(Reader.exact(V, Signed));
    Interval Type = Interval::ofType(widthOf(V), Signed);
    Integer Low = toInteger(
        Signed ? Range.getSignedMin() : Range.getUnsignedMin(), Signed);
    Integer High = toInteger(
        Signed ? Range.getSignedMax() : Range.getUnsignedMax(), Signed);
    if (Low > Type.Low)
      Algebra.assumeNonNegative(Form - Low);
    if (High < Type.High)
      Algebra.assumeNonNegative(High - Form);
    if (Signed && Low >= 0)
      break;
  }
  Reader.forget();
}

void FactFinder::assumeComparison(const Comparison &C) {
  auto [Predicate, Left, Right] = C;
  if (ICmpInst::isGT(Predicate) || ICmpInst::isGE(Predicate))
    return assumeComparison(
        {CmpInst::getSwappedPredicate(Predicate), Right, Left});
  if (ICmpInst::isEquality(Predicate)) {
    for (auto AtLeast : {CmpInst::ICMP_SGE, CmpInst::ICMP_UGE})
      Algebra.assume(
          {Predicate == CmpInst::ICMP_EQ ? Condition::Zero : Condition::NonZero,
           Reader.compare(AtLeast, Left, Right).Subject});
  } else if (ICmpInst::isUnsigned(Predicate) &&
             Algebra.isNonNegative(Reader.exact(Right, true))) {
    // What is below a non-negative number is non-negative too.
    Algebra.assumeNonNegative(Algebra.shorten(Reader.exact(Left, true)));
    Algebra.assume(
        Reader.compare(ICmpInst::getSignedPredicate(Predicate), Left, Right));
  } else {
    Algebra.assume(Reader.compare(Predicate, Left, Right));
  }
  Reader.forget();
}

void FactFinder::assumeFact(const Fact &F) {
  if (F.Product) {
    bool Signed = F.Product->isSigned();
    Polynomial Left = Reader.exact(F.Left, Signed);
    Algebra.assumeFits(Left * Reader.exact(F.Right, Signed),
                       Interval::ofType(widthOf(F.Left), Signed));
    return Reader.forget();
  }
  const APInt *Bound, *Offset;
  if (!match(F.Right, m_APInt(Bound)))
    return assumeComparison(F);

  auto Range = ConstantRange::makeExactICmpRegion(F.Predicate, *Bound);
  Value *A, *B;
  // LLVM joins two tests into one: a <= x < b, and (x | y) >= 0.
  if (match(F.Left, m_Add(m_Value(A), m_APInt(Offset))))
    assumeRange(A, Range.subtract(*Offset));
  if (Range.isAllNonNegative() && match(F.Left, m_Or(m_Value(A), m_Value(B))))
    for (Value *Part : {A, B})
      assumeRange(
          Part, ConstantRange::makeAllowedICmpRegion(CmpInst::ICMP_ULE, Range));
  assumeRange(F.Left, Range);
  if (F.Predicate == CmpInst::ICMP_NE && !Bound->isZero())
    assumeComparison(F);
}

/// A counter that does not wrap stays on one side of its start. A bound holds
/// on every trip if it holds on the first and the back edge keeps it.
void FactFinder::assumeCounter(const Counter &C, bool Signed) {
  auto Order = [&](CmpInst::Predicate IfSigned) {
    return Signed ? IfSigned : ICmpInst::getUnsignedPredicate(IfSigned);
  };
  bool CountsDown = match(C.Step, m_AllOnes());
  bool IsUnitStep = CountsDown || match(C.Step, m_One());
  CmpInst::Predicate Before =
      Order(CountsDown ? CmpInst::ICMP_SGT : CmpInst::ICMP_SLT);
  auto AssumeMonotonic = [&](CmpInst::Predicate Direction) {
    assumeComparison(
        {CmpInst::getNonStrictPredicate(Direction), C.Start, C.Phi});
  };

  if (Signed ? C.Next->hasNoSignedWrap() : C.Next->hasNoUnsignedWrap()) {
    Polynomial Step = Reader.exact(C.Step, Signed);
    if (Algebra.isNonNegative(Step))
      AssumeMonotonic(Order(CmpInst::ICMP_SLT));
    else if (Algebra.isNonNegative(-Step))
      AssumeMonotonic(Order(CmpInst::ICMP_SGT));
  }
  for (auto [Predicate, Tested, Bound] : C.Continues) {
    bool MayPass = Predicate == CmpInst::ICMP_NE;
    if (MayPass && IsUnitStep)
      Predicate = Before;
    if (ICmpInst::isEquality(Predicate) ||
        ICmpInst::isSigned(Predicate) != Signed)
      continue;
    bool StopsInTime = IsUnitStep && Predicate == Before;
    if (Tested == C.Phi && !StopsInTime)
      continue;
    if (Tested == C.Phi)
      Predicate = CmpInst::getNonStrictPredicate(Predicate);
    Condition AtFirst = Reader.compare(Predicate, C.Start, Bound);
    bool Holds = Algebra.isNonNegative(AtFirst.Subject);
    if (Holds)
      Algebra.assume(Reader.compare(Predicate, C.Phi, Bound));
    if (StopsInTime && (Holds || (Tested == C.Phi && !MayPass)))
      AssumeMonotonic(Before);
    if (Holds && !Signed && Expression.isNotPoison(Bound))
      assumeComparison({Predicate, C.Phi, Bound});
  }
}

/// Bounds and the absence of overflow come first, because they decide how the
/// other facts are read.
void FactFinder::assume(IndexContext::Hypothesis Suppose) {
  for (Value *V : Expression.values())
    if (match(V, m_NNegZExt(m_Value())) && Expression.looksInto(V) &&
        Expression.isNotPoison(V)) {
      Value *Operand = cast<User>(V)->getOperand(0);
      Algebra.assumeNonNegative(Algebra.shorten(Reader.exact(Operand, true)));
      Reader.forget();
    }
  enum FactKind { Sign, Bound, Product, Equality, Relation, Exclusion };
  auto Classify = [](const Fact &F) {
    if (F.Product)
      return Product;
    if (F.Predicate == CmpInst::ICMP_NE && !match(F.Right, m_Zero()))
      return Exclusion;
    if (!isa<Constant>(F.Right))
      return Relation;
    if (ICmpInst::isEquality(F.Predicate))
      return Equality;
    // What is not negative has one reading, signed or not.
    const APInt *Limit;
    return match(F.Right, m_APInt(Limit)) &&
                   ConstantRange::makeExactICmpRegion(F.Predicate, *Limit)
                       .isAllNonNegative()
               ? Sign
               : Bound;
  };
  auto AssumeAll = [&](FactKind Wanted) {
    bool Found = false;
    for (const Fact &F : Facts)
      if (Classify(F) == Wanted) {
        assumeFact(F);
        Found = true;
      }
    return Found;
  };
  AssumeAll(Sign);
  AssumeAll(Bound);
  if (Suppose)
    Suppose(Reader);
  // A bound on a product says more once the product is known to be exact.
  if (AssumeAll(Product) || Suppose)
    for (FactKind Kind : {Sign, Bound})
      AssumeAll(Kind);
  AssumeAll(Equality);
  AssumeAll(Relation);
  for (MinMaxIntrinsic *Extremum : reverse(Extrema))
    if (Expression.isNotPoison(Extremum))
      for (Value *Operand : Extremum->args())
        assumeComparison(
            {CmpInst::getNonStrictPredicate(Extremum->getPredicate()), Extremum,
             Operand});
  stable_sort(Counters, [&](const Counter &A, const Counter &B) {
    return DT.getNode(A.Phi->getParent())->getLevel() <
           DT.getNode(B.Phi->getParent())->getLevel();
  });
  for (const Counter &C : Counters)
    if (Expression.isNotPoison(C.Phi))
      for (bool Signed : {true, false})
        assumeCounter(C, Signed);
  AssumeAll(Exclusion);
}

IndexContext::IndexContext(Instruction &Root, Premise Given,
                           IndexAnalyses &Analyses, WorkBudget &Budget,
                           unsigned MaxInstructions, Hypothesis Suppose,
                           const FailedRoots *Failed)
    : Root(Root), Analyses(Analyses), Reader(Expression, Budget),
      IsCut(!Expression.add(&Root, MaxInstructions)) {
  if (Given == RootIsNotPoison)
    Expression.assumeNotPoison(&Root);
  FactFinder Finder(*this);
  Finder.find();
  Budget.spend(Expression.values().size());
  if (Failed) {
    Fingerprint = Finder.takeFingerprint();
    HasFailedBefore = Failed->Fingerprints.contains(Fingerprint);
  }
  if (HasFailedBefore)
    return;
  Finder.assume(Suppose);
  Reader.forget();
}
