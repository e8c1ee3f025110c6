//===- Products.cpp - Kernels for statements with sums --------------------===//

#include "chainfold/Matmul/Kernels/Products.h"

using namespace chainfold;

std::optional<Conditions> chainfold::whenProductPays(const Statement &S,
                                                     const KernelTarget &) {
  return S.Value.contains(Op::Sum) ? std::optional(Conditions()) : std::nullopt;
}
bool chainfold::writeProduct(const Statement &, const KernelTarget &,
                             Emitter &) {
  return false;
}
bool chainfold::writeFusedProducts(const Program &, const KernelTarget &,
                                   Emitter &) {
  return false;
}
