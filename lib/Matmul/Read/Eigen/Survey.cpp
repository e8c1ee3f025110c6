//===- Survey.cpp - What lies below a call of Eigen -----------------------===//

#include "chainfold/Matmul/Read/Eigen/Survey.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

void Findings::merge(const Findings &Other) {
  Flags &= Other.Flags;
  HasArithmetic |= Other.HasArithmetic;
  Delegates |= Other.Delegates;
  ForbidsHeap |= Other.ForbidsHeap;
  if (!Foreign)
    Foreign = Other.Foreign;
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
  // The wrappers of a target's intrinsics.
  return F.hasLocalLinkage() && F.hasFnAttribute(Attribute::AlwaysInline) &&
         Name.contains("_mm");
}

/// Whether \p F is in one of the templates that users specialise to change how
/// a product is computed. Eigen's own only choose whom to call.
static bool isCustomisable(const Function &F, StringRef Name) {
  if (!Name.consume_front("8internal"))
    return false;
  // The functors within it are another matter.
  if (Name.starts_with("20generic_product_implI"))
    return !Name.contains("clI");
  if (!Name.starts_with("10AssignmentI") || !Name.contains("7ProductI"))
    return false;
  FunctionName Parts(F);
  TypeName Class(Parts.Scope);
  return Class.Arguments.size() > 1 &&
         (Class[1].is("Product", 3) || Class[1].is("CwiseBinaryOp", 3));
}

static bool isInEigensSources(const DISubprogram &Source) {
  std::string Path = sys::path::convert_to_slash(
      (Source.getDirectory() + "/" + Source.getFilename()).str());
  return StringRef(Path).contains("Eigen/src/");
}

/// A specialisation has the name of the template, so only its form tells.
static bool isSpecialised(const Function &F, StringRef Name) {
  if (!F.isDiscardableIfUnused() && !F.hasWeakODRLinkage())
    return true;
  if (const DISubprogram *Source = F.getSubprogram();
      Source && !isInEigensSources(*Source))
    return true;
  if (!isCustomisable(F, Name))
    return false;
  bool Forwards = false;
  for (const Instruction &I : instructions(F)) {
    const auto *Call = dyn_cast<CallBase>(&I);
    const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
    StringRef Called = Callee ? nameInEigen(*Callee) : "";
    // Users write A(i, j) and x[i]. Eigen writes coeff().
    if (Called.starts_with("15DenseCoeffsBaseI") &&
        (Called.contains("EEclE") || Called.contains("EEixE")))
      return true;
    Forwards |= Called.starts_with("8internal") || Called.contains("3sumEv");
  }
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> BackEdges;
  FindFunctionBackedges(F, BackEdges);
  return !Forwards || !BackEdges.empty();
}

const Survey::Visit &Survey::visit(Function &F) {
  auto [Entry, IsNew] = Visits.try_emplace(&F);
  Visit &Result = Entry->second;
  if (!IsNew)
    return Result;
  StringRef Name = nameInEigen(F);
  Result.Own.Delegates = isBackEnd(F);
  if (Name.empty() ? !Result.Own.Delegates && !isStandard(F)
                   : F.isDeclaration() || isSpecialised(F, Name)) {
    Result.Own.Foreign = &F;
    return Result;
  }
  if (Name.contains("check_that_malloc_is_allowed")) {
    Result.Own.ForbidsHeap = F.getInstructionCount() > 1;
    return Result;
  }
  // It calls what reports a failed assertion.
  if (Name.contains("__assert_handler"))
    return Result;
  for (BasicBlock &Block : F) {
    if (isa<UnreachableInst>(Block.getTerminator()))
      continue;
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
