//===- Helpers.h - The plugin's own functions -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_HELPERS_H
#define CHAINFOLD_MATMUL_WRITE_HELPERS_H

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// What a function takes over from those that call it. Callers that agree in
/// this can share it.
struct Heritage {
  Heritage(llvm::Function &Caller, llvm::FunctionAnalysisManager &AM);
  std::string fingerprint() const;

  llvm::Module *Home;
  llvm::AttributeSet Attributes;
  bool IsHosted, MayAllocate, MayCallKernels, MayDispatch;
  /// Whether the callers have found that the CPU has AVX2.
  bool IsCpuTested = false;
};

/// Declares a function that throws nothing and returns.
llvm::Function &declareHelper(const Heritage &From, llvm::Type *Result,
                              llvm::ArrayRef<llvm::Type *> Parameters);
/// Gives \p Helper a body that only returns, and returns that instruction.
llvm::ReturnInst &defineHelper(llvm::Function &Helper);

/// \p Stem and a hash of \p Meaning, which must determine what the function
/// does.
std::string nameOfHelper(llvm::StringRef Stem, const Heritage &From,
                         llvm::ArrayRef<llvm::Type *> Parameters,
                         llvm::StringRef Meaning);
/// Lets the linker keep one of the definitions named \p Name, and export none.
void shareBetweenFiles(llvm::GlobalObject &Defined, const llvm::Twine &Name,
                       const Heritage &From);

/// Lets \p M, in which only kernels call malloc and free, link without them. An
/// allocation then fails.
void makeHeapOptional(llvm::Module &M);

/// The module's function for \p Stem, which \p Fill writes if there is none.
/// Its builder stands before the return.
llvm::Function &sharedHelper(
    llvm::StringRef Stem, const Heritage &From, llvm::Type *Result,
    llvm::ArrayRef<llvm::Type *> Parameters,
    llvm::function_ref<void(llvm::Function &, llvm::IRBuilderBase &)> Fill,
    llvm::StringRef Meaning = "");

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_HELPERS_H
