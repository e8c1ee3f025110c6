//===- MapLoops.cpp - The loops around the tiles of a statement -----------===//
//
// A size that is no multiple of a tile needs no loop for its remainder: the
// last tile moves back to overlap the one before. Sizes below a tile get a
// smaller one.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/MapLoops.h"

using namespace llvm;
using namespace chainfold;

/// The rows of a strip whose cache lines should stay until the next is read.
static constexpr int64_t StripRows = 32;

void chainfold::firstOf(size_t Count, function_ref<Value *(size_t)> Test,
                        function_ref<void(size_t)> Body, Emitter &Emit,
                        size_t Next) {
  if (Next + 1 == Count)
    return Body(Next);
  Emit.branch(
      Test(Next), [&] { Body(Next); },
      [&] { firstOf(Count, Test, Body, Emit, Next + 1); });
}

void chainfold::rolledLoops(ArrayRef<Range> Ranges, function_ref<void()> Body,
                            Emitter &Emit) {
  if (Ranges.empty())
    return Body();
  keepRolled(Emit.steps(Emit.Builder.getInt64(0),
                        Emit.polynomial(Ranges.front().End), 1,
                        [&](Value *Index) {
                          Emit.bind(Ranges.front().Index, Index);
                          rolledLoops(Ranges.drop_front(), Body, Emit);
                        }));
}

namespace {
struct StripForm {
  unsigned Width;
  /// Whether it may have more than two tiles.
  bool IsLong;
  unsigned LeastLength;
};
} // namespace

void chainfold::writeStrips(const MapShape &Shape, AtomId Long,
                            ArrayRef<TileSide> Whole, ArrayRef<unsigned> Widths,
                            Emitter &Emit) {
  IRBuilderBase &Builder = Emit.Builder;
  SmallVector<AtomId> Taken{Long};
  SmallVector<TileSide> Sides{{Long, 0}};
  for (const TileSide &Each : Whole) {
    Taken.push_back(Each.Index);
    Sides.push_back(Each);
    Emit.bind(Each.Index, Builder.getInt64(0));
  }
  Value *Length = Emit.polynomial(Shape.rangeOf(Long).End);
  auto WriteStrip = [&](StripForm Form) {
    unsigned Width = Form.Width;
    auto ComputeAt = [&](Value *Position, unsigned Cells) {
      Sides.front().Count = Cells;
      Emit.bind(Long, Position);
      return computeTile(Shape, Sides, true, {}, Emit);
    };
    auto Sweep = [&](Value *Begin, Value *End, unsigned Cells,
                     Value *Limit = nullptr) {
      keepRolled(Emit.steps(Begin, End, Cells, [&](Value *Position) {
        storeTile(
            ComputeAt(Limit ? createMin(Builder, Position, Limit) : Position,
                      Cells),
            Builder);
      }));
    };
    Value *Zero = Builder.getInt64(0),
          *Last = Builder.CreateSub(Length, Builder.getInt64(Width));
    if (Width == 1 && is_contained(Widths, 2))
      return storeTile(ComputeAt(Zero, 1), Builder);
    if (Shape.rangeOf(Long).End.asConstant().value_or(1) % Width == 0)
      return Sweep(Zero, Length, Width);
    if (all_of(Whole, [](const TileSide &Each) { return Each.Count == 1; })) {
      // The last tile is read first, since the output may be an input.
      TileResult Final = ComputeAt(Last, Width);
      if (Form.IsLong)
        Sweep(Zero, Last, Width);
      else
        storeTile(ComputeAt(Zero, Width), Builder);
      return storeTile(Final, Builder);
    }
    // LLVM takes a vector of an odd size apart to carry it over a loop.
    if (Shape.IsIdempotent)
      return Sweep(Zero, Length, Width, Last);
    Value *Rest = Builder.CreateAnd(Length, -uint64_t(Width));
    Sweep(Zero, Rest, Width);
    Sweep(Rest, Length, 1);
  };
  RangeList Outer = Shape.outerRanges(Taken);
  SmallVector<StripForm> Forms;
  for (unsigned Width : Widths) {
    bool IsLong = Shape.rangeOf(Long).End.asConstant().value_or(
                      is_contained(Widths, 2 * Width) ? 0 : Unbounded) >
                  2 * Integer(Width);
    // A loop of one iteration would double the time of a short row.
    bool MayBeShort = IsLong && Whole.empty() && !Outer.empty() &&
                      is_contained(Widths, Width / 2);
    Forms.push_back({Width, IsLong, MayBeShort ? 2 * Width + 1 : Width});
    if (MayBeShort)
      Forms.push_back({Width, false, Width});
  }
  auto ForWidth = [&](function_ref<void(StripForm)> Body) {
    firstOf(
        Forms.size(),
        [&](size_t Choice) {
          return Builder.CreateICmpSGE(
              Length, Builder.getInt64(Forms[Choice].LeastLength));
        },
        [&](size_t Choice) { Body(Forms[Choice]); }, Emit);
  };
  if (Outer.empty())
    return ForWidth(WriteStrip);
  Range Rows = Outer.back();
  Outer.pop_back();
  auto WriteRows = [&](Value *Begin, Value *End) {
    ForWidth([&](StripForm Form) {
      keepRolled(Emit.steps(Begin, End, 1, [&](Value *Row) {
        Emit.bind(Rows.Index, Row);
        WriteStrip(Form);
      }));
    });
  };
  Value *Zero = Builder.getInt64(0), *Count = Emit.polynomial(Rows.End);
  if (Outer.empty() || Rows.End.asConstant().value_or(Unbounded) <= StripRows)
    return rolledLoops(Outer, [&] { WriteRows(Zero, Count); }, Emit);
  rolledLoops(
      ArrayRef(Outer).drop_back(),
      [&] {
        Emit.steps(Zero, Count, StripRows, [&](Value *Begin) {
          Value *End = createMin(
              Builder, Builder.CreateAdd(Begin, Builder.getInt64(StripRows)),
              Count);
          rolledLoops(Outer.back(), [&] { WriteRows(Begin, End); }, Emit);
        });
      },
      Emit);
}
