//===- GuardedLoad.cpp - Loads that may not happen ------------------------===//

#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned UnreadBytes = 16;

bool chainfold::canGuard(const Instruction &I) {
  const auto *Load = dyn_cast<LoadInst>(&I);
  if (!Load)
    return I.isIntDivRem();
  return !Load->getPointerAddressSpace() && Load->getAlign() <= UnreadBytes &&
         TypeSize::isKnownLE(I.getDataLayout().getTypeStoreSize(I.getType()),
                             TypeSize::getFixed(UnreadBytes));
}

static bool isUnread(const Value *Pointer) {
  const auto *Variable = dyn_cast_or_null<GlobalVariable>(Pointer);
  return Variable && Variable->isConstant() &&
         Variable->hasDefinitiveInitializer() &&
         isa<PoisonValue>(Variable->getInitializer());
}

static GlobalVariable *getUnread(Module &M) {
  constexpr const char *Name = "chainfold.unread";
  if (GlobalVariable *Known = M.getNamedGlobal(Name); isUnread(Known))
    return Known;
  Type *Bytes = ArrayType::get(Type::getInt8Ty(M.getContext()), UnreadBytes);
  auto *Unread = new GlobalVariable(
      M, Bytes, /*isConstant=*/true, GlobalValue::PrivateLinkage,
      PoisonValue::get(Bytes), Name, /*InsertBefore=*/nullptr,
      GlobalValue::NotThreadLocal, /*AddressSpace=*/0);
  Unread->setAlignment(Align(UnreadBytes));
  Unread->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  return Unread;
}

void chainfold::guard(Instruction &I, Value *Guard, IRBuilderBase &Builder) {
  if (match(Guard, m_One()))
    return;
  Use &Risky = I.getOperandUse(I.getNumOperands() - 1);
  Constant *Harmless = isa<LoadInst>(I) ? getUnread(*I.getModule())
                                        : ConstantInt::get(I.getType(), 1);
  Risky = Builder.CreateSelect(Guard, Risky, Harmless);
  I.dropUBImplyingAttrsAndUnknownMetadata({LLVMContext::MD_tbaa});
}

Value *chainfold::guardedPointer(LoadInst &Load) {
  Value *IfTrue, *IfFalse;
  if (!match(Load.getPointerOperand(),
             m_Select(m_Value(), m_Value(IfTrue), m_Value(IfFalse))))
    return nullptr;
  return isUnread(IfFalse) ? IfTrue : isUnread(IfTrue) ? IfFalse : nullptr;
}
