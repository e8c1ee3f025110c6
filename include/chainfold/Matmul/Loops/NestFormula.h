//===- NestFormula.h - What a nest leaves in one element --------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_LOOPS_NESTFORMULA_H
#define CHAINFOLD_MATMUL_LOOPS_NESTFORMULA_H

#include "chainfold/Matmul/Loops/NestIndices.h"
#include "llvm/IR/FMF.h"

namespace chainfold {

/// What a nest is read as.
enum class NestKind {
  Product,
  OuterProduct, ///< C = alpha * u * v^T, a product with no loop that sums.
  Copy,         ///< C = alpha * A + beta * B, where B may be C.
};

/// Zero, or plus or minus a quotient of products of invariant scalars.
struct NestScale {
  bool IsZero = true, IsNegated = false;
  llvm::SmallVector<llvm::Value *, 2> Factors, Divisors;

  static NestScale one() { return {false, false, {}, {}}; }
  bool isOne() const { return *this == one(); }
  bool operator==(const NestScale &Other) const {
    return IsZero == Other.IsZero && IsNegated == Other.IsNegated &&
           Factors == Other.Factors && Divisors == Other.Divisors;
  }
};

/// How a nest does its arithmetic.
struct NestArithmetic {
  llvm::Type *Element = nullptr;
  /// What every floating-point operation permits.
  llvm::FastMathFlags Flags = llvm::FastMathFlags::getFast();
  bool UsesMulAdd = false;
  /// Its elements are floats, which it sums as doubles.
  bool IsWide = false;
  /// Beta scales the identity, which it writes as `i == j`.
  bool AddsIdentity = false;

  bool mayRegroup() const { return Flags.allowReassoc(); }
  bool operator==(const NestArithmetic &Other) const {
    return Element == Other.Element && !(Flags != Other.Flags) &&
           UsesMulAdd == Other.UsesMulAdd && IsWide == Other.IsWide &&
           AddsIdentity == Other.AddsIdentity;
  }
};

/// Alpha * (a sum of products of two loads) + Beta * (the old value, or
/// an addend). A copy has one load for its sum.
struct NestFormula {
  NestScale Alpha, Beta;
  /// The loop that sums, and the store that receives the sum.
  const llvm::Loop *SumLoop = nullptr;
  llvm::StoreInst *SumStore = nullptr;
  /// The factors of a term, and of one more that comes before the loop, if any.
  llvm::SmallVector<llvm::LoadInst *, 2> Operands, FirstTerm;
  /// The load of the addend, and the store that it goes into.
  llvm::LoadInst *Addend = nullptr;
  llvm::StoreInst *AddendStore = nullptr;
  /// A second addend, which only a copy may have.
  llvm::LoadInst *Other = nullptr;
  /// The comparison in an addend of `i == j`, and the store that it goes into.
  llvm::ICmpInst *Identity = nullptr;
  llvm::StoreInst *IdentityStore = nullptr;
  /// Whether the arithmetic is exactly that of a kernel.
  bool KeepsOrder = true;
};

using NestAddresses = llvm::DenseMap<const llvm::Value *, NestAddress>;

constexpr NestRefusal OtherStore =
    "it also stores something other than the product";

/// Whether \p V is a*b + c, rounded once or twice as the target likes.
bool isMulAdd(const llvm::Value *V);

/// If \p V is 1 where two integers are equal and else 0, their comparison.
llvm::ICmpInst *matchIdentity(llvm::Value *V);

/// Evaluates the stores on \p Path as if all reached one element, and notes in
/// \p Arithmetic what their operations permit.
NestRefusal readFormula(NestKind Kind, const NestRegion &Region,
                        const NestPath &Path, const NestAddresses &Addresses,
                        NestArithmetic &Arithmetic, NestFormula &Formula);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_NESTFORMULA_H
