//===- Preview.h - Computing values ahead of time ---------------*- C++ -*-===//
//
// The choice of an order comes before the first allocation, but needs sizes and
// addresses that the program computes later. A preview is a straight-line
// program that computes them early, or gives up where the original would not
// have reached them.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LINK_PREVIEW_H
#define CHAINFOLD_MATMUL_LINK_PREVIEW_H

#include "chainfold/Matmul/Link/Surroundings.h"

namespace chainfold {

struct PreviewAction {
  enum class Kind {
    Copy,    ///< Compute the instruction Subject again.
    Reuse,   ///< Subject equals Source.
    Require, ///< Give up unless the i1 Subject is the constant Source.
    Test     ///< Give up unless Tests hold.
  } What;
  llvm::Value *Subject = nullptr, *Source = nullptr;
  Conditions Tests = {};
};
using Preview = std::vector<PreviewAction>;

/// Finds out how values can be had just before one instruction. After a failure
/// it is of no further use.
class PreviewPlanner {
public:
  PreviewPlanner(llvm::Instruction *Point, Surroundings &Around)
      : Point(Point), Around(Around), Facts(Around.Facts) {}

  [[nodiscard]] bool compute(llvm::Value *V, unsigned Depth = 0);
  [[nodiscard]] bool compute(const Polynomial &P, unsigned Depth = 0);
  [[nodiscard]] bool require(Conditions Tests, unsigned Depth = 0);
  /// Requires that \p Work runs once before \p Later, if that does.
  [[nodiscard]] bool requireRunning(llvm::Instruction &Work,
                                    llvm::Instruction &Later,
                                    unsigned Depth = 0);
  /// Requires that the program, as written, would go on to \p Target, unless an
  /// allocation fails.
  [[nodiscard]] bool requireReaching(llvm::Instruction &Target,
                                     unsigned Depth = 0) {
    return requirePath(*Point, Target, nullptr, Depth);
  }
  /// The same, whatever fails, once it has come to \p From.
  [[nodiscard]] bool requireReaching(llvm::Instruction &Target,
                                     llvm::Instruction &From) {
    return requirePath(*Facts.DT.findNearestCommonDominator(&From, &Target),
                       Target, &From, 0);
  }
  /// The actions that were added since the last call.
  Preview take() { return std::exchange(Actions, {}); }
  /// The value that could not be had.
  llvm::Instruction *obstacle() const { return Obstacle; }

private:
  bool requirePath(llvm::Instruction &From, llvm::Instruction &Target,
                   llvm::Instruction *Since, unsigned Depth);
  bool computeLoad(llvm::LoadInst &Load, unsigned Depth);
  bool spares(llvm::Instruction &I, llvm::LoadInst &Load, Conditions &Tests);
  llvm::Value *sourceOf(llvm::Instruction &I, Conditions &Tests);
  llvm::Value *followSteps(llvm::PHINode &Phi, unsigned Depth);
  llvm::Value *measureBuffer(llvm::Instruction &I, unsigned Depth);
  bool requireEdge(llvm::BasicBlock &From, llvm::PHINode &Phi, unsigned Depth);
  bool requireOutcome(llvm::Value *Condition, bool IsTrue, bool MayFail,
                      unsigned Depth);

  llvm::Instruction *Point;
  Surroundings &Around;
  MemoryFacts &Facts;
  Preview Actions;
  llvm::DenseSet<llvm::Value *> Computed, Passed;
  llvm::Instruction *Obstacle = nullptr;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_PREVIEW_H
