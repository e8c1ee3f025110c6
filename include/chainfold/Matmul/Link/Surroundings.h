//===- Surroundings.h - The steps of a function and the code around -*- C++
//-*-===//

#ifndef CHAINFOLD_MATMUL_LINK_SURROUNDINGS_H
#define CHAINFOLD_MATMUL_LINK_SURROUNDINGS_H

#include "chainfold/Matmul/Analysis/Symbols.h"
#include "llvm/Support/Error.h"

namespace chainfold {

/// "<Before> at line 12<After>", or without the line if it is not known.
llvm::Error refuse(const llvm::Twine &Before,
                   const llvm::Instruction *At = nullptr,
                   const llvm::Twine &After = "");
/// "the call of f", or "the code".
std::string describeCulprit(const llvm::Instruction &I);

/// Whether a condition depends on what memory holds, so that it can be tested
/// only at its step.
bool readsMemory(const Conditions &Tests);
void forEachAtom(const Conditions &Tests,
                 llvm::function_ref<void(AtomId)> Visit);

/// Answers what any instruction does to a region. A step is taken at its first
/// version, whose conditions are then part of the answer.
class Surroundings {
public:
  Surroundings(llvm::ArrayRef<BoundStep> Steps, SymbolTable &Symbols,
               MemoryFacts &Facts);

  const BoundStep *stepAt(const llvm::Instruction *I) const {
    return StepAt.lookup(I);
  }
  /// The pointer of a buffer, or null for a step's own temporary.
  llvm::Value *pointerOf(const Region &Elements) const {
    return Symbols.valueOf(Elements.Place.Buffer);
  }

  /// Whether \p I, in all its runs after \p Since, writes nothing of \p
  /// Elements, given what this adds to \p Holds.
  bool spares(llvm::Instruction &I, llvm::Instruction &Since,
              const Region &Elements, Conditions &Holds) {
    return avoids(I, /*Writes=*/true, Since, Elements, Holds);
  }
  /// The same for reading.
  bool ignores(llvm::Instruction &I, llvm::Instruction &Since,
               const Region &Elements, Conditions &Holds) {
    return avoids(I, /*Writes=*/false, Since, Elements, Holds);
  }

  llvm::ArrayRef<BoundStep> Steps;
  SymbolTable &Symbols;
  MemoryFacts &Facts;

private:
  bool avoids(llvm::Instruction &I, bool Writes, llvm::Instruction &Since,
              const Region &Elements, Conditions &Holds);

  llvm::DenseMap<const llvm::Instruction *, const BoundStep *> StepAt;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LINK_SURROUNDINGS_H
