//===- Cost.h - What statements cost ----------------------------*- C++ -*-===//
//
// A cost is a polynomial in the sizes. It is evaluated now where they are known
// and emitted where they are not.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_PLAN_COST_H
#define CHAINFOLD_MATMUL_PLAN_COST_H

#include "chainfold/Algebra/ProductCosts.h"
#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/ADT/DenseMap.h"
#include <cmath>

namespace chainfold {

/// The cost of one multiplication. A triangle takes half of it.
constexpr Integer CostUnit = 4;

/// In multiplications. With the defaults an m x k by k x n product costs about
/// (m + 4)(k + 4)(n + 4).
struct CostWeights {
  /// Of each element that a statement reads or writes.
  unsigned Element = 4;
  unsigned Statement = 64;
  /// What a triangle's rows are longer for being cut into tiles.
  unsigned Tile = 16;
  /// If set, tensors are matrices of constant sizes that are held as values,
  /// and this knows the cycles of their operations.
  const ProductCosts *Matrices = nullptr;

  static CostWeights multiplications() { return {0, 0, 0}; }
};

/// How many times the body of \p Ranges runs, times CostUnit. With \p Only, how
/// many values those indices take.
Polynomial countOf(llvm::ArrayRef<Range> Ranges,
                   IndexSet Only = IndexSet().set(), unsigned Tile = 0);
/// How many times the innermost loop of \p S runs its body, times CostUnit.
Polynomial iterationsOf(const Statement &S);
Polynomial costOf(const Statement &S, CostWeights Weights);
Polynomial costOf(llvm::ArrayRef<Statement> Statements, CostWeights Weights);

/// Whether \p Gain is not negative for any positive sizes.
bool isCertain(const Polynomial &Gain);

/// A guess of the sizes.
struct Sample {
  llvm::SmallDenseMap<AtomId, double, 8> Sizes;
  /// Of any other symbol.
  double Default = 128;

  double operator()(const Polynomial &P) const;
  /// At least one.
  double extentOf(AtomId Index, llvm::ArrayRef<Range> Ranges) const;
};

/// Of work on each element of a tensor. In memory it joins a product for free.
double costOfLanes(LaneWork Kind, llvm::ArrayRef<Range> Ranges,
                   const Sample &Sizes, CostWeights Weights);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_COST_H
