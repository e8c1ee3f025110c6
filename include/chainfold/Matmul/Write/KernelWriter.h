//===- KernelWriter.h - Statements as calls of kernels ----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H
#define CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H

#include "chainfold/Matmul/Write/Kernel.h"
#include <map>

namespace chainfold {

/// Writes statements as calls of shared functions. One writer serves a module.
///
/// Symbols holds the value of each symbol, from FirstSymbol on. Constant sizes
/// have been substituted; a constant scalar may still be a Symbol node.
class KernelWriter {
public:
  explicit KernelWriter(llvm::FunctionAnalysisManager &AM)
      : AM(AM), General(AM) {}

  /// For which sizes a kernel for \p S, with the cost of its call and its
  /// tests, beats the loops that LLVM would make of it in \p Caller. Nothing if
  /// for none. The conditions are polynomials, and cheap.
  std::optional<Conditions> whenFaster(const Statement &S,
                                       llvm::Function &Caller) const;

  /// Returns an i1 for whether the CPU is new enough, if the kernels for \p
  /// Does are much smaller without a version for old ones, and else null. Adds
  /// no block to the caller.
  llvm::Value *writeCpuTest(const Program &Does, llvm::IRBuilderBase &Builder);
  /// Says whether what is written from now on runs only where that test holds.
  void setCpuTested(bool Is) { IsCpuTested = Is; }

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

  /// Defines the kernels, which are only declared until then. Inlines those
  /// that do less work than a call is worth, and deletes those that are unused.
  /// Invalidates the analyses of what it changes.
  void finish();

private:
  void write(Program Does, llvm::ArrayRef<llvm::Value *> Symbols,
             const Heritage &From, llvm::IRBuilderBase &Builder);
  Kernel &kernelFor(Program Does, llvm::ArrayRef<llvm::Type *> Types,
                    const Heritage &From);
  void split(Kernel &Whole);
  bool generalize(Kernel &Each);
  void defineKernels();
  void share(Integer MaxKept, size_t MinMembers);
  void inlineSmallKernels();

  llvm::FunctionAnalysisManager &AM;
  GeneralWriter General;
  bool IsCpuTested = false;
  std::vector<std::unique_ptr<Kernel>> Kernels;
  std::map<std::string, Kernel *> ByName;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H
