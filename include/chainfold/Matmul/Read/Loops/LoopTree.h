//===- LoopTree.h - A nest, free of IR --------------------------*- C++ -*-===//
//
// The evaluator turns a nest into a tree of loops and assignments, in which
// each load and each value that a loop carries has a cell of memory of its own.
// The rest is index algebra on that tree.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_LOOPTREE_H
#define CHAINFOLD_MATMUL_READ_LOOPS_LOOPTREE_H

#include "chainfold/Matmul/Read/Loops/Assumptions.h"
#include "llvm/ADT/DenseSet.h"

namespace chainfold {

/// Why a nest stays as written, in the user's terms. Null if it need not.
using Refusal = const char *;

/// Loops have indices below the first of these. The ranges of an assignment and
/// its sums are numbered from there by their depth, so that equal forms compare
/// equal. The others are for renaming.
constexpr AtomId FirstBoundIndex = 160, FirstSpareIndex = 192,
                 FirstOtherIndex = 224;
constexpr unsigned MaxNestDepth = 12;

/// An assignment to a whole array: all reads come before any write.
struct Assignment : Statement {
  /// Unless none of these is negative, the source leaves the element alone, and
  /// Value is its old value.
  std::vector<Polynomial> Needs = {};
  /// Whether that may also depend on the data.
  bool IsConditional = false;
  /// Buffers that the source reads after it has written the output.
  std::vector<AtomId> ReadsLater = {};
};
using Assignments = std::vector<Assignment>;

struct TreeNode {
  /// If there is a range, this is a loop. Its extent is never negative.
  std::optional<Range> Over;
  std::vector<TreeNode> Body;
  Assignment Does;
};

struct LoopTree {
  std::vector<TreeNode> Nodes;
  Assumptions Assumed;
  Permission Permits;
  /// Whether the user permits exact algebra on sums, whatever their flags.
  bool MayReorder = false;
  /// Buffers that live only within the nest.
  llvm::DenseSet<AtomId> Private;
  /// Those of them whose values must move to where they are used: loads, and
  /// what is computed only under a condition.
  llvm::DenseSet<AtomId> Transient;
  /// The symbols that are loaded from a struct, with their offsets.
  llvm::DenseMap<AtomId, int64_t> Members;
  /// The first symbol that is not taken.
  AtomId NextSymbol = FirstSymbol;
};

void forEachNode(std::vector<TreeNode> &Nodes,
                 llvm::function_ref<void(TreeNode &)> Visit);
void substituteIn(std::vector<TreeNode> &Nodes, Substitution With);

/// Splits the tree into statements that run one after the other.
Refusal distribute(LoopTree &Tree, Version &Result);

// Rewriting.cpp

/// Substitutes for the free atoms of \p Value, and numbers the indices of its
/// sums from \p Next.
Expr rebind(const Expr &Value, Substitution With, AtomId Next);
Assignment rebind(const Assignment &A, Substitution With,
                  AtomId Next = FirstBoundIndex);
Assignment renumber(const Assignment &A, AtomId Next = FirstBoundIndex);
Version substitute(Version Read, Substitution With);
/// An element of \p Buffer for each of the indices within \p Ranges, and the
/// bytes that they take.
std::pair<Access, Polynomial>
packed(AtomId Buffer, llvm::ArrayRef<Range> Ranges, ElementType Type);
Expr withOperands(const Expr &Value, std::vector<Expr> Operands);
/// Puts \p By in place of the Partial that is free in \p Step.
Expr replacePartial(const Expr &Step, const Expr &By);
/// Whether \p Test holds for a node in the step of a sum.
bool isInSum(const Expr &Value, llvm::function_ref<bool(const Expr &)> Test);
bool isLoadOf(const Expr &Value, const Access &Place);
/// Whether no term has two indices, and each index has a range.
bool isAffine(const Assignment &A);
void forEachPolynomial(const Expr &Value,
                       llvm::function_ref<void(const Polynomial &)> Visit);

// Dependences.cpp

/// Goes by the degree of the strides, and then by their coefficients.
bool isLargerStride(const Polynomial &A, const Polynomial &B);

/// The iterations of the loops around two accesses that are compared.
enum class Iterations : uint8_t {
  Same,
  /// The first access is in an earlier iteration of the innermost loop.
  Successive,
};

/// Whether two regions of one buffer may share a byte. An answer of no may rest
/// on new conditions, such as that a row is no longer than its stride.
bool mayMeet(const Region &First, const Region &Second,
             llvm::ArrayRef<Range> Around, Iterations When,
             Assumptions &Assumed);

/// The indices of the instance of \p Writer that writes each element of
/// \p Inner, if there always is one. \p MayAssume allows new conditions.
std::optional<std::vector<Polynomial>>
locate(const Region &Inner, const Statement &Writer,
       llvm::ArrayRef<Range> Around, Assumptions &Assumed, bool MayAssume);

/// Makes it a condition that no two instances have overlapping elements.
bool guessDistinct(const Region &Elements, llvm::ArrayRef<Range> Around,
                   Assumptions &Assumed);

// Enclose.cpp

/// Sorts \p List so that each assignment may run for all iterations of the
/// innermost loop at once.
Refusal order(Assignments &List, llvm::ArrayRef<Range> Around,
              Assumptions &Assumed);

/// Makes the innermost loop a range of \p A, or a sum in its value.
Refusal enclose(Assignment &A, llvm::ArrayRef<Range> Around,
                Assumptions &Assumed);

// Forward.cpp

/// Whether one of the two may write what the other reads or writes.
bool conflicts(const Assignment &First, const Assignment &Second,
               llvm::ArrayRef<Range> Around, Iterations When,
               Assumptions &Assumed);

/// Replaces the loads from \p Buffer in \p Value, which stands within \p
/// Ranges. Returns nothing if \p Replace ever does.
Expr replaceLoads(const Expr &Value, AtomId Buffer, const RangeList &Ranges,
                  llvm::function_ref<Expr(const Region &)> Replace);

/// Merges assignments to the same elements, and removes those to the buffers
/// that only \p List uses.
void forwardValues(Assignments &List, llvm::ArrayRef<Range> Around,
                   llvm::function_ref<bool(AtomId)> IsLocal,
                   Assumptions &Assumed);

// Normalize.cpp

/// Gives \p A the fewest ranges and choices: merges ranges whose strides are in
/// proportion, turns tests into bounds, and rolls up sums that are written out.
void normalize(Assignment &A, llvm::ArrayRef<Range> Around,
               Assumptions &Assumed, bool MayRoll);

/// Makes Test >= 0 a bound of the innermost range that it mentions, if it is at
/// least as tight as the bound that it replaces.
bool narrow(RangeList &Ranges, const Polynomial &Test,
            llvm::ArrayRef<Range> Around, Assumptions &Assumed,
            bool MayAssume = false);

/// What to add to the index of \p Over, so that its bounds and \p Uses are
/// simplest. That puts the indices of a triangle at its rows and columns.
Polynomial simplestShift(const Range &Over, llvm::ArrayRef<Polynomial> Uses);

/// Shifts and reverses ranges, so that addresses are simple and ascend.
void orient(Assignment &A);

/// Whether \p A adds to its output, and may do so in any order.
bool onlyAccumulates(const Assignment &A);

// Reroll.cpp

/// \p First moved on by \p Steps times the difference of its addresses and
/// those of \p Second, if the two differ in nothing else.
Expr extrapolate(const Expr &First, const Expr &Second,
                 const Polynomial &Steps);
std::optional<Assignment> extrapolate(const Assignment &First,
                                      const Assignment &Second,
                                      const Polynomial &Steps);

/// Rolls the terms that \p Value adds one after the other into sums, and joins
/// sums that continue each other. \p Next is an index that is not taken.
Expr rollSums(const Expr &Value, AtomId Next, bool MayRegroup);

/// Extends \p First by \p Second if that continues its outermost range.
bool concatenate(Assignment &First, const Assignment &Second);

// ComplexParts.cpp

/// Reads and writes neighbouring numbers as complex ones. Returns whether it
/// found a pair of stores.
bool pairAccesses(std::vector<TreeNode> &Nodes,
                  const llvm::DenseSet<AtomId> &Transient);

/// Puts complex arithmetic in place of that on the parts, where it can.
Expr joinParts(const Expr &Value, bool MayRegroup);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_LOOPTREE_H
