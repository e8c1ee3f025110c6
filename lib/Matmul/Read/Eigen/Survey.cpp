//===- Survey.cpp - What lies below a call of Eigen -----------------------===//

#include "chainfold/Matmul/Read/Eigen/Survey.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

void Findings::merge(const Findings &Other) {
  Flags &= Other.Flags;
  HasArithmetic |= Other.HasArithmetic;
  Delegates |= Other.Delegates;
  Asserts |= Other.Asserts;
  ForbidsHeap |= Other.ForbidsHeap;
  if (!Foreign)
    Foreign = Other.Foreign;
}

SmallPtrSet<BasicBlock *, 8> eigen::findReturningBlocks(Function &F) {
  SmallPtrSet<BasicBlock *, 8> Returning;
  for (BasicBlock &Block : F)
    if (isa<ReturnInst>(Block.getTerminator()))
      for (BasicBlock *Before : inverse_depth_first(&Block))
        Returning.insert(Before);
  return Returning;
}

Permission Findings::permission() const {
  if (!HasArithmetic)
    return {};
  return {Flags.allowReassoc(), Flags.allowContract(), Flags.noSignedZeros(),
          Flags.noNaNs() && Flags.noInfs()};
}

static bool isProductArithmetic(const Instruction &I) {
  if (const auto *Call = dyn_cast<IntrinsicInst>(&I))
    return Call->getIntrinsicID() == Intrinsic::fmuladd;
  return is_contained({Instruction::FMul, Instruction::FAdd, Instruction::FSub},
                      I.getOpcode());
}

static bool startsWithAny(StringRef Name, ArrayRef<StringLiteral> Prefixes) {
  return any_of(Prefixes,
                [&](StringRef Prefix) { return Name.starts_with(Prefix); });
}

/// Fortran's BLAS and LAPACK, their C interfaces, and OpenMP.
static bool isBackEnd(const Function &F) {
  StringRef Name = F.getName();
  return F.isDeclaration() &&
         ((Name.ends_with("_") && StringRef("sdcz").contains(Name.front())) ||
          startsWithAny(Name, {"cblas_", "LAPACKE_", "__kmpc_", "omp_"}));
}

/// Whether \p F belongs to the language or its library, and changes nothing
/// that outlives an assignment.
static bool isStandard(const Function &F) {
  StringRef Name = F.getName();
  if (F.isIntrinsic() ||
      startsWithAny(Name, {"_Zn", "_Zd", "__cxa_", "__clang_", "__mul", "__div",
                           "_ZSt", "_ZNSt", "_ZNKSt", "_ZN9__gnu_cxx"}))
    return true;
  if (F.isDeclaration())
    return F.doesNotAccessMemory() ||
           (F.onlyWritesMemory() && F.getReturnType()->isFloatingPointTy()) ||
           is_contained<StringRef>({"malloc", "realloc", "free", "memcpy",
                                    "memmove", "memset", "cabs", "cabsf"},
                                   Name);
  // The wrappers of the intrinsics of x86 and of NEON.
  return F.hasLocalLinkage() && F.hasFnAttribute(Attribute::AlwaysInline) &&
         (Name.contains("_mm") || (Name.consume_front("_ZL") &&
                                   Name.ltrim("0123456789").starts_with("v")));
}

static bool isInEigensSources(const DISubprogram &Source) {
  std::string Path = sys::path::convert_to_slash(
      (Source.getDirectory() + "/" + Source.getFilename()).str());
  return StringRef(Path).contains("Eigen/src/");
}

/// The specialisations that show without running them.
static bool isSpecialised(const Function &F) {
  const DISubprogram *Source = F.getSubprogram();
  return (!F.isDiscardableIfUnused() && !F.hasWeakODRLinkage()) ||
         (Source && !isInEigensSources(*Source));
}

const Survey::Visit &Survey::visit(Function &F) {
  auto [Entry, IsNew] = Visits.try_emplace(&F);
  Visit &Result = Entry->second;
  if (!IsNew)
    return Result;
  StringRef Name = nameInEigen(F);
  Result.Own.Delegates = isBackEnd(F);
  if (Name.empty() ? !Result.Own.Delegates && !isStandard(F)
                   : F.isDeclaration() || isSpecialised(F)) {
    Result.Own.Foreign = &F;
    return Result;
  }
  if (Name.contains("check_that_malloc_is_allowed")) {
    Result.Own.ForbidsHeap = F.getInstructionCount() > 1;
    return Result;
  }
  // It calls what reports a failed assertion.
  Result.Own.Asserts = Name.contains("__assert_handler");
  if (Result.Own.Asserts || Name.contains("throw_std_bad_alloc"))
    return Result;
  auto Returning = findReturningBlocks(F);
  for (BasicBlock &Block : F) {
    if (!Returning.contains(&Block))
      continue;
    Result.Own.Asserts |=
        !Name.empty() && any_of(successors(&Block), [&](BasicBlock *Next) {
          return !Next->isEHPad() && !Returning.contains(Next);
        });
    for (Instruction &I : Block) {
      if (isProductArithmetic(I)) {
        Result.Own.Flags &= I.getFastMathFlags();
        Result.Own.HasArithmetic = true;
      }
      auto *Call = dyn_cast<CallBase>(&I);
      if (!Call || Call->doesNotReturn() || Call->isInlineAsm())
        continue;
      if (Function *Callee = Call->getCalledFunction())
        Result.Callees.push_back(Callee);
      // Eigen passes these two its own minimum or maximum.
      else if (!startsWithAny(Name, {"8internal12pminmax_impl",
                                     "8internal13predux_helper"}))
        Result.Own.Foreign = &F;
    }
  }
  return Result;
}

SmallSetVector<Function *, 32> Survey::reachedFrom(Function &F) {
  SmallSetVector<Function *, 32> Reached;
  Reached.insert(&F);
  for (size_t Next = 0; Next < Reached.size(); ++Next)
    for (Function *Callee : visit(*Reached[Next]).Callees)
      Reached.insert(Callee);
  return Reached;
}

Findings Survey::of(Function &F) {
  Findings All;
  for (Function *Each : reachedFrom(F))
    All.merge(visit(*Each).Own);
  return All;
}
