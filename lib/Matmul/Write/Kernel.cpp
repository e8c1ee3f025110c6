//===- Kernel.cpp - The function for one program --------------------------===//

#include "chainfold/Matmul/Write/Kernel.h"
#include "chainfold/Matmul/Kernels/Maps.h"
#include "chainfold/Matmul/Write/Dispatch.h"
#include "chainfold/Matmul/Write/KernelForms.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

static constexpr Integer MaxSmallWork = 256;
/// With less work, the widest vectors gain too little for their code.
static constexpr Integer MinWorkForAVX512 = 1024;
/// The general product is slow for a size that is known to be below this.
static constexpr Integer MinGeneralSize = 8;
/// What an element of a statement without sums counts for.
static constexpr Integer WorkPerMove = 4;

static Integer workOf(const Statement &S) {
  auto Count = [](ArrayRef<Range> Ranges) {
    return std::min(volumeOf(Ranges).asConstant().value_or(Unbounded),
                    powerOfTwo(62));
  };
  Integer Work =
      Count(S.Ranges) * (S.Value.contains(Op::Sum) ? 1 : WorkPerMove);
  for (const Region &Read : readBy(S))
    Work = std::max(Work, Count(Read.Ranges));
  return Work;
}

static bool hasRows(const Program &Does) {
  return any_of(Does.Statements, [](const Statement &S) {
    return S.Output.Row || S.Value.contains([](const Expr &Part) {
      return Part->Place.Row.has_value();
    });
  });
}

Kernel::Kernel(Program Given, ArrayRef<Type *> Types, const Heritage &From,
               std::string Name)
    : Does(std::move(Given)), From(From), Name(std::move(Name)),
      Code(&declareHelper(From, Type::getVoidTy(From.Home->getContext()),
                          Types)) {
  Code->setName("chainfold.kernel");
  for (const Statement &S : Does.Statements)
    Work += workOf(S);
  Conditions Implied = impliedConditions(Does);
  for (Argument &Parameter : Code->args()) {
    if (!Parameter.getType()->isPointerTy())
      continue;
    AtomId Buffer = FirstSymbol + Parameter.getArgNo();
    Parameter.addAttr(noCaptureAttribute(Code->getContext()));
    if (none_of(Does.Statements, [&](const Statement &S) {
          return S.Output.Buffer == Buffer && !S.Output.Row;
        }))
      Parameter.addAttr(Attribute::ReadOnly);
    if (none_of(Implied.Apart, [&](const Separation &Pair) {
          return Pair.MayCoincide && (Pair.First.Place.Buffer == Buffer ||
                                      Pair.Second.Place.Buffer == Buffer);
        }))
      Parameter.addAttr(Attribute::NoAlias);
  }
}

bool Kernel::isSmall() const {
  return Work <= MaxSmallWork || !From.MayCallKernels;
}

/// Makes the products in \p F round as they do on a target that cannot fuse.
static void splitMultiplyAdds(Function &F) {
  for (Instruction &I : make_early_inc_range(instructions(F))) {
    auto *Call = dyn_cast<IntrinsicInst>(&I);
    if (!Call || Call->getIntrinsicID() != Intrinsic::fmuladd ||
        Call->hasAllowContract())
      continue;
    IRBuilder<> Builder(Call);
    Builder.setFastMathFlags(Call->getFastMathFlags());
    Call->replaceAllUsesWith(Builder.CreateFAdd(
        Builder.CreateFMul(I.getOperand(0), I.getOperand(1)), I.getOperand(2)));
    Call->eraseFromParent();
  }
}

namespace {
/// How a program was written.
enum class Outcome : uint8_t { Declined, Plain, Vectors };
} // namespace

static Outcome writeBody(const Program &Does, const KernelTarget &Target,
                         bool IsPlain, Function &F) {
  IRBuilder<> Builder(&defineHelper(F));
  Emitter Emit(Builder, SmallVector<Value *>(make_pointer_range(F.args())));
  if (!IsPlain && writeFusedProducts(Does, Target, Emit))
    return Outcome::Vectors;
  if (Does.Statements.size() != 1 || !Does.Temporaries.empty())
    return Outcome::Declined;
  const Statement &S = Does.Statements.front();
  if (!IsPlain && (writeProduct(S, Target, Emit) || writeMap(S, Target, Emit)))
    return Outcome::Vectors;
  Emit.statement(S);
  return Outcome::Plain;
}

/// flang permits contraction by default. That alone must not make the results
/// depend on the CPU.
Program Kernel::exactly(const KernelTarget &Own) const {
  Program Exact = Does;
  if (!Own.FusesMultiplyAdd)
    for (Statement &S : Exact.Statements)
      S.Permits.Fuse &= S.Permits.Regroup;
  return Exact;
}

std::optional<GeneralProduct>
Kernel::readGeneral(FunctionAnalysisManager &AM) const {
  if (!isOneStatement() || isSmall() || isDisabled(Feature::Kernels) ||
      any_of(Code->args(), [](const Argument &Each) {
        auto *Pointer = dyn_cast<PointerType>(Each.getType());
        return Pointer && Pointer->getAddressSpace();
      }))
    return std::nullopt;
  KernelTarget Own = targetOf(*Code, From, AM);
  std::optional<GeneralProduct> Found =
      readGeneralProduct(exactly(Own).Statements.front(), Own.FusesMultiplyAdd);
  // The analysis would outlast the attributes that generate() adds.
  AM.clear(*Code, Code->getName());
  if (!Found)
    return std::nullopt;
  Integer Shortest = Unbounded, Volume = 1;
  for (const Range &Each : {Found->Rows, Found->Columns, Found->Depth}) {
    Integer Extent =
        Each.End.asConstant().value_or(Environment::MinWorkForHeap);
    Shortest = std::min(Shortest, Extent);
    Volume *= std::min<Integer>(Extent, Environment::MinWorkForHeap);
  }
  if (Shortest < MinGeneralSize ||
      (Volume < Environment::MinWorkForHeap && !IsFrugal))
    return std::nullopt;
  return Found;
}

bool Kernel::generate(GeneralWriter &General, FunctionAnalysisManager &AM) {
  // The heap's functions are the only ones with effects that a kernel calls.
  auto StateEffects = [&](Function &F) {
    if (!hasRows(Does) && all_of(instructions(F), [](Instruction &I) {
          auto *Call = dyn_cast<CallBase>(&I);
          return !Call || isa<IntrinsicInst>(Call) ||
                 Call->doesNotAccessMemory();
        }))
      F.setOnlyAccessesArgMemory();
  };
  if (From.IsHosted && !isSmall() && isOneStatement() &&
      isBulkMove(Does.Statements.front())) {
    IRBuilder<> Builder(&defineHelper(*Code));
    Emitter Emit(Builder,
                 SmallVector<Value *>(make_pointer_range(Code->args())));
    writeBulkMove(Does.Statements.front(), Emit);
    Forwards = true;
    return true;
  }
  // A batch has code of its own only for tiny products.
  std::optional<GeneralProduct> Product = readGeneral(AM);
  auto CallGeneral = [&](Emitter &Emit) {
    General.write(*Product, From, Emit);
  };
  function_ref<void(Emitter &)> WriteLarger;
  if (Product && !Product->Before && !Product->After)
    WriteLarger = CallGeneral;
  if (!isSmall()) {
    preferWideVectors(*Code);
    Code->addFnAttr(Attribute::NoInline);
  }
  KernelTarget Own = targetOf(*Code, From, AM);
  Own.IsCompact = IsFrugal;
  Own.WriteLarger = WriteLarger;
  bool IsPlain = !From.MayCallKernels || isDisabled(Feature::Kernels);
  if (!isSmall() && !IsPlain && !levelsAbove(Own.TTI, From).empty()) {
    Program Exact = exactly(Own);
    auto Write = [&](Function &F, KernelTarget Target) {
      Target.IsCompact |= IsFrugal;
      Target.WriteLarger = WriteLarger;
      if (writeBody(Exact, Target, false, F) != Outcome::Vectors)
        return false;
      if (!Own.FusesMultiplyAdd)
        splitMultiplyAdds(F);
      StateEffects(F);
      return true;
    };
    CpuLevel Highest =
        Work < MinWorkForAVX512 || IsFrugal ? CpuLevel::AVX2 : CpuLevel::AVX512;
    if (auto Size = defineVersions(*Code, Name, Highest, From, AM, Write)) {
      Instructions = *Size;
      return true;
    }
  }
  if (writeBody(Does, Own, IsPlain, *Code) == Outcome::Declined) {
    Code->deleteBody();
    Code->removeFnAttr(Attribute::NoInline);
    return false;
  }
  StateEffects(*Code);
  Instructions = Code->getInstructionCount();
  return true;
}
