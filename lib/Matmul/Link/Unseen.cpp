//===- Unseen.cpp - Results that nothing else reads -----------------------===//
//
// A read of the temporary does no harm if it sees newer data, lies beside the
// result, or does not run. A test of that must also speak for the later
// iterations, in which the result is still missing.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Link/Unseen.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Link/Regions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

constexpr unsigned MaxInvarianceDepth = 64, MaxOptionDepth = 4;

namespace {
struct UnseenProof {
  bool mayFollow(Instruction *Reader, Instruction *Unless = nullptr);
  bool isLasting(Value *V, unsigned Depth = 0);
  bool addLasting(Conditions Tests);
  bool liesApart(const Region &Read, Conditions Tests);
  bool readsBeside(Instruction &Reader);
  bool testsOption(Value *Condition, unsigned Depth = 0);
  bool isSwitchedOff(Instruction &Reader);
  bool readsOtherData(const BoundStep &Reader, ArrayRef<Reading> Readings);

  const BoundStep &Producer;
  const Region &Written;
  const Temporary &Temp;
  Chain &Into;
  Surroundings &Around;
  MemoryFacts &Facts;
  /// Nothing that runs after this sees an earlier result. Null if static.
  Instruction *Renewal;
  DenseSet<Value *> Lasting = DenseSet<Value *>();
};
} // namespace

/// Whether \p Reader can see this run of the producer, unless that runs first.
bool UnseenProof::mayFollow(Instruction *Reader, Instruction *Unless) {
  if (canReach(Producer.At, Reader, {Temp.Birth, Renewal, Unless}))
    return true;
  // A static variable keeps its contents until the function is entered again.
  Instruction *Entry = &Facts.F.getEntryBlock().front();
  auto MayEnterAgain = [&](Instruction *I) {
    return !Around.stepAt(I) &&
           (Facts.isBarrier(*I) ||
            (isa<CallBase>(I) && !isa<IntrinsicInst>(I) &&
             Facts.mayWrite(*I,
                            MemoryLocation::getBeforeOrAfter(Temp.Object))));
  };
  return !Temp.Birth &&
         (Entry == Reader ||
          (Entry != Unless && canReach(Entry, Reader, Unless)) ||
          (Unless && any_of(between(Unless, Reader), MayEnterAgain)));
}

/// Whether \p V has one value for as long as the temporary lives, so that one
/// test speaks for later iterations too.
bool UnseenProof::isLasting(Value *V, unsigned Depth) {
  V = Facts.forward(V);
  if (V == Temp.Object ||
      match(V, m_Intrinsic<Intrinsic::threadlocal_address>()))
    return true;
  auto *I = dyn_cast<Instruction>(V);
  if (!I || !Temp.Birth)
    return isa<Constant>(V) || Temp.Birth;
  bool IsPure =
      !isa<PHINode, AllocaInst, FreezeInst>(I) && !I->mayReadOrWriteMemory();
  // What follows a loop around the chain runs once, but each iteration takes
  // its own preview of it.
  auto Follows = [&](Instruction *From, Instruction *To) {
    return canReach(From, To, {Temp.Birth, Renewal});
  };
  if (Lasting.contains(I) ||
      (!IsPure && !Follows(I, I) &&
       !(Follows(Producer.At, Producer.At) && Follows(Producer.At, I))))
    return true;
  auto *Load = dyn_cast<LoadInst>(I);
  bool IsSteadyLoad = Load && Facts.DT.dominates(Renewal, Load) &&
                      Facts.isUnchangedSince(Renewal, *Load);
  if ((!IsPure && !IsSteadyLoad) || Depth == MaxInvarianceDepth ||
      !all_of(I->operands(),
              [&](Value *Operand) { return isLasting(Operand, Depth + 1); }))
    return false;
  Lasting.insert(I);
  return true;
}

bool UnseenProof::addLasting(Conditions Tests) {
  bool Lasts = Around.Symbols.fold(Tests) && !readsMemory(Tests);
  forEachAtom(Tests, [&](AtomId Atom) {
    Lasts = Lasts && (isIndex(Atom) || isLasting(Around.Symbols.valueOf(Atom)));
  });
  if (Lasts)
    Into.Holds.append(Tests);
  return Lasts;
}

/// If both move, as in `Next = Last + Size`, a read may see an earlier result.
bool UnseenProof::liesApart(const Region &Read, Conditions Tests) {
  std::optional<Conditions> Gap = whenApart(Read, Written);
  if (!Gap)
    return false;
  auto Stays = [&](const Region &Elements) {
    auto [Begin, Last] = boundsOf(Elements.Place.Address, Elements.Ranges);
    SmallVector<AtomId, 8> Atoms = Begin.atoms();
    append_range(Atoms, Last.atoms());
    Atoms.push_back(Elements.Place.Buffer);
    return all_of(Atoms, [&](AtomId Atom) {
      return isLasting(Around.Symbols.valueOf(Atom));
    });
  };
  Tests.append(*Gap);
  return (!mayFollow(Producer.At) || Stays(Read) || Stays(Written)) &&
         addLasting(Tests);
}

/// Whether a load reads other data in the temporary's object, such as a size
/// beside the elements or another slice of a workspace.
bool UnseenProof::readsBeside(Instruction &Reader) {
  Conditions Tests;
  std::optional<Region> Read =
      Around.Symbols.reachOf(Reader, /*Writes=*/false, *Producer.At, Tests);
  if (!Read || !isObjectStart(Around.pointerOf(*Read)) ||
      !isObjectStart(Around.pointerOf(Written)))
    return false;
  // Unless other data is put there, a test would only ever fail.
  auto Start = [](const Region &Elements) {
    return boundsOf(Elements.Place.Address, Elements.Ranges).first;
  };
  auto Supplies = [&](Instruction *Writer) {
    Conditions Unused;
    const BoundStep *Step = Around.stepAt(Writer);
    std::optional<Region> Filled =
        Step ? writtenBy(Step->first().Does.Statements.back())
             : Around.Symbols.reachOf(*Writer, /*Writes=*/true, *Producer.At,
                                      Unused);
    return Writer->mayWriteToMemory() && Filled &&
           Start(*Filled) == Start(*Read);
  };
  std::optional<Conditions> Gap = whenApart(*Read, Written);
  return Gap &&
         (Gap->empty() ||
          (Start(*Read) - Start(Written)).asConstant().value_or(0) < 0 ||
          any_of(concat<Instruction *const>(Temp.Fills, Temp.Accesses),
                 Supplies)) &&
         liesApart(*Read, Tests);
}

/// Whether \p Condition tests an option, such as a flag or an optional output,
/// and not a size of the producer, which would tell nothing new.
bool UnseenProof::testsOption(Value *Condition, unsigned Depth) {
  // LLVM merges a flag with the guard of the loop under it.
  Value *A = nullptr, *B = nullptr;
  if (Depth < MaxOptionDepth &&
      match(Condition, m_LogicalOp(m_Value(A), m_Value(B))))
    return testsOption(A, Depth + 1) || testsOption(B, Depth + 1);
  Value *Option = Condition;
  if (!match(Condition, m_Trunc(m_Value(Option))) && isa<ICmpInst>(Condition))
    Option = cast<ICmpInst>(Condition)->getOperand(0);
  // A mask, or a range as in `Level > 0 && Level < 3`.
  if (match(Option, m_CombineOr(m_And(m_Value(A), m_ConstantInt()),
                                m_Add(m_Value(A), m_ConstantInt()))))
    Option = A;
  // A tolerance. A number that is loaded is more likely data.
  if (auto *Test = dyn_cast<FCmpInst>(Condition))
    return isa<Argument>(Test->getOperand(0));
  bool IsSize = false;
  for (const Statement &S : Producer.first().Does.Statements)
    forEachAtom(S, [&](AtomId Atom) {
      IsSize |= !isIndex(Atom) &&
                Around.Symbols.valueOf(Atom) == Facts.forward(Option);
    });
  return isa<Argument, LoadInst>(Option) && !IsSize;
}

/// Whether a test can show that \p Reader does not run, as in `if (verbose)`.
bool UnseenProof::isSwitchedOff(Instruction &Reader) {
  DomTreeNode *Node = Facts.DT[Reader.getParent()];
  for (unsigned Depth = 0;
       Node && Depth < MaxInvarianceDepth &&
       !Facts.DT.dominates(Node->getBlock(), Into.last().getParent());
       Node = Node->getIDom(), ++Depth) {
    auto *Branch =
        dyn_cast<BranchInst>(Node->getIDom()->getBlock()->getTerminator());
    if (!Branch || !Branch->isConditional() ||
        !testsOption(Branch->getCondition()))
      continue;
    for (bool IsTrue : {true, false}) {
      BasicBlockEdge Edge(Branch->getParent(), Branch->getSuccessor(!IsTrue));
      Expr Off = Around.Symbols.scalar(Branch->getCondition(),
                                       ElementType::integer(1));
      if (IsTrue)
        Off = Expr::opaque("xor", Off->Type, {Off, Expr::whole(1, Off->Type)});
      if (Edge.isSingleEdge() && Facts.DT.dominates(Edge, Reader.getParent()) &&
          addLasting({{}, {}, {{{}, Off}}, {}, {}})) {
        Into.IdleReaders.push_back(&Reader);
        return true;
      }
    }
  }
  return false;
}

/// The conditions under which \p Step reaches what its statements do. Overlaps
/// change only the values.
static Conditions footprintOf(const BoundStep &Step) {
  Conditions Tests = Step.first().Holds;
  Tests.Apart.clear();
  return Tests;
}

/// A step that is empty or invalid writes nothing, and would expose the result.
bool UnseenProof::readsOtherData(const BoundStep &Reader,
                                 ArrayRef<Reading> Readings) {
  Conditions Tests = footprintOf(Reader);
  for (const auto &[Elements, Writer, Covered] : Readings) {
    if (Writer &&
        (is_contained(Into.Steps, &Reader)
             ? is_contained(Into.Steps, Writer) ||
                   !mayFollow(Reader.At, Writer->At)
             : Writer != &Producer && !mayFollow(Reader.At, Writer->At))) {
      Tests.append(footprintOf(*Writer));
      Tests.append(Covered);
    } else if (!liesApart(Elements, {})) {
      return false;
    }
  }
  return addLasting(Tests);
}

Error chainfold::proveUnseen(
    const BoundStep &Producer, const Region &Written, const Temporary &Temp,
    Chain &Into, Surroundings &Around,
    function_ref<std::vector<Reading>(const BoundStep &)> ReadingsOf) {
  if (Temp.Escape)
    return isa<CallBase>(Temp.Escape)
               ? refuse("the temporary may be read by " +
                            describeCulprit(*Temp.Escape),
                        Temp.Escape)
               : refuse("the temporary's address escapes", Temp.Escape);
  // No pointer into a heap object is live before its allocation. So where a
  // path may skip that, as std::vector's does for no elements, the old buffer
  // is gone before the paths part.
  MemoryFacts &Facts = Around.Facts;
  Instruction *Renewal =
      Temp.Birth && isa<CallBase>(Temp.Object)
          ? Facts.DT.findNearestCommonDominator(Temp.Birth, Producer.At)
          : Temp.Birth;
  UnseenProof Proof{Producer, Written, Temp, Into, Around, Facts, Renewal};
  bool Repeats = Proof.mayFollow(Producer.At);
  for (Instruction *Reader : Temp.Accesses) {
    const BoundStep *Step = Around.stepAt(Reader);
    bool IsMember = is_contained(Into.Steps, Step);
    auto *Call = dyn_cast<CallBase>(Reader);
    auto IsRead = [&](Use &Argument) {
      return Temp.Pointers.contains(Argument) &&
             !Call->onlyWritesMemory(Argument.getOperandNo());
    };
    if ((IsMember && !Repeats) || !Proof.mayFollow(Reader) ||
        (Call && !Temp.IsHeld && none_of(Call->args(), IsRead)))
      continue;
    // The sizes of a step on another path than the last could not be tested.
    if (!IsMember && !mayPrecede(Reader, &Into.last(), Facts.DT) &&
        !mayPrecede(&Into.last(), Reader, Facts.DT) &&
        Proof.isSwitchedOff(*Reader))
      continue;
    if (Step && Proof.readsOtherData(*Step, ReadingsOf(*Step)))
      continue;
    if (IsMember)
      return refuse("the temporary outlives the call or the iteration, and its "
                    "sizes may differ next time");
    if (!Step && Proof.readsBeside(*Reader))
      continue;
    if (!Proof.isSwitchedOff(*Reader))
      return refuse("the temporary is read", Reader);
  }
  return Error::success();
}
