//===- CallWriter.h - Products as library calls -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_CALLWRITER_H
#define CHAINFOLD_MATMUL_WRITE_CALLWRITER_H

#include "chainfold/Matmul/Analysis/RoutineCalls.h"
#include "chainfold/Matmul/Analysis/Symbols.h"
#include "chainfold/Matmul/Kernels/Emitter.h"

namespace chainfold {

/// Writes the products of one chain for the routines that its steps call. A
/// routine of BLAS stands for its whole interface, and a declared function for
/// itself alone.
class CallWriter {
public:
  CallWriter(llvm::ArrayRef<const BoundStep *> Steps, const RoutineCalls &Calls,
             bool MayUseKernels);

  struct Callable {
    Routine Of;
    llvm::CallBase *Model;
    /// Empty if it is the model's own callee.
    std::string Name;
  };
  /// One way of passing a product to a routine.
  struct Binding {
    const Callable *To = nullptr;
    /// Sizes, and options as CBLAS codes.
    std::array<Polynomial, RoleCount> Numbers;
    /// The first elements of A, B and C.
    std::array<Access, 3> Starts;
    /// The statement is Beta * Output + Alpha * Sum, after Before.
    Expr Alpha, Beta, Sum;
    /// What must be written before the call.
    std::optional<Statement> Before;
    /// The routine accepts the call where these hold.
    Conditions Holds;
  };

  bool empty() const { return Callables.empty(); }
  bool isStandard() const { return IsStandard; }
  /// \p S is a kernel and not a library call where this is not negative.
  Polynomial smallnessOf(const Statement &S) const;
  /// Whether it may be a call.
  bool needsCall(const Statement &S) const {
    return smallnessOf(S).asConstant().value_or(-1) < 0 && bind(S);
  }
  /// For code that runs only where the sizes have been found small.
  void assumeSmall() { IsSmall = true; }
  /// The pointers that a declared function is passed beside its operands.
  llvm::ArrayRef<llvm::Value *> handles() const { return Handles; }
  std::optional<Binding> bind(const Statement &S) const;
  /// Leaves Before to the caller.
  llvm::CallInst &write(const Binding &Bound, Emitter &Emit) const;

private:
  llvm::SmallVector<Callable, 3> Callables;
  llvm::SmallVector<llvm::Value *, 0> Handles;
  bool IsStandard = true, MayUseKernels, IsSmall = false;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_CALLWRITER_H
