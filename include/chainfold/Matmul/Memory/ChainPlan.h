//===- ChainPlan.h - What to do with one chain ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_CHAINPLAN_H
#define CHAINFOLD_MATMUL_MEMORY_CHAINPLAN_H

#include "chainfold/Algebra/ProductGraph.h"
#include "chainfold/Matmul/Memory/Links.h"
#include "chainfold/Matmul/Memory/Preview.h"
#include "chainfold/Matmul/Memory/ProductWriter.h"

namespace chainfold {

/// New temporaries of up to this many bytes in all lie on the stack.
constexpr uint64_t MaxStackWorkspace = 4096;
constexpr uint64_t WorkspaceAlignment = 64;
/// A chain whose run-time sizes are all below this power of two runs as
/// written.
constexpr uint64_t SmallestReorderedSize = 8;
/// A new order must cost at most this share of the written one.
constexpr double ClearGain = 0.95;

/// A product of a new order. The views of new temporaries have no Base.
struct PlannedProduct : MemoryProduct {
  NodeId Node = NoNode;
  bool ConjugateAlpha = false;
};

struct PlannedOrder {
  NodeId Root = NoNode;
  /// Operands come first, and the last one writes the chain's result.
  llvm::SmallVector<PlannedProduct> Products;
};

/// A copy of the operands of a step, taken in place of running it.
struct Snapshot {
  struct Part {
    /// In bytes from the operand's Base.
    llvm::Value *Begin, *Bytes;
    /// Which of the chain's factors this operand is.
    unsigned Factor;
  };
  std::array<Part, 2> Parts;
  /// Passed just before the step.
  Preview Tests;
};

/// The second term of (A*B + W)*X = A*(B*X) + W*X, or of its mirror image.
struct SumTerm {
  /// The step that adds W.
  const MemoryStep *Step;
  /// It adds W*X to the chain's result.
  MemoryProduct Product;
  /// W is what the program adds to the diagonal of that step's result, which is
  /// reset in place of the step. It is never a product.
  bool IsDiagonal = false;
  bool IsRight = false;
  /// These cost as much as W*X, and as adding X where W is the identity or
  /// diagonal. NoNode for a case that cannot occur or would not pay.
  NodeId AsProduct = NoNode, AsIdentity = NoNode;

  bool testsIdentity() const { return !IsDiagonal && AsIdentity != NoNode; }
  const MatrixOperand &addend() const {
    return IsRight ? Product.Right : Product.Left;
  }
  const MatrixOperand &other() const {
    return IsRight ? Product.Left : Product.Right;
  }
};

struct ChainPlan {
  /// Producers first.
  llvm::SmallVector<const MemoryStep *> Steps;
  llvm::SmallSetVector<const Temporary *, 4> Temporaries;
  /// Those of all the links.
  llvm::SmallVector<Scaling, 0> Scalings;
  llvm::SmallVector<llvm::Instruction *, 0> IdleReaders;
  llvm::SmallSetVector<llvm::Instruction *, 2> Releases;
  bool HasConditionalSteps = false;
  /// The factors, which the leaves of Graph number.
  llvm::SmallVector<MatrixOperand> Factors;
  /// The run-time sizes, which the extents of Graph number.
  llvm::SmallVector<llvm::Value *> Sizes;
  ProductGraph Graph;
  NodeId Written = NoNode;
  unsigned Padding = 0;

  /// Empty if the written calls are best. With constant sizes, at most one.
  llvm::SmallVector<PlannedOrder> Orders;
  /// Whether one of Orders runs whatever it costs.
  bool AlwaysReplace = false;

  /// The order is chosen just before this. Null if there is nothing to test.
  llvm::Instruction *DecisionPoint = nullptr;
  Preview SizePreview, TestPreview;
  /// If set, the chain has two steps, and the order is chosen at the second.
  std::optional<Snapshot> Deferred;
  /// If set, each order is followed by this, and there is a DecisionPoint.
  std::optional<SumTerm> Sum;

  const MemoryStep &last() const { return *Steps.back(); }
  bool regroups() const { return Orders.size() > AlwaysReplace; }
  llvm::Value *size(Extent Size) const;
  /// The bytes of new temporaries, or nothing if that is not a constant.
  std::optional<double> constantWorkspace() const;
  bool mayUseHeap(const llvm::TargetLibraryInfo &TLI) const;
};

/// Whether new code may call malloc and free.
bool canAllocate(const llvm::Module &M, const llvm::TargetLibraryInfo &TLI);

/// Flattens \p Tree into a chain and finds the orders that are worth having.
llvm::Expected<ChainPlan> chooseOrders(const StepTree &Tree,
                                       const ProductWriter &Writer,
                                       MemoryFacts &Facts, bool CountFlops);

/// Adds the tests that \p Step needs by itself, with \p Alpha unless that is
/// null.
llvm::Error addOwnTests(const MemoryStep &Step, Scalar Alpha,
                        ConditionBuilder &Build, Conjunction &Tests);

/// Finds the tests that \p Plan needs and the earliest useful place for them.
llvm::Error placeTests(ChainPlan &Plan, const StepTree &Tree,
                       const StepsByCall &Steps, MemoryFacts &Facts);

/// Finds out whether \p Tests and the sizes of \p Plan can be had at \p
/// Planner's point, and if so stores their previews.
bool previewTests(ChainPlan &Plan, const Conjunction &Tests,
                  PreviewPlanner &Planner);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_CHAINPLAN_H
