//===- Rearrangement.h - Copies into a new array ----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_FORTRAN_REARRANGEMENT_H
#define CHAINFOLD_MATMUL_READ_FORTRAN_REARRANGEMENT_H

#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// What RESHAPE and SPREAD do: fill a dense array with the elements of another,
/// taken in their order.
struct Rearrangement {
  struct Dimension {
    llvm::Value *Extent, *ByteStride;
    /// A guess, which is tested.
    bool GoesBackward;
  };

  ElementType Type;
  llvm::Value *Source = nullptr, *Result = nullptr;
  llvm::SmallVector<Dimension> SourceShape = {};
  bool IsSourceDense = false;
  llvm::SmallVector<llvm::Value *> Extents = {};
  /// The dimensions of the result along which the source advances, fastest
  /// first. Along any other it is repeated.
  llvm::SmallVector<unsigned> Order = {};
  /// Whether those have the extents of the source's dimensions.
  bool KeepsShape = false;
  /// Whether that is likelier than a dense source, as it is for a section.
  bool MayKeepShape = false;
};

/// Writes \p Copy as a described call.
void writeRearrangement(const Rearrangement &Copy, llvm::IRBuilderBase &Builder,
                        llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_FORTRAN_REARRANGEMENT_H
