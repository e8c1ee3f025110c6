//===- Storage.cpp - Load and store tiles ---------------------------------===//

#include "chainfold/Matmul/Kernels/Storage.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "llvm/Analysis/VectorUtils.h"

using namespace llvm;
using namespace chainfold;

/// A tile's offsets with smaller strides cannot overflow.
static constexpr Integer MaxFixedStride = powerOfTwo(40);

static bool selectsRow(const Access &Place, AtomId Index) {
  return Place.Row && Place.Row->mentions(Index);
}

bool chainfold::isContiguous(const Access &Place, AtomId Index) {
  return !selectsRow(Place, Index) && Place.stride(Index) == Place.Type.bytes();
}

Storage::Storage(const Tile &At, const Access &Place)
    : At(At), Builder(At.Context.Builder), Place(Place),
      Padded(At.Of.findPadded(Place.Buffer)) {
  const VectorUnit &Unit = At.Context.Unit;
  CanMask =
      Unit.HasMaskRegisters || (Unit.HasMaskedLoads && Place.Type.Bits >= 32);
  for (Axis Along : AllAxes) {
    const TileAxis &Each = At.Axes[Along];
    std::optional<Integer> Stride =
        Each.Size ? Place.stride(Each.Index).asConstant() : 0;
    if (Stride && magnitude(*Stride) < MaxFixedStride &&
        !(Each.Size && selectsRow(Place, Each.Index)))
      Strides[Along] = int64_t(*Stride);
    if (Each.End && Along != ColumnAxis && CanMask && !Padded &&
        isContiguous(Place, Each.Index))
      Masked = Along;
  }
}

Storage::Address Storage::addressOf(Cell Element) const {
  Address Found = {};
  for (Axis Along : AllAxes) {
    const TileAxis &Each = At.Axes[Along];
    int Position = Element[Along];
    if (Strides[Along] == 0)
      continue;
    bool HasSlack = Masked == Along || (Padded && Along == RowAxis);
    // A mask covers one axis, so its vector must not run on along another.
    if (!Strides[Along] || (Masked && Masked != Along) ||
        (Each.mayBePadding(Position) && !HasSlack)) {
      if (Position || Each.Begin)
        Found.first[Along] = Separate + Position;
      continue;
    }
    int Within = Padded && Padded->Grouped == Each.Index
                     ? Position % int(Padded->Group)
                     : 0;
    Found.first[Along] = Each.isMoved(Position) ? Shifted : Fixed;
    Found.second += (Position - Within) * *Strides[Along] +
                    int64_t(Within) * Place.Type.bytes();
  }
  return Found;
}

/// Moves along the last axis last, since that one changes in the inner loop.
Value *Storage::computePointer(Origin From) {
  if (auto Known = Pointers.find(From); Known != Pointers.end())
    return Known->second;
  Emitter &Emit = At.Context.Emit;
  auto Distance = [&](Axis Along) {
    const TileAxis &Each = At.Axes[Along];
    return From[Along] == Shifted
               ? Builder.CreateNeg(Each.Shift)
               : Each.distance(Builder, From[Along] - Separate);
  };
  for (Axis Along : AllAxes) {
    AtomId Index = At.Axes[Along].Index;
    if (From[Along] == Fixed || selectsRow(Place, Index))
      continue;
    Origin Nearer = From;
    Nearer[Along] = Fixed;
    Value *Base = computePointer(Nearer);
    Value *Stride = Emit.polynomial(Place.stride(Index));
    return Pointers[From] = Builder.CreatePtrAdd(
               Base, Builder.CreateMul(Distance(Along), Stride));
  }
  At.bindCorner();
  for (Axis Along : AllAxes)
    if (From[Along] != Fixed)
      Emit.bind(At.Axes[Along].Index,
                createOffset(Builder, At.Axes[Along].First, Distance(Along)));
  Value *Corner = Emit.address(Place);
  bool IsRegular = Place.Row || all_of(Strides, [](auto Stride) {
                     return Stride.has_value();
                   });
  return Pointers[From] = IsRegular ? Corner : hideSteps(Builder, Corner);
}

Value *Storage::pointerTo(Cell Element) {
  auto [From, Bytes] = addressOf(Element);
  Value *Pointer = computePointer(From);
  return Bytes ? Builder.CreatePtrAdd(Pointer, Builder.getInt64(Bytes))
               : Pointer;
}

void Storage::prefetch(Cell Element, int64_t Ahead) {
  prefetchLine(Builder, Builder.CreatePtrAdd(pointerTo(Element),
                                             Builder.getInt64(Ahead)));
}

/// Whether one access at the first lane's address reaches the whole piece. Only
/// a padded buffer may have gaps.
bool Storage::isAdjacent(const Piece &Part) const {
  if (!Part.Cells.front().exists())
    return false;
  Address Expected = addressOf(Part.Cells.front());
  bool AfterGap = false;
  for (Cell Element : Part.Cells) {
    if (Element.exists() && (AfterGap || addressOf(Element) != Expected))
      return false;
    AfterGap |= !Element.exists() && !Padded;
    Expected.second += Place.Type.bytes();
  }
  return true;
}

bool Storage::suits(ArrayRef<Piece> Parts) const {
  bool IsWhole = !Padded || all_of(Parts, [&](const Piece &Part) {
    return Part.Cells.size() == Padded->Lanes && Part.Cells.front().exists() &&
           addressOf(Part.Cells.front()).second %
                   (int64_t(Padded->Lanes) * Place.Type.bytes()) ==
               0;
  });
  return IsWhole &&
         all_of(Parts, [&](const Piece &Part) { return isAdjacent(Part); });
}

Pieces Storage::cover(ArrayRef<Piece> Parts) const {
  SmallVector<std::pair<Address, Cell>, 64> Elements;
  for (const Piece &Part : Parts)
    for (Cell Element : Part.Cells)
      if (Element.exists())
        Elements.push_back({addressOf(Element), Element});
  sort(Elements);
  Elements.erase(llvm::unique(Elements), Elements.end());

  Pieces Cover;
  Address Start;
  int64_t Bytes = Place.Type.bytes();
  for (const auto &[Here, Element] : Elements) {
    int64_t Distance = Here.second - Start.second, Lane = Distance / Bytes;
    bool Continues = !Cover.empty() && Here.first == Start.first &&
                     Distance % Bytes == 0 &&
                     (Padded ? Lane < Padded->Lanes
                             : size_t(Lane) == Cover.back().Cells.size() &&
                                   Lane < At.Context.Unit.Lanes);
    if (!Continues) {
      Cover.emplace_back();
      Start = Here;
      Lane = 0;
    }
    Cover.back().Cells.resize(Lane);
    Cover.back().Cells.push_back(Element);
  }
  for (Piece &Part : Cover)
    Part.Cells.resize(Padded ? Padded->Lanes : PowerOf2Ceil(Part.Cells.size()));
  return Cover;
}

/// For the first \p Lanes of \p Part.
Value *Storage::createMask(const Piece &Part, unsigned Lanes) const {
  CellList Cells(ArrayRef(Part.Cells).take_front(Lanes));
  SmallVector<Constant *, 16> Exists;
  for (Cell &Element : Cells) {
    Exists.push_back(Builder.getInt1(Element.exists()));
    if (!Element.exists())
      Element = {-1, -1, -1};
  }
  return Masked ? At.createMask(Cells, *Masked, Place.Type.Bits)
                : ConstantVector::get(Exists);
}

/// Lays the parts of complex numbers side by side, as they are in memory.
static Value *interleave(IRBuilderBase &Builder, Value *Pair, unsigned Lanes) {
  Value *Real = Builder.CreateExtractValue(Pair, 0);
  return Builder.CreateShuffleVector(Real, Builder.CreateExtractValue(Pair, 1),
                                     createInterleaveMask(Lanes, 2));
}

/// The lanes outside \p Mask come from \p Filler, or else are zero.
Value *Storage::read(Value *Pointer, unsigned Lanes, Value *Mask,
                     Value *Filler) const {
  Type *Part = typeOf(Place.Type.part(), Builder.getContext());
  Align Alignment = At.Context.Alignment;
  bool IsComplex = Place.Type.IsComplex;
  if (IsComplex && Lanes == 1 && !Mask) {
    auto *Ty = FixedVectorType::get(Part, 1);
    Value *Real = Builder.CreateAlignedLoad(Ty, Pointer, Alignment);
    return createComplex(
        Builder, Real,
        Builder.CreateAlignedLoad(
            Ty, Builder.CreateConstGEP1_64(Part, Pointer, 1), Alignment));
  }
  if (IsComplex && Mask)
    Mask = Builder.CreateShuffleVector(Mask, createReplicatedMask(2, Lanes));
  if (IsComplex && Filler)
    Filler = interleave(Builder, Filler, Lanes);
  auto *Ty = FixedVectorType::get(Part, IsComplex ? 2 * Lanes : Lanes);
  Value *Loaded = nullptr;
  if (Mask)
    Loaded =
        Builder.CreateMaskedLoad(Ty, Pointer, Alignment, Mask,
                                 Filler ? Filler : Constant::getNullValue(Ty));
  else
    Loaded = Builder.CreateAlignedLoad(Ty, Pointer, Alignment);
  if (!IsComplex)
    return Loaded;
  Value *Real =
      Builder.CreateShuffleVector(Loaded, createStrideMask(0, 2, Lanes));
  return createComplex(
      Builder, Real,
      Builder.CreateShuffleVector(Loaded, createStrideMask(1, 2, Lanes)));
}

void Storage::write(Value *Vector, Value *Pointer, unsigned Lanes,
                    Value *Mask) const {
  Vector = keepFirstLanes(Builder, Vector, Lanes);
  if (Place.Type.IsComplex) {
    Vector = interleave(Builder, Vector, Lanes);
    if (Mask)
      Mask = Builder.CreateShuffleVector(Mask, createReplicatedMask(2, Lanes));
  }
  if (Mask)
    Builder.CreateMaskedStore(Vector, Pointer, At.Context.Alignment, Mask);
  else
    Builder.CreateAlignedStore(Vector, Pointer, At.Context.Alignment);
}

Value *Storage::loadAdjacent(const Piece &Part) {
  Cell First = Part.Cells.front();
  Value *Pointer = pointerTo(First);
  if (Padded)
    return read(Pointer, Part.Cells.size());

  bool Repeats = At.Context.Spare == Padding::Repeat;
  unsigned Count = Part.countCells();
  Value *Loaded = nullptr;
  if (Masked || (!isPowerOf2_32(Count) && CanMask)) {
    // A narrower access is less likely to straddle two cache lines.
    unsigned Lanes = PowerOf2Ceil(Count);
    Value *Filler = nullptr;
    if (Repeats) {
      Value *Last = nullptr;
      if (Masked) {
        Cell Nearest = First;
        Nearest[*Masked] = 0;
        Last = Builder.CreateGEP(
            typeOf(Place.Type, Builder.getContext()), pointerTo(Nearest),
            createOffset(Builder, At.Axes[*Masked].End, -1));
      } else {
        Last = pointerTo(Part.Cells[Count - 1]);
      }
      Filler = shuffleLanes(Builder, read(Last, 1), SmallVector<int>(Lanes, 0));
    }
    Loaded = read(Pointer, Lanes, createMask(Part, Lanes), Filler);
    Count = Lanes;
  } else {
    Loaded = read(Pointer, Count);
  }
  SmallVector<int, 16> Lanes = createSequentialMask(0, Count, 0);
  Lanes.resize(Part.Cells.size(), Repeats ? int(Count) - 1 : PoisonMaskElem);
  return shuffleLanes(Builder, Loaded, Lanes);
}

void Storage::load(MutableArrayRef<Piece> Wanted) {
  if (all_of(Wanted, [&](const Piece &Part) { return isAdjacent(Part); })) {
    for (Piece &Part : Wanted)
      Part.Vector = loadAdjacent(Part);
    return;
  }
  Pieces Cover = cover(Wanted);
  for (Piece &Part : Cover)
    Part.Vector = loadAdjacent(Part);
  rearrange(Builder, Cover, Wanted, At.Context.Spare);
}

/// Whether \p Later pieces hold the elements that follow \p Part in memory, up
/// to a power of two. Part can then be stored with its spare lanes.
bool Storage::isFollowedBy(const Piece &Part, ArrayRef<Piece> Later) const {
  int64_t Bytes = Place.Type.bytes();
  Address Next = addressOf(Part.Cells.front());
  int64_t End = Next.second + Bytes * int64_t(PowerOf2Ceil(Part.countCells()));
  Next.second += Bytes * Part.countCells();
  for (const Piece &Other : Later) {
    if (Masked || addressOf(Other.Cells.front()) != Next)
      return false;
    Next.second += Bytes * Other.countCells();
    if (Next.second >= End)
      return true;
  }
  return false;
}

void Storage::storeAdjacent(const Piece &Part, ArrayRef<Piece> Later) {
  unsigned Written = Padded ? Part.Cells.size() : Part.countCells();
  if (isFollowedBy(Part, Later))
    Written = PowerOf2Ceil(Written);
  Value *Vector = Part.Vector, *Mask = nullptr;
  // Poison padding would not be stored, and the stack's old contents are often
  // subnormal numbers, which are slow to multiply.
  if (Padded && Part.countCells() < Written)
    Vector = Builder.CreateFreeze(Vector);
  if (Masked || (!isPowerOf2_32(Written) && At.Context.Unit.HasMaskRegisters)) {
    Written = PowerOf2Ceil(Written);
    Mask = createMask(Part, Written);
  }
  write(Vector, pointerTo(Part.Cells.front()), Written, Mask);
}

void Storage::store(ArrayRef<Piece> Parts) {
  Pieces Cover(Parts);
  // LLVM would fill lanes that nothing reads as it likes.
  if (At.Context.Spare == Padding::Repeat && Place.Type.IsFloat && !Padded)
    for (Piece &Part : Cover)
      if (Part.countCells() < Part.Cells.size())
        Part.Vector = mapParts(Builder, Part.Vector, [&](ArrayRef<Value *> V) {
          return Builder.CreateArithmeticFence(V[0], V[0]->getType());
        });
  if (!suits(Parts)) {
    Pieces Given = std::exchange(Cover, cover(Parts));
    rearrange(Builder, Given, Cover, Padded ? At.Context.Spare : Padding::Any);
  }
  // Clamped padding lands on the last element, whose own value must follow.
  bool Clamps = any_of(AllAxes, [&](Axis Along) {
    return At.Axes[Along].End && Masked != Along;
  });
  if (Clamps) {
    for (const Piece &Part : reverse(Cover))
      storeAdjacent(Part, {});
    return;
  }
  for (auto [Index, Part] : enumerate(Cover))
    storeAdjacent(Part, ArrayRef(Cover).drop_front(Index + 1));
}
