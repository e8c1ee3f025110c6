//===- Ring.h - Exact stand-ins for elements --------------------*- C++ -*-===//
//
// A floating-point number stands for its residue modulo the prime 2^31 - 1.
// Sums, products and quotients are then exact in any order. The sign keeps its
// bit, so code that negates by flipping that bit still does. Integers wrap.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_CHECK_RING_H
#define CHAINFOLD_MATMUL_READ_EIGEN_CHECK_RING_H

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MathExtras.h"
#include <cmath>

namespace chainfold::eigen {

/// Its members take and give bit patterns.
struct Ring {
  static constexpr uint64_t Prime = (uint64_t(1) << 31) - 1;

  bool IsFloat = false;
  unsigned Bits = 64;

  uint64_t sign() const { return uint64_t(1) << (Bits - 1); }
  /// One pattern for each value.
  uint64_t normal(uint64_t A) const {
    if (!IsFloat)
      return A & (sign() | (sign() - 1));
    uint64_t Residue = (A & (sign() - 1)) % Prime;
    return A & sign() && Residue ? Prime - Residue : Residue;
  }
  uint64_t negate(uint64_t A) const {
    return normal(IsFloat ? A ^ sign() : -A);
  }
  uint64_t add(uint64_t A, uint64_t B) const {
    return reduce(normal(A) + normal(B));
  }
  uint64_t subtract(uint64_t A, uint64_t B) const { return add(A, negate(B)); }
  uint64_t multiply(uint64_t A, uint64_t B) const {
    return reduce(normal(A) * normal(B));
  }
  /// Of floating point, by Fermat's little theorem.
  uint64_t divide(uint64_t A, uint64_t B) const {
    for (uint64_t Power = Prime - 2; Power; Power /= 2, B = multiply(B, B))
      A = Power % 2 ? multiply(A, B) : A;
    return A;
  }
  /// An infinity or a NaN is a mask, and keeps its bits.
  uint64_t constant(const llvm::APFloat &Value) const {
    if (!Value.isFinite())
      return Value.bitcastToAPInt().getZExtValue();
    int Exponent = 0;
    double Fraction = std::frexp(std::fabs(Value.convertToDouble()), &Exponent);
    // 2^31 is 1.
    uint64_t Scale = uint64_t(1) << llvm::mod(Exponent - 53, 31);
    return reduce(reduce(uint64_t(std::ldexp(Fraction, 53))) * Scale) |
           (Value.isNegative() ? sign() : 0);
  }

private:
  uint64_t reduce(uint64_t A) const { return IsFloat ? A % Prime : normal(A); }
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_CHECK_RING_H
