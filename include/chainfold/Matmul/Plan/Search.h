//===- Search.h - Which tensors to multiply out -----------------*- C++ -*-===//
//
// Each statement that may be regrouped becomes a sum of products, in which a
// tensor either stays a factor or is replaced by its own sum of products. That
// choice is searched; Lowering does the rest.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_PLAN_SEARCH_H
#define CHAINFOLD_MATMUL_PLAN_SEARCH_H

#include "chainfold/Matmul/Plan/Lowering.h"
#include "llvm/ADT/DenseSet.h"

namespace chainfold {

/// One way to compute a graph.
struct Trial {
  Graph Steps;
  /// What it relies on.
  Conditions Holds;
  bool IsGreedy = false;
};

class Search {
public:
  /// The results are what \p Written puts in memory, and the \p Wanted tensors.
  explicit Search(const Graph &Written, llvm::ArrayRef<AtomId> Wanted = {});

  /// Returns the cost of a trial, which is infinite if there is no code for it.
  using Judgement = llvm::function_ref<double(Trial)>;
  static constexpr unsigned MinTrials = 3, MaxTrials = 48;
  /// Shows \p Judge the graphs for up to \p Trials choices. If it \p MayRefuse
  /// one for its layout, it is shown others.
  void run(Lowering::Settings How, unsigned Trials, bool MayRefuse,
           Judgement Judge);

  /// Whether the sizes can make a difference.
  bool hasOrders() const;
  /// The work of all runs, roughly in nanoseconds, and whether it ended one.
  uint64_t effort() const { return Effort; }
  bool wasCut() const { return WasCut; }

  struct Definition {
    Statement Written;
    /// If it may be regrouped.
    std::optional<Summands> Terms = {};
    /// Of the arithmetic.
    ElementType Type = {};
    /// The position of the first statement that overwrites an input.
    size_t LastsUntil = 0;

    llvm::ArrayRef<Summand> terms() const {
      return Terms ? llvm::ArrayRef(*Terms) : llvm::ArrayRef<Summand>();
    }
  };

private:
  using Sources = llvm::SmallDenseMap<AtomId, const Definition *>;
  void define(const Statement &S);
  void findChoices();
  Summands expand(size_t Position, const Sources &Inlined, Conditions &Holds);
  std::vector<Definition> expandAll(const Sources &Inlined, Conditions &Holds);
  double tryChoice(const std::vector<bool> &Replaces, Lowering::Settings How,
                   bool MayRefuse, Judgement Judge);

  const Graph &Written;
  llvm::ArrayRef<AtomId> Wanted;
  /// Only hands out tensors.
  Graph Names;
  std::vector<Definition> Definitions;
  Conditions Expanded;
  Permission Permits = {true, true, true, true, true};
  /// The positions of the tensors that could be replaced by their definitions.
  llvm::SmallVector<size_t> Choices;
  bool IsOneNetwork = true, WasCut = false;
  uint64_t Effort = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PLAN_SEARCH_H
