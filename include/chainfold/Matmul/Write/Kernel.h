//===- Kernel.h - The function for one program ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_KERNEL_H
#define CHAINFOLD_MATMUL_WRITE_KERNEL_H

#include "chainfold/Matmul/Write/GeneralWriter.h"

namespace chainfold {

/// A function whose parameters are the symbols of a program, in order.
struct Kernel {
  /// Declares the function.
  Kernel(Program Does, llvm::ArrayRef<llvm::Type *> Types, const Heritage &From,
         std::string Name);

  /// Whether it does less work than a call is worth.
  bool isSmall() const;
  bool isOneStatement() const {
    return Does.Statements.size() == 1 && Does.Temporaries.empty();
  }
  /// The program as the general product, if it has that form and would gain
  /// little by code of its own.
  std::optional<GeneralProduct>
  readGeneral(llvm::FunctionAnalysisManager &AM) const;
  /// Defines the function, with a version for each kind of CPU if that pays.
  /// Returns false if it has to be split into its statements.
  bool generate(GeneralWriter &General, llvm::FunctionAnalysisManager &AM);

  Program Does;
  Heritage From;
  std::string Name;
  llvm::Function *Code;
  /// In multiplications, or their like. Unbounded if it is not constant.
  Integer Work = 0;
  /// Whether other kernels have been replaced by calls of this one.
  bool IsShared = false;
  /// Whether the module's kernels have used up their budget, so that this one
  /// has fewer versions and paths.
  bool IsFrugal = false;
  /// Of all its versions, once it is defined.
  uint64_t Instructions = 0;
  /// Whether it only calls others.
  bool Forwards = false;

private:
  Program exactly(const KernelTarget &Own) const;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_KERNEL_H
