//===- FindNests.cpp - Finding the products of a module -------------------===//

#include "chainfold/Matmul/Loops/FindNests.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/FortranAssign.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Utils/LowerSwitch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// LLVM unrolls products up to this size, and another reader finds them.
static constexpr Integer MaxUnrolledSize = 4;
/// How many blocks before a nest its fill is looked for.
static constexpr unsigned MaxFillDistance = 4;
/// Outlining one takes time in proportion to its function.
static constexpr unsigned MaxNests = 128;

/// How many of the factors of \p V come from memory, from an accessor or, as in
/// axpy, from the caller.
static unsigned countReadFactors(const Value *V, unsigned Depth = 0) {
  if (isa<LoadInst>(V) || (isa<CallBase>(V) && !isa<IntrinsicInst>(V)) ||
      (isa<Argument>(V) && V->getType()->isFloatingPointTy()))
    return 1;
  const auto *I = dyn_cast<Instruction>(V);
  if (!I || Depth == 3 ||
      !(isa<CastInst, UnaryOperator, PHINode, SelectInst>(I) ||
        I->getOpcode() == Instruction::Mul ||
        I->getOpcode() == Instruction::FMul ||
        I->getOpcode() == Instruction::FDiv) ||
      I->getNumOperands() > 3)
    return 0;
  unsigned Count = 0;
  for (const Value *Operand : I->operands())
    Count += countReadFactors(Operand, Depth + 1);
  return Count;
}

/// Whether \p I looks like `sum += a[i] * b[j]`.
static bool isAccumulation(Instruction &I) {
  auto Accumulates = [](Value *Sum, Value *Left, Value *Right) {
    match(Sum, m_ZExtOrSExt(m_Value(Sum)));
    return isa<PHINode, LoadInst, CallBase>(Sum) &&
           countReadFactors(Left) + countReadFactors(Right) >= 2;
  };
  switch (I.getOpcode()) {
  case Instruction::Call:
    return match(&I, m_Intrinsic<Intrinsic::fmuladd>()) &&
           Accumulates(I.getOperand(2), I.getOperand(0), I.getOperand(1));
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::FAdd:
  case Instruction::FSub:
    return any_of(I.operands(), [&](Use &U) {
      Value *Left, *Right;
      return match(U.get(),
                   m_CombineOr(m_Mul(m_Value(Left), m_Value(Right)),
                               m_FMul(m_Value(Left), m_Value(Right)))) &&
             Accumulates(I.getOperand(1 - U.getOperandNo()), Left, Right);
    });
  default:
    return false;
  }
}

/// The accumulations of \p F that may be in a loop.
static SmallVector<Instruction *, 4> findAccumulations(Function &F) {
  SmallVector<Instruction *, 4> Found;
  if (F.isDeclaration() || isNest(F))
    return Found;
  for (BasicBlock &Block : drop_begin(F))
    for (Instruction &I : Block)
      if (!I.getType()->isVectorTy() && isAccumulation(I))
        Found.push_back(&I);
  return Found;
}

bool chainfold::mayHaveNests(Module &M) {
  return any_of(M, [](Function &F) { return !findAccumulations(F).empty(); });
}

/// The calls in \p L that could hide a part of a product.
static SmallVector<CallBase *> callsIn(const Loop &L) {
  SmallVector<CallBase *> Calls;
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      if (isa<CallBase>(I) && !isa<IntrinsicInst>(I))
        Calls.push_back(cast<CallBase>(&I));
  return Calls;
}

/// Whether \p Call stores to a field of \p Object, as a reader of a stream
/// does.
static bool storesToField(CallBase &Call, Value *Object, unsigned Depth = 0) {
  Function *Callee = Call.getCalledFunction();
  if (!isAccessorCall(Call) || Depth == 3)
    return false;
  for (auto [Parameter, Passed] : zip(Callee->args(), Call.args())) {
    if (Passed != Object)
      continue;
    for (Instruction &I : instructions(*Callee)) {
      auto *Inner = dyn_cast<CallBase>(&I);
      if (Inner ? storesToField(*Inner, &Parameter, Depth + 1)
                : isa<StoreInst>(I) &&
                      I.getOperand(1)->stripInBoundsConstantOffsets() ==
                          &Parameter)
        return true;
    }
  }
  return false;
}

/// Whether inlining \p Call could leave its loop a part of a product. An
/// iterator changes too, but dissolves.
static bool mayBePartOfProduct(CallBase &Call) {
  return isAccessorCall(Call) && none_of(Call.args(), [&](Value *Passed) {
           return isa<Argument, GlobalVariable>(Passed) &&
                  Passed->getType()->isPointerTy() &&
                  storesToField(Call, Passed);
         });
}

namespace {
class NestRaiser {
public:
  NestRaiser(FunctionAnalysisManager &AM, const MatmulOptions &Options)
      : AM(AM), Options(Options) {}
  bool run(Module &M);

private:
  using ProductHandler =
      function_ref<void(const NestRegion &, ArrayRef<NestProduct>)>;

  struct Survey {
    bool HasProduct = false, MayOverwriteSizes = false;
    /// Small products gain only in a chain that ends with a vector.
    bool HasSmallChain = false;
  };

  bool mayChange(const Function &F) const;
  NestRefusal readRegion(Instruction &Start, Loop &Nest, ProductHandler Handle,
                         NestKind Kind = NestKind::Product);
  NestRefusal readNest(Loop &Nest, ProductHandler Handle);
  void readNests(Function &F, ProductHandler Handle, Function *RemarksIn);
  void flattenLoops(Function &F);
  bool hidesProduct(Function &F);
  Survey survey(Function &F, Function &RemarksIn);
  void raise(Function &F);
  void findCallersOfLoops(Function &F);
  void readPlainNests(Function &F, NestKind Kind, ArrayRef<StoreInst *> Stores,
                      ProductHandler Handle);
  void raiseOuterProducts(Function &F);
  void raiseCopies(Function &F);

  FunctionAnalysisManager &AM;
  const MatmulOptions &Options;
  SetVector<Function *> Candidates, Changed;
  /// Small functions with an accumulation in a loop, such as a dot product.
  SmallPtrSet<Function *, 8> LoopHelpers;
};
} // namespace

bool NestRaiser::mayChange(const Function &F) const {
  return !F.hasOptNone() && !Options.Slot.savesSize(F) &&
         !F.hasFnAttribute(Attribute::StrictFP) && !F.isPresplitCoroutine() &&
         !F.hasFnAttribute(Attribute::NoImplicitFloat);
}

static bool isSmall(const NestProduct &Product) {
  return all_of(ArrayRef{Product.Rows, Product.Depth, Product.Columns},
                [](const Polynomial &Size) {
                  return Size.asConstant().value_or(Unbounded) <=
                         MaxUnrolledSize;
                });
}

static NestRefusal checkWorthwhile(ArrayRef<NestProduct> Versions) {
  const NestProduct &First = Versions.front();
  if (First.Kind == NestKind::Copy)
    return nullptr;
  if (isSmall(First) && !First.Arithmetic.mayRegroup())
    return "";
  if (First.Columns == 1 && !First.Arithmetic.mayRegroup())
    return "a product with a vector gains only if reassociation is allowed, as "
           "with -ffast-math";
  return nullptr;
}

NestRefusal NestRaiser::readRegion(Instruction &Start, Loop &Nest,
                                   ProductHandler Handle, NestKind Kind) {
  Function &F = *Start.getFunction();
  NestRegion Region(Start, Nest, AM.getResult<DominatorTreeAnalysis>(F),
                    AM.getResult<LoopAnalysis>(F), AM.getResult<AAManager>(F));
  if (Region.refusal())
    return Region.refusal();
  SmallVector<NestPath, 1> Paths;
  std::vector<NestProduct> Versions;
  NestRefusal Refusal = findPaths(Region, Paths);
  if (!Refusal)
    Refusal = readProducts(Kind, Region, Paths, Versions);
  if (!Refusal && !(Refusal = checkWorthwhile(Versions)))
    Handle(Region, Versions);
  return Refusal;
}

/// Where code that fills the result of \p Nest could start, nearest first.
static SmallVector<Instruction *> findFillStarts(Loop &Nest, DominatorTree &DT,
                                                 LoopInfo &LI) {
  SmallVector<Instruction *> Starts;
  DomTreeNode *Node = DT[Nest.getHeader()]->getIDom();
  for (unsigned Distance = 0; Node && Distance < MaxFillDistance;
       Node = Node->getIDom(), ++Distance) {
    BasicBlock *Block = Node->getBlock();
    if (Loop *L = LI.getLoopFor(Block); L != Nest.getParentLoop()) {
      if (L && L->getParentLoop() == Nest.getParentLoop() &&
          isa<PHINode>(L->getHeader()->front()))
        Starts.push_back(&L->getHeader()->front());
      break;
    }
    if (!Block->getUniqueSuccessor())
      Starts.push_back(Block->getTerminator());
    for (Instruction &I : reverse(*Block)) {
      if (isa<MemSetInst>(I))
        Starts.push_back(&I);
      if (I.mayWriteToMemory())
        return Starts;
    }
  }
  return Starts;
}

/// Whether \p Flag compares strides in bytes with the size of an element, as
/// flang does to choose between two copies of a nest.
static bool testsStrides(Value *Flag, unsigned Depth = 0) {
  Value *Left, *Right;
  if (match(Flag, m_And(m_Value(Left), m_Value(Right))))
    return Depth < 2 && testsStrides(Left, Depth + 1) &&
           testsStrides(Right, Depth + 1);
  auto *Compare = dyn_cast<ICmpInst>(Flag);
  return Compare && Compare->isEquality() &&
         Compare->getOperand(0)->getType()->isIntegerTy(64) &&
         match(Compare->getOperand(1),
               m_CombineOr(m_SpecificInt(4), m_SpecificInt(8)));
}

/// The branch that chooses between \p Nest and such a copy, or null.
static BranchInst *findVersioning(Loop &Nest) {
  BasicBlock *Before = Nest.getLoopPredecessor();
  if (Before && Before->getUniqueSuccessor())
    Before = Before->getUniquePredecessor();
  auto *Branch =
      Before ? dyn_cast<BranchInst>(Before->getTerminator()) : nullptr;
  return Branch && Branch->isConditional() &&
                 testsStrides(Branch->getCondition())
             ? Branch
             : nullptr;
}

NestRefusal NestRaiser::readNest(Loop &Nest, ProductHandler Handle) {
  if (BranchInst *Versioning = findVersioning(Nest);
      Versioning && !readRegion(*Versioning, Nest, Handle))
    return nullptr;
  Instruction &Start = Nest.getHeader()->front();
  if (!isa<PHINode>(Start))
    return "its loop counter is kept in memory";
  bool AddsToResult = false;
  auto HandleOverwriting = [&](const NestRegion &Region,
                               ArrayRef<NestProduct> Versions) {
    AddsToResult =
        Versions.front().Beta.isOne() && Versions.front().readsResult();
    if (!AddsToResult)
      Handle(Region, Versions);
  };
  if (NestRefusal Refusal = readRegion(Start, Nest, HandleOverwriting);
      !AddsToResult)
    return Refusal;

  Function &F = *Start.getFunction();
  bool HasFill = false;
  auto HandleFilled = [&](const NestRegion &Region,
                          ArrayRef<NestProduct> Versions) {
    HasFill = any_of(Versions, [](auto &P) { return !P.Beta.isOne(); });
    if (HasFill)
      Handle(Region, Versions);
  };
  for (Instruction *Fill :
       findFillStarts(Nest, AM.getResult<DominatorTreeAnalysis>(F),
                      AM.getResult<LoopAnalysis>(F)))
    if (readRegion(*Fill, Nest, HandleFilled); HasFill)
      return nullptr;
  return readRegion(Start, Nest, Handle);
}

/// Hands \p Handle each product of \p F, and reports the near misses.
void NestRaiser::readNests(Function &F, ProductHandler Handle,
                           Function *RemarksIn) {
  SmallVector<Instruction *, 4> Accumulations = findAccumulations(F);
  SmallPtrSet<BasicBlock *, 8> Tried;
  for (Instruction *Accumulation : Accumulations) {
    if (Accumulation->getFunction() != &F)
      continue;
    Loop *Inner =
        AM.getResult<LoopAnalysis>(F).getLoopFor(Accumulation->getParent());
    Loop *Middle = Inner ? Inner->getParentLoop() : nullptr;
    if (!Middle || !Tried.insert(Middle->getHeader()).second)
      continue;
    // Two loops are a product with a vector, unless they are part of something
    // larger: then only a chain would gain, which takes another product.
    Loop *Outer = Middle->getParentLoop();
    bool StandsAlone = !Outer || any_of(Accumulations, [&](Instruction *Other) {
      return Outer->contains(Other) && !Middle->contains(Other);
    });
    DebugLoc Location = (StandsAlone ? Middle : Outer)->getStartLoc();
    NestRefusal Refusal = "its function has over 128 nests";
    if (Tried.size() <= MaxNests) {
      Refusal = Outer ? readNest(*Outer, Handle) : "";
      if (Refusal && StandsAlone)
        Refusal = readNest(*Middle, Handle);
    }
    if (!Refusal || !*Refusal || !RemarksIn)
      continue;
    OptimizationRemarkEmitter(RemarksIn, nullptr).emit([&] {
      return OptimizationRemarkMissed(MatmulPassName, "NotAProduct", Location,
                                      &RemarksIn->front())
             << "loop nest is left as written: " << Refusal;
    });
  }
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

static void reportProduct(CallInst &Call) {
  OptimizationRemarkEmitter(Call.getFunction(), nullptr).emit([&] {
    return OptimizationRemarkAnalysis(MatmulPassName, "LoopProduct", &Call)
           << "loop nest is a matrix product";
  });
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
  readNests(F, Note, &RemarksIn);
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
    reportProduct(outlineNest(Region, Versions));
    AM.invalidate(F, PreservedAnalyses::none());
  };
  readNests(F, Outline, nullptr);
}

/// Hands \p Handle the nests of one or two loops around \p Stores that are of a
/// kind without a sum.
void NestRaiser::readPlainNests(Function &F, NestKind Kind,
                                ArrayRef<StoreInst *> Stores,
                                ProductHandler Handle) {
  auto Read = [&](Loop *Nest) {
    return Nest && isa<PHINode>(Nest->getHeader()->front()) &&
           !readRegion(Nest->getHeader()->front(), *Nest, Handle, Kind);
  };
  for (StoreInst *Store : Stores)
    if (Store->getFunction() == &F)
      if (Loop *Inner =
              AM.getResult<LoopAnalysis>(F).getLoopFor(Store->getParent()))
        if (!Read(Inner->getParentLoop()))
          Read(Inner);
}

/// The stores of a product of \p Factors values from memory, and of scalars.
static SmallVector<StoreInst *> findStores(Function &F, unsigned Factors) {
  SmallVector<StoreInst *> Stores;
  for (BasicBlock &Block : drop_begin(F))
    for (Instruction &I : Block)
      if (auto *Store = dyn_cast<StoreInst>(&I);
          Store && KernelGenerator::supports(I.getOperand(0)->getType()) &&
          countReadFactors(I.getOperand(0)) >= Factors)
        Stores.push_back(Store);
  return Stores;
}

void NestRaiser::raiseOuterProducts(Function &F) {
  SmallVector<StoreInst *> Stores = findStores(F, 2);
  erase_if(Stores, [&](StoreInst *Store) {
    return AM.getResult<LoopAnalysis>(F).getLoopDepth(Store->getParent()) < 2;
  });
  auto Read = [&](Function &In, ProductHandler Handle) {
    flattenLoops(In);
    readPlainNests(In, NestKind::OuterProduct, findStores(In, 2), Handle);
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
    reportProduct(outlineNest(Region, Versions));
    AM.invalidate(F, PreservedAnalyses::none());
  });
}

/// Outlines the loops that copy, scale or transpose a product on its way to
/// another, and those that transpose an input of a chain.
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
  for (CallBase *Step : Steps) {
    MemoryProduct Product = readDescription(*Step)->Product;
    Results.push_back(Product.Result.Base);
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
    if (!MayBeIn(Copy.Left.Base, Results) &&
        !(Transposes && MayBeIn(Copy.Result.Base, Operands)))
      return;
    Results.push_back(
        readDescription(outlineNest(Region, Versions))->Product.Result.Base);
    AM.invalidate(F, PreservedAnalyses::none());
  };
  readPlainNests(F, NestKind::Copy, Stores, Outline);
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
