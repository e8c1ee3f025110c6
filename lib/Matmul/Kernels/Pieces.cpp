//===- Pieces.cpp - Vectors that hold parts of a tile ---------------------===//

#include "chainfold/Matmul/Kernels/Pieces.h"
#include "chainfold/Algebra/ShuffleNetwork.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/VectorUtils.h"

using namespace llvm;
using namespace chainfold;

/// Shuffles are cheapest within this many bits, or of this many.
static constexpr unsigned NearBits = 128;

static FixedVectorType *partTypeOf(const Value *Vector) {
  Type *Ty = Vector->getType();
  return cast<FixedVectorType>(Ty->isStructTy() ? Ty->getContainedType(0) : Ty);
}

static unsigned lanesOf(const Value *Vector) {
  return partTypeOf(Vector)->getNumElements();
}

Value *chainfold::createComplex(IRBuilderBase &Builder, Value *Real,
                                Value *Imaginary) {
  Value *Empty =
      PoisonValue::get(StructType::get(Real->getType(), Real->getType()));
  return Builder.CreateInsertValue(Builder.CreateInsertValue(Empty, Real, 0),
                                   Imaginary, 1);
}

Value *chainfold::mapParts(IRBuilderBase &Builder, ArrayRef<Value *> Operands,
                           function_ref<Value *(ArrayRef<Value *>)> Change) {
  if (!Operands.front()->getType()->isStructTy())
    return Change(Operands);
  auto ChangePart = [&](unsigned Part) {
    return Change(map_to_vector(Operands, [&](Value *Operand) {
      return Builder.CreateExtractValue(Operand, Part);
    }));
  };
  Value *Real = ChangePart(0);
  return createComplex(Builder, Real, ChangePart(1));
}

Value *chainfold::shuffleLanes(IRBuilderBase &Builder, Value *Vector,
                               ArrayRef<int> Lanes) {
  if (ShuffleVectorInst::isIdentityMask(Lanes, int(lanesOf(Vector))))
    return Vector;
  return mapParts(Builder, Vector, [&](ArrayRef<Value *> Part) {
    return Builder.CreateShuffleVector(Part[0], Lanes);
  });
}

static Value *shuffleTwo(IRBuilderBase &Builder, Value *First, Value *Second,
                         ArrayRef<int> Lanes) {
  return mapParts(Builder, {First, Second}, [&](ArrayRef<Value *> Part) {
    return Builder.CreateShuffleVector(Part[0], Part[1], Lanes);
  });
}

Value *chainfold::selectLanes(IRBuilderBase &Builder, Value *Mask, Value *Then,
                              Value *Else) {
  return mapParts(Builder, {Then, Else}, [&](ArrayRef<Value *> Part) {
    return Builder.CreateSelect(Mask, Part[0], Part[1]);
  });
}

Value *chainfold::addVectors(IRBuilderBase &Builder, Value *First,
                             Value *Second) {
  return mapParts(Builder, {First, Second}, [&](ArrayRef<Value *> Part) {
    return Part[0]->getType()->isFPOrFPVectorTy()
               ? Builder.CreateFAdd(Part[0], Part[1])
               : Builder.CreateAdd(Part[0], Part[1]);
  });
}

/// Drops lanes at the end, or adds poison ones.
static Value *resize(IRBuilderBase &Builder, Value *Vector, unsigned Lanes) {
  unsigned Kept = std::min(Lanes, lanesOf(Vector));
  return shuffleLanes(Builder, Vector,
                      createSequentialMask(0, Kept, Lanes - Kept));
}

Value *chainfold::keepFirstLanes(IRBuilderBase &Builder, Value *Vector,
                                 unsigned Lanes) {
  // VectorCombine would narrow a whole sum and move it here, away from its
  // loads. It stops at a freeze.
  if (Lanes < lanesOf(Vector) && isa<CallInst, BinaryOperator>(Vector))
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
      Width = std::max(Width, lanesOf(Vectors[Source.Vector]));
    }
  SmallVector<int, 16> Mask;
  for (LaneSource Source : Lanes)
    Mask.push_back(!Source.isNeeded()           ? PoisonMaskElem
                   : Source.Vector == Inputs[0] ? Source.Lane
                                                : Source.Lane + int(Width));
  Value *First = resize(Builder, Vectors[Inputs[0]], Width);
  if (Inputs.size() == 1)
    return shuffleLanes(Builder, First, Mask);
  return shuffleTwo(Builder, First, resize(Builder, Vectors[Inputs[1]], Width),
                    Mask);
}

/// Joins short rows that are to be transposed, so that each stands in the
/// segment where its lanes are wanted. A load can do that on its way.
static Pieces joinShortRows(IRBuilderBase &Builder, ArrayRef<Piece> Rows,
                            ArrayRef<Piece> Wanted, size_t Width) {
  size_t Length = Rows.front().Cells.size();
  auto IsOneRow = [&](const Piece &Row) {
    return Row.Cells.size() == Length && all_of(Row.Cells, [&](Cell At) {
             return At.Row == Row.Cells.front().Row;
           });
  };
  if (Length == 1 || Length >= Width || Rows.size() % Width ||
      !all_of(Rows, IsOneRow) || Wanted.front().Cells.size() < Width ||
      Wanted.front().Cells[0].Row == Wanted.front().Cells[1].Row)
    return Pieces(Rows);
  Pieces Joined;
  for (size_t Start = 0; Start < Rows.size(); Start += Width)
    for (size_t First = Start; First < Start + Length; ++First) {
      Piece &Whole = Joined.emplace_back();
      SmallVector<Value *, 4> Segments;
      for (size_t Next = First; Next < Start + Width; Next += Length) {
        append_range(Whole.Cells, Rows[Next].Cells);
        Segments.push_back(Rows[Next].Vector);
      }
      // InstCombine would merge the joining shuffles with those that follow.
      Whole.Vector = mapParts(Builder, Segments, [&](ArrayRef<Value *> Parts) {
        return Builder.CreateFreeze(concatenateVectors(Builder, Parts));
      });
    }
  return Joined;
}

void chainfold::rearrange(IRBuilderBase &Builder, ArrayRef<Piece> Sources,
                          MutableArrayRef<Piece> Wanted, Padding Spare) {
  if (equal(Sources, Wanted, [](const Piece &Source, const Piece &Part) {
        return Source.Cells == Part.Cells;
      })) {
    copy(Sources, Wanted.begin());
    return;
  }
  size_t Width = 1;
  for (const Piece &Part :
       concat<const Piece>(Sources, ArrayRef<Piece>(Wanted)))
    Width = std::max(Width, Part.Cells.size());

  SmallVector<Value *> Vectors;
  DenseMap<std::tuple<int, int, int>, LaneSource> Places;
  for (const Piece &Source : joinShortRows(Builder, Sources, Wanted, Width)) {
    for (auto [Lane, At] : enumerate(Source.Cells))
      if (At.exists())
        Places[At.key()] = {int(Vectors.size()), int(Lane)};
    Vectors.push_back(Source.Vector);
  }
  SmallVector<LaneSources> Routes;
  for (const Piece &Part : Wanted) {
    LaneSources &Route = Routes.emplace_back();
    for (Cell At : Part.Cells)
      Route.push_back(At.exists() || Spare == Padding::Any || Route.empty()
                          ? Places.lookup(At.key())
                          : Route.back());
  }
  SmallVector<int> Built =
      routeLanes(Routes, Width, [&](const LaneSources &Lanes) {
        Vectors.push_back(writeShuffle(Builder, Vectors, Lanes));
        return int(Vectors.size() - 1);
      });
  for (auto [Part, Number] : zip(Wanted, Built))
    Part.Vector = Vectors[Number];
}

/// In each \p Segment of two vectors of \p Lanes: the even groups of \p Group
/// lanes of the first, then those of the second.
static SmallVector<int, 16> pickEvenGroups(unsigned Lanes, unsigned Segment,
                                           unsigned Group) {
  SmallVector<int, 16> Picks;
  for (unsigned Start = 0; Start < Lanes; Start += Segment)
    for (unsigned First : {Start, Start + Lanes})
      for (unsigned Lane = 0; Lane < Segment; ++Lane)
        if (!(Lane & Group))
          Picks.push_back(int(First + Lane));
  return Picks;
}

// Each round makes one vector of two, so that no lane is idle.
Pieces chainfold::addLanes(IRBuilderBase &Builder, Pieces Sums, unsigned Run) {
  unsigned Lanes = Sums.front().Cells.size();
  unsigned Near = std::min(
      Lanes, NearBits / partTypeOf(Sums.front().Vector)->getScalarSizeInBits());
  for (unsigned Added = 1; Added < Run; Added *= 2) {
    unsigned Group = Added < Near ? 1 : Near;
    SmallVector<int, 16> Even =
        pickEvenGroups(Lanes, Added < Near ? Near : Lanes, Group);
    SmallVector<int, 16> Odd =
        map_to_vector<16>(Even, [&](int Lane) { return Lane + int(Group); });
    if (Sums.size() % 2)
      Sums.push_back({CellList(Lanes), Sums.back().Vector});
    Pieces Halved;
    for (size_t Index = 0; Index < Sums.size(); Index += 2) {
      const Piece &First = Sums[Index], &Second = Sums[Index + 1];
      Piece &Sum = Halved.emplace_back();
      for (unsigned Lane : Even)
        Sum.Cells.push_back(
            (Lane < Lanes ? First : Second).Cells[Lane % Lanes]);
      Value *Evens = shuffleTwo(Builder, First.Vector, Second.Vector, Even);
      Sum.Vector =
          addVectors(Builder, Evens,
                     shuffleTwo(Builder, First.Vector, Second.Vector, Odd));
    }
    Sums = std::move(Halved);
  }
  return Sums;
}
