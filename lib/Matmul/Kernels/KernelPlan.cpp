//===- KernelPlan.cpp - Choose a kernel's steps ---------------------------===//

#include "chainfold/Matmul/Kernels/KernelPlan.h"
#include <cmath>
#include <map>

using namespace llvm;
using namespace chainfold;

/// The largest intermediate result.
static constexpr uint64_t MaxTemporaryBytes = 1024 * 1024;
/// What a run-time size is tuned for. Most tiles divide it.
static constexpr uint64_t AssumedSize = 192;
/// Up to this depth, later passes keep parts of the operands in registers.
static constexpr uint64_t MaxShallowDepth = 12;

std::optional<uint64_t> chainfold::getConstantSize(const Value *Size) {
  if (const auto *Constant = dyn_cast<ConstantInt>(Size))
    return Constant->getZExtValue();
  return std::nullopt;
}

bool chainfold::isOne(const Value *Size) { return getConstantSize(Size) == 1U; }

bool chainfold::isSameMemory(const MatrixView &X, const MatrixView &Y) {
  return X.Base == Y.Base && X.RowStride == Y.RowStride &&
         X.ColumnStride == Y.ColumnStride;
}

static uint64_t assumeSize(const Value *Size) {
  return getConstantSize(Size).value_or(AssumedSize);
}

OrientedNode KernelExpression::resolve(NodeId Id, bool Transposed) const {
  ProductNode Node = (*Request.Graph)[Id];
  if (Node.Kind == NodeKind::Transpose)
    return {Node.Left, !Transposed};
  return {Id, Transposed};
}

OrientedNode KernelExpression::operand(OrientedNode T, bool IsRight) const {
  // (A*B)^T = B^T * A^T
  bool Swaps = T.Transposed && kind(T) == NodeKind::Product;
  return resolve(IsRight != Swaps ? node(T).Right : node(T).Left, T.Transposed);
}

Value *KernelExpression::rows(OrientedNode T) const {
  while (kind(T) != NodeKind::Leaf)
    T = left(T);
  return view(T).Rows;
}

Value *KernelExpression::depth(OrientedNode Product) const {
  Value *Depth = columns(left(Product));
  return isa<ConstantInt>(Depth) ? Depth : rows(right(Product));
}

MatrixView KernelExpression::view(OrientedNode Leaf) const {
  const MatrixView &View = Request.Leaves[node(Leaf).Input];
  return Leaf.Transposed ? View.transposed() : View;
}

MatrixView KernelExpression::output(OrientedNode Root) const {
  return Root == root() ? Request.Output : Request.Output.transposed();
}

bool KernelExpression::fitsIn(OrientedNode T, const Type *Element,
                              uint64_t Bytes) const {
  std::optional<uint64_t> Rows = getConstantSize(rows(T));
  std::optional<uint64_t> Columns = getConstantSize(columns(T));
  return Rows && Columns &&
         SaturatingMultiply(*Rows, *Columns) <=
             8 * Bytes / Element->getScalarSizeInBits();
}

SmallVector<OrientedNode, 4> KernelExpression::parts(OrientedNode T) const {
  SmallVector<OrientedNode, 4> Parts, Pending{T};
  while (!Pending.empty()) {
    OrientedNode Next = Pending.pop_back_val();
    if (kind(Next) == NodeKind::Leaf || kind(Next) == NodeKind::Product) {
      if (!is_contained(Parts, Next))
        Parts.push_back(Next);
      continue;
    }
    if (node(Next).Right != NoNode)
      Pending.push_back(right(Next));
    Pending.push_back(left(Next));
  }
  return Parts;
}

namespace {

using StepPointer = std::shared_ptr<const KernelStep>;

/// Dynamic programming over (term, layout). The recursion is as deep as the
/// expression, which MaxKernelNodes bounds.
class Planner {
public:
  Planner(const KernelRequest &Request, const KernelRules &Rules,
          const VectorUnit &Unit)
      : Terms(Request), Unit(Unit), Element(Rules.Element) {}

  StepPointer planOutput() { return planStep(Terms.root(), std::nullopt); }

private:
  StepPointer planStep(OrientedNode Value,
                       std::optional<PatchLayout> Temporary);
  StepPointer planTemporary(OrientedNode Value, PatchLayout Wanted);
  bool planParts(KernelStep &Step);
  void planElementwise(KernelStep &Step) const;
  bool planProduct(KernelStep &Step, Patch Vector);
  void planTiles(KernelStep &Step, Patch Vector) const;
  std::optional<StepInput> planOperand(OrientedNode Operand, Patch Needed,
                                       ArrayRef<PatchLayout> Layouts);
  bool canMaskRows(const KernelStep &Step) const;

  Patch adjacent(const MatrixView &View) const;
  Patch accessed(const MatrixView &View) const;
  Patch adjacentInOutput(const KernelStep &Step) const;
  PatchLayout columnMajor(OrientedNode Value) const {
    return {{fitLanes(assumeSize(Terms.rows(Value)), Unit.Lanes), 1}};
  }
  ProductSize sizeOf(OrientedNode Product) const {
    return {assumeSize(Terms.rows(Product)), assumeSize(Terms.depth(Product)),
            assumeSize(Terms.columns(Product))};
  }
  std::optional<OrientedNode> findScaledLeaf(OrientedNode Value) const;

  KernelExpression Terms;
  const VectorUnit &Unit;
  const Type *Element;
  std::map<std::tuple<NodeId, bool, unsigned, unsigned>, StepPointer> Planned;
};

} // namespace

static double cyclesOf(const StepInput &Input) {
  return Input.Producer ? Input.Producer->Cycles : 0;
}

Patch Planner::adjacent(const MatrixView &View) const {
  if (isOne(View.RowStride) && !isOne(View.Rows))
    return {fitLanes(assumeSize(View.Rows), Unit.Lanes), 1};
  if (isOne(View.ColumnStride))
    return {1, fitLanes(assumeSize(View.Columns), Unit.Lanes)};
  return {};
}

/// Without gaps between them, several short columns come in one access.
Patch Planner::accessed(const MatrixView &View) const {
  Patch Run = adjacent(View);
  if (Run.Rows > 1 && View.ColumnStride == View.Rows)
    return widenToDense(Unit, Run, assumeSize(View.Columns));
  if (Run.Columns > 1 && View.RowStride == View.Columns)
    return widenToDense(Unit, Run.transposed(), assumeSize(View.Rows))
        .transposed();
  return Run;
}

Patch Planner::adjacentInOutput(const KernelStep &Step) const {
  if (Step.Temporary)
    return Step.Temporary->adjacent();
  return accessed(Terms.output(Step.Value));
}

std::optional<OrientedNode> Planner::findScaledLeaf(OrientedNode Value) const {
  while (Terms.kind(Value) == NodeKind::Scale ||
         Terms.kind(Value) == NodeKind::Negate)
    Value = Terms.left(Value);
  if (Terms.kind(Value) != NodeKind::Leaf)
    return std::nullopt;
  return Value;
}

StepPointer Planner::planTemporary(OrientedNode Value, PatchLayout Wanted) {
  if (!Terms.fitsIn(Value, Element, MaxTemporaryBytes))
    return nullptr;
  if (Wanted.Transposed)
    Value = Value.transposed();
  std::tuple Key(Value.Id, Value.Transposed, Wanted.Vector.Rows,
                 Wanted.Vector.Columns);
  if (auto Known = Planned.find(Key); Known != Planned.end())
    return Known->second;
  StepPointer Step = planStep(Value, PatchLayout{Wanted.Vector});
  return Planned[Key] = Step;
}

/// Reads \p Operand where it is if \p Needed is adjacent there, and otherwise
/// from a temporary in the cheapest of \p Layouts.
std::optional<StepInput> Planner::planOperand(OrientedNode Operand,
                                              Patch Needed,
                                              ArrayRef<PatchLayout> Layouts) {
  if (std::optional<OrientedNode> Leaf = findScaledLeaf(Operand)) {
    Patch Adjacent = adjacent(Terms.view(*Leaf));
    bool CanCopy = Terms.fitsIn(Operand, Element, MaxCopyBytes);
    if (Needed.Rows <= Adjacent.Rows && Needed.Columns <= Adjacent.Columns &&
        (*Leaf == Operand || !CanCopy))
      return StepInput{Operand, nullptr};
    if (!CanCopy)
      return std::nullopt;
  }
  std::optional<StepInput> Best;
  for (PatchLayout Wanted : Layouts)
    if (StepPointer Step = planTemporary(Operand, Wanted))
      if (!Best || Step->Cycles < cyclesOf(*Best))
        Best = StepInput{Operand, Step};
  return Best;
}

/// Keeps the largest product for the step itself. The others come first.
bool Planner::planParts(KernelStep &Step) {
  SmallVector<OrientedNode, 4> Parts = Terms.parts(Step.Value);
  for (OrientedNode Part : Parts)
    if (Terms.kind(Part) == NodeKind::Product &&
        (!Step.Product || sizeOf(Part).Depth > sizeOf(*Step.Product).Depth))
      Step.Product = Part;

  Patch Output = adjacentInOutput(Step);
  PatchLayout Wanted = Output.Rows >= Output.Columns
                           ? columnMajor(Step.Value)
                           : columnMajor(Step.Value.transposed()).transposed();
  for (OrientedNode Part : Parts) {
    if (Step.Product == Part)
      continue;
    StepInput Input{Part, nullptr};
    Patch From = Wanted.adjacent();
    if (Terms.kind(Part) == NodeKind::Leaf)
      From = accessed(Terms.view(Part));
    else if (!(Input.Producer = planTemporary(Part, Wanted)))
      return false;
    Step.Cycles +=
        cyclesOf(Input) + (Step.Product ? estimateRead : estimateCopy)(
                              Unit, assumeSize(Terms.rows(Part)),
                              assumeSize(Terms.columns(Part)), From, Output);
    Step.Parts.push_back(Input);
  }
  return true;
}

/// A square tile holds whole patches of every layout.
void Planner::planElementwise(KernelStep &Step) const {
  Step.Tiles = {{Unit.Lanes, 1}, 1, Unit.Lanes};
  // A copy delays the product that waits for it.
  Step.Cycles += 2;
}

bool Planner::canMaskRows(const KernelStep &Step) const {
  return Unit.HasMaskedLoads && !isa<ConstantInt>(Terms.rows(*Step.Product)) &&
         Step.Tiles.Vector.Rows > 1 &&
         isOne(Terms.output(Step.Value).RowStride) &&
         all_of(Step.Parts, [&](const StepInput &Part) {
           return !Part.Producer && isOne(Terms.view(Part.Value).RowStride);
         });
}

void Planner::planTiles(KernelStep &Step, Patch Vector) const {
  OrientedNode Product = *Step.Product;
  ProductSize Size = sizeOf(Product);
  Patch Output = adjacentInOutput(Step);
  // Two tiles never share a vector of a temporary.
  Patch Multiple = Step.Temporary ? Output : Patch();

  // Run-time sizes need code for each remainder, and run-time strides need an
  // address register for each row or column.
  auto IsFixed = [&](const StepInput &Input) {
    if (Input.Producer)
      return true;
    MatrixView View = Terms.view(*findScaledLeaf(Input.Value));
    return all_of(
        std::array{View.Rows, View.Columns, View.RowStride, View.ColumnStride},
        IsaPred<ConstantInt>);
  };
  bool IsDot = Vector.Rows == 1;
  uint64_t MostVectors = IsFixed(Step.Left) ? Unit.Registers / 2
                         : IsDot            ? std::min(Unit.Registers / 2, 8U)
                                            : 4;
  MostVectors = std::min(MostVectors, divideCeil(Size.Rows, Vector.Rows));
  uint64_t MostColumns =
      std::min<uint64_t>(Size.Columns, IsFixed(Step.Right) ? 24 : 8);

  // Square tiles of dot products add up their lanes without a remainder.
  if (IsDot && Vector.Columns > 1 && !isa<Constant>(Terms.rows(Product)) &&
      !isa<Constant>(Terms.columns(Product))) {
    MostVectors = Unit.Registers > 16 ? 4 : 2;
    MostColumns = 4;
  }

  double Best = HUGE_VAL;
  for (unsigned Vectors = MostVectors; Vectors; --Vectors) {
    Tiling Tiles{Vector, Vectors,
                 countFreeColumns(Unit, Vectors, IsFixed(Step.Left))};
    // Fused and unmasked, 3x4 sums just fit in 16 registers.
    if (Vectors == 3 && Unit.Registers == 16 && Unit.Fuses &&
        IsFixed(Step.Left) && Size.Rows % Vector.Rows == 0 &&
        Size.Depth > MaxShallowDepth * Vector.Columns)
      Tiles.Columns = 4;
    if (Tiles.rows() < Size.Rows && Tiles.rows() % Multiple.Rows)
      continue;
    for (Tiles.Columns = std::min<uint64_t>(Tiles.Columns, MostColumns);
         Tiles.Columns; --Tiles.Columns) {
      if (Tiles.Columns < Size.Columns && Tiles.Columns % Multiple.Columns)
        continue;
      double Cycles = estimateTiles(Unit, Size, Tiles, Output);
      if (Cycles < Best) {
        Best = Cycles;
        Step.Tiles = Tiles;
      }
    }
  }
  Step.Cycles += Best;
}

bool Planner::planProduct(KernelStep &Step, Patch Vector) {
  OrientedNode Left = Terms.left(*Step.Product),
               Right = Terms.right(*Step.Product);
  SmallVector<PatchLayout, 2> RightLayouts{columnMajor(Right)};
  if (Vector.Columns == 1)
    RightLayouts.push_back(columnMajor(Right.transposed()).transposed());
  std::optional<StepInput> LeftInput =
      planOperand(Left, Vector, PatchLayout{Vector});
  std::optional<StepInput> RightInput =
      planOperand(Right, {Vector.Columns, 1}, RightLayouts);
  if (!LeftInput || !RightInput)
    return false;
  Step.Left = *LeftInput;
  Step.Right = *RightInput;
  Step.Cycles += cyclesOf(Step.Left) + cyclesOf(Step.Right);
  planTiles(Step, Vector);
  Step.MasksRows = canMaskRows(Step);
  return std::isfinite(Step.Cycles);
}

StepPointer Planner::planStep(OrientedNode Value,
                              std::optional<PatchLayout> Temporary) {
  StepPointer Best;
  auto Consider = [&](const KernelStep &Step) {
    if (!Best || Step.Cycles < Best->Cycles)
      Best = std::make_shared<KernelStep>(Step);
  };
  for (bool Flips : {false, true}) {
    KernelStep Outline;
    Outline.Value = Flips ? Value.transposed() : Value;
    Outline.Temporary =
        Flips && Temporary ? Temporary->transposed() : Temporary;
    if (!planParts(Outline))
      return nullptr;
    if (!Outline.Product) {
      planElementwise(Outline);
      Consider(Outline);
      break;
    }
    SmallVector<Patch, 6> Vectors(listPatches(Unit, sizeOf(*Outline.Product)));
    // Scalars can be read from any view.
    if (!is_contained(Vectors, Patch()))
      Vectors.emplace_back();
    for (Patch Vector : Vectors)
      if (KernelStep Step = Outline; planProduct(Step, Vector))
        Consider(Step);
  }
  return Best;
}

static bool hasFewNodes(const KernelRequest &Request) {
  SmallVector<NodeId> Pending{Request.Root};
  for (unsigned Count = 0; !Pending.empty(); ++Count) {
    if (Count == MaxKernelNodes)
      return false;
    append_range(Pending, (*Request.Graph)[Pending.pop_back_val()].operands());
  }
  return true;
}

StepPointer chainfold::planKernel(const KernelRequest &Request,
                                  const KernelRules &Rules,
                                  const VectorUnit &Unit) {
  if (!KernelGenerator::supports(Rules.Element) || !hasFewNodes(Request))
    return nullptr;
  return Planner(Request, Rules, Unit).planOutput();
}
