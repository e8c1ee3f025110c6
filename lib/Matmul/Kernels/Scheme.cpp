//===- Scheme.cpp - Which indices a tile spans ----------------------------===//

#include "chainfold/Matmul/Kernels/Scheme.h"
#include "chainfold/Matmul/Kernels/NormalForm.h"
#include "chainfold/Matmul/Kernels/Storage.h"

using namespace llvm;
using namespace chainfold;

/// What a run-time size is tuned for. Most tiles divide it.
static constexpr uint64_t AssumedSize = 96;
static constexpr size_t MaxRanges = 12;
static constexpr uint64_t MaxPackedVectors = 4, MaxPackedDepth = 6;
/// A panel pays for this many columns, and if it holds this many terms.
static constexpr uint64_t MinPanelColumns = 8, MinPanelDepth = 8;
static constexpr double LoadCycles = 0.5, OperationCycles = 0.5, AddLatency = 4,
                        TileCycles = 10;

static uint64_t assumeExtent(const Range &Over) {
  return std::max<uint64_t>(fixedExtent(Over).value_or(AssumedSize), 1);
}

static void collectShared(const Expr &Value, const TiledStatement &Tiled,
                          AtomId Depth, ExprList &Found) {
  if (!Value->FreeIndices[Tiled.Row] || !Value->FreeIndices[Depth])
    return;
  if (!Value->UsesPartial && !Value->FreeIndices[Tiled.Column] &&
      Value->Type.Bits % 8 == 0 && isPowerOf2_32(Value->Type.Bits)) {
    if (!is_contained(Found, Value))
      Found.push_back(Value);
  } else if (!isChoice(Value)) {
    for (const Expr &Operand : Value->Operands)
      collectShared(Operand, Tiled, Depth, Found);
  }
}

Domain chainfold::findSharedDomain(const TiledStatement &Tiled) {
  Domain All = Tiled.Elements;
  All.add(findSums(Tiled.Value).front()->Ranges.back());
  return All.eliminate(Tiled.Column);
}

ExprList chainfold::findSharedOperands(const TiledStatement &Tiled) {
  ExprList Sums = findSums(Tiled.Value), Found;
  if (Sums.size() != 1 || Sums[0]->Ranges.size() != 1 ||
      Tiled.Tiles.Vector.Rows == 1 || Tiled.Tiles.Packs ||
      !alwaysEvaluates(Tiled.Value, Sums[0]))
    return {};
  AtomId Depth = Sums[0]->Ranges[0].Index;
  Domain Shared = findSharedDomain(Tiled);
  if (Shared.hasUnitSteps(Depth) && Shared.hasUnitSteps(Tiled.Row) &&
      Shared.eliminate(Depth).hasUnitSteps(Tiled.Row))
    collectShared(Sums[0][1], Tiled, Depth, Found);
  return Found;
}

namespace {

class Chooser {
public:
  Chooser(const Statement &S, const VectorUnit &Unit, SchemeOptions Options)
      : S(S), Unit(Unit), Options(Options), Sums(findSums(S.Value)) {}

  bool allows(const Scheme &Choice, Direction Vectors) const;
  void planTiles(Scheme &Choice, Direction Vectors) const;
  void planPanel(Scheme &Choice) const;
  bool planPacked(Scheme &Choice) const;
  double estimate(const Scheme &Choice) const;

private:
  double estimateAccess(const Access &Place, AtomId Along, AtomId Next) const;
  double estimateStep(const Scheme &Choice, const Expr &Node, AtomId Depth,
                      double &Loads) const;
  unsigned countLiveSums(const Expr &Value) const;

  const Statement &S;
  const VectorUnit &Unit;
  SchemeOptions Options;
  ExprList Sums;
};

} // namespace

bool Chooser::allows(const Scheme &Choice, Direction Vectors) const {
  AtomId Row = Choice.Rows.Index, Column = Choice.Columns.Index;
  auto Varies = [&](const Range &Over) {
    IndexSet Indices = indicesOf(Over.Begin) | indicesOf(Over.End);
    return Indices[Row] || Indices[Column];
  };
  const Domain &Elements = Choice.Tiled.Elements;
  if (any_of(Choice.Batches, Varies) || !Elements.hasUnitSteps(Row) ||
      !Elements.hasUnitSteps(Column) ||
      !Elements.eliminate(Column).hasUnitSteps(Row))
    return false;
  for (const Expr &Sum : Sums) {
    const Range &Last = Sum->Ranges.back();
    bool Nests = Sum[1].contains(Op::Sum);
    if (any_of(drop_end(Sum->Ranges), Varies) ||
        (Vectors == Direction::Terms &&
         (Nests || Varies(Last) || !mayRegroup(Sum, S.Permits))))
      return false;
    Domain Terms(Last);
    if (Varies(Last) &&
        (Nests || !Terms.hasUnitSteps(Row) || !Terms.hasUnitSteps(Column) ||
         (Terms.ties(Last.Index, Row) && !addsToPartial(Sum[1]))))
      return false;
  }
  // The lanes of a vector, and the elements that share a loop, branch together.
  return !S.Value.contains([&](const Expr &Part) {
    IndexSet Tested = indicesOf(Part->Place.Address);
    return isChoice(Part) &&
           (Part.contains(Op::Sum) ? Tested[Row] || Tested[Column]
                                   : Part->UsesPartial && Tested[Row]);
  });
}

/// A sum takes over the registers of the one that it starts from.
unsigned Chooser::countLiveSums(const Expr &Value) const {
  if (Value.is(Op::Sum))
    return std::max(countLiveSums(Value[0]), 1 + countLiveSums(Value[1]));
  unsigned Live = 0;
  for (const Expr &Sum : Sums)
    if (Sum != Value &&
        Value.contains([&](const Expr &Part) { return Part == Sum; }) &&
        none_of(Sums, [&](const Expr &Outer) {
          return Outer != Sum && Outer->Size <= Value->Size &&
                 Outer.contains([&](const Expr &Part) { return Part == Sum; });
        }))
      Live += countLiveSums(Sum);
  return Live;
}

/// The largest part, at most \p Most, that cuts \p Total into as few as that.
static unsigned balance(uint64_t Total, unsigned Most) {
  return divideCeil(Total, divideCeil(Total, Most));
}

void Chooser::planTiles(Scheme &Choice, Direction Vectors) const {
  bool IsComplex = any_of(Sums, [](auto &Sum) { return Sum->Type.IsComplex; });
  unsigned Registers = Options.IsCompact ? 12 : Unit.Registers;
  unsigned Room =
      std::max(Registers * 3 / 4 / std::clamp(countLiveSums(S.Value), 1U, 4U) /
                   (IsComplex ? 2 : 1),
               1U);
  // Terms that only some rows have take much code for each vector.
  bool IsRagged = any_of(Sums, [&](const Expr &Sum) {
    return Domain(Sum->Ranges)
        .ties(Sum->Ranges.back().Index, Choice.Rows.Index);
  });
  if (IsRagged)
    Room = std::min(Room, 10U);
  std::optional<uint64_t> Columns = fixedExtent(Choice.Columns);
  Choice.Tiled.IsCompact = Options.IsCompact;
  Tiling &Tiles = Choice.Tiled.Tiles;
  if (Vectors == Direction::Rows) {
    Tiles.Vector.Rows = fitLanes(assumeExtent(Choice.Rows), Unit.Lanes);
    // Three vectors and a broadcast leave no register for an unfused product.
    Tiles.Vectors = Room >= 24                               ? 4
                    : Room >= 12 && Unit.Fuses && !IsComplex ? 3
                    : Room >= 4                              ? 2
                                                             : 1;
    // With run-time sizes, each narrower band is more code.
    if (!fixedExtent(Choice.Rows))
      Tiles.Vectors = std::min(Tiles.Vectors, 2U);
    if (IsRagged && Tiles.Vector.Rows >= 8)
      Tiles.Vectors = 1;
    if (Columns == 1U)
      Tiles.Vectors = Room >= 8 && !Options.IsCompact ? 8 : std::min(Room, 4U);
    else if (Columns && *Columns < 6)
      Tiles.Vectors = std::clamp<unsigned>(Room / assumeExtent(Choice.Columns),
                                           Tiles.Vectors, 4);
  } else {
    if (Vectors == Direction::Terms)
      for (const Expr &Sum : Sums)
        Tiles.Vector.Columns =
            std::max(Tiles.Vector.Columns,
                     fitLanes(assumeExtent(Sum->Ranges.back()), Unit.Lanes));
    Tiles.Vectors = Options.Only == Direction::None              ? 1
                    : Room >= 16 || (Columns == 1U && Room >= 4) ? 4
                                                                 : 2;
    if (Columns == 1U && Room >= 12 && Vectors == Direction::Terms)
      Tiles.Vectors = 8;
    Room = std::min(Room, (IsComplex ? 2 : 4) * Tiles.Vectors);
  }

  planPanel(Choice);
  // Each row that is read in place takes a pointer.
  bool HasRowsApart = Choice.Gathered.empty() && any_of(Sums, [&](auto &Sum) {
                        return Sum[1].contains([&](const Expr &Part) {
                          return Part.is(Op::Load) &&
                                 Part->FreeIndices[Choice.Rows.Index] &&
                                 !isContiguous(Part->Place, Choice.Rows.Index);
                        });
                      });
  if (Vectors == Direction::Rows && HasRowsApart) {
    Tiles.Vectors = Columns == 1U && Tiles.Vector.Rows <= 4 ? 2 : 1;
    Room = std::min(Room, Registers / 3 + 2);
  }
  if (std::optional<uint64_t> Rows = fixedExtent(Choice.Rows))
    Tiles.Vectors =
        balance(divideCeil(std::max<uint64_t>(*Rows, 1), Tiles.Vector.Rows),
                Tiles.Vectors);
  Tiles.Columns = std::clamp(Room / Tiles.Vectors, 1U,
                             Vectors == Direction::Rows ? 8U : 4U);
  if (Columns)
    Tiles.Columns = balance(std::max<uint64_t>(*Columns, 1), Tiles.Columns);
}

void Chooser::planPanel(Scheme &Choice) const {
  ExprList Shared = findSharedOperands(Choice.Tiled);
  uint64_t RowBytes = 0;
  bool IsApart = false;
  for (const Expr &Operand : Shared) {
    RowBytes += Operand->Type.bytes();
    IsApart |= Operand.contains([&](const Expr &Part) {
      return isChoice(Part) ||
             (Part.is(Op::Load) && Part->FreeIndices[Choice.Rows.Index] &&
              !isContiguous(Part->Place, Choice.Rows.Index));
    });
  }
  Tiling &Tiles = Choice.Tiled.Tiles;
  if (!IsApart || assumeExtent(Choice.Columns) <= MinPanelColumns)
    return;
  // Copies of several operands or of complex ones spill more.
  bool Spills = Shared.size() > 1 || Shared.front()->Type.IsComplex;
  Choice.StackBytes = Spills ? Options.StackBytes * 2 / 3 : Options.StackBytes;
  unsigned Fitting =
      Choice.StackBytes / (MinPanelDepth * RowBytes * Tiles.Vector.Rows);
  if (!Fitting)
    return;
  Choice.Gathered = Shared;
  Tiles.Vectors = std::min(Tiles.Vectors, Fitting);
}

/// A batch of tiny dense matrices is loaded in whole vectors, and shuffled to
/// match the output's.
bool Chooser::planPacked(Scheme &Choice) const {
  uint64_t Rows = assumeExtent(Choice.Rows),
           Columns = assumeExtent(Choice.Columns);
  const Expr &Sum = Sums.front();
  Range Depth = Sum->Ranges.front();
  bool RunsOn = !fixedExtent(Choice.Columns) ||
                Rows * Columns > MaxPackedVectors * Unit.Lanes;
  if (!Unit.Permutes || Rows >= Unit.Lanes || Sums.size() > 1 ||
      Sum->Ranges.size() > 1 || assumeExtent(Depth) > MaxPackedDepth ||
      Sum->Type.IsComplex || S.Value.contains(isChoice) ||
      !Depth.isRectangular() || !Choice.Rows.isRectangular() ||
      !Choice.Columns.isRectangular() || (Choice.Batches.empty() && !RunsOn) ||
      !isContiguous(S.Output, Choice.Rows.Index))
    return false;
  if (RunsOn)
    Columns = Unit.Lanes >> countr_zero(Rows);
  RangeList Tile{Choice.Rows, {Choice.Columns.Index, 0, Columns}, Depth};
  auto Vectors = double(divideCeil(Rows * Columns, Unit.Lanes));
  double Operations = Vectors * double(assumeExtent(Depth)),
         Cycles = Operations * OperationCycles;
  if (Vectors > MaxPackedVectors)
    return false;
  ExprList Loads = findAll(S.Value, Op::Load);
  Loads.push_back(Expr::load(S.Output));
  for (const Expr &Load : Loads) {
    uint64_t Elements = 1;
    for (const Range &Each : Tile)
      Elements *= Load->FreeIndices[Each.Index] ? assumeExtent(Each) : 1;
    auto [First, Last] = boundsOf(Load->Place.Address, Tile);
    if (Load->Place.Row || Last - First != (Elements - 1) * Load->Type.bytes())
      return false;
    auto Sources = double(divideCeil(Elements, Unit.Lanes));
    Cycles += Sources * LoadCycles;
    if (Load->FreeIndices[Depth.Index])
      Cycles += Operations * Unit.ShuffleCycles *
                std::max(Sources / Vectors, 1.0) *
                (Unit.HasMaskRegisters || Sources == 1 ? 1 : 3);
  }
  Choice.Tiled.Tiles = {
      {unsigned(Rows), 1}, 1, unsigned(Columns), /*Packs=*/true};
  Choice.Cycles = (Cycles + 1) / double(Rows * Columns * assumeExtent(Depth));
  return true;
}

/// For one vector along \p Along, among others for the next values of \p Next.
double Chooser::estimateAccess(const Access &Place, AtomId Along,
                               AtomId Next) const {
  if (!Place.indices()[Along] || Unit.Lanes == 1)
    return LoadCycles;
  if (isContiguous(Place, Along))
    return 1.2 * LoadCycles;
  if (isContiguous(Place, Next))
    return LoadCycles + Unit.ShuffleCycles * Log2_32(Unit.Lanes);
  return (LoadCycles + 0.5 * Unit.ShuffleCycles) * Unit.Lanes;
}

/// Returns the cycles of a tile's arithmetic, and adds those of its loads.
double Chooser::estimateStep(const Scheme &Choice, const Expr &Node,
                             AtomId Depth, double &Loads) const {
  const Tiling &Tiles = Choice.Tiled.Tiles;
  AtomId Row = Choice.Rows.Index, Along = Choice.isDot() ? Depth : Row;
  double Count = Node->Type.IsComplex ? 2 : 1;
  if (Node->UsesPartial || Node->FreeIndices[Row])
    Count *= Tiles.Vectors;
  if (Node->UsesPartial || Node->FreeIndices[Choice.Columns.Index])
    Count *= Tiles.Columns;

  double Own = 0, Cycles = 0;
  if (Node.is(Op::Load))
    Own = Count * (Tiles.Vector.lanes() == 1
                       ? LoadCycles
                       : estimateAccess(Node->Place, Along, Depth));
  else if (isChoice(Node) && Node->Place.Address.mentions(Along))
    Own = Count * 2 * Tiles.Vector.lanes();
  else if (!Node->Operands.empty() && Node->FreeIndices.any())
    Cycles = Count * OperationCycles / (Node.is(Op::MultiplyAdd) ? 1 : 2) *
             (Node->Type.IsComplex ? 2 : 1);
  for (const Expr &Operand : Node->Operands)
    Cycles += estimateStep(Choice, Operand, Depth, Own);
  if (!is_contained(Choice.Gathered, Node)) {
    Loads += Own;
    // Shuffles compete with the arithmetic.
    return Cycles + (Node.is(Op::Load) ? std::max(Own - Count, 0.0) : 0);
  }
  Loads += Count * LoadCycles;
  double Uses = double(assumeExtent(Choice.Columns)) / Tiles.Columns;
  return (Own + Count) / Uses + 0.05 * Count * Tiles.Columns;
}

double Chooser::estimate(const Scheme &Choice) const {
  const Tiling &Tiles = Choice.Tiled.Tiles;
  unsigned Accumulators = Tiles.Vectors * Tiles.Columns;
  // Tiles of constant sizes need no tests and no address arithmetic.
  bool IsFixed =
      fixedExtent(Choice.Rows) && fixedExtent(Sums.front()->Ranges.back());
  double Cycles = IsFixed ? 1 : TileCycles, AllTerms = 0;
  for (const Expr &Sum : Sums) {
    double Outer = 1, Loads = 0;
    for (const Range &Each : drop_end(Sum->Ranges))
      Outer *= double(assumeExtent(Each));
    const Range &Last = Sum->Ranges.back();
    uint64_t Steps = divideCeil(assumeExtent(Last), Tiles.Vector.Columns);
    double Arithmetic = estimateStep(Choice, Sum[1], Last.Index, Loads);
    double Latency =
        mayRegroup(Sum, S.Permits) || Steps * Outer < 12 ? 0 : AddLatency;
    Cycles +=
        Outer * (double(Steps) * std::max({Arithmetic, Loads, Latency}) + 1);
    AllTerms += Outer * double(assumeExtent(Last));
    // Terms that only some rows have take a mask or a branch each.
    if (Domain(Last).ties(Last.Index, Choice.Rows.Index))
      Cycles += 3.0 * Tiles.rows() * Accumulators;
    if (Choice.isDot())
      Cycles += 3.0 * Accumulators;
  }
  AtomId Row = Choice.Rows.Index;
  double Store = Tiles.Vector.Rows == 1
                     ? (isContiguous(S.Output, Row) ? 0.5 : 1)
                     : 2 * estimateAccess(S.Output, Row, Choice.Columns.Index);
  // A panel has the tile stored and loaded again every few terms.
  Cycles +=
      Accumulators * Store *
      (Choice.Gathered.empty() || Store < 2 ? 1 : 1 + AllTerms / MinPanelDepth);

  // Every remainder of a tile that is stored transposed is much code.
  if (Tiles.Vector.Rows > 1 && !isContiguous(S.Output, Row) &&
      !fixedExtent(Choice.Rows))
    Cycles *= 1.25;

  auto CountUsed = [](const Range &Over, unsigned Size) {
    uint64_t Extent = assumeExtent(Over);
    return double(Extent) / double(divideCeil(Extent, Size));
  };
  return Cycles / AllTerms / CountUsed(Choice.Rows, Tiles.rows()) /
         CountUsed(Choice.Columns, Tiles.Columns);
}

std::optional<Scheme> chainfold::chooseScheme(const Statement &S,
                                              const VectorUnit &Unit,
                                              SchemeOptions Options) {
  // An index of extent 1 stands in where no other suits.
  SmallVector<AtomId> Unused = findUnusedIndices(S, 2);
  if (Unused.size() < 2 || S.Ranges.size() > MaxRanges)
    return std::nullopt;
  RangeList RowChoices(S.Ranges.rbegin(), S.Ranges.rend()),
      ColumnChoices = RowChoices;
  RowChoices.push_back({Unused[0], 0, 1});
  ColumnChoices.push_back({Unused[1], 0, 1});

  Chooser Choose(S, Unit, Options);
  std::optional<Scheme> Best;
  auto Consider = [&](Scheme Choice, Direction Vectors) {
    if (Options.Only.value_or(Vectors) != Vectors ||
        !Choose.allows(Choice, Vectors))
      return;
    if (Vectors != Direction::Elements) {
      Choose.planTiles(Choice, Vectors);
      Choice.Cycles = Choose.estimate(Choice);
    } else if (!Choose.planPacked(Choice)) {
      return;
    }
    if (!Best || Choice.Cycles < 0.999 * Best->Cycles)
      Best = std::move(Choice);
  };
  for (const Range &Rows : RowChoices)
    for (const Range &Columns : ColumnChoices) {
      if (Rows.Index == Columns.Index)
        continue;
      Scheme Choice{{},
                    Rows,
                    Columns,
                    {S.Output, S.Value, Rows.Index, Columns.Index,
                     Domain({Rows, Columns}), Tiling()},
                    {}};
      copy_if(S.Ranges, std::back_inserter(Choice.Batches),
              [&](const Range &Each) {
                return Each.Index != Rows.Index && Each.Index != Columns.Index;
              });
      bool HasRows = Unit.Lanes > 1 && Rows.extent() != 1;
      Consider(Choice, HasRows && Options.Only != Direction::None
                           ? Direction::Rows
                           : Direction::None);
      if (Unit.Lanes > 1)
        Consider(Choice, Direction::Terms);
      if (HasRows)
        Consider(Choice, Direction::Elements);
    }
  return Best;
}
