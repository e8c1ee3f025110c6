//===- Maps.cpp - Kernels for statements without sums ---------------------===//
//
// Chooses among three forms: one tile for a small statement; strips of tiles
// that hold all of any short dimension; and blocks of transposed tiles.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/Maps.h"
#include "chainfold/Matmul/Kernels/MapLoops.h"
#include "llvm/Analysis/ValueTracking.h"

using namespace llvm;
using namespace chainfold;

/// A statement of at most this many vectors is one tile.
static constexpr unsigned MaxWholeVectors = 4;
/// Dimensions up to this size are interleaved, or for narrow elements and
/// constant sizes up to the second.
static constexpr unsigned MaxInterleaved = 4, MaxInterleavedNarrow = 7;
/// The nodes of an expression that is repeated for each vector of each tile.
static constexpr unsigned MaxTiledNodes = 48;
/// With fewer elements, a call and its tests cost what a kernel gains.
static constexpr Integer MinElements = 256;
/// Longer rows move as fast in any order, and by any vectorised loop.
static constexpr Integer MaxRowBytes = 256;
/// Rows start anywhere, so that a wider vector would always span two cache
/// lines.
static constexpr unsigned MaxRowVectorBytes = 32;

static std::optional<MapShape> shapeOf(const Statement &S,
                                       const KernelTarget &Target) {
  if (S.Value.contains(Op::Sum) ||
      !all_of(S.Ranges, std::mem_fn(&Range::isRectangular)))
    return std::nullopt;
  Statement Normal = normalizeMap(S);
  // An extent of one remains only if the statement could not be normalised.
  if (Normal.Ranges.empty() || any_of(Normal.Ranges, [](const Range &Each) {
        return !Each.Begin.isZero() || Each.End == 1;
      }))
    return std::nullopt;
  MapShape Shape(std::move(Normal));
  Shape.HasVectors &= S.Value->Size <= MaxTiledNodes &&
                      Target.TTI.getRegisterBitWidth(
                          TargetTransformInfo::RGK_FixedWidthVector) >= 128;
  return Shape;
}

/// The cells of a vector.
static unsigned lanesOf(const MapShape &Shape, const KernelTarget &Target) {
  unsigned Bytes = Target.TTI.getRegisterBitWidth(
                       TargetTransformInfo::RGK_FixedWidthVector) /
                   8;
  return Shape.HasVectors
             ? std::max(bit_floor(std::min(Bytes, 64U) / Shape.Widest), 1U)
             : 1;
}

static Polynomial elementsOf(const Statement &S) {
  Polynomial Count = 1;
  for (const Range &Each : S.Ranges)
    Count = Count * Each.extent();
  return Count;
}

/// Whether a step of \p Long passes all of \p Short in \p Place.
static bool interleaves(const MapShape &Shape, const Access &Place,
                        AtomId Short, AtomId Long) {
  Polynomial Pass = Shape.rangeOf(Short).End * Shape.cellBytes(Place),
             Stride = Place.stride(Long);
  return Shape.isUnit(Place, Short) && (Stride == Pass || Stride == -Pass) &&
         !(Place.Row && Place.Row->mentions(Long));
}

namespace {
/// A strip along Long whose tiles hold the Count values of Short.
struct Interleaving {
  AtomId Short, Long;
  unsigned Count;
};
} // namespace

/// The forms that \p Shape has for sure, or for some sizes.
static SmallVector<Interleaving> interleavingsOf(const MapShape &Shape) {
  SmallVector<Interleaving> Found;
  auto Consider = [&](const Access &Place, AtomId Short, AtomId Long) {
    const Polynomial &Extent = Shape.rangeOf(Short).End;
    if (!interleaves(Shape, Place, Short, Long))
      return;
    for (unsigned Count : seq_inclusive(
             1U, Shape.Widest < 4 ? MaxInterleavedNarrow : MaxInterleaved))
      if (Extent == Count ||
          (Extent.asAtom() && Shape.Across && Count <= MaxInterleaved))
        Found.push_back({Short, Long, Count});
  };
  if (Shape.Across) {
    Consider(Shape.S.Output, Shape.Along, *Shape.Across);
    Consider(*Shape.Source, *Shape.Across, Shape.Along);
  } else if (Shape.S.Ranges.size() > 1) {
    AtomId Long = Shape.S.Ranges.end()[-2].Index;
    if (all_of(Shape.Reads, [&](const Access &Read) {
          return !Read.indices()[Long] || Shape.isUnit(Read, Long) ||
                 interleaves(Shape, Read, Shape.Along, Long);
        }))
      Consider(Shape.S.Output, Shape.Along, Long);
  }
  return Found;
}

std::optional<Conditions> chainfold::whenMapPays(const Statement &S,
                                                 const KernelTarget &Target) {
  std::optional<MapShape> Shape = shapeOf(S, Target);
  if (!Shape || !Shape->HasVectors)
    return std::nullopt;
  Conditions Pays{{elementsOf(S) - MinElements}, {}, {}, {}, {}};
  const Polynomial &Length = Shape->rangeOf(Shape->Along).End;
  auto Inner = find_if(reverse(S.Ranges),
                       [](const Range &Each) { return Each.extent() != 1; });
  // With an extent of one, LLVM's loops may be a vectorised copy, unless that
  // is their innermost.
  for (AtomId Index : {Shape->Along, Shape->Across.value_or(Shape->Along)})
    if (Index != Inner->Index)
      Pays.NotNegative.push_back(Shape->rangeOf(Index).End - 2);
  if (!Shape->Across) {
    // LLVM vectorises a loop that streams through every array.
    bool Streams =
        magnitude(S.Output.stride(Inner->Index).asConstant().value_or(0)) ==
        S.Output.Type.bytes();
    bool IsPermuted = S.Value.is(Op::Load) && Shape->S.Ranges.size() > 2 &&
                      Shape->outerRanges(Shape->Along).size() > 1;
    // A kernel that keeps the order of the loops would only add code.
    if ((Streams || Inner->Index == Shape->Along) && !IsPermuted)
      return std::nullopt;
    // Rows that have been merged were shorter in the source.
    if (Streams && (Length.asConstant() || Length.asAtom()))
      Pays.NotNegative.push_back(MaxRowBytes -
                                 Length * Shape->cellBytes(S.Output));
  }
  return Pays.simplify() ? std::optional(Pays) : std::nullopt;
}

bool chainfold::isBulkMove(const Statement &S) {
  auto IsRun = [&](const Access &Place) {
    return !Place.Row && Place.Type.Bits % 8 == 0 &&
           Place.stride(S.Ranges[0].Index) == Place.Type.bytes();
  };
  return S.Ranges.size() == 1 && IsRun(S.Output) &&
         (S.Value.is(Op::Load) ? IsRun(S.Value->Place)
                               : S.Value == Expr::whole(0, S.Output.Type));
}

void chainfold::writeBulkMove(const Statement &S, Emitter &Emit) {
  IRBuilderBase &Builder = Emit.Builder;
  Emit.bind(S.Ranges[0].Index, Emit.polynomial(S.Ranges[0].Begin));
  Value *To = Emit.address(S.Output),
        *Bytes = Emit.polynomial(S.Ranges[0].extent() * S.Output.Type.bytes());
  if (S.Value.is(Op::Load))
    Builder.CreateMemMove(To, Align(), Emit.address(S.Value->Place), Align(),
                          Bytes);
  else
    Builder.CreateMemSet(To, Builder.getInt8(0), Bytes, Align());
}

/// The widths from \p Widest down that a strip of \p Length may need.
static SmallVector<unsigned> widthsFor(const Polynomial &Length,
                                       unsigned Widest, bool IsCompact) {
  if (std::optional<Integer> Known = Length.asConstant())
    return {bit_floor(unsigned(std::clamp<Integer>(*Known, 1, Widest)))};
  SmallVector<unsigned> Widths;
  for (unsigned Width = Widest; Width; Width /= 2)
    if (!IsCompact || Width == Widest || Width == 1)
      Widths.push_back(Width);
  return Widths;
}

static void writeLoops(const MapShape &Shape, ArrayRef<Interleaving> Forms,
                       const KernelTarget &Target, Emitter &Emit) {
  unsigned Lanes = lanesOf(Shape, Target);
  if (Forms.empty()) {
    if (Shape.Across)
      return writeTransposed(Shape, Lanes, Target, Emit);
    if (Shape.S.Ranges.size() > 1)
      Lanes = std::min(Lanes, std::max(MaxRowVectorBytes / Shape.Widest, 1U));
    return writeStrips(
        Shape, Shape.Along, {},
        widthsFor(Shape.rangeOf(Shape.Along).End, Lanes, Target.IsCompact),
        Emit);
  }
  auto [Short, Long, Count] = Forms.front();
  const Polynomial &Extent = Shape.rangeOf(Short).End,
                   &Length = Shape.rangeOf(Long).End;
  auto Otherwise = [&] { writeLoops(Shape, Forms.drop_front(), Target, Emit); };
  // Bytes cross from one half of a vector to the other only at a cost.
  Lanes = std::min(Lanes, 16U);
  SmallVector<unsigned> Widths{Lanes};
  if (Length.asConstant())
    Widths = widthsFor(Length, Lanes, true);
  else if (Shape.S.Ranges.size() > 2 && Lanes > 4 && Shape.Widest >= 4)
    Widths.push_back(4);
  if (Length == Extent && !Extent.asConstant())
    return Otherwise();
  IRBuilderBase &Builder = Emit.Builder;
  Value *IsShort = Builder.CreateIsNull(Emit.polynomial(Extent - Count));
  Value *IsLong =
      Builder.CreateIsNotNeg(Emit.polynomial(Length - Widths.back()));
  MapShape Known = Shape;
  Known.S = substitute(Shape.S, [&, Count = Count](AtomId Atom) {
    return Extent.asAtom() == Atom ? std::optional<Polynomial>(Count)
                                   : std::nullopt;
  });
  TileSide Whole{Short, Count};
  Emit.branch(
      Builder.CreateAnd(IsShort, IsLong),
      [&, Long = Long] { writeStrips(Known, Long, Whole, Widths, Emit); },
      Otherwise);
}

bool chainfold::writeMap(const Statement &S, const KernelTarget &Target,
                         Emitter &Emit) {
  std::optional<MapShape> Shape = shapeOf(S, Target);
  if (!Shape || (!Shape->HasVectors && !Shape->Across))
    return false;
  IRBuilderBase::FastMathFlagGuard Guard(Emit.Builder);
  Emit.Builder.setFastMathFlags(flagsOf(S.Permits));
  if (Shape->HasVectors &&
      elementsOf(Shape->S).asConstant().value_or(Unbounded) <=
          Integer(MaxWholeVectors) * std::min(lanesOf(*Shape, Target), 16U)) {
    SmallVector<TileSide> Sides;
    for (const Range &Each : reverse(Shape->S.Ranges)) {
      Sides.push_back({Each.Index, unsigned(Each.End.constantTerm())});
      Emit.bind(Each.Index, Emit.Builder.getInt64(0));
    }
    storeTile(computeTile(*Shape, Sides, true, {}, Emit), Emit.Builder);
    return true;
  }
  writeLoops(*Shape,
             Shape->HasVectors && !Target.IsCompact
                 ? interleavingsOf(*Shape)
                 : SmallVector<Interleaving>(),
             Target, Emit);
  return true;
}
