//===- RoutineCalls.cpp - The calls of BLAS in a function -----------------===//

#include "chainfold/Matmul/Analysis/RoutineCalls.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static Expected<Routine> declaredRoutine(const CallBase &Call,
                                         ArrayRef<StringRef> Descriptions) {
  if (Descriptions.size() > 1)
    return createStringError(inconvertibleErrorCode(),
                             "it has two different descriptions");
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
    if (Blas && (!Callee->isDeclaration() || errorToBool(Blas->check(Call))))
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

static void inferSizeBits(RoutineCalls &Calls) {
  // All the Fortran routines of a program come from one library.
  auto Library = [](const Instruction *Call, const Routine &Of) {
    return Of.HasStringLengths ? nullptr
                               : cast<CallBase>(Call)->getCalledOperand();
  };
  DenseMap<Value *, unsigned> Narrowest;
  for (auto &[Call, Of] : Calls)
    for (unsigned Index = 0; Index < RoleCount && !Of.SizeBits; ++Index) {
      Value *Argument = Of.argument(*cast<CallBase>(Call), Role(Index));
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

RoutineCalls chainfold::findRoutineCalls(Function &F,
                                         const Declarations &Declared) {
  RoutineCalls Calls;
  SmallPtrSet<Value *, 2> Reported;
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I))
      if (std::optional<Routine> Of = findRoutine(*Call, Declared, Reported))
        Calls[Call] = *Of;
  inferSizeBits(Calls);
  return Calls;
}

unsigned chainfold::sizeBitsOf(const CallBase &Call, const Routine &Of) {
  unsigned Narrowest = 64;
  for (unsigned Index = 0; Index < RoleCount; ++Index)
    if (Value *Size = Of.argument(Call, Role(Index));
        Size && Routine::isSize(Role(Index))) {
      unsigned Bits = Size->getType()->isPointerTy()
                          ? Of.SizeBits
                          : Size->getType()->getIntegerBitWidth();
      Narrowest = std::min(Narrowest, Bits == 32 || Bits == 64 ? Bits : 0);
    }
  return Narrowest;
}
