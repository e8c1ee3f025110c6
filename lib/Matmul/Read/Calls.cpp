//===- Calls.cpp - Reading library calls ----------------------------------===//

#include "chainfold/Matmul/Read/Calls.h"
#include "chainfold/Matmul/Memory/Conditions.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static Expected<Routine> declaredRoutine(const CallBase &Call,
                                         ArrayRef<StringRef> Descriptions) {
  if (Descriptions.size() > 1)
    return refuse("it has two different descriptions");
  Expected<Routine> Declared = Routine::parse(Descriptions.front());
  if (Declared)
    if (Error Why = Declared->check(Call))
      return Why;
  return Declared;
}

static std::optional<Routine> findRoutine(const CallBase &Call,
                                          const Declarations &Declared,
                                          SmallPtrSetImpl<Value *> &Reported) {
  auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
  if (!Callee || Callee->isIntrinsic())
    return std::nullopt;
  auto Entry = Declared.Descriptions.find(Callee);
  if (Entry == Declared.Descriptions.end()) {
    std::optional<Routine> Blas = findBlasRoutine(Callee->getName());
    if (Blas && (Callee->hasLocalLinkage() || errorToBool(Blas->check(Call))))
      return std::nullopt;
    return Blas;
  }
  Expected<Routine> Own = declaredRoutine(Call, Entry->second);
  if (Own)
    return *Own;
  std::string Why = toString(Own.takeError());
  if (Reported.insert(Callee).second)
    Call.getContext().diagnose(
        DiagnosticInfoUnsupported(*Call.getFunction(),
                                  "malformed CHAINFOLD_MATMUL on '" +
                                      demangle(Callee->getName()) + "': " + Why,
                                  Call.getDebugLoc()));
  return std::nullopt;
}

RoutineCalls chainfold::findRoutineCalls(Function &F,
                                         const Declarations &Declared) {
  DenseMap<Instruction *, Routine> Found;
  SmallPtrSet<Value *, 2> Reported;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I))
      if (std::optional<Routine> Of = findRoutine(*Call, Declared, Reported);
          Of && !Call->hasFnAttr(OrderedCallAttribute))
        Found[Call] = *Of;
  RoutineCalls Calls;
  if (count_if(Found, [](auto &Entry) { return Entry.second.IsProduct; }) < 2)
    return Calls;
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F))
    for (Instruction &I : *Block)
      if (auto Entry = Found.find(&I); Entry != Found.end())
        Calls[cast<CallBase>(&I)] = Entry->second;
  return Calls;
}

/// The width of the integer at \p Pointer, or 0 if nothing shows it.
static unsigned bitsAt(Value *Pointer) {
  Type *Ty = nullptr;
  if (auto *Local = dyn_cast<AllocaInst>(Pointer))
    Ty = Local->getAllocatedType();
  else if (auto *Global = dyn_cast<GlobalVariable>(Pointer))
    Ty = Global->getValueType();
  if (Ty && Ty->isIntegerTy())
    return Ty->getIntegerBitWidth();
  if (isa<Constant>(Pointer))
    return 0;
  // Two ints may be moved as one i64, but not multiplied or compared.
  auto IsArithmetic = [](User *U) {
    return isa<MinMaxIntrinsic>(U) || match(U, m_Mul(m_Value(), m_Value())) ||
           match(U, m_Shl(m_Value(),
                          m_SpecificInt_ICMP(CmpInst::ICMP_ULT, APInt(64, 8))));
  };
  unsigned Bits = 0;
  for (User *U : Pointer->users()) {
    if (getLoadStorePointerOperand(U) != Pointer)
      continue;
    if (getLoadStoreType(U)->isIntegerTy(32))
      return 32;
    if (U->getType()->isIntegerTy(64) && any_of(U->users(), IsArithmetic))
      Bits = 64;
  }
  return Bits;
}

void chainfold::inferSizeBits(RoutineCalls &Calls) {
  // All the Fortran routines of a program come from one library.
  auto Library = [](CallBase *Call, const Routine &Of) {
    return Of.HasStringLengths ? nullptr : Call->getCalledOperand();
  };
  DenseMap<Value *, unsigned> Narrowest;
  for (auto &[Call, Of] : Calls)
    for (unsigned Index = 0; Index < RoleCount && !Of.SizeBits; ++Index) {
      Value *Argument = Of.argument(*Call, Role(Index));
      if (!Routine::isSize(Role(Index)) || !Argument ||
          !Argument->getType()->isPointerTy())
        continue;
      // A wider variable works where the low half comes first.
      unsigned &Known = Narrowest[Library(Call, Of)];
      if (unsigned Bits = bitsAt(Argument))
        Known = Known ? std::min(Known, Bits) : Bits;
    }
  for (auto &[Call, Of] : Calls)
    if (!Of.SizeBits)
      Of.SizeBits = Narrowest.lookup(Library(Call, Of));
}

namespace {
struct Operation {
  bool Transposed, Conjugated;
};

class CallReader {
public:
  CallReader(CallBase &Call, const Routine &Of, bool HasNarrowSizes,
             MemoryFacts &Facts)
      : Call(Call), Of(Of), HasNarrowSizes(HasNarrowSizes), Facts(Facts),
        Builder(Facts.scratchBefore(&Call)) {
    Step.Call = &Call;
    Step.Element = Of.element(Call.getContext());
    Step.IsComplex = Of.IsComplex;
  }
  Expected<MemoryStep> read();
  void describeWrite();
  std::optional<MemoryStep> readSum(bool AddsToProduct);

private:
  Value *value(Value *Argument, Type *Ty);
  Value *size(Role Part);
  Scalar scalar(Role Part, unsigned Default);
  std::optional<uint64_t> code(Role Part);
  bool readLayout();
  std::optional<Operation> operation(Role Part, bool Default);
  MatrixOperand matrix(Role Data, Role Leading, Value *Rows, Value *Columns,
                       Operation Op);
  MatrixOperand vector(Role Data, Role Increment, Value *Length);

  CallBase &Call;
  const Routine &Of;
  bool HasNarrowSizes;
  MemoryFacts &Facts;
  IRBuilderBase &Builder;
  bool IsRowMajor = false;
  MemoryStep Step;
};
} // namespace

/// An argument, or the \p Ty that it points to.
Value *CallReader::value(Value *Argument, Type *Ty) {
  if (Argument->getType()->isPointerTy())
    Argument = Builder.CreateAlignedLoad(Ty, Argument, Align(1));
  return Facts.forward(Argument);
}

Value *CallReader::size(Role Part) {
  Value *Argument = Of.argument(Call, Part);
  if (!Argument)
    return nullptr;
  Value *Size = value(Argument, Builder.getIntNTy(std::max(Of.SizeBits, 32U)));
  if (HasNarrowSizes && Size->getType()->isIntegerTy(64)) {
    Step.Conditions.push_back(
        {CmpInst::ICMP_SLE, Size, Builder.getInt64(INT32_MAX)});
    Step.Conditions.push_back(
        {CmpInst::ICMP_SGE, Size, Builder.getInt64(-INT32_MAX)});
  }
  return Builder.CreateSExt(Size, Builder.getInt64Ty());
}

Scalar CallReader::scalar(Role Part, unsigned Default) {
  Value *Argument = Of.argument(Call, Part);
  if (!Argument)
    return Scalar::get(Step.Element, Of.IsComplex, Default);
  Scalar Result{value(Argument, Step.Element)};
  if (Of.IsComplex)
    Result.Imaginary = value(
        Builder.CreateConstGEP1_32(Step.Element, Argument, 1), Step.Element);
  return Result;
}

/// The constant that the variable at \p Pointer was given.
static Constant *initialValue(Value *Pointer) {
  if (auto *Global = dyn_cast<GlobalVariable>(Pointer))
    return Global->hasInitializer() ? Global->getInitializer() : nullptr;
  Constant *Stored = nullptr, *Sole = nullptr;
  for (User *U : Pointer->users())
    if (match(U, m_Store(m_Constant(Stored), m_Specific(Pointer)))) {
      if (Sole && Sole != Stored)
        return nullptr;
      Sole = Stored;
    }
  return Sole;
}

/// A layout or a transposition. A variable that other calls might have changed
/// is taken to have its first value, and tested.
std::optional<uint64_t> CallReader::code(Role Part) {
  Value *Argument = Of.argument(Call, Part);
  Value *Code = value(Argument, Builder.getInt8Ty());
  if (!isa<Constant>(Code) && isa<AllocaInst, GlobalVariable>(Argument)) {
    Constant *Guess = initialValue(Argument);
    if (Guess && Guess->getType()->isArrayTy())
      Guess = Guess->getAggregateElement(0U);
    if (Guess && Guess->getType() == Code->getType()) {
      Step.Conditions.push_back({CmpInst::ICMP_EQ, Code, Guess});
      Code = Guess;
    }
  }
  if (auto *Known = dyn_cast<ConstantInt>(Code))
    return Known->getZExtValue();
  return std::nullopt;
}

std::optional<Operation> CallReader::operation(Role Part, bool Default) {
  Value *Argument = Of.argument(Call, Part);
  if (!Argument)
    return {{Default, false}};
  std::optional<uint64_t> Code = code(Part);
  if (!Code)
    return std::nullopt;
  uint64_t Index = Argument->getType()->isIntegerTy(32)
                       ? *Code - NoTrans
                       : StringRef("NTC").find(toUpper(char(*Code)));
  if (Index > 2)
    return std::nullopt;
  return {{Index > 0, Index == 2 && Of.IsComplex}};
}

/// op(Data), which is Rows x Columns.
MatrixOperand CallReader::matrix(Role Data, Role Leading, Value *Rows,
                                 Value *Columns, Operation Op) {
  bool RunsAlongRows = IsRowMajor != Op.Transposed;
  Value *One = Builder.getInt64(1), *Stride = size(Leading);
  Value *&Run = RunsAlongRows ? Columns : Rows;
  if (Stride)
    Step.Conditions.push_back({CmpInst::ICMP_SGE, Stride, Run});
  else
    Stride = Run;
  // Two strides of 1 must not hide which size is 1.
  if (Stride == One && Run != One) {
    Step.Conditions.push_back({CmpInst::ICMP_EQ, Run, One});
    Run = One;
  }
  return {{Of.argument(Call, Data), Rows, Columns, RunsAlongRows ? Stride : One,
           RunsAlongRows ? One : Stride},
          Op.Conjugated};
}

MatrixOperand CallReader::vector(Role Data, Role Increment, Value *Length) {
  Value *One = Builder.getInt64(1), *Stride = size(Increment);
  if (Stride)
    Step.Conditions.push_back({CmpInst::ICMP_NE, Stride, Builder.getInt64(0)});
  return {{Of.argument(Call, Data), Length, One, Stride ? Stride : One, One},
          /*Conjugated=*/false,
          /*StartsAtLowest=*/Stride && !match(Stride, m_NonNegative())};
}

bool CallReader::readLayout() {
  std::optional<uint64_t> Layout =
      Of.position(Role::Layout) ? code(Role::Layout)
                                : (Of.IsRowMajor ? RowMajor : ColumnMajor);
  IsRowMajor = Layout == RowMajor;
  return IsRowMajor || Layout == ColumnMajor;
}

/// For a call that is no product. If it is invalid, it writes nothing.
void CallReader::describeWrite() {
  if (!Of.IsForVectors && !readLayout())
    return;
  Value *M = size(Role::M), *N = size(Role::N);
  MatrixOperand Written =
      Of.IsForVectors ? vector(Role::C, Role::Ldc, N)
                      : matrix(Role::C, Role::Ldc, M, N, {false, false});
  Facts.describeRange(Call, {Written, Step.elementBytes()});
  if (Of.position(Role::Alpha) && !Of.position(Role::B) && !Of.IsComplex)
    Facts.describeScaling(Call, scalar(Role::Alpha, 1).Real);
}

/// An axpy of adjacent elements, with the product as its left term.
std::optional<MemoryStep> CallReader::readSum(bool AddsToProduct) {
  Value *N = size(Role::N), *One = Builder.getInt64(1);
  Step.IsCopy = true;
  Step.Left = vector(Role::B, Role::Ldb, N);
  Step.Right = {{nullptr, One, One, One, One}};
  Step.Result = vector(Role::C, Role::Ldc, N);
  Step.Alpha = scalar(Role::Alpha, 1);
  Step.Beta = scalar(Role::Beta, 1);
  if (AddsToProduct) {
    Step.Addend = std::exchange(Step.Left, Step.Result);
    std::swap(Step.Alpha, Step.Beta);
  }
  return Step.isFlatCopy() ? std::optional(Step) : std::nullopt;
}

Expected<MemoryStep> CallReader::read() {
  std::optional<Operation> OpA = operation(Role::TransA, Of.TransposesA);
  std::optional<Operation> OpB = operation(Role::TransB, Of.TransposesB);
  if (!readLayout() || !OpA || !OpB)
    return refuse("the layout or a transposition is not a standard constant");
  Step.Alpha = scalar(Role::Alpha, 1);
  Step.Beta = scalar(Role::Beta, Of.Accumulates);
  for (unsigned Position : seq(Of.Parameters))
    if (!is_contained(Of.Positions, Position))
      Step.Others.push_back(Call.getArgOperand(Position));

  Value *M = size(Role::M), *N = size(Role::N), *K = size(Role::K);
  if (Of.IsForVectors) {
    if (OpA->Transposed)
      std::swap(M, N);
    Step.Left = matrix(Role::A, Role::Lda, M, N, *OpA);
    Step.Right = vector(Role::B, Role::Ldb, N);
    Step.Result = vector(Role::C, Role::Ldc, M);
  } else {
    Step.Left = matrix(Role::A, Role::Lda, M, K, *OpA);
    Step.Right = matrix(Role::B, Role::Ldb, K, N, *OpB);
    Step.Result = matrix(Role::C, Role::Ldc, M, N, {false, false});
  }
  return std::move(Step);
}

/// The width of each size that \p Call passes.
static SmallVector<unsigned> sizeWidths(const CallBase &Call,
                                        const Routine &Of) {
  SmallVector<unsigned> Widths;
  for (unsigned Index = 0; Index < RoleCount; ++Index)
    if (Value *Size = Of.argument(Call, Role(Index));
        Size && Routine::isSize(Role(Index)))
      Widths.push_back(Size->getType()->isPointerTy()
                           ? Of.SizeBits
                           : Size->getType()->getIntegerBitWidth());
  return Widths;
}

static bool hasKnownWidths(const CallBase &Call, const Routine &Of) {
  return all_of(sizeWidths(Call, Of),
                [](unsigned Bits) { return Bits == 32 || Bits == 64; });
}

void chainfold::describeCalls(const RoutineCalls &Calls, MemoryFacts &Facts) {
  for (const auto &[Call, Of] : Calls) {
    Value *Written = Of.argument(*Call, Role::C);
    Facts.describeCall(*Call, ArrayRef(Written).take_front(Written != nullptr),
                       Of.AcceptsAnything);
  }
  for (const auto &[Call, Of] : Calls)
    if (!Of.IsProduct && Of.position(Role::C) && hasKnownWidths(*Call, Of))
      CallReader(*Call, Of, false, Facts).describeWrite();
}

Expected<MemoryStep> chainfold::readCall(CallBase &Call,
                                         const RoutineCalls &Calls,
                                         MemoryFacts &Facts) {
  const Routine &Of = Calls.find(&Call)->second;
  if (!Call.use_empty())
    return refuse("the value that the call returns is used");
  if (Call.hasOperandBundles() || Call.isMustTailCall() || Call.isConvergent())
    return refuse("the call cannot be repeated elsewhere");
  if (!hasKnownWidths(Call, Of))
    return refuse("nothing here shows whether the sizes have 32 or 64 bits");
  // A new order may pass any size to any of the routines.
  bool HasNarrowSizes = any_of(Calls, [](const auto &Other) {
    return is_contained(sizeWidths(*Other.first, Other.second), 32U);
  });
  return CallReader(Call, Of, HasNarrowSizes, Facts).read();
}

std::optional<MemoryStep> chainfold::readSum(CallBase &Call,
                                             const RoutineCalls &Calls,
                                             ArrayRef<MemoryStep> Earlier,
                                             MemoryFacts &Facts) {
  const Routine &Of = Calls.find(&Call)->second;
  if (!Of.position(Role::B) || Of.IsComplex || !Call.use_empty() ||
      !hasKnownWidths(Call, Of))
    return std::nullopt;
  for (const MemoryStep &Step : reverse(Earlier))
    for (Role Term : {Role::C, Role::B})
      if (!Step.IsCopy && !match(Step.Result.Columns, m_One()) &&
          Facts.same(Step.Result.Base, Of.argument(Call, Term)))
        return CallReader(Call, Of, false, Facts).readSum(Term == Role::C);
  return std::nullopt;
}
