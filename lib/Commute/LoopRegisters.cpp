//===- LoopRegisters.cpp - Room for values that outlive a loop ------------===//

#include "chainfold/Commute/LoopRegisters.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Constants.h"

using namespace llvm;
using namespace chainfold::commute;

/// Left for the values that live within one iteration.
static constexpr unsigned WorkingRegisters = 4;

static bool needsRegister(const Value &V) {
  return isa<Instruction, Argument, ConstantFP, ConstantDataVector>(V);
}

unsigned LoopRegisters::classOf(Type *Ty) const {
  // Floating-point scalars live in the vector registers.
  return TTI.getRegisterClassForType(
      Ty->isVectorTy() || Ty->isFloatingPointTy(), Ty);
}

LoopRegisters::LoopRegisters(const Loop &L, const TargetTransformInfo &TTI)
    : TTI(TTI) {
  for (const PHINode &Carried : L.getHeader()->phis())
    ++HeldInClass[classOf(Carried.getType())];
  for (const BasicBlock *Block : L.blocks())
    for (const Instruction &I : *Block) {
      if (isa<PHINode>(I) && Block == L.getHeader())
        continue;
      for (const Value *V : I.operands())
        if (needsRegister(*V) && L.isLoopInvariant(V) && !UsesInLoop[V]++)
          ++HeldInClass[classOf(V->getType())];
    }
}

bool LoopRegisters::tryExchange(Type *Ty, unsigned Count,
                                ArrayRef<const Value *> Replaced) {
  SmallDenseMap<const Value *, unsigned> Lost;
  unsigned Freed = 0;
  for (const Value *V : Replaced)
    if (needsRegister(*V) && ++Lost[V] == UsesInLoop.lookup(V))
      ++Freed;
  unsigned Class = classOf(Ty);
  unsigned &Held = HeldInClass[Class];
  if (Count > Freed &&
      Held + Count - Freed + WorkingRegisters > TTI.getNumberOfRegisters(Class))
    return false;
  Held += Count - Freed;
  for (auto [V, Uses] : Lost)
    UsesInLoop[V] -= Uses;
  return true;
}
