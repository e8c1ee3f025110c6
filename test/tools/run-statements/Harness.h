//===- Harness.h - Kernels beside the interpreter ---------------*- C++ -*-===//

#ifndef CHAINFOLD_TEST_RUN_STATEMENTS_HARNESS_H
#define CHAINFOLD_TEST_RUN_STATEMENTS_HARNESS_H

#include "chainfold/Matmul/Model/Interpreter.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include <random>

namespace chainfold {

/// A program or conditions, with the values and the memory to run them on.
struct Trial {
  AtomId addSize(int64_t Size);
  AtomId addNumber(ElementType Type, int64_t Bits);
  AtomId addPointer(int64_t Position);
  /// Returns the position of memory that starts or ends at a guard page.
  int64_t allocate(int64_t Bytes, bool EndsAtGuard);

  Program Does;
  /// If there are any, they are tested and the program does not run.
  Conditions Tests;
  Machine State;
  /// Of each symbol. A pointer has none.
  std::vector<std::optional<ElementType>> Types;
  std::vector<int64_t> Guards, StoredPointers;
};

class Dice {
public:
  explicit Dice(unsigned Seed) : Engine(Seed) {}
  int64_t between(int64_t Least, int64_t Most) {
    return Least + int64_t(Engine() % (Most - Least + 1));
  }
  bool oneIn(int64_t Count) { return between(1, Count) == 1; }
  template <typename T> T among(std::initializer_list<T> Choices) {
    return Choices.begin()[between(0, Choices.size() - 1)];
  }
  template <typename T> void shuffle(T &List) {
    llvm::shuffle(List.begin(), List.end(), Engine);
  }

private:
  std::mt19937 Engine;
};

Trial randomMap(Dice &Random);
Trial randomProducts(Dice &Random);
Trial randomSum(Dice &Random);
Trial randomGeneral(Dice &Random);
Trial randomChain(Dice &Random);
Trial randomScan(Dice &Random);

struct Tally {
  unsigned Failed = 0, Held = 0, Kernels = 0, Shuffling = 0, Tiled = 0,
           General = 0;
};
/// Compiles \p Trials into one module for \p Cpu, and runs them.
void check(std::vector<Trial> &Trials, llvm::StringRef Cpu, Tally &Seen);

} // namespace chainfold

#endif // CHAINFOLD_TEST_RUN_STATEMENTS_HARNESS_H
