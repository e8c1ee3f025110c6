//===- Costs.cpp - What Eigen's own code spends ---------------------------===//

#include "chainfold/Matmul/Read/Eigen/Costs.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// In multiplications.
static constexpr uint64_t MinWork = 128;
/// In multiplications. Below the first, run-time tests cost more than a lone
/// kernel gains. From the last on, a BLAS or several threads may be faster.
static constexpr int64_t MinTestedWork = 64, MinDiagonalWork = 1024,
                         MinDelegatedWork = int64_t(64) * 64 * 64;
/// What they may gain over a kernel.
static constexpr int64_t MaxDelegatedGain = 32;
/// In multiplications. Eigen's matrix-vector product is faster from here on.
static constexpr int64_t MaxVectorWork = int64_t(128) * 128;
/// Eigen has routines of its own for these, which win on larger sizes.
static constexpr int64_t MaxTriangleRows = 32, MaxSymmetricRows = 8;

/// EIGEN_CACHEFRIENDLY_PRODUCT_THRESHOLD.
static constexpr int64_t MinPackedSize = 8;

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
  if ((isEager(Part) && !IsDirect) || Part.Kind == Form::Evaluated)
    Add(Part);
  // An outer product keeps its factor on the stack, and a diagonal is lazy.
  if (Part.Kind == Form::DiagonalOf ||
      (isEager(Part) && Part.Operands[0].Columns.Most == 1))
    return;
  bool IsGeneral =
      isEager(Part) && Part.Rows.Most != 1 && Part.Columns.Most != 1;
  // The general routine packs factors of bounded sizes on the stack.
  auto IsLarge = [](Extent Size) { return Size.Most >= MinPackedSize; };
  bool Packs =
      IsGeneral &&
      all_of(Part.Operands,
             [](const Node &Factor) { return Factor.isBounded(); }) &&
      count_if(ArrayRef{Part.Rows, Part.Columns, Part.Operands[0].Columns},
               IsLarge) >= 2;
  for (const Node &Operand : Part.Operands) {
    if (!Operand.contains(isEager) &&
        (Packs || (IsGeneral && !Operand.isView())))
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

static bool isProduct(const Node &Part) { return Part.Kind == Form::Product; }

static bool isVector(const Node &Part) {
  return Part.Rows.Most == 1 || Part.Columns.Most == 1;
}

/// One product with run-time sizes, which Eigen computes with no allocation.
static bool isLoneAndDirect(const Assignment &Does) {
  return Does.Source.count(Form::Product) == 1 &&
         Does.Source.contains(
             [](const Node &Part) { return !Part.isFixed(); }) &&
         !footprintOf(Does).UsesHeap;
}

bool eigen::pays(ArrayRef<Site> Group, bool IsShared) {
  const Assignment &Does = Group.back().does();
  return Group.size() > 1 || !isLoneAndDirect(Does) ||
         Does.Source.contains([&](const Node &Part) {
           if (!isProduct(Part))
             return false;
           return IsShared
                      ? Part.Rows.Most != 1 || Part.Columns.Most != 1
                      : !isVector(Part) && Part.Operands[0].Columns.Most != 1;
         });
}

/// Whether the written order multiplies two matrices and the best does not.
static bool isChainToVector(ArrayRef<Site> Group) {
  auto Has = [&](function_ref<bool(const Node &)> Test) {
    return any_of(
        Group, [&](const Site &At) { return At.does().Source.contains(Test); });
  };
  auto IsConstant = [](const Node &Part) {
    return Part.Kind == Form::Constant;
  };
  auto NeedsMatrix = [&](const Node &Part) {
    if (Part.Kind == Form::Times || Part.Kind == Form::Over)
      return !isVector(Part) && none_of(Part.Operands, IsConstant);
    return is_contained({Form::Block, Form::DiagonalOf}, Part.Kind) ||
           (is_contained({Form::Triangular, Form::SelfAdjoint}, Part.Kind) &&
            Part.Operands[0].Kind != Form::Stored);
  };
  return isVector(Group.back().does().Source) && !Has(NeedsMatrix) &&
         Has([](const Node &Part) {
           return isEager(Part) && !isVector(Part) &&
                  Part.Operands[0].Columns.Most != 1;
         });
}

/// Whether each product is that of a matrix of unbounded size and a vector.
static bool onlyHasVectorProducts(ArrayRef<Site> Group) {
  return none_of(Group, [](const Site &At) {
    return At.does().Source.contains([](const Node &Part) {
      return isProduct(Part) &&
             (!isVector(Part) || all_of(Part.Operands, [](const Node &Factor) {
               return Factor.isBounded() || Factor.Kind == Form::AsDiagonal;
             }));
    });
  });
}

Limits eigen::limitsOf(ArrayRef<Site> Group, bool IsShared) {
  Limits Found;
  if (isChainToVector(Group))
    return Found;
  for (const Site &At : Group) {
    const Node &Source = At.does().Source;
    if (At.Known->Below.Delegates) {
      Found.MostWork = MinDelegatedWork - 1;
      Found.OutweighingGain = IsShared ? MaxDelegatedGain : 0;
    }
    if (Source.contains(Form::Triangular))
      Found.MostTriangleRows = MaxTriangleRows;
    if (Source.contains(Form::SelfAdjoint))
      Found.MostSymmetricRows = MaxSymmetricRows;
    if (Group.size() == 1 && isLoneAndDirect(At.does()))
      Found.LeastWork = Source.contains(Form::DiagonalOf) ? MinDiagonalWork
                        : IsShared                        ? 0
                                                          : MinTestedWork;
  }
  if (onlyHasVectorProducts(Group) || !pays(Group))
    Found.MostWork = MaxVectorWork;
  // Eigen has a way of its own for a matrix that turns out to be one row.
  if (!pays(Group))
    Found.LeastElements = 2;
  return Found;
}
