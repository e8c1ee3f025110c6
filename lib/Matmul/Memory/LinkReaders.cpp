//===- LinkReaders.cpp - Who else may see a product -----------------------===//
//
// A read of the temporary does no harm if it sees newer data, lies beside the
// product, or does not run. A test of that must also speak for the later
// iterations, in which the product is still missing.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Memory/LinkProof.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

constexpr unsigned MaxInvarianceDepth = 64, MaxOptionDepth = 4;

/// Whether \p Reader can see this run of the producer, unless that runs first.
bool LinkProof::mayFollow(Instruction *Reader, Instruction *Unless) {
  if (canReach(Producer.Call, Reader, {Temp.Birth, Renewal, Unless}))
    return true;
  // A static variable keeps its contents until the function is entered again.
  Instruction *Entry = &Facts.F.getEntryBlock().front();
  return !Temp.Birth && (Entry == Reader ||
                         (Entry != Unless && canReach(Entry, Reader, Unless)));
}

/// Whether \p V has one value for as long as the temporary lives, so that one
/// test speaks for later iterations too.
bool LinkProof::isLasting(Value *V, unsigned Depth) {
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
       !(Follows(Producer.Call, Producer.Call) && Follows(Producer.Call, I))))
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

bool LinkProof::addLasting(const Conjunction &More) {
  if (!all_of(More.Terms, [&](Value *Term) { return isLasting(Term); }))
    return false;
  Tests.add(More);
  return true;
}

bool LinkProof::staysInPlace(const MatrixView &View) {
  return all_of(ArrayRef{View.Base->stripInBoundsConstantOffsets(), View.Rows,
                         View.Columns, View.RowStride, View.ColumnStride},
                [&](Value *Part) { return isLasting(Part); });
}

/// Adds \p Apart, which compares \p Read with the product of one iteration. If
/// both move, as in `Next = Last + Size`, the read may see an earlier product.
bool LinkProof::staysApart(const MatrixView &Read, const Conjunction &Apart) {
  return (!mayFollow(Producer.Call) || staysInPlace(Product.View) ||
          staysInPlace(Read)) &&
         addLasting(Apart);
}

/// Whether \p Writer, which dominates \p Reader, always sets all of \p View. A
/// call that is empty or invalid sets nothing, and would expose the old
/// product.
bool LinkProof::isReplacedBy(Instruction &Writer, const MemoryStep &Reader,
                             const MatrixOperand &View) {
  Conjunction More;
  if (Reader.MayStray && &Writer != Producer.Call &&
      !More.add(Build.isWellFormed(Reader)))
    return false;
  if (const MemoryStep *Step = Steps.lookup(&Writer)) {
    if (!Build.isSameAddress(Step->Result.Base, View.Base) ||
        Step->elementBytes() != Reader.elementBytes())
      return false;
    if (Step->isFlatCopy()) {
      if (!More.add(Build.isWithin({View, Reader.elementBytes()},
                                   {Step->Result, Step->elementBytes()})))
        return false;
    } else if (auto Shapes = matchShapes(Step->Result, View)) {
      if (!More.add(Shapes->first.Terms))
        return false;
    } else {
      return false;
    }
    if (!More.add(Build.isWellFormed(*Step, {View.Rows, View.Columns})))
      return false;
  } else if (std::optional<MemoryRange> Filled = Build.filledBy(Writer);
             !Filled || !More.add(Build.isWithin({View, Reader.elementBytes()},
                                                 *Filled))) {
    return false;
  }
  return (&Writer == Producer.Call || !mayFollow(Reader.Call, &Writer)) &&
         addLasting(More);
}

bool LinkProof::readsOtherData(const MemoryStep &Reader,
                               const MatrixOperand &View) {
  // The nearest writer is the one that was meant.
  SmallVector<Instruction *> Writers;
  for (Instruction *Writer :
       concat<Instruction *const>(Temp.Accesses, Temp.Fills))
    if (Writer != Producer.Call && Writer != Reader.Call &&
        !scalingBy(*Writer) && Facts.DT.dominates(Writer, Reader.Call))
      Writers.push_back(Writer);
  sort(Writers, [&](Instruction *A, Instruction *B) {
    return A != B && Facts.DT.dominates(B, A);
  });
  if (any_of(Writers, [&](Instruction *Writer) {
        return isReplacedBy(*Writer, Reader, View);
      }))
    return true;
  Conjunction Apart;
  return Build.liesApart(Reader, View, Product, Apart) &&
         staysApart(View, Apart);
}

/// Whether a load or a copy reads other data in the temporary's object, such as
/// a size beside the elements or another slice of a workspace.
bool LinkProof::readsBesideProduct(Instruction &Reader) {
  Conjunction Apart;
  auto Reach = [&](Instruction &I, std::optional<MemoryRange> Once,
                   Conjunction &Into) {
    return Once ? Build.reachOf(I, *Once, *Producer.Call, Into) : Once;
  };
  std::optional<MemoryRange> Read = Reach(Reader, Build.readBy(Reader), Apart);
  if (!Read)
    return false;
  // Unless other data is put there, a test would only ever fail.
  auto Supplies = [&](Instruction *Writer) {
    Conjunction Unused;
    const MemoryStep *Step = Steps.lookup(Writer);
    std::optional<MemoryRange> Filled =
        Reach(*Writer, Build.filledBy(*Writer), Unused);
    return (Step || Filled) &&
           Build.isSameAddress(Step ? Step->Result.Base : Filled->View.Base,
                               Read->View.Base);
  };
  Value *Offset = Build.distance(Product.View.Base, Read->View.Base);
  Value *IsApart = Build.areDisjoint(*Read, Product);
  return Offset && Apart.add(IsApart) &&
         (isa<Constant>(IsApart) || match(Offset, m_Negative()) ||
          any_of(Temp.Fills, Supplies) || any_of(Temp.Accesses, Supplies)) &&
         staysApart(Read->View, Apart);
}

/// Whether \p Condition tests an option, such as a flag or an optional output,
/// and not a size of \p Step, which would tell nothing new.
static bool testsOption(Value *Condition, const MemoryStep &Step,
                        MemoryFacts &Facts, unsigned Depth = 0) {
  // LLVM merges a flag with the guard of the loop under it.
  Value *A = nullptr, *B = nullptr;
  if (Depth < MaxOptionDepth &&
      match(Condition, m_LogicalOp(m_Value(A), m_Value(B))))
    return testsOption(A, Step, Facts, Depth + 1) ||
           testsOption(B, Step, Facts, Depth + 1);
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
  return isa<Argument, LoadInst>(Option) &&
         none_of(
             ArrayRef{Step.Left.Rows, Step.Left.Columns, Step.Right.Columns},
             [&](Value *Size) {
               match(Size, m_ZExtOrSExt(m_Value(Size)));
               return Facts.same(Size, Option);
             });
}

/// Whether a test can show that \p Reader does not run, as in `if (verbose)`.
bool LinkProof::isSwitchedOff(Instruction &Reader) {
  DomTreeNode *Node = Facts.DT[Reader.getParent()];
  for (unsigned Depth = 0;
       Node && Depth < MaxInvarianceDepth &&
       !Facts.DT.dominates(Node->getBlock(), Consumer.getParent());
       Node = Node->getIDom(), ++Depth) {
    auto *Branch =
        dyn_cast<BranchInst>(Node->getIDom()->getBlock()->getTerminator());
    if (!Branch || !Branch->isConditional() ||
        !testsOption(Branch->getCondition(), Producer, Facts))
      continue;
    for (bool IsTrue : {true, false}) {
      BasicBlockEdge Edge(Branch->getParent(), Branch->getSuccessor(!IsTrue));
      Conjunction Off;
      if (Edge.isSingleEdge() && Facts.DT.dominates(Edge, Reader.getParent()) &&
          Off.add(IsTrue ? Build.negate(Branch->getCondition())
                         : Branch->getCondition()) &&
          addLasting(Off)) {
        Found.IdleReaders.push_back(&Reader);
        return true;
      }
    }
  }
  return false;
}

/// Checks that \p Reader sees the product as its consumer or not at all.
Error LinkProof::checkReader(Instruction &Reader) {
  // What is scaled in place goes nowhere else.
  if (!mayFollow(&Reader) || Scaling::from(Reader, Facts))
    return Error::success();
  if (&Reader == &Consumer && !Operand)
    return mayFollow(Producer.Call)
               ? refuse("the temporary that is copied", &Reader,
                        " outlives the call or the iteration")
               : Error::success();
  // After a copy in place, the reader is a matter for that copy's own link.
  const MemoryStep *Step = Steps.lookup(&Reader),
                   *Next = Steps.lookup(&Consumer);
  if (!Step && Next && Next->IsCopy &&
      Build.isSameAddress(Next->Result.Base, Operand->Base) &&
      !mayFollow(Producer.Call) && !mayFollow(&Reader, &Consumer))
    return Error::success();
  if (!Step)
    return readsBesideProduct(Reader) || isSwitchedOff(Reader)
               ? Error::success()
               : refuse("the temporary is read", &Reader);
  SmallVector<const MatrixOperand *, 4> Views = Step->operands();
  Views.push_back(&Step->Result);
  erase_if(Views, [&](const MatrixOperand *View) {
    return soleObject(View->Base, Facts.TLI) != Temp.Object;
  });
  // A nest that is not always a product may read more than its views.
  if (Views.empty())
    return refuse("the temporary is read", &Reader);
  for (const MatrixOperand *View : Views) {
    if (View == Operand) {
      if (mayFollow(Producer.Call) &&
          !isReplacedBy(*Producer.Call, *Step, *View))
        return refuse("the temporary outlives the call or the iteration, and "
                      "its sizes may differ next time");
      continue;
    }
    Conjunction Overwrites;
    if (View == &Step->Result &&
        (Step->Addend.Base || Overwrites.add(Build.isZero(Step->Beta))) &&
        addLasting(Overwrites))
      continue;
    if (!readsOtherData(*Step, *View))
      return refuse("the temporary is read", &Reader);
  }
  return Error::success();
}
