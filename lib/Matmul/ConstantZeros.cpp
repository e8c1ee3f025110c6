//===- ConstantZeros.cpp - Chains whose operands are mostly zero ----------===//

#include "chainfold/Matmul/ConstantZeros.h"
#include "chainfold/Matmul/Kernels/Emitter.h"
#include <map>

using namespace llvm;
using namespace chainfold;

/// The element at \p Place just before \p Reader, or null if it is not known.
static Expr findElement(const Access &Place, Instruction &Reader,
                        Surroundings &Around) {
  MemoryFacts &Facts = Around.Facts;
  Value *Pointer = Around.Symbols.valueOf(Place.Buffer);
  if (!Facts.DT.dominates(Pointer, &Reader))
    return {};
  IRBuilderBase &Builder = Facts.scratchBefore(&Reader);
  LoadInst *Load = Builder.CreateAlignedLoad(
      typeOf(Place.Type, Builder.getContext()),
      Builder.CreatePtrAdd(
          Pointer, Builder.getInt64(uint64_t(Place.Address.constantTerm()))),
      Align(1));
  Expr FromStep;
  Value *Source =
      Facts.findSource(*Load, [&](Instruction &I, LoadInst &Sought) {
        if (!Facts.mayChange(I, Sought))
          return false;
        // A loop may have set a diagonal.
        const BoundStep *Step = Around.stepAt(&I);
        if (!Step || Step->IsPlain || &Sought != Load ||
            !Step->first().Holds.empty() ||
            Step->first().Does.Statements.size() != 1)
          return true;
        const Statement &S = Step->first().Does.Statements.front();
        std::optional<Expr> Written = S.Output.Buffer == Place.Buffer
                                          ? valueWrittenAt(S, Place)
                                          : std::nullopt;
        if (Written && *Written && Facts.DT.dominates(&I, &Reader) &&
            Facts.loops().getLoopFor(I.getParent()) ==
                Facts.loops().getLoopFor(Reader.getParent()))
          FromStep = *Written;
        return !Written || *Written;
      });
  return isa<ConstantInt, ConstantFP>(Source)
             ? Around.Symbols.scalar(Source, Place.Type)
             : FromStep;
}

std::optional<Unrolled> chainfold::dropConstantZeros(const Chain &Of,
                                                     Surroundings &Around) {
  // All steps that may read an element must see the same there.
  auto Find = [&](const Access &Place) {
    Value *Pointer = Around.Symbols.valueOf(Place.Buffer);
    auto *Table = dyn_cast_or_null<GlobalVariable>(Pointer);
    Expr Common;
    if (!Pointer ||
        !((Table && Table->isConstant()) || Around.Facts.temporaryAt(Pointer)))
      return Common;
    for (const BoundStep *Step : Of.Steps) {
      if (none_of(Step->first().Does.Statements, [&](const Statement &S) {
            return any_of(readBy(S), [&](const Region &Read) {
              Value *Other = Around.pointerOf(Read);
              return Other && (Other == Pointer ||
                               Around.Facts.mayOverlap(Other, Pointer));
            });
          }))
        continue;
      Expr Seen = findElement(Place, *Step->At, Around);
      if (!Seen || !(Seen.isWhole(0) || Seen.isWhole(1)) ||
          (Common && Seen != Common))
        return Expr();
      Common = Seen;
    }
    return Common;
  };
  std::map<std::tuple<AtomId, Integer, unsigned, bool>, Expr> Elements;
  return unrollWithoutZeros(Of.Linked, [&](const Access &Place) {
    if (!Place.Address.asConstant())
      return Expr::load(Place);
    auto [Known, IsNew] =
        Elements.try_emplace({Place.Buffer, Place.Address.constantTerm(),
                              Place.Type.Bits, Place.Type.IsFloat});
    if (IsNew)
      Known->second = Find(Place);
    return Known->second ? Known->second : Expr::load(Place);
  });
}
