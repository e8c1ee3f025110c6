//===- Panels.cpp - Block products for the caches -------------------------===//

#include "chainfold/Matmul/Kernels/Panels.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/PanelMemory.h"
#include "chainfold/Matmul/Kernels/Storage.h"
#include "chainfold/Matmul/Kernels/TileLoops.h"
#include "chainfold/Support/Environment.h"

using namespace llvm;
using namespace chainfold;

static constexpr int64_t MinBlockTerms = 64, MaxBlockTerms = 512;
/// An operand whose rows are adjacent is copied only for this many columns.
static constexpr int64_t MinColumnsToCopy = 32;
/// A few columns do too little work to hide the misses of a strided walk. A
/// large operand is then read in as many streams as a prefetcher can follow.
static constexpr int64_t FewColumns = 4, StreamedDepth = 16;
/// A copy transposes this many terms at a time.
static constexpr unsigned TransposedTerms = 4;
/// A panel for a whole sum may be this many times the size of the cache.
static constexpr int64_t MaxOversize = 16;

/// Folds a constant false.
static Value *createAnd(IRBuilderBase &Builder, Value *X, Value *Y) {
  return X == Builder.getFalse()   ? X
         : Y == Builder.getFalse() ? Y
                                   : Builder.CreateAnd(X, Y);
}

void chainfold::writeBatches(Emitter &Emit, ArrayRef<Range> Batches,
                             function_ref<void()> Body) {
  if (Batches.empty())
    return Body();
  const Range &Outer = Batches.front();
  Value *Begin = Emit.polynomial(Outer.Begin);
  Carried None;
  writeLoop(Emit.Builder, Begin, Emit.polynomial(Outer.End), None,
            [&](Value *Index, Carried &) {
              Emit.bind(Outer.Index, Index);
              writeBatches(Emit, Batches.drop_front(), Body);
            });
}

/// What \p Value gains by what is added to \p Sum, if that is in proportion.
static Expr findLinearPart(const Expr &Value, const Expr &Sum) {
  if (Value == Sum)
    return Value;
  ExprNode Part = *Value;
  SmallVector<size_t, 2> Sides;
  for (auto [Side, Operand] : enumerate(Part.Operands))
    if (Operand.contains(Op::Sum)) {
      Sides.push_back(Side);
      if (!(Operand = findLinearPart(Operand, Sum)))
        return {};
    }
  if (isChoice(Value) || Value->Name == "select") {
    if (Sides.size() != 2 || Sides[0] != Part.Operands.size() - 2)
      return {};
    return Part.Operands[Sides[0]] == Part.Operands[Sides[1]]
               ? Part.Operands.back()
               : Expr(Part);
  }
  if (Sides.size() != 1)
    return {};
  if (Value.is(Op::Add) || (Value.is(Op::Subtract) && Sides[0] == 0))
    return Part.Operands[Sides[0]];
  if (Value.is(Op::Subtract))
    return Expr::apply(Op::Negate, {Part.Operands[1]});
  return Value.is(Op::Multiply) || Value.is(Op::Negate) ? Expr(Part) : Expr();
}

/// The value to store after a block of \p Sum's terms. \p Before and \p After
/// are zero in the first and the last block. Null if the output cannot hold
/// what the next block needs.
static Expr resume(const TiledStatement &Tiled, const Expr &Sum,
                   Permission Permits, const Polynomial &Before,
                   const Polynomial &After) {
  const Access &Output = Tiled.Output;
  const Expr &Whole = Tiled.Value, &Start = Sum[0];
  Expr Stored = Expr::load(Output), Zero = Expr::whole(0, Sum->Type);
  if (Sum->Type != Output.Type || readsOutput(Sum[1], Output))
    return {};
  auto From = [&](const Expr &Later) {
    return Expr::sum(Sum->Ranges,
                     Start == Later || (Start.isWhole(0) && Later == Zero)
                         ? Start
                         : Expr::choose(Op::IfZero, Before, Start, Later),
                     Sum[1]);
  };
  if (Whole == Sum && !(Start.isWhole(0) && mayRegroup(Sum, Permits)))
    return From(Stored);
  if (mayRegroup(Sum, Permits) &&
      (Permits.IgnoreZeroSign || !Sum->Type.IsFloat))
    if (Expr Gain = findLinearPart(Whole, Sum);
        Gain && !readsOutput(replacePart(Gain, Sum, Zero), Output))
      return replacePart(
          Whole == Stored + Gain || Whole == Gain + Stored
              ? Whole
              : Expr::choose(Op::IfZero, Before, Whole, Stored + Gain),
          Sum, From(Zero));
  if (readsOutput(replacePart(Whole, Sum, Zero), Output))
    return {};
  return replacePart(Expr::choose(Op::IfZero, After, Whole, Sum), Sum,
                     From(Stored));
}

namespace {

/// An operand, and the symbols by which tiles find it.
struct Panel {
  Expr Operand;
  AtomId Buffer, Stride;
  Access Place;
};

class PanelWriter {
public:
  PanelWriter(KernelContext &Context, const Scheme &Chosen,
              const KernelTarget &Target, ExprList Operands);

  void write(function_ref<void()> WithoutPanels);

private:
  Value *countIn(const Range &Over) const;
  Value *testLarge() const;
  Value *testHeapPays() const;
  Value *testStreams() const;
  Value *countBlockTerms(Value *Streams) const;
  Value *countStackTerms(Value *Width) const;
  void writeBlock(Value *Start, Value *Count);
  void writeBand(IndexRun Rows, Value *Start, Value *Count,
                 function_ref<void()> WriteTiles);
  void copy(const Panel &Each, IndexRun Rows, IndexRun Terms);
  void fill(IndexRun Rows, Value *Width, IndexRun Terms);
  Value *number(int64_t Value) const { return Builder.getInt64(Value); }
  Polynomial addNumber() {
    return Polynomial::atom(Context.addSymbol(nullptr));
  }
  void bind(const Polynomial &Symbol, Value *V) {
    Emit.bind(*Symbol.asAtom(), V);
  }

  KernelContext &Context;
  Emitter &Emit;
  IRBuilderBase &Builder;
  const Scheme &Chosen;
  const KernelTarget &Target;
  Expr Sum;
  /// The rows and terms that are copied.
  Domain Shared;
  RangeList AllRanges;
  /// The least term, and how many there are from it to the greatest.
  Value *FirstTerm, *AllTerms;
  Polynomial Before, After, BandFirst, BlockFirst, BlockCount;
  /// For one block of terms, with panels for operands.
  TiledStatement Blocked;
  SmallVector<Panel, 2> Panels;
  int64_t RowBytes = 0, CacheBytes;
  bool Gathers, Resumes, IsRectangular;
  /// Whether the panels are on the heap, and where they are.
  Value *OnHeap, *Memory = nullptr;
};

} // namespace

PanelWriter::PanelWriter(KernelContext &Context, const Scheme &Chosen,
                         const KernelTarget &Target, ExprList Operands)
    : Context(Context), Emit(Context.Emit), Builder(Context.Builder),
      Chosen(Chosen), Target(Target), Sum(findSums(Chosen.Tiled.Value).front()),
      Shared(findSharedDomain(Chosen.Tiled)), AllRanges(Chosen.Batches),
      Before(addNumber()), After(addNumber()), BandFirst(addNumber()),
      BlockFirst(addNumber()), BlockCount(addNumber()), Blocked(Chosen.Tiled),
      CacheBytes(cacheBytesOf(Target)), Gathers(!Chosen.Gathered.empty()),
      OnHeap(Builder.getFalse()) {
  const Range &Depth = Sum->Ranges[0];
  bool RowsLast = (indicesOf(Chosen.Rows.Begin) |
                   indicesOf(Chosen.Rows.End))[Blocked.Column];
  AllRanges.push_back(RowsLast ? Chosen.Columns : Chosen.Rows);
  AllRanges.push_back(RowsLast ? Chosen.Rows : Chosen.Columns);
  AllRanges.push_back(Depth);
  FirstTerm =
      Emit.polynomial(boundsOf(Polynomial::atom(Depth.Index), AllRanges).first);
  AllTerms = countIn(Depth);
  IsRectangular = Depth.isRectangular();

  Expr Resumed = resume(Blocked, Sum, Context.Permits, Before, After);
  Resumes = bool(Resumed);
  if (Resumes)
    Blocked.Value = Resumed;
  Expr Step = Sum[1];
  for (const Expr &Operand : Operands) {
    AtomId Buffer = Context.addSymbol(nullptr),
           Stride = Context.addSymbol(nullptr);
    Polynomial Address =
        (Polynomial::atom(Blocked.Row) - BandFirst) * Operand->Type.bytes() +
        (Polynomial::atom(Depth.Index) - BlockFirst) * Polynomial::atom(Stride);
    Panels.push_back(
        {Operand, Buffer, Stride, {Buffer, Address, Operand->Type}});
    Step = replacePart(Step, Operand, Expr::load(Panels.back().Place));
    RowBytes += Operand->Type.bytes();
    if (Gathers && IsRectangular && !Operand.contains(isChoice) &&
        !Blocked.Elements.ties(Blocked.Row, Blocked.Column))
      Blocked.Padded.push_back({Buffer, Blocked.Tiles.Vector.Rows});
  }
  Range Block{Depth.Index, BlockFirst, BlockFirst + BlockCount};
  if (!IsRectangular)
    Blocked.Terms.add(Block);
  Expr Old = findSums(Blocked.Value).front();
  Blocked.Value =
      replacePart(Blocked.Value, Old,
                  Expr::sum({IsRectangular ? Block : Depth}, Old[0], Step));
}

/// How many values the index has in all.
Value *PanelWriter::countIn(const Range &Over) const {
  auto [Least, Greatest] = boundsOf(Polynomial::atom(Over.Index), AllRanges);
  return Emit.polynomial(Greatest - Least + 1);
}

/// Whether there is enough work for the heap. Each bound that depends on an
/// index is taken to leave a quarter.
Value *PanelWriter::testLarge() const {
  Value *Work = number(1);
  uint64_t Least = Environment::MinWorkForHeap;
  for (const Range &Each : AllRanges) {
    Work = Builder.CreateMul(Work, countIn(Each));
    Least *= Each.isRectangular() ? 1 : 4;
  }
  return Builder.CreateICmpUGE(Work, number(int64_t(Least)));
}

/// How many terms of \p Width rows fit on the stack.
Value *PanelWriter::countStackTerms(Value *Width) const {
  int64_t Lanes = Blocked.Tiles.Vector.Rows;
  Value *Terms = nullptr;
  for (int64_t Rows = Blocked.Tiles.rows(); Rows; Rows -= Lanes) {
    Value *Fitting =
        number(int64_t(Chosen.StackBytes) / (Rows * RowBytes) / 4 * 4);
    Terms =
        Terms ? Builder.CreateSelect(Builder.CreateICmpEQ(Width, number(Rows)),
                                     Fitting, Terms)
              : Fitting;
  }
  return Terms;
}

void PanelWriter::copy(const Panel &Each, IndexRun Rows, IndexRun Terms) {
  AtomId Row = Blocked.Row, Depth = Sum->Ranges[0].Index;
  TiledStatement Copy{
      Each.Place,   Each.Operand, Row, Depth, IsRectangular ? Domain() : Shared,
      Blocked.Tiles};
  Copy.Elements.add(Context.addRange(Row, Rows));
  Copy.Elements.add(Context.addRange(Depth, Terms));
  Copy.Tiles.Columns = 1;
  Copy.IsCompact = Target.IsCompact;
  // Vectors that cross a diagonal take much code to gather.
  if (Each.Operand.contains(isChoice) || (Gathers && Shared.ties(Row, Depth))) {
    Copy.Tiles = Tiling();
  } else if (Gathers) {
    Copy.Tiles.Vectors = 1;
    if (any_of(findAll(Each.Operand, Op::Load), [&](const Expr &Load) {
          return isContiguous(Load->Place, Depth);
        }))
      Copy.Tiles.Columns =
          std::min(Copy.Tiles.Vector.Rows,
                   TransposedTerms / (Each.Operand->Type.IsComplex ? 2 : 1));
    if (IsRectangular)
      Copy.Padded.push_back({Each.Buffer, Copy.Tiles.Vector.Rows});
  }
  writeTiles(Context, Copy);
}

/// Binds the panels' symbols, to copies or else to the operands themselves.
void PanelWriter::fill(IndexRun Rows, Value *Width, IndexRun Terms) {
  AtomId Depth = Sum->Ranges[0].Index;
  // A narrower band is rare, and is read in place if it can be.
  Value *Copies = Builder.getTrue();
  if (!Gathers) {
    Width = number(Blocked.Tiles.rows());
    Copies =
        createAnd(Builder, Builder.CreateICmpEQ(Rows.Count, Width), OnHeap);
    Rows.Count = Width;
  }
  auto Copy = [&](Carried &Places) {
    Value *Next = Memory;
    for (const Panel &Each : Panels) {
      Value *Stride =
          Builder.CreateMul(Width, number(Each.Operand->Type.bytes()));
      Emit.bind(Each.Buffer, Next);
      Emit.bind(Each.Stride, Stride);
      Places.append({Next, Stride});
      copy(Each, Rows, Terms);
      Next = Builder.CreatePtrAdd(Next, Builder.CreateMul(Stride, Terms.Count));
    }
  };
  auto Refer = [&](Carried &Places) {
    Emit.bind(Blocked.Row, Rows.First);
    Emit.bind(Depth, Terms.First);
    for (const Panel &Each : Panels)
      Places.append({Emit.address(Each.Operand->Place),
                     Emit.polynomial(Each.Operand->Place.stride(Depth))});
  };
  Carried Places;
  writeBranch(Builder, Copies, Places, Copy, Refer);
  for (auto [Position, Each] : enumerate(Panels)) {
    Emit.bind(Each.Buffer, Places[2 * Position]);
    Emit.bind(Each.Stride, Places[2 * Position + 1]);
  }
}

/// A panel on the stack takes only some of the block's terms.
void PanelWriter::writeBand(IndexRun Rows, Value *Start, Value *Count,
                            function_ref<void()> WriteTiles) {
  int64_t Lanes = Blocked.Tiles.Vector.Rows;
  Value *Width =
      Builder.CreateAnd(createOffset(Builder, Rows.Count, Lanes - 1), -Lanes);
  Value *Step = Count;
  if (Gathers && Resumes)
    Step = isa<Constant>(OnHeap)
               ? countStackTerms(Width)
               : Builder.CreateSelect(OnHeap, Count, countStackTerms(Width));
  bind(BandFirst, Rows.First);
  writeRanges(Builder, Count, Step, [&](Value *Within, Value *Terms) {
    Value *Done = createOffset(Builder, Start, Within);
    Value *First = createOffset(Builder, FirstTerm, Done);
    bind(Before, Done);
    bind(After, Builder.CreateSub(AllTerms, Builder.CreateAdd(Done, Terms)));
    bind(BlockFirst, First);
    bind(BlockCount, Terms);
    fill(Rows, Width, {First, Terms});
    WriteTiles();
  });
}

void PanelWriter::writeBlock(Value *Start, Value *Count) {
  writeTiles(Context, Blocked,
             [&](IndexRun Rows, function_ref<void()> WriteTiles) {
               writeBand(Rows, Start, Count, WriteTiles);
             });
}

Value *PanelWriter::testHeapPays() const {
  if (!Target.MayAllocate || Target.IsCompact || (!Gathers && !IsRectangular))
    return Builder.getFalse();
  Value *Pays = testLarge();
  if (!Gathers)
    Pays = createAnd(Builder, Pays,
                     Builder.CreateICmpSGE(countIn(Chosen.Columns),
                                           number(MinColumnsToCopy)));
  if (Resumes)
    return Pays;
  int64_t Deepest =
      MaxOversize * CacheBytes / (RowBytes * Blocked.Tiles.rows());
  return createAnd(Builder, Pays,
                   Builder.CreateICmpSLE(AllTerms, number(Deepest)));
}

Value *PanelWriter::testStreams() const {
  if (!Resumes || Gathers)
    return Builder.getFalse();
  Value *IsThin =
      Builder.CreateICmpSLE(countIn(Chosen.Columns), number(FewColumns));
  Value *Elements = Builder.CreateMul(countIn(Chosen.Rows), AllTerms);
  return createAnd(
      Builder, IsThin,
      Builder.CreateICmpSGE(Elements, number(CacheBytes / 2 / RowBytes)));
}

/// A panel takes up to half of the cache. The columns stream through the rest.
Value *PanelWriter::countBlockTerms(Value *Streams) const {
  if (!Resumes)
    return AllTerms;
  int64_t Deepest =
      std::clamp<int64_t>(CacheBytes / 2 / (RowBytes * Blocked.Tiles.rows()),
                          MinBlockTerms, MaxBlockTerms);
  // A lone block may be deeper, which spares a last one of a few terms.
  Value *Terms =
      Builder.CreateSelect(Builder.CreateICmpSGT(AllTerms, number(Deepest)),
                           number(Deepest / 16 * 12), AllTerms);
  return Streams == Builder.getFalse()
             ? Terms
             : Builder.CreateSelect(Streams, number(StreamedDepth), Terms);
}

void PanelWriter::write(function_ref<void()> WithoutPanels) {
  Value *Wanted = testHeapPays(), *Streams = testStreams();
  if (Wanted == Builder.getFalse() &&
      (Gathers ? !Resumes : Streams == Builder.getFalse()))
    return WithoutPanels();
  Value *Step = countBlockTerms(Streams);
  int64_t Width = alignTo(Blocked.Tiles.rows(), Context.Unit.Lanes);
  Value *Heap = allocatePanel(
      Builder, Wanted, Builder.CreateMul(Step, number(RowBytes * Width)));
  OnHeap = Builder.CreateIsNotNull(Heap);
  Memory = alignToLine(Builder, Heap);
  if (!isa<Constant>(Heap))
    Blocked.IsLarge = OnHeap;
  if (Gathers && Resumes) {
    Value *Stack = createStackPanel(Builder, Chosen.StackBytes);
    Memory = isa<Constant>(Heap) ? Stack
                                 : Builder.CreateSelect(OnHeap, Memory, Stack);
  }

  Carried None;
  writeBranch(
      Builder, Gathers && !Resumes ? OnHeap : Builder.getTrue(), None,
      [&](Carried &) {
        writeBatches(Emit, Chosen.Batches, [&] {
          writeRanges(Builder, AllTerms, Step, [&](Value *Start, Value *Count) {
            writeBlock(Start, Count);
          });
        });
      },
      [&](Carried &) { WithoutPanels(); });
  releasePanel(Builder, Heap);
}

void chainfold::writeScheme(KernelContext &Context, const Scheme &Chosen,
                            const KernelTarget &Target,
                            function_ref<void()> WithoutPanels) {
  if (!Chosen.Gathered.empty())
    return PanelWriter(Context, Chosen, Target, Chosen.Gathered)
        .write(WithoutPanels);
  auto InPlace = [&] {
    writeBatches(Context.Emit, Chosen.Batches,
                 [&] { writeTiles(Context, Chosen.Tiled); });
  };
  // Tiles read these or their copies with the same code.
  ExprList Loads;
  for (const Expr &Operand : findSharedOperands(Chosen.Tiled))
    for (const Expr &Load : findUnconditional(Operand, Op::Load))
      if (isContiguous(Load->Place, Chosen.Rows.Index) && !Load->Place.Row &&
          !is_contained(Loads, Load))
        Loads.push_back(Load);
  if (Loads.empty() || Target.IsCompact)
    return InPlace();
  PanelWriter(Context, Chosen, Target, Loads).write(InPlace);
}
