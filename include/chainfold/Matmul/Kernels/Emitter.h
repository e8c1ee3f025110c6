//===- Emitter.h - The parts of a statement as IR ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_KERNELS_EMITTER_H
#define CHAINFOLD_MATMUL_KERNELS_EMITTER_H

#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// A complex number is a struct of its two parts.
llvm::Type *typeOf(ElementType Type, llvm::LLVMContext &Context);
llvm::FastMathFlags flagsOf(Permission Permits);

/// Writes polynomials, addresses, expressions and plain loops at the position
/// of a builder.
class Emitter {
public:
  /// \p Symbols holds the value of each symbol, from FirstSymbol on.
  Emitter(llvm::IRBuilderBase &Builder, llvm::ArrayRef<llvm::Value *> Symbols);

  /// Gives an index its i64, or a temporary its pointer.
  void bind(AtomId Atom, llvm::Value *V) { Atoms[Atom] = V; }
  llvm::Value *valueOf(AtomId Atom) const { return Atoms.lookup(Atom); }

  /// An i64, which wraps. Narrower symbols are sign-extended.
  llvm::Value *polynomial(const Polynomial &P);
  llvm::Value *address(const Access &Place);
  /// One element. Only sums and choices add blocks; they need the builder to
  /// stand before an instruction.
  llvm::Value *element(const Expr &Value);
  /// A node that only combines its operands, which may be vectors, or structs
  /// of two vectors. Uses the builder's fast-math flags.
  llvm::Value *operation(const Expr &Node,
                         llvm::ArrayRef<llvm::Value *> Operands);

  /// Calls \p Body inside loops over \p Ranges, with their indices bound.
  void loops(llvm::ArrayRef<Range> Ranges, llvm::function_ref<void()> Body);
  /// Calls \p Body in a loop for Begin, Begin + Step, ... below End. Returns
  /// the branch that closes it.
  llvm::Instruction &steps(llvm::Value *Begin, llvm::Value *End, int64_t Step,
                           llvm::function_ref<void(llvm::Value *)> Body);
  /// The same, with each step as long as \p Body returns.
  llvm::Instruction &
  strides(llvm::Value *Begin, llvm::Value *End,
          llvm::function_ref<llvm::Value *(llvm::Value *)> Body);
  /// Calls both bodies, each in its branch, or only one if \p Test is constant.
  void branch(llvm::Value *Test, llvm::function_ref<void()> Then,
              llvm::function_ref<void()> Else);
  /// The statement as plain loops, for LLVM to optimise.
  void statement(const Statement &S);

  llvm::IRBuilderBase &Builder;

private:
  llvm::Value *sum(const Expr &Node, llvm::ArrayRef<Range> Ranges,
                   llvm::Value *Start);
  llvm::Value *loop(const Range &Over, llvm::Value *Start,
                    llvm::function_ref<llvm::Value *(llvm::Value *)> Body);
  llvm::Value *choice(const Expr &Node);

  llvm::SmallDenseMap<AtomId, llvm::Value *, 16> Atoms;
  llvm::Value *Partial = nullptr;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_EMITTER_H
