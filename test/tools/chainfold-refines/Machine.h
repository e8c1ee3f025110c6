//===- Machine.h - Runs a register program ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_REFINES_MACHINE_H
#define CHAINFOLD_REFINES_MACHINE_H

#include "Program.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace refines {

/// The addresses, both included, that inbounds allows in every object.
struct Bounds {
  uint64_t First = 0, Last = 0;
};

struct Stored {
  Cell Pointer;
  uint8_t Width;
  Cell Content;
};

/// What one execution did.
struct Outcome {
  bool IsUndefined = false;
  Cell Returned;
  llvm::SmallVector<Stored, 4> Memory;
};

/// The widest value that may be undef, or be frozen from poison.
constexpr unsigned MaxChoiceWidth = 12;

/// Runs programs on one input. Sets are valid until the next setInput.
class Machine {
public:
  void setInput(llvm::ArrayRef<Cell> NewArguments, Bounds NewBounds) {
    Arguments = NewArguments;
    Objects = NewBounds;
    Sets.clear();
  }

  /// Appends an outcome for each way of making the choices of freeze, and stops
  /// at one that is undefined. The registers of \p P are scratch space.
  void run(Program &P, llvm::SmallVectorImpl<Outcome> &Outcomes);

  /// Whether a program that may do \p Before is allowed to do \p After.
  bool allows(const Outcome &Before, const Outcome &After) const;

  llvm::ArrayRef<Cell> getMembers(const Cell &C) const {
    return C.State == Cell::Set ? llvm::ArrayRef<Cell>(Sets[C.Bits]) : C;
  }

  /// What the model lacked, if that made an execution meaningless.
  const char *getFailure() const { return Failure; }

private:
  bool execute(Program &P, Outcome &Out);
  bool computeUncertain(const Step &S, Cell A, Cell B, Cell C, Cell &Result);
  bool access(const Step &S, Cell *Registers, Outcome &Out);
  Cell makeSet(std::vector<Cell> Members);
  Cell makeUndef(unsigned Width);
  Cell freeze(Cell C, unsigned Width);
  bool allows(const Cell &Before, const Cell &After) const;
  bool fail(const char *Reason) {
    Failure = Reason;
    return false;
  }

  struct Choice {
    size_t Taken, Count;
  };

  llvm::ArrayRef<Cell> Arguments;
  Bounds Objects;
  std::vector<std::vector<Cell>> Sets;
  std::vector<Choice> Choices;
  size_t NextChoice = 0;
  const char *Failure = nullptr;
};

} // namespace refines

#endif
