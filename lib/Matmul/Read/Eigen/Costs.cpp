//===- Costs.cpp - What Eigen's own code spends ---------------------------===//

#include "chainfold/Matmul/Read/Eigen/Costs.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// In multiplications.
static constexpr uint64_t MinWork = 128;

static uint64_t elementsOf(const Shape &Size) {
  return uint64_t(Size.Rows.Most) * uint64_t(Size.Columns.Most);
}

static bool isEager(const Node &Part) {
  return Part.Kind == Form::Product && !Part.IsLazy;
}

/// If \p IsDirect, Eigen may compute the part in the target.
static void addTemporaries(const Node &Part, bool IsDirect, Footprint &Needs) {
  auto Add = [&](const Node &Evaluated) {
    if (Evaluated.isBounded())
      Needs.StackBytes = SaturatingMultiplyAdd<uint64_t>(
          elementsOf(Evaluated), Evaluated.Element.bytes(), Needs.StackBytes);
    else
      Needs.UsesHeap = true;
  };
  if (isEager(Part) && !IsDirect)
    Add(Part);
  // An outer product keeps its factor on the stack, and a diagonal is lazy.
  if (Part.Kind == Form::DiagonalOf ||
      (isEager(Part) && Part.Operands[0].Columns.Most == 1))
    return;
  bool IsGeneral =
      isEager(Part) && Part.Rows.Most != 1 && Part.Columns.Most != 1;
  for (const Node &Operand : Part.Operands) {
    if (IsGeneral && !Operand.isView() && !Operand.contains(isEager))
      Add(Operand);
    addTemporaries(Operand, IsDirect && Part.Kind != Form::Product, Needs);
  }
}

Footprint eigen::footprintOf(const Assignment &Does) {
  Footprint Needs;
  addTemporaries(Does.Source, !Does.AllowsAliasing, Needs);
  return Needs;
}

bool eigen::isTiny(const Assignment &Does) {
  uint64_t Work = 0;
  return !Does.Source.contains([&](const Node &Part) {
    if (Part.Kind != Form::Product)
      return false;
    const Node &Left = Part.Operands[0], &Right = Part.Operands[1];
    if (Left.Kind == Form::AsDiagonal || Right.Kind == Form::AsDiagonal)
      return false;
    Extent Inner = Left.Columns.isBounded() ? Left.Columns : Right.Rows;
    if (!Part.isBounded() || !Inner.isBounded())
      return true;
    Work = SaturatingMultiplyAdd<uint64_t>(elementsOf(Part), Inner.Most, Work);
    return Work >= MinWork;
  });
}
