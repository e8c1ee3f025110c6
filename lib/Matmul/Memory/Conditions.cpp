//===- Conditions.cpp - Obligations as i1 values --------------------------===//

#include "chainfold/Matmul/Memory/Conditions.h"
#include "chainfold/Matmul/Memory/Paths.h"
#include "chainfold/Matmul/Memory/Temporary.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/Utils/Local.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

constexpr unsigned MaxExpansionDepth = 8;
/// Below these, the bytes that a nest of loops spans do not overflow.
constexpr uint64_t MaxTrips = 1ULL << 32, MaxStep = 1ULL << 26;

/// The line of \p I, or of its call if it comes from another file, or 0.
static unsigned lineOf(const Instruction &I) {
  const DISubprogram *Function = I.getFunction()->getSubprogram();
  const DILocation *Place = I.getDebugLoc().get();
  while (Function && Place && Place->getInlinedAt() &&
         Place->getFile() != Function->getFile())
    Place = Place->getInlinedAt();
  return Place ? Place->getLine() : 0;
}

Error chainfold::refuse(const Twine &Before, const Instruction *Culprit,
                        const Twine &After) {
  std::string Where;
  if (unsigned Line = Culprit ? lineOf(*Culprit) : 0)
    Where = " at line " + std::to_string(Line);
  return createStringError(inconvertibleErrorCode(), Before + Where + After);
}

bool Conjunction::add(Value *Condition) {
  if (auto *Known = dyn_cast<Constant>(Condition))
    return Known->isOneValue();
  Terms.push_back(Condition);
  return true;
}

bool Conjunction::add(ArrayRef<Value *> Conditions) {
  return all_of(Conditions, [&](Value *Condition) { return add(Condition); });
}

Value *ConditionBuilder::compare(CmpInst::Predicate Predicate, Value *Left,
                                 Value *Right) {
  if (Facts.same(Left, Right))
    Right = Left;
  return builder().CreateCmp(Predicate, Facts.forward(Left),
                             Facts.forward(Right));
}

Value *ConditionBuilder::negate(Value *Condition) {
  return builder().CreateNot(Condition);
}

Value *ConditionBuilder::isZero(Scalar Factor) {
  auto IsZero = [&](Value *Part) {
    Type *Ty = Part->getType();
    return compare(Ty->isIntegerTy() ? CmpInst::ICMP_EQ : CmpInst::FCMP_OEQ,
                   Part, Constant::getNullValue(Ty));
  };
  Value *Real = IsZero(Factor.Real);
  return Factor.Imaginary ? builder().CreateAnd(Real, IsZero(Factor.Imaginary))
                          : Real;
}

SmallVector<Value *> ConditionBuilder::isWellFormed(const MemoryStep &Step,
                                                    ArrayRef<Value *> Given) {
  SmallVector<Value *> Terms;
  for (Value *Size : {Step.Left.Rows, Step.Left.Columns, Step.Right.Columns})
    if (none_of(Given, [&](Value *Other) { return Facts.same(Size, Other); }))
      Terms.push_back(compare(CmpInst::ICMP_SGT, Size, builder().getInt64(0)));
  for (auto [Predicate, Left, Right] : Step.Conditions)
    Terms.push_back(compare(Predicate, Left, Right));
  return Terms;
}

SmallVector<Value *> ConditionBuilder::haveSameShape(const MatrixView &A,
                                                     const MatrixView &B) {
  SmallVector<Value *> Terms;
  for (auto [X, Y] : {std::pair(A, B), {A.transposed(), B.transposed()}}) {
    Terms.push_back(compare(CmpInst::ICMP_EQ, X.Rows, Y.Rows));
    if (!match(X.Rows, m_One()) && !match(Y.Rows, m_One()))
      Terms.push_back(compare(CmpInst::ICMP_EQ, X.RowStride, Y.RowStride));
  }
  return Terms;
}

std::pair<Value *, Value *> ConditionBuilder::splitOffset(Value *Pointer) {
  IRBuilderBase &B = builder();
  Value *Offset = B.getInt64(0);
  Pointer = Facts.forward(Pointer);
  while (auto *Step = dyn_cast<GEPOperator>(Pointer)) {
    Value *Part = emitGEPOffset(&B, Facts.F.getDataLayout(), Step,
                                /*NoAssumptions=*/true);
    Offset = B.CreateAdd(B.CreateSExtOrTrunc(Part, B.getInt64Ty()), Offset);
    Pointer = Facts.forward(Step->getPointerOperand());
  }
  return {Pointer, Offset};
}

Value *ConditionBuilder::distance(Value *From, Value *To) {
  auto [FromRoot, FromOffset] = splitOffset(From);
  auto [ToRoot, ToOffset] = splitOffset(To);
  if (FromRoot != ToRoot) {
    // A phi of an allocation and null is as good as the allocation.
    Value *Object = soleObject(FromRoot, Facts.TLI);
    std::optional<Temporary> Found;
    if (Object && Object == soleObject(ToRoot, Facts.TLI))
      Found = Temporary::find(Object, Facts.DT, Facts.TLI);
    if (!Found || Found->Escape || !isObjectStart(FromRoot) ||
        !isObjectStart(ToRoot))
      return nullptr;
  }
  return Facts.same(FromOffset, ToOffset)
             ? builder().getInt64(0)
             : builder().CreateSub(ToOffset, FromOffset);
}

bool ConditionBuilder::isSameAddress(Value *A, Value *B) {
  if (A == B)
    return true;
  Value *Distance = distance(A, B);
  return Distance && match(Distance, m_Zero());
}

std::pair<Value *, Value *> ConditionBuilder::bounds(const MemoryRange &Range,
                                                     Value *Start) {
  IRBuilderBase &B = builder();
  Value *Zero = B.getInt64(0), *Below = Zero, *Count = B.getInt64(1);
  for (const MatrixOperand &View : {Range.View, Range.View.transposed()}) {
    Value *Span =
        B.CreateMul(B.CreateSub(View.Rows, B.getInt64(1)), View.RowStride);
    // A view of no rows covers nothing, so any bounds will do for it.
    Value *Backward = match(View.RowStride, m_NonNegative())
                          ? Zero
                          : B.CreateSelect(B.CreateIsNeg(Span), Span, Zero);
    Count =
        B.CreateAdd(Count, B.CreateSub(Span, B.CreateAdd(Backward, Backward)));
    if (!View.StartsAtLowest)
      Below = B.CreateAdd(Below, Backward);
  }
  Value *Bytes = B.getInt64(Range.ElementBytes);
  Value *Begin = B.CreateAdd(Start, B.CreateMul(Below, Bytes));
  return {Begin, B.CreateAdd(Begin, B.CreateMul(Count, Bytes))};
}

Value *ConditionBuilder::areDisjoint(const MemoryRange &X,
                                     const MemoryRange &Y) {
  Value *First = X.View.Base, *Second = Y.View.Base;
  if (!Facts.mayOverlap(First, Second))
    return builder().getTrue();
  if (First->getType() != Second->getType() || isSameAddress(First, Second) ||
      Facts.F.getDataLayout().isNonIntegralPointerType(First->getType()))
    return builder().getFalse();
  IRBuilderBase &B = builder();
  Value *StartX = B.getInt64(0), *StartY = distance(First, Second);
  if (!StartY) {
    StartX = B.CreatePtrToInt(Facts.forward(First), B.getInt64Ty());
    StartY = B.CreatePtrToInt(Facts.forward(Second), B.getInt64Ty());
  }
  auto [BeginX, EndX] = bounds(X, StartX);
  auto [BeginY, EndY] = bounds(Y, StartY);
  Value *XIsLower = B.CreateIsNotNeg(B.CreateSub(BeginY, EndX));
  return B.CreateOr(XIsLower, B.CreateIsNotNeg(B.CreateSub(BeginX, EndY)));
}

Value *ConditionBuilder::isWithin(const MemoryRange &Inner,
                                  const MemoryRange &Outer) {
  Value *Start = distance(Outer.View.Base, Inner.View.Base);
  IRBuilderBase &B = builder();
  if (!Start)
    return B.getFalse();
  auto [InnerBegin, InnerEnd] = bounds(Inner, Start);
  auto [OuterBegin, OuterEnd] = bounds(Outer, B.getInt64(0));
  Value *StartsInside = B.CreateICmpSGE(InnerBegin, OuterBegin);
  return B.CreateAnd(StartsInside, B.CreateICmpSLE(InnerEnd, OuterEnd));
}

MemoryRange ConditionBuilder::bytes(Value *Base, Value *Count) {
  IRBuilderBase &B = builder();
  Value *One = B.getInt64(1);
  return {{{Base, B.CreateZExtOrTrunc(Count, B.getInt64Ty()), One, One, One}},
          1};
}

std::optional<MemoryRange>
ConditionBuilder::accessedBy(Instruction &LoadOrStore) {
  TypeSize Size =
      Facts.F.getDataLayout().getTypeStoreSize(getLoadStoreType(&LoadOrStore));
  if (Size.isScalable() || LoadOrStore.isVolatile() || LoadOrStore.isAtomic())
    return std::nullopt;
  return bytes(getLoadStorePointerOperand(&LoadOrStore),
               builder().getInt64(Size));
}

std::optional<MemoryRange> ConditionBuilder::filledBy(Instruction &I) {
  if (auto *Fill = dyn_cast<MemIntrinsic>(&I); Fill && !Fill->isVolatile())
    return bytes(Fill->getRawDest(), Fill->getLength());
  return isa<StoreInst>(I) ? accessedBy(I) : std::nullopt;
}

std::optional<MemoryRange> ConditionBuilder::readBy(Instruction &I) {
  if (auto *Copy = dyn_cast<MemTransferInst>(&I); Copy && !Copy->isVolatile())
    return bytes(Copy->getRawSource(), Copy->getLength());
  return isa<LoadInst>(I) ? accessedBy(I) : std::nullopt;
}

/// SCEVExpander would change flags of the program's instructions even if
/// nothing came of it.
Value *ConditionBuilder::expand(const SCEV *Expression, unsigned Depth) {
  if (const auto *Known = dyn_cast<SCEVConstant>(Expression))
    return Known->getValue();
  if (const auto *Opaque = dyn_cast<SCEVUnknown>(Expression))
    return Opaque->getValue();
  if (isa<SCEVAddExpr>(Expression) && Expression->getType()->isPointerTy()) {
    ScalarEvolution &SE = Facts.evolution();
    const auto *Object = dyn_cast<SCEVUnknown>(SE.getPointerBase(Expression));
    Value *Offset = expand(SE.removePointerBase(Expression), Depth);
    return Object && Offset ? builder().CreatePtrAdd(Object->getValue(), Offset)
                            : nullptr;
  }
  if (!isa<SCEVIntegralCastExpr, SCEVAddExpr, SCEVMulExpr, SCEVSMaxExpr,
           SCEVUMaxExpr>(Expression) ||
      Expression->getType()->isPointerTy() || Depth == MaxExpansionDepth)
    return nullptr;
  Value *Result = nullptr;
  for (const SCEV *Operand : Expression->operands()) {
    Value *Next = expand(Operand, Depth + 1);
    IRBuilderBase &B = builder();
    if (!Next)
      return nullptr;
    if (isa<SCEVIntegralCastExpr>(Expression))
      return B.CreateIntCast(Next, Expression->getType(),
                             isa<SCEVSignExtendExpr>(Expression));
    if (!Result)
      Result = Next;
    else if (isa<SCEVAddExpr>(Expression))
      Result = B.CreateAdd(Result, Next);
    else if (isa<SCEVMulExpr>(Expression))
      Result = B.CreateMul(Result, Next);
    else
      Result = B.CreateSelect(isa<SCEVSMaxExpr>(Expression)
                                  ? B.CreateICmpSGT(Result, Next)
                                  : B.CreateICmpUGT(Result, Next),
                              Result, Next);
  }
  return Result;
}

std::optional<MemoryRange> ConditionBuilder::reachOf(Instruction &I,
                                                     const MemoryRange &Once,
                                                     Instruction &Since,
                                                     Conjunction &Into) {
  if (!canReach(&I, &I, &Since))
    return Once;

  // Each loop around the access adds Step * Trips to the bytes that it spans.
  ScalarEvolution &SE = Facts.evolution();
  const SCEV *Start = SE.getSCEV(Once.View.Base);
  Value *Span = Once.View.Rows;
  // The bound of a loop with several exits may be anything, such as SIZE_MAX.
  auto Below = [&](const SCEV *Number, uint64_t Limit) -> Value * {
    Value *Narrow = expand(Number);
    if (!Narrow || Narrow->getType()->getIntegerBitWidth() > 64)
      return nullptr;
    Value *Wide = builder().CreateZExt(Narrow, Span->getType());
    return Into.add(compare(CmpInst::ICMP_ULT, Wide, builder().getInt64(Limit)))
               ? Wide
               : nullptr;
  };
  for (const SCEVAddRecExpr *Walk = nullptr;
       (Walk = dyn_cast<SCEVAddRecExpr>(Start)) &&
       !Walk->getLoop()->contains(&Since);
       Start = Walk->getStart()) {
    const SCEV *Count = SE.getSymbolicMaxBackedgeTakenCount(Walk->getLoop());
    if (isa<SCEVCouldNotCompute>(Count))
      return std::nullopt;
    Value *Step = Below(Walk->getStepRecurrence(SE), MaxStep);
    Value *Trips = Below(Count, MaxTrips);
    if (!Step || !Trips)
      return std::nullopt;
    Span = builder().CreateAdd(builder().CreateMul(Step, Trips), Span);
  }
  if (Value *Base = expand(Start))
    return bytes(Base, Span);
  return std::nullopt;
}

/// A view says where a step reaches only if the step's conditions hold.
bool ConditionBuilder::liesApart(const MemoryStep &Step,
                                 const MatrixOperand &View,
                                 const MemoryRange &Range, Conjunction &Into) {
  return !Facts.mayOverlap(View.Base, Range.View.Base) ||
         (Into.add(isWellFormed(Step)) &&
          Into.add(areDisjoint({View, Step.elementBytes()}, Range)));
}

bool ConditionBuilder::writesApart(Instruction &I, Instruction &Since,
                                   const MemoryRange &Range,
                                   const StepsByCall &Steps,
                                   Conjunction &Into) {
  if (const MemoryStep *Step = Steps.lookup(&I)) {
    if (Step->Status && isSameAddress(Step->Status, Range.View.Base))
      return Into.add(isWellFormed(*Step));
    return liesApart(*Step, Step->Result, Range, Into);
  }
  std::optional<MemoryRange> Written = filledBy(I);
  Written =
      Written ? reachOf(I, *Written, Since, Into) : Facts.describedRange(I);
  return Written && Into.add(areDisjoint(*Written, Range));
}

bool ConditionBuilder::lasts(const MemoryRange &Range, Instruction &From,
                             Instruction &To, const StepsByCall &Steps,
                             Conjunction &Into) {
  auto Object =
      MemoryLocation::getBeforeOrAfter(Facts.forward(Range.View.Base));
  InstructionSet Path = between(&From, &To);
  if (&From != &To)
    Path.insert(&From);
  return all_of(Path, [&](Instruction *I) {
    return !Facts.mayWrite(*I, Object) ||
           writesApart(*I, From, Range, Steps, Into);
  });
}
