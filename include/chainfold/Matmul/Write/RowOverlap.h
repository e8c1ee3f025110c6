//===- RowOverlap.h - Whether rows that lie anywhere overlap ----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_ROWOVERLAP_H
#define CHAINFOLD_MATMUL_WRITE_ROWOVERLAP_H

#include "chainfold/Matmul/Write/Helpers.h"

namespace chainfold {

/// Count pointers, Step bytes from each other. The Length bytes that start
/// Offset after each are a row.
struct Rows {
  llvm::Value *Pointers, *Step, *Count, *Offset, *Length;
};

/// Returns an i1 that is true only if the rows of \p Own overlap neither each
/// other nor any in \p Others. It is also false if that would take longer to
/// find out than \p Work multiplications. Adds variables, but no block.
llvm::Value *writeRowTest(const Rows &Own, llvm::ArrayRef<Rows> Others,
                          llvm::Value *Work, const Heritage &From,
                          llvm::IRBuilderBase &Builder);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_ROWOVERLAP_H
