//===- Payoff.h - Whether a rewrite is worth it -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_PAYOFF_H
#define CHAINFOLD_MATMUL_PAYOFF_H

#include "chainfold/Matmul/Write/Rewrite.h"

namespace chainfold {

/// In multiplications. What costs less does not repay its tests.
constexpr Integer MinTestedCost = 640;

/// Weighs new code for the steps of one function against the written code.
class Payoff {
public:
  Payoff(Surroundings &Around, KernelWriter &Kernels, CostWeights Weights)
      : Around(Around), Kernels(Kernels), Weights(Weights) {}

  /// Of the steps of \p Of, if each ran alone.
  Polynomial writtenCost(const Chain &Of);
  /// The plans that are cheaper, and that \p Writer can serve.
  std::vector<Plan> plan(const Chain &Of, const CallWriter &Writer);
  /// Sets for which sizes \p New runs one of \p Plans, or code without constant
  /// zeros in their place. Returns false if for none.
  bool weigh(Rewrite &New, std::vector<Plan> &Plans);

  /// For which sizes a kernel gains on the heaviest statement on which one can.
  std::optional<Conditions>
  whenKernelsPay(llvm::ArrayRef<Statement> Statements);
  /// The same for one version of \p Step alone.
  std::optional<Conditions> whenKernelsPay(const BoundStep &Step,
                                           const Program &Does,
                                           const CallWriter *Library);

  /// Whether sizes that deserve a kernel may still run the steps of \p New.
  bool mayFallBack(const Rewrite &New) const;
  /// Whether some steps may run without the others, as in
  /// "if (!add) clear(C); C += A*B; if (scale) C *= a".
  bool hasOptionalStep(const Rewrite &New) const;

private:
  Surroundings &Around;
  KernelWriter &Kernels;
  CostWeights Weights;
  size_t UnrolledTerms = 0;
};

/// Whether \p Step is a short nest, which is copied in line for tiny sizes.
bool hasScalarCopy(const BoundStep &Step);
/// That copy runs where this is negative, if the sizes are not constants.
std::optional<Polynomial> whenNotTiny(const BoundStep &Step);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PAYOFF_H
