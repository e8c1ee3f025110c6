//===- Chains.h - Steps that can run as one ---------------------*- C++ -*-===//
//
// A chain is a set of steps that can all be put off until the last of them.
// There they are one list of statements, which Dataflow links.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LINK_CHAINS_H
#define CHAINFOLD_MATMUL_LINK_CHAINS_H

#include "chainfold/Matmul/Link/Dataflow.h"
#include "chainfold/Matmul/Link/Surroundings.h"

namespace chainfold {

constexpr size_t MaxStepsPerChain = 96;

struct Chain {
  /// In the order in which they run.
  llvm::SmallVector<const BoundStep *, 4> Steps;
  Graph Linked;
  /// Where these hold, running the graph in place of the last step and none of
  /// the others changes nothing that the program can see.
  Conditions Holds;
  /// The objects that hold values which only the chain reads.
  llvm::SmallSetVector<const Temporary *, 4> Through;
  /// The frees and lifetime ends that must wait, since they may take an input.
  llvm::SmallSetVector<llvm::Instruction *, 2> Releases;
  /// Readers of those objects that do not run where Holds is true.
  llvm::SmallVector<llvm::Instruction *, 0> IdleReaders;
  /// The first step whose result is put off although others will see it.
  llvm::Instruction *FirstVisible = nullptr;

  /// If set, the chain stands for all iterations of this loop, or with RunsOnce
  /// for all but the first.
  struct Iterations {
    llvm::BasicBlock *Entry, *Header, *Exit;
    bool RunsOnce;
    /// What the loop gives the phis of Exit.
    llvm::SmallVector<llvm::Value *, 0> Results;
  };
  std::optional<Iterations> Over = {};
  /// How many runs of its steps the graph computes.
  Polynomial Runs = 1;

  /// Whether a temporary of the written code is on the heap.
  bool allocates() const {
    return llvm::any_of(Through, [](const Temporary *Temp) {
      return llvm::isa<llvm::CallBase>(Temp->Object);
    });
  }
  bool replacesLoop() const { return Over && !Over->RunsOnce; }
  llvm::Instruction &last() const {
    return replacesLoop() ? *Over->Entry->getTerminator() : *Steps.back()->At;
  }
};

/// Which step sees the writes of which.
class ChainFinder {
public:
  explicit ChainFinder(Surroundings &Around);

  /// The largest chain that ends with \p Last and has none of \p Excluded, nor
  /// a step of a chain that was taken. It may be that step alone.
  Chain find(const BoundStep &Last,
             llvm::SmallPtrSetImpl<const BoundStep *> &Excluded);
  /// \p Point is where its tests are.
  void take(const Chain &Found, llvm::Instruction *Point);
  bool isTaken(const BoundStep &Step) const { return Taken.contains(&Step); }

  /// Why a product could not be put in the step that reads it.
  llvm::MapVector<const BoundStep *, std::string> Misses;

private:
  struct Read {
    Region Elements;
    /// The steps whose writes it may see, the latest first.
    llvm::SmallVector<const BoundStep *, 2> Sources;
    /// If set, the last of those has written all of it where these hold.
    std::optional<Conditions> Covered;
  };
  struct Node {
    /// With one atom for each object.
    std::vector<Statement> Statements;
    std::vector<Read> Reads;
    llvm::SmallVector<const BoundStep *, 2> Users;
    /// An earlier step that computes the same.
    const BoundStep *Twin = nullptr;
  };
  using Members = llvm::SmallSetVector<const BoundStep *, 8>;
  class Proof;

  Node &nodeOf(const BoundStep *Step) {
    return Nodes[Step - Around.Steps.data()];
  }
  void findSources(const BoundStep &Step,
                   llvm::ArrayRef<const BoundStep *> Writers, Read &Of);
  Members connect(const BoundStep &Last,
                  const llvm::SmallPtrSetImpl<const BoundStep *> &Excluded);

  Surroundings &Around;
  MemoryFacts &Facts;
  std::vector<Node> Nodes;
  llvm::DenseMap<AtomId, AtomId> ObjectAtoms;
  llvm::SmallPtrSet<const BoundStep *, 16> Taken;
  llvm::SmallPtrSet<llvm::Instruction *, 8> Points, HeldBack;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_CHAINS_H
