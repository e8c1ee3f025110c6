//===- PermissionsPass.cpp - Record the permission to reorder -------------===//

#include "chainfold/Support/PermissionsPass.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// The function to which \p Entry of llvm.global.annotations gives permission.
static Function *permittedBy(const Constant &Entry) {
  StringRef Text;
  if (!isa<ConstantStruct>(Entry) || Entry.getNumOperands() < 2 ||
      !getConstantStringInfo(Entry.getOperand(1), Text) ||
      Text != "chainfold.reorder")
    return nullptr;
  return dyn_cast<Function>(Entry.getOperand(0)->stripPointerCasts());
}

static bool convertAnnotations(Module &M) {
  GlobalVariable *All = M.getNamedGlobal("llvm.global.annotations");
  if (!All || !All->hasInitializer() || !All->use_empty())
    return false;
  SmallVector<Function *> Permitted;
  SmallVector<Constant *> Others;
  for (Value *Entry : All->getInitializer()->operands()) {
    if (Function *F = permittedBy(*cast<Constant>(Entry)))
      Permitted.push_back(F);
    else
      Others.push_back(cast<Constant>(Entry));
  }
  if (Permitted.empty())
    return false;

  if (!Others.empty()) {
    auto *Ty = ArrayType::get(Others.front()->getType(), Others.size());
    auto *Rest =
        new GlobalVariable(M, Ty, All->isConstant(), All->getLinkage(),
                           ConstantArray::get(Ty, Others), "", All,
                           GlobalValue::NotThreadLocal, All->getAddressSpace());
    Rest->copyAttributesFrom(All);
    Rest->takeName(All);
  }
  All->eraseFromParent();
  for (Function *F : Permitted) {
    F->addFnAttr(ReorderAttribute);
    F->removeDeadConstantUsers();
  }
  return true;
}

PreservedAnalyses PermissionsPass::run(Module &M, ModuleAnalysisManager &) {
  if (isReorderingEverywhere())
    for (Function &F : M)
      if (!F.isDeclaration())
        F.addFnAttr(ReorderAttribute);
  return convertAnnotations(M) || isReorderingEverywhere()
             ? PreservedAnalyses::none()
             : PreservedAnalyses::all();
}
