//===- Sums.cpp - Random statements with sums -----------------------------===//
//
// Where sums may be regrouped, elements are small whole numbers. Otherwise they
// are fractions, whose sums show the order of their terms.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;
using namespace chainfold;

static cl::opt<bool> IsLarge("large",
                             cl::desc("Sums with work enough for the heap"));

namespace {

class SumMaker {
public:
  explicit SumMaker(Dice &Random);

  Trial makeSum();
  Trial makeGeneral();
  Trial makeChain();

private:
  Polynomial sizeOf(int64_t Size) {
    return Random.oneIn(OneInIsSymbol) ? Polynomial::atom(Case.addSize(Size))
                                       : Size;
  }
  Range addRange(int64_t Extent);
  int64_t pickExtent();
  void slant(Range &Inner, const Range &Outer);
  uint64_t pickBits(ElementType Of);
  Access addArray(SmallVector<AtomId> Indices, ElementType Of);
  Expr read(ArrayRef<AtomId> Indices);
  Expr addScalar();
  Expr addFactor(AtomId Outer, ArrayRef<AtomId> Inner);
  Expr addSum(const Statement &S, Expr Start);
  Expr finish(const Statement &S, const Expr &Sum);

  Dice &Random;
  Trial Case;
  int64_t OneInIsSymbol, Room;
  /// Of sums, and of their operands in memory.
  ElementType Type, Stored;
  Permission Permits;
  bool IsPlain = false;
  /// Whether there are many tiny products, most of one size.
  bool IsBatch = false;
  int64_t TinySize = 0;
  /// The size of the arrays along each index.
  std::vector<Polynomial> Extents;
};

} // namespace

SumMaker::SumMaker(Dice &Random)
    : Random(Random), OneInIsSymbol(Random.among({1, 1, 2, 1000})),
      Room(40000) {
  ElementType Float = ElementType::real(32), Double = ElementType::real(64),
              Int = ElementType::integer(32);
  std::tie(Type, Stored) = Random.among<std::pair<ElementType, ElementType>>(
      {{Float, Float},
       {Float, Float},
       {Double, Double},
       {Double, Double},
       {Double, Double},
       {Double, Float},
       {Int, Int},
       {Int, ElementType::integer(Random.among({8, 16}))},
       {ElementType::integer(16), ElementType::integer(16)},
       {ElementType::complex(32), ElementType::complex(32)},
       {ElementType::complex(64), ElementType::complex(64)}});
  if (Random.oneIn(2))
    Permits = Permission::algebra();
}

Range SumMaker::addRange(int64_t Extent) {
  Extents.push_back(sizeOf(Extent));
  return {AtomId(Extents.size() - 1), 0, Extents.back()};
}

int64_t SumMaker::pickExtent() {
  if (IsLarge)
    return Random.between(101, 110);
  if (IsBatch)
    return Random.oneIn(4) ? Random.between(2, 5) : TinySize;
  int64_t Extent =
      std::min(Room, Random.between(1, Random.among({3, 9, 20, 40, 90})));
  Room /= Extent;
  return Extent;
}

/// Gives \p Inner a bound that follows the index of \p Outer.
void SumMaker::slant(Range &Inner, const Range &Outer) {
  Polynomial Index = Polynomial::atom(Outer.Index);
  if (Random.oneIn(4))
    Index = Extents[Outer.Index] - 1 - Index;
  if (Random.oneIn(4)) {
    Polynomial Width =
        sizeOf(Random.between(Case.State.valueOf(Extents[Outer.Index]) < 2, 5));
    Extents[Inner.Index] = Extents[Outer.Index] + Width;
    Inner = {Inner.Index, Index, Index + Width};
    return;
  }
  if (Random.oneIn(2)) {
    Inner.Begin = Index + Random.between(0, 1);
    Inner.End = Extents[Inner.Index] = Inner.End + 1;
    return;
  }
  Extents[Inner.Index] = Extents[Outer.Index] + 1;
  Inner.End = Index + Random.between(1, 2);
}

uint64_t SumMaker::pickBits(ElementType Of) {
  if (!Of.IsFloat)
    return Random.between(-100, 100);
  // The interpreter rounds a complex product once.
  double Number = Permits.Regroup || Type.IsComplex
                      ? double(Random.between(1, 3))
                      : double(Random.between(-9999, 9999)) / 777;
  return Of.Bits == 32 ? bit_cast<uint32_t>(float(Number))
                       : bit_cast<uint64_t>(Number);
}

Access SumMaker::addArray(SmallVector<AtomId> Indices, ElementType Of) {
  Random.shuffle(Indices);
  if (IsBatch)
    std::stable_partition(Indices.begin(), Indices.end(),
                          [](AtomId Index) { return Index != 0; });
  bool HasRows = !IsPlain && Indices.size() > 1 && Random.oneIn(10);
  AtomId RowIndex = HasRows ? Indices.pop_back_val() : 0;
  Polynomial Address, Stride = Of.bytes();
  if (!IsPlain && Random.oneIn(12))
    Stride = Stride * sizeOf(Random.between(1, 3));
  RangeList Ranges;
  for (AtomId Index : Indices) {
    Polynomial Position = Polynomial::atom(Index);
    if (!IsPlain && Random.oneIn(20))
      Position = Extents[Index] - 1 - Position;
    Address += Stride * Position;
    Stride = Stride * (Extents[Index] + (!IsPlain && Random.oneIn(5)));
    Ranges.push_back({Index, 0, Extents[Index]});
  }
  auto Bytes = int64_t(Case.State.valueOf(boundsOf(Address, Ranges).second)) +
               Of.bytes();
  auto Rows = int64_t(HasRows ? Case.State.valueOf(Extents[RowIndex]) : 1);
  int64_t Start = Case.allocate(Bytes * Rows, Random.oneIn(2));
  for (int64_t Done = 0; Done < Bytes * Rows; Done += Of.part().bytes()) {
    uint64_t Bits = pickBits(Of);
    std::memcpy(&Case.State.Memory[Start + Done], &Bits, Of.part().bytes());
  }
  if (!HasRows)
    return {Case.addPointer(Start), Address, Of};
  int64_t Table = Case.allocate(8 * Rows, Random.oneIn(2));
  for (int64_t Row : seq(Rows)) {
    int64_t Position = Start + (Rows - 1 - Row) * Bytes;
    std::memcpy(&Case.State.Memory[Table + 8 * Row], &Position, 8);
    Case.StoredPointers.push_back(Table + 8 * Row);
  }
  return {Case.addPointer(Table), Address, Of, Polynomial::atom(RowIndex) * 8};
}

Expr SumMaker::read(ArrayRef<AtomId> Indices) {
  Expr Element =
      Expr::convert(Expr::load(addArray(SmallVector<AtomId>(Indices), Stored)),
                    Type, Random.oneIn(2));
  return Type.IsComplex && Random.oneIn(3)
             ? Expr::apply(Op::Conjugate, {Element})
             : Element;
}

Expr SumMaker::addScalar() {
  if (Type.IsComplex || Random.oneIn(4))
    return read({});
  return Expr::symbol(Case.addNumber(Type, int64_t(pickBits(Type))), Type);
}

Expr SumMaker::addFactor(AtomId Outer, ArrayRef<AtomId> Inner) {
  SmallVector<AtomId> Indices(Inner);
  if (!is_contained(Indices, Outer))
    Indices.push_back(Outer);
  Expr Factor = read(Indices);
  if (Random.oneIn(12))
    return Expr::choose(Random.among({Op::IfNotNegative, Op::IfZero}),
                        Polynomial::atom(Outer) - Polynomial::atom(Inner[0]),
                        Factor, read(Indices));
  return Random.oneIn(8) ? addScalar() * Factor : Factor;
}

Expr SumMaker::addSum(const Statement &S, Expr Start) {
  RangeList Ranges{
      addRange(IsLarge ? Random.among({105, 400, 600}) : pickExtent())};
  if (!IsLarge && Random.oneIn(6))
    Ranges.insert(Ranges.begin(), addRange(Random.between(1, 3)));
  if (Random.oneIn(5))
    slant(Ranges.back(), S.Ranges[Random.between(0, S.Ranges.size() - 1)]);
  SmallVector<AtomId> Inner;
  for (const Range &Each : reverse(Ranges))
    Inner.push_back(Each.Index);
  size_t Rank = S.Ranges.size();
  auto AddProduct = [&] {
    SmallVector<AtomId> Shared = Inner;
    if (Rank > 2 || IsBatch)
      Shared.push_back(S.Ranges[0].Index);
    Expr Left = addFactor(S.Ranges[Rank - 1].Index, Shared);
    Expr Term =
        Left * addFactor(Rank > 1 ? S.Ranges[Rank - 2].Index : Inner[0],
                         Random.oneIn(IsBatch ? 5 : 2) ? Inner : Shared);
    return Random.oneIn(8) ? Term * read(Inner) : Term;
  };
  Expr Partial = Expr::partial(Type), Term = AddProduct();
  Expr Step = Random.oneIn(8) ? Partial - Term : Partial + Term;
  if (Random.oneIn(10))
    Step = Step + AddProduct();
  else if (Random.oneIn(20))
    Step =
        Expr::choose(Op::IfZero, Polynomial::atom(Inner[0]) - 1, Partial, Step);
  else if (Random.oneIn(20) && !IsLarge) {
    Range Twice = addRange(2);
    Step = Expr::sumOf({Twice}, Step, read({Inner[0], Twice.Index}));
  }
  return Expr::sum(Ranges, std::move(Start), Step);
}

Expr SumMaker::finish(const Statement &S, const Expr &Sum) {
  // The output under another name.
  Access Same = S.Output;
  if (!Same.Row)
    Same.Buffer = Case.addPointer(Case.State.Atoms[Same.Buffer]);
  Expr Old = Expr::load(Same);
  switch (Random.between(0, IsLarge ? 3 : 11)) {
  case 0:
    return addScalar() * Sum + addScalar() * Old;
  case 1:
    return Old - Sum;
  case 2:
    if (Type.IsComplex)
      return Sum;
    return Expr::opaque(Type.IsFloat ? "llvm.maxnum" : "llvm.smax", Type,
                        {Sum + read(S.Ranges[0].Index), Expr::whole(1, Type)});
  case 4:
    return Sum + addSum(S, Expr::whole(0, Type));
  case 5:
    return addSum(S, Sum);
  case 6:
    return Expr::choose(Op::IfZero,
                        Polynomial::atom(Case.addSize(Random.between(0, 1))),
                        Sum, Sum + Old);
  case 7:
    return Sum + Expr::choose(Op::IfZero,
                              Polynomial::atom(S.Ranges.front().Index) -
                                  Polynomial::atom(S.Ranges.back().Index),
                              addScalar(), Expr::whole(2, Type));
  default:
    return Sum;
  }
}

Trial SumMaker::makeSum() {
  Statement S;
  S.Permits = Permits;
  int64_t Rank = IsLarge ? 2 : Random.among({1, 2, 2, 2, 2, 3, 3});
  IsPlain = IsBatch = Rank > 1 && !IsLarge && Random.oneIn(Rank == 3 ? 2 : 8);
  TinySize = Random.between(2, 4);
  SmallVector<AtomId> Indices;
  for (int64_t Left = Rank; Left; --Left) {
    S.Ranges.push_back(addRange(Left == 3 || (IsBatch && Left == Rank)
                                    ? Random.between(1, 20)
                                    : pickExtent()));
    Indices.push_back(S.Ranges.back().Index);
  }
  if (Rank > 1 && Random.oneIn(5))
    slant(S.Ranges.back(), S.Ranges[Random.between(0, Rank - 2)]);
  S.Output = addArray(Indices, Type);
  Expr Start = Random.oneIn(2)   ? Expr::whole(0, Type)
               : Random.oneIn(3) ? read(Indices.back())
                                 : Expr::load(S.Output);
  S.Value = finish(S, addSum(S, Start));
  Case.Does.Statements.push_back(S);
  return Case;
}

/// A real product of run-time sizes, with the starts and endings of BLAS.
Trial SumMaker::makeGeneral() {
  OneInIsSymbol = 1;
  IsPlain = IsLarge || !Random.oneIn(3);
  Stored = Type = ElementType::real(Random.among({32, 64}));
  std::array<int64_t, 3> Sizes{pickExtent(), pickExtent(), pickExtent()};
  if (IsLarge)
    Sizes = Random.among<std::array<int64_t, 3>>(
        {{21, 197, 260}, {3, 211, 170}, {9, 20, 2000}});
  else if (Random.oneIn(2))
    Sizes = {Random.between(1, 8), Random.between(1, 55),
             Random.between(1, 55)};
  Random.shuffle(Sizes);
  Statement S{{addRange(Sizes[0]), addRange(Sizes[1])}, {}, {}, Permits};
  Range Depth = addRange(Sizes[2]);
  SmallVector<AtomId> Indices{0, 1}, Left{0, Depth.Index},
      Right{1, Depth.Index};
  if (!IsLarge && Random.oneIn(6)) {
    S.Ranges.push_back(addRange(2));
    Indices.push_back(S.Ranges.back().Index);
    Left.push_back(Indices.back());
  }
  S.Output = addArray(Indices, Type);
  auto Scaled = [&](const Expr &Value, int64_t OneIn) {
    return !Random.oneIn(OneIn) ? Value
           : Random.oneIn(4)    ? Expr::apply(Op::Negate, {Value})
                                : addScalar() * Value;
  };
  Access Same = S.Output;
  if (!Same.Row)
    Same.Buffer = Case.addPointer(Case.State.Atoms[Same.Buffer]);
  auto Other = [&] {
    return Random.oneIn(3) ? read(AtomId(Random.between(0, 1)))
                           : Expr::load(Same);
  };
  Expr Term = Scaled(read(Left), 4);
  Term = Term * Scaled(read(Right), 4);
  Expr Partial = Expr::partial(Type);
  bool Starts = Random.oneIn(3);
  Expr Start = Starts ? Scaled(Other(), 3) : Expr::whole(0, Type);
  S.Value = Scaled(Expr::sum({Depth}, Start,
                             Random.oneIn(6) ? Partial - Term : Partial + Term),
                   2);
  if (!Starts && !Random.oneIn(3))
    S.Value = S.Value + Scaled(Other(), 2);
  if (Random.oneIn(8))
    S.Value =
        Expr::opaque("llvm.maxnum", Type, {S.Value, Expr::whole(1, Type)});
  Case.Does.Statements.push_back(S);
  return Case;
}

/// Products of constant sizes through dense temporaries.
Trial SumMaker::makeChain() {
  IsPlain = true;
  OneInIsSymbol = 1000000;
  if (Type.IsComplex)
    Type = Type.part();
  Stored = Type;
  int64_t Largest = Random.among({4, 8, 12});
  auto AddRange = [&] { return addRange(Random.between(1, Largest)); };
  Range Rows = AddRange(), Depth = AddRange();
  Expr Left = read({Rows.Index, Depth.Index});
  for (int64_t Steps = Random.between(2, 3); Steps; --Steps) {
    Range Columns = AddRange();
    Access To = addArray({Rows.Index, Columns.Index}, Type);
    Expr Value = Expr::sumOf({Depth}, Expr::whole(0, Type),
                             Left * read({Depth.Index, Columns.Index}));
    if (Random.oneIn(3))
      Value = read({Rows.Index, Columns.Index}) + addScalar() * Value;
    Case.Does.Statements.push_back({{Rows, Columns}, To, Value, Permits});
    if (Steps > 1)
      Case.Does.Temporaries.push_back(
          {To.Buffer, Rows.End * Columns.End * Type.bytes()});
    Left = Expr::load(To);
    Depth = Columns;
    if (Random.oneIn(3))
      std::swap(Rows, Depth);
  }
  return Case;
}

Trial chainfold::randomSum(Dice &Random) { return SumMaker(Random).makeSum(); }

Trial chainfold::randomGeneral(Dice &Random) {
  return SumMaker(Random).makeGeneral();
}

Trial chainfold::randomChain(Dice &Random) {
  return SumMaker(Random).makeChain();
}
