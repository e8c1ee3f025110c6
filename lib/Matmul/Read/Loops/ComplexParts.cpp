//===- ComplexParts.cpp - Complex numbers from their parts ----------------===//
//
// Front ends split complex numbers before any pass sees them. First
// neighbouring loads and stores are paired. Once the values have moved to their
// uses, the arithmetic on the two parts is matched.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"

using namespace llvm;
using namespace chainfold;

static constexpr size_t MaxTerms = 20;

static Access shifted(Access Place, Integer Parts) {
  Place.Address += Parts * Place.Type.bytes();
  return Place;
}

static bool mayBeRealPart(const Access &Place) {
  return Place.Type.IsFloat && !Place.Type.IsComplex &&
         Place.Address.constantTerm() % (2 * Place.Type.bytes()) == 0;
}

static Access whole(Access RealPart) {
  RealPart.Type.IsComplex = true;
  return RealPart;
}

/// Makes one store of that in Nodes[First] and the next, if they are to the two
/// parts of a number.
static bool pairStores(std::vector<TreeNode> &Nodes, size_t First,
                       const DenseSet<AtomId> &Transient) {
  const Assignment &Early = Nodes[First].Does;
  bool IsReal = mayBeRealPart(Early.Output);
  Access Other = shifted(Early.Output, IsReal ? 1 : -1);
  if (!IsReal && !mayBeRealPart(Other))
    return false;
  std::vector<AtomId> ReadsLater;
  for (TreeNode &Node : drop_begin(Nodes, First + 1)) {
    Assignment &Late = Node.Does;
    if (Node.Over || any_of(readBy(Late), [&](const Region &Read) {
          ReadsLater.push_back(Read.Place.Buffer);
          return Read.Place.Buffer == Other.Buffer && !(Read.Place == Other);
        }))
      return false;
    // Only loads may come in between.
    if (!(Late.Output == Other)) {
      if (!Late.Value.is(Op::Load) || Late.Output.Buffer == Other.Buffer ||
          !Transient.contains(Late.Output.Buffer) ||
          Early.Value.reads(Late.Output.Buffer))
        return false;
      continue;
    }
    if (Late.Needs != Early.Needs || Late.IsConditional || Early.IsConditional)
      return false;
    Late.Value = Expr::apply(Op::Complex, {IsReal ? Early.Value : Late.Value,
                                           IsReal ? Late.Value : Early.Value});
    Late.Output = whole(IsReal ? Early.Output : Other);
    Late.ReadsLater = ReadsLater;
    Nodes.erase(Nodes.begin() + First);
    return true;
  }
  return false;
}

/// Lets a loop that clears or copies parts move whole numbers.
static void pairBlockMove(TreeNode &Loop) {
  if (Loop.Body.size() != 1 || Loop.Body[0].Over || !Loop.Over->Begin.isZero())
    return;
  Assignment &Move = Loop.Body[0].Does;
  AtomId Index = Loop.Over->Index;
  auto IsDense = [&](const Access &Place) {
    return mayBeRealPart(Place) && Place.stride(Index) == Place.Type.bytes();
  };
  auto [Half, Rest] = Loop.Over->End.divide(2);
  if (!Rest.isZero() || !IsDense(Move.Output) || !Move.Needs.empty() ||
      !(Move.Value.is(Op::Load)
            ? IsDense(Move.Value->Place) &&
                  Move.Value->Place.Buffer != Move.Output.Buffer
            : Move.Value.is(Op::Constant)))
    return;
  Replacing Doubled{Index, Polynomial::atom(Index) * 2};
  Loop.Over->End = Half;
  Move.Output = whole(substitute(Move.Output, Doubled));
  Move.Value = Move.Value.is(Op::Load)
                   ? Expr::load(whole(substitute(Move.Value->Place, Doubled)))
                   : Expr::apply(Op::Complex, {Move.Value, Move.Value});
}

bool chainfold::pairAccesses(std::vector<TreeNode> &Nodes,
                             const DenseSet<AtomId> &Transient) {
  bool Paired = false;
  for (size_t At = 0; At < Nodes.size();) {
    bool IsGone = !Nodes[At].Over && pairStores(Nodes, At, Transient);
    Paired |= IsGone;
    At += !IsGone;
  }
  std::vector<Access> Loads;
  for (TreeNode &Node : Nodes) {
    if (Node.Over) {
      pairBlockMove(Node);
      Paired |= pairAccesses(Node.Body, Transient);
    } else {
      for (const Region &Read : readBy(Node.Does))
        Loads.push_back(Read.Place);
    }
  }
  for (TreeNode &Node : Nodes) {
    if (Node.Over)
      continue;
    Node.Does.Value = Node.Does.Value.transform([&](const Expr &Part) {
      if (!Part.is(Op::Load))
        return Part;
      bool IsReal = mayBeRealPart(Part->Place);
      Access Real = shifted(Part->Place, IsReal ? 0 : -1);
      if (!mayBeRealPart(Real) || !is_contained(Loads, shifted(Real, IsReal)))
        return Part;
      return Expr::apply(IsReal ? Op::RealPart : Op::ImaginaryPart,
                         {Expr::load(whole(Real))});
    });
  }
  return Paired;
}

namespace {
struct Signed {
  Expr Value;
  bool IsNegated = false;

  Signed operator-() const { return {Value, !IsNegated}; }
};
using Terms = SmallVector<Signed, 4>;

class PartMatcher {
public:
  explicit PartMatcher(bool MayRegroup) : MayRegroup(MayRegroup) {}
  /// The complex number with these parts, or null if that takes its parts.
  Expr match(Signed Real, Signed Imaginary);

private:
  Expr matchPlain(const Expr &Real, const Expr &Imaginary);
  Expr matchProduct(const Signed &AC, const Signed &BD, const Signed &AD,
                    const Signed &BC);
  Expr matchTerms(Terms Real, Terms Imaginary);
  void split(Signed Part, bool IsTop, Terms &Found) const;

  bool MayRegroup;
  unsigned Budget = 4096;
};
} // namespace

static Signed stripSign(Signed Part) {
  while (Part.Value.is(Op::Negate))
    Part = {Part.Value[0], !Part.IsNegated};
  return Part;
}

/// The two operands of a sum, or with permission all its terms.
void PartMatcher::split(Signed Part, bool IsTop, Terms &Found) const {
  Part = stripSign(Part);
  const Expr &Value = Part.Value;
  if ((IsTop || MayRegroup) && (Value.is(Op::Add) || Value.is(Op::Subtract))) {
    split({Value[0], Part.IsNegated}, false, Found);
    split({Value[1], Part.IsNegated != Value.is(Op::Subtract)}, false, Found);
  } else if (MayRegroup && Value.is(Op::MultiplyAdd)) {
    split({Value[2], Part.IsNegated}, false, Found);
    Found.push_back({Value[0] * Value[1], Part.IsNegated});
  } else {
    Found.push_back(Part);
  }
}

/// (a + bi)(c + di) has the parts ac - bd and ad + bc. Any of a, b, c and d may
/// have a sign.
Expr PartMatcher::matchProduct(const Signed &AC, const Signed &BD,
                               const Signed &AD, const Signed &BC) {
  SmallVector<std::pair<Expr, Expr>, 4> Factors;
  SmallVector<bool, 4> IsNegated;
  for (const Signed &Product : {AC, BD, AD, BC}) {
    if (!Product.Value.is(Op::Multiply))
      return {};
    Signed Left = stripSign({Product.Value[0]}),
           Right = stripSign({Product.Value[1]});
    Factors.emplace_back(Left.Value, Right.Value);
    IsNegated.push_back(Product.IsNegated ^ Left.IsNegated ^ Right.IsNegated);
  }
  auto Has = [&](unsigned Product, const Expr &X, const Expr &Y) {
    return Factors[Product] == std::pair(X, Y) ||
           Factors[Product] == std::pair(Y, X);
  };
  auto [A, C] = Factors[0];
  auto [B, D] = Factors[1];
  if (!Has(2, A, D) || !Has(3, B, C))
    std::swap(B, D);
  if (!Has(2, A, D) || !Has(3, B, C) || count(IsNegated, true) % 2 == 0)
    return {};
  Expr Left = match({A}, {B, IsNegated[3] != IsNegated[0]}),
       Right = match({C, IsNegated[0]}, {D, IsNegated[2]});
  return Left && Right ? Left * Right : Expr();
}

Expr PartMatcher::matchTerms(Terms Real, Terms Imaginary) {
  if (Real.size() != Imaginary.size() || Real.size() > MaxTerms)
    return {};
  Expr Total;
  auto Add = [&](const Expr &Term) {
    Total = !Total                ? Term
            : Term.is(Op::Negate) ? Total - Term[0]
                                  : Total + Term;
  };
  // Takes the first real term, with those that make a number with it.
  auto TakeFirst = [&] {
    for (size_t First : seq(Imaginary.size())) {
      if (Expr Term = match(Real[0], Imaginary[First])) {
        Imaginary.erase(Imaginary.begin() + First);
        return Add(Term), true;
      }
      for (size_t Other : seq<size_t>(1, Real.size())) {
        for (size_t Second : seq(Imaginary.size())) {
          if (Second == First)
            continue;
          Expr Term = matchProduct(Real[0], Real[Other], Imaginary[First],
                                   Imaginary[Second]);
          if (!Term &&
              !(Term = matchProduct(Real[Other], Real[0], Imaginary[First],
                                    Imaginary[Second])))
            continue;
          Real.erase(Real.begin() + Other);
          Imaginary.erase(Imaginary.begin() + std::max(First, Second));
          Imaginary.erase(Imaginary.begin() + std::min(First, Second));
          return Add(Term), true;
        }
      }
    }
    return false;
  };
  for (; !Real.empty(); Real.erase(Real.begin()))
    if (!TakeFirst())
      return {};
  return Total;
}

Expr PartMatcher::matchPlain(const Expr &Real, const Expr &Imaginary) {
  if (Real.is(Op::RealPart) && Imaginary.is(Op::ImaginaryPart))
    return Real[0] == Imaginary[0] ? Real[0] : Expr();
  auto IsScalar = [](const Expr &Part) {
    return Part->FreeIndices.none() && !Part->UsesPartial &&
           !Part.contains(Op::Load);
  };
  if (IsScalar(Real) && IsScalar(Imaginary))
    return Expr::apply(Op::Complex, {Real, Imaginary});
  if (Real.is(Op::Partial) && Imaginary.is(Op::Partial))
    return Expr::partial(ElementType::complex(Real->Type.Bits));
  if (Real->Kind == Imaginary->Kind && Real->Ranges == Imaginary->Ranges &&
      Real->Place == Imaginary->Place &&
      is_contained({Op::Sum, Op::IfZero, Op::IfNotNegative}, Real->Kind)) {
    Expr First = match({Real[0]}, {Imaginary[0]}),
         Second = match({Real[1]}, {Imaginary[1]});
    if (!First || !Second)
      return {};
    return Real.is(Op::Sum)
               ? Expr::sum(Real->Ranges, First, Second)
               : Expr::choose(Real->Kind, Real->Place.Address, First, Second);
  }
  Terms RealTerms, ImaginaryTerms;
  split({Real}, true, RealTerms);
  split({Imaginary}, true, ImaginaryTerms);
  return RealTerms.size() < 2 ? Expr() : matchTerms(RealTerms, ImaginaryTerms);
}

Expr PartMatcher::match(Signed Real, Signed Imaginary) {
  Real = stripSign(Real);
  Imaginary = stripSign(Imaginary);
  Expr Number =
      Budget && --Budget ? matchPlain(Real.Value, Imaginary.Value) : Expr();
  if (Number && Real.IsNegated != Imaginary.IsNegated)
    Number = Expr::apply(Op::Conjugate, {Number});
  return Number && Real.IsNegated ? Expr::apply(Op::Negate, {Number}) : Number;
}

Expr chainfold::joinParts(const Expr &Value, bool MayRegroup) {
  return Value.transform([&](const Expr &Part) {
    if ((Part.is(Op::RealPart) || Part.is(Op::ImaginaryPart)) &&
        Part[0].is(Op::Complex))
      return Part[0][Part.is(Op::ImaginaryPart)];
    Expr Joined = Part.is(Op::Complex)
                      ? PartMatcher(MayRegroup).match({Part[0]}, {Part[1]})
                      : Expr();
    return Joined ? Joined : Part;
  });
}
