//===- Trees.cpp - Read matrix expressions --------------------------------===//

#include "chainfold/Kernels/Trees.h"
#include "chainfold/Kernels/KernelPlan.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// An operation adds at most three nodes, counting a leaf.
static constexpr unsigned MaxOperations = (MaxKernelNodes - 1) / 3;
/// How many of them may follow the last product.
static constexpr unsigned MaxTrailingOperations = 8;
/// How many writes after a load are checked before it is copied instead.
static constexpr unsigned MaxCheckedWrites = 64;

namespace {

struct Shape {
  unsigned Rows, Columns;

  Shape transposed() const { return {Columns, Rows}; }
  bool operator!=(Shape Other) const {
    return Rows != Other.Rows || Columns != Other.Columns;
  }
};

/// One instruction as `Left op Right`. With a Factor, Left is scaled first.
struct Operation {
  NodeKind Kind;
  Value *Left, *Right = nullptr;
  Value *Factor = nullptr;
};

class TreeReader {
public:
  TreeReader(AAResults &AA, SmallPtrSetImpl<Instruction *> &Taken)
      : AA(AA), Taken(Taken) {}

  std::unique_ptr<MatrixTree> read(Instruction &Product);

private:
  Shape climbToRoot();
  void findOutput(Shape Size);
  NodeId readValue(Value *Matrix, Shape Size);
  NodeId readOperation(Instruction &I, const Operation &Op, Shape Size);
  NodeId readLeaf(Value *Matrix, Shape Size);
  std::optional<MatrixView> findView(Instruction &Access, Shape Size);
  MatrixView denseView(Value *Base, Shape Size) const;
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

static std::optional<Operation> matchOperation(Instruction &I) {
  Value *X, *Y, *Z;
  if (match(&I, m_Intrinsic<Intrinsic::matrix_multiply>(m_Value(X), m_Value(Y))))
    return X->getType()->getScalarType() == I.getType()->getScalarType() &&
                   Y->getType()->getScalarType() == I.getType()->getScalarType()
               ? std::optional(Operation{NodeKind::Product, X, Y})
               : std::nullopt;
  if (match(&I, m_Intrinsic<Intrinsic::matrix_transpose>(m_Value(X))))
    return Operation{NodeKind::Transpose, X};
  if (match(&I, m_FNeg(m_Value(X))) || match(&I, m_Neg(m_Value(X))))
    return Operation{NodeKind::Negate, X};
  if (match(&I, m_FAdd(m_Value(X), m_Value(Y))) ||
      match(&I, m_Add(m_Value(X), m_Value(Y))))
    return Operation{NodeKind::Sum, X, Y};
  if (match(&I, m_FSub(m_Value(X), m_Value(Y))) ||
      match(&I, m_Sub(m_Value(X), m_Value(Y))))
    return Operation{NodeKind::Difference, X, Y};

  Z = nullptr;
  if (!match(&I, m_FMul(m_Value(X), m_Value(Y))) &&
      !match(&I, m_Mul(m_Value(X), m_Value(Y))) &&
      !match(&I, m_Intrinsic<Intrinsic::fmuladd>(m_Value(X), m_Value(Y),
                                                 m_Value(Z))))
    return std::nullopt;
  if (!getSplatValue(Y))
    std::swap(X, Y);
  if (Value *Factor = getSplatValue(Y))
    return Operation{Z ? NodeKind::Sum : NodeKind::Scale, X, Z, Factor};
  return std::nullopt;
}

/// The shape of the result of \p I, where its arguments give one.
static std::optional<Shape> getShape(const Instruction &I, NodeKind Kind) {
  if (Kind == NodeKind::Product)
    return Shape{getSize(I, 2), getSize(I, 4)};
  if (Kind == NodeKind::Transpose)
    return Shape{getSize(I, 2), getSize(I, 1)};
  return std::nullopt;
}

static Instruction *getOnlyUserInBlock(Instruction &I) {
  auto *User = I.hasOneUse() ? cast<Instruction>(I.user_back()) : nullptr;
  return User && User->getParent() == I.getParent() ? User : nullptr;
}

/// A later product would have taken this one, so only other operations follow.
Shape TreeReader::climbToRoot() {
  Shape Size = *getShape(*Spine.back(), NodeKind::Product);
  while (Spine.size() <= MaxTrailingOperations) {
    Instruction *User = getOnlyUserInBlock(*Spine.back());
    std::optional<Operation> Op =
        User && !Taken.contains(User) ? matchOperation(*User) : std::nullopt;
    if (!Op || Op->Kind == NodeKind::Product ||
        (Op->Left != Spine.back() && Op->Right != Spine.back()))
      break;
    if (std::optional<Shape> Result = getShape(*User, Op->Kind)) {
      if (*Result != Size.transposed())
        break;
      Size = *Result;
    }
    Spine.push_back(User);
  }
  return Size;
}

MatrixView TreeReader::denseView(Value *Base, Shape Size) const {
  IRBuilder<> Constants(Tree->Root->getContext());
  Value *Rows = Constants.getInt64(Size.Rows), *One = Constants.getInt64(1);
  Value *Columns = Constants.getInt64(Size.Columns);
  if (hasRowMajorIntrinsics())
    return {Base, Rows, Columns, Columns, One};
  return {Base, Rows, Columns, One, Rows};
}

/// The memory that a plain load or store of a whole matrix accesses.
std::optional<MatrixView> TreeReader::findView(Instruction &Access,
                                               Shape Size) {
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
      Size != Shape{getSize(Access, First + 3), getSize(Access, First + 4)})
    return std::nullopt;
  Alignment = std::min(
      Alignment,
      Access.getDataLayout().getValueOrABITypeAlignment(
          cast<CallInst>(Access).getParamAlign(First), Tree->Rules.Element));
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
  unsigned Writes = 0;
  return none_of(
      make_range(Load.getIterator(), Tree->Site->getIterator()),
      [&](Instruction &I) {
        return I.mayWriteToMemory() &&
               (++Writes > MaxCheckedWrites ||
                isModSet(AA.getModRefInfo(&I, getLocation(Load))));
      });
}

NodeId TreeReader::readLeaf(Value *Matrix, Shape Size) {
  std::optional<MatrixView> View;
  auto *Load = dyn_cast<Instruction>(Matrix);
  if (Load && Load->getParent() == Tree->Site->getParent())
    View = findView(*Load, Size);
  if (View && !isUnchangedAtSite(*Load))
    View.reset();
  Tree->Leaves.push_back({Matrix, View.has_value()});
  Tree->Request.Leaves.push_back(View.value_or(denseView(nullptr, Size)));
  return Tree->Graph.leaf(Tree->Leaves.size() - 1, Extent::constant(Size.Rows),
                          Extent::constant(Size.Columns));
}

NodeId TreeReader::readOperation(Instruction &I, const Operation &Op,
                                 Shape Size) {
  ProductGraph &Graph = Tree->Graph;
  if (Op.Kind == NodeKind::Transpose)
    return Graph.transpose(readValue(Op.Left, Size.transposed()));
  if (isa<FPMathOperator>(I) && !isa<UnaryOperator>(I))
    CommonFlags &= I.getFastMathFlags();
  if (Op.Kind == NodeKind::Product) {
    if (isa<FPMathOperator>(I))
      ProductFlags &= I.getFastMathFlags();
    NodeId Left = readValue(Op.Left, {Size.Rows, getSize(I, 3)});
    return Graph.product(Left,
                         readValue(Op.Right, {getSize(I, 3), Size.Columns}));
  }

  NodeId Left = readValue(Op.Left, Size);
  if (Op.Factor) {
    Left = Graph.scale(Left, Tree->Request.Scalars.size());
    Tree->Request.Scalars.push_back({Op.Factor, Op.Right != nullptr});
  }
  if (!Op.Right)
    return Op.Factor ? Left : Graph.negate(Left);
  NodeId Right = readValue(Op.Right, Size);
  return Op.Kind == NodeKind::Sum ? Graph.sum(Left, Right)
                                  : Graph.difference(Left, Right);
}

NodeId TreeReader::readValue(Value *Matrix, Shape Size) {
  auto *I = dyn_cast<Instruction>(Matrix);
  std::optional<Operation> Op = I ? matchOperation(*I) : std::nullopt;
  if (!Op || getShape(*I, Op->Kind).value_or(Size) != Size)
    return readLeaf(Matrix, Size);
  if (!is_contained(Spine, I)) {
    bool IsOwned = getOnlyUserInBlock(*I) && !Taken.contains(I);
    // Reading a leaf transposed is free, even if others do so too.
    auto *Operand = dyn_cast<Instruction>(Op->Left);
    bool TransposesLeaf = Op->Kind == NodeKind::Transpose &&
                          !(Operand && matchOperation(*Operand));
    if (!Budget || !(IsOwned || TransposesLeaf))
      return readLeaf(Matrix, Size);
    --Budget;
    if (!IsOwned)
      return Tree->Graph.transpose(readLeaf(Op->Left, Size.transposed()));
  }
  Taken.insert(I);
  return readOperation(*I, *Op, Size);
}

void TreeReader::findOutput(Shape Size) {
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
  Shape Size = climbToRoot();
  Budget -= Spine.size();
  Tree->Root = Spine.back();
  findOutput(Size);
  Tree->Request.Graph = &Tree->Graph;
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
    if (match(&I, m_Intrinsic<Intrinsic::matrix_multiply>()) &&
        !Taken.contains(&I) && matchOperation(I))
      Trees.push_back(TreeReader(AA, Taken).read(I));
  sort(Trees, [](const auto &X, const auto &Y) {
    return X->Root->comesBefore(Y->Root);
  });
  return Trees;
}
