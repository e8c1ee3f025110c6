//===- KernelWriter.h - Statements as calls of kernels ----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H
#define CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H

#include "chainfold/Matmul/Model/Description.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Writes statements as calls of shared functions. One writer serves a module.
///
/// Symbols holds the value of each symbol, from FirstSymbol on. Constant sizes
/// have been substituted; a constant scalar may still be a Symbol node.
class KernelWriter {
public:
  explicit KernelWriter(llvm::FunctionAnalysisManager &AM) : AM(AM) {}

  /// For which sizes a kernel for \p S, with the cost of its call and its
  /// tests, beats the loops that LLVM would make of it in \p Caller. Nothing if
  /// for none. The conditions are polynomials, and cheap.
  std::optional<Conditions> whenFaster(const Statement &S,
                                       llvm::Function &Caller) const;

  /// Writes any program, where its implied conditions hold, and leaves
  /// \p Builder after it. Its temporaries have constant sizes and fit the
  /// caller's stack budget. Adds no block to the caller.
  void write(const Program &Does, llvm::ArrayRef<llvm::Value *> Symbols,
             llvm::IRBuilderBase &Builder);

  /// Returns an i1 for the conditions that need loops: the scans, the distinct
  /// rows, and the separations with an array of rows. Adds no block to the
  /// caller. The other conditions hold.
  llvm::Value *writeScans(const Conditions &Tests,
                          llvm::ArrayRef<llvm::Value *> Symbols,
                          llvm::IRBuilderBase &Builder);

  /// Inlines the kernels that do less work than a call is worth, and deletes
  /// those that are unused. Invalidates the analyses of what it changes.
  void finish();

private:
  llvm::FunctionAnalysisManager &AM;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H
