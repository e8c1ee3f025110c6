//===- DagStatements.cpp - Matrix operations as statements, and back ------===//

#include "chainfold/Matmul/Values/DagStatements.h"

using namespace llvm;
using namespace chainfold;

static const ElementType Number = ElementType::integer(64);
constexpr AtomId RowIndex = 0, ColumnIndex = 1, InnerIndex = 2;

static Access elementOf(AtomId Tensor, AtomId Row, AtomId Column) {
  return tensorAccess(Tensor, {Polynomial::atom(Row), Polynomial::atom(Column)},
                      Number);
}

static Statement definitionOf(AtomId Tensor, MatrixNode Node, Expr Value) {
  return {{{RowIndex, 0, Node.Rows}, {ColumnIndex, 0, Node.Columns}},
          elementOf(Tensor, RowIndex, ColumnIndex),
          std::move(Value)};
}

AtomId DagStatements::tensorOf(NodeId Id) {
  if (Tensors.insert(Id))
    Atoms[Id] = Does.NextTensor++;
  return Atoms[Id];
}

Expr DagStatements::symbolOf(unsigned Scalar) {
  Scalars.insert(Scalar);
  return Expr::symbol(FirstSymbol + (find(Scalars, Scalar) - Scalars.begin()),
                      Number);
}

DagStatements::DagStatements(const MatrixDag &Dag, ArrayRef<NodeId> Nodes) {
  auto Read = [&](NodeId Id, AtomId Row = RowIndex,
                  AtomId Column = ColumnIndex) {
    if (Dag.untransposed(Id) != Id)
      std::swap(Row, Column);
    return Expr::load(elementOf(tensorOf(Dag.untransposed(Id)), Row, Column));
  };
  for (NodeId Id : Nodes) {
    MatrixNode Node = Dag[Id];
    if (Node.Kind == NodeKind::Leaf || Node.Kind == NodeKind::Transpose)
      continue;
    Expr Value =
        Read(Node.Left, RowIndex,
             Node.Kind == NodeKind::Product ? InnerIndex : ColumnIndex);
    if (Node.Kind == NodeKind::Product)
      Value = Expr::sumOf({{InnerIndex, 0, Dag[Node.Left].Columns}},
                          Expr::whole(0, Number),
                          Value * Read(Node.Right, InnerIndex));
    else if (Node.Kind == NodeKind::Scale)
      Value = symbolOf(Node.Input) * Value;
    else if (Node.Kind == NodeKind::Negate)
      Value = Expr::apply(Op::Negate, {Value});
    else
      Value = Expr::apply(Node.Kind == NodeKind::Sum ? Op::Add : Op::Subtract,
                          {Value, Read(Node.Right)});
    Does.Statements.push_back(definitionOf(tensorOf(Id), Node, Value));
  }
}

void DagStatements::defineIdentities(const SitedDag &Problem) {
  for (NodeId Id : Tensors) {
    MatrixNode Node = Problem.Dag[Id];
    if (Node.Kind != NodeKind::Leaf || !Problem.Leaves[Node.Input].Identity)
      continue;
    std::optional<unsigned> Scalar = Problem.Leaves[Node.Input].Scalar;
    Expr Value = Expr::choose(
        Op::IfZero, Polynomial::atom(ColumnIndex) - Polynomial::atom(RowIndex),
        Scalar ? symbolOf(*Scalar) : Expr::whole(1, Number),
        Expr::whole(0, Number));
    Does.Statements.insert(Does.Statements.begin(),
                           definitionOf(Atoms[Id], Node, Value));
  }
}

namespace {
/// Leaves each transpose outermost, where a product can take it in for free.
struct Selector {
  /// The matrix that \p Value gives over these indices, or NoNode.
  NodeId matrix(const Expr &Value, const Range &Row, const Range &Column);
  NodeId product(const Expr &Sum, const Range &Row, const Range &Column);
  NodeId identity(uint32_t Size);
  NodeId scale(NodeId Matrix, const Expr &Factor);
  NodeId add(Op Kind, NodeId Left, NodeId Right);

  SitedDag &Problem;
  MatrixDag &Dag;
  const DagStatements &Read;
  DenseMap<AtomId, NodeId> Defined = DenseMap<AtomId, NodeId>();
};
} // namespace

NodeId Selector::identity(uint32_t Size) {
  auto Known = find_if(Problem.Leaves, [&](const SitedDag::Leaf &Each) {
    return Each.IsAdded && Each.Identity == Size;
  });
  unsigned Input = Known - Problem.Leaves.begin();
  if (Known == Problem.Leaves.end())
    Problem.Leaves.push_back({SiteTree::Root, Size, std::nullopt, true});
  return Dag.leaf(Input, Size, Size);
}

NodeId Selector::scale(NodeId Matrix, const Expr &Factor) {
  if (Matrix == NoNode || Factor.isWhole(1))
    return Matrix;
  if (Dag.isFlipped(Matrix)) {
    NodeId Scaled = scale(Dag.transpose(Matrix), Factor);
    return Scaled == NoNode ? NoNode : Dag.transpose(Scaled);
  }
  if (Factor.is(Op::Multiply))
    return scale(scale(Matrix, Factor[0]), Factor[1]);
  if (Factor.is(Op::Symbol))
    return Dag.scale(Matrix, Read.scalarOf(Factor->Number));
  if (Factor.isWhole(-1))
    return Dag.negate(Matrix);
  // 0 * x is 0 only for a finite x.
  if (!Factor.is(Op::Constant) || Factor.isWhole(0))
    return NoNode;
  auto Whole = int64_t(Factor->Number);
  auto Known = find_if(Problem.Scalars, [&](SitedDag::Scalar Each) {
    return Each.Whole == Whole;
  });
  unsigned Input = Known - Problem.Scalars.begin();
  if (Known == Problem.Scalars.end())
    Problem.Scalars.push_back({SiteTree::Root, Whole});
  return Dag.scale(Matrix, Input);
}

NodeId Selector::add(Op Kind, NodeId Left, NodeId Right) {
  if (Left == NoNode || Right == NoNode)
    return NoNode;
  if (Dag.isFlipped(Left) && Dag.isFlipped(Right))
    return Dag.transpose(add(Kind, Dag[Left].Left, Dag[Right].Left));
  return Kind == Op::Add ? Dag.sum(Left, Right) : Dag.difference(Left, Right);
}

NodeId Selector::product(const Expr &Sum, const Range &Row,
                         const Range &Column) {
  const Expr &Step = Sum[1];
  if (Sum->Ranges.size() != 1 || !Step.is(Op::Add) ||
      !Step[0].is(Op::Partial) || !Step[1].is(Op::Multiply))
    return NoNode;
  const Range &Inner = Sum->Ranges.front();
  bool IsSwapped = Step[1][1]->FreeIndices[Row.Index];
  NodeId Left = matrix(Step[1][IsSwapped], Row, Inner),
         Right = matrix(Step[1][!IsSwapped], Inner, Column);
  if (Left == NoNode || Right == NoNode)
    return NoNode;
  ProductShape Shape{Dag[Left].Rows, Dag[Left].Columns, Dag[Right].Columns,
                     Dag.isFlipped(Left), Dag.isFlipped(Right)};
  if (!Shape.isComputedFlipped())
    return Dag.product(Left, Right);
  NodeId NewLeft = Dag.transpose(Right);
  return Dag.transpose(Dag.product(NewLeft, Dag.transpose(Left)));
}

NodeId Selector::matrix(const Expr &Value, const Range &Row,
                        const Range &Column) {
  auto Operand = [&](unsigned Position) {
    return matrix(Value[Position], Row, Column);
  };
  switch (Value->Kind) {
  case Op::Load: {
    AtomId Tensor = Value->Place.Buffer;
    NodeId Id =
        Defined.contains(Tensor) ? Defined[Tensor] : Read.nodeOf(Tensor);
    if (Id == NoNode ||
        Value->Place == elementOf(Tensor, Row.Index, Column.Index))
      return Id;
    return Value->Place == elementOf(Tensor, Column.Index, Row.Index)
               ? Dag.transpose(Id)
               : NoNode;
  }
  case Op::Add:
  case Op::Subtract: {
    NodeId Left = Operand(0);
    return add(Value->Kind, Left, Operand(1));
  }
  case Op::Negate:
    return scale(Operand(0), Expr::whole(-1, Number));
  case Op::Multiply:
    return Value[0]->FreeIndices.none() ? scale(Operand(1), Value[0]) : NoNode;
  case Op::Sum: {
    if (Value[0].isWhole(0))
      return product(Value, Row, Column);
    NodeId Start = Operand(0);
    return add(Op::Add, Start, product(Value, Row, Column));
  }
  case Op::IfZero: {
    Polynomial Gap =
        Polynomial::atom(Row.Index) - Polynomial::atom(Column.Index);
    const Polynomial &Tested = Value->Place.Address;
    if ((Tested != Gap && Tested != -Gap) || Row.End != Column.End ||
        !Value[1].isWhole(0))
      return NoNode;
    return scale(identity(uint32_t(Row.End.constantTerm())), Value[0]);
  }
  default:
    return NoNode;
  }
}

std::optional<std::vector<NodeId>>
chainfold::selectNodes(SitedDag &Problem, const DagStatements &Read,
                       const Graph &Planned, ArrayRef<AtomId> Wanted) {
  Selector Select{Problem, Problem.Dag, Read};
  for (const Statement &S : Planned.Statements) {
    AtomId Tensor = S.Output.Buffer;
    // An identity that the program has stays its leaf.
    if (Tensor >= Read.Does.NextTensor ||
        Problem.Dag[Read.nodeOf(Tensor)].Kind != NodeKind::Leaf) {
      NodeId Id = S.Ranges.size() == 2
                      ? Select.matrix(S.Value, S.Ranges[0], S.Ranges[1])
                      : NoNode;
      Select.Defined[Tensor] = Id;
    }
  }
  std::vector<NodeId> Results;
  for (AtomId Tensor : Wanted)
    Results.push_back(Select.Defined.at(Tensor));
  return is_contained(Results, NoNode) ? std::nullopt : std::optional(Results);
}
