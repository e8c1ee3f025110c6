//===- ConstantZeros.h - Chains whose operands are mostly zero --*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_CONSTANTZEROS_H
#define CHAINFOLD_MATMUL_CONSTANTZEROS_H

#include "chainfold/Matmul/Link/Chains.h"
#include "chainfold/Matmul/Plan/Unrolling.h"

namespace chainfold {

/// \p Of as straight-line code, if it is small and the code shows that most of
/// its terms are zero: by a constant table, or by how it fills a local
/// variable.
std::optional<Unrolled> dropConstantZeros(const Chain &Of,
                                          Surroundings &Around);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_CONSTANTZEROS_H
