//===- KernelForms.h - Programs that one function can serve -----*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_KERNELFORMS_H
#define CHAINFOLD_MATMUL_WRITE_KERNELFORMS_H

#include "chainfold/Matmul/Model/Statement.h"

namespace chainfold {

/// Numbers the indices and symbols in the order of their first mention, and the
/// temporaries last. Returns the old atom of each symbol that needs a value.
std::vector<AtomId> renumber(Program &Does);

/// Makes each buffer start at its first access. Returns by how many bytes each
/// has moved.
std::vector<std::pair<AtomId, Polynomial>> dropOffsets(Program &Does);

/// Gives each extent and stride that is not a constant up to \p MaxKept a
/// symbol of its own, from \p Fresh on. Returns their values.
std::vector<Polynomial> abstractSizes(Statement &S, AtomId Fresh,
                                      Integer MaxKept);

/// The points of the bounding box of \p Ranges.
Polynomial volumeOf(llvm::ArrayRef<Range> Ranges);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_KERNELFORMS_H
