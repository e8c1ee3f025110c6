//===- Generator.cpp - Write products as vector code ----------------------===//

#include "chainfold/Matmul/Kernels/Generator.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/Panels.h"
#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;

/// More lanes would only lengthen the transposes of narrow integers.
static constexpr unsigned MaxLanes = 16;
static constexpr unsigned MaxTinyDepth = 3;
static constexpr unsigned MaxTinySums = 25;

bool KernelGenerator::supports(const Type *Element) {
  return Element->isFloatTy() || Element->isDoubleTy() ||
         (Element->isIntegerTy() &&
          is_contained({8U, 16U, 32U, 64U}, Element->getIntegerBitWidth()));
}

KernelGenerator::KernelGenerator(const Function &F,
                                 const TargetTransformInfo &TTI,
                                 const KernelRules &Rules)
    : Rules(Rules) {
  bool IsInteger = Rules.Element->isIntegerTy();
  unsigned ElementBits = Rules.Element->getScalarSizeInBits();
  unsigned Bits =
      TTI.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector)
          .getFixedValue();
  auto CountLanes = [&] { return bit_floor(std::max(Bits / ElementBits, 1U)); };
  Unit.LoweringLanes = CountLanes();
  Unit.Registers = std::clamp(
      TTI.getNumberOfRegisters(TTI.getRegisterClassForType(/*Vector=*/true)),
      8U, 32U);

  // On x86, only AVX-512 has 32 registers. Many such CPUs are tuned for 256
  // bits, which suits code that is not dense in multiplications.
  bool IsX86 = Triple(F.getParent()->getTargetTriple()).isX86();
  bool HasAVX512 = IsX86 && Unit.Registers == 32;
  if (HasAVX512 && !F.hasFnAttribute("prefer-vector-width"))
    Bits = 512;
  if (F.hasFnAttribute(Attribute::NoImplicitFloat) ||
      (!IsInteger && TTI.isFPVectorizationPotentiallyUnsafe()))
    Bits = 0;
  Unit.Lanes = std::min(CountLanes(), MaxLanes);
  Unit.HasMaskRegisters = HasAVX512;
  Unit.HasMaskedLoads =
      HasAVX512 || (IsX86 && Bits >= 256 && ElementBits >= 32);
  Unit.Permutes = Unit.HasMaskedLoads && Unit.Lanes > 1 && ElementBits >= 32 &&
                  supports(Rules.Element);
  Unit.ShuffleCycles = IsX86 && !HasAVX512 && Bits >= 256 ? 1 : 0.55;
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

std::optional<double>
KernelGenerator::estimate(const KernelRequest &Request) const {
  if (auto Plan = planKernel(Request, Rules, Unit))
    return Plan->Cycles;
  return std::nullopt;
}

namespace {

/// A request in which some run-time sizes and strides are taken to be 1.
struct Version {
  KernelRequest Request;
  SmallSetVector<Value *, 4> Assumed;

  void assumeOne(Value *Unknown) {
    if (isa<Constant>(Unknown))
      return;
    Assumed.insert(Unknown);
    for (MatrixView &View : concat<MatrixView>(
             Request.Leaves, MutableArrayRef<MatrixView>(Request.Output)))
      for (Value **Field :
           {&View.Rows, &View.Columns, &View.RowStride, &View.ColumnStride})
        if (*Field == Unknown)
          *Field = ConstantInt::get(Unknown->getType(), 1);
  }

  /// Arrays with a descriptor usually have adjacent rows, and vectors adjacent
  /// elements.
  void assumeUnitStrides() {
    auto Assume = [&](MatrixView View) {
      if (isOne(View.Rows) != isOne(View.Columns))
        assumeOne(isOne(View.Rows) ? View.ColumnStride : View.RowStride);
      else if (!isOne(View.RowStride) && !isOne(View.ColumnStride))
        assumeOne(View.RowStride);
    };
    for (NodeId Id : Request.Graph->reachable(Request.Root))
      if (ProductNode Node = (*Request.Graph)[Id]; Node.Kind == NodeKind::Leaf)
        Assume(Request.Leaves[Node.Input]);
    Assume(Request.Output);
  }
};

} // namespace

/// The versions to try at run time, in order. The last one assumes nothing.
static SmallVector<Version, 3> listVersions(const KernelRequest &Request,
                                            const KernelRules &Rules,
                                            const VectorUnit &Unit) {
  SmallVector<Version, 3> Versions;
  Version Usual{Request, {}};
  Usual.assumeUnitStrides();

  // Vectors along a size that turns out to be 1 would be nearly empty.
  auto Plan = planKernel(Usual.Request, Rules, Unit);
  if (Plan && Plan->Product && Plan->Tiles.Vector.Rows > 1) {
    Version Thin = Usual;
    Thin.assumeOne(KernelExpression(Usual.Request).rows(*Plan->Product));
    if (Thin.Assumed.size() > Usual.Assumed.size()) {
      Thin.assumeUnitStrides();
      Versions.push_back(Thin);
    }
  }
  if (!Usual.Assumed.empty())
    Versions.push_back(Usual);
  erase_if(Versions, [&](const Version &Special) {
    return !planKernel(Special.Request, Rules, Unit);
  });
  Versions.push_back({Request, {}});
  return Versions;
}

SmallVector<unsigned>
KernelGenerator::findLateReads(const KernelRequest &Request) const {
  SmallSetVector<unsigned, 4> Late;
  for (const Version &Each : listVersions(Request, Rules, Unit)) {
    KernelExpression Terms(Each.Request);
    // Panels follow no plan: they start the output, then read every operand.
    if (PanelProduct::match(Each.Request, Rules, Unit))
      return to_vector(seq<unsigned>(Request.Leaves.size()));
    auto Last = planKernel(Each.Request, Rules, Unit);
    if (getConstantSize(Terms.rows(Last->Value)).value_or(-1) <=
            Last->Tiles.rows() &&
        getConstantSize(Terms.columns(Last->Value)).value_or(-1) <=
            Last->Tiles.Columns)
      continue;
    MatrixView Output = Terms.output(Last->Value);
    for (const StepInput &Part : Last->Parts)
      if (!Part.Producer && !isSameMemory(Terms.view(Part.Value), Output))
        Late.insert(Terms.input(Part.Value));
    for (const StepInput &Operand : {Last->Left, Last->Right})
      if (Last->Product && !Operand.Producer)
        Late.insert(Terms.input(Terms.parts(Operand.Value).front()));
  }
  return SmallVector<unsigned>(Late.getArrayRef());
}

static void writeVersions(const KernelContext &Context,
                          const KernelRules &Rules,
                          ArrayRef<Version> Versions) {
  IRBuilderBase &Builder = Context.Builder;
  const Version &First = Versions.front();
  auto WriteFirst = [&](Carried &) {
    if (auto Panels = PanelProduct::match(First.Request, Rules, Context.Unit))
      Panels->write(Context);
    else
      writeRequest(Context, Rules, First.Request);
  };
  Carried None;
  if (Versions.size() == 1)
    return WriteFirst(None);

  // The source may never have used the stride of a single row or column.
  SmallVector<Value *, 4> Tests;
  for (Value *Unknown : First.Assumed)
    Tests.push_back(Builder.CreateICmpEQ(Builder.CreateFreeze(Unknown),
                                         Builder.getInt64(1)));
  writeBranch(
      Builder, Builder.CreateAnd(Tests), None, WriteFirst,
      [&](Carried &) { writeVersions(Context, Rules, Versions.drop_front()); });
}

/// Adding up lanes takes longer than a plain loop over a handful of terms.
static Value *testTinyDots(IRBuilderBase &Builder, ArrayRef<Version> Versions,
                           const KernelRules &Rules, const VectorUnit &Unit) {
  for (const Version &Each : Versions) {
    KernelExpression Terms(Each.Request);
    auto Last = planKernel(Each.Request, Rules, Unit);
    if (Last->Tiles.Vector.Columns == 1 ||
        isa<Constant>(Terms.depth(*Last->Product)))
      continue;
    const KernelRequest &Any = Versions.back().Request;
    Value *IsShallow =
        Builder.CreateICmpULE(KernelExpression(Any).depth(*Last->Product),
                              Builder.getInt64(MaxTinyDepth));
    Value *Sums = Builder.CreateMul(Any.Output.Rows, Any.Output.Columns);
    return Builder.CreateAnd(
        IsShallow, Builder.CreateICmpULE(Sums, Builder.getInt64(MaxTinySums)));
  }
  return Builder.getFalse();
}

void KernelGenerator::generate(IRBuilderBase &Builder,
                               const KernelRequest &Request) const {
  Function &F = *Builder.GetInsertBlock()->getParent();
  unsigned ElementBits = Rules.Element->getScalarSizeInBits();
  AttributeFuncs::updateMinLegalVectorWidthAttr(F, Unit.Lanes * ElementBits);

  // The order of the sums is final, and a partial sum may overflow where none
  // of the source's did.
  FastMathFlags Flags;
  Flags.setAllowContract(Rules.Flags.allowContract());
  Flags.setAllowReciprocal(Rules.Flags.allowReciprocal());
  Flags.setNoSignedZeros(Rules.Flags.noSignedZeros());
  IRBuilderBase::FastMathFlagGuard Guard(Builder);
  Builder.setFastMathFlags(Flags);

  Type *Stored = Rules.Stored ? Rules.Stored : Rules.Element;
  Align Alignment = commonAlignment(
      F.getDataLayout().getValueOrABITypeAlignment(Request.Alignment, Stored),
      Stored->getScalarSizeInBits() / 8);
  SmallVector<Version, 3> Versions = listVersions(Request, Rules, Unit);
  VectorUnit Scalars;
  Scalars.Registers = 2;
  Carried None;
  writeBranch(
      Builder, testTinyDots(Builder, Versions, Rules, Unit), None,
      [&](Carried &) {
        writeRequest({Builder, Scalars, Rules.Element, Alignment, Rules.Stored},
                     Rules, Request);
      },
      [&](Carried &) {
        writeVersions({Builder, Unit, Rules.Element, Alignment, Rules.Stored},
                      Rules, Versions);
      });
}
