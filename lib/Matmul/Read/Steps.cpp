//===- Steps.cpp - All the steps of a function ----------------------------===//

#include "chainfold/Matmul/Read/Steps.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Matmul/Read/Calls.h"
#include "chainfold/Matmul/Read/PlainSteps.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

/// Whether \p S only adds or scales whole arrays. Longer formulas may depend on
/// their roundings.
static bool isLinear(const Statement &S) {
  unsigned Additions = 0;
  return !S.Value.contains([&](const Expr &Part) {
    Additions +=
        Part.is(Op::Add) || Part.is(Op::Subtract) || Part.is(Op::MultiplyAdd);
    return Part.is(Op::Opaque) || Part.is(Op::Divide) || Additions > 1;
  });
}

/// The permission for products covers them, and the linear statements that take
/// their results or fill their temporaries.
static void permitProducts(ArrayRef<BoundStep *> Steps, SymbolTable &Symbols,
                           MemoryFacts &Facts) {
  SmallPtrSet<const Value *, 8> Results, Operands;
  auto ObjectOf = [&](const Access &Place) -> const Value * {
    Value *Pointer = Symbols.valueOf(Place.Buffer);
    return Pointer ? soleObject(Pointer, Facts.TLI) : nullptr;
  };
  auto Visit = [&](BoundStep *Step) {
    for (Version &Each : Step->Does.Versions) {
      bool HasProduct = any_of(Each.Does.Statements, hasProduct);
      for (Statement &S : Each.Does.Statements) {
        std::vector<Region> Reads = readBy(S);
        bool TakesPart = HasProduct || Operands.contains(ObjectOf(S.Output)) ||
                         any_of(Reads, [&](const Region &Read) {
                           return Results.contains(ObjectOf(Read.Place));
                         });
        if (!hasProduct(S) && !(TakesPart && isLinear(S)))
          continue;
        S.Permits = S.Permits | Permission::algebra();
        if (const Value *Object = ObjectOf(S.Output))
          Results.insert(Object);
        for (const Region &Read : Reads)
          if (const Value *Object = ObjectOf(Read.Place);
              Object && Facts.temporaryAt(Object))
            Operands.insert(Object);
      }
    }
  };
  for_each(Steps, Visit);
  Results.clear();
  for_each(reverse(Steps), Visit);
}

std::vector<BoundStep>
chainfold::readSteps(const RoutineCalls &Calls, Permitted User,
                     SymbolTable &Symbols, MemoryFacts &Facts,
                     function_ref<void(CallBase &, Error)> Decline) {
  SmallVector<Instruction *> Order;
  for (BasicBlock *Block : ReversePostOrderTraversal(&Facts.F))
    for (Instruction &I : *Block) {
      if (isa<CallBase, StoreInst>(I))
        Order.push_back(&I);
      if (const auto *Routine = Calls.find(&I); Routine != Calls.end()) {
        Value *Result = Routine->second.argument(cast<CallBase>(I), Role::C);
        Facts.describeCall(cast<CallBase>(I),
                           ArrayRef(Result).take_front(Result != nullptr),
                           Routine->second.AcceptsAnything);
      }
    }
  auto MayReorder = [&](Instruction *Call) {
    return User.Products ||
           cast<CallBase>(Call)->getAttributes().hasFnAttr(ReorderAttribute);
  };

  std::vector<BoundStep> Steps;
  SmallPtrSet<Value *, 8> Objects;
  for (Instruction *I : Order) {
    auto *Call = dyn_cast<CallBase>(I);
    if (!Call || Call->hasFnAttr(OrderedCallAttribute) ||
        Steps.size() == MaxStepsPerFunction)
      continue;
    std::optional<Step> Read = readDescribedCall(*Call);
    const auto *Routine = Calls.find(Call);
    if (Routine != Calls.end() && Routine->second.Computes != Formula::Other)
      if (Error Why = readCall(*Call, Routine->second, Facts).moveInto(Read))
        Decline(*Call, std::move(Why));
    std::optional<BoundStep> Bound = Read ? Symbols.bind(*Read) : std::nullopt;
    if (!Bound)
      continue;
    Bound->IsFixed = Routine != Calls.end() && !User.Calls && !MayReorder(Call);
    for (const Statement &S : Bound->first().Does.Statements)
      for (const Region &Elements : reachedBy(S))
        if (Value *Pointer = Symbols.valueOf(Elements.Place.Buffer);
            Pointer &&
            (Elements.Place == S.Output || Facts.temporaryAt(Pointer)))
          Objects.insert(soleObject(Pointer, Facts.TLI));
    Steps.push_back(std::move(*Bound));
  }
  // What is copied into one of these objects belongs with them.
  for (Instruction *I : reverse(Order))
    if (auto *Copy = dyn_cast<MemTransferInst>(I);
        Copy && Objects.contains(soleObject(Copy->getDest(), Facts.TLI)) &&
        Facts.temporaryAt(Copy->getSource()))
      Objects.insert(soleObject(Copy->getSource(), Facts.TLI));
  Objects.erase(nullptr);
  SmallVector<BoundStep *> Free;
  for (BoundStep &Each : Steps)
    if (MayReorder(Each.At) || (User.Calls && Calls.contains(Each.At)))
      Free.push_back(&Each);
  permitProducts(Free, Symbols, Facts);

  std::vector<BoundStep> All;
  auto Next = Steps.begin();
  for (Instruction *I : Order)
    if (Next != Steps.end() && Next->At == I)
      All.push_back(std::move(*Next++));
    else if (std::optional<BoundStep> Plain =
                 All.size() < MaxStepsPerFunction
                     ? readPlainStep(*I, Objects, Symbols, Facts)
                     : std::nullopt)
      All.push_back(std::move(*Plain));
  return All;
}
