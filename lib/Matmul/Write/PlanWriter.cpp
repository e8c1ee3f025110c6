//===- PlanWriter.cpp - The code of a plan --------------------------------===//

#include "chainfold/Matmul/Write/PlanWriter.h"
#include "chainfold/Matmul/Analysis/GuardedLoad.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

namespace {
struct PlanWriter {
  void writeKernel(Program Does);
  void writeSmall(const Statement &S);
  void writeCall(const CallWriter::Binding &Bound);
  void write(const Program &Does);
  void writeForStrides(const Program &Does, const SymbolTable &Symbols);

  const CallWriter &Calls;
  KernelWriter &Kernels;
  Emitter &Emit;
  /// The indices of the slices, which a kernel takes as symbols.
  IndexSet Fixed = {};
  SmallVector<CallInst *> Throwing = {};
};
} // namespace

/// Each buffer is passed from the first element that the program names, so that
/// the kernel knows nothing of where that is.
void PlanWriter::writeKernel(Program Does) {
  SmallVector<Value *> Values;
  SmallDenseMap<AtomId, AtomId> Names;
  SmallDenseMap<AtomId, Polynomial> Origins;
  for (Scratch &Own : Does.Temporaries)
    Origins[Own.Buffer] = 0;
  auto Rebase = [&](Access Place) {
    Polynomial &Moving = Place.Row ? *Place.Row : Place.Address;
    Polynomial Start = Moving.substitute([&](AtomId Atom) {
      return isIndex(Atom) && !Fixed[Atom] ? std::optional(Polynomial())
                                           : std::nullopt;
    });
    Moving = Moving - Origins.try_emplace(Place.Buffer, Start).first->second;
    return Place;
  };
  auto Rename = [&](AtomId Atom) -> std::optional<Polynomial> {
    if (isIndex(Atom) && !Fixed[Atom])
      return std::nullopt;
    auto [Known, IsNew] = Names.try_emplace(Atom, FirstSymbol + Values.size());
    bool IsOwn = any_of(Does.Temporaries,
                        [&](const Scratch &Own) { return Own.Buffer == Atom; });
    if (IsNew)
      Values.push_back(IsOwn ? nullptr
                       : Origins.contains(Atom)
                           ? Emit.address({Atom, Origins[Atom], {}})
                           : Emit.valueOf(Atom));
    return Polynomial::atom(Known->second);
  };
  for (Statement &S : Does.Statements) {
    S.Output = Rebase(S.Output);
    S.Value = mapLoads(S.Value, {}, [&](const Region &Read) {
      return Expr::load(Rebase(Read.Place));
    });
  }
  for (Statement &S : Does.Statements)
    S = substitute(S, Rename);
  erase_if(Does.Temporaries,
           [&](const Scratch &Own) { return !Names.contains(Own.Buffer); });
  for (Scratch &Own : Does.Temporaries)
    Own.Buffer = Names[Own.Buffer];
  Kernels.write(Does, Values, Emit.Builder);
}

/// A product of run-time sizes takes the form that a library would be given, so
/// that a module needs few kernels for all its calls.
void PlanWriter::writeSmall(const Statement &S) {
  std::optional<CallWriter::Binding> Bound = Calls.bind(S);
  if (!Bound || Bound->To->Of.position(Role::Side) ||
      costOf(S, {}).asConstant() ||
      !all_of(S.Ranges, std::mem_fn(&Range::isRectangular)))
    return writeKernel({{S}});
  if (Bound->Before)
    writeKernel({{*Bound->Before}});
  AtomId Next = FirstPart;
  auto Opaque = [&](const Polynomial &P) {
    if (P.asConstant())
      return P;
    Emit.bind(Next, Emit.polynomial(P));
    return Polynomial::atom(Next++);
  };
  auto Generalize = [&](RangeList Ranges) {
    for (Range &Each : Ranges)
      Each.End = Opaque(Each.End);
    return Ranges;
  };
  auto Restride = [&](Access Place) {
    for (const Range &Each :
         concat<const Range>(S.Ranges, Bound->Sum->Ranges)) {
      Polynomial Stride = Place.stride(Each.Index);
      Place.Address += (Opaque(Stride.divide(Place.Type.bytes()).first) *
                            Place.Type.bytes() -
                        Stride) *
                       Polynomial::atom(Each.Index);
    }
    return Place;
  };
  auto Scale = [&](const Expr &Factor, const Expr &Value) {
    if (Factor.isWhole(1))
      return Value;
    std::vector<Expr> Parts;
    llvm::Value *Number = Emit.element(Factor);
    for (unsigned Part : seq(1U + Factor->Type.IsComplex)) {
      Emit.bind(Next, Emit.Builder.CreateFreeze(
                          Factor->Type.IsComplex
                              ? Emit.Builder.CreateExtractValue(Number, Part)
                              : Number));
      Parts.push_back(Expr::symbol(Next++, Factor->Type.part()));
    }
    return (Factor->Type.IsComplex ? Expr::apply(Op::Complex, Parts)
                                   : Parts.front()) *
           Value;
  };
  Statement New{Generalize(S.Ranges), Restride(S.Output), {}, S.Permits};
  Expr Step = mapLoads(Bound->Sum[1], {}, [&](const Region &Read) {
    return Expr::load(Restride(Read.Place));
  });
  New.Value = Scale(Bound->Alpha, Expr::sum(Generalize(Bound->Sum->Ranges),
                                            Bound->Sum[0], Step));
  if (!Bound->Beta.isWhole(0))
    New.Value = Scale(Bound->Beta, Expr::load(New.Output)) + New.Value;
  writeKernel({{New}});
}

void PlanWriter::writeCall(const CallWriter::Binding &Bound) {
  if (Bound.Before)
    writeKernel({{*Bound.Before}});
  if (CallInst &Call = Calls.write(Bound, Emit); !Call.doesNotThrow())
    Throwing.push_back(&Call);
}

void PlanWriter::write(const Program &Does) {
  if (!Does.Temporaries.empty())
    return writeKernel(Does);
  IRBuilderBase &Builder = Emit.Builder;
  for (const Statement &S : Does.Statements) {
    Polynomial Smallness = Calls.smallnessOf(S);
    if (!Calls.needsCall(S)) {
      writeSmall(S);
    } else if (Smallness.asConstant() || Smallness.isTooLarge()) {
      writeCall(*Calls.bind(S));
    } else {
      Instruction *Next = &*Builder.GetInsertPoint(), *Small = nullptr,
                  *Large = nullptr;
      SplitBlockAndInsertIfThenElse(
          Builder.CreateIsNotNeg(Emit.polynomial(Smallness)), Next, &Small,
          &Large);
      Builder.SetInsertPoint(Small);
      writeSmall(S);
      Builder.SetInsertPoint(Large);
      writeCall(*Calls.bind(S));
      Builder.SetInsertPoint(Next);
    }
  }
}

/// Whether \p V may be the stride of the first dimension in a Fortran
/// descriptor.
static bool isFirstStride(Value *V) {
  constexpr int64_t FirstStrideOffset = 40;
  if (auto *Frozen = dyn_cast_or_null<FreezeInst>(V))
    V = Frozen->getOperand(0);
  auto *Load = dyn_cast_or_null<LoadInst>(V);
  if (!Load)
    return false;
  Value *Field = guardedPointer(*Load);
  int64_t Offset = 0;
  GetPointerBaseWithConstantOffset(Field ? Field : Load->getPointerOperand(),
                                   Offset, Load->getDataLayout());
  return Offset == FirstStrideOffset;
}

/// Assumed-shape arrays nearly always have adjacent elements, which only
/// kernels of their own can load as vectors.
void PlanWriter::writeForStrides(const Program &Does,
                                 const SymbolTable &Symbols) {
  SmallMapVector<AtomId, unsigned, 4> Usual;
  for (const Statement &S : Does.Statements)
    for (const Region &Elements : reachedBy(S))
      for (const Range &Each : Elements.Ranges)
        if (std::optional<AtomId> Stride =
                Elements.Place.stride(Each.Index).asAtom();
            Stride && *Stride < FirstSymbol + Symbols.values().size() &&
            isFirstStride(Symbols.valueOf(*Stride)))
          Usual.insert({*Stride, Elements.Place.Type.bytes()});
  // A symbol that is also a number could not be replaced.
  for (const Statement &S : Does.Statements)
    S.Value.contains([&](const Expr &Part) {
      return Part.is(Op::Symbol) && (Usual.erase(Part->Number), false);
    });
  if (Usual.empty())
    return write(Does);
  IRBuilderBase &Builder = Emit.Builder;
  SmallVector<Value *> Tests;
  for (auto [Stride, Bytes] : Usual)
    Tests.push_back(Builder.CreateIsNull(
        Emit.polynomial(Polynomial::atom(Stride) - Bytes)));
  Program Adjacent = Does;
  for (Statement &S : Adjacent.Statements)
    S = substitute(S, [&](AtomId Atom) -> std::optional<Polynomial> {
      return Usual.contains(Atom) ? std::optional(Polynomial(Usual[Atom]))
                                  : std::nullopt;
    });
  Emit.branch(
      Builder.CreateFreeze(Builder.CreateAnd(Tests)), [&] { write(Adjacent); },
      [&] { write(Does); });
}

SmallVector<CallInst *> chainfold::writePlan(const Plan &Chosen,
                                             const SymbolTable &Symbols,
                                             const CallWriter &Calls,
                                             KernelWriter &Kernels,
                                             Emitter &Emit) {
  PlanWriter Writer{Calls, Kernels, Emit};
  Writer.writeForStrides(Chosen.Whole, Symbols);
  Writer.Fixed = indicesOf(Chosen.Slices);
  Emit.loops(Chosen.Slices,
             [&] { Writer.writeForStrides(Chosen.Sliced, Symbols); });
  return Writer.Throwing;
}

void chainfold::writeUnrolled(const Unrolled &Does, Emitter &Emit) {
  IRBuilderBase::FastMathFlagGuard Guard(Emit.Builder);
  for (const Statement &S : Does.Statements) {
    Emit.Builder.setFastMathFlags(flagsOf(S.Permits));
    if (isTensor(S.Output.Buffer))
      Emit.bind(S.Output.Buffer, Emit.element(S.Value));
    else
      Emit.statement(S);
  }
}
