//===- Expression.h - What an assignment of Eigen's says --------*- C++ -*-===//
//
// However the user spells an assignment, Eigen forwards it to one of a few
// function templates, whose arguments are the target and the whole expression.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_EXPRESSION_H
#define CHAINFOLD_MATMUL_READ_EIGEN_EXPRESSION_H

#include "chainfold/Matmul/Model/Statement.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "chainfold/Matmul/Read/Eigen/Survey.h"

namespace chainfold::eigen {

constexpr int64_t Dynamic = -1;

/// What a type says of one dimension.
struct Extent {
  int64_t Exact = Dynamic, Most = Dynamic;

  bool isFixed() const { return Exact != Dynamic; }
  bool isBounded() const { return Most != Dynamic; }
};

struct Shape {
  ElementType Element;
  Extent Rows, Columns;
  /// Of what is in memory.
  bool IsRowMajor = false;
  int64_t FixedRowStride = Dynamic, FixedColumnStride = Dynamic;

  bool isFixed() const { return Rows.isFixed() && Columns.isFixed(); }
  /// Otherwise a plain object of this shape uses the heap.
  bool isBounded() const { return Rows.isBounded() && Columns.isBounded(); }
};

enum class Form : uint8_t {
  Stored,    ///< A plain object, or a Map, Ref or block of memory.
  Evaluated, ///< Anything else. Eigen evaluates it into its one operand.
  Constant,
  Identity,
  Product,
  Sum,
  Difference,
  Times, ///< Element by element, as with a scalar factor.
  Over,
  Negated,
  Conjugated,
  Transposed,
  Wrapped, ///< array() and matrix().
  Block,
  AsDiagonal,
  DiagonalOf,
  Total, ///< Of a column.
  Triangular,
  SelfAdjoint,
};

/// The bits of Eigen::UpLoType.
enum Triangle : uint8_t { Lower = 1, Upper = 2, UnitDiag = 4, ZeroDiag = 8 };

/// A part of an expression, with the members that take its object apart. Those
/// that the type makes needless are null.
struct Node : Shape {
  Form Kind = Form::Stored;
  std::string Type;
  std::vector<Node> Operands;
  /// Returns this object, given that of the enclosing expression.
  llvm::Function *Reach = nullptr;
  llvm::Function *RowCount = nullptr, *ColumnCount = nullptr;
  /// The first element of what is stored; the value of a constant.
  llvm::Function *Data = nullptr;
  /// In elements. A plain object has none, and a vector needs only one.
  llvm::Function *RowStride = nullptr, *ColumnStride = nullptr;
  llvm::Function *FirstRow = nullptr, *FirstColumn = nullptr;
  /// For what is Evaluated. The destructor is null where it does nothing.
  llvm::Function *Construct = nullptr, *Destroy = nullptr;
  /// Which diagonal, or which triangle.
  int64_t Mode = 0;
  /// Whether it is a Matrix or an Array.
  bool IsPlain = false;
  /// Whether Eigen computes a product's elements as it needs them.
  bool IsLazy = false;

  /// Whether \p Test holds for this node or one below it.
  bool contains(llvm::function_ref<bool(const Node &)> Test) const;
  bool contains(Form Wanted) const;
  unsigned count(Form Wanted) const;
  /// Whether this only picks or scales the elements of something in memory.
  bool isView() const;
};

enum class Update : uint8_t { Set, Add, Subtract };

/// What every call of one of Eigen's functions does. Its first argument is the
/// target and its second the source. Where a product has no object of its own,
/// the second and third are the factors.
struct Assignment {
  Node Target, Source;
  Update How = Update::Set;
  bool TakesFactors = false;
  /// Whether the operands of a product may overlap the target.
  bool AllowsAliasing = false;
  /// A row is assigned to a column, or the reverse.
  bool Transposes = false;
  /// Set if the target takes the size of the source.
  llvm::Function *Resize = nullptr;

  unsigned objectCount() const { return TakesFactors ? 3 : 2; }
};

struct Reading {
  std::optional<Assignment> Does;
  /// Why a function that assigns a product is not understood.
  std::string Obstacle;
};

/// Returns neither for a function that assigns no product.
Reading readAssignment(llvm::Function &F, Members &Library, Survey &Below);

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_EXPRESSION_H
