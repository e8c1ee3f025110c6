//===- DescribeFortran.cpp - Calls of flang's run-time library ------------===//
//
// With optimisation, flang writes MATMUL, TRANSPOSE, DOT_PRODUCT, SUM and plain
// RESHAPE as loops. It leaves these to its library, which allocates the result
// and copies one element at a time:
//
//   Reshape(Result, Source, Shape, Pad, Order, File, Line)
//   Spread(Result, Source, Dimension, Copies, File, Line)
//
// Each becomes a call of malloc and a described copy, as does the assignment
// of an array with gaps to a temporary.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Prepare/Descriptor.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/FortranAssign.h"
#include "chainfold/Matmul/Read/Fortran/Rearrangement.h"
#include "chainfold/Matmul/Read/Readers.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// The type of the \p Count integers that \p List holds without gaps, or null.
static IntegerType *integersIn(const Descriptor &List, unsigned Count) {
  uint64_t Bytes = List.constant(Descriptor::ElementBytesField).value_or(0);
  if (List.rank() != 1 || !isPowerOf2_64(Bytes) || Bytes > 8 ||
      List.constant(Descriptor::offsetOf(0, Descriptor::Extent)) != Count ||
      List.constant(Descriptor::offsetOf(0, Descriptor::ByteStride)) != Bytes)
    return nullptr;
  return IntegerType::get(List.Variable->getContext(), Bytes * 8);
}

/// ORDER=, counted from zero. Empty unless it is a constant permutation.
static SmallVector<unsigned> readOrder(Value *Given, unsigned Rank) {
  if (isa<ConstantPointerNull>(Given))
    return to_vector(seq(Rank));
  Descriptor List(Given);
  IntegerType *Ty = integersIn(List, Rank);
  auto *Base = dyn_cast_or_null<Constant>(List.field(Descriptor::BaseField));
  SmallVector<unsigned> Order;
  while (Ty && Base && Order.size() < Rank) {
    auto *Next = dyn_cast_or_null<ConstantInt>(ConstantFoldLoadFromConstPtr(
        Base, Ty, APInt(64, Order.size() * Ty->getBitWidth() / 8),
        List.Variable->getDataLayout()));
    if (!Next || Next->getZExtValue() - 1 >= Rank ||
        is_contained(Order, Next->getZExtValue() - 1))
      return {};
    Order.push_back(Next->getZExtValue() - 1);
  }
  return Order;
}

/// Lets \p Call report that it is invalid if \p Fails. It gets descriptors
/// without memory, so that no array escapes.
static void reportIf(Value *Fails, CallBase &Call, IRBuilderBase &Builder) {
  Builder.SetInsertPoint(SplitBlockAndInsertIfThen(
      Fails, &Call, /*Unreachable=*/true,
      MDBuilder(Call.getContext()).createUnlikelyBranchWeights()));
  auto *Report = cast<CallBase>(Call.clone());
  for (unsigned Position : {0, 1}) {
    Descriptor Array(Call.getArgOperand(Position));
    Instruction *Empty = Array.Variable->clone();
    Empty->insertAfter(Array.Variable);
    unsigned Begin = Descriptor::ElementBytesField;
    Builder.CreateStore(ConstantPointerNull::get(Builder.getPtrTy()), Empty);
    Builder.CreateMemCpy(Builder.CreatePtrAdd(Empty, Builder.getInt64(Begin)),
                         Align(), Array.address(Builder, Begin), Align(),
                         Descriptor::offsetOf(Array.rankOfLayout(), 0) - Begin);
    Report->setArgOperand(Position, Empty);
  }
  Builder.Insert(Report)->setDoesNotReturn();
  Builder.SetInsertPoint(&Call);
}

/// Whether \p Stride is that of a section with a negative step.
static bool goesBackward(Value *Stride) {
  constexpr unsigned MaxFactors = 4;
  for (unsigned Depth = 0; Stride && Depth < MaxFactors; ++Depth) {
    if (match(Stride, m_CombineOr(m_Negative(), m_Neg(m_Value()))) ||
        match(Stride, m_c_Mul(m_Negative(), m_Value())))
      return true;
    if (!match(Stride, m_Mul(m_Value(Stride), m_Value())))
      break;
  }
  return false;
}

static void readSource(const Descriptor &Source, Rearrangement &Copy,
                       IRBuilderBase &Builder) {
  Copy.Source = Source.load(Builder, Descriptor::BaseField);
  for (unsigned Each : seq(Source.rankOfLayout())) {
    unsigned Stride = Descriptor::offsetOf(Each, Descriptor::ByteStride);
    Copy.SourceShape.push_back(
        {Source.load(Builder, Descriptor::offsetOf(Each, Descriptor::Extent)),
         Source.load(Builder, Stride), goesBackward(Source.field(Stride))});
  }
}

static bool readReshape(CallBase &Call, unsigned Rank, const Descriptor &Source,
                        Rearrangement &Copy, IRBuilderBase &Builder) {
  Descriptor Shape(Call.getArgOperand(2));
  IntegerType *Ty = integersIn(Shape, Rank);
  Copy.Order = readOrder(Call.getArgOperand(4), Rank);
  if (!Ty || Copy.Order.empty() ||
      !isa<ConstantPointerNull>(Call.getArgOperand(3)))
    return false;
  readSource(Source, Copy, Builder);
  Copy.MayKeepShape =
      !Copy.IsSourceDense && Source.rank() == Rank &&
      Source.constant(Descriptor::offsetOf(0, Descriptor::ByteStride));
  Value *List = Shape.load(Builder, Descriptor::BaseField);
  Value *Wanted = Builder.getInt64(1), *Given = Wanted;
  Value *Fails = Builder.getFalse();
  for (unsigned Each : seq(Rank)) {
    Value *Extent = Builder.CreateSExt(
        Builder.CreateLoad(Ty, Builder.CreateConstGEP1_32(Ty, List, Each)),
        Builder.getInt64Ty());
    Copy.Extents.push_back(Extent);
    Fails = Builder.CreateOr(Builder.CreateIsNeg(Extent), Fails);
    Wanted = Builder.CreateMul(Extent, Wanted);
  }
  for (Rearrangement::Dimension Each : Copy.SourceShape)
    Given = Builder.CreateMul(Each.Extent, Given);
  reportIf(Builder.CreateOr(Fails, Builder.CreateICmpUGT(Wanted, Given)), Call,
           Builder);
  return true;
}

static bool readSpread(CallBase &Call, unsigned Rank, const Descriptor &Source,
                       Rearrangement &Copy, IRBuilderBase &Builder) {
  auto *Along = dyn_cast<ConstantInt>(Call.getArgOperand(2));
  if (!Along || Along->getZExtValue() - 1 >= Rank ||
      Source.rankOfLayout() + 1 != Rank)
    return false;
  readSource(Source, Copy, Builder);
  Copy.KeepsShape = true;
  for (unsigned Each : seq(Rank)) {
    if (Each + 1 == Along->getZExtValue()) {
      Copy.Extents.push_back(Builder.CreateBinaryIntrinsic(
          Intrinsic::smax, Call.getArgOperand(3), Builder.getInt64(0)));
    } else {
      Copy.Extents.push_back(Copy.SourceShape[Copy.Order.size()].Extent);
      Copy.Order.push_back(Each);
    }
  }
  return true;
}

static bool isReshape(const CallBase &Call) {
  return Call.getCalledOperand()->getName() == ReshapeName &&
         Call.arg_size() == 7;
}

static bool rearranges(CallBase &Call) {
  return isa<CallInst>(Call) && Call.use_empty() &&
         (isReshape(Call) ||
          (Call.getCalledOperand()->getName() == SpreadName &&
           Call.arg_size() == 6));
}

static void expand(CallBase &Call, bool IsSourceDense,
                   FunctionAnalysisManager &AM) {
  Descriptor Result(Call.getArgOperand(0)), Source(Call.getArgOperand(1));
  std::optional<ElementType> Type = Result.elementType();
  // The source has the type of the result.
  if (!Result.rank() || !Source.rankOfLayout() || !Result.usesMalloc() || !Type)
    return;
  IRBuilder<> Builder(&Call);
  Rearrangement Copy{*Type};
  Copy.IsSourceDense = IsSourceDense;
  if (!(isReshape(Call) ? readReshape : readSpread)(Call, Result.rank(), Source,
                                                    Copy, Builder))
    return;
  Value *Bytes = Builder.getInt64(Type->bytes());
  for (auto [Each, Extent] : enumerate(Copy.Extents)) {
    auto Set = [&, Each = Each](unsigned Field, Value *To) {
      Builder.CreateStore(
          To, Result.address(Builder, Descriptor::offsetOf(Each, Field)));
    };
    Set(Descriptor::LowerBound, Builder.getInt64(1));
    Set(Descriptor::Extent, Extent);
    Set(Descriptor::ByteStride, Bytes);
    Bytes = Builder.CreateMul(Bytes, Extent);
  }
  Copy.Result = allocateArray(
      Bytes,
      std::string(isReshape(Call) ? "RESHAPE" : "SPREAD") +
          ": Could not allocate memory for result (stat=19)",
      Call, Builder, AM.getResult<TargetLibraryAnalysis>(*Call.getFunction()));
  Builder.CreateStore(Copy.Result, Result.Variable);
  writeRearrangement(Copy, Builder, AM);
  Call.eraseFromParent();
}

static bool expandRearrangements(Function &F, FunctionAnalysisManager &AM) {
  if (findCalls(F, rearranges).empty())
    return false;
  resolveDescriptors(F, AM);
  SmallVector<std::pair<CallBase *, bool>> Calls;
  for (CallBase *Call : findCalls(F, rearranges))
    Calls.emplace_back(Call,
                       Descriptor(Call->getArgOperand(1))
                           .isDense(AM.getResult<ScalarEvolutionAnalysis>(F)));
  for (auto [Call, IsSourceDense] : Calls)
    expand(*Call, IsSourceDense, AM);
  resolveDescriptors(F, AM);
  return true;
}

bool chainfold::describeFortran(Module &M, FunctionAnalysisManager &AM,
                                const MatmulOptions &Options) {
  SmallPtrSet<Function *, 8> Callers;
  for (StringRef Name : {AssignName, ReshapeName, SpreadName})
    if (Function *Runtime = M.getFunction(Name))
      for (CallBase *Call : callsOf(*Runtime))
        Callers.insert(Call->getCaller());
  if (Callers.empty())
    return false;
  auto Gather = [&](const Descriptor &From, Value *To, IRBuilderBase &Builder) {
    Rearrangement Copy{*From.elementType()};
    readSource(From, Copy, Builder);
    Copy.Result = To;
    Copy.KeepsShape = true;
    Copy.Order = to_vector(seq(From.rank()));
    for (Rearrangement::Dimension Each : Copy.SourceShape)
      Copy.Extents.push_back(Each.Extent);
    writeRearrangement(Copy, Builder, AM);
  };
  bool Changed = false;
  for (Function *F : to_vector(make_pointer_range(M))) {
    Environment Around(*F, AM, Options.Slot);
    if (!Callers.contains(F) || !Around.mayCallKernels() ||
        !Around.mayAllocate())
      continue;
    Changed |= expandRearrangements(*F, AM);
    Changed |= expandAssignments(*F, AM, Gather);
  }
  return Changed;
}
