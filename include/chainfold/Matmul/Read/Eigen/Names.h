//===- Names.h - Eigen's types and functions, by their names ----*- C++ -*-===//
//
// A mangled name spells the whole type of an expression. The members that Eigen
// instantiated for that type then say where its parts are, so no layout is
// assumed.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_NAMES_H
#define CHAINFOLD_MATMUL_READ_EIGEN_NAMES_H

#include "llvm/ADT/StringMap.h"
#include "llvm/IR/Module.h"

namespace chainfold::eigen {

/// A demangled type without its outer const. It refers to the parsed text.
struct TypeName {
  explicit TypeName(llvm::StringRef Spelling);

  /// Whether this is Eigen::Template with at least \p Count arguments.
  bool is(llvm::StringRef Template, unsigned Count) const;
  TypeName operator[](unsigned Position) const {
    return TypeName(Arguments[Position]);
  }
  /// The argument at \p Position, if it is a number.
  std::optional<int64_t> number(unsigned Position) const;

  llvm::StringRef Text, Name;
  llvm::SmallVector<llvm::StringRef, 6> Arguments;
};

struct FunctionName {
  /// Both parts are empty if the name does not demangle.
  explicit FunctionName(const llvm::Function &F);

  /// The class or namespace, and the rest with its template arguments.
  std::string Scope, Own;
};

/// For a remark.
std::string shortNameOf(const llvm::Function &F);
/// The mangled name of \p F after "Eigen::", or nothing if it is elsewhere.
llvm::StringRef nameInEigen(const llvm::Function &F);
/// Whether \p F is one of Eigen's rows(), cols() and size().
bool isSizeGetter(const llvm::Function &F);
/// Whether \p F is a member of Matrix, Array or their base with the storage.
bool isPlainMember(const llvm::Function &F);
bool isPlainConstructor(const llvm::Function &F);
bool isPlainDestructor(const llvm::Function &F);

/// Finds the instantiated members of Eigen's classes.
class Members {
public:
  explicit Members(llvm::Module &M);

  /// The member of \p Owner or of a base that takes no argument, or null.
  llvm::Function *getter(const TypeName &Owner, llvm::StringRef Name);
  /// resize(rows, columns).
  llvm::Function *resizer(const TypeName &Owner);
  llvm::Function *destructor(const TypeName &Owner);

private:
  using Table = llvm::StringMap<llvm::Function *>;
  /// The functions whose mangled name ends in \p Suffix, by their class.
  const Table &tableOf(llvm::StringRef Suffix);
  llvm::Function *find(const TypeName &Owner, llvm::StringRef Suffix,
                       unsigned Arity);

  std::vector<llvm::Function *> Functions;
  llvm::StringMap<Table> Tables;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_NAMES_H
