//===- Formula.cpp - Graphs in matrix notation ----------------------------===//
//
// Each part of a value is written as the matrix between two of its indices. In
// a product, the index that the factors share stands between those two.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Write/Formula.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace chainfold;

constexpr size_t MaxFormulaLength = 160;
/// The missing side of a vector.
constexpr AtomId NoIndex = FirstSymbol;

struct FormulaWriter::Frame {
  const Graph *G;
  AtomId Row = NoIndex, Column = NoIndex;
  /// 1 right of a minus, and 2 in a product.
  unsigned Binds = 0;
  unsigned Depth = 0;

  Frame binding(unsigned Level) const { return {G, Row, Column, Level, Depth}; }
  Frame negated() const { return binding(std::max(Binds, 1U)); }
};

static bool has(const IndexSet &Indices, AtomId Index) {
  return Index != NoIndex && Indices[Index];
}

/// Whether a step of \p First goes further in \p Place than one of \p Second.
static bool isSlower(const Access &Place, AtomId First, AtomId Second) {
  auto Rank = [&](AtomId Index) {
    return std::pair(Place.Row && Place.Row->mentions(Index),
                     strideRank(Place.stride(Index)));
  };
  return Rank(First) > Rank(Second);
}

/// Removes the minus with which \p Text starts, if it has one.
static bool takeMinus(std::string &Text) {
  bool HasMinus = StringRef(Text).starts_with("-");
  Text.erase(0, HasMinus);
  return HasMinus;
}

static std::string negate(std::string Text) {
  return takeMinus(Text) ? Text : "-" + Text;
}

std::string FormulaWriter::writeLoad(const Access &Place, Frame In) {
  for (const Statement &S : In.G->Statements) {
    if (!isTensor(Place.Buffer) || S.Output.Buffer != Place.Buffer)
      continue;
    auto OwnIndex = [&](AtomId Index) {
      for (auto [Dimension, Each] : enumerate(S.Ranges))
        if (has(indicesOf(subscriptOf(Place, Dimension)), Index))
          return Each.Index;
      return NoIndex;
    };
    return write(S.Value, {In.G, OwnIndex(In.Row), OwnIndex(In.Column),
                           In.Binds, In.Depth});
  }
  std::pair Operand(Place.Buffer, Place.Address.substitute([](AtomId Atom) {
    return isIndex(Atom) ? std::optional(Polynomial()) : std::nullopt;
  }));
  size_t Position = find(Operands, Operand) - Operands.begin();
  if (Position == Operands.size())
    Operands.push_back(Operand);
  std::string Name(Position / 26 + 1, char('A' + Position % 26));
  if (!has(Place.indices(), In.Row) || !has(Place.indices(), In.Column))
    return Name;
  bool ByRows = isSlower(Place, In.Row, In.Column);
  if (ByRows == isSlower(Place, In.Column, In.Row))
    return Name;
  IsRowMajor = IsRowMajor.value_or(ByRows);
  return IsRowMajor == ByRows ? Name : Name + "'";
}

std::string FormulaWriter::writeInfix(Expr Left, StringRef Sign, Expr Right,
                                      Frame In) {
  bool IsProduct = Sign == "*";
  auto IsNumber = [](const Expr &Side) {
    return !Side.contains(Op::Load) && !Side.contains(Op::IfZero);
  };
  if (IsProduct && (Left.isWhole(-1) || Right.isWhole(-1)))
    return negate(write(Left.isWhole(-1) ? Right : Left, In.negated()));
  if (IsNumber(Right) || (IsNumber(Left) && Sign != " - "))
    return write(IsNumber(Right) ? Left : Right, In);

  Frame First = In.binding(IsProduct * 2),
        Second = In.binding(IsProduct ? 2 : Sign == " - ");
  auto IsWhole = [&](const Expr &Side) {
    return has(Side->FreeIndices, In.Row) && has(Side->FreeIndices, In.Column);
  };
  auto Owns = [](const Expr &Side, const Expr &Other, AtomId Index) {
    return has(Side->FreeIndices & ~Other->FreeIndices, Index);
  };
  AtomId Inner = NoIndex;
  IndexSet Shared = Left->FreeIndices & Right->FreeIndices;
  if (IsProduct && !IsWhole(Left) && !IsWhole(Right))
    for (AtomId Index : seq(FirstSymbol))
      if (Shared[Index] && Index != In.Row && Index != In.Column)
        Inner = Index;
  if (Inner != NoIndex) {
    bool Swaps = Owns(Right, Left, In.Row) || Owns(Left, Right, In.Column);
    WasSwapped = WasSwapped.value_or(Swaps);
    if (Swaps)
      std::swap(Left, Right);
    First.Column = Second.Row = Inner;
  }
  std::string Text = write(Left, First);
  if (Text.size() < MaxFormulaLength) {
    std::string Rest = write(Right, Second);
    if (bool HasMinus = takeMinus(Rest); HasMinus && IsProduct)
      Text = negate(Text);
    else if (HasMinus)
      Sign = Sign == " + " ? " - " : " + ";
    Text += Sign.str() + Rest;
  }
  if (In.Binds <= IsProduct)
    return Text;
  bool IsNegative = IsProduct && takeMinus(Text);
  return (IsNegative ? "-(" : "(") + Text + ")";
}

std::string FormulaWriter::write(const Expr &Value, Frame In) {
  if (In.Depth++ > MaxFormulaLength)
    return "...";
  switch (Value->Kind) {
  case Op::Load:
    return writeLoad(Value->Place, In);
  case Op::Add:
    return writeInfix(Value[0], " + ", Value[1], In);
  case Op::Subtract:
    return writeInfix(Value[0], " - ", Value[1], In);
  case Op::Multiply:
    return writeInfix(Value[0], "*", Value[1], In);
  case Op::Negate:
    return negate(write(Value[0], In.negated()));
  case Op::MultiplyAdd:
    return writeInfix(Value[2], " + ", Value[0] * Value[1], In);
  case Op::Sum: {
    Frame Shallow{In.G, NoIndex, NoIndex, 0, MaxFormulaLength - 2};
    return !Value[0].contains(Op::Load) || write(Value[0], Shallow) == "c"
               ? write(Value[1], In)
               : writeInfix(Value[0], " + ", Value[1], In);
  }
  case Op::IfZero:
    if (!Value[1].contains(Op::Load))
      return Value.contains(Op::Load)
                 ? "diag(" + write(Value[0], In.binding(0)) + ")"
                 : "I";
    return std::string(In.Binds > 0, '(') + write(Value[1], In.binding(0)) +
           " + diag" + std::string(In.Binds > 0, ')');
  case Op::Opaque:
    return "f(" +
           write(*std::max_element(
                     Value->Operands.begin(), Value->Operands.end(),
                     [](auto &A, auto &B) { return A->Size < B->Size; }),
                 In.binding(0)) +
           ")";
  default:
    return Value->Operands.empty() ? "c" : write(Value[0], In);
  }
}

std::string FormulaWriter::write(const Statement &Result, const Graph &G) {
  SmallVector<AtomId> Indices;
  for (const Range &Each : Result.Ranges)
    Indices.push_back(Each.Index);
  // Any others count the matrices of a batch.
  stable_sort(Indices, [&](AtomId First, AtomId Second) {
    return isSlower(Result.Output, Second, First);
  });
  bool IsMatrix = Indices.size() > 1;
  Indices.resize(2, NoIndex);
  auto WriteBy = [&](bool Columns) {
    if (IsMatrix)
      IsRowMajor = !Columns;
    return write(Result.Value, {&G, Indices[!Columns], Indices[Columns]});
  };
  // The first product of the source keeps its order.
  auto [Known, IsNew] = ByColumns.try_emplace(Result.Output.Buffer);
  if (IsNew) {
    auto Before = std::pair(Operands, IsRowMajor);
    WasSwapped.reset();
    WriteBy(false);
    Known->second = WasSwapped.value_or(false);
    std::tie(Operands, IsRowMajor) = Before;
  }
  return WriteBy(Known->second);
}

std::string FormulaWriter::write(const Graph &G) {
  SmallVector<std::string> Results;
  for (const Statement &S : G.Statements)
    if (!isTensor(S.Output.Buffer) && !is_contained(G.Mirrors, S.Output))
      Results.push_back(write(S, G));
  return join(Results, "; ");
}
