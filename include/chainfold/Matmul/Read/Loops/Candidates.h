//===- Candidates.h - Which nests are worth reading -------------*- C++ -*-===//
//
// Outlining hides a nest from LLVM, and reading takes time. So cheap signs come
// first, and a reading counts only if something can be gained from it.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_CANDIDATES_H
#define CHAINFOLD_MATMUL_READ_LOOPS_CANDIDATES_H

#include "chainfold/Matmul/Read/Loops/ReadNest.h"

namespace chainfold {

/// Whether \p I multiplies two variables for a sum.
bool isMultiplyAdd(const llvm::Instruction &I);
/// Whether both factors of the multiplication \p I come from memory.
bool multipliesElements(const llvm::Instruction &I);
/// Whether \p Pointer may move with a loop, unlike that of a variable or
/// member.
bool mayBeElementAddress(const llvm::Value *Pointer);
/// Whether \p I stores a number that comes from memory with little change.
bool mayMoveElement(const llvm::Instruction &I);
bool isLongCopy(const llvm::Instruction &I);

/// What one look at each instruction shows. This is all that most code costs.
struct Signs {
  bool MultipliesAndAdds = false;
  /// Whether a loop may move elements, and whether to or from a temporary.
  bool MovesElements = false, MayStage = false;
  /// Whether it may have a product or a permutation.
  bool MayHaveNest = false;
};
Signs findSigns(const llvm::Function &F);

/// The most levels of loops in \p L, itself included.
unsigned heightOf(const llvm::Loop &L);

enum class Gain : uint8_t {
  /// LLVM does as well.
  None,
  /// A small product, which gains only in a chain.
  InChain,
  /// It may merge with what comes before or after it.
  ByLinking,
  /// A kernel is faster.
  Permutation,
  Product,
};
Gain gainOf(const Description &Does);

/// Whether the statements read memory more often than their nest does, with no
/// product of matrices to make up for it.
bool takesManyPasses(const Description &Does);

/// The variable, allocation or argument through which \p Pointer is reached.
const llvm::Value *ownerOf(const llvm::Value *Pointer);
/// Those of the pointers that \p I takes or returns.
llvm::SmallVector<const llvm::Value *, 8> ownersOf(const llvm::Instruction &I);
/// Whether \p Owner may be a temporary of its function.
bool mayBeTemporary(const llvm::Value *Owner);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_CANDIDATES_H
