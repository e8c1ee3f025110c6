//===- SymbolicCall.h - What a small function computes ----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_SMALL_SYMBOLICCALL_H
#define CHAINFOLD_MATMUL_READ_SMALL_SYMBOLICCALL_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/FMF.h"
#include "llvm/IR/Function.h"
#include <optional>
#include <vector>

namespace chainfold {

/// One byte of a value or of memory, in terms of the function's inputs.
struct SymbolicByte {
  enum KindType : uint8_t {
    Undefined,
    Known,   ///< Offset is its value.
    Input,   ///< From argument Id, or from the memory that it points to.
    Sum,     ///< From CallEffect::Sums[Id].
    Address, ///< From a pointer that the evaluator numbers Id.
  };
  KindType Kind = Undefined;
  uint16_t Offset = 0;
  uint32_t Id = 0;

  bool operator==(SymbolicByte Other) const {
    return Kind == Other.Kind && Offset == Other.Offset && Id == Other.Id;
  }
};
/// A value, laid out as in memory.
using SymbolicBytes = llvm::SmallVector<SymbolicByte, 8>;

/// An argument's number and a byte offset in it, or in what it points to.
using InputElement = std::pair<unsigned, unsigned>;
/// The constant 1, by which an affine map multiplies its last column.
constexpr InputElement UnitElement{~0U, 0};
/// A sum of products of two input elements, the lower of the two first.
using SumOfProducts =
    llvm::SmallVector<std::pair<InputElement, InputElement>, 4>;

/// How a function treats the memory behind one pointer argument.
struct ArgumentAccess {
  struct Summary {
    unsigned Begin = ~0U, End = 0;
    llvm::Align Alignment{16};
    llvm::MDNode *TypeTag = nullptr;

    bool empty() const { return End == 0; }
  };
  Summary Reads, Writes;
  /// What is left there. An element that was not written is its own Input.
  SymbolicBytes Contents;
  /// It is read after a write through another argument.
  bool IsReadLate = false;
};

/// All that a call does, provided that its pointer arguments do not overlap.
struct CallEffect {
  SymbolicBytes Returned;
  /// Set instead if the function returns one of its pointer arguments.
  std::optional<unsigned> ReturnedArgument;
  std::vector<ArgumentAccess> Arguments;
  std::vector<SumOfProducts> Sums;
  /// The type of all arithmetic on inputs, if there is any, and its flags.
  llvm::Type *Element = nullptr;
  llvm::FastMathFlags Flags = llvm::FastMathFlags::getFast();
};

/// Runs \p F, and what it calls, on symbolic inputs. This fails on anything but
/// moves and sums of products, on control flow or addresses that depend on the
/// inputs, and after a bounded number of steps.
std::optional<CallEffect> evaluateSymbolically(llvm::Function &F);

/// The first byte of \p Bytes, if they are consecutive bytes of one thing.
std::optional<SymbolicByte> startOfRun(llvm::ArrayRef<SymbolicByte> Bytes);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_SMALL_SYMBOLICCALL_H
