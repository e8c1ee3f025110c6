//===- GeneralTiles.cpp - The general product in registers ----------------===//
//
// Tiles of all sizes share one set of accumulators, and the code that starts
// and stores them. Only the loop over the terms is written for each size.
//
// The last vector of a band overlaps its neighbour, and spare columns repeat
// the last one. They compute and store the same values again, so a tile loads
// all that it needs before it stores anything.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/GeneralJob.h"
#include "chainfold/Matmul/Kernels/Tile.h"
#include "chainfold/Matmul/Kernels/VectorUnits.h"

using namespace llvm;
using namespace chainfold;

namespace {

/// A tile's way through its operands.
struct Walk {
  Value *Left, *LeftStep, *Right, *RightStep, *Stride, *Terms;
};

class GeneralTiles {
public:
  GeneralTiles(IRBuilderBase &Builder, Arithmetic Does, unsigned Lanes,
               unsigned Vectors, ArrayRef<unsigned> Widths);

  /// For at least one whole vector of rows.
  void writeBands();
  /// For at most one, under a mask.
  void writeMaskedBand();

private:
  using Visitor = function_ref<void(Value *Address, Value *&Sum)>;

  void writeBand();
  void writeTile();
  void forEachSum(Field Matrix, Carried &Sums, Visitor Visit);
  void addTerms(unsigned Used, ArrayRef<Value *> Offsets, const Walk &Operands,
                Carried &Sums);
  void chooseLoop(size_t Group, const Walk &Operands, Carried &Sums);
  void finish(Carried &Sums);
  Value *stepTo(unsigned Position, Value *Stride) const;
  Value *vectorAt(Value *Top, unsigned Vector) const;
  Value *load(Value *Address) const;
  Value *splat(Value *Number) const {
    return Builder.CreateVectorSplat(Lanes, Number);
  }
  Value *addProduct(Value *Sum, Value *X, Value *Y) const;
  Value *number(int64_t Value) const { return Builder.getInt64(Value); }

  IRBuilderBase &Builder;
  Arithmetic Does;
  Job Given;
  unsigned Lanes, Vectors;
  /// The numbers of columns that have a loop, increasing.
  ArrayRef<unsigned> Widths;
  Type *Element, *Vector;

  /// The tile's corner, and the columns from there on.
  Value *Row, *Column = nullptr, *ColumnsLeft = nullptr;
  /// In rows, where the band's last vector starts.
  Value *Last;
  /// Whether the band has all its vectors. Else it has one less.
  Value *IsFull;
  Value *Mask = nullptr;
};

} // namespace

GeneralTiles::GeneralTiles(IRBuilderBase &Builder, Arithmetic Does,
                           unsigned Lanes, unsigned Vectors,
                           ArrayRef<unsigned> Widths)
    : Builder(Builder), Does(Does),
      Given(Builder, Builder.GetInsertBlock()->getParent()->getArg(0),
            Does.Type),
      Lanes(Lanes), Vectors(Vectors), Widths(Widths),
      Element(typeOf(Does.Type, Builder.getContext())),
      Vector(FixedVectorType::get(Element, Lanes)), Row(number(0)),
      Last(number(0)), IsFull(Builder.getTrue()) {}

/// The band's last vector comes first, since every band has that.
Value *GeneralTiles::vectorAt(Value *Top, unsigned Position) const {
  return Builder.CreateGEP(Element, Top,
                           Position ? number((Position - 1L) * Lanes) : Last);
}

/// Spare lanes repeat the first row, and so raise no exception of their own.
Value *GeneralTiles::load(Value *Address) const {
  if (!Mask)
    return Builder.CreateAlignedLoad(Vector, Address, Align());
  return Builder.CreateMaskedLoad(
      Vector, Address, Align(), Mask,
      Does.Regroups
          ? Constant::getNullValue(Vector)
          : splat(Builder.CreateAlignedLoad(Element, Address, Align())));
}

Value *GeneralTiles::addProduct(Value *Sum, Value *X, Value *Y) const {
  if (Does.Fuses)
    return Builder.CreateIntrinsic(Intrinsic::fmuladd, Vector, {X, Y, Sum});
  return Builder.CreateFAdd(Sum, Builder.CreateFMul(X, Y));
}

/// The distance from the column before \p Position, in a tile that needs it.
Value *GeneralTiles::stepTo(unsigned Position, Value *Stride) const {
  if (is_contained(Widths, Position))
    return Stride;
  return Builder.CreateSelect(
      Builder.CreateICmpSGT(ColumnsLeft, number(Position)), Stride, number(0));
}

/// Visits the sums that the tile's loop computes, with their places in
/// \p Matrix.
void GeneralTiles::forEachSum(Field Matrix, Carried &Sums, Visitor Visit) {
  Value *Top = Given.elementOf(Matrix, Row, Column);
  Value *Stride = Given[columnsOf(Matrix)];
  auto VisitGroup = [&](auto &Self, size_t Group, Carried &State) -> void {
    unsigned First = Group ? Widths[Group - 1] : 0;
    SmallVector<Value *, 4> Tops;
    for (unsigned Position : seq(First, Widths[Group]))
      Tops.push_back(
          Top = Position ? Builder.CreatePtrAdd(Top, stepTo(Position, Stride))
                         : Top);
    auto VisitVectors = [&](unsigned Begin, unsigned End, Carried &Inner) {
      for (auto [Within, Each] : enumerate(Tops))
        for (unsigned Position : seq(Begin, End))
          Visit(vectorAt(Each, Position),
                Inner[(First + Within) * Vectors + Position]);
    };
    VisitVectors(0, Vectors - 1, State);
    writeBranch(Builder, IsFull, State, [&](Carried &Inner) {
      VisitVectors(Vectors - 1, Vectors, Inner);
    });
    if (Group + 1 < Widths.size())
      writeBranch(Builder,
                  Builder.CreateICmpSGT(ColumnsLeft, number(Widths[Group])),
                  State, [&](Carried &Inner) { Self(Self, Group + 1, Inner); });
  };
  VisitGroup(VisitGroup, 0, Sums);
}

/// \p Offsets lead from the first column of the right operand to each.
void GeneralTiles::addTerms(unsigned Used, ArrayRef<Value *> Offsets,
                            const Walk &Operands, Carried &Sums) {
  Carried State;
  for (size_t Position : seq(Offsets.size()))
    append_range(State, ArrayRef(Sums).slice(Position * Vectors, Used));
  State.append({Operands.Left, Operands.Right, Operands.Terms});
  writeDoWhile(Builder, State, [&](Carried &Next) {
    Value *&A = Next.end()[-3], *&B = Next.end()[-2], *&Terms = Next.back();
    // No prefetcher follows an operand that each term finds on another page.
    if (Used > 1 && Used == Vectors && Offsets.size() == Widths.back())
      prefetchLine(Builder, Builder.CreatePtrAdd(B, number(2 * LineBytes)));
    SmallVector<Value *, 3> Lefts;
    for (unsigned Position : seq(Used))
      Lefts.push_back(load(vectorAt(A, Position)));
    Value **Sum = Next.begin();
    for (Value *Offset : Offsets) {
      Value *Factor = splat(Builder.CreateAlignedLoad(
          Element, Builder.CreatePtrAdd(B, Offset), Align()));
      for (Value *Each : Lefts) {
        *Sum = addProduct(*Sum, Each, Factor);
        ++Sum;
      }
    }
    A = hideSteps(Builder, Builder.CreatePtrAdd(A, Operands.LeftStep));
    B = hideSteps(Builder, Builder.CreatePtrAdd(B, Operands.RightStep));
    Terms = createOffset(Builder, Terms, -1);
    return Builder.CreateIsNotNull(Terms);
  });
  // Nothing reads the other sums, so their registers are free.
  for (auto [Position, Sum] : enumerate(Sums))
    Sum = Position / Vectors < Offsets.size() && Position % Vectors < Used
              ? State[Position / Vectors * Used + Position % Vectors]
              : PoisonValue::get(Vector);
}

/// Takes the narrowest loop from \p Group on that has all the tile's columns.
void GeneralTiles::chooseLoop(size_t Group, const Walk &Operands,
                              Carried &Sums) {
  auto Write = [&](Carried &State) {
    SmallVector<Value *, 8> Offsets{number(0)};
    unsigned Certain = Group ? Widths[Group - 1] : 0;
    for (unsigned Position : seq(1U, Widths[Group]))
      Offsets.push_back(Builder.CreateAdd(
          Offsets.back(), Position <= Certain
                              ? Operands.Stride
                              : stepTo(Position, Operands.Stride)));
    writeBranch(
        Builder, IsFull, State,
        [&](Carried &Inner) { addTerms(Vectors, Offsets, Operands, Inner); },
        [&](Carried &Inner) {
          addTerms(Vectors - 1, Offsets, Operands, Inner);
        });
  };
  if (Group + 1 == Widths.size())
    return Write(Sums);
  writeBranch(
      Builder, Builder.CreateICmpSGT(ColumnsLeft, number(Widths[Group])), Sums,
      [&](Carried &State) { chooseLoop(Group + 1, Operands, State); }, Write);
}

void GeneralTiles::finish(Carried &Sums) {
  auto Scale = [&](Carried &State) {
    Value *Alpha = splat(Given[Field::Alpha]);
    forEachSum(Field::Out, State, [&](Value *, Value *&Sum) {
      // Multiplied ahead of its branch, an unused sum might raise an exception.
      if (!Does.Regroups)
        Builder.CreateIntrinsic(Builder.getVoidTy(), Intrinsic::sideeffect, {});
      Sum = Builder.CreateFMul(Alpha, Sum);
    });
  };
  // Where the sum's product is to be fused, it waits for the addend.
  bool Waits = Does.Fuses && !Does.Regroups;
  auto Add = [&](Carried &State) {
    Value *Alpha = splat(Given[Field::Alpha]);
    Value *Beta = splat(Given[Field::Beta]);
    forEachSum(Field::Addend, State, [&](Value *Address, Value *&Sum) {
      Value *Old = load(Address);
      Sum = Waits ? addProduct(Builder.CreateFMul(Beta, Old), Alpha, Sum)
                  : addProduct(Sum, Beta, Old);
    });
  };
  writeBranch(Builder,
              Builder.CreateICmpEQ(
                  Builder.CreateAnd(Given[Field::Mode],
                                    Waits ? HasAlpha | HasAddend : HasAlpha),
                  number(HasAlpha)),
              Sums, Scale);
  writeBranch(Builder, Given.has(HasAddend), Sums, Add);
  forEachSum(Field::Out, Sums, [&](Value *Address, Value *&Sum) {
    if (Mask)
      Builder.CreateMaskedStore(Sum, Address, Align(), Mask);
    else
      Builder.CreateAlignedStore(Sum, Address, Align());
  });
}

void GeneralTiles::writeTile() {
  Carried Sums(size_t(Vectors) * Widths.back(), Constant::getNullValue(Vector));
  if (!Does.Regroups)
    writeBranch(Builder, Given.has(HasStart), Sums, [&](Carried &State) {
      forEachSum(Field::Start, State,
                 [&](Value *Address, Value *&Sum) { Sum = load(Address); });
    });
  Value *Stride = Given[Field::RightColumn], *Right = Given[Field::Right];
  Right = Builder.CreatePtrAdd(Right, Builder.CreateMul(Stride, Column));
  chooseLoop(0,
             {Builder.CreateGEP(Element, Given[Field::Left], Row),
              Given[Field::LeftStride], Right, Given[Field::RightDepth], Stride,
              Given[Field::Depth]},
             Sums);
  finish(Sums);
}

void GeneralTiles::writeBand() {
  Carried Next{number(0)};
  writeDoWhile(Builder, Next, [&](Carried &State) {
    Column = State[0];
    ColumnsLeft = Builder.CreateNSWSub(Given[Field::Columns], Column);
    writeTile();
    State[0] = createOffset(Builder, Column, Widths.back());
    return Builder.CreateICmpSLT(State[0], Given[Field::Columns]);
  });
}

void GeneralTiles::writeBands() {
  int64_t Most = int64_t(Vectors) * Lanes, Fewer = Most - Lanes;
  Carried Next{number(0)};
  writeDoWhile(Builder, Next, [&](Carried &State) {
    Row = State[0];
    Value *Count = number(1);
    if (Vectors > 1) {
      // The last band must have more than one vector's rows.
      Value *Left = Builder.CreateNSWSub(Given[Field::Rows], Row);
      Count = Builder.CreateSelect(
          Builder.CreateICmpSGT(Left, number(Most + Lanes)), number(Most),
          Builder.CreateSelect(Builder.CreateICmpSGT(Left, number(Most)),
                               number(Fewer), Left));
      Last = createOffset(Builder, Count, -int64_t(Lanes));
      IsFull = Builder.CreateICmpSGT(Count, number(Fewer));
    }
    writeBand();
    State[0] = Builder.CreateNSWAdd(Row, Count);
    return Builder.CreateICmpSLT(State[0], Given[Field::Rows]);
  });
}

void GeneralTiles::writeMaskedBand() {
  Type *Word = Builder.getIntNTy(Does.Type.Bits);
  Value *Positions =
      Builder.CreateStepVector(FixedVectorType::get(Word, Lanes));
  Mask = Builder.CreateICmpSLT(
      Positions, splat(Builder.CreateTrunc(Given[Field::Rows], Word)));
  writeBand();
}

void chainfold::writeGeneralTiles(IRBuilderBase &Builder, Arithmetic Does,
                                  const KernelTarget &Target) {
  Function &F = *Builder.GetInsertBlock()->getParent();
  VectorUnit Unit = describeVectors(Target.TTI, Does.Type, &F);
  // Beside the sums: the band's vectors, a broadcast and an unfused product.
  unsigned Vectors = Unit.Registers >= 32 ? 3 : 2;
  unsigned Widest = Unit.Registers < 16   ? 2
                    : Target.IsCompact    ? 4
                    : Unit.Registers < 32 ? 6
                                          : 8;
  SmallVector<unsigned, 4> Widths, ShortWidths;
  for (unsigned Width = Target.IsCompact ? Widest : 2; Width <= Widest;
       Width += 2) {
    // Unfused loops are twice as long, so there are fewer.
    if (Width == Widest || Width <= 4 || Does.Fuses)
      Widths.push_back(Width);
    if (Width == Widest || Width == 4)
      ShortWidths.push_back(Width);
  }

  Value *Rows = Job(Builder, F.getArg(0), Does.Type)[Field::Rows];
  Carried None;
  writeBranch(
      Builder,
      Builder.CreateICmpSGE(
          Rows, Builder.getInt64(Unit.Lanes + Unit.HasMaskRegisters)),
      None,
      [&](Carried &) {
        GeneralTiles(Builder, Does, Unit.Lanes, Vectors, Widths).writeBands();
      },
      [&](Carried &) {
        if (Unit.HasMaskedLoads)
          GeneralTiles(Builder, Does, Unit.Lanes, 1, ShortWidths)
              .writeMaskedBand();
        else
          GeneralTiles(Builder, Does, 1, 1, ShortWidths).writeBands();
      });
}
