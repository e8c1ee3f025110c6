//===- Routines.h - What takes the place of Eigen's routines ----*- C++ -*-===//
//
// Eigen's code for a product is larger than its kernels, and dies only if no
// input needs it. Two functions cover them all:
//
//   compute(symbols)   a described call, with plain loops for empty operands
//   detour(symbols)    T = target; compute into T; resize; target = T
//
// All sites with one description share them.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_ROUTINES_H
#define CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_ROUTINES_H

#include "chainfold/Matmul/Read/Eigen/Replace/Translator.h"
#include "chainfold/Support/Environment.h"
#include <map>

namespace chainfold::eigen {

/// An internal function with one empty block, for a part of \p Site's work.
llvm::Function &createHelper(llvm::CallBase &Site, const Environment &Around,
                             llvm::ArrayRef<llvm::Type *> Parameters);
bool isHelper(const llvm::Function &F);

class Routines {
public:
  explicit Routines(llvm::Module &M);

  /// Whether kernels are sure to get the memory that \p Whole needs.
  bool canCompute(const Translation &Whole, const Environment &Around) const;
  bool canDetour(const Site &Last, const Environment &Around) const;

  /// What the two functions take: the symbols that the statements mention.
  static llvm::SmallVector<llvm::Value *> argumentsOf(const Translation &Whole);
  /// For a target of the right size that is apart from the operands.
  llvm::Function &compute(const Translation &Whole, const Site &Last,
                          const Environment &Around);
  /// For any target. If that may be resized, its object is a last argument.
  llvm::Function &detour(const Translation &Whole, const Site &Last,
                         const Environment &Around);

private:
  /// \p Kind is null for compute, and else stands for the type of the target.
  llvm::Function *&cached(const Translation &Whole, const Site &Last,
                          const Environment &Around, const void *Kind);
  llvm::Function &writeLoops(const Translation &Whole, const Site &Last,
                             const Environment &Around);

  /// Whether the target's exceptions let a function that may throw have any.
  bool GetsKernels = false;
  /// Eigen's own, which throws if there is no memory.
  llvm::Function *Allocate = nullptr, *Free = nullptr;
  std::map<std::tuple<std::string, const void *>, llvm::Function *> Known;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_ROUTINES_H
