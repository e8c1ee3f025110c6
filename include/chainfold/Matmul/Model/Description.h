//===- Description.h - What a call does, and when ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MODEL_DESCRIPTION_H
#define CHAINFOLD_MATMUL_MODEL_DESCRIPTION_H

#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/ADT/StringRef.h"

namespace chainfold {

/// Value is not zero for any indices within Ranges. Without ranges this tests a
/// flag or a scalar; with them it scans memory.
struct Scan {
  RangeList Ranges;
  Expr Value;
};

/// Two regions that share no byte.
struct Separation {
  Region First, Second;
  /// Whether they may also be the same elements at the same indices.
  bool MayCoincide = false;
};

/// All of these hold. Polynomials mention no index and are exact: they do not
/// wrap.
struct Conditions {
  std::vector<Polynomial> NotNegative, Zero;
  std::vector<Scan> NotZero;
  std::vector<Separation> Apart;
  /// Regions through arrays of rows in which no two elements overlap.
  std::vector<Region> DistinctRows;

  void append(const Conditions &Other);
  /// Drops what is repeated or plainly true. Returns false if something is
  /// plainly false.
  bool simplify();
  bool empty() const;
};
Conditions substitute(const Conditions &Tests, Substitution With);

/// Where Holds and impliedConditions(Does) are true, the code does nothing but
/// run Does. The reader has proved the order of accesses that have one Buffer.
struct Version {
  Conditions Holds;
  Program Does;
};

/// What a reader need not state:
/// - the bounding box of every range has at least one element;
/// - no symbol that multiplies an index is negative;
/// - each statement's instances write distinct elements;
/// - what is written is apart from every access with another Buffer, except
///   that outside its sums a statement may read the very element that it
///   writes.
Conditions impliedConditions(const Program &Does);
/// The symbols that multiply an index.
std::vector<Polynomial> stridingSymbols(const Region &Elements);
/// What shows that no two indices give overlapping elements.
Conditions whenDistinct(const Region &Elements);

/// What the written code is.
enum class Origin : uint8_t {
  Loops,   ///< The user's, which LLVM optimises in place.
  Library, ///< A tuned routine behind a call.
};

struct Description {
  /// In the order in which to try them. If none holds, the written code runs.
  std::vector<Version> Versions;
  Origin From = Origin::Loops;
  /// Whether the written code allocates, so that new code may too.
  bool Allocates = false;
  /// What the written code's own temporaries take of the stack.
  uint64_t StackBytes = 0;
  /// What the call returns, if it returns an integer, where a version holds.
  int64_t Result = 0;
  /// Whether new calls that are modelled on this one may throw.
  bool Throws = false;
};

/// Returns nothing if a polynomial or an expression is too large.
std::optional<std::string> serialize(const Description &Does);
/// Returns nothing for malformed text.
std::optional<Description> parseDescription(llvm::StringRef Text);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MODEL_DESCRIPTION_H
