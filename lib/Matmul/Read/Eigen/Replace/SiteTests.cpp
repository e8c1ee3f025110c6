//===- SiteTests.cpp - When a site may call its shared routine ------------===//

#include "chainfold/Matmul/Link/Dataflow.h"
#include "chainfold/Matmul/Plan/Planner.h"
#include "chainfold/Matmul/Read/Eigen/Replace/Translator.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

Value *Translator::writeSizeTest() {
  Value *Holds = Builder.getTrue();
  for (const auto &[A, B] : EqualSizes) {
    Value *First = valueOf(A);
    Holds = Builder.CreateAnd(Builder.CreateICmpEQ(First, valueOf(B)), Holds);
  }
  return Holds;
}

/// Every product is small, or a new order saves more than other threads could.
Value *Translator::writeWorkTest(Emitter &Emit) {
  Value *Holds = Builder.getTrue();
  if (WorkMargins.empty())
    return Holds;
  for (const Polynomial &Margin : WorkMargins)
    Holds = Builder.CreateAnd(Builder.CreateIsNotNeg(Emit.polynomial(Margin)),
                              Holds);
  ArrayRef<Statement> Written = Translated.Does.Statements;
  SmallVector<bool> IsDead;
  for (const Statement &S : Written)
    IsDead.push_back(!Symbols[S.Output.Buffer - FirstSymbol]);
  Dataflow Flow = link(Written, IsDead);
  if (Flow.Needed)
    return Holds;
  Polynomial Cost = costOf(Written, {});
  for (const Plan &Each : plan(Flow.Linked, {{}, Cost}))
    if (Polynomial Margin = Cost - Each.Cost * Pays.OutweighingGain;
        !Margin.isTooLarge())
      Holds = Builder.CreateOr(Holds,
                               Builder.CreateIsNotNeg(Emit.polynomial(Margin)));
  return Holds;
}

Value *Translator::writeTests(const Translation &Finished) {
  Emitter Emit(Builder, Symbols);
  Value *Holds = writeWorkTest(Emit);
  auto Require = [&](Value *Test) { Holds = Builder.CreateAnd(Test, Holds); };
  for (const Polynomial &Difference : Translated.Holds.Zero)
    Require(Builder.CreateIsNull(Emit.polynomial(Difference)));
  for (const Polynomial &Margin : Translated.Holds.NotNegative)
    Require(Builder.CreateIsNotNeg(Emit.polynomial(Margin)));
  const Storage &Target = *find_if(Operands, [&](const Storage &Each) {
    return Each.Buffer == Finished.Target;
  });
  auto EndOf = [&](const Storage &Place) {
    Access Last = Place.at(Place.Rows - 1, Place.Columns - 1);
    return Builder.CreatePtrAdd(
        Emit.valueOf(Place.Buffer),
        Emit.polynomial(Last.Address + Place.Element.bytes()));
  };
  Value *Begin = Emit.valueOf(Target.Buffer);
  for (const Storage &Operand : Operands) {
    Value *First = Emit.valueOf(Operand.Buffer);
    // Two plain objects share all their elements, and then their shape, or
    // none.
    if (Operand.Part->IsPlain) {
      if (&Operand != &Target &&
          Operand.Part->Rows.Most == Target.Part->Rows.Most &&
          Operand.Part->Columns.Most == Target.Part->Columns.Most)
        Require(Builder.CreateICmpNE(First, Begin));
      continue;
    }
    for (const Polynomial &Stride : {Operand.RowStride, Operand.ColumnStride})
      Require(Builder.CreateIsNotNeg(Emit.polynomial(Stride)));
    Value *Precedes = Builder.CreateICmpULE(EndOf(Operand), Begin);
    Require(Builder.CreateOr(Precedes,
                             Builder.CreateICmpULE(EndOf(Target), First)));
  }
  return Holds;
}
