//===- Owned.h - What new code must give back -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_OWNED_H
#define CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_OWNED_H

#include "llvm/IR/IRBuilder.h"

namespace chainfold::eigen {

/// Objects and memory that are released on every way out of a function.
class Owned {
public:
  explicit Owned(llvm::IRBuilderBase &Builder) : Builder(Builder) {}

  void add(llvm::Value *Object, llvm::Function &Release) {
    Alive.emplace_back(Object, &Release);
  }
  /// A call that releases them if it throws.
  llvm::CallBase *call(llvm::Function &Callee,
                       llvm::ArrayRef<llvm::Value *> Arguments);
  void release();

private:
  llvm::IRBuilderBase &Builder;
  llvm::SmallVector<std::pair<llvm::Value *, llvm::Function *>, 2> Alive;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_OWNED_H
