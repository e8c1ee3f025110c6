//===- KernelWriter.cpp - Statements as calls of kernels ------------------===//
//
// A call is written at once, and its kernel only when all are known. Those that
// differ in their sizes alone can then share one body.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Write/KernelWriter.h"
#include "chainfold/Matmul/Kernels/MapShape.h"
#include "chainfold/Matmul/Kernels/Maps.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "chainfold/Matmul/Write/Dispatch.h"
#include "chainfold/Matmul/Write/KernelForms.h"
#include "chainfold/Matmul/Write/Scans.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// A kernel gains little by knowing a size that is larger than this.
static constexpr Integer MaxSpecialSize = 32;
/// Of the kernels that differ in smaller sizes alone, a module has this many.
static constexpr size_t MaxSpecialKernels = 8;
/// What inlining adds to one function, and the variables of one kernel there.
static constexpr uint64_t MaxInlinedInstructions = 8192, MaxInlinedBytes = 448;
/// The kernels of a module that come after this many instructions are frugal.
static constexpr uint64_t MaxLavishInstructions = 16000;
static constexpr Align TemporaryAlignment = Align::Constant<64>();

std::optional<Conditions> KernelWriter::whenFaster(const Statement &S,
                                                   Function &Caller) const {
  Heritage From(Caller, AM);
  if (isDisabled(Feature::Kernels) || !From.MayCallKernels)
    return std::nullopt;
  KernelTarget Target = targetOf(Caller, From, AM);
  std::optional<Conditions> Pays = whenProductPays(S, Target);
  return Pays ? Pays : whenMapPays(S, Target);
}

Value *KernelWriter::writeCpuTest(const Program &Does, IRBuilderBase &Builder) {
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  Heritage From(Caller, AM);
  KernelTarget Target = targetOf(Caller, From, AM);
  // The general product's version for old CPUs is there for all its callers.
  auto IsGeneral = [&](const Statement &S) {
    return readGeneralProduct(S, Target.FusesMultiplyAdd).has_value();
  };
  auto HasVersions = [&](const Statement &S) {
    return !volumeOf(S.Ranges).asConstant() && !isBulkMove(S);
  };
  if (!is_contained(levelsAbove(Target.TTI, From), CpuLevel::AVX2) ||
      any_of(Does.Statements, IsGeneral) ||
      none_of(Does.Statements, HasVersions))
    return nullptr;
  return chainfold::writeCpuTest(Builder, From);
}

Value *KernelWriter::writeScans(const Conditions &Tests,
                                ArrayRef<Value *> Symbols,
                                IRBuilderBase &Builder) {
  return chainfold::writeScans(
      Tests, Symbols, Heritage(*Builder.GetInsertBlock()->getParent(), AM),
      Builder);
}

Kernel &KernelWriter::kernelFor(Program Does, ArrayRef<Type *> Types,
                                const Heritage &From) {
  std::string Name = nameOfHelper("kernel", From, Types, fingerprint(Does));
  Kernel *&Found = ByName[Name];
  if (!Found)
    Found = Kernels
                .emplace_back(std::make_unique<Kernel>(std::move(Does), Types,
                                                       From, Name))
                .get();
  return *Found;
}

static SmallVector<Type *> typesOf(ArrayRef<Value *> Values) {
  return to_vector<6>(map_range(Values, std::mem_fn(&Value::getType)));
}

/// Puts the constants among \p Symbols into \p S. Numbers that are one value
/// become one symbol, so that dense layouts show.
static void specialise(Statement &S, ArrayRef<Value *> Symbols) {
  S.Value = S.Value.transform([&](const Expr &Part) {
    if (!Part.is(Op::Symbol) || Part->Type.IsComplex || Part->Type.Bits > 64)
      return Part;
    Value *Given = Symbols[Part->Number - FirstSymbol];
    if (auto *Real = dyn_cast<ConstantFP>(Given))
      return Expr::constant(Real->getValue().bitcastToAPInt().getZExtValue(),
                            Part->Type);
    if (auto *Whole = dyn_cast<ConstantInt>(Given))
      return Expr::constant(Whole->getZExtValue(), Part->Type);
    return Part;
  });
  S = substitute(S, [&](AtomId Atom) -> std::optional<Polynomial> {
    if (isIndex(Atom) || Atom - FirstSymbol >= Symbols.size())
      return std::nullopt;
    Value *Given = Symbols[Atom - FirstSymbol];
    if (!Given || Given->getType()->isPointerTy())
      return std::nullopt;
    if (auto *Whole = dyn_cast<ConstantInt>(Given);
        Whole && Whole->getBitWidth() <= 64)
      return Whole->getSExtValue();
    return Polynomial::atom(FirstSymbol +
                            (find(Symbols, Given) - Symbols.begin()));
  });
}

void KernelWriter::write(const Program &Does, ArrayRef<Value *> Symbols,
                         IRBuilderBase &Builder) {
  Heritage From(*Builder.GetInsertBlock()->getParent(), AM);
  From.IsCpuTested = IsCpuTested;
  write(Does, Symbols, From, Builder);
}

void KernelWriter::write(Program Does, ArrayRef<Value *> Symbols,
                         const Heritage &From, IRBuilderBase &Builder) {
  DenseSet<AtomId> Numbers;
  for (Statement &S : Does.Statements) {
    specialise(S, Symbols);
    if (Does.Statements.size() == 1 && !S.Value.contains(Op::Sum))
      S = normalizeMap(std::move(S));
    S.Value.contains([&](const Expr &Part) {
      if (Part.is(Op::Symbol))
        Numbers.insert(Part->Number);
      return false;
    });
  }
  Emitter Emit(Builder, Symbols);
  for (const auto &[Buffer, Offset] : dropOffsets(Does))
    Emit.bind(Buffer, Emit.address({Buffer, Offset, {}}));
  SmallVector<Value *> Arguments;
  for (AtomId Atom : renumber(Does)) {
    Value *Given = Emit.valueOf(Atom);
    bool IsSize = Given->getType()->isIntegerTy() && !Numbers.contains(Atom);
    Arguments.push_back(IsSize ? Emit.polynomial(Polynomial::atom(Atom))
                               : Given);
  }
  Builder.CreateCall(kernelFor(std::move(Does), typesOf(Arguments), From).Code,
                     Arguments);
}

/// Defines \p Whole as a call for each statement. Its temporaries and their
/// variables then lie in different frames, each smaller than a guard page.
void KernelWriter::split(Kernel &Whole) {
  IRBuilder<> Builder(&defineHelper(*Whole.Code));
  SmallVector<Value *> Symbols(make_pointer_range(Whole.Code->args()));
  for (const Scratch &Own : Whole.Does.Temporaries) {
    auto Bytes = uint64_t(Own.Bytes.constantTerm());
    AllocaInst *Variable =
        Builder.CreateAlloca(ArrayType::get(Builder.getInt8Ty(), Bytes));
    Variable->setAlignment(commonAlignment(TemporaryAlignment, Bytes));
    Symbols.push_back(Variable);
  }
  for (const Statement &S : Whole.Does.Statements)
    write({{S}}, Symbols, Whole.From, Builder);
  Whole.Forwards = true;
}

/// Defines \p Each as a call of the general product, if that suits it.
bool KernelWriter::generalize(Kernel &Each) {
  std::optional<GeneralProduct> Product = Each.readGeneral(AM);
  if (!Product || isBatchOfProducts(Each.Does.Statements.front()))
    return false;
  IRBuilder<> Builder(&defineHelper(*Each.Code));
  SmallVector<Value *> Symbols(make_pointer_range(Each.Code->args()));
  Emitter Emit(Builder, Symbols);
  if (Product->Before)
    write({{*Product->Before}}, Symbols, Each.From, Builder);
  General.write(*Product, Each.From, Emit);
  if (Product->After)
    write({{*Product->After}}, Symbols, Each.From, Builder);
  // The record would give a caller a canary to test, even for tiny sizes.
  Each.Forwards =
      Each.Code->hasOneUse() && !Each.Code->hasStackProtectorFnAttr();
  if (!Each.Forwards)
    Each.Code->addFnAttr(Attribute::NoInline);
  return true;
}

void KernelWriter::defineKernels() {
  // The budget goes to those that may do the most work, for the most calls.
  uint64_t Instructions = 0;
  for (;;) {
    SmallVector<Kernel *> Pending;
    for (Kernel &Each : make_pointee_range(Kernels))
      if (Each.Code->isDeclaration() && !Each.Code->use_empty())
        Pending.push_back(&Each);
    // The general product's passes before and after are further kernels.
    if (Pending.empty())
      return;
    stable_sort(Pending, [](const Kernel *A, const Kernel *B) {
      return std::pair(A->Work, A->Code->getNumUses()) >
             std::pair(B->Work, B->Code->getNumUses());
    });
    for (Kernel *Each : Pending) {
      Each->IsFrugal = Instructions > MaxLavishInstructions && !Each->isSmall();
      if (!generalize(*Each))
        Each->generate(General, AM);
      Instructions += Each->Instructions;
    }
  }
}

/// Defines the kernels that differ only in sizes above \p MaxKept as calls of
/// one, where there are \p MinMembers of them.
void KernelWriter::share(Integer MaxKept, size_t MinMembers) {
  struct Member {
    Kernel *Special;
    /// For each symbol of the family, in the member's own.
    std::vector<Polynomial> Values;
  };
  struct Family {
    Program Does;
    /// Void for a size that has been taken out.
    SmallVector<Type *> Types;
    std::vector<Member> Members;
  };
  MapVector<std::string, Family, std::map<std::string, unsigned>> Families;
  for (Kernel &Each : make_pointee_range(Kernels)) {
    if (!Each.Code->isDeclaration() || Each.isSmall() || Each.Code->use_empty())
      continue;
    // A permutation's loops depend on which strides are products of extents.
    if (const Statement &S = Each.Does.Statements.front();
        MaxKept && S.Ranges.size() > 2 && !S.Value.contains(Op::Sum))
      continue;
    Family Own{Each.Does, {}, {}};
    AtomId Fresh = FirstSymbol + Each.Code->arg_size();
    std::vector<Polynomial> Sizes =
        abstractSizes(Own.Does.Statements.front(), Fresh, MaxKept);
    Member New{&Each, {}};
    for (AtomId Atom : renumber(Own.Does)) {
      bool IsSize = Atom >= Fresh;
      New.Values.push_back(IsSize ? Sizes[Atom - Fresh]
                                  : Polynomial::atom(Atom));
      Own.Types.push_back(
          IsSize ? Type::getVoidTy(Each.Code->getContext())
                 : Each.Code->getArg(Atom - FirstSymbol)->getType());
    }
    std::string Key =
        nameOfHelper("", Each.From, Own.Types, fingerprint(Own.Does));
    Families.insert({Key, Own}).first->second.Members.push_back(New);
  }

  for (Family &Alike : make_second_range(Families)) {
    const std::vector<Member> &Members = Alike.Members;
    if (Members.size() < MinMembers)
      continue;
    // What holds for all members stays: a constant, or two equal sizes.
    Statement &S = Alike.Does.Statements.front();
    S = substitute(S, [&](AtomId Atom) -> std::optional<Polynomial> {
      size_t Size = Atom - FirstSymbol;
      if (isIndex(Atom) || !Alike.Types[Size]->isVoidTy())
        return std::nullopt;
      const Polynomial &First = Members.front().Values[Size];
      if (First.asConstant() && all_of(Members, [&](const Member &Each) {
            return Each.Values[Size] == First;
          }))
        return First;
      size_t Other = 0;
      while (any_of(Members, [&](const Member &Each) {
        return Each.Values[Size] != Each.Values[Other];
      }))
        ++Other;
      return Polynomial::atom(FirstSymbol + Other);
    });
    std::vector<AtomId> Given = renumber(Alike.Does);
    const Heritage &From = Members.front().Special->From;
    SmallVector<Type *> Types;
    for (AtomId Atom : Given) {
      Type *Own = Alike.Types[Atom - FirstSymbol];
      Types.push_back(Own->isVoidTy() ? Type::getInt64Ty(Own->getContext())
                                      : Own);
    }
    Kernel &General = kernelFor(Alike.Does, Types, From);
    General.IsShared = true;
    for (const auto &[Special, Values] : Members) {
      if (Special->IsShared)
        continue;
      IRBuilder<> Builder(&defineHelper(*Special->Code));
      Emitter Emit(Builder, SmallVector<Value *>(
                                make_pointer_range(Special->Code->args())));
      SmallVector<Value *> Arguments;
      for (AtomId Atom : Given) {
        const Polynomial &Own = Values[Atom - FirstSymbol];
        Arguments.push_back(Alike.Types[Atom - FirstSymbol]->isVoidTy()
                                ? Emit.polynomial(Own)
                                : Emit.valueOf(Own.terms().front().Atoms[0]));
      }
      Builder.CreateCall(General.Code, Arguments);
      Special->Forwards = true;
    }
  }
}

/// Turns a masked store of leading lanes to a variable into a plain one. A load
/// that follows a masked store waits for the cache, and SROA gives up on one.
static void unmask(Instruction &I) {
  if (!match(&I, m_Intrinsic<Intrinsic::masked_store>()) ||
      !isa<AllocaInst>(getUnderlyingObject(I.getOperand(1))))
    return;
  auto &Store = cast<CallInst>(I);
  auto *Mask =
      dyn_cast<ConstantVector>(Store.getArgOperand(Store.arg_size() - 1));
  auto IsSet = [](Value *Lane) { return match(Lane, m_One()); };
  if (!Mask || !std::is_partitioned(Mask->op_begin(), Mask->op_end(), IsSet))
    return;
  IRBuilder<> Builder(&I);
  Value *Lanes = Builder.CreateShuffleVector(
      I.getOperand(0),
      createSequentialMask(0, count_if(Mask->operands(), IsSet), 0));
  Builder.CreateAlignedStore(Lanes, I.getOperand(1), Align());
  I.eraseFromParent();
}

static uint64_t variableBytes(const Function &F) {
  uint64_t Bytes = 0;
  for (const Instruction &I : instructions(F))
    if (const auto *Variable = dyn_cast<AllocaInst>(&I))
      Bytes += Variable->getAllocationSize(F.getDataLayout())
                   .value_or(TypeSize::getFixed(MaxInlinedBytes + 1));
  return Bytes;
}

void KernelWriter::inlineSmallKernels() {
  MapVector<Function *, uint64_t> Growth;
  // Those that forward come first, so that the others see their final callers.
  for (bool Forwards : {true, false})
    for (Kernel &Each : make_pointee_range(Kernels)) {
      if (Each.Forwards != Forwards || (!Forwards && !Each.isSmall()) ||
          Each.Code->use_empty())
        continue;
      uint64_t Size = Each.Code->getInstructionCount(),
               Bytes = variableBytes(*Each.Code);
      for (User *Use : to_vector(Each.Code->users())) {
        auto &Call = cast<CallBase>(*Use);
        Function &Caller = *Call.getFunction();
        uint64_t &Grown = Growth[&Caller];
        bool Fits =
            Bytes <=
                std::min(MaxInlinedBytes,
                         Bytes ? Environment(Caller, AM).stackBudget() : 0) &&
            (Forwards || Grown + Size <= MaxInlinedInstructions);
        InlineFunctionInfo Info;
        if ((Fits || !Each.From.MayCallKernels) && !Caller.hasOptNone() &&
            InlineFunction(Call, Info).isSuccess())
          Grown += Forwards ? 0 : Size;
      }
      // Otherwise a later inliner would undo the choice.
      Each.Code->addFnAttr(Attribute::NoInline);
      if (Each.Code->use_empty())
        Each.Code->deleteBody();
    }
  for (auto [Caller, Grown] : Growth) {
    if (Grown)
      for (Instruction &I : make_early_inc_range(instructions(*Caller)))
        unmask(I);
    AM.invalidate(*Caller, PreservedAnalyses::none());
  }
}

void KernelWriter::finish() {
  if (Kernels.empty())
    return;
  Module &M = *Kernels.front()->From.Home;
  bool HadHeap = M.getNamedValue("malloc") || M.getNamedValue("free");
  // Splitting and sharing add kernels, each for one statement.
  for (size_t Position : seq(Kernels.size()))
    if (Kernel &Each = *Kernels[Position]; !Each.isOneStatement() &&
                                           !Each.Code->use_empty() &&
                                           !Each.generate(General, AM))
      split(Each);
  share(MaxSpecialSize, 2);
  share(0, MaxSpecialKernels + 1);
  defineKernels();
  if (!HadHeap)
    makeHeapOptional(M);
  inlineSmallKernels();

  for (Kernel &Each : make_pointee_range(Kernels)) {
    AM.clear(*Each.Code, Each.Code->getName());
    if (Each.Code->use_empty())
      Each.Code->eraseFromParent();
    else
      shareBetweenFiles(*Each.Code, Each.Name, Each.From);
  }
  Kernels.clear();
  ByName.clear();
  General.forget();
}
