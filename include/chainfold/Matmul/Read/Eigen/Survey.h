//===- Survey.h - What lies below a call of Eigen ---------------*- C++ -*-===//
//
// A type says what an expression means only if the code behind it is Eigen's.
// That code also carries the user's fast-math flags and choice of back end.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_SURVEY_H
#define CHAINFOLD_MATMUL_READ_EIGEN_SURVEY_H

#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/PassManager.h"

namespace chainfold::eigen {

/// Of a function and all that it may call, apart from failing assertions.
struct Findings {
  /// What all floating-point multiplications and additions have.
  llvm::FastMathFlags Flags = llvm::FastMathFlags::getFast();
  bool HasArithmetic = false;
  /// It may hand large products to a BLAS or to other threads.
  bool Delegates = false;
  /// It has assertions, or a sanitizer's checks that end the program.
  bool Asserts = false;
  /// An allocation may fail an assertion.
  bool ForbidsHeap = false;
  /// A function of the user's, or one that the user has specialised.
  const llvm::Function *Foreign = nullptr;

  void merge(const Findings &Other);
  Permission permission() const;
};

/// Those from which it may return. The others report failures, or clean up.
llvm::SmallPtrSet<llvm::BasicBlock *, 8> findReturningBlocks(llvm::Function &F);

class Survey {
public:
  Findings of(llvm::Function &F);
  /// \p F and all that it may call, as far as that is Eigen's.
  llvm::SmallSetVector<llvm::Function *, 32> reachedFrom(llvm::Function &F);

private:
  struct Visit {
    Findings Own;
    llvm::SmallVector<llvm::Function *, 4> Callees;
  };
  const Visit &visit(llvm::Function &F);

  llvm::DenseMap<const llvm::Function *, Visit> Visits;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_SURVEY_H
