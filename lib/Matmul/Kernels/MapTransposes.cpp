//===- MapTransposes.cpp - Blocks of transposed tiles ---------------------===//
//
// Where the innermost dimensions are short, several that are adjacent in the
// output count as one side of the transpose, and several that are adjacent in
// the input as the other. The other array's rows then lie at irregular offsets,
// which a table holds.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/MapLoops.h"
#include <set>

using namespace llvm;
using namespace chainfold;

/// In cells. A block's rows are long enough for the hardware to prefetch them,
/// and its columns stay in the first cache.
static constexpr int64_t BlockSide = 256, MaxTileSide = 32;
/// Wide cells make shorter rows, so that a block fits the second cache.
static constexpr unsigned MaxBlockRowBytes = 1024;
static constexpr unsigned MaxJoinedRanges = 3;
/// A side of this many cells gains nothing by being longer.
static constexpr Integer LongSide = 64;

namespace {
/// One side of a transpose.
struct Side {
  AtomId Index;
  Polynomial Extent;
  /// The ranges that it stands for, the innermost first, each as its extent and
  /// its stride in the array that crosses them.
  SmallVector<std::pair<Polynomial, Polynomial>, MaxJoinedRanges> Joined;
  /// The cells of the largest tile, and of a block.
  int64_t Tile = 1, Block = BlockSide;

  /// The current block, and the table for it.
  Value *Begin = nullptr, *Length = nullptr;
  OffsetTable Table = {};
  /// Variables with the offset of the next entry, and its index in each range.
  SmallVector<Value *, MaxJoinedRanges> Odometer = {};
};

class TransposeWriter {
public:
  TransposeWriter(MapShape Given, unsigned Lanes, const KernelTarget &Target,
                  Emitter &Emit);
  void write();

private:
  bool extend(Side &Own, const Access &Adjacent, const Access &Crossing);
  void joinRanges(uint64_t StackBytes);
  std::set<int64_t> blockLengths(const Side &Of) const;
  void forEachBlock(Side &Of, function_ref<void()> Body);
  void fillTable(const Side &Of);
  void forEachTile(const Side &Of, int64_t Cells, function_ref<void()> Body);

  void writeBlock(ArrayRef<Range> Batch);

  MapShape Shape;
  Emitter &Emit;
  IRBuilderBase &Builder;
  Side Along, Across;
  /// The cells of each kind of tile, along and across, the best first.
  SmallVector<std::pair<unsigned, unsigned>> Tiles;
};
} // namespace

TransposeWriter::TransposeWriter(MapShape Given, unsigned Lanes,
                                 const KernelTarget &Target, Emitter &Emit)
    : Shape(std::move(Given)), Emit(Emit), Builder(Emit.Builder) {
  auto SideOf = [&](AtomId Index, const Access &Crossing) {
    const Polynomial &Extent = Shape.rangeOf(Index).End;
    return Side{Index, Extent, {{Extent, Crossing.stride(Index)}}};
  };
  Along = SideOf(Shape.Along, *Shape.Source);
  Across = SideOf(*Shape.Across, Shape.S.Output);
  Along.Tile = std::min<int64_t>(Lanes, MaxTileSide);
  Along.Block = std::min<int64_t>(BlockSide, MaxBlockRowBytes / Shape.Widest);
  Across.Tile = std::min<int64_t>(Along.Tile, std::max(8U, 16 / Shape.Widest));

  // Where the sizes are constants, only the tiles that they need are written.
  bool IsKnown = Along.Extent.asConstant() && Across.Extent.asConstant();
  for (unsigned Width = Along.Tile; Width; Width /= 2)
    for (unsigned Height = std::min<unsigned>(Width, Across.Tile); Height;
         Height /= 2) {
      bool IsWidest = Width == Along.Tile,
           IsHighest = Height == std::min<int64_t>(Width, Across.Tile);
      if (Target.IsCompact ? (IsWidest && IsHighest) || Width == 1
                           : IsHighest || (Height > 1 && (IsWidest || IsKnown ||
                                                          Height == 4)))
        Tiles.push_back({Width, Height});
    }
  bool IsTabular = Shape.HasVectors && Shape.IsIdempotent &&
                   !Shape.S.Output.Row &&
                   !Shape.S.Value.contains([](const Expr &Part) {
                     return Part.is(Op::Position) || Part->Place.Row;
                   });
  if (IsTabular && !Target.IsCompact &&
      Target.StackBytes >= 8 * 8 * MaxTileSide)
    joinRanges(Target.StackBytes);
}

/// Adds to \p Own the range that continues it in \p Adjacent.
bool TransposeWriter::extend(Side &Own, const Access &Adjacent,
                             const Access &Crossing) {
  if (Own.Joined.size() == MaxJoinedRanges ||
      Own.Extent.asConstant().value_or(0) >= LongSide)
    return false;
  Statement &S = Shape.S;
  auto Continues = [&](const Access &Place, AtomId Index) {
    return Place.stride(Index) == Place.stride(Own.Index) * Own.Extent;
  };
  auto Next = find_if(S.Ranges, [&](const Range &Each) {
    return Each.Index != Along.Index && Each.Index != Across.Index &&
           Continues(Adjacent, Each.Index);
  });
  if (Next == S.Ranges.end() || (Own.Extent * Next->End).isTooLarge())
    return false;
  AtomId Index = Next->Index;
  Polynomial First = Crossing.stride(Own.Index),
             Stride = Crossing.stride(Index);
  auto Crosses = [&](const Access &Place) {
    return Place.stride(Own.Index) == First && Place.stride(Index) == Stride;
  };
  Polynomial Marker = Polynomial::atom(Own.Table.Marker);
  auto Fits = [&](const Access &Place) {
    return Crosses(Place) ||
           (Continues(Place, Index) && Place.stride(Own.Index) != Marker);
  };
  if (!Fits(S.Output) ||
      S.Value.contains([&](const Expr &Part) { return !Fits(Part->Place); }))
    return false;

  auto Join = [&](Access &Place) {
    bool IsTabled = Crosses(Place);
    Place.Address = Place.Address.divide(Polynomial::atom(Index)).second;
    if (IsTabled)
      Place.Address = Place.Address.divide(Polynomial::atom(Own.Index)).second +
                      Marker * Polynomial::atom(Own.Index);
  };
  Join(S.Output);
  Join(*Shape.Source);
  S.Value = S.Value.transform([&](const Expr &Part) {
    Access Place = Part->Place;
    Join(Place);
    return Part.is(Op::Load) ? Expr::load(Place) : Part;
  });
  Own.Joined.push_back({Next->End, Stride});
  Own.Extent = Own.Extent * Next->End;
  S.Ranges.erase(Next);
  return true;
}

void TransposeWriter::joinRanges(uint64_t StackBytes) {
  AtomId Last = FirstSymbol;
  forEachAtom(Shape.S, [&](AtomId Atom) { Last = std::max(Last, Atom); });
  Along.Table.Marker = Last + 1;
  Across.Table.Marker = Last + 2;
  auto ExtendAlong = [&] {
    return extend(Along, Shape.S.Output, *Shape.Source);
  };
  auto ExtendAcross = [&] {
    return extend(Across, *Shape.Source, Shape.S.Output);
  };
  // The sides take turns, unless one is known to hold fewer tiles.
  auto AlongIsShorter = [&] {
    std::optional<Integer> Cells = Along.Extent.asConstant(),
                           Others = Across.Extent.asConstant();
    return Cells && Others ? *Cells * Across.Tile <= *Others * Along.Tile
                           : Along.Joined.size() <= Across.Joined.size();
  };
  for (bool Grew = true; Grew;)
    Grew = AlongIsShorter() ? ExtendAlong() || ExtendAcross()
                            : ExtendAcross() || ExtendAlong();

  IRBuilder<> Entry(&Builder.GetInsertBlock()->getParent()->front().front());
  for (Side *Each : {&Along, &Across}) {
    if (Each->Joined.size() == 1)
      continue;
    uint64_t Room = StackBytes / 8 /
                    ((Along.Joined.size() > 1) + (Across.Joined.size() > 1));
    Each->Block = std::min<int64_t>(
        Each->Block, alignDown(Room - 2 * MaxTileSide, MaxTileSide));
    Integer Entries =
        std::min<Integer>(Each->Block + Each->Tile,
                          Each->Extent.asConstant().value_or(Unbounded));
    Each->Table.Entries =
        Entry.CreateAlloca(ArrayType::get(Entry.getInt64Ty(), Entries));
    while (Each->Odometer.size() < Each->Joined.size())
      Each->Odometer.push_back(Entry.CreateAlloca(Entry.getInt64Ty()));
  }
}

/// The lengths that forEachBlock may give, up to that of the largest tile.
std::set<int64_t> TransposeWriter::blockLengths(const Side &Of) const {
  std::set<int64_t> Lengths;
  std::optional<Integer> Known = Of.Extent.asConstant();
  for (int64_t Length = Of.Tile; Length; Length /= 2)
    if (!Known ||
        (Length == Of.Tile ? *Known >= Length
                           : (*Known & Length) &&
                                 (!Shape.IsIdempotent || *Known < Length * 2)))
      Lengths.insert(Length);
  return Lengths;
}

/// The last block takes a short rest with it. Where tiles must not overlap,
/// each length is instead a multiple of the tiles that fit in it.
void TransposeWriter::forEachBlock(Side &Of, function_ref<void()> Body) {
  Value *Zero = Builder.getInt64(0), *Extent = Emit.polynomial(Of.Extent),
        *Block = Builder.getInt64(Of.Block);
  for (Value *Variable : Of.Odometer)
    Builder.CreateStore(Zero, Variable);
  auto WriteFrom = [&](Value *Begin) {
    Value *Left = Builder.CreateSub(Extent, Begin);
    if (Shape.IsIdempotent) {
      Of.Length = Builder.CreateSelect(
          Builder.CreateICmpSLT(Left, Builder.getInt64(Of.Block + Of.Tile)),
          Left, Block);
    } else {
      Of.Length = Left;
      for (int64_t Cells = 2; Cells <= Of.Tile; Cells *= 2)
        Of.Length = Builder.CreateSelect(
            Builder.CreateICmpSLT(Left, Builder.getInt64(Cells)), Of.Length,
            Builder.CreateAnd(Left, -Cells));
      Of.Length = createMin(Builder, Of.Length, Block);
    }
    Of.Begin = Of.Table.First = Begin;
    if (Of.Table.Entries)
      fillTable(Of);
    Body();
    return Of.Length;
  };
  Integer Known = Of.Extent.asConstant().value_or(Unbounded);
  if (Known < Of.Block + Of.Tile &&
      (Shape.IsIdempotent || Known % Of.Tile == 0))
    WriteFrom(Zero);
  else
    keepRolled(Emit.strides(Zero, Extent, WriteFrom));
}

void TransposeWriter::fillTable(const Side &Of) {
  Type *Number = Builder.getInt64Ty();
  keepRolled(Emit.steps(Builder.getInt64(0), Of.Length, 1, [&](Value *Entry) {
    Value *Offset = Builder.CreateLoad(Number, Of.Odometer[0]);
    Builder.CreateStore(Offset,
                        Builder.CreateGEP(Number, Of.Table.Entries, Entry));
    Value *Step = Emit.polynomial(Of.Joined[0].second),
          *Carries = Builder.getTrue();
    Value *Back = Builder.getInt64(0);
    for (size_t Digit : seq<size_t>(1, Of.Joined.size())) {
      const auto &[Extent, Stride] = Of.Joined[Digit - 1];
      Value *Steps = Emit.polynomial(Extent - 1);
      Back = Builder.CreateAdd(
          Back, Builder.CreateMul(Steps, Emit.polynomial(Stride)));
      Value *Count =
          Builder.CreateAdd(Builder.CreateLoad(Number, Of.Odometer[Digit]),
                            Builder.CreateZExt(Carries, Number));
      Carries = Builder.CreateICmpEQ(Count, Emit.polynomial(Extent));
      Builder.CreateStore(
          Builder.CreateSelect(Carries, Builder.getInt64(0), Count),
          Of.Odometer[Digit]);
      Step = Builder.CreateSelect(
          Carries,
          Builder.CreateSub(Emit.polynomial(Of.Joined[Digit].second), Back),
          Step);
    }
    Builder.CreateStore(Builder.CreateAdd(Offset, Step), Of.Odometer[0]);
  }));
}

void TransposeWriter::forEachTile(const Side &Of, int64_t Cells,
                                  function_ref<void()> Body) {
  Value *End = Builder.CreateAdd(Of.Begin, Of.Length),
        *Last = Builder.CreateSub(End, Builder.getInt64(Cells));
  bool Overlaps =
      Shape.IsIdempotent && Of.Extent.asConstant().value_or(1) % Cells;
  keepRolled(Emit.steps(Of.Begin, End, Cells, [&](Value *Position) {
    Emit.bind(Of.Index,
              Overlaps ? createMin(Builder, Position, Last) : Position);
    Body();
  }));
}

void TransposeWriter::writeBlock(ArrayRef<Range> Batch) {
  std::set<std::pair<unsigned, unsigned>, std::greater<>> Needed;
  for (int64_t Width : blockLengths(Along))
    for (int64_t Height : blockLengths(Across))
      Needed.insert(*find_if(Tiles, [&](const auto &Tile) {
        return Tile.first <= Width && Tile.second <= Height;
      }));
  auto Choices = to_vector(Needed);
  SmallVector<OffsetTable, 2> Tables;
  for (const Side *Each : {&Along, &Across})
    if (Each->Table.Entries)
      Tables.push_back(Each->Table);

  auto Fits = [&](size_t Choice) {
    Value *IsLong = Builder.CreateICmpSGE(
        Along.Length, Builder.getInt64(Choices[Choice].first));
    return Builder.CreateAnd(
        IsLong, Builder.CreateICmpSGE(
                    Across.Length, Builder.getInt64(Choices[Choice].second)));
  };
  firstOf(
      Choices.size(), Fits,
      [&](size_t Choice) {
        unsigned Width = Choices[Choice].first, Height = Choices[Choice].second;
        auto Tile = [&] {
          storeTile(computeTile(Shape,
                                {{Along.Index, Width}, {Across.Index, Height}},
                                false, Tables, Emit),
                    Builder);
        };
        rolledLoops(
            Batch,
            [&] {
              // Stores should stream, but a short side makes a poor inner loop.
              if (Width < Along.Tile &&
                  Height == std::min<int64_t>(Width, Across.Tile))
                forEachTile(Along, Width,
                            [&] { forEachTile(Across, Height, Tile); });
              else
                forEachTile(Across, Height,
                            [&] { forEachTile(Along, Width, Tile); });
            },
            Emit);
      },
      Emit);
}

void TransposeWriter::write() {
  RangeList Ranges = Shape.outerRanges({Along.Index, Across.Index});
  ArrayRef<Range> Outer = Ranges;
  auto ForEachBlock = [&](function_ref<void()> Body) {
    forEachBlock(Along, [&] { forEachBlock(Across, Body); });
  };
  // The innermost of the other ranges runs within a block, so that small ones
  // share the choice of a tile. All do so if a block has tables to pay for.
  ArrayRef<Range> Batch = Outer.take_back(1);
  Outer = Outer.drop_back(Batch.size());
  if (Along.Table.Entries || Across.Table.Entries)
    ForEachBlock([&] { rolledLoops(Outer, [&] { writeBlock(Batch); }, Emit); });
  else
    rolledLoops(Outer, [&] { ForEachBlock([&] { writeBlock(Batch); }); }, Emit);
}

void chainfold::writeTransposed(MapShape Shape, unsigned Lanes,
                                const KernelTarget &Target, Emitter &Emit) {
  TransposeWriter(std::move(Shape), Lanes, Target, Emit).write();
}
