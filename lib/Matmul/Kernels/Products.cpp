//===- Products.cpp - Kernels for statements with sums --------------------===//

#include "chainfold/Matmul/Kernels/Products.h"
#include "chainfold/Matmul/Kernels/GeneralForm.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/NormalForm.h"
#include "chainfold/Matmul/Kernels/Panels.h"
#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "chainfold/Matmul/Kernels/TileLoops.h"
#include "chainfold/Matmul/Kernels/VectorUnits.h"
#include "chainfold/Support/Environment.h"

using namespace llvm;
using namespace chainfold;

/// A tile repeats the expression for each of its vectors.
static constexpr unsigned MaxNodes = 160;
/// LLVM unrolls this many multiplications, and may then vectorise a loop around
/// them.
static constexpr int64_t MaxUnrolledWork = 27;
/// The way to the tiles takes as long as this many multiplications in LLVM's
/// loops, where each start of a loop along the rows counts as a few more.
static constexpr int64_t MinWork = 190, WorkPerLoop = 8;
/// The same for each pass through a batch.
static constexpr int64_t MinBatchWork = 16;
/// With fewer elements, a tile overlaps no more sums than the CPU does by
/// itself. It takes more to beat sums that LLVM vectorises, or to fill a panel.
static constexpr int64_t MinElements = 4, MinDots = 10, MinPanelElements = 20;
static constexpr int64_t TriangleFactor = 12;
/// Batches of square products up to this size have code of their own. For other
/// products of little work, scalars are faster than vectors.
static constexpr uint64_t MaxTinySize = 4;
static constexpr int64_t MaxScalarWork = 8, MaxScalarDotWork = 40;
/// A scalar loop takes at least this long for each term.
static constexpr double ScalarCycles = 0.7;
/// Of a matrix that multiplies a vector in one band.
static constexpr unsigned ShortVectors = 3;
/// With fewer columns, dot products beat a panel.
static constexpr int64_t MinColumnsForPanel = 12;

static bool suitsTiles(const Expr &Part) {
  // Only the ranges around a load are known not to be empty.
  if (Part.is(Op::Sum) && (Part->Ranges.empty() || !Part[1].contains(Op::Load)))
    return false;
  return Part.is(Op::Load) || Part.is(Op::Sum)
             ? hasKernels(Part->Type)
             : !isCall(Part) || Part->FreeIndices.none();
}

/// The type that decides how many lanes a vector has: that of the widest sum.
/// Nothing if tiles cannot compute \p S.
static std::optional<ElementType> findLaneType(const Statement &S) {
  if (S.Value->Size > MaxNodes || !hasKernels(S.Output.Type) ||
      S.Value.contains(std::not_fn(suitsTiles)))
    return std::nullopt;
  std::optional<ElementType> Widest;
  for (const Expr &Sum : findSums(S.Value))
    if (!Widest || Sum->Type.Bits > Widest->Bits)
      Widest = Sum->Type;
  return Widest;
}

/// A call would spill a whole tile, so it waits for a pass of its own.
static std::optional<std::array<Statement, 2>>
splitOffCalls(const Statement &S) {
  if (findLaneType(S) || S.Value->Size > Expr::MaxNodes)
    return std::nullopt;
  auto Parts = splitAfterSum(S);
  return Parts && findLaneType(Parts->front()) ? Parts : std::nullopt;
}

static VectorUnit describeUnit(const Statement &S, ElementType Lane,
                               const KernelTarget &Target, const Function *F) {
  VectorUnit Unit = describeVectors(Target.TTI, Lane, F);
  Unit.Fuses = Lane.IsFloat && Unit.Lanes * Lane.Bits > 128 &&
               (S.Permits.Fuse || S.Value.contains(Op::MultiplyAdd));
  Unit.Regroups = all_of(findSums(S.Value), [&](const Expr &Sum) {
    return mayRegroup(Sum, S.Permits);
  });
  return Unit;
}

/// How many values the index of \p Over has within \p Ranges.
static Polynomial countIn(const Range &Over, ArrayRef<Range> Ranges) {
  auto [Least, Greatest] = boundsOf(Polynomial::atom(Over.Index), Ranges);
  return Greatest - Least + 1;
}

/// The terms of the first sum, at most.
static Polynomial countTerms(const Statement &S) {
  Expr Sum = findSums(S.Value).front();
  RangeList Around = S.Ranges;
  append_range(Around, Sum->Ranges);
  Polynomial Terms = 1;
  for (const Range &Each : Sum->Ranges)
    Terms = Terms * countIn(Each, Around);
  return Terms;
}

/// The run-time sizes of one product in a batch, whose operands all differ from
/// pass to pass. None if \p S is no such batch.
static SmallVector<AtomId, 4> findBatchedSizes(const Statement &S) {
  IndexSet Everywhere = indicesOf(S.Ranges);
  RangeList All = S.Ranges;
  for (const Expr &Sum : findSums(S.Value)) {
    append_range(All, Sum->Ranges);
    for (const Expr &Load : findAll(Sum[1], Op::Load))
      if (Load->FreeIndices.any())
        Everywhere &= Load->FreeIndices;
  }
  SmallVector<AtomId, 4> Sizes;
  if (Everywhere.none() || Everywhere == indicesOf(S.Ranges) ||
      !all_of(All, std::mem_fn(&Range::isRectangular)))
    return {};
  for (const Range &Each : All) {
    if (Everywhere[Each.Index] ||
        fixedExtent(Each).value_or(UINT64_MAX) <= MaxTinySize)
      continue;
    if (!Each.End.asAtom())
      return {};
    Sizes.push_back(*Each.End.asAtom());
  }
  return Sizes;
}

bool chainfold::isBatchOfProducts(const Statement &S) {
  return !findBatchedSizes(normalize(S, false)).empty();
}

std::optional<Conditions>
chainfold::whenProductPays(const Statement &Given, const KernelTarget &Target) {
  if (auto Parts = splitOffCalls(Given))
    return whenProductPays(Parts->front(), Target);
  std::optional<ElementType> Lane = findLaneType(Given);
  if (!Lane)
    return std::nullopt;
  Statement S = normalize(Given, Target.FusesMultiplyAdd);
  VectorUnit Unit = describeUnit(S, *Lane, Target, nullptr);
  std::optional<Scheme> Chosen = chooseScheme(S, Unit, {Target.StackBytes});
  // LLVM vectorises a lone sum as well as a tile would, if that is permitted.
  if (!Chosen || S.Ranges.empty() ||
      Chosen->Cycles > ScalarCycles * (Lane->IsComplex ? 4 : 1) *
                           std::max(S.Value->Size / 8.0, 2.0))
    return std::nullopt;

  auto Count = [&](const Range &Over) {
    return is_contained(S.Ranges, Over) ? countIn(Over, S.Ranges) : 1;
  };
  Polynomial Terms = countTerms(S), Columns = Count(Chosen->Columns);
  Polynomial Elements = Count(Chosen->Rows) * Columns, Work = Elements * Terms;
  Polynomial Passes = 1;
  for (const Range &Each : Chosen->Batches)
    Passes = Passes * Count(Each);
  Conditions Tests;
  // The general product gains even where a sum turns out to have one term.
  bool IsGeneral = !Elements.asConstant() && !Terms.asConstant() &&
                   readGeneralProduct(Given, Target.FusesMultiplyAdd);
  if (!IsGeneral)
    Tests.NotNegative.push_back(Terms - 2);
  auto Require = [&](const Polynomial &Amount, int64_t Least) {
    Tests.NotNegative.push_back(Amount - Least);
  };
  bool HasPanel = !Chosen->Gathered.empty();
  if (Chosen->Tiled.Tiles.Packs || !findBatchedSizes(S).empty()) {
    Require(Elements * Passes, MinPanelElements);
    Require(Work * Passes, MinWork);
  } else if (Work.asConstant()) {
    Require(Work, MaxUnrolledWork + 1);
    Require(Elements, 2);
  } else {
    int64_t Least = HasPanel          ? MinPanelElements
                    : Chosen->isDot() ? MinDots
                                      : MinElements;
    // Along a diagonal, tiles are no faster than loops.
    if (!all_of(S.Ranges, std::mem_fn(&Range::isRectangular)) ||
        any_of(findSums(S.Value), [&](const Expr &Sum) {
          Domain Bounds(Sum->Ranges);
          AtomId Lanes =
              S.Ranges.size() == 1 ? S.Ranges[0].Index : Chosen->Rows.Index;
          return Bounds.ties(Sum->Ranges.back().Index, Lanes);
        }))
      Least *= TriangleFactor;
    Require(Elements, Least);
    // Each row of a table is tested for overlaps.
    Require((Work + Columns * Terms * WorkPerLoop) * Passes,
            MinWork * (HasPanel || S.Output.Row ? 4 - IsGeneral : 2) / 2);
    if (!Chosen->Batches.empty())
      Require(Work, MinBatchWork * (HasPanel ? 4 : 1));
  }
  if (!Tests.simplify())
    return std::nullopt;
  return Tests;
}

namespace {

class ProductWriter {
public:
  ProductWriter(const Statement &S, ElementType Lane, const VectorUnit &Unit,
                const KernelTarget &Target, Emitter &Emit);

  bool writePlanned(const Statement &S, const Scheme &Chosen);
  void write(const Statement &S, const Scheme &Chosen);
  void writeVersions(const Statement &S, const Scheme &Usual);
  void writeBatch(const Statement &S, const Scheme &Usual,
                  ArrayRef<AtomId> Sizes, int64_t Tiny);

  KernelContext Context;

private:
  SchemeOptions options() const {
    return {Target.StackBytes, std::nullopt, Target.IsCompact};
  }

  Statement assume(const Statement &S, ArrayRef<AtomId> Sizes,
                   int64_t Size) const;

  const KernelTarget &Target;
};

} // namespace

ProductWriter::ProductWriter(const Statement &S, ElementType Lane,
                             const VectorUnit &Unit, const KernelTarget &Target,
                             Emitter &Emit)
    : Context(Emit, Unit, S.Permits, choosePadding(S)), Target(Target) {
  // Without the attribute, every width that the CPU has is legal.
  Function &F = *Emit.Builder.GetInsertBlock()->getParent();
  unsigned Bits = Unit.Lanes * Lane.Bits;
  if (!F.hasFnAttribute("min-legal-vector-width"))
    F.addFnAttr("min-legal-vector-width", "0");
  AttributeFuncs::updateMinLegalVectorWidthAttr(F, Bits);
}

static bool isFixed(const Range &Over) {
  return Over.Begin.isZero() && fixedExtent(Over);
}

/// A small product of constant sizes gets the tile that fits it best.
bool ProductWriter::writePlanned(const Statement &S, const Scheme &Chosen) {
  std::optional<Integer> Work =
      (Chosen.Rows.End * Chosen.Columns.End * countTerms(S)).asConstant();
  if (Target.IsCompact || Chosen.Tiled.Tiles.Packs || !isFixed(Chosen.Rows) ||
      !isFixed(Chosen.Columns) ||
      Work.value_or(Unbounded) >= Environment::MinWorkForHeap)
    return false;
  // Each temporary may be moved to the next cache line.
  uint64_t Bytes = Target.StackBytes * 15 / 16;
  auto Last = planKernel({S.Value, Chosen.Rows, Chosen.Columns}, S.Output,
                         Context.Unit, {Bytes, Bytes});
  double Unplanned = Chosen.Cycles * double(*Work);
  if (!Last || (!Chosen.Gathered.empty() && Last->Cycles > 1.2 * Unplanned))
    return false;
  writeBatches(Context.Emit, Chosen.Batches,
               [&] { writeSteps(Context, *Last, S.Output); });
  return true;
}

void ProductWriter::write(const Statement &S, const Scheme &Chosen) {
  if (writePlanned(S, Chosen))
    return;
  writeScheme(Context, Chosen, Target, [&] {
    SchemeOptions NoPanel = options();
    NoPanel.StackBytes = 0;
    writeScheme(Context, *chooseScheme(S, Context.Unit, NoPanel), Target,
                nullptr);
  });
}

Statement ProductWriter::assume(const Statement &S, ArrayRef<AtomId> Sizes,
                                int64_t Size) const {
  auto With = [&](AtomId Atom) {
    return is_contained(Sizes, Atom) ? std::optional(Polynomial(Size))
                                     : std::nullopt;
  };
  return normalize(substitute(S, With), Target.FusesMultiplyAdd);
}

/// Tries \p Tiny for all \p Sizes, then the next larger one.
void ProductWriter::writeBatch(const Statement &S, const Scheme &Usual,
                               ArrayRef<AtomId> Sizes, int64_t Tiny) {
  IRBuilderBase &Builder = Context.Builder;
  auto Size = [&](AtomId Atom) {
    return Context.Emit.polynomial(Polynomial::atom(Atom));
  };
  Carried None;
  if (Tiny > int64_t(MaxTinySize)) {
    Value *Work = Builder.getInt64(1);
    for (AtomId Atom : Sizes)
      Work = Builder.CreateMul(Work, Size(Atom));
    bool IsAlongRows = !Usual.isDot() && Usual.Tiled.Tiles.Vectors > 1;
    return writeBranch(
        Builder,
        Builder.CreateICmpULE(
            Work,
            Builder.getInt64(IsAlongRows ? MaxScalarWork : MaxScalarDotWork)),
        None,
        [&](Carried &) {
          write(S, *chooseScheme(S, Context.Unit, {0, Direction::None}));
        },
        [&](Carried &) {
          if (Target.WriteLarger)
            return Target.WriteLarger(Context.Emit);
          write(S, Usual);
        });
  }
  SmallVector<Value *, 4> Tests;
  for (AtomId Atom : Sizes)
    Tests.push_back(Builder.CreateICmpEQ(Size(Atom), Builder.getInt64(Tiny)));
  writeBranch(
      Builder, Builder.CreateAnd(Tests), None,
      [&](Carried &) {
        Statement Fixed = assume(S, Sizes, Tiny);
        write(Fixed, *chooseScheme(Fixed, Context.Unit, options()));
      },
      [&](Carried &) { writeBatch(S, Usual, Sizes, Tiny + 1); });
}

/// Adds a version for the thin shapes that \p Usual is slow for.
void ProductWriter::writeVersions(const Statement &S, const Scheme &Usual) {
  Emitter &Emit = Context.Emit;
  IRBuilderBase &Builder = Context.Builder;
  if (auto Sizes = findBatchedSizes(S);
      !Sizes.empty() && (!Target.IsCompact || Target.WriteLarger))
    return writeBatch(S, Usual, Sizes, Target.IsCompact ? MaxTinySize + 1 : 2);
  Statement Thin = S;
  std::optional<Scheme> Other;
  Value *IsThin = Builder.getFalse();
  auto IsBelow = [&](const Polynomial &Count, int64_t Limit) {
    return Builder.CreateICmpSLT(Emit.polynomial(Count),
                                 Builder.getInt64(Limit));
  };
  bool MayBeThin = !Target.IsCompact && !Usual.isDot() &&
                   Usual.Rows.isRectangular() &&
                   Usual.Columns.isRectangular() &&
                   !(isFixed(Usual.Rows) && isFixed(Usual.Columns));
  if (MayBeThin && !Usual.Gathered.empty()) {
    Other = chooseScheme(S, Context.Unit, {0, Direction::Terms});
    if (Other && Other->Cycles < 3 * Usual.Cycles)
      IsThin = Builder.CreateAnd(
          Builder.CreateOr(IsBelow(Usual.Columns.End, MinColumnsForPanel),
                           IsBelow(Usual.Rows.End, Context.Unit.Lanes / 2 + 1)),
          Builder.CreateNot(IsBelow(countTerms(S), Context.Unit.Lanes)));
  }
  // Vectors along a size that turns out to be 1 would be nearly empty.
  std::optional<AtomId> Size = Usual.Rows.End.asAtom();
  if (MayBeThin && IsThin == Builder.getFalse() && Size &&
      Usual.Columns.End != 1) {
    Thin = assume(S, *Size, 1);
    Other = chooseScheme(Thin, Context.Unit,
                         {Target.StackBytes, std::nullopt, /*IsCompact=*/true});
    if (Other && !Thin.Ranges.empty())
      IsThin = IsBelow(Usual.Rows.End, 2);
  }
  // A short matrix times a vector is done before the blocking has been set up.
  if (MayBeThin && Usual.Columns.End == 1 && !hasDiagonal(S) &&
      Usual.Gathered.empty() && Usual.Batches.empty() &&
      Usual.Tiled.Tiles.Vectors > ShortVectors) {
    TiledStatement Short = Usual.Tiled;
    Short.Tiles.Vectors = ShortVectors;
    Short.IsCompact = true;
    Carried None;
    return writeBranch(
        Builder, IsBelow(Usual.Rows.End, Short.Tiles.rows() + 1), None,
        [&](Carried &) { writeOneBand(Context, Short); },
        [&](Carried &) { write(S, Usual); });
  }
  Carried None;
  writeBranch(
      Builder, IsThin, None, [&](Carried &) { write(Thin, *Other); },
      [&](Carried &) { write(S, Usual); });
}

bool chainfold::writeProduct(const Statement &Given, KernelTarget Target,
                             Emitter &Emit) {
  if (auto Parts = splitOffCalls(Given)) {
    if (!writeProduct(Parts->front(), Target, Emit))
      return false;
    Emit.statement(Parts->back());
    return true;
  }
  std::optional<ElementType> Lane = findLaneType(Given);
  if (!Lane)
    return false;
  Statement S = normalize(Given, Target.FusesMultiplyAdd);
  // Each kind of tile has a second form for where it crosses a diagonal.
  Target.IsCompact |= hasDiagonal(S);
  VectorUnit Unit = describeUnit(S, *Lane, Target,
                                 Emit.Builder.GetInsertBlock()->getParent());
  std::optional<Scheme> Chosen = chooseScheme(
      S, Unit, {Target.StackBytes, std::nullopt, Target.IsCompact});
  if (!Chosen)
    return false;
  ProductWriter(S, *Lane, Unit, Target, Emit).writeVersions(S, *Chosen);
  return true;
}

bool chainfold::writeFusedProducts(const Program &Does,
                                   const KernelTarget &Target, Emitter &Emit) {
  std::optional<Statement> Whole =
      Does.Statements.size() > 1 ? inlineTemporaries(Does) : std::nullopt;
  std::optional<ElementType> Lane = Whole ? findLaneType(*Whole) : std::nullopt;
  if (!Lane)
    return false;
  Statement S = normalize(*Whole, Target.FusesMultiplyAdd);
  for (AtomId Unused : findUnusedIndices(S, 2))
    if (S.Ranges.size() < 2)
      S.Ranges.push_back({Unused, 0, 1});
  if (S.Ranges.size() != 2 || !all_of(S.Ranges, isFixed))
    return false;
  VectorUnit Unit = describeUnit(S, *Lane, Target,
                                 Emit.Builder.GetInsertBlock()->getParent());
  uint64_t Bytes = Target.StackBytes * 15 / 16;
  std::shared_ptr<const KernelStep> Last;
  // Copies may take the room that the results need.
  for (uint64_t CopyBytes : {Bytes, uint64_t(0)})
    if (!Last)
      Last = planKernel({S.Value, S.Ranges[0], S.Ranges[1]}, S.Output, Unit,
                        {CopyBytes, Bytes});
  if (!Last || any_of(findLateReads(*Last), [&](const Expr &Load) {
        return Load->Place.Buffer == S.Output.Buffer &&
               !(Load->Place == S.Output);
      }))
    return false;
  ProductWriter Writer(S, *Lane, Unit, Target, Emit);
  writeSteps(Writer.Context, *Last, S.Output);
  return true;
}
