//===- RandomStatements.cpp - Seeded lists of statements ------------------===//

#include "RandomStatements.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/bit.h"

using namespace llvm;
using namespace chainfold;

constexpr unsigned SizeCount = 3;
constexpr AtomId Scalar = FirstSymbol + SizeCount, Workspace = Scalar + 1;

static RangeList rangesOver(ArrayRef<Polynomial> Extents, AtomId First = 0) {
  RangeList Ranges;
  for (const Polynomial &Extent : Extents)
    Ranges.push_back({First++, 0, Extent});
  return Ranges;
}

static std::vector<Polynomial> extentsOf(ArrayRef<Range> Ranges) {
  std::vector<Polynomial> Extents;
  for (const Range &Each : Ranges)
    Extents.push_back(Each.End);
  return Extents;
}

RandomStatements::RandomStatements(unsigned Seed, ElementType Type,
                                   bool IsStrict)
    : Random(Seed), Type(Type), IsStrict(IsStrict) {
  bool IsConstant = oneIn(2);
  for (unsigned Size : seq(SizeCount))
    Sizes.push_back(IsConstant || oneIn(4)
                        ? Polynomial(2 + below(5))
                        : Polynomial::atom(FirstSymbol + Size));
  using Self = RandomStatements;
  static constexpr void (Self::*Kinds[])() = {
      &Self::addProduct,     &Self::addProduct, &Self::addProduct,
      &Self::addProduct,     &Self::addNetwork, &Self::addGram,
      &Self::addSum,         &Self::addCopy,    &Self::addUpdate,
      &Self::addUpdate,      &Self::addBytes,   &Self::addPartialWrite,
      &Self::addPartialWrite};
  if ((IsBatched = oneIn(5)))
    Values.push_back(allocate({anySize(), anySize(), anySize()}, false));
  for (unsigned Count = 1 + below(IsBatched ? 3 : 6); Count; --Count)
    (this->*Kinds[below(IsBatched && oneIn(2) ? 4 : std::size(Kinds))])();
  IsLast = true;
  (this->*Kinds[below(8)])();
}

/// In any layout, with or without padding, alone or in the workspace.
RandomStatements::View RandomStatements::allocate(const Extents &Shape,
                                                  bool IsDead) {
  View New{Homes.size(), Shape, Shape};
  std::vector<size_t> Order;
  append_range(Order, reverse(seq(Shape.size())));
  if (oneIn(3))
    shuffle(Order);
  Polynomial Elements = 1;
  for (size_t Dimension : Order) {
    New.Strides[Dimension] = Elements;
    Elements = Elements * (Shape[Dimension] + oneIn(10));
  }
  if (oneIn(4)) {
    Homes.push_back({Workspace, WorkspaceUsed, Elements, IsDead});
    WorkspaceUsed += Elements;
  } else {
    Homes.push_back({AtomId(Workspace + 1 + New.Home), 0, Elements, IsDead});
  }
  return New;
}

/// A transpose, a reshape, a block, a row, a diagonal or a reversal.
RandomStatements::View RandomStatements::alter(View Whole) {
  Extents &Shape = Whole.Sizes, &Strides = Whole.Strides;
  if (Shape.empty())
    return Whole;
  size_t One = below(Shape.size()), Other = below(Shape.size());
  auto Drop = [&] {
    Shape.erase(Shape.begin() + long(One));
    Strides.erase(Strides.begin() + long(One));
  };
  bool AreAdjacent =
      One != Other && Strides[One] == Strides[Other] * Shape[Other];
  switch (below(8)) {
  case 0:
    if (AreAdjacent && is_contained(Sizes, Shape[One]) &&
        is_contained(Sizes, Shape[Other])) {
      Shape[Other] = Shape[Other] * Shape[One];
      Drop();
    }
    break;
  case 1:
    if (AreAdjacent) {
      std::swap(Shape[One], Shape[Other]);
      Strides[One] = Strides[Other] * Shape[Other];
    }
    break;
  case 2:
    if (is_contained(Sizes, Shape[One])) {
      Shape[One] += -1;
      Whole.Offset += Strides[One] * below(2);
    }
    break;
  case 3:
    Whole.Offset += Strides[One] * (Shape[One] - 1) * below(2);
    Drop();
    break;
  case 4:
    if (One != Other && Shape[One] == Shape[Other]) {
      Strides[Other] += Strides[One];
      Drop();
    }
    break;
  case 5:
    Whole.Offset += Strides[One] * (Shape[One] - 1);
    Strides[One] = -Strides[One];
    break;
  default:
    std::swap(Shape[One], Shape[Other]);
    std::swap(Strides[One], Strides[Other]);
  }
  return Whole;
}

/// Mostly the last result.
RandomStatements::View RandomStatements::recent() {
  if (Values.empty() || oneIn(10))
    Values.push_back(allocate({anySize(), anySize()}, false));
  View Found = oneIn(5) ? Values[below(Values.size())] : Values.back();
  return oneIn(3) ? alter(Found) : Found;
}

RandomStatements::View RandomStatements::operand(const Extents &Shape) {
  for (size_t Try = 0; Try < Values.size(); ++Try) {
    View Found = Values[below(Values.size())];
    if (oneIn(2))
      Found = alter(Found);
    if (Found.Sizes == Shape)
      return Found;
  }
  Values.insert(Values.begin(), allocate(Shape, false));
  return Values.front();
}

/// New memory, or some that the statement does not read.
RandomStatements::View RandomStatements::target(const Extents &Shape) {
  for (const View &Old : Values)
    if (Old.Sizes == Shape && !is_contained(Reading, Old.Home) &&
        !(IsLast && Homes[Old.Home].IsDead) && oneIn(3))
      return Old;
  return allocate(Shape, !IsLast && !oneIn(6));
}

Access RandomStatements::at(const View &Of, ArrayRef<Range> Subscripts) const {
  Polynomial Element = Homes[Of.Home].Offset + Of.Offset;
  for (auto [Over, Stride] : zip_equal(Subscripts, Of.Strides))
    Element += Polynomial::atom(Over.Index) * Stride;
  return {Homes[Of.Home].Buffer, Element * Type.bytes(), Type};
}

Expr RandomStatements::load(const View &Of, ArrayRef<Range> Subscripts) {
  Reading.push_back(Of.Home);
  Expr Value = Expr::load(at(Of, Subscripts));
  return Type.IsComplex && oneIn(4) ? Expr::apply(Op::Conjugate, {Value})
                                    : Value;
}

Expr RandomStatements::read(const RangeList &Subscripts) {
  return load(operand(extentsOf(Subscripts)), Subscripts);
}

Expr RandomStatements::scalar() {
  if (oneIn(4))
    return read({});
  return Type.IsComplex || oneIn(2) ? Expr::whole(int(below(5)) - 2, Type)
                                    : Expr::symbol(Scalar, Type);
}

Expr RandomStatements::accumulate(const RangeList &Summed, const Expr &Start,
                                  std::vector<Expr> Factors) {
  if (oneIn(6))
    Factors.push_back(scalar());
  shuffle(Factors);
  Expr Term = Factors.front();
  for (const Expr &Factor : drop_begin(Factors))
    Term = Term * Factor;
  if (Summed.empty())
    return Start + Term;
  if (Type.IsFloat && !Type.IsComplex && Term.is(Op::Multiply) && oneIn(2))
    return Expr::sum(
        Summed, Start,
        Expr::apply(Op::MultiplyAdd, {Term[0], Term[1], Expr::partial(Type)}));
  return oneIn(8) ? Expr::sum(Summed, Start, Expr::partial(Type) - Term)
                  : Expr::sumOf(Summed, Start, Term);
}

void RandomStatements::add(RangeList Ranges, const Access &Output, Expr Value) {
  Statements.push_back(
      {std::move(Ranges), Output, std::move(Value),
       IsStrict || oneIn(12) ? Permission() : Permission::algebra()});
  IsDead.push_back(Homes[Values.back().Home].IsDead);
  Reading.clear();
}

void RandomStatements::assign(const RangeList &Ranges, Expr Value) {
  Values.push_back(target(extentsOf(Ranges)));
  Access Output = at(Values.back(), Ranges);
  if (oneIn(6))
    Value = Value + scalar() * Expr::load(Output);
  // The scalar may be the very result.
  if (is_contained(Reading, Values.back().Home)) {
    Values.back() = allocate(extentsOf(Ranges), !IsLast);
    Output = at(Values.back(), Ranges);
  }
  add(Ranges, Output, std::move(Value));
}

/// Sums one index of the last result against a vector or a matrix.
void RandomStatements::addProduct() {
  View Left = recent();
  RangeList Subscripts = rangesOver(Left.Sizes), Free = Subscripts, Summed;
  if (!Free.empty()) {
    auto Inner =
        Free.end() - 1 - below(Free.size() - (IsBatched && Free.size() > 1));
    Summed.push_back(*Inner);
    Free.erase(Inner);
  }
  RangeList Right = Summed;
  if (Free.size() > 1 && (IsBatched || oneIn(2)))
    Right.push_back(Free.front());
  if (Free.size() < 3 && !oneIn(4)) {
    Right.push_back({8, 0, anySize()});
    Free.push_back(Right.back());
  }
  if (!IsBatched)
    shuffle(Free);
  // A triangular operand.
  if (!Summed.empty() && !Free.empty() && Free[0].End == Summed[0].End &&
      oneIn(5))
    Summed[0].End = Polynomial::atom(Free[0].Index) + below(2);
  Expr Product =
      accumulate(Summed, oneIn(6) ? read(Free) : Expr::whole(0, Type),
                 {load(Left, Subscripts), read(Right)});
  assign(Free, oneIn(6) ? scalar() * Product : Product);
}

/// Any index may be repeated in a factor, shared by many, or in none.
void RandomStatements::addNetwork() {
  View First = recent();
  RangeList Subscripts = rangesOver(First.Sizes), All = Subscripts;
  while (All.size() < 3 || (All.size() < 5 && oneIn(2)))
    All.push_back({AtomId(All.size()), 0, anySize()});
  std::vector<Expr> Factors = {load(First, Subscripts)};
  for (unsigned Count = below(5); Count; --Count) {
    RangeList Own(1 + below(3));
    for (Range &Each : Own)
      Each = All[below(All.size())];
    Factors.push_back(read(Own));
  }
  shuffle(All);
  auto Split = All.begin() + below(4);
  assign({All.begin(), Split},
         accumulate({Split, All.end()}, Expr::whole(0, Type), Factors));
}

/// A^T*A, or A^T*B + B^T*A.
void RandomStatements::addGram() {
  View A = recent();
  if (A.Sizes.size() != 2)
    return addProduct();
  Range I{0, 0, A.Sizes[1]}, J{1, 0, I.End}, K{2, 0, A.Sizes[0]};
  View B = oneIn(2) ? A : operand(A.Sizes);
  Expr Value =
      accumulate({K}, Expr::whole(0, Type), {load(A, {K, I}), load(B, {K, J})});
  if (oneIn(2))
    Value = accumulate({K}, Value, {load(B, {K, I}), load(A, {K, J})});
  assign({I, J}, Value);
}

void RandomStatements::addSum() {
  View Left = recent();
  RangeList Ranges = rangesOver(Left.Sizes);
  Expr Value = load(Left, Ranges);
  for (unsigned Count = 1 + below(2); Count; --Count) {
    RangeList Own = Ranges;
    erase_if(Own, [&](const Range &) { return oneIn(6); });
    Expr Other = oneIn(3) ? scalar() * read(Own) : read(Own);
    Value = oneIn(5) ? Value * Other : oneIn(2) ? Value + Other : Other - Value;
  }
  if (!Type.IsComplex && oneIn(8))
    Value = Expr::opaque(Type.IsFloat ? "llvm.maxnum" : "llvm.smax", Type,
                         {Value, Expr::whole(1, Type)});
  assign(Ranges, Value);
}

/// Scales or adds to a value, or a part of it, where it is.
void RandomStatements::addUpdate() {
  View Place = recent();
  RangeList Ranges = rangesOver(Place.Sizes);
  Expr Value = Expr::load(at(Place, Ranges));
  if (Ranges.size() == 2 && oneIn(2)) {
    Range Inner{2, 0, anySize()};
    Value = accumulate({Inner}, Value,
                       {read({Ranges[0], Inner}), read({Inner, Ranges[1]})});
  } else {
    Value = oneIn(2) ? Value * scalar() : Value + read(Ranges);
  }
  if (is_contained(Reading, Place.Home))
    return assign(Ranges, Value);
  View Whole = *find_if(reverse(Values), [&](const View &Each) {
    return Each.Home == Place.Home;
  });
  Values.push_back(Whole);
  add(Ranges, at(Place, Ranges), Value);
}

void RandomStatements::addCopy() {
  View From = alter(recent());
  RangeList Subscripts = rangesOver(From.Sizes), Ranges = Subscripts;
  if (Ranges.size() < 3 && oneIn(6))
    Ranges.push_back({8, 0, anySize()});
  shuffle(Ranges);
  assign(Ranges, load(From, Subscripts));
}

/// A memset or a memcpy of all the memory of a value.
void RandomStatements::addBytes() {
  View Value = recent();
  Storage From = Homes[Value.Home];
  bool IsFill = oneIn(3);
  if (!IsFill || oneIn(2))
    Value.Home = allocate({From.Elements}, !oneIn(6)).Home;
  ElementType Byte = ElementType::integer(8);
  auto BytesOf = [&](const Storage &Of) {
    return Access{Of.Buffer, Of.Offset * Type.bytes() + Polynomial::atom(0),
                  Byte};
  };
  Values.push_back(Value);
  add({{0, 0, From.Elements * Type.bytes()}}, BytesOf(Homes[Value.Home]),
      IsFill ? Expr::whole(Type.IsFloat ? 0 : int(below(3)) - 1, Byte)
             : Expr::load(BytesOf(From)));
}

/// Sets or adds to a diagonal, a triangle or a block, often of zeros.
void RandomStatements::addPartialWrite() {
  if (Values.empty() || oneIn(2))
    assign(rangesOver(Extents(2, anySize())), Expr::whole(oneIn(6), Type));
  View Whole = Values.back(), Part = Whole;
  bool IsSquare = Part.Sizes.size() == 2 && Part.Sizes[0] == Part.Sizes[1],
       IsTriangle = IsSquare && oneIn(3);
  if (IsSquare && !IsTriangle && !oneIn(3))
    Part = {Part.Home,
            {Part.Sizes[0]},
            {Part.Strides[0] + Part.Strides[1]},
            Part.Offset};
  else if (!IsTriangle)
    Part = alter(alter(Part));
  RangeList Ranges = rangesOver(Part.Sizes);
  Expr Value = oneIn(2) ? read(Ranges) : scalar();
  if (is_contained(Reading, Part.Home))
    Value = Expr::whole(1, Type);
  if (IsTriangle)
    (oneIn(2) ? Ranges[1].Begin : Ranges[1].End) =
        Polynomial::atom(0) + below(2);
  Access Output = at(Part, Ranges);
  Values.push_back(Whole);
  add(Ranges, Output, oneIn(3) ? Expr::load(Output) + Value : Value);
}

Machine RandomStatements::input() {
  Machine New;
  for (unsigned Size : seq(SizeCount))
    New.Atoms[FirstSymbol + Size] = 1 + below(5);
  auto Number = [&]() -> int64_t {
    if (!Type.IsFloat)
      return Random();
    return bit_cast<int64_t>(IsStrict ? Random() / 2.1e9 - 1 : below(5) - 2.0);
  };
  New.Atoms[Scalar] = Number();
  New.Atoms[Workspace] = 0;
  Integer End = New.valueOf(WorkspaceUsed);
  for (const Storage &Each : Homes)
    if (Each.Buffer != Workspace) {
      New.Atoms[Each.Buffer] = int64_t(End * Type.bytes());
      End += New.valueOf(Each.Elements);
    }
  New.Memory.resize(size_t(End * Type.bytes()));
  for (size_t At = 0; At < New.Memory.size(); At += Type.part().bytes()) {
    int64_t Bits = Number();
    std::memcpy(&New.Memory[At], &Bits, Type.part().bytes());
  }
  return New;
}

static double doubleAt(const Machine &In, size_t Position) {
  double Value = 0;
  std::memcpy(&Value, &In.Memory[Position], sizeof(Value));
  return Value;
}

bool RandomStatements::agree(const Machine &First,
                             const Machine &Second) const {
  bool IsByValue = Type.IsFloat && !IsStrict;
  for (const Storage &Each : Homes) {
    size_t At = First.Atoms.at(Each.Buffer) +
                size_t(First.valueOf(Each.Offset)) * Type.bytes(),
           End = At + size_t(First.valueOf(Each.Elements)) * Type.bytes();
    for (; At < End && !Each.IsDead; At += IsByValue ? sizeof(double) : 1)
      if (IsByValue ? doubleAt(First, At) != doubleAt(Second, At)
                    : First.Memory[At] != Second.Memory[At])
        return false;
  }
  return true;
}

bool RandomStatements::isTooLarge(const Machine &After) const {
  if (Type.IsFloat && !IsStrict)
    for (size_t At = 0; At < After.Memory.size(); At += sizeof(double))
      if (std::abs(doubleAt(After, At)) > 0x1p36)
        return true;
  return false;
}
