//===- Symbolic.h - A value in one iteration --------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_SYMBOLIC_H
#define CHAINFOLD_MATMUL_READ_LOOPS_SYMBOLIC_H

#include "chainfold/Matmul/Model/Statement.h"

namespace chainfold {

/// What is known of a value.
struct Symbolic {
  enum KindTy : uint8_t {
    Unknown,
    Integer,
    Pointer,
    Test,
    Number
  } Kind = Unknown;
  /// An integer, or the offset of a pointer.
  Polynomial P = {};
  /// The integer is the lesser of P and this.
  std::optional<Polynomial> Cap = {};
  /// Whether P is the integer itself, read with or without a sign, unless that
  /// is poison. For a pointer, whether it stays within its object.
  bool IsSigned = false, IsUnsigned = false;
  AtomId Buffer = 0;
  std::optional<Polynomial> Row = {};
  /// A test holds if none of these is negative, or for an equality if the only
  /// one is zero.
  std::vector<Polynomial> Margins = {};
  bool IsEquality = false, IsNegated = false;
  /// A number, or the two of a pair. A part that is undefined is null.
  llvm::SmallVector<Expr, 2> Parts = {};

  static Symbolic integer(Polynomial P, bool IsSigned, bool IsUnsigned = false);
  static Symbolic pointer(AtomId Buffer, Polynomial Offset = {});
  static Symbolic test(std::vector<Polynomial> Margins);
  static Symbolic truth(bool Holds);
  static Symbolic number(llvm::ArrayRef<Expr> Parts);
  std::optional<bool> asTruth() const;
  Symbolic negated() const;
  Symbolic substituted(Substitution With) const;
  /// Both tests, or with \p IsOr either.
  static Symbolic combine(const Symbolic &First, const Symbolic &Second,
                          bool IsOr);
  /// The lesser of two integers, if this test chooses it.
  Symbolic lesser(const Symbolic &Then, const Symbolic &Else) const;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_SYMBOLIC_H
