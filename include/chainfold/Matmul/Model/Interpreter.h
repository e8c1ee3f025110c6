//===- Interpreter.h - The meaning of statements ----------------*- C++ -*-===//
//
// The oracle for tests of whatever reads, links, plans or writes statements.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_MODEL_INTERPRETER_H
#define CHAINFOLD_MATMUL_MODEL_INTERPRETER_H

#include "chainfold/Matmul/Model/Description.h"
#include <map>

namespace chainfold {

struct Machine {
  /// Pointers are positions in it.
  std::vector<uint8_t> Memory;
  /// Integers, pointers, and the bit patterns of floating-point numbers.
  std::map<AtomId, int64_t> Atoms;
  /// How many multiplications have run.
  uint64_t Multiplications = 0;

  /// Returns false if an access leaves the memory or an operation is unknown.
  bool run(const Program &Does);
  bool holds(const Conditions &Tests);
  Integer valueOf(const Polynomial &P) const;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MODEL_INTERPRETER_H
