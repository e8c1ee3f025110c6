//===- Printer.h - Statements in index notation -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MODEL_PRINTER_H
#define CHAINFOLD_MATMUL_MODEL_PRINTER_H

#include "chainfold/Matmul/Model/Description.h"

namespace chainfold {

/// Names a symbol. An empty name stands for a generated one.
using SymbolNamer = llvm::function_ref<std::string(AtomId)>;

/// Such as "C[i,j] += A[i,k] * B[k,j]". An index that is only on the right is
/// summed over. With \p ShowRanges, " for i < m, j < n, k < p" follows.
std::string print(const Statement &S, SymbolNamer NameOf = nullptr,
                  bool ShowRanges = false);

/// A text that is equal for two programs only if they are.
std::string fingerprint(const Program &Does);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MODEL_PRINTER_H
