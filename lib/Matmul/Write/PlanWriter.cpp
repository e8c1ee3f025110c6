//===- PlanWriter.cpp - The code of a plan --------------------------------===//

#include "chainfold/Matmul/Write/PlanWriter.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

Polynomial chainfold::smallnessOf(const Statement &S, const CallWriter &Calls) {
  auto IsContiguous = [](const Region &Elements) {
    return Elements.Place.indices().none() ||
           any_of(Elements.Ranges, [&](const Range &Each) {
             return Elements.Place.stride(Each.Index)
                        .asConstant()
                        .value_or(0) != 0;
           });
  };
  if (!Calls.isStandard() || isDisabled(Feature::Kernels) ||
      !all_of(reachedBy(S), IsContiguous))
    return -1;
  Polynomial Work;
  for (const Region &Elements : reachedBy(S))
    Work = std::max(Work, countOf(Elements.Ranges), [](auto &A, auto &B) {
      return strideRank(A) < strideRank(B);
    });
  return CostUnit *
             (S.Ranges.size() > 1 ? MaxSmallProduct : MaxSmallVectorProduct) -
         Work;
}

namespace {
struct PlanWriter {
  void writeKernel(Program Does);
  void writeCall(const CallWriter::Binding &Bound);
  void write(const Program &Does);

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
    Polynomial Smallness = smallnessOf(S, Calls);
    if (!needsCall(S, Calls)) {
      writeKernel({{S}});
    } else if (Smallness.asConstant() || Smallness.isTooLarge()) {
      writeCall(*Calls.bind(S));
    } else {
      Instruction *Next = &*Builder.GetInsertPoint(), *Small = nullptr,
                  *Large = nullptr;
      SplitBlockAndInsertIfThenElse(
          Builder.CreateIsNotNeg(Emit.polynomial(Smallness)), Next, &Small,
          &Large);
      Builder.SetInsertPoint(Small);
      writeKernel({{S}});
      Builder.SetInsertPoint(Large);
      writeCall(*Calls.bind(S));
      Builder.SetInsertPoint(Next);
    }
  }
}

SmallVector<CallInst *> chainfold::writePlan(const Plan &Chosen,
                                             const CallWriter &Calls,
                                             KernelWriter &Kernels,
                                             Emitter &Emit) {
  PlanWriter Writer{Calls, Kernels, Emit};
  Writer.write(Chosen.Whole);
  Writer.Fixed = indicesOf(Chosen.Slices);
  Emit.loops(Chosen.Slices, [&] { Writer.write(Chosen.Sliced); });
  return Writer.Throwing;
}
