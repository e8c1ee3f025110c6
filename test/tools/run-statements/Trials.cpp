//===- Trials.cpp - Random statements and conditions ----------------------===//

#include "Harness.h"
#include <numeric>

using namespace llvm;
using namespace chainfold;

static const ElementType Float = ElementType::real(32),
                         Double = ElementType::real(64);

static void put(Trial &Case, int64_t Position, ElementType Type,
                int64_t Value) {
  uint64_t Bits = Expr::whole(Value, Type)->Number;
  std::memcpy(&Case.State.Memory[Position], &Bits, Type.bytes());
}

namespace {
struct Maker {
  AtomId addIndex(int64_t Extent);
  Range rangeOf(AtomId Index) const { return {Index, 0, Extents[Index]}; }
  Polynomial sizeOf(int64_t Size) {
    return Random.oneIn(OneInIsSymbol) ? Polynomial::atom(Case.addSize(Size))
                                       : Size;
  }
  /// A new array whose dimensions are \p Indices, the innermost first.
  Access addArray(ArrayRef<AtomId> Indices, ElementType Type, bool IsPlain);

  Dice &Random;
  Trial Case = {};
  int64_t OneInIsSymbol = Random.among({1, 2, 1000});
  std::vector<Polynomial> Extents = {};
};
} // namespace

AtomId Maker::addIndex(int64_t Extent) {
  Extents.push_back(sizeOf(Extent));
  return Extents.size() - 1;
}

Access Maker::addArray(ArrayRef<AtomId> Indices, ElementType Type,
                       bool IsPlain) {
  Polynomial Address, Stride = Type.bytes();
  if (!IsPlain && Random.oneIn(4))
    Stride = Stride * sizeOf(Random.between(1, 3));
  for (AtomId Index : Indices) {
    Polynomial Position = Polynomial::atom(Index);
    Address +=
        Stride * (!IsPlain && Random.oneIn(4) ? Extents[Index] - 1 - Position
                                              : Position);
    Stride =
        Stride * (Extents[Index] + (IsPlain ? 0 : Random.among({0, 0, 1})));
  }
  RangeList Ranges;
  for (AtomId Index : Indices)
    Ranges.push_back(rangeOf(Index));
  Polynomial Last = boundsOf(Address, Ranges).second;
  if (Last.isTooLarge() && !IsPlain)
    return addArray(Indices, Type, true);
  auto Bytes = int64_t(Case.State.valueOf(Last)) + Type.bytes();
  int64_t Start = Case.allocate(Bytes, Random.oneIn(2));
  for (int64_t Done = 0; Done < Bytes; Done += Type.part().bytes())
    put(Case, Start + Done, Type.part(), Random.between(1, 200));
  int64_t Offset = Random.between(0, 2) * Type.bytes();
  return {Case.addPointer(Start - Offset), Address + Offset, Type};
}

Trial chainfold::randomMap(Dice &Random) {
  Maker Make{Random};
  Statement S;
  SmallVector<AtomId> Indices;
  for (int64_t Rank = Random.among({1, 2, 2, 2, 3, 3, 4, 5, 6}), Room = 20000;
       Rank; --Rank) {
    int64_t Extent = std::min<int64_t>(
        Room, Random.between(1, Random.among({4, 9, 20, 40, 150})));
    Room /= Extent;
    Indices.push_back(Make.addIndex(Extent));
    S.Ranges.push_back(Make.rangeOf(Indices.back()));
  }
  auto AnyType = [&] {
    return Random.among({ElementType::integer(8), ElementType::integer(16),
                         ElementType::integer(32), Float, Double});
  };
  ElementType Type = Random.oneIn(6)
                         ? ElementType::complex(Random.among({32, 64}))
                         : AnyType();
  auto Read = [&](ElementType Of) {
    SmallVector<AtomId> Own = Indices;
    Random.shuffle(Own);
    if (Random.oneIn(6))
      Own.pop_back();
    return Expr::load(Make.addArray(Own, Of, !Random.oneIn(3)));
  };
  Random.shuffle(Indices);
  S.Output = Make.addArray(Indices, Type, !Random.oneIn(4));
  S.Value = Read(Type.IsComplex || !Random.oneIn(5) ? Type
                 : Type.IsFloat                     ? AnyType()
                                                    : ElementType::integer(16));
  S.Value = Expr::convert(S.Value, Type, true);
  Polynomial Mixed = Polynomial::atom(Indices.front()) -
                     Polynomial::atom(Indices.back()) * 2 + 3;
  switch (Random.between(0, 11)) {
  case 0:
    S.Value = S.Value + Expr::load(S.Output);
    break;
  case 1:
    S.Value = S.Value * Read(Type);
    break;
  case 2:
    if (!Type.IsComplex)
      S.Value = S.Value *
                Expr::symbol(Make.Case.addNumber(
                                 Type, int64_t(Expr::whole(3, Type)->Number)),
                             Type);
    break;
  case 3:
    if (!Type.IsComplex)
      S.Value = S.Value +
                Expr::convert(Expr::position(Mixed, ElementType::integer(32)),
                              Type, true);
    break;
  case 4:
    S.Value =
        Expr::choose(Op::IfNotNegative, Mixed, S.Value, Expr::whole(7, Type));
    break;
  case 5: {
    // The output under another name.
    Access Same = S.Output;
    Same.Buffer = Make.Case.addPointer(Make.Case.State.Atoms[Same.Buffer]);
    S.Value = Expr::load(Same) - S.Value;
    break;
  }
  case 6:
    if (Indices.size() > 1 && Random.oneIn(2))
      S.Ranges.back().Begin = Polynomial::atom(S.Ranges.front().Index);
    break;
  default:
    break;
  }
  Make.Case.Does.Statements.push_back(S);
  return Make.Case;
}

/// One product or two, with few layouts, so that kernels are shared.
Trial chainfold::randomProducts(Dice &Random) {
  Maker Make{Random};
  ElementType Type = Random.among({Double, ElementType::integer(32)});
  int64_t Largest = Random.among({4, 12, 48});
  auto AddIndex = [&] {
    return Make.addIndex(Random.between(Largest * 3 / 4, Largest));
  };
  auto Matrix = [&](AtomId Row, AtomId Column) {
    return Make.addArray({Column, Row}, Type, true);
  };
  auto Multiply = [&](const Access &To, const Access &Left, AtomId I, AtomId J,
                      AtomId K) {
    Make.Case.Does.Statements.push_back(
        {{Make.rangeOf(I), Make.rangeOf(J)},
         To,
         Expr::sumOf({Make.rangeOf(K)}, Expr::whole(0, Type),
                     Expr::load(Left) * Expr::load(Matrix(K, J)))});
  };
  AtomId I = AddIndex(), J = AddIndex(), K = AddIndex();
  Access First = Matrix(I, J);
  Multiply(First, Matrix(I, K), I, J, K);
  if (Random.oneIn(2)) {
    AtomId L = AddIndex();
    Multiply(Matrix(I, L), First, I, L, J);
    Polynomial Bytes = Make.Extents[I] * Make.Extents[J] * Type.bytes();
    if (Bytes.asConstant().value_or(Unbounded) < 2048)
      Make.Case.Does.Temporaries.push_back(
          {First.Buffer, Bytes + First.Address.constantTerm()});
  }
  return Make.Case;
}

static Trial randomZeros(Dice &Random) {
  Maker Make{Random};
  ElementType Type = Random.among({Float, Double, ElementType::integer(8)});
  SmallVector<AtomId> Indices{Make.addIndex(Random.between(1, 9)),
                              Make.addIndex(Random.between(1, 600))};
  RangeList Ranges{Make.rangeOf(0), Make.rangeOf(1)};
  Random.shuffle(Indices);
  Access Place = Make.addArray(Indices, Type, false);
  Machine &State = Make.Case.State;
  for (AtomId Index : Indices) {
    auto Last = int64_t(State.valueOf(Make.Extents[Index])) - 1;
    State.Atoms[Index] =
        Random.among({int64_t(0), Last, Random.between(0, Last)});
  }
  put(Make.Case,
      State.Atoms[Place.Buffer] + int64_t(State.valueOf(Place.Address)), Type,
      Random.between(0, 1));
  Make.Case.Tests.NotZero.push_back({Ranges, Expr::load(Place)});
  return Make.Case;
}

/// The rows of two matrices in any order, of which one may be moved.
Trial chainfold::randomScan(Dice &Random) {
  if (Random.oneIn(4))
    return randomZeros(Random);
  Maker Make{Random};
  Trial &Case = Make.Case;
  int64_t Rows =
              Random.between(1, Random.among({3, 3, 20, 20, 60, 60, 300, 500})),
          Columns = Random.between(1, 3);
  // Only long rows pay for being sorted in several chunks.
  RangeList Ranges{Make.rangeOf(Make.addIndex(Rows)),
                   Make.rangeOf(Make.addIndex(Columns))};
  if (Rows > 384)
    Ranges[1].End = Columns = 520;
  ElementType Byte = ElementType::integer(8);
  int64_t Pool = Case.allocate((2 * Rows + 2) * Columns, false) + Columns;
  std::vector<int64_t> Places(2 * Rows);
  std::iota(Places.begin(), Places.end(), 0);
  if (Random.oneIn(2))
    Random.shuffle(Places);
  else if (Random.oneIn(2))
    std::reverse(Places.begin(), Places.end());
  SmallVector<Region, 2> Matrices;
  bool SecondIsDense = Random.oneIn(4);
  for (int64_t Matrix : {0, 1}) {
    int64_t Array = Case.allocate(Rows * 8, Random.oneIn(2));
    for (int64_t Row : seq(Rows)) {
      Case.StoredPointers.push_back(Array + Row * 8);
      put(Case, Array + Row * 8, ElementType::integer(64),
          Pool + Places[2 * Row + Matrix] * Columns);
    }
    Matrices.push_back({{Case.addPointer(Array), Polynomial::atom(1), Byte,
                         Polynomial::atom(0) * 8},
                        Ranges});
  }
  if (SecondIsDense)
    Matrices[1] = {
        {Case.addPointer(Pool + Random.between(-Columns, 2 * Rows * Columns)),
         Polynomial::atom(1), Byte},
        {Ranges[1]}};
  if (Random.oneIn(2))
    put(Case, Case.StoredPointers[Random.between(0, 2 * Rows - 1)],
        ElementType::integer(64),
        Pool + Random.between(-Columns, 2 * Rows * Columns));
  Case.Tests.DistinctRows.push_back(Matrices[0]);
  Case.Tests.Apart.push_back({Matrices[0], Matrices[1]});
  return Case;
}
