//===- Surroundings.cpp - The steps of a function and the code around -----===//

#include "chainfold/Matmul/Link/Surroundings.h"
#include "llvm/Analysis/MemoryBuiltins.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

Error chainfold::refuse(const Twine &Before, const Instruction *At,
                        const Twine &After) {
  unsigned Line = At && At->getDebugLoc() ? At->getDebugLoc().getLine() : 0;
  return createStringError(
      inconvertibleErrorCode(),
      Before + (Line ? " at line " + std::to_string(Line) : "") + After);
}

std::string chainfold::describeCulprit(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || isa<IntrinsicInst>(I) || isDescribedCall(*Call))
    return "the code";
  const Function *Callee = Call->getCalledFunction();
  return Callee ? "the call of " + demangle(Callee->getName()) : "the call";
}

bool chainfold::readsMemory(const Conditions &Tests) {
  return !Tests.DistinctRows.empty() ||
         any_of(
             Tests.NotZero,
             [](const Scan &Test) { return Test.Value.contains(Op::Load); }) ||
         any_of(Tests.Apart, [](const Separation &Pair) {
           return Pair.First.Place.Row || Pair.Second.Place.Row;
         });
}

void chainfold::forEachAtom(const Conditions &Tests,
                            function_ref<void(AtomId)> Visit) {
  auto VisitRegion = [&](Region Elements, bool NeedsPointer) {
    if (!NeedsPointer)
      Elements.Place.Buffer = 0;
    forEachAtom(Statement{Elements.Ranges, Elements.Place, Expr::partial({})},
                Visit);
  };
  for (const Polynomial &P :
       concat<const Polynomial>(Tests.NotNegative, Tests.Zero))
    for_each(P.atoms(), Visit);
  for (const Scan &Test : Tests.NotZero)
    forEachAtom(Statement{Test.Ranges, {}, Test.Value}, Visit);
  for (const auto &[First, Second, MayCoincide] : Tests.Apart)
    for (const Region *Each : {&First, &Second})
      VisitRegion(*Each, First.Place.Buffer != Second.Place.Buffer ||
                             First.Place.Row || Second.Place.Row);
  for (const Region &Each : Tests.DistinctRows)
    VisitRegion(Each, true);
}

Surroundings::Surroundings(ArrayRef<BoundStep> Steps, SymbolTable &Symbols,
                           MemoryFacts &Facts)
    : Steps(Steps), Symbols(Symbols), Facts(Facts) {
  for (const BoundStep &Each : Steps)
    StepAt[Each.At] = &Each;
}

bool Surroundings::avoids(Instruction &I, bool Writes, Instruction &Since,
                          const Region &Elements, Conditions &Holds) {
  Value *Pointer = pointerOf(Elements);
  if (!Pointer || !(Writes ? I.mayWriteToMemory() : I.mayReadFromMemory()))
    return true;
  // Rows may be anywhere.
  if (Elements.Place.Row)
    return isHeapAllocation(&I, Facts.TLI);
  MemoryLocation Whole = MemoryLocation::getBeforeOrAfter(Pointer);
  if (!(Writes ? Facts.mayWrite(I, Whole) : Facts.mayRead(I, Whole)))
    return true;

  Conditions Tests;
  std::vector<Region> Reached;
  const BoundStep *Step = stepAt(&I);
  if (Step && !Step->IsPlain) {
    Tests = Step->first().Holds;
    for (const Statement &S : Step->first().Does.Statements)
      append_range(Reached, Writes ? std::vector{writtenBy(S)} : readBy(S));
  } else if (std::optional<Region> Reach =
                 Symbols.reachOf(I, Writes, Since, Tests)) {
    Reached.push_back(*Reach);
  } else {
    auto *Call = dyn_cast<CallBase>(&I);
    Value *Freed = Call ? getFreedOperand(Call, &Facts.TLI) : nullptr;
    return Freed && !Facts.mayOverlap(Freed, Pointer);
  }
  for (const Region &Other : Reached)
    Tests.Apart.push_back({Other, Elements});
  if (!Symbols.fold(Tests) || readsMemory(Tests))
    return false;
  Holds.append(Tests);
  return true;
}
