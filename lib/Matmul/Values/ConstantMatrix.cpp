//===- ConstantMatrix.cpp - Constants that code builds --------------------===//
//
// People write an identity as `for (i...) I[i][i] = 1`. This runs such code
// from a block that dominates it, knowing nothing. If every branch is decided
// on the way, each real execution takes the same path and gets the same lanes.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Values/ConstantMatrix.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include <variant>

using namespace llvm;
using namespace chainfold;
using namespace llvm::PatternMatch;

static constexpr unsigned MaxBuilderSize = 512, MaxSteps = 250'000;

/// The address of \p V, if it is a load of consecutive lanes.
static Value *getDenseSource(Value &V) {
  if (auto *Load = dyn_cast<LoadInst>(&V))
    return Load->isSimple() ? Load->getPointerOperand() : nullptr;
  Value *Source;
  uint64_t Stride, Rows, Columns;
  bool IsSquare =
      match(&V, m_Intrinsic<Intrinsic::matrix_column_major_load>(
                    m_Value(Source), m_ConstantInt(Stride), m_Zero(),
                    m_ConstantInt(Rows), m_ConstantInt(Columns))) &&
      Stride == Rows && Rows == Columns;
  return IsSquare ? Source : nullptr;
}

static Constant *loadTable(Constant &Table, Instruction &Load) {
  const DataLayout &Layout = Load.getDataLayout();
  auto *Shape = cast<FixedVectorType>(Load.getType());
  APInt Offset(Layout.getIndexTypeSizeInBits(Table.getType()), 0);
  SmallVector<Constant *> Lanes(Shape->getNumElements());
  for (Constant *&Lane : Lanes) {
    Lane = ConstantFoldLoadFromConstPtr(&Table, Shape->getElementType(), Offset,
                                        Layout);
    if (!Lane)
      return nullptr;
    Offset += Layout.getTypeAllocSize(Shape->getElementType());
  }
  return ConstantVector::get(Lanes);
}

/// The last block before all that \p Matrix is computed from, or null if that
/// includes anything unknown. It is loaded from \p Array, if there is one.
static BasicBlock *findStart(Instruction &Matrix, AllocaInst *Array,
                             const DominatorTree &DT) {
  SmallSetVector<Instruction *, 16> Builder;
  Builder.insert(&Matrix);
  SmallVector<Value *> Addresses;
  if (Array)
    Addresses.push_back(Array);
  while (!Addresses.empty())
    for (User *U : Addresses.pop_back_val()->users())
      if (isa<GetElementPtrInst>(U) && Builder.insert(cast<Instruction>(U)))
        Addresses.push_back(U);
      else if (isa<StoreInst, MemSetInst>(U))
        Builder.insert(cast<Instruction>(U));

  BasicBlock *Start = Matrix.getParent();
  for (size_t Next = 0; Next < Builder.size(); ++Next) {
    Instruction *I = Builder[Next];
    if (Next == MaxBuilderSize || !DT.isReachableFromEntry(I->getParent()) ||
        (I->mayReadFromMemory() && !(Array && I == &Matrix)))
      return nullptr;
    BasicBlock *Block = I->getParent();
    Start = DT.findNearestCommonDominator(
        Start, isa<PHINode>(I) ? DT[Block]->getIDom()->getBlock() : Block);
    for (Value *Operand : I->operands())
      if (isa<Argument>(Operand))
        return nullptr;
      else if (auto *Source = dyn_cast<Instruction>(Operand);
               Source && Source != Array)
        Builder.insert(Source);
  }
  return Start;
}

namespace {
/// Lanes are kept as a list of changes, so that each costs a constant.
struct ChangedLanes {
  size_t Last;
};
struct ArrayOffset {
  uint64_t Bytes;
};
using Known =
    std::variant<std::monostate, Constant *, ChangedLanes, ArrayOffset>;

class Evaluator {
public:
  Evaluator(Instruction &Matrix, AllocaInst *Array, AAResults &AA)
      : Matrix(Matrix), Array(Array), AA(AA), Layout(Matrix.getDataLayout()),
        Shape(cast<FixedVectorType>(Matrix.getType())),
        LaneSize(Layout.getTypeAllocSize(Shape->getElementType())) {}

  /// Runs from \p Start until it leaves \p Ahead, and returns the last value of
  /// the matrix.
  Constant *run(BasicBlock &Start, const SmallPtrSetImpl<BasicBlock *> &Ahead);
  bool ranMatrixOnce() const { return Evaluations == 1; }

private:
  struct LaneChange {
    Known Before;
    uint64_t Lane;
    Constant *Element;
  };

  Known get(Value *V) const;
  Constant *getConstant(Value *V) const;
  Known evaluate(Instruction &I);
  Known load(Value *Address);
  bool store(Instruction &Writer);
  Constant *toConstant(Known Vector) const;

  Instruction &Matrix;
  AllocaInst *Array;
  AAResults &AA;
  const DataLayout &Layout;
  FixedVectorType *Shape;
  uint64_t LaneSize;
  DenseMap<Value *, Known> Values;
  std::vector<LaneChange> Changes;
  /// The array's elements, by their offsets.
  DenseMap<uint64_t, Constant *> Elements;
  unsigned Steps = 0, Evaluations = 0;
};
} // namespace

Known Evaluator::get(Value *V) const {
  if (auto *Literal = dyn_cast<Constant>(V))
    return Literal;
  return V == Array ? Known(ArrayOffset{0}) : Values.lookup(V);
}

Constant *Evaluator::getConstant(Value *V) const {
  Known Found = get(V);
  auto *Literal = std::get_if<Constant *>(&Found);
  return Literal ? *Literal : nullptr;
}

Known Evaluator::load(Value *Address) {
  Steps += Shape->getNumElements();
  Known Found = get(Address);
  auto *First = std::get_if<ArrayOffset>(&Found);
  SmallVector<Constant *> Lanes;
  for (unsigned Lane = 0; Lane < Shape->getNumElements(); ++Lane) {
    if (!First || !Elements.lookup(First->Bytes + Lane * LaneSize))
      return {};
    Lanes.push_back(Elements.lookup(First->Bytes + Lane * LaneSize));
  }
  return ConstantVector::get(Lanes);
}

/// Returns false if it is not known what \p Writer does to the array.
bool Evaluator::store(Instruction &Writer) {
  Known Address;
  Constant *Stored = nullptr;
  uint64_t Size = 0;
  if (auto *Store = dyn_cast<StoreInst>(&Writer); Store && Store->isSimple()) {
    Address = get(Store->getPointerOperand());
    Stored = getConstant(Store->getValueOperand());
    if (!Stored || Stored->getType()->isScalableTy())
      return false;
    Size = Layout.getTypeStoreSize(Stored->getType());
  } else if (auto *Fill = dyn_cast<MemSetInst>(&Writer);
             Fill && match(Fill->getValue(), m_ZeroInt()) &&
             match(Fill->getLength(), m_ConstantInt(Size))) {
    Address = get(Fill->getRawDest());
  }
  auto *First = std::get_if<ArrayOffset>(&Address);
  if (!First || First->Bytes % LaneSize || Size % LaneSize)
    return false;
  Type *Element = Shape->getElementType();
  for (uint64_t Byte = 0; Byte < Size && ++Steps < MaxSteps; Byte += LaneSize)
    Elements[First->Bytes + Byte] =
        Stored ? ConstantFoldLoadFromConst(Stored, Element, APInt(64, Byte),
                                           Layout)
               : Constant::getNullValue(Element);
  return true;
}

Known Evaluator::evaluate(Instruction &I) {
  if (&I == &Matrix && Array)
    return load(getDenseSource(I));
  if (Array && I.mayWriteToMemory() && !store(I) &&
      isModSet(AA.getModRefInfo(&I, MemoryLocation::getBeforeOrAfter(Array))))
    Elements.clear();

  if (auto *Step = dyn_cast<GetElementPtrInst>(&I);
      Step && Step->getType()->isPointerTy()) {
    Known Base = get(Step->getPointerOperand());
    auto *From = std::get_if<ArrayOffset>(&Base);
    APInt Offset(Layout.getIndexTypeSizeInBits(Step->getType()), 0);
    auto GetIndex = [&](Value &V, APInt &Index) {
      auto *Literal = dyn_cast_or_null<ConstantInt>(getConstant(&V));
      if (Literal)
        Index = Literal->getValue();
      return Literal != nullptr;
    };
    if (!From ||
        !cast<GEPOperator>(Step)->accumulateConstantOffset(Layout, Offset,
                                                           GetIndex) ||
        !(Offset += From->Bytes).isIntN(31))
      return {};
    return ArrayOffset{Offset.getZExtValue()};
  }
  if (isa<InsertElementInst>(I) && I.getType() == Shape) {
    auto *Lane = dyn_cast_or_null<ConstantInt>(getConstant(I.getOperand(2)));
    if (!Lane || Lane->uge(Shape->getNumElements()))
      return {};
    Changes.push_back({get(I.getOperand(0)), Lane->getZExtValue(),
                       getConstant(I.getOperand(1))});
    return ChangedLanes{Changes.size() - 1};
  }
  if (!I.isBinaryOp() && !I.isCast() && !isa<ICmpInst, SelectInst>(I))
    return {};
  SmallVector<Constant *, 3> Operands;
  for (Value *Operand : I.operands())
    Operands.push_back(getConstant(Operand));
  if (is_contained(Operands, nullptr))
    return {};
  return ConstantFoldInstOperands(&I, Operands, Layout);
}

Constant *Evaluator::toConstant(Known Vector) const {
  SmallVector<const LaneChange *> Made;
  while (auto *Changed = std::get_if<ChangedLanes>(&Vector)) {
    Made.push_back(&Changes[Changed->Last]);
    Vector = Made.back()->Before;
  }
  SmallVector<Constant *> Lanes(Shape->getNumElements());
  if (auto *First = std::get_if<Constant *>(&Vector); First && *First)
    for (auto [Lane, Element] : enumerate(Lanes))
      Element = (*First)->getAggregateElement(Lane);
  for (const LaneChange *Change : reverse(Made))
    Lanes[Change->Lane] = Change->Element;
  return is_contained(Lanes, nullptr) ? nullptr : ConstantVector::get(Lanes);
}

Constant *Evaluator::run(BasicBlock &Start,
                         const SmallPtrSetImpl<BasicBlock *> &Ahead) {
  auto IsAhead = [&](BasicBlock *Block) { return Ahead.contains(Block); };
  for (BasicBlock *Block = &Start;;) {
    for (Instruction &I : *Block) {
      if (++Steps >= MaxSteps)
        return nullptr;
      Evaluations += &I == &Matrix;
      if (!isa<PHINode>(I)) {
        Known Result = evaluate(I);
        Values[&I] = Result;
      }
    }
    auto Ways = to_vector<2>(make_filter_range(successors(Block), IsAhead));
    if (Ways.empty())
      break;
    auto *Branch = dyn_cast<BranchInst>(Block->getTerminator());
    auto *Taken = dyn_cast_or_null<ConstantInt>(
        Branch && Branch->isConditional() ? getConstant(Branch->getCondition())
                                          : nullptr);
    BasicBlock *Next = Ways.front();
    // A run that leaves before it has computed the matrix does not count.
    if (Taken)
      Next = Branch->getSuccessor(Taken->isZero());
    else if (!Block->getUniqueSuccessor() && (Evaluations || !all_equal(Ways)))
      return nullptr;
    if (!IsAhead(Next))
      break;
    SmallVector<Known> Incoming;
    for (PHINode &Phi : Next->phis())
      Incoming.push_back(get(Phi.getIncomingValueForBlock(Block)));
    for (auto [Phi, Value] : zip(Next->phis(), Incoming))
      Values[&Phi] = Value;
    Block = Next;
  }
  return toConstant(get(&Matrix));
}

Constant *chainfold::findConstantMatrix(Value &Leaf, const MatrixRegion &Region,
                                        FunctionAnalysisManager &AM) {
  auto *Matrix = dyn_cast<Instruction>(&Leaf);
  if (!Matrix)
    return dyn_cast<Constant>(&Leaf);
  const DataLayout &Layout = Matrix->getDataLayout();
  AllocaInst *Array = nullptr;
  if (Value *Source = getDenseSource(Leaf)) {
    Type *Element = Region.elementType();
    if (Layout.getTypeSizeInBits(Element) !=
        Layout.getTypeAllocSizeInBits(Element))
      return nullptr;
    if (auto *Table = dyn_cast<Constant>(Source))
      return loadTable(*Table, *Matrix);
    Array = dyn_cast<AllocaInst>(getUnderlyingObject(Source));
    if (!Array || Array->hasNUsesOrMore(MaxBuilderSize))
      return nullptr;
  } else if (!isa<InsertElementInst, PHINode>(Matrix)) {
    return nullptr;
  }

  Function &F = *Matrix->getFunction();
  BasicBlock *Start =
      findStart(*Matrix, Array, AM.getResult<DominatorTreeAnalysis>(F));
  if (!Start)
    return nullptr;
  // The blocks from which the matrix may yet be computed without a new start.
  df_iterator_default_set<BasicBlock *> Ahead;
  Ahead.insert(Start);
  for ([[maybe_unused]] BasicBlock *Block :
       inverse_depth_first_ext(Matrix->getParent(), Ahead))
    if (Ahead.size() > MaxBuilderSize)
      return nullptr;
  Ahead.erase(Start);

  Evaluator Builder(*Matrix, Array, AM.getResult<AAManager>(F));
  Constant *Last = Builder.run(*Start, Ahead);
  auto SeesEarlierValues = [&](MatrixRegion::Operation Operation) {
    return Ahead.contains(Operation.Inst->getParent());
  };
  return Last && (Builder.ranMatrixOnce() ||
                  none_of(Region.Operations, SeesEarlierValues))
             ? Last
             : nullptr;
}
