//===- Statement.h - What a piece of code computes --------------*- C++ -*-===//
//
// A product, fill, copy, transpose, scaling, trace or library call is a
// Statement, with no flag for its kind:
//
//   for the indices within Ranges:  Output = Value
//
// Nothing here refers to IR. Bounds and addresses are polynomials whose atoms
// are indices and symbols. A symbol stands for a value that the code is given:
// a signed 64-bit integer in a polynomial, a pointer as a buffer, or a number.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_MODEL_STATEMENT_H
#define CHAINFOLD_MATMUL_MODEL_STATEMENT_H

#include "chainfold/Algebra/Polynomial.h"
#include <bitset>
#include <memory>
#include <vector>

namespace chainfold {

/// Atoms below this are indices.
constexpr AtomId FirstSymbol = 256;
constexpr bool isIndex(AtomId Atom) { return Atom < FirstSymbol; }
using IndexSet = std::bitset<FirstSymbol>;
IndexSet indicesOf(const Polynomial &P);

struct ElementType {
  bool IsFloat = false;
  /// 32 or 64 for floating point; 1 to 128 for integers. Of one part, if
  /// complex.
  unsigned Bits = 0;
  /// Two floating-point parts, the real one first.
  bool IsComplex = false;

  static ElementType integer(unsigned Bits) { return {false, Bits}; }
  static ElementType real(unsigned Bits) { return {true, Bits}; }
  static ElementType complex(unsigned Bits) { return {true, Bits, true}; }
  ElementType part() const { return {IsFloat, Bits}; }
  unsigned bytes() const { return (Bits + 7) / 8 * (IsComplex ? 2 : 1); }
  bool operator==(ElementType Other) const {
    return IsFloat == Other.IsFloat && Bits == Other.Bits &&
           IsComplex == Other.IsComplex;
  }
  bool operator!=(ElementType Other) const { return !(*this == Other); }
};

/// Index takes the values Begin, Begin + 1, ..., End - 1, which may be none.
/// The bounds are affine in the indices of earlier and enclosing ranges. No two
/// nested ranges have one index.
struct Range {
  AtomId Index = 0;
  Polynomial Begin, End;

  Polynomial extent() const { return End - Begin; }
  bool isRectangular() const {
    return (indicesOf(Begin) | indicesOf(End)).none();
  }
  bool operator==(const Range &Other) const {
    return Index == Other.Index && Begin == Other.Begin && End == Other.End;
  }
};
using RangeList = std::vector<Range>;
IndexSet indicesOf(llvm::ArrayRef<Range> Ranges);

/// The element that starts Address bytes after the pointer Buffer. It may have
/// any alignment.
struct Access {
  AtomId Buffer = 0;
  /// Affine in the indices: each has a stride that is a polynomial in symbols.
  Polynomial Address;
  ElementType Type;
  /// For an array of rows: Address then counts from the pointer that is stored
  /// this many bytes after Buffer.
  std::optional<Polynomial> Row = {};

  Polynomial stride(AtomId Index) const {
    return Address.divide(Polynomial::atom(Index)).first;
  }
  IndexSet indices() const {
    return indicesOf(Address) | (Row ? indicesOf(*Row) : IndexSet());
  }
  bool operator==(const Access &Other) const {
    return Buffer == Other.Buffer && Address == Other.Address &&
           Type == Other.Type && Row == Other.Row;
  }
  bool operator!=(const Access &Other) const { return !(*this == Other); }
};

/// Orders positive strides by their likely size.
std::pair<size_t, Integer> strideRank(const Polynomial &Stride);

/// Integers wrap. A complex product is (ac - bd, ad + bc), with no care for
/// infinities; a reader that needs other roundings spells out the parts.
enum class Op : uint8_t {
  Load,     ///< The element at Place.
  Symbol,   ///< The number that the atom Number is given.
  Constant, ///< With the bit pattern Number. Never complex.
  Position, ///< The polynomial Place.Address, wrapped to an integer type.
  Add,
  Subtract,
  Multiply,
  MultiplyAdd, ///< llvm.fmuladd: fused if the build's own target can.
  Divide,      ///< Of floating-point numbers.
  Negate,
  Conjugate,
  Complex, ///< From its two parts.
  RealPart,
  ImaginaryPart,
  /// To the node's type. Number is 1 if the integer that is widened, or that
  /// becomes or comes from floating point, is signed.
  Convert,
  /// With operands Start and Step:
  ///   Partial = Start; for the indices within Ranges, in order: Partial = Step
  Sum,
  Partial, ///< Of the innermost Sum in whose Step it stands.
  /// The first operand if the polynomial Place.Address passes the test, and
  /// else the second. The other is not evaluated and reads nothing.
  IfZero,
  IfNotNegative,
  /// Any other operation without side effects, on real numbers or integers. Its
  /// Name is an LLVM opcode ("ashr", "select"), a comparison ("fcmp olt"), an
  /// intrinsic without its types ("llvm.fabs") or a declared function
  /// ("tanhf").
  Opaque,
};

struct ExprNode;

/// An immutable tree that is cheap to copy, and compares by structure.
class Expr {
public:
  /// Nothing builds or walks a larger tree. That also bounds recursion.
  static constexpr unsigned MaxNodes = 1024;

  Expr() = default;
  explicit Expr(ExprNode Node);

  static Expr load(Access Place);
  static Expr symbol(AtomId Atom, ElementType Type);
  /// A small whole number, in any type.
  static Expr whole(int64_t Value, ElementType Type);
  static Expr constant(uint64_t Bits, ElementType Type);
  static Expr position(Polynomial Value, ElementType Type);
  /// Arithmetic, whose type follows from its operands.
  static Expr apply(Op Kind, std::vector<Expr> Operands);
  static Expr convert(Expr Operand, ElementType To, bool IsSigned);
  static Expr partial(ElementType Type);
  static Expr sum(RangeList Ranges, Expr Start, Expr Step);
  /// Start plus the sum of Term over the ranges.
  static Expr sumOf(RangeList Ranges, Expr Start, Expr Term);
  static Expr choose(Op Test, Polynomial Tested, Expr Then, Expr Else);
  static Expr opaque(std::string Name, ElementType Type,
                     std::vector<Expr> Operands);

  explicit operator bool() const { return Node != nullptr; }
  const ExprNode &operator*() const { return *Node; }
  const ExprNode *operator->() const { return Node.get(); }
  const Expr &operator[](unsigned Position) const;
  bool is(Op Kind) const;
  /// Whether this is the constant \p Value. Both zeros are zero.
  bool isWhole(int64_t Value) const;
  bool operator==(const Expr &Other) const;
  bool operator!=(const Expr &Other) const { return !(*this == Other); }

  /// Whether \p Test holds for any node.
  bool contains(llvm::function_ref<bool(const Expr &)> Test) const;
  bool contains(Op Kind) const;
  bool reads(AtomId Buffer) const;
  /// Rebuilds the tree from its leaves up, with each node passed through
  /// \p Change.
  Expr transform(llvm::function_ref<Expr(const Expr &)> Change) const;

private:
  std::shared_ptr<const ExprNode> Node;
};

struct ExprNode {
  Op Kind = Op::Constant;
  ElementType Type;
  std::vector<Expr> Operands = {};
  Access Place = {};
  uint64_t Number = 0;
  RangeList Ranges = {};
  std::string Name = {};

  /// Set by Expr. The nodes of the tree, a shared one counting for each use.
  unsigned Size = 1;
  /// Set by Expr. The indices that the value depends on.
  IndexSet FreeIndices = {};
  /// Set by Expr. Whether it depends on the Partial of an enclosing Sum.
  bool UsesPartial = false;
};

inline const Expr &Expr::operator[](unsigned Position) const {
  return Node->Operands[Position];
}
inline bool Expr::is(Op Kind) const { return Node->Kind == Kind; }
Expr operator+(Expr Left, Expr Right);
Expr operator-(Expr Left, Expr Right);
Expr operator*(Expr Left, Expr Right);

/// What the user permits for a statement's floating-point arithmetic. With
/// nothing permitted, each element gets exactly the operations of its Value.
struct Permission {
  bool Regroup = false;        ///< reassoc
  bool Fuse = false;           ///< contract
  bool IgnoreZeroSign = false; ///< nsz
  bool AssumeFinite = false;   ///< nnan and ninf: 0 * x is 0.
  bool Approximate = false;    ///< arcp and afn

  /// Exact algebra on finite values.
  static Permission algebra() { return {true, true, true, true, false}; }
  Permission operator&(Permission Other) const;
  Permission operator|(Permission Other) const;
};

/// Its instances may run in any order. Each writes an element of its own, and
/// reads no element that another writes.
struct Statement {
  RangeList Ranges;
  Access Output;
  Expr Value;
  Permission Permits = {};
};

/// The elements that an access reaches as its indices pass through Ranges,
/// which are all those around it, outermost first.
struct Region {
  Access Place;
  RangeList Ranges;
  /// Whether it stands in a choice, so that some of them are left out.
  bool IsPartial = false;
};
inline Region writtenBy(const Statement &S) { return {S.Output, S.Ranges}; }
std::vector<Region> readBy(const Statement &S);
/// What it reads, then what it writes.
inline std::vector<Region> reachedBy(const Statement &S) {
  std::vector<Region> Reached = readBy(S);
  Reached.push_back(writtenBy(S));
  return Reached;
}

/// A lower and an upper bound of \p P, which is affine in the indices, within
/// \p Ranges. They hold if no symbol that multiplies an index is negative.
std::pair<Polynomial, Polynomial> boundsOf(const Polynomial &P,
                                           llvm::ArrayRef<Range> Ranges);

/// How many values \p Index takes in the bounding box of \p Ranges.
Polynomial extentOf(AtomId Index, llvm::ArrayRef<Range> Ranges);

/// Replaces indices and symbols wherever they stand. An atom of a Range, a
/// buffer or a Symbol node can only become another atom.
using Substitution = llvm::function_ref<std::optional<Polynomial>(AtomId)>;
RangeList substitute(llvm::ArrayRef<Range> Ranges, Substitution With);
Access substitute(const Access &Place, Substitution With);
Expr substitute(const Expr &Value, Substitution With);
Statement substitute(const Statement &S, Substitution With);

/// Calls \p Visit for each mention of an index or symbol.
void forEachAtom(const Expr &Value, llvm::function_ref<void(AtomId)> Visit);
void forEachAtom(const Statement &S, llvm::function_ref<void(AtomId)> Visit);

/// Memory of a program's own, named by a symbol that is given no value.
struct Scratch {
  AtomId Buffer = 0;
  Polynomial Bytes;
};

/// Statements that run one after the other.
struct Program {
  std::vector<Statement> Statements;
  std::vector<Scratch> Temporaries = {};
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MODEL_STATEMENT_H
