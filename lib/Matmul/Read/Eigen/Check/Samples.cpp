//===- Samples.cpp - Sizes and values for an assignment -------------------===//

#include "chainfold/Matmul/Read/Eigen/Check/Samples.h"
#include "chainfold/Matmul/Read/Eigen/Check/Ring.h"
#include "llvm/ADT/IntEqClasses.h"
#include <numeric>
#include <set>

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// Eigen's general routine takes over where three sizes add up to 20.
static constexpr int64_t Small = 2, Large = 22;

namespace {
/// Numbers the two dimensions of each part, and joins those that must agree.
class Dimensions {
public:
  explicit Dimensions(const Assignment &Does);
  std::vector<Sizes> choose() const;

private:
  /// Whole is Part plus Margin. Unless it IsExact, it may be more.
  struct Nesting {
    unsigned Whole, Part;
    int64_t Margin;
    bool IsExact;
  };

  /// Returns the number of its rows. That of its columns is the next.
  unsigned add(const Node &Part);
  /// Makes \p Wanted valid, if it can.
  bool settle(std::vector<int64_t> &Wanted) const;

  std::vector<const Node *> Parts;
  IntEqClasses Equal;
  std::vector<Nesting> Nestings;
  /// The rows, the inner size and the columns.
  std::vector<std::array<unsigned, 3>> Products;
  /// Of each class.
  std::vector<Extent> Limits;
};
} // namespace

unsigned Dimensions::add(const Node &Part) {
  unsigned Own = 2 * Parts.size();
  Parts.push_back(&Part);
  Equal.grow(Own + 2);
  SmallVector<unsigned, 2> In;
  for (const Node &Operand : Part.Operands)
    In.push_back(add(Operand));
  auto Join = [&](unsigned Rows, unsigned Columns) {
    Equal.join(Own, Rows);
    Equal.join(Own + 1, Columns);
  };
  switch (Part.Kind) {
  case Form::Product:
    Join(In[0], In[1] + 1);
    Equal.join(In[0] + 1, In[1]);
    Products.push_back({Own, In[1], Own + 1});
    break;
  case Form::Transposed:
    Join(In[0] + 1, In[0]);
    break;
  case Form::AsDiagonal: {
    unsigned Length = In[0] + unsigned(Part.Operands[0].Columns.Exact != 1);
    Join(Length, Length);
    break;
  }
  case Form::Block:
    Nestings.push_back({In[0], Own, 0, false});
    Nestings.push_back({In[0] + 1, Own + 1, 0, false});
    break;
  case Form::DiagonalOf:
    Nestings.push_back({In[0], Own, std::max<int64_t>(-Part.Mode, 0), true});
    Nestings.push_back({In[0] + 1, Own, std::max<int64_t>(Part.Mode, 0), true});
    break;
  case Form::Total:
    break;
  case Form::SelfAdjoint:
    Equal.join(Own, Own + 1);
    [[fallthrough]];
  default:
    for (unsigned Operand : In)
      Join(Operand, Operand + 1);
  }
  return Own;
}

Dimensions::Dimensions(const Assignment &Does) {
  unsigned Target = add(Does.Target), Source = add(Does.Source);
  Equal.join(Target, Source + unsigned(Does.Transposes));
  Equal.join(Target + 1, Source + unsigned(!Does.Transposes));
  Equal.compress();
  Limits.resize(Equal.getNumClasses());
  for (unsigned Number : seq<unsigned>(2 * Parts.size())) {
    const Node &Part = *Parts[Number / 2];
    Extent Own = Number % 2 ? Part.Columns : Part.Rows,
           &All = Limits[Equal[Number]];
    All.Exact = std::max(All.Exact, Own.Exact);
    if (Own.isBounded() && (!All.isBounded() || Own.Most < All.Most))
      All.Most = Own.Most;
  }
}

bool Dimensions::settle(std::vector<int64_t> &Wanted) const {
  auto Set = [&](unsigned Class, int64_t Size) {
    Extent Limit = Limits[Class];
    Wanted[Class] = Limit.isFixed()     ? Limit.Exact
                    : Limit.isBounded() ? std::min(Size, Limit.Most)
                                        : Size;
  };
  for (unsigned Class : seq<unsigned>(Wanted.size()))
    Set(Class, Wanted[Class]);
  for (size_t Round = 0; Round <= Nestings.size(); ++Round) {
    bool Holds = true;
    for (auto [Outer, Inner, Margin, IsExact] : Nestings) {
      unsigned Whole = Equal[Outer], Part = Equal[Inner];
      // A diagonal has the lesser of two lengths, which may both be fixed.
      if (Wanted[Whole] >= Wanted[Part] + Margin &&
          (!IsExact || Limits[Whole].isFixed() ||
           Wanted[Whole] == Wanted[Part] + Margin))
        continue;
      Holds = false;
      Set(Whole, Wanted[Part] + Margin);
      Set(Part, std::min(Wanted[Part], Wanted[Whole] - Margin));
    }
    if (Holds)
      return all_of(zip(Wanted, Limits), [](auto Each) {
        auto [Size, Limit] = Each;
        return Size >= 0 && (!Limit.isBounded() || Size <= Limit.Most);
      });
  }
  return false;
}

std::vector<Sizes> Dimensions::choose() const {
  std::set<std::vector<int64_t>> Distinct;
  auto Try = [&](function_ref<int64_t(unsigned)> SizeOf) {
    std::vector<int64_t> Wanted;
    for (unsigned Class : seq(Equal.getNumClasses()))
      Wanted.push_back(SizeOf(Class));
    if (settle(Wanted))
      Distinct.insert(std::move(Wanted));
  };
  // Equal sizes let transposed or exchanged factors run, and show.
  Try([](unsigned) { return Small; });
  Try([](unsigned Class) { return Small + Class % 5; });
  Try([](unsigned) { return Large / 2; });
  Try([](unsigned Class) { return Large - Class % 3; });
  // Matrices that turn out to be vectors.
  for (std::array<unsigned, 3> Product : Products)
    for (unsigned Ones : {1, 4, 5})
      Try([&](unsigned Class) {
        int64_t Size = Small;
        for (unsigned Side : {1, 0, 2})
          if (Equal[Product[Side]] == Class)
            Size = Ones >> Side & 1 ? 1 : Side == 1 ? Large : Small;
        return Size;
      });
  for (std::array<unsigned, 3> Product : Products)
    Try([&](unsigned Class) { return Equal[Product[1]] == Class ? 0 : Small; });
  std::vector<Sizes> All;
  for (const std::vector<int64_t> &Each : Distinct) {
    Sizes &Chosen = All.emplace_back();
    for (auto [Number, Part] : enumerate(Parts))
      Chosen[Part] = {Each[Equal[2 * Number]], Each[Equal[2 * Number + 1]]};
  }
  return All;
}

std::vector<Sizes> eigen::chooseSizes(const Assignment &Does) {
  return Dimensions(Does).choose();
}

namespace {
/// The meaning of an expression, in the plainest terms.
struct Oracle {
  using Number = Sample::Number;

  Number add(Number A, Number B) const {
    return {R.add(A[0], B[0]), R.add(A[1], B[1])};
  }
  Number negate(Number A) const { return {R.negate(A[0]), R.negate(A[1])}; }
  Number conjugate(Number A) const { return {A[0], R.negate(A[1])}; }
  Number multiply(Number A, Number B) const {
    if (!A[1] && !B[1])
      return {R.multiply(A[0], B[0]), 0};
    return {R.subtract(R.multiply(A[0], B[0]), R.multiply(A[1], B[1])),
            R.add(R.multiply(A[0], B[1]), R.multiply(A[1], B[0]))};
  }
  Number elementOf(const Node &Part, ArrayRef<Sample> In, int64_t I,
                   int64_t J) const;
  Sample valueOf(const Node &Part) const;

  Ring R;
  const Sizes &Chosen;
  const Samples &Given;
};
} // namespace

Oracle::Number Oracle::elementOf(const Node &Part, ArrayRef<Sample> In,
                                 int64_t I, int64_t J) const {
  bool IsInside = Part.Mode & Lower ? I >= J : I <= J;
  switch (Part.Kind) {
  case Form::Stored:
  case Form::Evaluated:
    return Given.at(&Part)(I, J);
  case Form::Constant:
    return Given.at(&Part)(0, 0);
  case Form::Identity:
    return {I == J, 0};
  case Form::Product: {
    Number Sum = {};
    for (int64_t K = 0; K < In[0].Columns; ++K)
      Sum = add(Sum, multiply(In[0](I, K), In[1](K, J)));
    return Sum;
  }
  case Form::Sum:
    return add(In[0](I, J), In[1](I, J));
  case Form::Difference:
    return add(In[0](I, J), negate(In[1](I, J)));
  case Form::Times:
    return multiply(In[0](I, J), In[1](I, J));
  case Form::Over:
    return {R.divide(In[0](I, J)[0], In[1](I, J)[0]), 0};
  case Form::Negated:
    return negate(In[0](I, J));
  case Form::Conjugated:
    return conjugate(In[0](I, J));
  case Form::Transposed:
    return In[0](J, I);
  case Form::Wrapped:
    return In[0](I, J);
  case Form::Block:
    return In[0](I + Given.at(&Part).Top, J + Given.at(&Part).Left);
  case Form::AsDiagonal:
    return I == J ? In[0].Numbers[I] : Number();
  case Form::DiagonalOf:
    return In[0](I + std::max<int64_t>(-Part.Mode, 0),
                 I + std::max<int64_t>(Part.Mode, 0));
  case Form::Total:
    return std::accumulate(In[0].Numbers.begin(), In[0].Numbers.end(), Number(),
                           [&](Number A, Number B) { return add(A, B); });
  case Form::Triangular:
    if (I == J && Part.Mode & (UnitDiag | ZeroDiag))
      return {(Part.Mode & UnitDiag) != 0, 0};
    return IsInside ? In[0](I, J) : Number();
  case Form::SelfAdjoint:
    if (I == J)
      return {In[0](I, I)[0], 0};
    return IsInside ? In[0](I, J) : conjugate(In[0](J, I));
  }
  llvm_unreachable("every form is handled");
}

Sample Oracle::valueOf(const Node &Part) const {
  SmallVector<Sample, 2> In;
  if (Part.Kind != Form::Evaluated)
    for (const Node &Operand : Part.Operands)
      In.push_back(valueOf(Operand));
  Sample Value(Chosen.at(&Part));
  for (int64_t J : seq(Value.Columns))
    for (int64_t I : seq(Value.Rows))
      Value(I, J) = elementOf(Part, In, I, J);
  return Value;
}

Sample eigen::expect(const Assignment &Does, const Sizes &Chosen,
                     const Samples &Given) {
  Oracle Means{
      {Does.Target.Element.IsFloat, Does.Target.Element.Bits}, Chosen, Given};
  Sample Source = Means.valueOf(Does.Source), Target = Given.at(&Does.Target);
  // What is transposed is a vector, whose elements keep their order.
  for (auto [Old, New] : zip_equal(Target.Numbers, Source.Numbers))
    Old = Means.add(Does.How == Update::Set ? Sample::Number() : Old,
                    Does.How == Update::Subtract ? Means.negate(New) : New);
  return Target;
}
