//===- Trees.cpp - Read matrix expressions --------------------------------===//

#include "chainfold/Matmul/Values/Trees.h"
#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// An operation may bring a leaf, a scale and the transpose of a vector.
static constexpr unsigned MaxOperations = (MaxKernelNodes - 1) / 4;
/// How many of them may follow the last product.
static constexpr unsigned MaxTrailingOperations = 8;
/// A load that is further from the kernel is copied, not checked for writes.
static constexpr unsigned MaxLoadDistance = 512;

namespace {

class TreeReader {
public:
  TreeReader(AAResults &AA, SmallPtrSetImpl<Instruction *> &Taken)
      : AA(AA), Taken(Taken) {}

  std::unique_ptr<MatrixTree> read(Instruction &Product);

private:
  MatrixShape climbToRoot();
  void findOutput(MatrixShape Size);
  NodeId readValue(Value *Matrix, MatrixShape Size);
  NodeId readOperation(Instruction &I, const MatrixOperation &Op);
  NodeId readLeaf(Value *Matrix, MatrixShape Size);
  std::optional<MatrixView> findView(Instruction &Access, MatrixShape Size);
  MatrixView denseView(Value *Base, MatrixShape Size) const;
  bool isUnchangedAtSite(Instruction &Load) const;
  void findOverlaps();

  AAResults &AA;
  SmallPtrSetImpl<Instruction *> &Taken;
  std::unique_ptr<MatrixTree> Tree = std::make_unique<MatrixTree>();
  /// From the last product up to the root.
  SmallVector<Instruction *, 4> Spine;
  unsigned Budget = MaxOperations;
  Align Alignment = Align(Value::MaximumAlignment);
  FastMathFlags ProductFlags = FastMathFlags::getFast();
  FastMathFlags CommonFlags = FastMathFlags::getFast();
};

} // namespace

static unsigned getSize(const Instruction &Call, unsigned Argument) {
  return cast<ConstantInt>(Call.getOperand(Argument))->getZExtValue();
}

static Instruction *getOnlyUserInBlock(Instruction &I) {
  auto *User = I.hasOneUse() ? cast<Instruction>(I.user_back()) : nullptr;
  return User && User->getParent() == I.getParent() ? User : nullptr;
}

/// A later product would have taken this one, so only other operations follow.
MatrixShape TreeReader::climbToRoot() {
  MatrixShape Size = matchMatrixOperation(Spine.back())->Result;
  while (Spine.size() <= MaxTrailingOperations) {
    Instruction *User = getOnlyUserInBlock(*Spine.back());
    std::optional<MatrixOperation> Op = matchMatrixOperation(User);
    if (!Op || Op->Kind == NodeKind::Product || Taken.contains(User) ||
        (Op->Result && !Op->operandShape(0).fits(Size)))
      break;
    if (Op->Result)
      Size = Op->Result;
    Spine.push_back(User);
  }
  return Size;
}

MatrixView TreeReader::denseView(Value *Base, MatrixShape Size) const {
  IRBuilder<> Constants(Tree->Root->getContext());
  Value *Rows = Constants.getInt64(Size.Rows), *One = Constants.getInt64(1);
  Value *Columns = Constants.getInt64(Size.Columns);
  if (hasRowMajorIntrinsics())
    return {Base, Rows, Columns, Columns, One};
  return {Base, Rows, Columns, One, Rows};
}

/// The memory that a plain load or store of a whole matrix accesses.
std::optional<MatrixView> TreeReader::findView(Instruction &Access,
                                               MatrixShape Size) {
  if (Access.isVolatile() || Access.isAtomic())
    return std::nullopt;
  if (Value *Pointer = getLoadStorePointerOperand(&Access)) {
    Alignment = std::min(Alignment, getLoadStoreAlignment(&Access));
    return denseView(Pointer, Size);
  }

  bool IsStore =
      match(&Access, m_Intrinsic<Intrinsic::matrix_column_major_store>());
  if (!IsStore &&
      !match(&Access, m_Intrinsic<Intrinsic::matrix_column_major_load>()))
    return std::nullopt;
  // The arguments are (pointer, stride, volatile, rows, columns).
  unsigned First = IsStore;
  Value *Stride = Access.getOperand(First + 1);
  if (auto *Constant = dyn_cast<ConstantInt>(Stride))
    Stride = ConstantInt::get(Type::getInt64Ty(Access.getContext()),
                              Constant->getLimitedValue());
  if (hasRowMajorIntrinsics() || !Stride->getType()->isIntegerTy(64) ||
      !(Size ==
        MatrixShape{getSize(Access, First + 3), getSize(Access, First + 4)}))
    return std::nullopt;
  Alignment =
      std::min(Alignment, Access.getDataLayout().getValueOrABITypeAlignment(
                              cast<CallInst>(Access).getParamAlign(First),
                              Tree->Rules.Element));
  MatrixView View = denseView(Access.getOperand(First), Size);
  View.ColumnStride = Stride;
  return View;
}

static MemoryLocation getLocation(Instruction &Access) {
  if (isa<LoadInst, StoreInst>(Access))
    return MemoryLocation::get(&Access);
  return MemoryLocation::getAfter(
      Access.getOperand(Access.getType()->isVoidTy()));
}

bool TreeReader::isUnchangedAtSite(Instruction &Load) const {
  unsigned Distance = 0;
  return none_of(make_range(Load.getIterator(), Tree->Site->getIterator()),
                 [&](Instruction &I) {
                   return !I.isDebugOrPseudoInst() &&
                          (++Distance > MaxLoadDistance ||
                           (I.mayWriteToMemory() &&
                            isModSet(AA.getModRefInfo(&I, getLocation(Load)))));
                 });
}

NodeId TreeReader::readLeaf(Value *Matrix, MatrixShape Size) {
  std::optional<MatrixView> View;
  auto *Load = dyn_cast<Instruction>(Matrix);
  if (Load && Load->getParent() == Tree->Site->getParent())
    View = findView(*Load, Size);
  if (View && !isUnchangedAtSite(*Load))
    View.reset();
  Tree->Leaves.push_back({Matrix, View.has_value()});
  Tree->Request.Leaves.push_back(View.value_or(denseView(nullptr, Size)));
  return Tree->Dag.leaf(Tree->Leaves.size() - 1, Size.Rows, Size.Columns);
}

NodeId TreeReader::readOperation(Instruction &I, const MatrixOperation &Op) {
  Taken.insert(&I);
  Tree->Operations.push_back(&I);
  if (roundsResult(I)) {
    CommonFlags &= I.getFastMathFlags();
    if (Op.Kind == NodeKind::Product)
      ProductFlags &= I.getFastMathFlags();
  }
  SmallVector<NodeId, 2> Operands;
  for (auto [Index, Operand] : enumerate(Op.Operands))
    Operands.push_back(readValue(Operand, Op.operandShape(Index)));
  if (Op.Scalar.V) {
    Operands[0] = Tree->Dag.scale(Operands[0], Tree->Request.Scalars.size());
    Tree->Request.Scalars.push_back(
        {Op.Scalar.V, Op.Kind == NodeKind::Sum, Op.Scalar.Divides});
  }
  MatrixDag &Dag = Tree->Dag;
  NodeId First = Operands.front(), Second = Operands.back();
  return Op.Kind == NodeKind::Product      ? Dag.product(First, Second)
         : Op.Kind == NodeKind::Sum        ? Dag.sum(First, Second)
         : Op.Kind == NodeKind::Difference ? Dag.difference(First, Second)
         : Op.Kind == NodeKind::Transpose  ? Dag.transpose(First)
         : Op.Kind == NodeKind::Negate     ? Dag.negate(First)
                                           : First;
}

NodeId TreeReader::readValue(Value *Matrix, MatrixShape Size) {
  std::optional<MatrixOperation> Op = matchMatrixOperation(Matrix);
  if (Op && !Op->Result)
    Op->Result = Size;
  if (!Op || !Op->Result.fits(Size))
    return readLeaf(Matrix, Size);

  auto *I = cast<Instruction>(Matrix);
  if (!is_contained(Spine, I)) {
    bool IsOwned = getOnlyUserInBlock(*I) && !Taken.contains(I);
    // Reading a leaf transposed is free, even if others do so too.
    bool TransposesLeaf = Op->Kind == NodeKind::Transpose &&
                          !matchMatrixOperation(Op->Operands[0]);
    if (!Budget || !(IsOwned || TransposesLeaf))
      return readLeaf(Matrix, Size);
    --Budget;
  }
  NodeId Node = readOperation(*I, *Op);
  return Op->Result == Size ? Node : Tree->Dag.transpose(Node);
}

void TreeReader::findOutput(MatrixShape Size) {
  Tree->Site = Tree->Root;
  Tree->Request.Output = denseView(nullptr, Size);
  Instruction *Store = getOnlyUserInBlock(*Tree->Root);
  if (std::optional<MatrixView> View =
          Store ? findView(*Store, Size) : std::nullopt) {
    Tree->Site = Store;
    Tree->Request.Output = *View;
  }
}

void TreeReader::findOverlaps() {
  for (TreeLeaf &Leaf : Tree->Leaves)
    Leaf.MayOverlap =
        Leaf.IsInMemory && Tree->isStored() &&
        !AA.isNoAlias(getLocation(*cast<Instruction>(Leaf.Matrix)),
                      getLocation(*Tree->Site));
}

std::unique_ptr<MatrixTree> TreeReader::read(Instruction &Product) {
  Tree->Product = &Product;
  Tree->Rules.Element = Product.getType()->getScalarType();
  Spine.push_back(&Product);
  MatrixShape Size = climbToRoot();
  Budget -= Spine.size();
  Tree->Root = Spine.back();
  findOutput(Size);
  Tree->Request.Dag = &Tree->Dag;
  Tree->Request.Root = readValue(Tree->Root, Size);
  Tree->Request.Alignment = Alignment;
  findOverlaps();

  // Only the terms of products are ever regrouped.
  Tree->Rules.Flags = CommonFlags;
  Tree->Rules.Flags.setAllowReassoc(ProductFlags.allowReassoc());

  Tree->Rules.UsesMulAdd = ProductFlags.allowContract();
  return std::move(Tree);
}

SmallVector<std::unique_ptr<MatrixTree>> chainfold::readTrees(BasicBlock &Block,
                                                              AAResults &AA) {
  SmallVector<std::unique_ptr<MatrixTree>> Trees;
  SmallPtrSet<Instruction *, 16> Taken;
  for (Instruction &I : reverse(Block))
    if (isMatrixProduct(I) && !Taken.contains(&I) && matchMatrixOperation(&I))
      Trees.push_back(TreeReader(AA, Taken).read(I));
  sort(Trees, [](const auto &X, const auto &Y) {
    return X->Root->comesBefore(Y->Root);
  });
  return Trees;
}
