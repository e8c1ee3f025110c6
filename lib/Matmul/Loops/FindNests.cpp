//===- FindNests.cpp - Finding the products of a module -------------------===//

#include "chainfold/Matmul/Loops/FindNests.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/FortranAssign.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/NestSigns.h"
#include "chainfold/Matmul/Loops/ReadNests.h"
#include "chainfold/Support/Environment.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/EHPersonalities.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Utils/LowerSwitch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

bool chainfold::mayHaveNests(Module &M) {
  return any_of(M, [](Function &F) { return !findAccumulations(F).empty(); });
}

namespace {
class NestRaiser {
public:
  NestRaiser(FunctionAnalysisManager &AM, const MatmulOptions &Options)
      : AM(AM), Options(Options) {}
  bool run(Module &M);

private:
  struct Survey {
    bool HasProduct = false, MayOverwriteSizes = false;
    /// Small products gain only in a chain that ends with a vector.
    bool HasSmallChain = false;
  };

  bool mayChange(Function &F) const;
  void flattenLoops(Function &F);
  bool hidesProduct(Function &F);
  Survey survey(Function &F, Function &RemarksIn);
  void outline(const NestRegion &Region, ArrayRef<NestProduct> Versions);
  void raise(Function &F);
  void findCallersOfLoops(Function &F);
  void raiseOuterProducts(Function &F);
  void raiseCopies(Function &F);

  FunctionAnalysisManager &AM;
  const MatmulOptions &Options;
  SetVector<Function *> Candidates, Changed;
  /// Small functions with an accumulation in a loop, such as a dot product.
  SmallPtrSet<Function *, 8> LoopHelpers;
};
} // namespace

bool NestRaiser::mayChange(Function &F) const {
  // A call in a catch block would need a funclet bundle, or it is unreachable.
  if (F.hasPersonalityFn() &&
      isScopedEHPersonality(classifyEHPersonality(F.getPersonalityFn())))
    return false;
  // Code with a section of its own may run where other code cannot be reached.
  return !F.hasSection() && !F.hasOptNone() &&
         !Environment(F, AM, Options.Slot).savesSize() &&
         !F.hasFnAttribute(Attribute::StrictFP) && !F.isPresplitCoroutine() &&
         !F.hasFnAttribute(Attribute::NoImplicitFloat);
}

static bool hasSwitch(const Loop *L) {
  return any_of(L->blocks(), [](BasicBlock *Block) {
    return isa<SwitchInst>(Block->getTerminator());
  });
}

/// Inlines the small functions that the loops of \p F call, and turns their
/// switches into branches.
void NestRaiser::flattenLoops(Function &F) {
  SmallVector<CallBase *> Calls;
  for (Loop *L : AM.getResult<LoopAnalysis>(F))
    append_range(Calls, callsIn(*L));
  erase_if(Calls, [](CallBase *Call) { return !mayBePartOfProduct(*Call); });
  flatten(Calls, isAccessorCall, AM);
  if (any_of(AM.getResult<LoopAnalysis>(F), hasSwitch))
    runPass(LowerSwitchPass(), F, AM);
}

/// Whether a loop of \p F sums products through calls that can all be inlined,
/// or under a switch.
bool NestRaiser::hidesProduct(Function &F) {
  for (Loop *L : AM.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
    if (!L->isInnermost())
      continue;
    bool Accumulates =
        L->getParentLoop() && any_of(L->blocks(), [](BasicBlock *Block) {
          return any_of(*Block, isAccumulation);
        });
    SmallVector<CallBase *> Calls =
        callsIn(Accumulates ? *L->getParentLoop() : *L);
    bool IsSwitched =
        Accumulates && !hasSwitch(L) && hasSwitch(L->getParentLoop());
    Accumulates |= any_of(Calls, [&](CallBase *Call) {
      return LoopHelpers.contains(Call->getCalledFunction());
    });
    if (Accumulates && (IsSwitched || !Calls.empty()) &&
        all_of(Calls, [](CallBase *Call) { return mayBePartOfProduct(*Call); }))
      return true;
  }
  return false;
}

void NestRaiser::outline(const NestRegion &Region,
                         ArrayRef<NestProduct> Versions) {
  Function &F = *Region.start().getFunction();
  OptimizationRemarkEmitter(&F, nullptr).emit([&] {
    return OptimizationRemarkAnalysis(MatmulPassName, "LoopProduct",
                                      Region.nest().getStartLoc(), &F.front())
           << "loop nest is a matrix product";
  });
  if (Versions.front().Lines.empty())
    outlineNest(Region, Versions);
  else
    bypassNest(Region, Versions.front(), AM);
  AM.invalidate(F, PreservedAnalyses::none());
}

NestRaiser::Survey NestRaiser::survey(Function &F, Function &RemarksIn) {
  Survey Found;
  SmallPtrSet<Value *, 4> Temporaries;
  auto Note = [&](const NestRegion &Region, ArrayRef<NestProduct> Versions) {
    const NestProduct &First = Versions.front();
    if (First.Columns != 1 && isa<AllocaInst>(First.Result.Base))
      Temporaries.insert(First.Result.Base);
    if (isSmall(First)) {
      if (First.Columns != 1 || !Temporaries.contains(First.Left.Base))
        return;
      Found.HasSmallChain = true;
    }
    Found.HasProduct = true;
    Found.MayOverwriteSizes |= !Region.overwritableLoads().empty();
  };
  readNests(F, Note, &RemarksIn, AM);
  return Found;
}

void NestRaiser::raise(Function &F) {
  // Only a function that turns out to have a product may change.
  Survey Found;
  bool IsHidden = hidesProduct(F);
  if (IsHidden) {
    ScratchClone Copy(F, AM);
    flattenLoops(*Copy);
    Found = survey(*Copy, F);
  } else {
    Found = survey(F, F);
  }
  if (!Found.HasProduct || (!Options.PrintTo && !mayRewriteChain()))
    return;
  if (IsHidden)
    flattenLoops(F);
  Changed.insert(&F);
  // Once its constructor is inlined, a new result is seen to overlap nothing.
  if (Found.MayOverwriteSizes && F.getInstructionCount() <= MaxHelperSize) {
    flatten(findCalls(F, isAccessorCall), isAccessorCall, AM);
    runPass(EarlyCSEPass(/*UseMemorySSA=*/true), F, AM);
  }
  auto Outline = [&](const NestRegion &Region, ArrayRef<NestProduct> Versions) {
    if (isSmall(Versions.front()) && !Found.HasSmallChain)
      return;
    outline(Region, Versions);
  };
  readNests(F, Outline, nullptr, AM);
}

void NestRaiser::raiseOuterProducts(Function &F) {
  SmallVector<StoreInst *> Stores = findStores(F, 2);
  erase_if(Stores, [&](StoreInst *Store) {
    return AM.getResult<LoopAnalysis>(F).getLoopDepth(Store->getParent()) < 2;
  });
  auto Read = [&](Function &In, ProductHandler Handle) {
    flattenLoops(In);
    readPlainNests(In, NestKind::OuterProduct, findStores(In, 2), Handle, AM);
  };
  if (Stores.empty() || F.getInstructionCount() > MaxHelperSize)
    return;
  bool Found = false;
  Read(*ScratchClone(F, AM),
       [&](const NestRegion &, ArrayRef<NestProduct> Versions) {
         Found |= !isSmall(Versions.front());
       });
  if (!Found || (!Options.PrintTo && !mayRewriteChain()))
    return;
  Changed.insert(&F);
  Read(F, [&](const NestRegion &Region, ArrayRef<NestProduct> Versions) {
    outline(Region, Versions);
  });
}

/// Outlines the loops that copy, scale, transpose or add to a product on its
/// way to another, and those that transpose an input of a chain.
void NestRaiser::raiseCopies(Function &F) {
  auto Regroups = [](CallBase &Call) {
    return isProductCall(Call) &&
           readDescription(Call)->Arithmetic.mayRegroup();
  };
  SmallVector<CallBase *> Steps = findCalls(F, Regroups);
  if (Steps.size() < 2)
    return;
  auto Precedes = [&](Instruction &I) {
    auto &DT = AM.getResult<DominatorTreeAnalysis>(F);
    return any_of(Steps, [&](CallBase *Step) {
      return !DT.dominates(Step, &I) &&
             isPotentiallyReachable(&I, Step, nullptr, &DT);
    });
  };
  expandAssignments(F, Precedes, AM);
  auto MayCopy = [](CallBase &Call) {
    return isAccessorCall(Call) &&
           !findStores(*Call.getCalledFunction(), 1).empty();
  };
  Steps = findCalls(F, Regroups);
  flatten(
      findCalls(
          F, [&](CallBase &Call) { return MayCopy(Call) && Precedes(Call); }),
      isAccessorCall, AM);
  auto FindCopyingStores = [&] {
    Steps = findCalls(F, Regroups);
    SmallVector<StoreInst *> Stores = findStores(F, 1);
    erase_if(Stores, [&](StoreInst *Store) { return !Precedes(*Store); });
    return Stores;
  };
  SmallVector<CallBase *> Accessors;
  for (StoreInst *Store : FindCopyingStores()) {
    Loop *Inner = AM.getResult<LoopAnalysis>(F).getLoopFor(Store->getParent());
    if (Inner && Inner->isInnermost())
      append_range(
          Accessors,
          callsIn(Inner->getParentLoop() ? *Inner->getParentLoop() : *Inner));
  }
  flatten(Accessors, isAccessorCall, AM);
  SmallVector<StoreInst *> Stores = FindCopyingStores();

  // Where products are, or may be copied to, and where they are read from.
  SmallVector<Value *> Results, Operands;
  bool HasMatrixResult = false;
  for (CallBase *Step : Steps) {
    MemoryProduct Product = readDescription(*Step)->Product;
    Results.push_back(Product.Result.Base);
    HasMatrixResult |= !match(Product.Result.Columns, m_One());
    Operands.append({Product.Left.Base, Product.Right.Base});
  }
  auto MayBeIn = [&](Value *Pointer, ArrayRef<Value *> Others) {
    return any_of(Others, [&](Value *Other) {
      return !AM.getResult<AAManager>(F).isNoAlias(Pointer, Other);
    });
  };
  for (CallBase *Copy :
       findCalls(F, [](CallBase &Call) { return isa<MemTransferInst>(Call); }))
    if (MayBeIn(Copy->getArgOperand(1), Results))
      Results.push_back(Copy->getArgOperand(0));
  auto Outline = [&](const NestRegion &Region, ArrayRef<NestProduct> Versions) {
    const NestProduct &Copy = Versions.front();
    bool Transposes =
        Copy.Columns != 1 && Copy.Alpha.isOne() &&
        (Copy.Left.RowStride == 1) != (Copy.Result.RowStride == 1);
    // One loop with gaps adds to no whole matrix, but perhaps to its diagonal.
    bool HasGaps = Copy.Columns == 1 && Copy.Result.RowStride != 1;
    bool IsWanted = MayBeIn(Copy.Left.Base, Results);
    if (Copy.Beta.IsZero || Copy.Arithmetic.AddsIdentity)
      IsWanted |= Transposes && MayBeIn(Copy.Result.Base, Operands);
    else
      IsWanted = HasMatrixResult && !HasGaps &&
                 (IsWanted ||
                  MayBeIn((Copy.readsResult() ? Copy.Result : Copy.Addend).Base,
                          Results));
    if (!IsWanted)
      return;
    Results.push_back(
        readDescription(outlineNest(Region, Versions))->Product.Result.Base);
    AM.invalidate(F, PreservedAnalyses::none());
  };
  readPlainNests(F, NestKind::Copy, Stores, Outline, AM);
}

/// A product's innermost loop may be a function of its own.
void NestRaiser::findCallersOfLoops(Function &F) {
  if (F.use_empty() || F.getInstructionCount() > MaxAccessorSize)
    return;
  LoopInfo &LI = AM.getResult<LoopAnalysis>(F);
  if (none_of(findAccumulations(F), [&](Instruction *I) {
        return LI.getLoopDepth(I->getParent()) == 1;
      }))
    return;
  LoopHelpers.insert(&F);
  for (CallBase *Call : callsOf(F))
    if (Call->getCaller()->size() > 1 && mayChange(*Call->getCaller()))
      Candidates.insert(Call->getCaller());
}

bool NestRaiser::run(Module &M) {
  // These have no use for a kernel, and no variadic calls.
  Triple Target(M.getTargetTriple());
  if (Target.isNVPTX() || Target.isAMDGPU() || Target.isSPIRV() ||
      Target.isSPIR() || Target.isDXIL() || Target.isBPF())
    return false;
  for (Function &F : M) {
    if (mayChange(F) && !findAccumulations(F).empty()) {
      Candidates.insert(&F);
      findCallersOfLoops(F);
    }
  }
  if (Candidates.empty())
    return false;
  for (Function *F : to_vector(make_pointer_range(M)))
    if (Candidates.contains(F))
      raise(*F);
  if (Changed.empty())
    return false;
  // These gain only in a chain, which takes a product with a sum too.
  for (Function *F : to_vector(make_pointer_range(M)))
    if (!F->isDeclaration() && !isNest(*F) && mayChange(*F))
      raiseOuterProducts(*F);
  joinHelpers(
      Changed.getArrayRef(), hasDescription,
      [&](Function &F) { return mayChange(F); }, AM);
  SmallPtrSet<Function *, 8> Callers = findNestCallers(M);
  for (Function *F : to_vector(make_pointer_range(M)))
    if (Callers.contains(F) && mayChange(*F))
      raiseCopies(*F);
  return true;
}

bool chainfold::raiseNests(Module &M, FunctionAnalysisManager &AM,
                           const MatmulOptions &Options) {
  return NestRaiser(AM, Options).run(M);
}
