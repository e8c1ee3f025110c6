//===- Intrinsics.cpp - Read llvm.matrix.* code ---------------------------===//

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace chainfold;
using namespace llvm::PatternMatch;

namespace {
class RegionReader {
public:
  RegionReader(Function &F, function_ref<bool(const Instruction &)> Admit);
  std::vector<MatrixRegion> read();

private:
  /// What is known while one region is put together.
  struct Draft {
    MatrixRegion Region;
    DenseMap<std::tuple<Value *, uint32_t, uint32_t>, NodeId> Leaves;
    DenseMap<std::pair<Value *, unsigned>, unsigned> Scalars;
    bool HasProduct = false;

    NodeId scale(NodeId Operand, MatrixRegion::Scalar Scalar);
    NodeId leaf(Value *V, MatrixShape Wanted);
  };

  void inferShapes();
  MatrixOperation *linked(Value *Operand, MatrixShape Wanted);
  NodeId addNode(Draft &Into, const MatrixOperation &Operation);

  MapVector<Value *, MatrixOperation> Operations;
  DenseMap<Value *, NodeId> NodeOf;
  DenseMap<Value *, unsigned> LinkedUses;
};
} // namespace

bool chainfold::isMatrixProduct(const Instruction &I) {
  return match(&I, m_Intrinsic<Intrinsic::matrix_multiply>());
}

static std::optional<MatrixOperation> matchScale(Value *First, Value *Second) {
  if (Value *Scalar = getSplatValue(Second))
    return MatrixOperation{NodeKind::Scale, {First}, {Scalar}};
  if (Value *Scalar = getSplatValue(First))
    return MatrixOperation{NodeKind::Scale, {Second}, {Scalar}};
  return std::nullopt;
}

static std::optional<MatrixOperation> matchCall(IntrinsicInst &Call) {
  auto Size = [&](unsigned Index) -> uint32_t {
    return cast<ConstantInt>(Call.getArgOperand(Index))->getZExtValue();
  };
  switch (Call.getIntrinsicID()) {
  case Intrinsic::matrix_multiply:
    if (Call.getArgOperand(0)->getType()->getScalarType() !=
            Call.getType()->getScalarType() ||
        Call.getArgOperand(1)->getType()->getScalarType() !=
            Call.getType()->getScalarType())
      return std::nullopt;

    return MatrixOperation{NodeKind::Product,
                           {Call.getArgOperand(0), Call.getArgOperand(1)},
                           {nullptr},
                           {Size(2), Size(4)},
                           Size(3)};
  case Intrinsic::matrix_transpose:
    return MatrixOperation{NodeKind::Transpose,
                           {Call.getArgOperand(0)},
                           {nullptr},
                           {Size(2), Size(1)}};
  case Intrinsic::fmuladd: {
    std::optional<MatrixOperation> Scaled =
        matchScale(Call.getArgOperand(0), Call.getArgOperand(1));
    if (Scaled) {
      Scaled->Kind = NodeKind::Sum;
      Scaled->Operands.push_back(Call.getArgOperand(2));
    }
    return Scaled;
  }
  default:
    return std::nullopt;
  }
}

std::optional<MatrixOperation> chainfold::matchMatrixOperation(Instruction &I) {
  if (!isa<FixedVectorType>(I.getType()))
    return std::nullopt;
  if (auto *Call = dyn_cast<IntrinsicInst>(&I))
    return matchCall(*Call);
  Value *X = nullptr, *Y = nullptr;
  const APInt *Shift = nullptr;
  if (I.getOpcode() == Instruction::FNeg)
    return MatrixOperation{NodeKind::Negate, {I.getOperand(0)}};
  if (match(&I, m_Neg(m_Value(X))))
    return MatrixOperation{NodeKind::Negate, {X}};
  if (match(&I, m_FAdd(m_Value(X), m_Value(Y))) ||
      match(&I, m_AddLike(m_Value(X), m_Value(Y))))
    return MatrixOperation{NodeKind::Sum, {X, Y}};
  if (match(&I, m_FSub(m_Value(X), m_Value(Y))) ||
      match(&I, m_Sub(m_Value(X), m_Value(Y))))
    return MatrixOperation{NodeKind::Difference, {X, Y}};
  if (match(&I, m_FMul(m_Value(X), m_Value(Y))) ||
      match(&I, m_Mul(m_Value(X), m_Value(Y))))
    return matchScale(X, Y);
  if (match(&I, m_FDiv(m_Value(X), m_Value(Y))) && getSplatValue(Y))
    return MatrixOperation{NodeKind::Scale, {X}, {getSplatValue(Y), true}};
  if (match(&I, m_Shl(m_Value(X), m_APInt(Shift))) &&
      Shift->ult(Shift->getBitWidth()))
    return MatrixOperation{
        NodeKind::Scale,
        {X},
        {ConstantInt::get(
            I.getContext(),
            APInt::getOneBitSet(Shift->getBitWidth(), Shift->getZExtValue()))}};
  return std::nullopt;
}

RegionReader::RegionReader(Function &F,
                           function_ref<bool(const Instruction &)> Admit) {
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F))
    for (Instruction &I : *Block)
      if (std::optional<MatrixOperation> Operation = matchMatrixOperation(I);
          Operation && Admit(I))
        Operations.insert({&I, *Operation});
  inferShapes();
}

/// Gives a lane-wise operation the shape of an operand, or else of a user, and
/// drops those that touch no matrix.
void RegionReader::inferShapes() {
  auto Forward = [&] {
    for (MatrixOperation &Operation : make_second_range(Operations))
      for (Value *Operand : Operation.Operands)
        if (auto *It = Operations.find(Operand);
            It != Operations.end() && !Operation.Result)
          Operation.Result = It->second.Result;
  };
  Forward();
  for (auto &[Inst, Operation] : reverse(Operations))
    for (auto [Index, Operand] : enumerate(Operation.Operands))
      if (auto *It = Operations.find(Operand);
          It != Operations.end() && !It->second.Result)
        It->second.Result = Operation.operandShape(Index);
  Forward();
  Operations.remove_if([](auto &Entry) { return !Entry.second.Result; });
}

/// The operation behind \p Operand, if its result has the wanted shape.
MatrixOperation *RegionReader::linked(Value *Operand, MatrixShape Wanted) {
  auto *It = Operations.find(Operand);
  return It != Operations.end() && It->second.Result.fits(Wanted) ? &It->second
                                                                  : nullptr;
}

NodeId RegionReader::Draft::scale(NodeId Operand, MatrixRegion::Scalar Scalar) {
  auto [It, IsNew] =
      Scalars.try_emplace({Scalar.V, Scalar.Divides}, Region.Scalars.size());
  if (IsNew)
    Region.Scalars.push_back(Scalar);
  return Region.Dag.scale(Operand, It->second);
}

NodeId RegionReader::Draft::leaf(Value *V, MatrixShape Wanted) {
  if (Wanted.Rows != Wanted.Columns &&
      Wanted.fits({Wanted.Columns, Wanted.Rows}))
    if (auto It = Leaves.find({V, Wanted.Columns, Wanted.Rows});
        It != Leaves.end())
      return Region.Dag.transpose(It->second);
  auto [It, IsNew] = Leaves.try_emplace({V, Wanted.Rows, Wanted.Columns});
  if (IsNew) {
    It->second =
        Region.Dag.leaf(Region.Leaves.size(), Wanted.Rows, Wanted.Columns);
    Region.Leaves.push_back(V);
  }
  return It->second;
}

NodeId RegionReader::addNode(Draft &Into, const MatrixOperation &Operation) {
  MatrixDag &Dag = Into.Region.Dag;
  SmallVector<NodeId, 2> Nodes;
  for (auto [Index, Operand] : enumerate(Operation.Operands)) {
    MatrixShape Wanted = Operation.operandShape(Index);
    if (MatrixOperation *Source = linked(Operand, Wanted)) {
      ++LinkedUses[Operand];
      Nodes.push_back(Source->Result == Wanted
                          ? NodeOf[Operand]
                          : Dag.transpose(NodeOf[Operand]));
    } else {
      Nodes.push_back(Into.leaf(Operand, Wanted));
    }
  }
  if (Operation.Scalar.V)
    Nodes[0] = Into.scale(Nodes[0], Operation.Scalar);

  switch (Operation.Kind) {
  case NodeKind::Product:
    Into.HasProduct = true;
    return Dag.product(Nodes[0], Nodes[1]);
  case NodeKind::Transpose:
    return Dag.transpose(Nodes[0]);
  case NodeKind::Negate:
    return Dag.negate(Nodes[0]);
  case NodeKind::Sum:
    return Dag.sum(Nodes[0], Nodes[1]);
  case NodeKind::Difference:
    return Dag.difference(Nodes[0], Nodes[1]);
  default:
    return Nodes[0];
  }
}

std::vector<MatrixRegion> RegionReader::read() {
  IntEqClasses Classes(Operations.size());
  DenseMap<Value *, unsigned> FirstSeenIn;
  for (auto [Index, Entry] : enumerate(Operations)) {
    FirstSeenIn[Entry.first] = Index;
    for (Value *Operand : Entry.second.Operands)
      if (!isa<Constant>(Operand))
        Classes.join(Index,
                     FirstSeenIn.try_emplace(Operand, Index).first->second);
  }
  Classes.compress();

  std::vector<Draft> Drafts(Classes.getNumClasses());
  for (auto [Index, Entry] : enumerate(Operations)) {
    Draft &Into = Drafts[Classes[Index]];
    auto *Inst = cast<Instruction>(Entry.first);
    NodeId Node = addNode(Into, Entry.second);
    NodeOf[Inst] = Node;
    Into.Region.Operations.push_back({Inst, Node});
    if (roundsResult(*Inst))
      Into.Region.Flags &= Inst->getFastMathFlags();
  }

  std::vector<MatrixRegion> Regions;
  for (Draft &Finished : Drafts) {
    if (!Finished.HasProduct)
      continue;
    for (MatrixRegion::Operation Operation : Finished.Region.Operations)
      if (Operation.Inst->use_empty() ||
          !Operation.Inst->hasNUses(LinkedUses.lookup(Operation.Inst)))
        Finished.Region.Results.push_back({Operation, Operation.Inst});
    Regions.push_back(std::move(Finished.Region));
  }
  return Regions;
}

bool chainfold::roundsResult(const Instruction &I) {
  return isa<FPMathOperator>(I) && I.getOpcode() != Instruction::FNeg &&
         !match(&I, m_Intrinsic<Intrinsic::matrix_transpose>());
}

std::vector<MatrixRegion>
chainfold::readMatrixRegions(Function &F,
                             function_ref<bool(const Instruction &)> Admit) {
  return RegionReader(F, Admit).read();
}
