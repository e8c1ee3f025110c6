//===- Tiling.cpp - Tiles of a product and their cost ---------------------===//
//
// The model is a core that starts two multiply-adds, two loads or one store in
// a cycle, and overlaps most of a short dependency chain with its neighbours.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Algebra/Tiling.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"
#include <algorithm>
#include <array>
#include <cmath>

using namespace llvm;
using namespace chainfold;

static constexpr double LoadCycles = 0.5;
static constexpr double StoreCycles = 1;
static constexpr double AddLatency = 4;
/// The independent sums that keep both multipliers busy.
static constexpr unsigned BusyAccumulators = 8;
static constexpr unsigned MaxFixedAccumulators = 20;

static double multiplyCycles(const VectorUnit &Unit) {
  return Unit.Fuses ? 0.5 : 0.7;
}

/// A whole cache line that is not aligned takes two accesses.
static double vectorLoadCycles(const VectorUnit &Unit, unsigned Lanes) {
  return Lanes == Unit.Lanes ? 1.5 * LoadCycles : LoadCycles;
}

/// Divides by a power of two, rounding up.
static uint64_t countPieces(uint64_t Size, unsigned Piece) {
  return (Size + Piece - 1) >> countr_zero(Piece);
}

static double countPatches(uint64_t Rows, uint64_t Columns, Patch Piece) {
  return double(countPieces(Rows, Piece.Rows)) *
         double(countPieces(Columns, Piece.Columns));
}

unsigned chainfold::fitLanes(uint64_t Count, unsigned Limit) {
  return Count >= Limit ? Limit : bit_ceil(unsigned(Count));
}

Patch chainfold::widenToDense(const VectorUnit &Unit, Patch Column,
                              uint64_t Columns) {
  return {Column.Rows,
          fitLanes(Columns, Unit.Lanes >> countr_zero(Column.Rows))};
}

SmallVector<Patch, 5> chainfold::listPatches(const VectorUnit &Unit,
                                             ProductSize Size) {
  SmallVector<Patch, 5> Patches;
  unsigned Deepest = Unit.Regroups ? fitLanes(Size.Depth, Unit.Lanes) : 1;
  for (unsigned Depth = 1, Rows = Unit.Lanes; Depth <= Deepest;
       Depth *= 2, Rows /= 2)
    Patches.push_back({fitLanes(Size.Rows, Rows), Depth});
  return Patches;
}

unsigned chainfold::countFreeColumns(const VectorUnit &Unit, unsigned Vectors,
                                     bool HasFixedSizes) {
  // Besides the left vectors: a broadcast, and a mask or an unfused product.
  unsigned Reserved = Vectors + 2;
  if (Unit.Registers < Reserved + Vectors)
    return 1;
  unsigned Sums = std::min(Unit.Registers - Reserved, Unit.Registers * 3 / 4);
  return (HasFixedSizes ? std::min(Sums, MaxFixedAccumulators) : Sums) /
         Vectors;
}

unsigned chainfold::countPartialSums(const VectorUnit &Unit,
                                     unsigned Accumulators, uint64_t Steps) {
  unsigned Sums = 1;
  while (Unit.Regroups && 2 * Sums * Accumulators <= BusyAccumulators + 2 &&
         8 * uint64_t(Sums) <= Steps)
    Sums *= 2;
  return Sums;
}

/// The shuffles that turn \p Vectors into \p Pieces, each of which draws on
/// \p Sources of them.
static double countShuffles(double Vectors, double Pieces, uint64_t Sources) {
  unsigned Levels = std::max(Log2_64_Ceil(Sources), 1U);
  return std::max(Pieces + (Levels - 1) * std::min(Vectors, Pieces),
                  Vectors - Pieces);
}

/// Two kinds of work that use different units, and overlap almost fully.
static double overlap(double First, double Second) {
  return std::max(First, Second) + 0.1 * std::min(First, Second);
}

/// The shuffles that add up the lanes of a tile that belong together, and
/// arrange them for \p Output.
static double countFinalShuffles(Patch Vector, unsigned Rows, unsigned Columns,
                                 Patch Output) {
  auto Vectors = unsigned(countPieces(Rows, Vector.Rows) * Columns);
  double Shuffles = 0;
  for (unsigned Depth = Vector.Columns; Depth > 1; Depth /= 2) {
    Vectors = (Vectors + 1) / 2;
    Shuffles += 2.4 * Vectors;
  }
  double Pieces = countPatches(Rows, Columns, Output);
  if (std::min(Vector.Rows, Rows) > Output.Rows)
    return Shuffles + countShuffles(Vectors, Pieces,
                                    std::min({Columns, Output.Columns,
                                              Vector.Rows / Output.Rows}));
  if (Vector.Columns > 1 && Pieces > Vectors)
    return Shuffles + Pieces;
  return Shuffles + std::max(Vectors - Pieces, 0.0);
}

static double estimateTile(const VectorUnit &Unit, Patch Vector, unsigned Rows,
                           uint64_t Depth, unsigned Columns, Patch Output) {
  auto Vectors = unsigned(countPieces(Rows, Vector.Rows));
  uint64_t Steps = countPieces(Depth, Vector.Columns);
  unsigned Accumulators = Vectors * Columns;
  double Shuffles = countFinalShuffles(Vector, Rows, Columns, Output);
  if (Depth & (Vector.Columns - 1))
    Shuffles += Columns + 0.5 * Vectors;
  double Arithmetic = double(Steps) * Accumulators * multiplyCycles(Unit) +
                      Shuffles * Unit.ShuffleCycles;
  double Loads =
      double(Steps) * (Vectors * vectorLoadCycles(Unit, Vector.lanes()) +
                       Columns * vectorLoadCycles(Unit, Vector.Columns));
  double Chain = double(Steps) / countPartialSums(Unit, Accumulators, Steps);
  double Latency = AddLatency * std::max(0.25 * Chain, Chain - 12);
  double Busy = std::max(overlap(Arithmetic, Loads), Latency);
  double Stores = countPatches(Rows, Columns, Output) * StoreCycles;
  // A burst of stores outlasts the window in which the next tile can start.
  return overlap(Busy, Stores) + 0.02 * Stores * std::min(Stores, 16.0) + 1;
}

double chainfold::estimateTiles(const VectorUnit &Unit, ProductSize Size,
                                Tiling Tiles, Patch Output) {
  auto Split = [](uint64_t Total, unsigned Tile) {
    return std::array{
        std::pair(Total / Tile, Tile),
        std::pair(uint64_t(Total % Tile != 0), unsigned(Total % Tile))};
  };
  double Cycles = 0;
  for (auto [Bands, Rows] : Split(Size.Rows, Tiles.rows()))
    for (auto [Blocks, Columns] : Split(Size.Columns, Tiles.Columns))
      if (Bands && Blocks)
        Cycles +=
            double(Bands) * double(Blocks) *
            estimateTile(Unit, Tiles.Vector, Rows, Size.Depth, Columns, Output);
  return Cycles;
}

/// The further cycles if the right operand is a result in registers, where each
/// broadcast is a shuffle instead of a load.
static double estimateBroadcasts(ProductSize Size, Patch Vector) {
  return 0.3 * std::min<double>(
                   countPatches(Size.Depth, Size.Columns, {Vector.Columns, 1}),
                   MaxPromotedBroadcasts);
}

double chainfold::estimateRead(const VectorUnit &Unit, uint64_t Rows,
                               uint64_t Columns, Patch From, Patch To) {
  double Loads = countPatches(Rows, Columns, From);
  double Stores = countPatches(Rows, Columns, To);
  double Shuffles = 0;
  if (!(From == To) || (From.Rows > 1 && From.Columns > 1)) {
    double Sources =
        countPatches(std::min<uint64_t>(Rows, To.Rows),
                     std::min<uint64_t>(Columns, To.Columns), From);
    Shuffles = countShuffles(Loads, Stores, uint64_t(Sources));
  }
  return std::max(Loads * vectorLoadCycles(Unit, From.lanes()),
                  Shuffles * Unit.ShuffleCycles);
}

double chainfold::estimateCopy(const VectorUnit &Unit, uint64_t Rows,
                               uint64_t Columns, Patch From, Patch To) {
  return estimateRead(Unit, Rows, Columns, From, To) +
         0.7 * countPatches(Rows, Columns, To) * StoreCycles;
}

static Patch adjacentPatch(const VectorUnit &Unit, uint64_t Rows,
                           uint64_t Columns, bool Transposed) {
  if (Columns != 1 && (Transposed || Rows == 1))
    return {1, fitLanes(Columns, Unit.Lanes)};
  return {fitLanes(Rows, Unit.Lanes), 1};
}

/// The estimate with vectors along the rows of the result.
static double estimateDirection(const VectorUnit &Unit, ProductSize Size,
                                Patch Left, Patch Right, Patch Output,
                                bool RightComputed) {
  double Best = HUGE_VAL;
  for (Patch Vector : listPatches(Unit, Size)) {
    double Cycles = countPatches(Size.Rows, Size.Depth, Vector) *
                    double(Size.Columns) * multiplyCycles(Unit);
    if (Cycles >= Best)
      continue;
    auto Vectors =
        unsigned(std::min<uint64_t>(countPieces(Size.Rows, Vector.Rows), 4));
    auto Rows = unsigned(
        std::min<uint64_t>(Size.Rows, uint64_t(Vectors) * Vector.Rows));
    auto Columns = unsigned(std::min<uint64_t>(
        Size.Columns, countFreeColumns(Unit, Vectors, /*HasFixedSizes=*/true)));
    Cycles = double(countPieces(Size.Rows, Vector.Rows)) *
             double(Size.Columns) / (Vectors * Columns) *
             estimateTile(Unit, Vector, Rows, Size.Depth, Columns, Output);
    if (Vector.Rows > Left.Rows || Vector.Columns > Left.Columns)
      Cycles += estimateCopy(Unit, Size.Rows, Size.Depth, Left, Vector);
    if (Vector.Columns > Right.Rows)
      Cycles += estimateCopy(Unit, Size.Depth, Size.Columns, Right,
                             {fitLanes(Size.Depth, Unit.Lanes), 1});
    if (RightComputed)
      Cycles += estimateBroadcasts(Size, Vector);
    Best = std::min(Best, Cycles);
  }
  return Best;
}

double chainfold::estimateQuickly(const VectorUnit &Unit, ProductShape Shape) {
  ProductSize Size{Shape.Rows, Shape.Inner, Shape.Columns};
  Patch Left = adjacentPatch(Unit, Size.Rows, Size.Depth, Shape.LeftTransposed);
  Patch Right =
      adjacentPatch(Unit, Size.Depth, Size.Columns, Shape.RightTransposed);
  Patch Output = adjacentPatch(Unit, Size.Rows, Size.Columns, false);
  double Cycles =
      estimateDirection(Unit, Size, Left, Right, Output, Shape.RightComputed);
  if (Size.Rows >= Unit.Lanes && !Shape.LeftTransposed)
    return Cycles;
  double Across = estimateDirection(Unit, {Size.Columns, Size.Depth, Size.Rows},
                                    Right.transposed(), Left.transposed(),
                                    Output.transposed(), Shape.LeftComputed);
  // The real plan lays out temporaries to suit, which spares some transposes.
  double Peak = double(Size.Rows) * double(Size.Depth) * double(Size.Columns) /
                Unit.Lanes * multiplyCycles(Unit);
  return std::min(Cycles, Peak + 0.7 * (Across - Peak));
}

/// The shuffles that fill a vector from \p Count elements, \p Stride apart, of
/// a value that has \p Total.
static double countGatherShuffles(const VectorUnit &Unit, uint64_t Count,
                                  uint64_t Stride, uint64_t Total) {
  uint64_t Span = Count * Stride;
  double Sources = std::min<double>(
      {double(Count), double(countPieces(Total, Unit.LoweringLanes)),
       isPowerOf2_64(Span) ? double(countPieces(Span, Unit.LoweringLanes))
                           : 1 + double(Span - Stride) / Unit.LoweringLanes});
  // Without a permute of two vectors, each further one takes a blend as well.
  return Unit.HasMaskRegisters ? std::max(Sources - 1, 1.0) : 2 * Sources - 1;
}

double chainfold::estimatePacked(const VectorUnit &Unit, ProductSize Size,
                                 bool LeftTransposed, bool RightTransposed) {
  auto [Rows, Depth, Columns] = Size;
  unsigned Lanes = Unit.LoweringLanes;
  uint64_t Most = uint64_t(Unit.Registers / 4) * Lanes;
  if (!Unit.Permutes || Rows >= Lanes || Depth > Lanes || Columns > Most ||
      std::max(Rows, Depth) * Columns > Most || Rows * Depth > Most)
    return HUGE_VAL;
  uint64_t Vectors = countPieces(Rows * Columns, Lanes);
  uint64_t Spanned = std::min(Columns, divideCeil(Lanes, Rows));
  double Shuffles =
      double(Vectors) * countGatherShuffles(Unit, Spanned,
                                            RightTransposed ? 1 : Depth,
                                            Depth * Columns);
  // A column that divides a vector is broadcast as it is loaded, and then the
  // right factors mostly stay within 128 bits. Otherwise each shuffle loads its
  // indices, and only vectors that start at the same row share left factors.
  double ShuffleCycles = std::min(Unit.ShuffleCycles, 0.7);
  if (LeftTransposed || !isPowerOf2_64(Rows)) {
    ShuffleCycles = 1.3 * Unit.ShuffleCycles;
    Shuffles += double(std::min(Vectors, Rows >> countr_zero(Rows))) *
                countGatherShuffles(Unit, Rows, LeftTransposed ? Depth : 1,
                                    Rows * Depth);
  }
  // A value's last vector is loaded and stored in ever narrower parts.
  auto CountParts = [&](uint64_t Total) { return popcount(Total % Lanes); };
  double Joins = CountParts(Rows * Depth) + CountParts(Depth * Columns) +
                 CountParts(Rows * Columns);
  return double(Depth) * overlap(Shuffles * ShuffleCycles,
                                 double(Vectors) * multiplyCycles(Unit)) +
         Joins * Unit.ShuffleCycles + 0.5 * double(Vectors) * StoreCycles + 1;
}

double chainfold::countLoweredVectors(const VectorUnit &Unit, uint64_t Rows) {
  return double((Rows >> countr_zero(Unit.LoweringLanes)) +
                popcount(Rows & (Unit.LoweringLanes - 1)));
}

double chainfold::estimateLowering(const VectorUnit &Unit, ProductSize Size) {
  double Vectors = countLoweredVectors(Unit, Size.Rows);
  double Left = Vectors * double(Size.Depth);
  double Right = double(Size.Depth) * double(Size.Columns);
  double Terms = Vectors * Right;
  double Results = Vectors * double(Size.Columns);
  // The code is fully unrolled, and loads all before it stores. What does not
  // fit in registers is spilled, and what does not fit in the caches is decoded
  // again.
  double Spills =
      std::max(Left + std::min(Results, Right) + 2 - Unit.Registers, 0.0);
  double Loads = Right + (Left + 2 <= Unit.Registers ? Left : Terms) + Spills;
  double Busy = overlap(Terms * multiplyCycles(Unit), Loads * LoadCycles);
  return (1 + std::min(Terms / 1000, 1.0)) *
             overlap(Busy, (Results + Spills) * StoreCycles) +
         1;
}

double chainfold::estimateLoweredTranspose(const VectorUnit &Unit,
                                           uint64_t Rows, uint64_t Columns) {
  if (Rows == 1 || Columns == 1)
    return 0;
  return double(Rows) * double(Columns) * Unit.ShuffleCycles;
}
