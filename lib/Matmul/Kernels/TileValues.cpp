//===- TileValues.cpp - Expressions on a tile -----------------------------===//

#include "chainfold/Matmul/Kernels/TileValues.h"
#include "chainfold/Matmul/Kernels/Sums.h"

using namespace llvm;
using namespace chainfold;

static Carried vectorsOf(ArrayRef<Piece> Parts) {
  Carried Vectors;
  for (const Piece &Part : Parts)
    Vectors.push_back(Part.Vector);
  return Vectors;
}

size_t TileValues::findResults(const Expr &Node) {
  for (auto [Position, Entry] : enumerate(Known))
    if (Entry.first == Node)
      return Position;
  Known.emplace_back(Node, Results());
  return Known.size() - 1;
}

CellList TileValues::project(const IndexSet &Indices, CellList Cells) const {
  for (Axis Along : AllAxes)
    if (!At.Axes[Along].isIn(Indices))
      for (Cell &Lane : Cells)
        Lane[Along] = 0;
  return Cells;
}

void TileValues::assume(const Expr &Node, const CellList &Cells,
                        Value *Vector) {
  size_t Entry = findResults(Node);
  Known[Entry].second[project(Node->FreeIndices, Cells)] = Vector;
}

Carried TileValues::evaluate(const Expr &Node, ArrayRef<Piece> Shape) {
  if (Node->UsesPartial)
    return compute(Node, Shape);
  size_t Entry = findResults(Node);
  SmallVector<Value **, 32> Places;
  Pieces Missing;
  SmallVector<Value **, 32> Unfilled;
  for (const Piece &Part : Shape) {
    CellList Key = project(Node->FreeIndices, Part.Cells);
    auto [Place, IsNew] = Known[Entry].second.try_emplace(Key, nullptr);
    Places.push_back(&Place->second);
    if (!IsNew)
      continue;
    // A sum needs the cells that its accumulators have.
    Missing.push_back({Node.contains(Op::Sum) ? Part.Cells : Key});
    Unfilled.push_back(Places.back());
  }
  if (!Missing.empty())
    for (auto [Place, Vector] : zip(Unfilled, compute(Node, Missing)))
      *Place = Vector;
  return Carried(make_pointee_range(Places));
}

/// Lanes that repeat are loaded once and broadcast.
Carried TileValues::load(const Access &Place, ArrayRef<Piece> Shape) {
  Pieces Periods;
  for (const Piece &Part : Shape) {
    ArrayRef<Cell> Cells = Part.Cells;
    while (Cells.size() > 1 && Cells.take_front(Cells.size() / 2) ==
                                   Cells.drop_front(Cells.size() / 2))
      Cells = Cells.take_front(Cells.size() / 2);
    Periods.push_back({CellList(Cells)});
  }
  auto Memory = find_if(
      Memories, [&](const Storage &Each) { return Each.place() == Place; });
  (Memory == Memories.end() ? Memories.emplace_back(At, Place) : *Memory)
      .load(Periods);
  Carried Vectors;
  for (auto [Part, Period] : zip(Shape, Periods)) {
    SmallVector<int, 16> Lanes;
    for (size_t Lane : seq(Part.Cells.size()))
      Lanes.push_back(int(Lane % Period.Cells.size()));
    Vectors.push_back(shuffleLanes(Builder, Period.Vector, Lanes));
  }
  return Vectors;
}

/// Computes each lane as a scalar.
Value *TileValues::computeLanes(const Expr &Node, const Piece &Part) {
  SmallVector<Value *, 16> Lanes;
  Cell Previous;
  for (Cell Lane : Part.Cells) {
    if (!Lane.exists() || Lane == Previous) {
      Lanes.push_back(Lanes.back());
      continue;
    }
    Previous = Lane;
    if (Node->FreeIndices.any())
      At.bind(Lane);
    Lanes.push_back(At.Context.Emit.element(Node));
  }
  return mapParts(Builder, Lanes, [&](ArrayRef<Value *> Parts) {
    Value *Vector = Builder.CreateVectorSplat(Parts.size(), Parts.front());
    for (size_t Lane : seq<size_t>(1, Parts.size()))
      if (Lanes[Lane] != Lanes.front())
        Vector = Builder.CreateInsertElement(Vector, Parts[Lane], Lane);
    return Vector;
  });
}

/// Branches once for each run of pieces that have the same test.
Carried TileValues::choose(const Expr &Node, ArrayRef<Piece> Shape) {
  for (const Expr &Sum : findSums(Node))
    if (!Sum->UsesPartial && alwaysEvaluates(Node, Sum))
      evaluate(Sum, Shape);

  auto Tested = [&](const Piece &Part) {
    CellList Cells = project(indicesOf(Node->Place.Address), Part.Cells);
    Cells.erase(llvm::unique(Cells), Cells.end());
    return Cells;
  };
  Carried Vectors;
  while (!Shape.empty()) {
    CellList Where = Tested(Shape.front());
    if (Where.size() > 1) {
      Vectors.push_back(computeLanes(Node, Shape.front()));
      Shape = Shape.drop_front();
      continue;
    }
    ArrayRef<Piece> Run = Shape.take_while(
        [&](const Piece &Part) { return Tested(Part) == Where; });
    Shape = Shape.drop_front(Run.size());
    At.bind(Where.front());
    Value *Number = At.Context.Emit.polynomial(Node->Place.Address);
    // Each arm forgets what it has computed.
    auto Arm = [&](unsigned Side) {
      return [&, Side](Carried &Results) {
        Results = TileValues(*this).evaluate(Node[Side], Run);
      };
    };
    Carried Results;
    writeBranch(Builder,
                Node.is(Op::IfZero) ? Builder.CreateIsNull(Number)
                                    : Builder.CreateIsNotNeg(Number),
                Results, Arm(0), Arm(1));
    append_range(Vectors, Results);
  }
  return Vectors;
}

/// Writes a sum with a product as multiply-adds, if that is permitted. The
/// backend would do so only where it still finds them together.
Carried TileValues::fuse(const Expr &Node, ArrayRef<Piece> Shape) {
  Permission Permits = At.Context.Permits;
  bool IsComplex = Node->Type.IsComplex, Subtracts = Node.is(Op::Subtract);
  if (!Node->Type.IsFloat || !Permits.Fuse || (IsComplex && !Permits.Regroup))
    return {};
  Expr Product, Addend;
  if (Node.is(Op::MultiplyAdd))
    std::tie(Product, Addend) = std::pair(Node, Node[2]);
  else if ((Node.is(Op::Add) || Subtracts) && Node[1].is(Op::Multiply))
    std::tie(Product, Addend) = std::pair(Node[1], Node[0]);
  else if (Node.is(Op::Add) && Node[0].is(Op::Multiply))
    std::tie(Product, Addend) = std::pair(Node[0], Node[1]);
  else
    return {};

  auto Add = [&](Value *X, Value *Y, Value *Sum, bool Negates) {
    return Builder.CreateIntrinsic(
        Intrinsic::fmuladd, X->getType(),
        {Negates ? Builder.CreateFNeg(X) : X, Y, Sum});
  };
  Carried Lefts = evaluate(Product[0], Shape);
  Carried Rights = evaluate(Product[1], Shape), Sums = evaluate(Addend, Shape);
  for (auto [X, Y, Sum] : zip(Lefts, Rights, Sums)) {
    if (!IsComplex) {
      Sum = Add(X, Y, Sum, Subtracts);
      continue;
    }
    // (a + bi)(c + di) = (ac - bd) + (ad + bc)i
    SmallVector<Value *, 6> Parts;
    for (Value *Number : {X, Y, Sum})
      for (unsigned Part : {0, 1})
        Parts.push_back(Builder.CreateExtractValue(Number, Part));
    Value *A = Parts[0], *B = Parts[1], *C = Parts[2], *D = Parts[3];
    Value *Real = Add(A, C, Parts[4], Subtracts);
    Value *Imaginary = Add(B, C, Parts[5], Subtracts);
    Real = Add(B, D, Real, !Subtracts);
    Sum = createComplex(Builder, Real, Add(A, D, Imaginary, Subtracts));
  }
  return Sums;
}

Carried TileValues::compute(const Expr &Node, ArrayRef<Piece> Shape) {
  Carried Vectors;
  bool IsScalar = !Node->UsesPartial && !Node.contains(Op::Sum) &&
                  none_of(At.Axes, [&](const TileAxis &Each) {
                    return Each.isIn(Node->FreeIndices);
                  });
  if (IsScalar || Node.is(Op::Position)) {
    for (const Piece &Part : Shape)
      Vectors.push_back(computeLanes(Node, Part));
    return Vectors;
  }
  if (Node.is(Op::Partial))
    return vectorsOf(Shape);
  if (Node.is(Op::Load))
    return load(Node->Place, Shape);
  if (Node.is(Op::Sum))
    return writeSum(At, *this, Node, Shape);
  if (isChoice(Node))
    return choose(Node, Shape);
  if (Vectors = fuse(Node, Shape); !Vectors.empty())
    return Vectors;

  SmallVector<Carried, 3> Operands;
  for (const Expr &Operand : Node->Operands)
    Operands.push_back(evaluate(Operand, Shape));
  for (size_t Position : seq(Shape.size())) {
    SmallVector<Value *, 3> Here;
    for (const Carried &Operand : Operands)
      Here.push_back(Operand[Position]);
    Vectors.push_back(At.Context.Emit.operation(Node, Here));
  }
  return Vectors;
}
