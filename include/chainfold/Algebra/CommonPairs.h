//===- CommonPairs.h - Parts that sums have in common -----------*- C++ -*-===//

#ifndef CHAINFOLD_ALGEBRA_COMMONPAIRS_H
#define CHAINFOLD_ALGEBRA_COMMONPAIRS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include <vector>

namespace chainfold {

/// A term, numbered from 0, and its sign.
struct SignedTerm {
  unsigned Number;
  bool IsNegated = false;

  SignedTerm operator-() const { return {Number, !IsNegated}; }
  bool operator==(SignedTerm Other) const {
    return Number == Other.Number && IsNegated == Other.IsNegated;
  }
};

/// Terms under one associative and commutative operation, none of them twice.
struct TermSum {
  llvm::SmallVector<SignedTerm, 4> Terms;
  /// What this sum computes is available to the sums that follow it, up to but
  /// not including the one with this index. Such ranges nest.
  unsigned ScopeEnd = 0;
};

/// Two terms that several sums contain, to be joined once, at the first sum.
struct CommonPair {
  /// First is never negated. A sum may contain the negation of both.
  SignedTerm First, Second;
  llvm::SmallVector<unsigned, 4> Sums;
};

/// Repeatedly takes out the pair that saves the most operations; ties go to the
/// lowest numbers. Pair K stands as term \p NumTerms + K in later pairs.
/// The work is quadratic in the size of one sum.
std::vector<CommonPair> findCommonPairs(std::vector<TermSum> Sums,
                                        unsigned NumTerms);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_COMMONPAIRS_H
