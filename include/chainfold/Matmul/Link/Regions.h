//===- Regions.h - How two regions of one buffer lie ------------*- C++ -*-===//
//
// Each answer holds under conditions on the sizes, and is given only if those
// are plausible.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LINK_REGIONS_H
#define CHAINFOLD_MATMUL_LINK_REGIONS_H

#include "chainfold/Matmul/Model/Graph.h"

namespace chainfold {

/// They share no byte.
std::optional<Conditions> whenApart(const Region &A, const Region &B);

/// The values of \p Whole's indices at which it has each element of \p Part.
struct Subscripts {
  llvm::SmallVector<Polynomial, 4> Values;
  Conditions Holds;
};
std::optional<Subscripts> locate(const Region &Part, const Region &Whole);

/// Every byte of \p Part is one of \p Whole.
std::optional<Conditions> whenCovered(const Region &Part, const Region &Whole);

/// Splits or retypes the indices of \p Reader so that \p Read, one of its
/// reads, can be located in \p Whole: a flat index becomes its digits. Every
/// result keeps its bits. Returns whether it changed anything.
bool reshape(Statement &Reader, const Region &Read, const Region &Whole,
             Conditions &Holds);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_REGIONS_H
