//===- GeneralJob.cpp - The general product's record, copies and dots -----===//

#include "chainfold/Matmul/Kernels/GeneralJob.h"
#include "chainfold/Matmul/Kernels/TileLoops.h"
#include "chainfold/Matmul/Kernels/VectorUnits.h"

using namespace llvm;
using namespace chainfold;

static constexpr uint64_t FieldBytes = 8;
/// A copy transposes this many terms at a time, and so many dot products share
/// the loads of one operand.
static constexpr unsigned TransposedTerms = 4, Dots = 8;

Job::Job(IRBuilderBase &Builder, ElementType Element)
    : Job(Builder,
          createVariable(Builder,
                         (uint64_t(Field::LeftCopier) + 1) * FieldBytes,
                         Align(FieldBytes)),
          Element) {}

Value *Job::operator[](Field Which) const {
  Type *Ty = Builder.getInt64Ty();
  if (Which == Field::LeftCopier ||
      (Which < Field::RightDepth && unsigned(Which) % 2 == 0))
    Ty = Builder.getPtrTy();
  else if (Which >= Field::Alpha)
    Ty = typeOf(Element, Builder.getContext());
  return Builder.CreateAlignedLoad(
      Ty,
      Builder.CreateConstGEP1_64(Builder.getInt64Ty(), Record, unsigned(Which)),
      Align(FieldBytes));
}

void Job::set(Field Which, Value *V) const {
  Builder.CreateAlignedStore(
      V,
      Builder.CreateConstGEP1_64(Builder.getInt64Ty(), Record, unsigned(Which)),
      Align(FieldBytes));
}

Value *Job::has(unsigned AnyOf) const {
  return Builder.CreateIsNotNull(
      Builder.CreateAnd((*this)[Field::Mode], AnyOf));
}

Value *Job::elementOf(Field Matrix, Value *Row, Value *Column) const {
  Value *Top = (*this)[Matrix];
  Top = Builder.CreatePtrAdd(
      Top, Builder.CreateMul((*this)[columnsOf(Matrix)], Column));
  return Builder.CreateGEP(typeOf(Element, Builder.getContext()), Top, Row);
}

Value *chainfold::differsFromOne(IRBuilderBase &Builder, Value *Number) {
  Type *Ty = Number->getType(),
       *Bits = Builder.getIntNTy(Ty->getScalarSizeInBits());
  Value *Given = Builder.CreateBitCast(Number, Bits);
  return Builder.CreateICmpNE(
      Given, Builder.CreateBitCast(ConstantFP::get(Ty, 1), Bits));
}

FunctionType *chainfold::typeOfCopy(ElementType Element, LLVMContext &Context) {
  Type *Size = Type::getInt64Ty(Context),
       *Pointer = PointerType::getUnqual(Context);
  return FunctionType::get(
      Type::getVoidTy(Context),
      {Size, Size, Pointer, Size, Pointer, Size, typeOf(Element, Context)},
      false);
}

void chainfold::writeGeneralCopy(IRBuilderBase &Builder, ElementType Element,
                                 bool Transposes, const KernelTarget &Target) {
  Function &F = *Builder.GetInsertBlock()->getParent();
  enum : AtomId { Row, Column, Rows = FirstSymbol, Columns, From, FromStride };
  enum : AtomId { To = FromStride + 1, ToStride, Scale };
  auto Atom = Polynomial::atom;
  Emitter Emit(Builder, SmallVector<Value *>(make_pointer_range(F.args())));
  KernelContext Context(Emit, describeVectors(Target.TTI, Element, &F), {},
                        Padding::Repeat);
  unsigned Lanes = Context.Unit.Lanes;
  Access Source{From,
                Atom(Transposes ? Column : Row) * Element.bytes() +
                    Atom(Transposes ? Row : Column) * Atom(FromStride),
                Element};
  TiledStatement Copy{
      {To, Atom(Row) * Element.bytes() + Atom(Column) * Atom(ToStride),
       Element},
      Expr::symbol(Scale, Element) * Expr::load(Source),
      Row,
      Column,
      Domain({{Row, 0, Atom(Rows)}}),
      {{Lanes, 1}}};
  Copy.IsCompact = true;
  if (Transposes) {
    Copy.Elements.add({Column, 0, Atom(Columns)});
    Copy.Tiles.Columns = std::min(Lanes, TransposedTerms);
    Copy.Padded.push_back({To, Lanes});
    return writeTiles(Context, Copy);
  }
  // Column by column, as the source lies in memory.
  Carried None;
  writeLoop(Builder, Builder.getInt64(0), Emit.valueOf(Columns), None,
            [&](Value *Index, Carried &) {
              Copy.Elements.add(
                  Context.addRange(Column, {Index, Builder.getInt64(1)}));
              writeTiles(Context, Copy);
            });
}

// With L lanes, a dot product takes k/L + 2 cycles. A vector of a tile takes
// k/2 + 5/2, and 6k/n for its share of the copy.
Value *chainfold::areDotsFaster(IRBuilderBase &Builder, const Job &Given,
                                ElementType Element) {
  int64_t Lanes = LineBytes / Element.bytes();
  Emitter Emit(Builder,
               {createMin(Builder, Given[Field::Rows], Builder.getInt64(Lanes)),
                Given[Field::Columns], Given[Field::Depth]});
  Polynomial M = Polynomial::atom(FirstSymbol),
             N = Polynomial::atom(FirstSymbol + 1),
             K = Polynomial::atom(FirstSymbol + 2);
  return Builder.CreateIsNeg(Emit.polynomial(
      M * N * (K + 2 * Lanes) - (N * (K + 5) + K * 12) * (Lanes / 2)));
}

void chainfold::writeGeneralDots(IRBuilderBase &Builder, Arithmetic Does,
                                 const KernelTarget &Target) {
  Function &F = *Builder.GetInsertBlock()->getParent();
  ElementType Element = Does.Type;
  Job Given(Builder, F.getArg(0), Element);
  Emitter Emit(Builder, {});
  Permission Permits = Permission::algebra();
  Permits.Fuse = Does.Fuses;
  KernelContext Context(Emit, describeVectors(Target.TTI, Element, &F), Permits,
                        Padding::Any);
  enum : AtomId { Row, Column, Term };
  auto Atom = Polynomial::atom;
  auto Name = [&](Value *V) { return Atom(Context.addSymbol(V)); };

  // The operands are alike, so a dense row may be taken for a column.
  Value *Rows = Given[Field::Rows], *Columns = Given[Field::Columns];
  auto IsDense = [&](Field Matrix) {
    return Builder.CreateICmpEQ(Given[columnsOf(Matrix)],
                                Builder.getInt64(Element.bytes()));
  };
  Value *Adds = Given.has(HasAddend);
  Value *Swaps = Builder.CreateAnd(
      {Builder.CreateICmpEQ(Rows, Builder.getInt64(1)), IsDense(Field::Out),
       Builder.CreateSelect(Adds, IsDense(Field::Addend), Builder.getTrue())});
  auto Order = [&](Value *OfRows, Value *OfColumns) {
    return std::array{Name(Builder.CreateSelect(Swaps, OfColumns, OfRows)),
                      Name(Builder.CreateSelect(Swaps, OfRows, OfColumns))};
  };
  auto OrderFields = [&](Field OfRows, Field OfColumns) {
    Value *First = Given[OfRows];
    return Order(First, Given[OfColumns]);
  };
  auto Sizes = Order(Rows, Columns),
       Operands = OrderFields(Field::Left, Field::Right),
       Strides = OrderFields(Field::LeftStride, Field::RightColumn);
  auto Factor = [&](AtomId Side) {
    return Expr::load(
        {*Operands[Side].asAtom(),
         Atom(Side) * Strides[Side] + Atom(Term) * Element.bytes(), Element});
  };
  auto Matrix = [&](Field Which) {
    AtomId Buffer = Context.addSymbol(Given[Which]);
    return Access{Buffer,
                  Atom(Row) * Element.bytes() +
                      Atom(Column) * Name(Given[columnsOf(Which)]),
                  Element};
  };
  auto Number = [&](Field Which) {
    return Expr::symbol(Context.addSymbol(Given[Which]), Element);
  };
  Expr Value =
      Expr::sumOf({{Term, 0, Name(Given[Field::Depth])}},
                  Expr::whole(0, Element), Factor(Row) * Factor(Column));
  Value = Number(Field::Alpha) * Value;
  Expr Beta = Number(Field::Beta),
       Whole = Value + Beta * Expr::load(Matrix(Field::Addend));
  Value = Expr::choose(Op::IfZero,
                       Name(Builder.CreateZExt(Adds, Builder.getInt64Ty())),
                       Value, Whole);
  TiledStatement Tiled{Matrix(Field::Out),
                       Value,
                       Row,
                       Column,
                       Domain({{Row, 0, Sizes[0]}, {Column, 0, Sizes[1]}}),
                       {{1, Context.Unit.Lanes}, Dots, 1}};
  Tiled.IsCompact = true;
  writeTiles(Context, Tiled);
}
