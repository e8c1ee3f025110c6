//===- Program.h - A function compiled for exhaustive testing ---*- C++ -*-===//
//
// A flat register program that keeps LLVM's poison and undefined behaviour but
// none of its data structures, so that it runs in a few nanoseconds per step.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_REFINES_PROGRAM_H
#define CHAINFOLD_REFINES_PROGRAM_H

#include "llvm/Support/Error.h"
#include <cstdint>
#include <tuple>
#include <vector>

namespace llvm {
class Function;
} // namespace llvm

namespace refines {

/// The content of a register or of one stored location.
struct Cell {
  /// A value derived from undef is a Set: each use may see any of its members.
  enum Kind : uint8_t { Defined = 0, Poison = 1, Set = 2 };

  uint64_t Bits = 0; ///< Zero-extended; the number of the set for a Set.
  Kind State = Defined;
  uint8_t Object = 0; ///< What a pointer is based on, from 1.

  static Cell poison() { return {0, Poison}; }
  auto key() const { return std::tie(Bits, State, Object); }
  bool operator==(const Cell &Other) const { return key() == Other.key(); }
  bool operator<(const Cell &Other) const { return key() < Other.key(); }
};

// clang-format off
enum class Opcode : uint8_t {
  // Functions of A, B and C.
  Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor,
  Trunc, ZExt, SExt, Eq, Ne, ULt, ULe, SLt, SLe, UCmp, SCmp,
  UMin, UMax, SMin, SMax, Abs, CtPop, Ctlz, Cttz, BitReverse, ByteSwap,
  FShl, FShr, UAddSat, USubSat, SAddSat, SSubSat, UShlSat, SShlSat,
  Overflows, ///< Whether opcode C, on A and B, breaks its flags.
  InRange,  ///< A if it lies in the wrapping range [B, C), or else poison.
  Offset,   ///< The pointer A moved by B bytes.
  Select, Copy,
  // Steps with a choice or an effect.
  Undef, Freeze, NoUndef, Assume, Load, Store,
  Jump,     ///< Goes to step Dest.
  JumpUnless, ///< Goes to step Dest unless A equals B.
  Return, Unreachable,
};
// clang-format on

/// The conditions whose failure makes a result poison.
enum Flag : uint8_t {
  NUW = 1,
  NSW = 2,
  /// The one flag of its opcode: exact, disjoint, nneg, samesign or inbounds.
  Strict = 4,
};

struct Step {
  Opcode Op;
  uint8_t Flags;
  uint8_t Width;       ///< Of the operands, or of the memory accessed.
  uint8_t ResultWidth; ///< Differs for casts and comparisons.
  uint32_t Dest, A, B, C;

  bool operator==(const Step &S) const {
    return std::tie(Op, Flags, Width, ResultWidth, Dest, A, B, C) ==
           std::tie(S.Op, S.Flags, S.Width, S.ResultWidth, S.Dest, S.A, S.B,
                    S.C);
  }
};

/// Register 0 holds zero and stands for an absent operand. Argument N is in
/// register N + 1.
struct Program {
  std::vector<Step> Steps;
  std::vector<Cell> Registers; ///< With the constants filled in.

  bool operator==(const Program &Other) const {
    return Steps == Other.Steps && Registers == Other.Registers;
  }
};

/// Fails on anything in \p F that is not modelled.
llvm::Expected<Program> compile(const llvm::Function &F);

} // namespace refines

#endif
