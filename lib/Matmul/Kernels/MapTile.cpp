//===- MapTile.cpp - A few instances of a statement in registers ----------===//
//
// Each access reaches a tile's elements in runs that are adjacent in memory. A
// run is one vector. The runs of each read are shuffled into the form of the
// output's, and the arithmetic is done there. That covers transposes,
// reversals, broadcasts and interleaving, and no lane is padding.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/MapTile.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/VectorUtils.h"
#include <numeric>

using namespace llvm;
using namespace chainfold;

/// Shuffles within this many bytes are the cheapest on every target.
static constexpr unsigned BlockBytes = 16;
/// Of the rows that are addressed from one pointer.
static constexpr unsigned RowsPerBase = 4;

namespace {
/// The steps from the tile's corner, for each side.
using Point = SmallVector<unsigned, 4>;
using Vectors = SmallVector<Value *, 16>;

/// The point P lies in run dot(P, RunSteps), at FirstCell + dot(P, CellSteps).
struct Runs {
  SmallVector<int, 4> RunSteps, CellSteps;
  int FirstCell = 0, Length = 1, Count = 1;

  int runOf(const Point &P) const {
    return std::inner_product(P.begin(), P.end(), RunSteps.begin(), 0);
  }
  int cellOf(const Point &P) const {
    return std::inner_product(P.begin(), P.end(), CellSteps.begin(), FirstCell);
  }
};

class TileWriter {
public:
  TileWriter(const MapShape &Shape, ArrayRef<TileSide> Sides, bool JoinsRows,
             ArrayRef<OffsetTable> Tables, Emitter &Emit);
  TileResult compute();

private:
  Runs runsOf(const Access &Place) const;
  Vectors addresses(const Access &Place, const Runs &Layout);
  /// A cell is several lanes of the type that this returns.
  std::pair<Type *, unsigned> lanesOf(ElementType Of) const;
  Value *shuffle(Value *A, Value *B, ArrayRef<int> Cells, unsigned Lanes);
  Vectors transpose(Vectors Rows, unsigned Columns, ElementType Of);
  Vectors read(const Expr &Leaf);
  Vectors position(const Expr &Node);
  Vectors evaluate(const Expr &Node);

  const MapShape &Shape;
  ArrayRef<TileSide> Sides;
  bool JoinsRows;
  ArrayRef<OffsetTable> Tables;
  Emitter &Emit;
  IRBuilderBase &Builder;
  std::vector<Point> Points;
  Runs Written;
  std::vector<std::pair<Expr, Vectors>> Known;
};
} // namespace

TileWriter::TileWriter(const MapShape &Shape, ArrayRef<TileSide> Sides,
                       bool JoinsRows, ArrayRef<OffsetTable> Tables,
                       Emitter &Emit)
    : Shape(Shape), Sides(Sides), JoinsRows(JoinsRows), Tables(Tables),
      Emit(Emit), Builder(Emit.Builder), Points{Point(Sides.size())},
      Written(runsOf(Shape.S.Output)) {
  for (auto [Side, Each] : enumerate(Sides))
    for (size_t Copied : seq(Points.size() * (Each.Count - 1))) {
      Points.push_back(Points[Copied]);
      ++Points.back()[Side];
    }
}

Runs TileWriter::runsOf(const Access &Place) const {
  Runs Layout{SmallVector<int, 4>(Sides.size()),
              SmallVector<int, 4>(Sides.size())};
  for (size_t Round = JoinsRows ? Sides.size() : 1; Round; --Round)
    for (auto [Side, Each] : enumerate(Sides)) {
      Integer Stride = Place.stride(Each.Index).asConstant().value_or(0);
      if (Layout.CellSteps[Side] ||
          (Place.Row && Place.Row->mentions(Each.Index)) ||
          magnitude(Stride) != Integer(Layout.Length) * Shape.cellBytes(Place))
        continue;
      Layout.CellSteps[Side] = Stride < 0 ? -Layout.Length : Layout.Length;
      Layout.FirstCell += Stride < 0 ? Layout.Length * int(Each.Count - 1) : 0;
      Layout.Length *= int(Each.Count);
      break;
    }
  for (auto [Side, Each] : enumerate(Sides))
    if (!Layout.CellSteps[Side] && Place.indices()[Each.Index])
      Layout.RunSteps[Side] =
          std::exchange(Layout.Count, Layout.Count * Each.Count);
  return Layout;
}

Vectors TileWriter::addresses(const Access &Place, const Runs &Layout) {
  SmallVector<Polynomial, 4> Strides;
  SmallVector<std::pair<unsigned, Value *>, 2> Lookups;
  Access Corner = Place;
  for (auto [Side, Each] : enumerate(Sides)) {
    Strides.push_back(Place.stride(Each.Index));
    for (const OffsetTable &Table : Tables) {
      if (Strides.back() != Polynomial::atom(Table.Marker))
        continue;
      Corner.Address +=
          -std::exchange(Strides.back(), 0) * Polynomial::atom(Each.Index);
      Lookups.push_back(
          {Side, Builder.CreateGEP(Builder.getInt64Ty(), Table.Entries,
                                   Builder.CreateSub(Emit.valueOf(Each.Index),
                                                     Table.First))});
    }
  }
  Value *Base = Place.Row ? nullptr : Emit.address(Corner);
  std::optional<Polynomial> RowStride;
  for (auto [Steps, Stride, Each] : zip(Layout.RunSteps, Strides, Sides))
    if (Steps && int(Each.Count) == Layout.Count && Base &&
        !Stride.asConstant())
      RowStride = Stride;
  Vectors Starts(Layout.Count);
  for (const Point &P : Points) {
    Value *&Start = Starts[Layout.runOf(P)];
    if (Start || Layout.cellOf(P))
      continue;
    // An offset for each row would take more registers than there are.
    if (auto Run = unsigned(Layout.runOf(P)); Run && RowStride) {
      unsigned Back = Run % RowsPerBase ? Run % RowsPerBase : RowsPerBase;
      Start = Builder.CreatePtrAdd(Starts[Run - Back],
                                   Emit.polynomial(*RowStride * Back));
      continue;
    }
    Polynomial Offset;
    Access Moved = Corner;
    for (auto [Steps, Stride, Each] : zip(P, Strides, Sides)) {
      Offset += Stride * Steps;
      if (Place.Row)
        *Moved.Row +=
            Place.Row->divide(Polynomial::atom(Each.Index)).first * Steps;
    }
    Start = Builder.CreatePtrAdd(Base ? Base : Emit.address(Moved),
                                 Emit.polynomial(Offset));
    for (auto [Side, Entries] : Lookups)
      Start = Builder.CreatePtrAdd(
          Start,
          Builder.CreateLoad(Builder.getInt64Ty(),
                             Builder.CreateConstGEP1_32(Builder.getInt64Ty(),
                                                        Entries, P[Side])));
  }
  return Starts;
}

std::pair<Type *, unsigned> TileWriter::lanesOf(ElementType Of) const {
  ElementType Lane{Of.IsFloat, std::min(Of.Bits, 64U)};
  return {typeOf(Lane, Builder.getContext()),
          Of.bytes() / Lane.bytes() * Shape.Cell};
}

Value *TileWriter::shuffle(Value *A, Value *B, ArrayRef<int> Cells,
                           unsigned Lanes) {
  SmallVector<int, 64> Mask;
  narrowShuffleMaskElts(int(Lanes), Cells, Mask);
  return Builder.CreateShuffleVector(A, B ? B : PoisonValue::get(A->getType()),
                                     Mask);
}

/// Both counts are powers of two, and there are no fewer rows than columns. The
/// squares stand side by side, so their rows are joined as they are loaded, and
/// one butterfly transposes them all.
Vectors TileWriter::transpose(Vectors Rows, unsigned Columns, ElementType Of) {
  unsigned Width = Rows.size(), Lanes = lanesOf(Of).second;
  for (unsigned Row : seq(Width > Columns ? Columns : 0)) {
    Vectors Parts;
    for (unsigned Part = Row; Part < Width; Part += Columns)
      Parts.push_back(Rows[Part]);
    Rows[Row] = concatenateVectors(Builder, Parts);
  }
  Rows.resize(Columns);
  auto Mix = [&](Value *A, Value *B,
                 function_ref<unsigned(unsigned)> SourceOf) {
    return shuffle(A, B, to_vector_of<int>(map_range(seq(Width), SourceOf)),
                   Lanes);
  };
  // Zipping the halves of a square, once for each bit of its side, transposes
  // it.
  unsigned Block =
      std::clamp(BlockBytes / (Of.bytes() * Shape.Cell), 1U, Columns);
  for (unsigned Done = 1; Done < Block; Done *= 2) {
    Vectors Old = Rows;
    for (unsigned Row : seq(Columns)) {
      unsigned First = Row / Block * Block + Row % Block / 2;
      Rows[Row] = Mix(Old[First], Old[First + Block / 2], [&](unsigned Cell) {
        return Cell / Block * Block + Row % 2 * Block / 2 + Cell % Block / 2 +
               Cell % 2 * Width;
      });
    }
  }
  // The blocks off the diagonal then change places.
  for (; Block < Columns; Block *= 2) {
    Vectors Old = Rows;
    for (unsigned Row : seq(Columns))
      Rows[Row] = Mix(Old[Row & ~Block], Old[Row | Block], [&](unsigned Cell) {
        return (Cell & ~Block) + (Row & Block) + (Cell & Block ? Width : 0);
      });
  }
  return Rows;
}

/// \p Leaf is a load, or one that is widened, which is best done before
/// shuffles.
Vectors TileWriter::read(const Expr &Leaf) {
  const Access &Place = (Leaf.is(Op::Load) ? Leaf : Leaf[0])->Place;
  Runs Layout = runsOf(Place);
  auto [Lane, Lanes] = lanesOf(Place.Type);
  Vectors Loaded;
  for (Value *Start : addresses(Place, Layout)) {
    Value *Run = Builder.CreateAlignedLoad(
        FixedVectorType::get(Lane, Layout.Length * Lanes), Start, Align());

    Loaded.push_back(Leaf.is(Op::Load) ? Run : Emit.operation(Leaf, Run));
  }

  if (Layout.Count == Written.Length && Layout.Length == Written.Count &&
      Sides.size() == 2 && Layout.Length > 1 && Layout.Length <= Layout.Count &&
      Layout.RunSteps[0] && Written.RunSteps[1] &&
      isPowerOf2_32(Layout.Count * Layout.Length) && !JoinsRows) {
    Vectors Columns = transpose(Loaded, Layout.Length, Leaf->Type);
    if (Layout.FirstCell)
      std::reverse(Columns.begin(), Columns.end());
    return Columns;
  }
  // The targets know these as interleaved accesses.
  std::vector<SmallSetVector<Value *, 4>> Sources(Written.Count);
  std::vector<SmallVector<int>> Masks(Written.Count,
                                      SmallVector<int>(Written.Length));
  for (const Point &P : Points) {
    auto &Used = Sources[Written.runOf(P)];
    Value *Run = Loaded[Layout.runOf(P)];
    Used.insert(Run);
    Masks[Written.runOf(P)][Written.cellOf(P)] =
        int(find(Used, Run) - Used.begin()) * Layout.Length + Layout.cellOf(P);
  }
  Vectors Routed;
  for (auto [Used, Mask] : zip(Sources, Masks))
    Routed.push_back(shuffle(
        Used.size() > 1 ? concatenateVectors(Builder, Used.getArrayRef())
                        : Used[0],
        nullptr, Mask, Lanes));
  return Routed;
}

Vectors TileWriter::position(const Expr &Node) {
  auto *Lane = cast<IntegerType>(typeOf(Node->Type, Builder.getContext()));
  auto Splat = [&](const Polynomial &P) {
    return Builder.CreateVectorSplat(
        Written.Length, Builder.CreateTrunc(Emit.polynomial(P), Lane));
  };
  const Access &Place = Node->Place;
  Vectors Values(Written.Count, Splat(Place.Address));
  for (auto [Side, Each] : enumerate(Sides)) {
    std::vector<SmallVector<Constant *>> Steps(
        Written.Count, SmallVector<Constant *>(Written.Length));
    for (const Point &P : Points)
      Steps[Written.runOf(P)][Written.cellOf(P)] =
          ConstantInt::get(Lane, P[Side] & Lane->getBitMask());
    Value *Stride = Splat(Place.stride(Each.Index));
    for (auto [Total, Counts] : zip(Values, Steps))
      Total = Builder.CreateAdd(
          Total, Builder.CreateMul(Stride, ConstantVector::get(Counts)));
  }
  return Values;
}

/// Complex numbers become a struct of two vectors.
Vectors TileWriter::evaluate(const Expr &Node) {
  for (const auto &[Earlier, Values] : Known)
    if (Earlier == Node)
      return Values;
  auto Join = [&](Value *Real, Value *Imaginary) {
    Expr Part = Expr::whole(0, Node->Type.part());
    return Emit.operation(Expr::apply(Op::Complex, {Part, Part}),
                          {Real, Imaginary});
  };
  Vectors Values;
  if (Node->FreeIndices.none()) {
    Value *Same = Emit.element(Node);
    auto SplatOf = [&](unsigned Part) {
      return Builder.CreateVectorSplat(Written.Length,
                                       Builder.CreateExtractValue(Same, Part));
    };
    Value *Real = Node->Type.IsComplex
                      ? SplatOf(0)
                      : Builder.CreateVectorSplat(Written.Length, Same);
    Values.assign(Written.Count,
                  Node->Type.IsComplex ? Join(Real, SplatOf(1)) : Real);
  } else if (Node.is(Op::Position)) {
    Values = position(Node);
  } else if (Node.is(Op::Load) ||
             (Node.is(Op::Convert) && Node[0].is(Op::Load) &&
              !Node->Type.IsComplex && Node->Type.Bits > Node[0]->Type.Bits &&
              Node->Type.Bits <= 64)) {
    Values = read(Node);
    for (Value *&Run : MutableArrayRef(Values).take_front(
             Node->Type.IsComplex ? Values.size() : 0)) {
      Value *Real =
          shuffle(Run, nullptr, createStrideMask(0, 2, Written.Length), 1);
      Run = Join(Real, shuffle(Run, nullptr,
                               createStrideMask(1, 2, Written.Length), 1));
    }
  } else {
    std::vector<SmallVector<Value *, 3>> Operands(Written.Count);
    for (const Expr &Operand : Node->Operands)
      for (auto [List, Run] : zip(Operands, evaluate(Operand)))
        List.push_back(Run);
    for (ArrayRef<Value *> List : Operands)
      Values.push_back(Emit.operation(Node, List));
  }
  Known.emplace_back(Node, Values);
  return Values;
}

TileResult TileWriter::compute() {
  const Expr &Root = Shape.S.Value;
  bool IsMove = Root.is(Op::Load);
  TileResult Result;
  Vectors Values = IsMove ? read(Root) : evaluate(Root);
  for (auto [Start, Run] : zip(addresses(Shape.S.Output, Written), Values)) {
    if (!IsMove && Root->Type.IsComplex) {
      Value *Real = Builder.CreateExtractValue(Run, 0);
      Run = shuffle(Real, Builder.CreateExtractValue(Run, 1),
                    createInterleaveMask(Written.Length, 2), 1);
    }

    Result.push_back({Start, Run});
  }
  return Result;
}

TileResult chainfold::computeTile(const MapShape &Shape,
                                  ArrayRef<TileSide> Sides, bool JoinsRows,
                                  ArrayRef<OffsetTable> Tables, Emitter &Emit) {
  if (Shape.HasVectors || Shape.Cell > 1)
    return TileWriter(Shape, Sides, JoinsRows, Tables, Emit).compute();
  Value *Element = Emit.element(Shape.S.Value);
  return {{Emit.address(Shape.S.Output), Element}};
}

void chainfold::storeTile(const TileResult &Result, IRBuilderBase &Builder) {
  for (auto [Start, Run] : Result)
    Builder.CreateAlignedStore(Run, Start, Align());
}
