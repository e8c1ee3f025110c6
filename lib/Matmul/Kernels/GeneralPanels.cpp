//===- GeneralPanels.cpp - Short ways for transposed operands -------------===//

#include "chainfold/Matmul/Kernels/GeneralJob.h"
#include "chainfold/Matmul/Kernels/PanelMemory.h"
#include "chainfold/Matmul/Kernels/Tile.h"
#include "chainfold/Support/Environment.h"

using namespace llvm;
using namespace chainfold;

/// The cache lines of a panel.
static constexpr int64_t Lines = Environment::MaxKernelBytes / LineBytes;

/// The rows of a panel that has whole cache lines.
static Value *padRows(IRBuilderBase &Builder, Value *Rows, int64_t Bytes) {
  return Builder.CreateAnd(createOffset(Builder, Rows, LineBytes / Bytes - 1),
                           -(LineBytes / Bytes));
}

Value *chainfold::fitsOnePanel(IRBuilderBase &Builder, const Job &Given,
                               ElementType Element) {
  Value *Rows = padRows(Builder, Given[Field::Rows], Element.bytes());
  return Builder.CreateICmpULE(
      Builder.CreateMul(Rows, Given[Field::Depth]),
      Builder.getInt64(Environment::MaxKernelBytes / Element.bytes()));
}

void chainfold::writeOnePanel(IRBuilderBase &Builder, ElementType Element,
                              Function &Tiles) {
  Job Given(Builder, Builder.GetInsertBlock()->getParent()->getArg(0), Element);
  Value *Panel = createStackPanel(Builder, Environment::MaxKernelBytes);
  Value *Rows = Given[Field::Rows];
  Value *Stride = Builder.CreateMul(padRows(Builder, Rows, Element.bytes()),
                                    Builder.getInt64(Element.bytes()));
  SmallVector<Value *, 7> Arguments{Rows,
                                    Given[Field::Depth],
                                    Given[Field::Left],
                                    Given[Field::LeftStride],
                                    Panel,
                                    Stride,
                                    Given[Field::LeftScale]};
  Given.set(Field::Left, Panel);
  Given.set(Field::LeftStride, Stride);
  Builder.CreateCall(typeOfCopy(Element, Builder.getContext()),
                     Given[Field::LeftCopier], Arguments);
  Builder.CreateCall(&Tiles, Given.Record);
}

Value *chainfold::suitsTurning(IRBuilderBase &Builder, const Job &Given,
                               ElementType Element) {
  int64_t Line = LineBytes / Element.bytes();
  Value *Rows = Given[Field::Rows], *Columns = Given[Field::Columns];
  Value *Work = Builder.CreateMul(Rows, Columns);
  Work = Builder.CreateMul(Work, Given[Field::Depth]);
  return Builder.CreateAnd(
      {Builder.CreateICmpSGE(Rows, Builder.getInt64(Line)),
       Builder.CreateICmpSGE(Columns, Builder.getInt64(Line)),
       Builder.CreateICmpULT(Work,
                             Builder.getInt64(Environment::MinWorkForHeap))});
}

// The transposed result has whole sums from operands in place.
void chainfold::writeTurned(IRBuilderBase &Builder, ElementType Element,
                            Function &Tiles, Function &Transpose) {
  Job Given(Builder, Builder.GetInsertBlock()->getParent()->getArg(0), Element);
  Job Part(Builder, Element);
  Type *Ty = typeOf(Element, Builder.getContext());
  Value *Panel = createStackPanel(Builder, Environment::MaxKernelBytes);
  Value *Bytes = Builder.getInt64(Element.bytes()),
        *Line = Builder.getInt64(LineBytes / Element.bytes()),
        *Stride = Builder.getInt64(Lines * Element.bytes());
  for (Field Same : {Field::Depth, Field::Mode, Field::Alpha})
    Part.set(Same, Given[Same]);
  Part.set(Field::LeftStride, Given[Field::RightDepth]);
  Part.set(Field::RightColumn, Given[Field::LeftStride]);
  Part.set(Field::RightDepth, Bytes);
  Part.set(Field::Out, Panel);
  Part.set(Field::OutColumn, Stride);
  Part.set(Field::Columns, Line);
  auto WriteColumns = [&](Value *Column, Carried &) {
    // A band of one vector is slow, so the last two parts share what is left.
    Value *Left = Builder.CreateSub(Given[Field::Columns], Column);
    auto Exceeds = [&](int64_t Count) {
      return Builder.CreateICmpSGT(Left, Builder.getInt64(Count));
    };
    Value *Count = Builder.CreateSelect(
        Exceeds(Lines * 4 / 3), Builder.getInt64(Lines),
        Builder.CreateSelect(Exceeds(Lines), Builder.getInt64(Lines * 2 / 3),
                             Left));
    Part.set(Field::Rows, Count);
    Part.set(Field::Left, Builder.CreateGEP(Ty, Given[Field::Right], Column));
    writeRanges(Builder, Given[Field::Rows], Line, [&](Value *Row, Value *) {
      // The last rows overlap those before.
      Row =
          createMin(Builder, Row, Builder.CreateSub(Given[Field::Rows], Line));
      Part.set(Field::Right,
               Given.elementOf(Field::Left, Builder.getInt64(0), Row));
      Builder.CreateCall(&Tiles, Part.Record);
      Builder.CreateCall(&Transpose,
                         {Line, Count, Panel, Stride,
                          Given.elementOf(Field::Out, Row, Column),
                          Given[Field::OutColumn], ConstantFP::get(Ty, 1)});
    });
    return Count;
  };
  Carried None;
  writeStrides(Builder, Builder.getInt64(0), Given[Field::Columns], None,
               WriteColumns);
}
