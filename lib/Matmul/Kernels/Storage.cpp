//===- Storage.cpp - Load and store tiles ---------------------------------===//

#include "chainfold/Matmul/Kernels/Storage.h"
#include "chainfold/Algebra/ShuffleNetwork.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// Drops lanes at the end, or adds poison ones.
static Value *resize(IRBuilderBase &Builder, Value *Vector, unsigned Lanes) {
  unsigned Kept = std::min(Lanes, countLanes(Vector));
  if (Lanes == countLanes(Vector))
    return Vector;
  return Builder.CreateShuffleVector(
      Vector, createSequentialMask(0, Kept, Lanes - Kept));
}

Value *chainfold::keepFirstLanes(IRBuilderBase &Builder, Value *Vector,
                                 unsigned Lanes) {
  // VectorCombine would narrow a whole sum and move it here, away from its
  // loads. It stops at a freeze.
  if (Lanes < countLanes(Vector) && isa<CallInst, BinaryOperator>(Vector))
    Vector = Builder.CreateFreeze(Vector);
  return resize(Builder, Vector, Lanes);
}

static Value *writeShuffle(IRBuilderBase &Builder, ArrayRef<Value *> Vectors,
                           const LaneSources &Lanes) {
  SmallVector<int, 2> Inputs;
  unsigned Width = 0;
  for (LaneSource Source : Lanes)
    if (Source.isNeeded() && !is_contained(Inputs, Source.Vector)) {
      Inputs.push_back(Source.Vector);
      Width = std::max(Width, countLanes(Vectors[Source.Vector]));
    }
  SmallVector<int, 16> Mask;
  for (LaneSource Source : Lanes)
    Mask.push_back(!Source.isNeeded()           ? PoisonMaskElem
                   : Source.Vector == Inputs[0] ? Source.Lane
                                                : Source.Lane + int(Width));
  Value *First = resize(Builder, Vectors[Inputs[0]], Width);
  if (Inputs.size() == 2)
    return Builder.CreateShuffleVector(
        First, resize(Builder, Vectors[Inputs[1]], Width), Mask);
  if (ShuffleVectorInst::isIdentityMask(Mask, int(Width)))
    return First;
  return Builder.CreateShuffleVector(First, Mask);
}

void chainfold::rearrange(IRBuilderBase &Builder, ArrayRef<Piece> Sources,
                          MutableArrayRef<Piece> Wanted) {
  SmallVector<Value *> Vectors;
  DenseMap<std::pair<int, int>, LaneSource> Places;
  for (const Piece &Source : Sources) {
    for (auto [Lane, At] : enumerate(Source.Cells))
      if (At.exists())
        Places[{At.Row, At.Column}] = {int(Vectors.size()), int(Lane)};
    Vectors.push_back(Source.Vector);
  }

  size_t Width = 1;
  for (const Piece &Part :
       concat<const Piece>(Sources, ArrayRef<Piece>(Wanted)))
    Width = std::max(Width, Part.Cells.size());
  SmallVector<LaneSources> Routes;
  for (const Piece &Part : Wanted) {
    Routes.emplace_back();
    for (Cell At : Part.Cells)
      Routes.back().push_back(Places.lookup({At.Row, At.Column}));
  }
  SmallVector<int> Built =
      routeLanes(Routes, Width, [&](const LaneSources &Lanes) {
        Vectors.push_back(writeShuffle(Builder, Vectors, Lanes));
        return int(Vectors.size() - 1);
      });
  for (auto [Part, Number] : zip(Wanted, Built))
    Part.Vector = Vectors[Number];
}

Value *chainfold::keepInMemory(IRBuilderBase &Builder, AllocaInst &Slot) {
  // The mask would fold away if the slot itself were aligned.
  constexpr int64_t Line = 64;
  const DataLayout &Target = Slot.getDataLayout();
  Slot.setAllocatedType(
      ArrayType::get(Builder.getInt8Ty(),
                     Slot.getAllocationSize(Target)->getFixedValue() + Line));
  Slot.setAlignment(Align(1));
  Type *Index = Target.getIndexType(Slot.getType());
  Value *Inside =
      Builder.CreatePtrAdd(&Slot, ConstantInt::get(Index, Line - 1));
  return Builder.CreateIntrinsic(
      Intrinsic::ptrmask, {Slot.getType(), Index},
      {Inside, ConstantInt::getSigned(Index, -Line)});
}

Storage::Storage(const KernelContext &Context, const MatrixView &View)
    : Context(&Context), Base(View.Base), Down{View.RowStride},
      Across{View.ColumnStride} {}

Storage Storage::allocate(const KernelContext &Context, uint64_t Rows,
                          uint64_t Columns, PatchLayout Order) {
  if (Order.Transposed)
    return allocate(Context, Columns, Rows, Order.transposed()).transposed();
  IRBuilderBase &Builder = Context.Builder;
  Patch Vector = Order.Vector;
  Rows = alignTo(Rows, Vector.Rows);
  // One more vector lets a load start at any element.
  uint64_t Elements =
      Rows * alignTo(Columns, Vector.Columns) + Context.Unit.Lanes;
  BasicBlock &Entry = Builder.GetInsertBlock()->getParent()->getEntryBlock();
  AllocaInst *Slot =
      IRBuilder<>(&Entry, Entry.begin())
          .CreateAlloca(ArrayType::get(Context.Element, Elements), nullptr,
                        "kernel.temporary");
  Slot->setAlignment(std::max(
      Context.Alignment,
      Align(Vector.lanes() * Context.Element->getScalarSizeInBits() / 8)));

  Storage Result(Context,
                 {Slot, nullptr, nullptr, Builder.getInt64(Vector.Columns),
                  Builder.getInt64(Rows)});
  Result.Across.Group = Vector.Columns;
  Result.PaddedLanes = Vector.lanes();
  Result.LifetimeStart = Builder.CreateLifetimeStart(Slot);
  return Result;
}

void Storage::release() const {
  if (!LifetimeStart)
    return;
  // In registers, the sums would sink to their users in a later block and leave
  // their loads behind, to be spilled.
  if (LifetimeStart->getParent() != Context->Builder.GetInsertBlock()) {
    auto Accesses = to_vector(Base->users());
    IRBuilder<> AtStart(LifetimeStart->getNextNode());
    Value *Memory = keepInMemory(AtStart, *cast<AllocaInst>(Base));
    for (User *Access : Accesses)
      if (Access != LifetimeStart)
        Access->replaceUsesOfWith(Base, Memory);
  }
  Context->Builder.CreateLifetimeEnd(Base);
}

Storage Storage::transposed() const {
  Storage Result = *this;
  std::swap(Result.Down, Result.Across);
  return Result;
}

Storage Storage::at(Value *Row, Value *Column) const {
  IRBuilderBase &Builder = Context->Builder;
  Storage Result = *this;
  for (auto [Index, Stride] :
       {std::pair(Row, Down.Stride), std::pair(Column, Across.Stride)})
    if (getConstantSize(Index) != 0U)
      Result.Base = Builder.CreateGEP(
          storedType(), Result.Base,
          isOne(Stride) ? Index : Builder.CreateMul(Index, Stride));
  return Result;
}

Storage::Address Storage::addressOf(Cell At) const {
  uint64_t Offset = 0;
  auto Place = [&](const Axis &Along, int Index) {
    std::optional<uint64_t> Stride = getConstantSize(Along.Stride);
    if (!Stride)
      return Index;
    unsigned Within = Index % Along.Group;
    Offset += (Index - Within) * *Stride + Within;
    return 0;
  };
  int Rows = Place(Down, At.Row), Columns = Place(Across, At.Column);
  return {Rows, Columns, Offset};
}

Value *Storage::pointerTo(Cell At) const {
  IRBuilderBase &Builder = Context->Builder;
  auto [Rows, Columns, Offset] = addressOf(At);
  Value *Pointer = at(Builder.getInt64(Rows), Builder.getInt64(Columns)).Base;
  return Offset ? Builder.CreateConstGEP1_64(storedType(), Pointer, Offset)
                : Pointer;
}

/// Whether one access at the first lane's address reaches the whole piece. Only
/// a temporary may have gaps.
bool Storage::isAdjacent(const Piece &Part) const {
  if (!Part.Cells.front().exists())
    return false;
  Address Expected = addressOf(Part.Cells.front());
  bool AfterGap = false;
  for (Cell At : Part.Cells) {
    if (At.exists() && (AfterGap || addressOf(At) != Expected))
      return false;
    AfterGap |= !At.exists() && !PaddedLanes;
    ++std::get<2>(Expected);
  }
  return true;
}

Pieces Storage::coverCells(SmallVectorImpl<Cell> &Cells) const {
  stable_sort(Cells, [&](Cell Left, Cell Right) {
    return addressOf(Left) < addressOf(Right);
  });
  Pieces Cover;
  Address Start;
  for (Cell At : Cells) {
    Address Here = addressOf(At);
    uint64_t Lane = std::get<2>(Here) - std::get<2>(Start);
    bool Continues =
        !Cover.empty() && std::get<0>(Here) == std::get<0>(Start) &&
        std::get<1>(Here) == std::get<1>(Start) &&
        (PaddedLanes
             ? Lane < PaddedLanes
             : Lane == Cover.back().Cells.size() && Lane < Context->Unit.Lanes);
    if (!Continues) {
      Cover.emplace_back();
      Start = Here;
      Lane = 0;
    }
    Cover.back().Cells.resize(Lane);
    Cover.back().Cells.push_back(At);
  }
  for (Piece &Part : Cover)
    Part.Cells.resize(PaddedLanes ? PaddedLanes
                                  : PowerOf2Ceil(Part.Cells.size()));
  return Cover;
}

Pieces Storage::cover(unsigned Rows, unsigned Columns) const {
  SmallVector<Cell, 64> Cells;
  for (unsigned Column = 0; Column < Columns; ++Column)
    for (unsigned Row = 0; Row < Rows; ++Row)
      Cells.push_back({int(Row), int(Column)});
  return coverCells(Cells);
}

Pieces Storage::arrange(const Pieces &Tile, unsigned Rows,
                        unsigned Columns) const {
  if (!PaddedLanes &&
      all_of(Tile, [&](const Piece &Part) { return isAdjacent(Part); }))
    return Tile;
  Pieces Cover = cover(Rows, Columns);
  rearrange(Context->Builder, Tile, Cover);
  return Cover;
}

void Storage::sortByAddress(Pieces &Tile) const {
  stable_sort(Tile, [&](const Piece &Left, const Piece &Right) {
    return addressOf(Left.Cells.front()) < addressOf(Right.Cells.front());
  });
}

static unsigned countCells(const Piece &Part) {
  return count_if(Part.Cells, [](Cell At) { return At.exists(); });
}

Value *Piece::createMask(IRBuilderBase &Builder) const {
  if (Mask)
    return Mask;
  SmallVector<Constant *, 16> Lanes;
  for (Cell At : Cells)
    Lanes.push_back(Builder.getInt1(At.exists()));
  return ConstantVector::get(Lanes);
}

/// A narrower access is less likely to straddle two cache lines.
static Piece narrow(Piece Part) {
  Part.Cells.resize(PowerOf2Ceil(countCells(Part)));
  return Part;
}

Value *Storage::loadAdjacent(const Piece &Part) const {
  IRBuilderBase &Builder = Context->Builder;
  unsigned Read = PaddedLanes ? Part.Cells.size() : countCells(Part);
  Value *Pointer = pointerTo(Part.Cells.front());
  Value *Loaded = nullptr;
  if (Part.Mask || (!isPowerOf2_32(Read) && Context->Unit.HasMaskedLoads)) {
    auto *Ty = FixedVectorType::get(storedType(), PowerOf2Ceil(Read));
    Loaded = Builder.CreateMaskedLoad(Ty, Pointer, Context->Alignment,
                                      narrow(Part).createMask(Builder),
                                      Constant::getNullValue(Ty));
  } else {
    Loaded = Builder.CreateAlignedLoad(FixedVectorType::get(storedType(), Read),
                                       Pointer, Context->Alignment);
  }
  if (storedType() != Context->Element)
    Loaded = Builder.CreateFPExt(
        Loaded, Loaded->getType()->getWithNewType(Context->Element));
  return resize(Builder, Loaded, Part.Cells.size());
}

void Storage::load(MutableArrayRef<Piece> Wanted) const {
  if (all_of(Wanted, [&](const Piece &Part) { return isAdjacent(Part); })) {
    for (Piece &Part : Wanted)
      Part.Vector = loadAdjacent(Part);
    return;
  }
  SmallVector<Cell, 64> Cells;
  for (const Piece &Part : Wanted)
    copy_if(Part.Cells, std::back_inserter(Cells),
            [](Cell At) { return At.exists(); });
  Pieces Cover = coverCells(Cells);
  for (Piece &Part : Cover)
    Part.Vector = loadAdjacent(Part);
  rearrange(Context->Builder, Cover, Wanted);
}

/// Whether \p Later pieces hold the elements that follow \p Part in memory, up
/// to a power of two. Part can then be stored with its spare lanes.
bool Storage::isFollowedBy(const Piece &Part, ArrayRef<Piece> Later) const {
  Address Next = addressOf(Part.Cells.front());
  unsigned Count = countCells(Part);
  uint64_t End = std::get<2>(Next) + PowerOf2Ceil(Count);
  std::get<2>(Next) += Count;
  for (const Piece &Other : Later) {
    if (Part.Mask || Other.Mask || addressOf(Other.Cells.front()) != Next)
      return false;
    if ((std::get<2>(Next) += countCells(Other)) >= End)
      return true;
  }
  return false;
}

void Storage::store(ArrayRef<Piece> Tile) const {
  IRBuilderBase &Builder = Context->Builder;
  for (auto [Index, Part] : enumerate(Tile)) {
    unsigned Written = PaddedLanes ? Part.Cells.size() : countCells(Part);
    if (isFollowedBy(Part, Tile.drop_front(Index + 1)))
      Written = PowerOf2Ceil(Written);
    Value *Pointer = pointerTo(Part.Cells.front());
    // Poison padding would not be stored, and the stack's old contents are
    // often subnormal numbers, which are slow to multiply.
    Value *Vector = Part.Vector;
    if (PaddedLanes && countCells(Part) < Written)
      Vector = Builder.CreateFreeze(Vector);
    if (storedType() != Context->Element)
      Vector = Builder.CreateFPTrunc(
          Vector, Vector->getType()->getWithNewType(storedType()));
    if (Part.Mask ||
        (!isPowerOf2_32(Written) && Context->Unit.HasMaskRegisters))
      Builder.CreateMaskedStore(
          keepFirstLanes(Builder, Vector, PowerOf2Ceil(Written)), Pointer,
          Context->Alignment, narrow(Part).createMask(Builder));
    else
      Builder.CreateAlignedStore(keepFirstLanes(Builder, Vector, Written),
                                 Pointer, Context->Alignment);
  }
}
