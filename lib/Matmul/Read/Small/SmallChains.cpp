//===- SmallChains.cpp - Calls that feed one another ----------------------===//

#include "chainfold/Matmul/Read/Small/SmallChains.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

/// How many calls may lie between a product and its multiplications. Expression
/// templates go far deeper, and would be evaluated at every level.
static constexpr unsigned MaxDistance = 7;

/// Whether \p I goes into an address, a size or a test.
static bool isIndex(const Instruction &I, unsigned Depth = 0) {
  return any_of(I.users(), [&](const User *U) {
    return isa<GetElementPtrInst, ICmpInst, SExtInst>(U) ||
           (Depth < 2 && isa<BinaryOperator>(U) &&
            isIndex(*cast<Instruction>(U), Depth + 1));
  });
}

static bool multipliesVariables(const Instruction &I, bool EvenStrict) {
  if (const auto *Intrinsic = dyn_cast<IntrinsicInst>(&I)) {
    if (!is_contained({Intrinsic::fma, Intrinsic::fmuladd},
                      Intrinsic->getIntrinsicID()))
      return false;
  } else if (I.getOpcode() != Instruction::Mul &&
             I.getOpcode() != Instruction::FMul) {
    return false;
  }
  if (isa<Constant>(I.getOperand(0)) || isa<Constant>(I.getOperand(1)))
    return false;
  return isa<FPMathOperator>(I) ? EvenStrict || I.hasAllowReassoc()
                                : !isIndex(I);
}

/// Dot products, scalings and transpositions alone leave no choice of order.
static bool startsChain(const std::optional<SmallProduct> &Product) {
  return Product && Product->multiplies() && Product->ResultOffsets.size() > 1;
}

SmallChains::SmallChains(Module &M, bool EvenStrict) {
  for (Function &F : M)
    if (any_of(instructions(F), [&](const Instruction &I) {
          return multipliesVariables(I, EvenStrict);
        }))
      Multiplying.insert(&F);
  DenseMap<Function *, unsigned> MultiplyingCalls;
  for (size_t Distance = 0, Next = 0; Distance <= MaxDistance; ++Distance) {
    for (size_t End = Multiplying.size(); Next < End; ++Next) {
      for (CallBase *Call : callsOf(*Multiplying[Next])) {
        ++MultiplyingCalls[Call->getFunction()];
        if (Distance < MaxDistance)
          Multiplying.insert(Call->getFunction());
      }
    }
  }

  // Two products meet in a function with two such calls, or in its helpers.
  DenseSet<Function *> NearMeeting;
  SmallVector<Function *> Level;
  for (auto [F, Count] : MultiplyingCalls)
    if (Count > 1)
      Level.push_back(F);
  SmallPtrSet<Function *, 16> Callers;
  for (unsigned Depth = 0; Depth <= MaxHelperDepth; ++Depth) {
    for (Function *F : std::exchange(Level, {})) {
      if (!NearMeeting.insert(F).second)
        continue;
      for (CallBase *Call : findCalls(*F, [&](CallBase &Any) {
             return Multiplying.contains(Any.getCalledFunction());
           })) {
        if (startsChain(summarise(*Call->getCalledFunction()).Product))
          Callers.insert(F);
        else
          Level.push_back(Call->getCalledFunction());
      }
    }
  }

  for (unsigned Depth = 0; Depth <= MaxHelperDepth && !Callers.empty();
       ++Depth) {
    SmallPtrSet<Function *, 16> Further;
    for (Function &F : M) {
      if (!Callers.contains(&F) || F.hasOptNone() ||
          F.hasFnAttribute(Attribute::StrictFP))
        continue;
      link(F);
      if (Yields.contains(&F) || any_of(F.args(), [&](Argument &Parameter) {
            return Takers.contains(&Parameter);
          }))
        for (User *U : F.users())
          if (auto *Call = dyn_cast<CallBase>(U))
            Further.insert(Call->getFunction());
    }
    Callers = std::move(Further);
  }
}

const SmallChains::Summary &SmallChains::summarise(Function &F) {
  auto [It, IsNew] = Summaries.try_emplace(&F);
  if (!IsNew)
    return It->second;
  if (std::optional<CallEffect> Effect = evaluateSymbolically(F)) {
    It->second.OnlyMoves = !Effect->Element;
    It->second.Product = matchSmallProduct(std::move(*Effect), F.getContext());
  }
  return It->second;
}

/// A pointer stands for the variable that it points into.
static const Value *holderOf(const Value *V) {
  return V->getType()->isPointerTy() ? getUnderlyingObject(V) : V;
}

void SmallChains::visitCall(CallBase &Call, Sources &From) {
  Function *Callee = Call.getCalledFunction();
  if (!Callee || isa<CallBrInst>(Call) || Call.isMustTailCall() ||
      Call.hasOperandBundles())
    return;
  auto Produce = [&](std::optional<unsigned> Argument, unsigned Source) {
    From[Argument ? holderOf(Call.getArgOperand(*Argument)) : &Call] = Source;
  };
  SmallVector<unsigned, 2> Inputs;
  // A transposition has no arguments but its source and its result.
  const SmallProduct *Product =
      (Multiplying.contains(Callee) || Call.arg_size() <= 2) &&
              summarise(*Callee).Product
          ? &productOf(Call)
          : nullptr;
  for (const Use &Argument : Call.args()) {
    const Value *Holder = holderOf(Argument);
    // Memory that outlives the function keeps its product in any case.
    bool IsTemporary =
        !Holder->getType()->isPointerTy() ||
        isa<AllocaInst, CallBase>(Holder) ||
        (Product && Product->Output &&
         Holder == holderOf(Call.getArgOperand(*Product->Output)));
    auto It = From.find(Holder);
    if (It != From.end() && IsTemporary)
      Inputs.push_back(It->second);
    auto Taker = Argument.getOperandNo() < Callee->arg_size()
                     ? Takers.find(Callee->getArg(Argument.getOperandNo()))
                     : Takers.end();
    if (Product || Taker == Takers.end())
      continue;
    if (It != From.end() && IsTemporary)
      Classes.join(It->second, Taker->second);
    else if (isa<llvm::Argument>(Holder))
      Takers.insert({Holder, unsigned(Taker->second)});
  }

  if (Product) {
    unsigned Number = Calls.insert({&Call, Calls.size()}).first->second;
    Classes.grow(Calls.size());
    for (unsigned Input : Inputs)
      Classes.join(Input, Number);
    // A test for overlap would keep a factor from the caller in memory.
    bool WritesApart =
        !Product->Output ||
        isa<AllocaInst>(holderOf(Call.getArgOperand(*Product->Output))) ||
        Call.paramHasAttr(*Product->Output, Attribute::NoAlias);
    for (auto [Passed, Access] : zip(Call.args(), Product->Effect.Arguments))
      if (isa<Argument>(holderOf(Passed)) &&
          (WritesApart || !Access.IsReadLate) && Access.Writes.empty())
        Takers.insert({holderOf(Passed), Number});
    Produce(Product->Output, Number);
    Produce(std::nullopt, Number);
  } else if (auto It = Yields.find(Callee); It != Yields.end()) {
    Produce(It->second.Argument, It->second.Call);
  } else if (!Inputs.empty() &&
             (isa<MemTransferInst>(Call) || summarise(*Callee).OnlyMoves)) {
    Produce(0, Inputs.back());
    Produce(std::nullopt, Inputs.back());
  }
}

/// Follows results through the function. This only picks the calls to replace,
/// so it may be rough.
void SmallChains::link(Function &F) {
  Sources From;
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F))
    for (Instruction &I : *Block) {
      if (auto *Call = dyn_cast<CallBase>(&I)) {
        visitCall(*Call, From);
        continue;
      }
      if (From.empty() ||
          !isa<LoadInst, StoreInst, ReturnInst, CastInst, ExtractValueInst,
               InsertValueInst, ExtractElementInst, InsertElementInst,
               ShuffleVectorInst>(I))
        continue;
      auto *Store = dyn_cast<StoreInst>(&I);
      for (Value *Operand : drop_end(I.operands(), Store != nullptr))
        if (auto It = From.find(holderOf(Operand)); It != From.end()) {
          unsigned Source = It->second;
          From[Store ? holderOf(Store->getPointerOperand()) : &I] = Source;
          if (isa<ReturnInst>(I))
            Yields[&F] = {Source, std::nullopt};
        }
    }
  for (Argument &Arg : F.args())
    if (auto It = From.find(&Arg); It != From.end())
      Yields[&F] = {It->second, Arg.getArgNo()};
}

std::vector<SmallChains::Chain> SmallChains::chains() {
  Classes.compress();
  std::vector<Chain> Chains(Classes.getNumClasses());
  for (auto [Call, Number] : Calls)
    Chains[Classes[Number]].push_back(Call);
  auto Multiplies = [&](CallBase *Call) {
    return productOf(*Call).multiplies();
  };
  erase_if(Chains,
           [&](const Chain &Calls) { return count_if(Calls, Multiplies) < 2; });
  for (Chain &Calls : Chains) {
    Type *Element = productOf(**find_if(Calls, Multiplies)).Effect.Element;
    erase_if(Calls, [&](CallBase *Call) {
      return !Multiplies(Call) && productOf(*Call).Effect.Element != Element;
    });
  }
  return Chains;
}
