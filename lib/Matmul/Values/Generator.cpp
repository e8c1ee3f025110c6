//===- Generator.cpp - Kernels for matrix values --------------------------===//

#include "chainfold/Matmul/Values/Generator.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "chainfold/Matmul/Kernels/VectorUnits.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// The intermediate results of one kernel.
static constexpr uint64_t MaxResultBytes = 1024 * 1024;

ElementType chainfold::laneTypeOf(const Type *Element) {
  return {!Element->isIntegerTy(), Element->getScalarSizeInBits()};
}

bool KernelGenerator::supports(const Type *Element) {
  return hasKernels(laneTypeOf(Element));
}

KernelGenerator::KernelGenerator(const Function &F,
                                 const TargetTransformInfo &TTI,
                                 const KernelRules &Rules)
    : Rules(Rules), Unit(describeVectors(TTI, laneTypeOf(Rules.Element), &F)) {
  bool IsInteger = Rules.Element->isIntegerTy();
  Unit.Fuses = !IsInteger && (Rules.UsesMulAdd || Rules.Flags.allowContract());
  Unit.Regroups = IsInteger || Rules.Flags.allowReassoc();
}

bool KernelGenerator::beatsLowering(double KernelCycles,
                                    double LoweringCycles) {
  // Short unrolled code is as fast as estimated. Longer code is often far
  // slower, and is at best level with a kernel.
  double Tolerance = std::clamp(0.7 + LoweringCycles / 100, 0.9, 1.3);
  return KernelCycles + 1 < Tolerance * LoweringCycles;
}

KernelGenerator::ValueEstimate
KernelGenerator::estimateInRegisters(ProductSize Size, bool LeftTransposed,
                                     bool RightTransposed, bool MayPack) const {
  // The right operand is read element by element, so its layout is free.
  double Lowering = estimateLowering(Unit, Size);
  if (LeftTransposed)
    Lowering += estimateLoweredTranspose(Unit, Size.Rows, Size.Depth);
  double Packed = estimatePacked(Unit, Size, LeftTransposed, RightTransposed);
  if (MayPack && Packed < 0.8 * Lowering)
    return {Packed, true};
  return {Lowering, false};
}

double KernelGenerator::estimateProduct(ProductShape Shape) const {
  auto Estimate = [&](bool MayPack) {
    return estimateInRegisters({Shape.Rows, Shape.Inner, Shape.Columns},
                               Shape.LeftTransposed, Shape.RightTransposed,
                               MayPack)
        .Cycles;
  };
  // In a chain, packing loses about half of its gain to the neighbours' layout.
  double Lowering = (Estimate(true) + Estimate(false)) / 2;
  if (!supports(Rules.Element) || Unit.Lanes == 1)
    return Lowering;
  // A kernel is chosen for a whole chain, where it wins more often than alone.
  double Kernel = estimateQuickly(Unit, Shape);
  return beatsLowering(Kernel, 1.2 * Lowering) ? Kernel : Lowering;
}

namespace {

/// A request as one statement, with a sum for each product. The buffers of the
/// leaves are its first symbols.
class RequestReader {
public:
  RequestReader(const KernelRequest &Request, const KernelRules &Rules);

  std::shared_ptr<const KernelStep> plan(const VectorUnit &Unit) const {
    return planKernel({Does.Value, Does.Ranges[0], Does.Ranges[1]}, Does.Output,
                      Unit,
                      {Request.CopyBytes, MaxResultBytes + Request.CopyBytes});
  }

  Statement Does;
  SmallVector<Value *> Symbols;

private:
  AtomId addSymbol(Value *V);
  Access locate(AtomId Buffer, const MatrixView &View, AtomId Row,
                AtomId Column);
  Value *countColumns(NodeId Id, bool Transposed) const;
  Expr read(NodeId Id, AtomId Row, AtomId Column);

  const KernelRequest &Request;
  const MatrixDag &Dag;
  const KernelRules &Rules;
  ElementType Element;
  AtomId NextIndex = 2;
};

} // namespace

AtomId RequestReader::addSymbol(Value *V) {
  Symbols.push_back(V);
  return FirstSymbol + Symbols.size() - 1;
}

Access RequestReader::locate(AtomId Buffer, const MatrixView &View, AtomId Row,
                             AtomId Column) {
  auto Along = [&](AtomId Index, Value *Stride) {
    std::optional<int64_t> Known = getConstant(Stride);
    return Polynomial::atom(Index) *
           (Known ? Polynomial(*Known) : Polynomial::atom(addSymbol(Stride)));
  };
  Polynomial Elements = Along(Row, View.RowStride);
  Elements += Along(Column, View.ColumnStride);
  return {Buffer, Elements * Element.bytes(), Element};
}

Value *RequestReader::countColumns(NodeId Id, bool Transposed) const {
  MatrixNode Node = Dag[Id];
  if (Node.Kind == NodeKind::Leaf) {
    const MatrixView &View = Request.Leaves[Node.Input];
    return Transposed ? View.Rows : View.Columns;
  }
  if (Node.Kind == NodeKind::Product && !Transposed)
    return countColumns(Node.Right, false);
  return countColumns(Node.Left,
                      Transposed != (Node.Kind == NodeKind::Transpose));
}

Expr RequestReader::read(NodeId Id, AtomId Row, AtomId Column) {
  MatrixNode Node = Dag[Id];
  auto FactorOf = [&](MatrixNode Scale) {
    return Expr::symbol(addSymbol(Request.Scalars[Scale.Input].Factor),
                        Element);
  };
  switch (Node.Kind) {
  case NodeKind::Leaf:
    return Expr::load(locate(FirstSymbol + Node.Input,
                             Request.Leaves[Node.Input], Row, Column));
  case NodeKind::Transpose:
    return read(Node.Left, /*Row=*/Column, /*Column=*/Row);
  case NodeKind::Negate:
    return Expr::apply(Op::Negate, {read(Node.Left, Row, Column)});
  case NodeKind::Scale: {
    Expr Factor = FactorOf(Node), Matrix = read(Node.Left, Row, Column);
    return Request.Scalars[Node.Input].Divides
               ? Expr::apply(Op::Divide, {Matrix, Factor})
               : Factor * Matrix;
  }
  case NodeKind::Product: {
    Range Depth{NextIndex++, 0, *getConstant(countColumns(Node.Left, false))};
    Expr Left = read(Node.Left, Row, Depth.Index),
         Right = read(Node.Right, Depth.Index, Column),
         Partial = Expr::partial(Element);
    return Expr::sum({Depth}, neutralZero(Element, Does.Permits),
                     Rules.UsesMulAdd && Element.IsFloat
                         ? Expr::apply(Op::MultiplyAdd, {Left, Right, Partial})
                         : Partial + Left * Right);
  }
  default:
    break;
  }
  for (auto [Scaled, Other] :
       {std::pair(Node.Left, Node.Right), std::pair(Node.Right, Node.Left)})
    if (MatrixNode Scale = Dag[Scaled]; Node.Kind == NodeKind::Sum &&
                                        Scale.Kind == NodeKind::Scale &&
                                        Request.Scalars[Scale.Input].IsFused)
      return Expr::apply(Op::MultiplyAdd,
                         {FactorOf(Scale), read(Scale.Left, Row, Column),
                          read(Other, Row, Column)});
  return Expr::apply(
      Node.Kind == NodeKind::Sum ? Op::Add : Op::Subtract,
      {read(Node.Left, Row, Column), read(Node.Right, Row, Column)});
}

RequestReader::RequestReader(const KernelRequest &Request,
                             const KernelRules &Rules)
    : Request(Request), Dag(*Request.Dag), Rules(Rules),
      Element(laneTypeOf(Rules.Element)) {
  FastMathFlags Flags = Rules.Flags;
  Does.Permits = {Flags.allowReassoc(), Flags.allowContract(),
                  Flags.noSignedZeros(), Flags.noNaNs() && Flags.noInfs(),
                  Flags.allowReciprocal()};
  for (const MatrixView &Leaf : Request.Leaves)
    addSymbol(Leaf.Base);
  const MatrixView &Output = Request.Output;
  Does.Ranges = {{0, 0, *getConstant(Output.Rows)},
                 {1, 0, *getConstant(Output.Columns)}};
  Does.Output = locate(addSymbol(Output.Base), Output, 0, 1);
  Does.Value = read(Request.Root, 0, 1);
}

static bool hasFewNodes(const KernelRequest &Request) {
  SmallVector<NodeId> Pending{Request.Root};
  for (unsigned Count = 0; !Pending.empty(); ++Count) {
    if (Count == MaxKernelNodes)
      return false;
    append_range(Pending, (*Request.Dag)[Pending.pop_back_val()].operands());
  }
  return true;
}

std::optional<double>
KernelGenerator::estimate(const KernelRequest &Request) const {
  if (supports(Rules.Element) && hasFewNodes(Request))
    if (auto Plan = RequestReader(Request, Rules).plan(Unit))
      return Plan->Cycles;
  return std::nullopt;
}

SmallVector<unsigned>
KernelGenerator::findLateReads(const KernelRequest &Request) const {
  RequestReader Reader(Request, Rules);
  const MatrixView &Output = Request.Output;
  SmallVector<unsigned> Late;
  for (const Expr &Load : chainfold::findLateReads(*Reader.plan(Unit))) {
    unsigned Input = Load->Place.Buffer - FirstSymbol;
    // An element may be read where it is about to be written.
    auto HasSameStride = [&](AtomId Index, Value *Stride) {
      Polynomial Own = Load->Place.stride(Index);
      if (isa<Constant>(Stride))
        return Own == Reader.Does.Output.stride(Index);
      return Own.atoms().size() == 1 &&
             Reader.Symbols[Own.atoms()[0] - FirstSymbol] == Stride;
    };
    if ((Request.Leaves[Input].Base != Output.Base ||
         !HasSameStride(0, Output.RowStride) ||
         !HasSameStride(1, Output.ColumnStride)) &&
        !is_contained(Late, Input))
      Late.push_back(Input);
  }
  return Late;
}

void KernelGenerator::generate(IRBuilderBase &Builder,
                               const KernelRequest &Request) const {
  Function &F = *Builder.GetInsertBlock()->getParent();
  unsigned Bits = Rules.Element->getScalarSizeInBits();
  AttributeFuncs::updateMinLegalVectorWidthAttr(F, Unit.Lanes * Bits);
  RequestReader Reader(Request, Rules);
  Emitter Emit(Builder, Reader.Symbols);
  KernelContext Context(
      Emit, Unit, Reader.Does.Permits, choosePadding(Reader.Does),
      commonAlignment(F.getDataLayout().getValueOrABITypeAlignment(
                          Request.Alignment, Rules.Element),
                      Bits / 8));
  writeSteps(Context, *Reader.plan(Unit), Reader.Does.Output);
}
