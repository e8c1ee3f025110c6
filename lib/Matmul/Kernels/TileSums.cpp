//===- TileSums.cpp - The loop over the terms of a tile -------------------===//

#include "chainfold/Matmul/Kernels/Sums.h"
#include "chainfold/Matmul/Kernels/TileValues.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// A tile with no more multiply-adds than this has no loop over its depth.
static constexpr unsigned MaxUnrolledTerms = 96;
/// A loop over the depth has about this many in its body.
static constexpr unsigned MinLoopTerms = 32;
/// What a depth that is known only at run time is tuned for.
static constexpr unsigned AssumedDepth = 32;

/// Rows that are transposed in registers are read this many bytes at a time.
static constexpr unsigned TransposedBytes = 16;

namespace {

class SumWriter {
public:
  SumWriter(const Tile &At, const Expr &Sum);

  Carried write(TileValues &Around, ArrayRef<Piece> Shape);

private:
  void writeLoops(ArrayRef<Range> Ranges, Carried &Sums);
  unsigned countUnrolled(uint64_t Steps) const;
  void addTerms(IndexRun Terms, Carried &Sums);
  void addBlock(const TileAxis &Terms, Carried &Sums);
  void addStep(const Tile &Inner, TileValues &Values, Pieces &Cells,
               MutableArrayRef<Value *> Sums);
  void addTriangle(const Domain &Terms, Carried &Sums);
  void addWhereInside(const Domain &Terms, Value *Index, Carried &Sums);
  Pieces cellsAt(unsigned First, unsigned Depth) const;
  Pieces addUp(Carried Sums, ArrayRef<Piece> Shape) const;

  const Tile &At;
  KernelContext &Context;
  IRBuilderBase &Builder;
  const Expr &Sum, &Step;
  const Range &Innermost;
  /// The accumulators' cells.
  Pieces Layout;
  /// The terms of one element in a vector.
  unsigned Run;
  /// Each accumulator is split into this many, which hides latency.
  unsigned Copies = 1;
  /// Loads whose rows are apart, and how many steps of them are read at once.
  ExprList Transposed;
  unsigned StepsPerRead = 1;
  bool Regroups, IsTriangular;
};

} // namespace

SumWriter::SumWriter(const Tile &At, const Expr &Sum)
    : At(At), Context(At.Context), Builder(Context.Builder), Sum(Sum),
      Step(Sum[1]), Innermost(Sum->Ranges.back()), Layout(At.layOut()),
      Run(At.Of.Tiles.Vector.Columns),
      Regroups(mayRegroup(Sum, Context.Permits)) {
  Domain Terms(Innermost);
  IsTriangular = any_of(ArrayRef(At.Axes).take_front(2), [&](auto &Each) {
    return Each.Size > 1 && Terms.ties(Innermost.Index, Each.Index);
  });
  if (Step.contains(Op::Sum))
    return;
  uint64_t Depth = fixedExtent(Innermost).value_or(AssumedDepth * Run);
  if (At.Of.Tiles.Packs) {
    Transposed = findUnconditional(Step, Op::Load);
    StepsPerRead = Depth;
    return;
  }
  if (Run == 1 && Layout.front().countCells() > 1)
    for (const Expr &Load : findUnconditional(Step, Op::Load))
      if (Load->FreeIndices[At.Of.Row] &&
          !isContiguous(Load->Place, At.Of.Row) &&
          isContiguous(Load->Place, Innermost.Index)) {
        Transposed.push_back(Load);
        StepsPerRead = std::clamp(TransposedBytes / Load->Type.bytes(), 1U, 4U);
      }
  if (Regroups)
    Copies = countPartialSums(Context.Unit,
                              Layout.size() * (Sum->Type.IsComplex ? 2 : 1),
                              divideCeil(Depth, Run));
  // A depth that turns out to be small would only pay for more. Dot products
  // wait for their loads more than for their sums.
  if (Regroups && !fixedExtent(Innermost))
    Copies = Layout.size() <= (Run > 1 ? 1 : 2) ? 2 : 1;
}

/// The accumulators' cells for the terms from \p First on, below \p Depth.
Pieces SumWriter::cellsAt(unsigned First, unsigned Depth) const {
  Pieces Cells = Layout;
  for (Piece &Part : Cells)
    for (auto [Lane, Term] : enumerate(Part.Cells))
      Term.Depth = First + Lane % Run < Depth ? int(First + Lane % Run) : -1;
  return Cells;
}

/// Column by column, so that each broadcast is used up before the next.
void SumWriter::addStep(const Tile &Inner, TileValues &Values, Pieces &Cells,
                        MutableArrayRef<Value *> Sums) {
  Value *Mask =
      Inner.createMask(Cells.front().Cells, DepthAxis, Sum->Type.Bits);
  // A missing term of a product is -0.0 * +0.0, which takes fewer selects.
  std::optional<std::array<Expr, 2>> Factors = factorsOf(Step);
  bool PadsFactors = Mask && Factors && !Sum->Type.IsComplex &&
                     (Context.Permits.IgnoreZeroSign || !Sum->Type.IsFloat);
  if (PadsFactors)
    for (const Expr &Factor : *Factors)
      for (auto [Part, Vector] : zip(Cells, Values.evaluate(Factor, Cells)))
        if (Context.Spare == Padding::Repeat ||
            !match(Vector, m_Intrinsic<Intrinsic::masked_load>()))
          Values.assume(
              Factor, Part.Cells,
              Builder.CreateSelect(Mask, Vector,
                                   Constant::getNullValue(Vector->getType())));

  for (auto [Part, Partial] : zip(Cells, Sums))
    Part.Vector = Partial;
  size_t Chunk = Step.contains(Op::Sum) || At.Of.Tiles.Packs
                     ? Cells.size()
                     : Cells.size() / At.Axes[ColumnAxis].Size;
  for (size_t First = 0; First < Cells.size(); First += Chunk)
    for (auto [Partial, Next] :
         zip(Sums.slice(First, Chunk),
             Values.evaluate(Step, ArrayRef(Cells).slice(First, Chunk))))
      Partial = Mask && !PadsFactors ? selectLanes(Builder, Mask, Next, Partial)
                                     : Next;
}

void SumWriter::addBlock(const TileAxis &Terms, Carried &Sums) {
  Tile Inner = At;
  Inner.Axes[DepthAxis] = Terms;
  Inner.bindCorner();
  // No prefetcher follows an operand that each term finds on another page.
  if (At.mayPrefetch())
    for (const Expr &Load : findUnconditional(Step, Op::Load))
      if (!Load->FreeIndices[At.Of.Row] && Load->FreeIndices[Terms.Index] &&
          isContiguous(Load->Place, At.Of.Column))
        Storage(Inner, Load->Place).prefetch({0, 0}, 2 * LineBytes);
  TileValues Values(Inner);
  size_t Count = Layout.size();
  for (unsigned Done = 0; Done < Terms.Size; Done += Run) {
    if (!Transposed.empty() && Done % StepsPerRead == 0) {
      Pieces Ahead;
      for (unsigned Next : seq(Done, std::min(Done + StepsPerRead, Terms.Size)))
        append_range(Ahead, cellsAt(Next, Terms.Size));
      for (const Expr &Load : Transposed)
        Values.evaluate(Load, Ahead);
    }
    Pieces Cells = cellsAt(Done, Terms.Size);
    addStep(Inner, Values, Cells,
            MutableArrayRef(Sums).slice(Done / Run % Copies * Count, Count));
  }
}

/// How many of a constant number of \p Steps to write out.
unsigned SumWriter::countUnrolled(uint64_t Steps) const {
  unsigned Least = std::max(Copies, StepsPerRead), Sums = Layout.size();
  if (Step.contains(Op::Sum))
    return 1;
  if (Step.contains(isChoice) || Sum->Type.IsComplex || At.Of.IsCompact)
    return Least;
  uint64_t Unrolled = Steps <= MaxUnrolledTerms / Sums
                          ? Steps
                          : alignTo(divideCeil(MinLoopTerms, Sums), Least);
  // The scheduler loads ahead in a longer body, which spills a large tile.
  if (Unrolled < Steps && 2 * Sums > MinLoopTerms)
    return Least;
  // Without a loop here, LICM would copy a temporary to spill slots.
  const TileAxis &Columns = At.Axes[ColumnAxis];
  bool Spills = Step.contains([&](const Expr &Part) {
    if (!Part.is(Op::Load) || !At.Of.findPadded(Part->Place.Buffer))
      return false;
    if (Part->FreeIndices[At.Of.Row])
      return !isa<Constant>(Columns.First) &&
             Steps * Sums / Columns.Size > Context.Unit.Registers;
    return isa<Constant>(Columns.First) &&
           Steps * Columns.Size > MaxPromotedBroadcasts;
  });
  if (Spills && Steps >= 2 * uint64_t(Least))
    return std::min(Unrolled, alignDown(Steps / 2, Least));
  return Unrolled;
}

/// Adds terms that every element of the tile has.
void SumWriter::addTerms(IndexRun Terms, Carried &Sums) {
  std::optional<int64_t> Depth = getConstant(Terms.Count);
  if (Depth && *Depth <= 0)
    return;
  unsigned Unrolled = Depth ? countUnrolled(divideCeil(*Depth, Run))
                            : std::max(Copies, StepsPerRead);
  SmallVector<unsigned, 2> Sizes{Unrolled * Run};
  if (Unrolled > 1)
    Sizes.push_back(Run);
  auto From = [&](Value *Start, unsigned Size) {
    return TileAxis{Innermost.Index, createOffset(Builder, Terms.First, Start),
                    Size};
  };
  // A range that depends on no index is not empty.
  if (!Depth && Sizes.front() == 1 && Innermost.isRectangular()) {
    Sums.push_back(Builder.getInt64(0));
    writeDoWhile(Builder, Sums, [&](Carried &State) {
      Value *Start = State.pop_back_val();
      addBlock(From(Start, 1), State);
      State.push_back(createOffset(Builder, Start, 1));
      return Builder.CreateICmpNE(State.back(), Terms.Count);
    });
    return Sums.pop_back();
  }
  Value *Done = writeBlocks(Builder, Terms.Count, Sizes, Sums,
                            [&](Value *Start, unsigned Size, Carried &State) {
                              addBlock(From(Start, Size), State);
                            });
  if (Depth || Run == 1)
    return;
  writeBranch(Builder, Builder.CreateICmpSLT(Done, Terms.Count), Sums,
              [&](Carried &State) {
                TileAxis Rest = From(Done, Run);
                Rest.End = Builder.CreateNSWSub(Terms.Count, Done);
                addBlock(Rest, State);
              });
}

/// Adds the term at \p Index to the elements that have it.
void SumWriter::addWhereInside(const Domain &Terms, Value *Index,
                               Carried &Sums) {
  const TileAxis &Rows = At.Axes[RowAxis];
  Domain Inside = Terms;
  Inside.add(Context.addRange(Rows.Index, Rows.indices(Builder)));
  Pieces Cells = cellsAt(0, 1);
  // Columns that have the same terms share their test and their masks.
  size_t Count = Cells.size();
  if (Terms.ties(Innermost.Index, At.Axes[ColumnAxis].Index))
    Count /= At.Axes[ColumnAxis].Size;
  for (size_t First = 0; First < Cells.size(); First += Count) {
    Tile Inner = At;
    Inner.Axes[DepthAxis] = {Innermost.Index, Index, 1};
    Inner.bind({0, int(First / Count)});
    IndexRun Window = Inside.solve(Rows.Index, Context.Emit);
    Value *HasRows = Builder.CreateICmpSGT(Window.Count, Builder.getInt64(0));
    bool Narrows = Rows.Size > 1 && Terms.ties(Innermost.Index, Rows.Index);
    Carried Column(ArrayRef(Sums).slice(First, Count));
    writeBranch(Builder, HasRows, Column, [&](Carried &Partials) {
      if (TileAxis &Some = Inner.Axes[RowAxis]; Narrows) {
        Some.Begin = Builder.CreateNSWSub(Window.First, Rows.First);
        Some.End = Builder.CreateNSWAdd(Some.Begin, Window.Count);
      }
      TileValues Values(Inner);
      for (auto [Part, Partial] : zip(drop_begin(Cells, First), Partials)) {
        Part.Vector = Partial;
        if (!Narrows) {
          Partial = Values.evaluate(Step, Part).front();
          continue;
        }
        // The other lanes add a term that some element has to zero.
        Value *Mask = Inner.createMask(Part.Cells, RowAxis, Sum->Type.Bits);
        Part.Vector = selectLanes(Builder, Mask, Partial,
                                  Constant::getNullValue(Partial->getType()));
        Partial = selectLanes(Builder, Mask,
                              Values.evaluate(Step, Part).front(), Partial);
      }
    });
    copy(Column, Sums.begin() + First);
  }
}

/// The terms that only some elements have come before and after the others.
void SumWriter::addTriangle(const Domain &Terms, Carried &Sums) {
  Domain Common = Terms, Any = Terms;
  IndexSet Varying;
  for (const TileAxis &Each : ArrayRef(At.Axes).take_front(2)) {
    Range Over = Context.addRange(Each.Index, Each.indices(Builder));
    Common = Common.forAll(Over);
    Any = Any.forAny(Over);
    Varying.set(Each.Index);
  }
  IndexRun Middle = Common.solve(Innermost.Index, Context.Emit);
  IndexRun All = Any.solve(Innermost.Index, Context.Emit);
  Value *End = Builder.CreateAdd(All.First, All.Count);
  auto AddEach = [&](const Polynomial &Bound, Value *From, Value *To) {
    if ((indicesOf(Bound) & Varying).any())
      writeLoop(Builder, From, To, Sums, [&](Value *Index, Carried &State) {
        addWhereInside(Terms, Index, State);
      });
  };
  AddEach(Innermost.Begin, All.First, createMin(Builder, Middle.First, End));
  addTerms(Middle, Sums);
  Value *Added = createMax(Builder, Middle.Count, Builder.getInt64(0));
  AddEach(Innermost.End, Builder.CreateAdd(Middle.First, Added), End);
}

void SumWriter::writeLoops(ArrayRef<Range> Ranges, Carried &Sums) {
  Emitter &Emit = Context.Emit;
  const Range &Outer = Ranges.front();
  At.bindCorner();
  if (Ranges.size() > 1) {
    Value *Begin = Emit.polynomial(Outer.Begin);
    writeLoop(Builder, Begin, Emit.polynomial(Outer.End), Sums,
              [&](Value *Index, Carried &State) {
                Emit.bind(Outer.Index, Index);
                writeLoops(Ranges.drop_front(), State);
              });
    return;
  }
  Domain Terms = At.Of.Terms.about(Outer.Index);
  Terms.add(Outer);
  if (IsTriangular)
    addTriangle(Terms, Sums);
  else
    addTerms(Terms.solve(Outer.Index, Emit), Sums);
}

/// Adds up the copies of each accumulator, and then its lanes.
Pieces SumWriter::addUp(Carried Sums, ArrayRef<Piece> Shape) const {
  for (; Sums.size() > Layout.size(); Sums.truncate(Sums.size() / 2))
    for (size_t Index = 0, Half = Sums.size() / 2; Index < Half; ++Index)
      Sums[Index] = addVectors(Builder, Sums[Index], Sums[Index + Half]);
  Pieces Totals = Layout;
  for (auto [Part, Total] : zip(Totals, Sums))
    Part.Vector = Total;
  if (Run > 1) {
    // In the order in which they are wanted, the totals need few shuffles.
    std::map<Cell, size_t> Order;
    for (const Piece &Part : Shape)
      for (Cell Lane : Part.Cells)
        Order.try_emplace(Lane, Order.size());
    stable_sort(Totals, [&](const Piece &Left, const Piece &Right) {
      return Order[Left.Cells.front()] < Order[Right.Cells.front()];
    });
    Totals = addLanes(Builder, Totals, Run);
  }
  Pieces Wanted(Shape);
  rearrange(Builder, Totals, Wanted, Context.Spare);
  return Wanted;
}

Carried SumWriter::write(TileValues &Around, ArrayRef<Piece> Shape) {
  const Expr &Start = Sum[0];
  // Where it may, the start waits until the end, and no term waits for it.
  bool MayWait = Regroups && !Start.contains(Op::Sum) &&
                 !Start.contains(isChoice) && !Start->UsesPartial;
  bool StartsLate = !Start.isWhole(0) && (Run > 1 || MayWait);
  Expr Zero = neutralZero(Sum->Type, Context.Permits);
  Carried Sums = Around.evaluate(StartsLate ? Zero : Start,
                                 Start->UsesPartial ? Shape : ArrayRef(Layout));
  for (unsigned Copy = 1; Copy < Copies; ++Copy)
    append_range(Sums, Around.evaluate(Zero, Layout));
  writeLoops(Sum->Ranges, Sums);

  Carried Results;
  for (const Piece &Part : addUp(std::move(Sums), Shape))
    Results.push_back(Part.Vector);
  if (StartsLate)
    for (auto [Result, First] : zip(Results, Around.evaluate(Start, Shape)))
      Result = addVectors(Builder, First, Result);
  return Results;
}

Carried chainfold::writeSum(const Tile &At, TileValues &Around,
                            const Expr &Node, ArrayRef<Piece> Shape) {
  // To a sum inside a step, the outer sum's index is a number like any other.
  At.bindCorner();
  Tile Outer = At;
  Outer.Axes[DepthAxis] = {};
  return SumWriter(Outer, Node).write(Around, Shape);
}
