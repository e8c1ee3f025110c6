//===- SmallChains.h - Calls that feed one another --------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_SMALL_SMALLCHAINS_H
#define CHAINFOLD_MATMUL_READ_SMALL_SMALLCHAINS_H

#include "chainfold/Matmul/Read/Small/SmallProduct.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Module.h"
#include <map>

namespace chainfold {

/// Finds the calls of small products that form chains.
class SmallChains {
public:
  /// How many helpers deep a product is followed to its consumer.
  static constexpr unsigned MaxHelperDepth = 3;

  /// Calls whose results flow into one another, also across helpers.
  using Chain = llvm::SmallVector<llvm::CallBase *, 4>;

  /// Arithmetic without reassoc is looked at only if \p EvenStrict is set.
  SmallChains(llvm::Module &M, bool EvenStrict);

  std::vector<Chain> chains();
  const SmallProduct &productOf(const llvm::CallBase &Call) {
    return *summarise(*Call.getCalledFunction()).Product;
  }

private:
  struct Summary {
    std::optional<SmallProduct> Product;
    /// A copy constructor or the like: it only moves data.
    bool OnlyMoves = false;
  };
  /// The product that a function hands to its caller, and in which argument.
  struct Yield {
    unsigned Call;
    std::optional<unsigned> Argument;
  };
  /// The number of the call that last gave its result to a value or variable.
  using Sources = llvm::DenseMap<const llvm::Value *, unsigned>;

  const Summary &summarise(llvm::Function &F);
  void link(llvm::Function &F);
  void visitCall(llvm::CallBase &Call, Sources &From);

  llvm::SetVector<llvm::Function *> Multiplying;
  std::map<const llvm::Function *, Summary> Summaries;
  llvm::DenseMap<const llvm::Function *, Yield> Yields;
  /// The number of a call that takes this parameter as a factor.
  llvm::DenseMap<const llvm::Value *, unsigned> Takers;
  llvm::MapVector<llvm::CallBase *, unsigned> Calls;
  llvm::IntEqClasses Classes;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_SMALL_SMALLCHAINS_H
