//===- TileLoops.cpp - Cover a result with tiles --------------------------===//

#include "chainfold/Matmul/Kernels/TileLoops.h"
#include "chainfold/Matmul/Kernels/Sums.h"
#include "chainfold/Matmul/Kernels/TileValues.h"

using namespace llvm;
using namespace chainfold;

/// Bands of up to this many vectors come in every size.
static constexpr unsigned MaxExactVectors = 4;
/// This many sums keep the multipliers busy.
static constexpr unsigned BusySums = 8;

namespace {

class TileLoops {
public:
  TileLoops(KernelContext &Context, const TiledStatement &Does)
      : Context(Context), Builder(Context.Builder), Does(Does),
        Lanes(Does.Tiles.Vector.Rows) {}

  void write(BandWrapper Wrap);
  void writeOneBand() {
    auto All = [&](AtomId Index, AtomId Other) {
      return Does.Elements.eliminate(Other).solve(Index, Context.Emit);
    };
    IndexRun Rows = All(Does.Row, Does.Column);
    writeBand(Rows, All(Does.Column, Does.Row), listBandSizes());
  }

private:
  SmallVector<unsigned, 4> listBandSizes() const;
  bool needsWholeVectorBand() const;
  void forEachBand(IndexRun Rows, function_ref<void(IndexRun)> Body);
  void writeBand(IndexRun Rows, IndexRun Columns, ArrayRef<unsigned> Sizes);
  void writeColumns(const TileAxis &Rows, IndexRun Columns);
  void writeTile(const TileAxis &Rows, const TileAxis &Columns);
  void writeTrapezoid(IndexRun Rows);
  Value *number(int64_t Value) const { return Builder.getInt64(Value); }

  KernelContext &Context;
  IRBuilderBase &Builder;
  const TiledStatement &Does;
  /// The rows in a vector.
  unsigned Lanes;
};

} // namespace

/// Values that pass through a branch, or that are shuffled as they are loaded,
/// would not fit in the registers beside all the sums.
static bool needsManyRegisters(const Expr &Value) {
  if (Value.is(Op::Sum) ||
      (isChoice(Value) && (Value[0].is(Op::Sum) || Value[1].is(Op::Sum))))
    return false;
  if (isChoice(Value))
    return Value.contains(Op::Load);
  return (Value.is(Op::Load) && Value->Type.IsComplex) ||
         any_of(Value->Operands, needsManyRegisters);
}

void TileLoops::writeTile(const TileAxis &Rows, const TileAxis &Columns) {
  Tile At{Context, Does, {Rows, Columns, TileAxis()}};
  Storage Output(At, Does.Output);
  Pieces Shape = At.layOut();
  Carried None;
  if (At.mayPrefetch())
    writeBranch(Builder, Does.IsLarge, None, [&](Carried &) {
      Storage Lines(At, Does.Output);
      for (unsigned Column : seq(Columns.Size))
        for (unsigned Row = 0; Row < Rows.Size;
             Row += LineBytes / Does.Output.Type.bytes())
          Lines.prefetch({int(Row), int(Column)}, 0);
    });
  // What follows the sums is computed in the output's layout, unless that takes
  // the vectors apart.
  bool Suits = Output.suits(Shape);
  if (!Suits)
    if (Pieces Cover = Output.cover(Shape);
        Does.Tiles.Vector.Columns > 1 || Cover.size() <= 4 * Shape.size())
      Shape = std::move(Cover);

  // Columns that repeat no element can be finished one by one.
  TileValues Values(At);
  ExprList Sums = findSums(Does.Value);
  size_t Chunk = Shape.size();
  if (Suits && !Columns.End && !Does.Tiles.Packs &&
      needsManyRegisters(Does.Value) && all_of(Sums, [&](const Expr &Sum) {
        return alwaysEvaluates(Does.Value, Sum);
      })) {
    for (const Expr &Sum : Sums)
      Values.evaluate(Sum, Shape);
    Chunk /= Columns.Size;
  }
  for (size_t First = 0; First < Shape.size(); First += Chunk) {
    auto Some = MutableArrayRef(Shape).slice(First, Chunk);
    for (auto [Part, Vector] : zip(Some, Values.evaluate(Does.Value, Some)))
      Part.Vector = Vector;
    Output.store(Some);
  }
}

void TileLoops::writeColumns(const TileAxis &Rows, IndexRun Columns) {
  const Tiling &Tiles = Does.Tiles;
  auto From = [&](Value *Start, unsigned Size) {
    return TileAxis{Does.Column, createOffset(Builder, Columns.First, Start),
                    Size};
  };
  // One narrow tile serves for every remainder: it repeats the last column.
  unsigned Vectors = divideCeil(Rows.Size, Lanes), Wide = Tiles.Columns,
           Narrow = 1;
  bool IsFixed = isa<Constant>(Columns.Count);
  if (Tiles.Vector.Columns == 1 && Lanes > 1 && Wide > 1 && !IsFixed &&
      !Tiles.Packs && Does.Value.contains(Op::Sum)) {
    // A narrower band has registers for more columns.
    unsigned Busy = divideCeil(BusySums, Vectors);
    Wide = std::max(Wide, std::min(Busy, Tiles.Vectors * Wide / Vectors));
    Narrow = Does.IsCompact ? Tiles.Columns : std::min(Wide / 2, Busy);
  }
  Carried None;
  Value *Done = number(0);
  if (!Does.IsCompact || Narrow == 1)
    Done = writeBlocks(Builder, Columns.Count, Wide, None,
                       [&](Value *Start, unsigned Size, Carried &) {
                         writeTile(Rows, From(Start, Size));
                       });
  if (IsFixed || Tiles.Columns == 1)
    return;
  auto WriteNarrow = [&](Value *Start, Carried &) {
    TileAxis Last = From(Start, Narrow);
    if (Narrow > 1)
      Last.End = createMin(Builder, Builder.CreateNSWSub(Columns.Count, Start),
                           number(Narrow));
    writeTile(Rows, Last);
  };
  writeLoop(Builder, Done, Columns.Count, None, WriteNarrow, Narrow);
}

/// In vectors, decreasing to 1.
SmallVector<unsigned, 4> TileLoops::listBandSizes() const {
  SmallVector<unsigned, 4> Sizes{Does.Tiles.Vectors};
  for (unsigned Last; (Last = Sizes.back()) > 1;)
    Sizes.push_back(Does.Tiles.Vectors > MaxExactVectors ? Last / 2
                    : Lanes == 1                         ? 1
                                                         : Last - 1);
  return Sizes;
}

/// Whether bands of one vector are the rule, and would be slow if they allowed
/// for padding.
bool TileLoops::needsWholeVectorBand() const {
  if (Does.Tiles.Vectors > 1 || Does.IsCompact)
    return false;
  if (Does.Tiles.Columns > 1 &&
      (!Context.Unit.HasMaskRegisters || Does.findPadded(Does.Output.Buffer)))
    return true;
  return Does.Value.contains([&](const Expr &Part) {
    return Part.is(Op::Load) && Part->FreeIndices[Does.Row] &&
           Part->Place.indices() != Does.Output.indices() &&
           Part->Place.stride(Does.Row).asConstant().value_or(0) != 0;
  });
}

/// The band has more rows than one vector less than one of \p Sizes holds.
void TileLoops::writeBand(IndexRun Rows, IndexRun Columns,
                          ArrayRef<unsigned> Sizes) {
  TileAxis Band{Does.Row, Rows.First, Sizes.front() * Lanes};
  if (std::optional<int64_t> Count = getConstant(Rows.Count)) {
    Band.Size = *Count;
    return writeColumns(Band, Columns);
  }
  Carried None;
  auto WriteWhole = [&](Carried &) { writeColumns(Band, Columns); };
  if (Sizes.size() > 1) {
    if (Lanes > 1) {
      Band.Moved = Band.Size - Lanes;
      Band.Shift = Builder.CreateNSWSub(number(Band.Size), Rows.Count);
    }
    return writeBranch(
        Builder, Builder.CreateICmpSGT(Rows.Count, number(Band.Size - Lanes)),
        None, WriteWhole,
        [&](Carried &) { writeBand(Rows, Columns, Sizes.drop_front()); });
  }
  Value *IsWhole = Lanes > 1 && needsWholeVectorBand()
                       ? Builder.CreateICmpEQ(Rows.Count, number(Lanes))
                       : Builder.getInt1(Lanes == 1);
  writeBranch(Builder, IsWhole, None, WriteWhole, [&](Carried &) {
    Band.End = Rows.Count;
    writeColumns(Band, Columns);
  });
}

void TileLoops::forEachBand(IndexRun Rows, function_ref<void(IndexRun)> Body) {
  Carried None;
  SmallVector<unsigned, 4> Sizes = listBandSizes();
  // Bands of single rows need no masks, so each size can follow the larger.
  if (isa<Constant>(Rows.Count) ||
      (Lanes == 1 && !Does.Elements.ties(Does.Row, Does.Column))) {
    Sizes.front() = Does.Tiles.rows();
    writeBlocks(Builder, Rows.Count, Sizes, None,
                [&](Value *Start, unsigned Size, Carried &) {
                  Body(
                      {createOffset(Builder, Rows.First, Start), number(Size)});
                });
    return;
  }
  auto WriteNext = [&](Carried &Done) {
    Value *Left = Builder.CreateNSWSub(Rows.Count, Done[0]);
    auto Exceeds = [&](unsigned Vectors) {
      return Builder.CreateICmpSGT(Left, number(int64_t(Vectors) * Lanes));
    };
    Value *Most = number(Does.Tiles.rows());
    if (Sizes.size() < Sizes.front()) {
      Most = number(Lanes);
      for (unsigned Size : reverse(drop_end(Sizes)))
        Most = Builder.CreateSelect(Exceeds(Size - 1),
                                    number(int64_t(Size) * Lanes), Most);
    } else if (Sizes.front() > 2) {
      // A single vector is slow, so the last two bands share what is left.
      Value *LeavesOne =
          Builder.CreateXor(Exceeds(Sizes.front()), Exceeds(Sizes.front() + 1));
      Most = Builder.CreateSelect(LeavesOne, number(Does.Tiles.rows() - Lanes),
                                  Most);
    }
    Value *Count = createMin(Builder, Left, Most);
    Body({createOffset(Builder, Rows.First, Done[0]), Count});
    Done[0] = Builder.CreateNSWAdd(Done[0], Count);
    return Builder.CreateICmpSLT(Done[0], Rows.Count);
  };
  writeBranch(Builder, Builder.CreateICmpSGT(Rows.Count, number(0)), None,
              [&](Carried &) {
                Carried Done{number(0)};
                writeDoWhile(Builder, Done, WriteNext);
              });
}

/// The columns that have all of a band's rows go in tiles, and those that cross
/// a diagonal one by one.
void TileLoops::writeTrapezoid(IndexRun Rows) {
  Emitter &Emit = Context.Emit;
  Range Band = Context.addRange(Does.Row, Rows);
  Domain Bounds = Does.Elements.about(Does.Column);
  IndexRun Whole = Bounds.forAll(Band).solve(Does.Column, Emit);
  IndexRun Touched = Bounds.forAny(Band).solve(Does.Column, Emit);
  Whole.Count = createMax(Builder, Whole.Count, number(0));
  writeBand(Rows, Whole, listBandSizes());

  Value *End = Builder.CreateAdd(Touched.First,
                                 Builder.CreateSub(Touched.Count, Whole.Count));
  Domain InBand = Does.Elements.about(Does.Row);
  InBand.add(Band);
  Carried None;
  writeLoop(Builder, Touched.First, End, None, [&](Value *Column, Carried &) {
    Column =
        Builder.CreateSelect(Builder.CreateICmpSLT(Column, Whole.First), Column,
                             Builder.CreateAdd(Column, Whole.Count));
    Emit.bind(Does.Column, Column);
    forEachBand(InBand.solve(Does.Row, Emit), [&](IndexRun Some) {
      writeBand(Some, {Column, number(1)}, listBandSizes());
    });
  });
}

void TileLoops::write(BandWrapper Wrap) {
  Emitter &Emit = Context.Emit;
  IndexRun AllRows = Does.Elements.eliminate(Does.Column).solve(Does.Row, Emit);
  forEachBand(AllRows, [&](IndexRun Rows) {
    auto WriteTiles = [&] {
      if (Does.Elements.ties(Does.Row, Does.Column))
        return writeTrapezoid(Rows);
      writeBand(Rows, Does.Elements.about(Does.Column).solve(Does.Column, Emit),
                listBandSizes());
    };
    if (Wrap)
      Wrap(Rows, WriteTiles);
    else
      WriteTiles();
  });
}

void chainfold::writeTiles(KernelContext &Context, const TiledStatement &Does,
                           BandWrapper Wrap) {
  TileLoops(Context, Does).write(Wrap);
}

void chainfold::writeOneBand(KernelContext &Context,
                             const TiledStatement &Does) {
  TileLoops(Context, Does).writeOneBand();
}
