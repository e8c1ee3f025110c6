//===- Composer.h - Finds the cheapest spelling of lane moves ---*- C++ -*-===//

#ifndef CHAINFOLD_RESHAPE_COMPOSER_H
#define CHAINFOLD_RESHAPE_COMPOSER_H

#include "chainfold/Reshape/Draft.h"
#include "llvm/Support/InstructionCost.h"

namespace llvm {
class TargetTransformInfo;
} // namespace llvm

namespace chainfold {

/// One way to compute some values anew.
struct Spelling {
  enum Reach : uint8_t { None, Private, Shared };
  /// Which moves are composed, and which elementwise operations are redone on
  /// moved lanes: none, those with one user, or all.
  Reach Moves = Private;
  Reach Operations = None;
  /// For an elementwise root: a permutation P of one of its inputs. The root
  /// becomes P(inverse P(root)), in which that input's two moves cancel.
  std::optional<LaneTracer::Trace> Hoisted;
};

/// What a spelling saves.
struct Saving {
  llvm::InstructionCost Cost = 0;
  int Instructions = 0;

  bool operator<(const Saving &Other) const {
    return Cost != Other.Cost ? Cost < Other.Cost
                              : Instructions < Other.Instructions;
  }
};

struct Composition {
  Spelling How;
  Saving Saved;
};

/// Roots are in one block, in order: lane moves, or one elementwise operation.
struct Composer {
  const LaneTracer &Tracer;
  const llvm::TargetTransformInfo &TTI;
  bool SavesSize;

  /// The best spelling of \p Roots, if it beats the code as it is.
  std::optional<Composition>
  findBest(llvm::ArrayRef<llvm::Instruction *> Roots) const;

  /// Writes \p Roots anew into \p Out, and returns a value for each.
  llvm::SmallVector<llvm::Value *>
  spell(llvm::ArrayRef<llvm::Instruction *> Roots, const Spelling &How,
        Draft &Out) const;

private:
  llvm::InstructionCost getCost(llvm::Instruction &I) const;
  Saving measure(llvm::ArrayRef<llvm::Instruction *> Roots,
                 llvm::ArrayRef<llvm::Value *> Values, const Draft &New) const;
};

} // namespace chainfold

#endif // CHAINFOLD_RESHAPE_COMPOSER_H
