//===- KernelPlan.cpp - The steps of a small expression -------------------===//

#include "chainfold/Matmul/Kernels/KernelPlan.h"
#include "chainfold/Matmul/Kernels/VectorUnits.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include <cmath>
#include <map>

using namespace llvm;
using namespace chainfold;

/// Up to this depth, later passes keep parts of the operands in registers.
static constexpr uint64_t MaxShallowDepth = 12;

uint64_t PatchLayout::bytesFor(const MatrixTerm &Term,
                               const VectorUnit &Unit) const {
  return (alignTo(Term.rows(), adjacent().Rows) *
              alignTo(Term.columns(), adjacent().Columns) +
          Unit.Lanes) *
         Term.Value->Type.bytes();
}

namespace {

using StepPointer = std::shared_ptr<const KernelStep>;

struct Product {
  MatrixTerm Left, Right;

  ProductSize size() const {
    return {Left.rows(), Left.columns(), Right.columns()};
  }
};

/// Dynamic programming over (term, layout). The recursion is as deep as the
/// expression.
class Planner {
public:
  Planner(const Access &Output, const VectorUnit &Unit, StackUse Limits)
      : Output(Output), Unit(Unit), Limits(Limits) {}

  StepPointer planStep(const MatrixTerm &Term,
                       std::optional<PatchLayout> Temporary);

private:
  StepPointer planTemporary(MatrixTerm Term, PatchLayout Wanted);
  bool planParts(KernelStep &Step, Expr &Sum);
  bool planProduct(KernelStep &Step, const Product &Factors, Patch Vector,
                   bool Transposes);
  void planTiles(KernelStep &Step, const Product &Factors, Patch Vector) const;
  bool planOperand(KernelStep &Step, const MatrixTerm &Operand, Patch Needed,
                   ArrayRef<PatchLayout> Layouts);
  bool addProducer(KernelStep &Step, const StepPointer &Producer) const;

  Patch adjacent(const Access &Place, const MatrixTerm &Term) const;
  Patch accessed(const Access &Place, const MatrixTerm &Term) const;
  Patch adjacentInOutput(const KernelStep &Step) const {
    return Step.Temporary ? Step.Temporary->adjacent()
                          : accessed(Output, Step.Term);
  }
  PatchLayout columnMajor(const MatrixTerm &Term) const {
    return {{fitLanes(Term.rows(), Unit.Lanes), 1}};
  }

  const Access &Output;
  const VectorUnit &Unit;
  StackUse Limits;
  std::map<std::tuple<const ExprNode *, AtomId, unsigned, unsigned>,
           StepPointer>
      Planned;
};

} // namespace

static std::optional<Product> matchProduct(const MatrixTerm &Sum) {
  const RangeList &Ranges = Sum.Value->Ranges;
  std::optional<std::array<Expr, 2>> Factors = factorsOf(Sum.Value[1]);
  if (!Factors || Ranges.size() != 1 || !Ranges[0].Begin.isZero() ||
      !fixedExtent(Ranges[0]) || (*Factors)[0] == (*Factors)[1])
    return std::nullopt;
  for (unsigned Side : {0, 1})
    if (const Expr &Left = (*Factors)[Side], &Right = (*Factors)[1 - Side];
        !Left->FreeIndices[Sum.Columns.Index] &&
        !Right->FreeIndices[Sum.Rows.Index])
      return Product{{Left, Sum.Rows, Ranges[0]},
                     {Right, Ranges[0], Sum.Columns}};
  return std::nullopt;
}

/// The loads and sums that \p Value combines element by element, with those of
/// the start of \p Open.
static ExprList findParts(const Expr &Value, const Expr &Open = {}) {
  ExprList Parts = findUnconditional(Value, Op::Sum);
  append_range(Parts, findUnconditional(Value, Op::Load));
  erase_if(Parts, [](const Expr &Part) {
    return Part.is(Op::Load) && Part->FreeIndices.none();
  });
  if (Open)
    append_range(Parts, findParts(Open[0]));
  return Parts;
}

/// The one load that \p Value applies scalars to.
static Expr findScaledLoad(const Expr &Value) {
  ExprList Parts = findParts(Value);
  if (Value.is(Op::Load))
    return Value;
  return Parts.size() == 1 && Parts[0].is(Op::Load) ? Parts[0] : Expr();
}

Patch Planner::adjacent(const Access &Place, const MatrixTerm &Term) const {
  if (Place.stride(Term.Rows.Index) == Place.Type.bytes() && Term.rows() != 1)
    return {fitLanes(Term.rows(), Unit.Lanes), 1};
  if (Place.stride(Term.Columns.Index) == Place.Type.bytes())
    return {1, fitLanes(Term.columns(), Unit.Lanes)};
  return {};
}

/// Without gaps between them, several short columns come in one access.
Patch Planner::accessed(const Access &Place, const MatrixTerm &Term) const {
  Patch Run = adjacent(Place, Term);
  if (Run.Columns > 1)
    return accessed(Place, Term.transposed()).transposed();
  if (Run.Rows > 1 &&
      Place.stride(Term.Columns.Index) == Term.Rows.End * Place.Type.bytes())
    return widenToDense(Unit, Run, Term.columns());
  return Run;
}

StepPointer Planner::planTemporary(MatrixTerm Term, PatchLayout Wanted) {
  if (Wanted.Transposed)
    Term = Term.transposed();
  std::tuple Key(&*Term.Value, Term.Rows.Index, Wanted.Vector.Rows,
                 Wanted.Vector.Columns);
  if (auto Known = Planned.find(Key); Known != Planned.end())
    return Known->second;
  StepPointer Step = planStep(Term, PatchLayout{Wanted.Vector});
  return Planned[Key] = Step;
}

bool Planner::addProducer(KernelStep &Step, const StepPointer &Producer) const {
  if (!Producer || Step.Stack.Bytes + Producer->Stack.Bytes > Limits.Bytes ||
      Step.Stack.CopyBytes + Producer->Stack.CopyBytes > Limits.CopyBytes)
    return false;
  Step.Producers.push_back(Producer);
  Step.Cycles += Producer->Cycles;
  Step.Stack.Bytes += Producer->Stack.Bytes;
  Step.Stack.CopyBytes += Producer->Stack.CopyBytes;
  return true;
}

/// Reads \p Operand where it is if \p Needed is adjacent there, and otherwise
/// from a temporary in the cheapest of \p Layouts.
bool Planner::planOperand(KernelStep &Step, const MatrixTerm &Operand,
                          Patch Needed, ArrayRef<PatchLayout> Layouts) {
  Expr Load = findScaledLoad(Operand.Value);
  Patch Adjacent = Load ? adjacent(Load->Place, Operand) : Patch{0, 0};
  bool Suits =
      Needed.Rows <= Adjacent.Rows && Needed.Columns <= Adjacent.Columns;
  if (Suits && (Load == Operand.Value || Operand.Value.is(Op::Negate)))
    return true;
  StepPointer Best;
  for (PatchLayout Wanted : Layouts)
    if (StepPointer Producer = planTemporary(Operand, Wanted))
      if (!Best || Producer->Cycles < Best->Cycles)
        Best = Producer;
  return addProducer(Step, Best) || Suits;
}

/// Keeps the deepest product for the step itself. The others come first.
bool Planner::planParts(KernelStep &Step, Expr &Sum) {
  auto DepthOf = [](const Expr &Part) { return fixedExtent(Part->Ranges[0]); };
  for (const Expr &Part : findUnconditional(Step.Term.Value, Op::Sum))
    if (!Sum || DepthOf(Part) > DepthOf(Sum))
      Sum = Part;

  Patch To = adjacentInOutput(Step);
  PatchLayout Wanted = To.Rows >= To.Columns
                           ? columnMajor(Step.Term)
                           : columnMajor(Step.Term.transposed()).transposed();
  for (const Expr &Part : findParts(Step.Term.Value, Sum)) {
    if (Part == Sum)
      continue;
    MatrixTerm Term{Part, Step.Term.Rows, Step.Term.Columns};
    if (Part.is(Op::Sum) && !addProducer(Step, planTemporary(Term, Wanted)))
      return false;
    Step.Cycles += (Sum ? estimateRead : estimateCopy)(
        Unit, Term.rows(), Term.columns(),
        Part.is(Op::Sum) ? Wanted.adjacent() : accessed(Part->Place, Term), To);
  }
  return true;
}

void Planner::planTiles(KernelStep &Step, const Product &Factors,
                        Patch Vector) const {
  ProductSize Size = Factors.size();
  Patch To = adjacentInOutput(Step);
  // Two tiles never share a vector of a temporary.
  Patch Multiple = Step.Temporary ? To : Patch();

  // Run-time strides need an address register for each row or column.
  auto IsFixed = [&](const MatrixTerm &Operand) {
    Expr Load = findScaledLoad(Operand.Value);
    return !Load ||
           any_of(
               Step.Producers,
               [&](auto &Each) { return Each->Term.Value == Operand.Value; }) ||
           (Load->Place.stride(Operand.Rows.Index).asConstant() &&
            Load->Place.stride(Operand.Columns.Index).asConstant());
  };
  bool IsLeftFixed = IsFixed(Factors.Left);
  uint64_t MostVectors = Step.Transposes    ? 1
                         : IsLeftFixed      ? Unit.Registers / 2
                         : Vector.Rows == 1 ? std::min(Unit.Registers / 2, 8U)
                                            : 4;
  MostVectors = std::min(MostVectors, divideCeil(Size.Rows, Vector.Rows));
  uint64_t MostColumns =
      std::min<uint64_t>(Size.Columns, IsFixed(Factors.Right) ? 24 : 8);

  double Best = HUGE_VAL;
  for (unsigned Vectors = MostVectors; Vectors; --Vectors) {
    // A transposition keeps several steps' vectors in registers.
    Tiling Tiles{Vector, Vectors,
                 Step.Transposes ? Unit.Registers / 2
                                 : countFreeColumns(Unit, Vectors, true)};
    // Fused and unmasked, 3x4 sums just fit in 16 registers.
    if (Vectors == 3 && Unit.Registers == 16 && Unit.Fuses && IsLeftFixed &&
        Size.Rows % Vector.Rows == 0 &&
        Size.Depth > MaxShallowDepth * Vector.Columns)
      Tiles.Columns = 4;
    if (Tiles.rows() < Size.Rows && Tiles.rows() % Multiple.Rows)
      continue;
    for (Tiles.Columns = std::min<uint64_t>(Tiles.Columns, MostColumns);
         Tiles.Columns; --Tiles.Columns) {
      if (Tiles.Columns < Size.Columns && Tiles.Columns % Multiple.Columns)
        continue;
      double Cycles = estimateTiles(Unit, Size, Tiles, To);
      if (Step.Transposes)
        Cycles += double(divideCeil(Size.Columns, Tiles.Columns)) *
                  estimateCopy(Unit, Size.Rows, Size.Depth,
                               {1, fitLanes(Size.Depth, Unit.Lanes)}, Vector);
      if (Cycles < Best) {
        Best = Cycles;
        Step.Tiles = Tiles;
      }
    }
  }
  Step.Cycles += Best;
}

bool Planner::planProduct(KernelStep &Step, const Product &Factors,
                          Patch Vector, bool Transposes) {
  const auto &[Left, Right] = Factors;
  SmallVector<PatchLayout, 2> RightLayouts{columnMajor(Right)};
  if (Vector.Columns == 1)
    RightLayouts.push_back(columnMajor(Right.transposed()).transposed());
  Step.Transposes = Transposes;
  if (Transposes) {
    Expr Load = findScaledLoad(Left.Value);
    if (!Load || Vector.Columns > 1 || Vector.Rows == 1 ||
        adjacent(Load->Place, Left).Columns == 1)
      return false;
  } else if (!planOperand(Step, Left, Vector, PatchLayout{Vector})) {
    return false;
  }
  if (!planOperand(Step, Right, {Vector.Columns, 1}, RightLayouts))
    return false;
  planTiles(Step, Factors, Vector);
  return std::isfinite(Step.Cycles);
}

StepPointer Planner::planStep(const MatrixTerm &Term,
                              std::optional<PatchLayout> Temporary) {
  StepPointer Best;
  auto Consider = [&](const KernelStep &Step) {
    if (!Best || Step.Cycles < Best->Cycles)
      Best = std::make_shared<KernelStep>(Step);
  };
  for (bool Flips : {false, true}) {
    KernelStep Outline;
    Outline.Term = Flips ? Term.transposed() : Term;
    if (Temporary) {
      Outline.Temporary = Flips ? Temporary->transposed() : Temporary;
      Outline.Stack.Bytes = Temporary->bytesFor(Term, Unit);
      if (findScaledLoad(Term.Value))
        Outline.Stack.CopyBytes = Outline.Stack.Bytes;
    }
    Expr Sum;
    if (!planParts(Outline, Sum))
      return nullptr;
    if (!Sum) {
      // A square tile holds whole patches of every layout.
      Outline.Tiles = {{Unit.Lanes, 1}, 1, Unit.Lanes};
      // A copy delays the product that waits for it.
      Outline.Cycles += 2;
      Consider(Outline);
      break;
    }
    std::optional<Product> Factors =
        matchProduct({Sum, Outline.Term.Rows, Outline.Term.Columns});
    if (!Factors)
      return nullptr;
    SmallVector<Patch, 6> Vectors(listPatches(Unit, Factors->size()));
    // Scalars can be read from anywhere.
    if (!is_contained(Vectors, Patch()))
      Vectors.emplace_back();
    for (Patch Vector : Vectors)
      for (bool Transposes : {false, true})
        if (KernelStep Step = Outline;
            planProduct(Step, *Factors, Vector, Transposes)) {
          Consider(Step);
          break;
        }
  }
  return Best;
}

StepPointer chainfold::planKernel(const MatrixTerm &Term, const Access &Output,
                                  const VectorUnit &Unit, StackUse Limits) {
  bool IsPlain = !Output.Row && !Term.Value.contains([](const Expr &Part) {
    return isChoice(Part) || Part->Type.IsComplex || Part->Place.Row ||
           !hasKernels(Part->Type);
  });
  return IsPlain ? Planner(Output, Unit, Limits).planStep(Term, std::nullopt)
                 : nullptr;
}

ExprList chainfold::findLateReads(const KernelStep &Last) {
  if (Last.Term.rows() <= Last.Tiles.rows() &&
      Last.Term.columns() <= Last.Tiles.Columns)
    return {};
  Expr Rest = Last.Term.Value;
  for (const StepPointer &Producer : Last.Producers)
    Rest = replacePart(Rest, Producer->Term.Value,
                       Expr::whole(0, Producer->Term.Value->Type));
  return findAll(Rest, Op::Load);
}
