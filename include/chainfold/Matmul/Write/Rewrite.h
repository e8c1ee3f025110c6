//===- Rewrite.h - How a chain is to be replaced ----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_REWRITE_H
#define CHAINFOLD_MATMUL_WRITE_REWRITE_H

#include "chainfold/Matmul/Link/Chains.h"
#include "chainfold/Matmul/Link/Preview.h"
#include "chainfold/Matmul/Plan/Planner.h"
#include "chainfold/Matmul/Plan/Unrolling.h"
#include "chainfold/Matmul/Write/CallWriter.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include "chainfold/Support/Environment.h"

namespace chainfold {

constexpr uint64_t WorkspaceAlignment = 64;

/// Memory of the source's that the new code finds free.
struct Area {
  llvm::Value *Pointer = nullptr;
  Polynomial Bytes;
};

/// A plan, with a place for each temporary that its kernel does not keep.
struct PlacedPlan : Plan {
  llvm::SmallVector<std::pair<AtomId, llvm::Value *>, 2> InAreas;
  /// These share a workspace of this size, their alignment included.
  std::vector<Scratch> Pooled;
  Polynomial PooledBytes;
};

struct Rewrite {
  Chain Of;
  CallWriter Calls;
  std::vector<PlacedPlan> Plans = {};
  /// If set, a plan runs only where it costs less.
  std::optional<Polynomial> CostToBeat = {};
  /// For which sizes it pays. They are tested first.
  Conditions Pays = {};
  /// If set, this is written in place of the only plan.
  std::optional<Unrolled> Sparse = {};

  /// Where the workspace may be, in this order.
  uint64_t StackBytes = 0;
  Area Spare = {};
  /// If set, it may be on the heap where this is not negative.
  std::optional<Polynomial> HeapMargin = {};

  llvm::Instruction *Point = nullptr;
  /// What choosing a plan needs, and the rest.
  Preview Sizes = {}, Tests = {};
  /// The atoms whose own values are not to be had at the last step.
  llvm::SmallVector<AtomId> Carried = {};
  /// The temporaries to leave unfilled, and whether unallocated too.
  llvm::SmallVector<std::pair<const Temporary *, bool>> Unneeded = {};
  /// Whether the written code still runs for ordinary inputs.
  bool KeepsWritten = false;
  /// Whether those are all tiny.
  bool KeepsOnlyTiny = false;
  /// If set, a copy of the one step runs first where this is negative.
  std::optional<Polynomial> NotTiny = {};

  bool hasTests() const {
    return Of.Over || !Pays.empty() || !Of.Holds.empty() || !Tests.empty() ||
           CostToBeat || Plans.size() > 1 || HeapMargin || Spare.Pointer;
  }
};

/// Finds the memory for \p Plans and the place for the tests. Changes no IR.
llvm::Error placeRewrite(Rewrite &New, std::vector<Plan> Plans,
                         Surroundings &Around, const Environment &Allows);

/// The written steps stay as the fallback. No analysis stays valid.
void carryOut(llvm::ArrayRef<Rewrite> Rewrites, Surroundings &Around,
              KernelWriter &Kernels);

/// Marks a written call that runs only for unusual inputs.
constexpr llvm::StringLiteral FallbackAttribute = "chainfold-fallback";

/// Marks one that runs only for tiny sizes, or else for those.
constexpr llvm::StringLiteral TinyAttribute = "chainfold-tiny";

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_REWRITE_H
