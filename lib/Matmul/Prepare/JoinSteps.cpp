//===- JoinSteps.cpp - Bringing the steps of a chain together -------------===//
//
// A helper is a small function with steps, its own or those of other helpers.
// Callees are visited before their callers, which inline a helper
// - with one product, if they have another step;
// - with no product, if it gets memory that another of their steps gets, and it
//   is known which of its steps run;
// - with a workspace, if they own it: only they see that nothing else reads it.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Prepare/DummyArguments.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Prepare/Prepare.h"
#include "chainfold/Matmul/Prepare/UncheckedNulls.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxAlternatives = 8, MaxHelperSteps = 16;
/// In instructions, with those of the steps.
static constexpr size_t MaxCopiedSize = 2 * MaxHelperSize;
/// Of the values that decide a helper's branches.
static constexpr size_t MaxDeciders = 64;
/// Fortran passes numbers by reference. No smaller variable is a workspace.
static constexpr unsigned MinWorkspaceBytes = 17;

/// Remarks about a chain should point at the chain, not into its helper.
static void moveToCallSite(CallBase &Product) {
  while (Product.getDebugLoc() && Product.getDebugLoc().getInlinedAt())
    Product.setDebugLoc(Product.getDebugLoc().getInlinedAt());
}

/// The members of std::vector that allocate, in libstdc++ and libc++.
static bool sizesVector(StringRef Name) {
  return (Name.starts_with("_ZNSt6vectorI") ||
          Name.starts_with("_ZNSt3__16vectorI")) &&
         any_of(ArrayRef<StringRef>{"EEC2", "EEC1", "resize", "append",
                                    "assign", "fill_insert"},
                [&](StringRef Member) { return Name.contains(Member); });
}

/// A local object's buffer can be followed only if no call gets the object's
/// address, and LLVM does not always inline what sizes a std::vector.
static bool hidesBuffer(CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || Call.arg_empty())
    return false;
  Value *Object = Call.getArgOperand(0)->stripInBoundsConstantOffsets();
  auto *Result = dyn_cast<Argument>(Object);
  return (isa<AllocaInst>(Object) || (Result && Result->hasStructRetAttr())) &&
         (sizesVector(Callee->getName()) || isAccessorCall(Call));
}

/// A constructor in the style of C, which may return null.
static bool buildsOnHeap(CallBase &Call) {
  return Call.getType()->isPointerTy() && isAccessorCall(Call) &&
         !findCalls(*Call.getCalledFunction(), [](CallBase &Inner) {
            return Inner.returnDoesNotAlias();
          }).empty();
}

/// Whether \p Calls are a few alternatives, such as those for each transpose.
static bool runsOneOf(ArrayRef<CallBase *> Calls) {
  return !Calls.empty() && Calls.size() <= MaxAlternatives &&
         none_of(Calls, [&](CallBase *First) {
           return any_of(Calls, [&](CallBase *Second) {
             return First != Second && isPotentiallyReachable(First, Second);
           });
         });
}

/// A chain follows one path, so the copies on any other would be inlined for
/// nothing. Unless each of \p Copies follows the one before, this finds the
/// parameters that choose among them. Returns false if anything else does.
static bool findOptions(ArrayRef<CallBase *> Copies, const DominatorTree &DT,
                        SmallVectorImpl<unsigned> &Options) {
  BasicBlock *Fork = Copies.front()->getParent();
  bool IsOnePath = true;
  for (CallBase *Copy : Copies) {
    if (!DT.isReachableFromEntry(Copy->getParent()))
      return false;
    Fork = DT.findNearestCommonDominator(Fork, Copy->getParent());
    for (CallBase *Other : Copies)
      IsOnePath &= DT.dominates(Copy->getParent(), Other->getParent()) ||
                   DT.dominates(Other->getParent(), Copy->getParent());
  }
  if (IsOnePath)
    return true;
  SmallSetVector<Value *, 8> Deciders;
  for (CallBase *Copy : Copies)
    for (DomTreeNode *Node = DT[Copy->getParent()]; Node->getBlock() != Fork;) {
      Node = Node->getIDom();
      if (Instruction *End = Node->getBlock()->getTerminator();
          isa<BranchInst, SwitchInst>(End) && End->getNumSuccessors() > 1)
        Deciders.insert(End->getOperand(0));
    }
  for (size_t Next = 0; Next < Deciders.size(); ++Next) {
    Value *Decider = Deciders[Next];
    if (auto *Parameter = dyn_cast<Argument>(Decider))
      Options.push_back(Parameter->getArgNo());
    else if (isa<CmpInst, CastInst, BinaryOperator, SelectInst>(Decider) &&
             Next < MaxDeciders)
      Deciders.insert(cast<User>(Decider)->value_op_begin(),
                      cast<User>(Decider)->value_op_end());
    else if (!isa<Constant>(Decider))
      return false;
  }
  return true;
}

/// A buffer counts as the object that points to it.
static const Value *ownerOf(const Value *Pointer) {
  const Value *Object = getUnderlyingObject(Pointer);
  return isa<LoadInst, ExtractValueInst>(Object)
             ? getUnderlyingObject(cast<User>(Object)->getOperand(0))
             : Object;
}

/// The objects that \p Call may reach.
static SmallPtrSet<const Value *, 8> objectsGivenTo(CallBase &Call) {
  SmallPtrSet<const Value *, 8> Objects = {&Call};
  for (const Value *Pointer : Call.args()) {
    if (!Pointer->getType()->isPointerTy())
      continue;
    if (const Value *Object = ownerOf(Pointer);
        !isa<Function, ConstantData>(Object))
      Objects.insert(Object);
  }
  return Objects;
}

static bool mayBeHelper(const Function &F) {
  return !F.use_empty() && F.getInstructionCount() <= MaxHelperSize;
}

static bool isOwned(const Value *Pointer) {
  const Value *Object = getUnderlyingObject(Pointer);
  const auto *Variable = dyn_cast<AllocaInst>(Object);
  if (!Variable)
    return isa<CallBase>(Object);
  std::optional<TypeSize> Bytes =
      Variable->getAllocationSize(Variable->getDataLayout());
  return !Bytes || Bytes->getKnownMinValue() >= MinWorkspaceBytes;
}

namespace {
/// What one run of a step or helper does.
struct Work {
  unsigned Steps = 0;
  /// Alternatives count as one.
  unsigned Products = 0;
  /// The parameters in which one step may leave a result for another.
  SmallVector<unsigned, 2> Workspaces = {};
  /// Those that choose among its copies.
  SmallVector<unsigned, 2> Options = {};
};

class StepJoiner {
public:
  StepJoiner(FunctionAnalysisManager &AM, function_ref<bool(CallBase &)> IsStep)
      : AM(AM), IsStep(IsStep) {}

  bool join(Function &F);
  void noteHelper(Function &F);

private:
  const Work *helperOf(CallBase &Call) const;
  bool isShared(const Value *Pointer, const Function &F) const;
  bool dropUnlinkable(SmallVectorImpl<CallBase *> &Calls) const;
  SmallVector<CallBase *> findWork(Function &F) const {
    return findCalls(
        F, [&](CallBase &Call) { return IsStep(Call) || helperOf(Call); });
  }

  FunctionAnalysisManager &AM;
  function_ref<bool(CallBase &)> IsStep;
  DenseMap<Function *, Work> Helpers;
};
} // namespace

const Work *StepJoiner::helperOf(CallBase &Call) const {
  auto Found = Helpers.find(Call.getCalledFunction());
  auto IsOpen = [&](unsigned Option) {
    return !isa<Constant>(Call.getArgOperand(Option));
  };
  return Found == Helpers.end() || IsStep(Call) ||
                 !Environment::maySeeThrough(Call) ||
                 any_of(Found->second.Options, IsOpen)
             ? nullptr
             : &Found->second;
}

/// Whether \p Pointer is sure to lead to no temporary, whatever is inlined: it
/// lies in an object that code out of sight has too.
bool StepJoiner::isShared(const Value *Pointer, const Function &F) const {
  const Value *Owner = ownerOf(Pointer);
  // Only a helper's caller could show that a parameter's buffers are private.
  if (isa<Argument>(Owner))
    return Owner != getUnderlyingObject(Pointer) && !mayBeHelper(F);
  return isa<AllocaInst>(Owner) && any_of(Owner->users(), [&](const User *U) {
           auto *Call = const_cast<CallBase *>(dyn_cast<CallBase>(U));
           return Call && !IsStep(*Call) && Environment::maySeeThrough(*Call) &&
                  !mayBeHelper(*Call->getCalledFunction());
         });
}

/// Takes out the calls of helpers that get no temporary. Returns whether it has
/// changed any.
bool StepJoiner::dropUnlinkable(SmallVectorImpl<CallBase *> &Calls) const {
  bool Changed = false;
  erase_if(Calls, [&](CallBase *Call) {
    const Work *Does = helperOf(*Call);
    auto MayLink = [&](Value *Argument) {
      return Argument->getType()->isPointerTy() &&
             !isa<ConstantData>(Argument) &&
             !isShared(Argument, *Call->getFunction());
    };
    if (!Does || !Call->getType()->isVoidTy() || any_of(Call->args(), MayLink))
      return false;
    // Without its loops it looks small to LLVM, but only constant sizes could
    // repay a copy.
    if (Does->Steps > 1 && !Call->getCalledFunction()->hasOneUse() &&
        !Call->hasFnAttr(Attribute::AlwaysInline) &&
        none_of(Call->args(), IsaPred<ConstantInt>)) {
      Call->setIsNoInline();
      Changed = true;
    }
    return true;
  });
  return Changed;
}

/// A call without a description is a library's, which may be a product.
static bool mayMultiply(const std::optional<Step> &Read) {
  return !Read || any_of(Read->Does.Versions, [](const Version &Each) {
    return any_of(Each.Does.Statements, [](const Statement &S) {
      return S.Value.contains(Op::Sum) || readBy(S).size() > 1;
    });
  });
}

static bool mayWrite(const std::optional<Step> &Read, const Value *Object) {
  return !Read || any_of(Read->Does.Versions, [&](const Version &Each) {
    return any_of(Each.Does.Statements, [&](const Statement &S) {
      Value *Buffer = Read->Symbols[S.Output.Buffer - FirstSymbol];
      return Buffer && getUnderlyingObject(Buffer) == Object;
    });
  });
}

static bool hasSum(const std::optional<Step> &Read) {
  return !Read || any_of(Read->Does.Versions, [](const Version &Each) {
    return any_of(Each.Does.Statements,
                  [](const Statement &S) { return S.Value.contains(Op::Sum); });
  });
}

void StepJoiner::noteHelper(Function &F) {
  if (!mayBeHelper(F))
    return;
  Work Does;
  unsigned MostInOneCall = 0;
  SmallVector<CallBase *> Sums;
  SmallPtrSet<const Value *, 8> Written, Workspaces;
  for (CallBase *Call : findWork(F)) {
    const Work *Inner = helperOf(*Call);
    std::optional<Step> Read = readDescribedCall(*Call);
    Does.Steps += Inner ? Inner->Steps : 1;
    unsigned Products = Inner ? Inner->Products : mayMultiply(Read);
    MostInOneCall = std::max(MostInOneCall, Products);
    if (Products && hasSum(Read))
      Sums.push_back(Call);
    if (Inner)
      for (unsigned Position : Inner->Workspaces)
        Workspaces.insert(getUnderlyingObject(Call->getArgOperand(Position)));
    for (const Value *Object : objectsGivenTo(*Call)) {
      if (Written.contains(Object) && (Products || Sums.empty()))
        Workspaces.insert(Object);
      if (mayWrite(Read, Object))
        Written.insert(Object);
    }
  }
  if (!Does.Steps || Does.Steps > MaxHelperSteps ||
      (Sums.empty() &&
       !findOptions(findWork(F), AM.getResult<DominatorTreeAnalysis>(F),
                    Does.Options)))
    return;
  Does.Products = Sums.size() < 2 || runsOneOf(Sums) ? MostInOneCall : 2;
  // A result that is cleared and then summed into is no workspace.
  if (Does.Products != 1)
    for (Argument &Parameter : F.args())
      if (Workspaces.contains(&Parameter))
        Does.Workspaces.push_back(Parameter.getArgNo());
  Helpers[&F] = std::move(Does);
}

bool StepJoiner::join(Function &F) {
  SmallVector<CallBase *> Calls = findWork(F);
  DenseMap<const Value *, unsigned> Sharers;
  for (CallBase *Call : Calls)
    for (const Value *Object : objectsGivenTo(*Call))
      ++Sharers[Object];
  bool HasCompany = Calls.size() > 1;
  auto IsWanted = [&](CallBase &Call) {
    const Work *Does = helperOf(Call);
    return Does && ((HasCompany && Does->Products < 2) ||
                    any_of(Does->Workspaces, [&](unsigned Position) {
                      return isOwned(Call.getArgOperand(Position));
                    }));
  };
  bool Changed = dropUnlinkable(Calls);
  if (HasCompany)
    erase_if(Calls, [&](CallBase *Call) {
      const Work *Does = helperOf(*Call);
      return Does && !Does->Products && Does->Workspaces.empty() &&
             none_of(objectsGivenTo(*Call),
                     [&](const Value *Object) { return Sharers[Object] > 1; });
    });

  bool HasInlined = flatten(Calls, IsWanted, AM);
  Changed |= HasInlined;
  Calls = findCalls(F, IsStep);
  if (HasInlined)
    for (CallBase *Call : Calls)
      moveToCallSite(*Call);
  if (Calls.size() < 2)
    return Changed;
  bool HasVector = false;
  auto Hides = [&](CallBase &Call) {
    if ((!hidesBuffer(Call) && !buildsOnHeap(Call)) || IsStep(Call))
      return false;
    HasVector |= sizesVector(Call.getCalledFunction()->getName());
    return true;
  };
  Changed |= flatten(findCalls(F, Hides), Hides, AM);
  // LLVM takes a step for a cheap call. It would copy one onto the path for an
  // empty vector, or all of a large function for a constant argument.
  Calls = findCalls(F, IsStep);
  size_t Size = F.getInstructionCount();
  for (CallBase *Call : Calls)
    Size += Call->getCalledFunction()->getInstructionCount();
  if (HasVector || Size > MaxCopiedSize) {
    for (CallBase *Call : Calls)
      Call->setCannotDuplicate();
    Changed = true;
  }
  return trapUncheckedNulls(F, AM) || Changed;
}

/// The functions from which a step can be reached.
static SetVector<Function *>
findUsersOfSteps(Module &M, function_ref<bool(CallBase &)> IsStep) {
  SetVector<Function *> Users;
  for (Function &F : M)
    if (!F.isIntrinsic())
      for (CallBase *Call : callsOf(F))
        if (IsStep(*Call))
          Users.insert(Call->getCaller());
  for (size_t Next = 0; Next < Users.size(); ++Next)
    for (CallBase *Call : callsOf(*Users[Next]))
      Users.insert(Call->getCaller());
  return Users;
}

bool chainfold::joinSteps(Module &M, FunctionAnalysisManager &AM,
                          const MatmulOptions &Options,
                          function_ref<bool(CallBase &)> IsStep) {
  SetVector<Function *> Users = findUsersOfSteps(M, IsStep);
  if (Users.empty())
    return false;
  // Without their loops, LLVM may inline functions that it would have left.
  bool Changed = false;
  if (any_of(M, isDescribed)) {
    for (Function &F : M) {
      if ((isDescribed(F) || Users.contains(&F)) && scopeDummyArguments(F)) {
        AM.invalidate(F, PreservedAnalyses::none());
        Changed = true;
      }
    }
  }

  SmallVector<std::pair<Function *, bool>> CalleesFirst;
  {
    CallGraph Graph(M);
    for (auto Group = scc_begin(&Graph); !Group.isAtEnd(); ++Group)
      for (CallGraphNode *Node : *Group)
        if (Users.contains(Node->getFunction()))
          CalleesFirst.emplace_back(Node->getFunction(), Group.hasCycle());
  }
  StepJoiner Joiner(AM, IsStep);
  for (auto [F, IsRecursive] : CalleesFirst) {
    if (F->hasOptNone() || isDescribed(*F) ||
        Environment(*F, AM, Options.Slot).savesSize())
      continue;
    Changed |= Joiner.join(*F);
    if (!IsRecursive)
      Joiner.noteHelper(*F);
  }
  return Changed;
}
