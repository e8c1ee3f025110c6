//===- Routine.h - Functions that multiply matrices -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_ROUTINE_H
#define CHAINFOLD_MATMUL_ANALYSIS_ROUTINE_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/Support/Error.h"
#include <array>
#include <optional>

namespace chainfold {

/// What a parameter is for. A routine for vectors calls B x, C y, and their
/// leading dimensions increments.
enum class Role {
  Layout,
  Side,
  Uplo,
  Diag,

  TransA,
  TransB,
  M,
  N,
  K,
  Alpha,
  Beta,
  A,
  B,
  C,
  Lda,
  Ldb,
  Ldc
};
constexpr unsigned RoleCount = unsigned(Role::Ldc) + 1;

/// The values of CBLAS's enumerations.
enum CblasCode {
  RowMajor = 101,
  ColumnMajor,
  NoTrans = 111,
  Trans,
  ConjTrans,
  Upper = 121,
  Lower,
  NonUnit = 131,
  Unit,
  LeftSide = 141,
  RightSide
};

/// The first code of an option, and its letters in the order of the codes.
std::pair<CblasCode, llvm::StringRef> spellingOf(Role Option);

/// The routines of BLAS by their names. Of the others only the effects are
/// known.
enum class Formula {
  Gemm,
  Gemv,
  Ger,
  Symm,
  Symv,
  Syrk,
  Trmm,
  Trmv,
  Axpy,
  Copy,
  Scal,
  Dot,
  Other
};

/// A routine of BLAS, or a function that is declared to be like gemm or gemv.
struct Routine {
  /// Reads "double, row_major, m, n, k, a, b, c": see chainfold.h.
  static llvm::Expected<Routine> parse(llvm::StringRef Description);
  /// Checks the types of the arguments of \p Call against the roles.
  llvm::Error check(const llvm::CallBase &Call) const;

  std::optional<unsigned> position(Role Of) const {
    return Positions[unsigned(Of)];
  }
  /// The argument for a role, or null if the routine has none.
  llvm::Value *argument(const llvm::CallBase &Call, Role Of) const;
  llvm::Type *element(llvm::LLVMContext &Context) const;
  static bool isSize(Role Of);
  static bool isOption(Role Of) { return Of <= Role::TransB; }

  bool IsDouble = false, IsComplex = false, IsForVectors = false;
  Formula Computes = Formula::Gemm;
  bool IsDeclared = true, ReturnsNumber = false;
  /// It reports no argument as invalid, and so always returns.
  bool AcceptsAnything = false;
  /// These hold where no parameter says otherwise.
  bool IsRowMajor = false, Accumulates = false;
  bool TransposesA = false, TransposesB = false;
  unsigned Parameters = 0;
  /// Fortran passes the lengths of strings after the parameters.
  bool HasStringLengths = false;
  /// The width of sizes passed by address, if the name gives it.
  unsigned SizeBits = 0;
  std::array<std::optional<unsigned>, RoleCount> Positions;
};

/// The BLAS routine with the symbol \p Name.
std::optional<Routine> findBlasRoutine(llvm::StringRef Name);

/// The symbol \p Name of a BLAS routine, for the routine \p Stem instead.
std::string siblingOf(llvm::StringRef Name, llvm::StringRef Stem);

/// What chainfold.h's macros say about the functions of a module.
struct Declarations {
  explicit Declarations(const llvm::Module &M);

  llvm::DenseMap<const llvm::Value *, llvm::SmallVector<llvm::StringRef, 1>>
      Descriptions;
  llvm::SmallPtrSet<const llvm::Value *, 4> MayReorder;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_ROUTINE_H
