//===- ConstantZeros.cpp - Chains whose operands are mostly zero ----------===//

#include "chainfold/Matmul/ConstantZeros.h"
#include "chainfold/Matmul/Kernels/Emitter.h"
#include <map>

using namespace llvm;
using namespace chainfold;

namespace {
/// Asks what single elements hold before a step.
class Prober {
public:
  explicit Prober(Surroundings &Around) : Around(Around), Facts(Around.Facts) {}
  /// Null if it is not known.
  Expr findElement(const Access &Place, Instruction &Reader);

private:
  LoadInst &probe(const Access &Place, Value *Pointer, Instruction &Reader);

  Surroundings &Around;
  MemoryFacts &Facts;
  DenseMap<std::tuple<Instruction *, Value *, Type *>, LoadInst *> Probes;
};
} // namespace

/// One load serves all elements: each new instruction has its block numbered
/// again.
LoadInst &Prober::probe(const Access &Place, Value *Pointer,
                        Instruction &Reader) {
  IRBuilderBase &Builder = Facts.scratchBefore(&Reader);
  Type *Ty = typeOf(Place.Type, Builder.getContext());
  Value *Offset = Builder.getInt64(uint64_t(Place.Address.constantTerm()));
  LoadInst *&Load = Probes[{&Reader, Pointer, Ty}];
  if (!Load)
    Load = Builder.CreateAlignedLoad(Ty,
                                     Builder.Insert(GetElementPtrInst::Create(
                                         Builder.getInt8Ty(), Pointer, Offset)),
                                     Align(1));
  auto *Address = cast<Instruction>(Load->getPointerOperand());
  Address->setOperand(0, Pointer);
  Address->setOperand(1, Offset);
  return *Load;
}

Expr Prober::findElement(const Access &Place, Instruction &Reader) {
  Value *Pointer = Around.Symbols.valueOf(Place.Buffer);
  if (!Facts.DT.dominates(Pointer, &Reader))
    return {};
  LoadInst *Load = &probe(Place, Pointer, Reader);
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
  // No later search may take the probe for a load of that element, and remember
  // what it gives.
  cast<Instruction>(Load->getPointerOperand())
      ->setOperand(0, PoisonValue::get(Pointer->getType()));
  return isa<ConstantInt, ConstantFP>(Source)
             ? Around.Symbols.scalar(Source, Place.Type)
             : FromStep;
}

std::optional<Unrolled> chainfold::dropConstantZeros(const Chain &Of,
                                                     Surroundings &Around) {
  // Only a table shows its elements, or a local object that no sum writes.
  SmallDenseMap<Value *, bool> Visible;
  auto IsVisible = [&](Value *Pointer) {
    if (auto *Table = dyn_cast<GlobalVariable>(Pointer);
        Table && Table->isConstant())
      return true;
    auto [Known, IsNew] = Visible.try_emplace(Pointer, false);
    const Temporary *Temp = IsNew ? Around.Facts.temporaryAt(Pointer) : nullptr;
    auto HoldsSum = [&](Instruction *I) {
      const BoundStep *Step = Around.stepAt(I);
      return Step &&
             any_of(Step->first().Does.Statements, [&](const Statement &S) {
               return S.Value.contains(Op::Sum) &&
                      Around.pointerOf(writtenBy(S)) == Pointer;
             });
    };
    return Known->second |= Temp && none_of(Temp->Accesses, HoldsSum);
  };
  Prober Memory(Around);
  // All steps that may read an element must see the same there.
  auto Find = [&](const Access &Place) {
    Value *Pointer = Around.Symbols.valueOf(Place.Buffer);

    Expr Common;
    if (!Pointer || !IsVisible(Pointer))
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
      Expr Seen = Memory.findElement(Place, *Step->At);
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
