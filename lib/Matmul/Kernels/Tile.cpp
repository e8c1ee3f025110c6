//===- Tile.cpp - The part of a result that is in registers ---------------===//

#include "chainfold/Matmul/Kernels/Tile.h"
#include "chainfold/Matmul/Kernels/Loops.h"

using namespace llvm;
using namespace chainfold;

/// No caller has this many symbols.
static constexpr AtomId FirstOwnSymbol = 60000;

Value *chainfold::alignToLine(IRBuilderBase &Builder, Value *Pointer) {
  Type *Index = Builder.GetInsertBlock()->getDataLayout().getIndexType(
      Pointer->getType());
  Value *Inside =
      Builder.CreatePtrAdd(Pointer, ConstantInt::get(Index, LineBytes - 1));
  return Builder.CreateIntrinsic(
      Intrinsic::ptrmask, {Pointer->getType(), Index},
      {Inside, ConstantInt::getSigned(Index, -LineBytes)});
}

Value *chainfold::hideSteps(IRBuilderBase &Builder, Value *Pointer) {
  return Builder.CreateStripInvariantGroup(Pointer);
}

void chainfold::prefetchLine(IRBuilderBase &Builder, Value *Line) {
  // Data to be read, into the second-level cache.
  Builder.CreateIntrinsic(
      Intrinsic::prefetch, Line->getType(),
      {Line, Builder.getInt32(0), Builder.getInt32(2), Builder.getInt32(1)});
}

// Sums that may be regrouped need not raise the source's exceptions.
Padding chainfold::choosePadding(const Statement &S) {

  bool MayRaise = S.Value.contains([&](const Expr &Part) {
    return Part.is(Op::Opaque) || Part.is(Op::Divide) ||
           (Part->Type.IsFloat && !S.Permits.Regroup);
  });
  return MayRaise ? Padding::Repeat : Padding::Any;
}

KernelContext::KernelContext(Emitter &Emit, const VectorUnit &Unit,
                             Permission Permits, Padding Spare, Align Alignment)
    : Emit(Emit), Builder(Emit.Builder), Unit(Unit), Permits(Permits),
      Spare(Spare), Alignment(Alignment), Guard(Builder),
      NextSymbol(FirstOwnSymbol) {
  // The order of the sums is final.
  FastMathFlags Flags = flagsOf(Permits);
  Flags.setAllowReassoc(false);
  Builder.setFastMathFlags(Flags);
}

AtomId KernelContext::addSymbol(Value *V) {
  Emit.bind(NextSymbol, V);
  return NextSymbol++;
}

Range KernelContext::addRange(AtomId Index, IndexRun Values) {
  auto Name = [&](Value *V) {
    std::optional<int64_t> Known = getConstant(V);
    return Known ? Polynomial(*Known) : Polynomial::atom(addSymbol(V));
  };
  Polynomial Begin = Name(Values.First);
  return {Index, Begin, Begin + Name(Values.Count)};
}

AllocaInst *chainfold::createVariable(IRBuilderBase &Builder, uint64_t Bytes,
                                      Align Start) {
  BasicBlock &Entry = Builder.GetInsertBlock()->getParent()->getEntryBlock();
  AllocaInst *Variable =
      IRBuilder<>(&Entry, Entry.begin())
          .CreateAlloca(ArrayType::get(Builder.getInt8Ty(), Bytes), nullptr,
                        "kernel.temporary");
  Variable->setAlignment(Start);
  return Variable;
}

const PaddedBuffer *TiledStatement::findPadded(AtomId Buffer) const {
  const auto *Found = find_if(
      Padded, [&](const PaddedBuffer &Each) { return Each.Buffer == Buffer; });
  return Found == Padded.end() ? nullptr : Found;
}

Value *TileAxis::distance(IRBuilderBase &Builder, int Position) const {
  Value *Distance = Builder.getInt64(Position);
  if (isMoved(Position))
    Distance = Builder.CreateNSWSub(Distance, Shift);
  if (!mayBePadding(Position))
    return Distance;
  Value *Last = createOffset(Builder, End, -1);
  Value *Clamped = createMin(Builder, Distance, Last);
  return Begin ? Builder.CreateSelect(Builder.CreateICmpSLT(Distance, Begin),
                                      Last, Clamped)
               : Clamped;
}

IndexRun TileAxis::indices(IRBuilderBase &Builder) const {
  Value *Count = Builder.getInt64(Size);
  return {First, End     ? End
                 : Shift ? Builder.CreateNSWSub(Count, Shift)
                         : Count};
}

static Pieces packColumns(unsigned Rows, unsigned Columns, unsigned Lanes) {
  Pieces Vectors;
  for (unsigned First = 0; First < Rows * Columns; First += Lanes) {
    unsigned Count = std::min(Lanes, Rows * Columns - First);
    CellList &Cells = Vectors.emplace_back().Cells;
    for (unsigned Element : seq(First, First + Count))
      Cells.push_back({int(Element % Rows), int(Element / Rows)});
    Cells.resize(bit_ceil(Count));
  }
  return Vectors;
}

Pieces Tile::layOut() const {
  Patch Vector = Of.Tiles.Vector;
  unsigned Total = Axes[RowAxis].Size;
  if (Of.Tiles.Packs)
    return packColumns(Total, Axes[ColumnAxis].Size, Context.Unit.Lanes);
  unsigned Rows =
      Vector.Columns == 1 ? fitLanes(Total, Vector.Rows) : Vector.Rows;
  // A target would fill up half a register with lanes of its own choice.
  if (Context.Spare == Padding::Repeat && Rows == 2 && Vector.Columns == 1 &&
      Of.Output.Type.part() == ElementType::real(32) && Context.Unit.Lanes >= 4)
    Rows *= 2;
  // An odd remainder takes a mask or several accesses. A last vector that
  // overlaps its neighbour computes some elements twice instead.
  bool MasksAreFree =
      Context.Unit.HasMaskRegisters && Context.Spare == Padding::Any;
  bool Overlaps = !MasksAreFree && Vector.Columns == 1 && Total > Rows &&
                  !isPowerOf2_32(Total % Rows) &&
                  none_of(Of.Padded,
                          [&](const PaddedBuffer &Own) {
                            return Own.Buffer == Of.Output.Buffer ||
                                   Of.Value.contains([&](const Expr &Part) {
                                     return Part->Place.Buffer == Own.Buffer &&
                                            Part->FreeIndices[Of.Row];
                                   });
                          }) &&
                  Of.Output.stride(Of.Row) == Of.Output.Type.bytes();
  Pieces Vectors;
  for (unsigned Column = 0; Column < Axes[ColumnAxis].Size; ++Column)
    for (unsigned First = 0; First < Total; First += Rows) {
      if (Overlaps)
        First = std::min(First, Total - Rows);
      Piece &Part = Vectors.emplace_back();
      for (unsigned Row = First; Row < First + Rows; ++Row)
        Part.Cells.append(Vector.Columns,
                          {Row < Total ? int(Row) : -1, int(Column)});
    }
  return Vectors;
}

void Tile::bind(Cell At) const {
  IRBuilderBase &Builder = Context.Builder;
  for (Axis Along : AllAxes)
    if (const TileAxis &Each = Axes[Along]; Each.Size)
      Context.Emit.bind(
          Each.Index,
          createOffset(Builder, Each.First, Each.distance(Builder, At[Along])));
}

void Tile::bindCorner() const {
  for (const TileAxis &Each : Axes)
    if (Each.Size)
      Context.Emit.bind(Each.Index, Each.First);
}

Value *Tile::createMask(ArrayRef<Cell> Cells, Axis Along, unsigned Bits) const {
  IRBuilderBase &Builder = Context.Builder;
  const TileAxis &Limits = Axes[Along];
  IntegerType *LaneTy = Builder.getIntNTy(Bits > 32 ? 64 : 32);
  SmallVector<Constant *, 16> Positions;
  for (Cell At : Cells)
    Positions.push_back(
        ConstantInt::get(LaneTy, At[Along] < 0 ? Limits.Size : At[Along]));
  if (!Limits.End && all_of(Cells, [&](Cell At) { return At[Along] >= 0; }))
    return nullptr;
  auto Compare = [&](CmpInst::Predicate Test, Value *Limit) {
    if (Limits.End && Limits.isMoved(Cells.front()[Along]))
      Limit = Builder.CreateNSWAdd(Limit, Limits.Shift);
    return Builder.CreateICmp(
        Test, ConstantVector::get(Positions),
        Builder.CreateVectorSplat(Cells.size(),
                                  Builder.CreateTrunc(Limit, LaneTy)));
  };
  Value *Mask =
      Compare(CmpInst::ICMP_SLT,
              Limits.End ? Limits.End : Builder.getInt64(Limits.Size));
  return Limits.Begin
             ? Builder.CreateAnd(Mask, Compare(CmpInst::ICMP_SGE, Limits.Begin))
             : Mask;
}
