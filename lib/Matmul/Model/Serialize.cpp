//===- Serialize.cpp - Descriptions as text -------------------------------===//
//
// The text is a list of numbers. It lives for one compilation. One function for
// each type lists its fields, for writing and for reading.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Model/Printer.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static bool isWellFormed(const ExprNode &N) {
  if (N.Type.IsFloat ? N.Type.Bits != 32 && N.Type.Bits != 64
                     : N.Type.Bits < 1 || N.Type.Bits > 128)
    return false;
  switch (N.Kind) {
  case Op::Load:
  case Op::Symbol:
  case Op::Constant:
  case Op::Position:
  case Op::Partial:
    return N.Operands.empty();
  case Op::Negate:
  case Op::Conjugate:
  case Op::RealPart:
  case Op::ImaginaryPart:
  case Op::Convert:
    return N.Operands.size() == 1;
  case Op::Add:
  case Op::Subtract:
  case Op::Multiply:
  case Op::Divide:
  case Op::Complex:
  case Op::Sum:
  case Op::IfZero:
  case Op::IfNotNegative:
    return N.Operands.size() == 2;
  case Op::MultiplyAdd:
    return N.Operands.size() == 3;
  case Op::Opaque:
    return true;
  }
  return false;
}

namespace {
class Archive {
public:
  Archive() = default;
  explicit Archive(StringRef Source) : IsReading(true), Rest(Source) {}

  template <typename... T> void operator()(T &...Fields) {
    (field(Fields), ...);
  }

  const bool IsReading = false;
  bool Failed = false;
  StringRef Rest;
  std::string Text;

private:
  template <typename T> std::enable_if_t<!std::is_class_v<T>> field(T &Value) {
    auto Number = static_cast<int64_t>(Value);
    if (!IsReading) {
      Failed |= static_cast<T>(Number) != Value;
      Text += std::to_string(Number) + ' ';
      return;
    }
    Failed =
        Failed || Rest.consumeInteger(10, Number) || !Rest.consume_front(" ");
    Value = static_cast<T>(Failed ? 0 : Number);
  }

  template <typename ListT> void list(ListT &List) {
    size_t Size = List.size();
    field(Size);
    if (IsReading) {
      Failed |= Size > Rest.size();
      List.resize(Failed ? 0 : Size);
    }
    for (auto &Each : List)
      field(Each);
  }
  template <typename T> void field(std::vector<T> &List) { list(List); }
  void field(std::string &Name) { list(Name); }

  void field(Term &T) {
    std::vector<uint16_t> Atoms(T.Atoms.begin(), T.Atoms.end());
    (*this)(T.Coefficient, Atoms);
    Failed |= Atoms.size() > Monomial::MaxDegree ||
              !is_sorted(Atoms, std::greater<>());
    if (IsReading && !Failed)
      for (AtomId Atom : Atoms)
        T.Atoms.push_back(Atom);
  }
  void field(Polynomial &P) {
    std::vector<Term> Terms = P.terms();
    field(Terms);
    if (IsReading)
      for (const Term &Each : Terms)
        P += Each;
    Failed |= P.isTooLarge();
  }
  void field(ElementType &T) { (*this)(T.IsFloat, T.Bits, T.IsComplex); }
  void field(Range &R) {
    (*this)(R.Index, R.Begin, R.End);
    Failed |= !isIndex(R.Index);
  }
  void field(Access &A) {
    bool HasRow = A.Row.has_value();
    (*this)(A.Buffer, A.Address, A.Type, HasRow);
    if (HasRow)
      field(A.Row ? *A.Row : A.Row.emplace());
  }
  void field(Expr &E) {
    Failed |= Depth > Expr::MaxNodes || (E && E->Size > Expr::MaxNodes);
    if (Failed)
      return;
    ExprNode N = E ? *E : ExprNode();
    ++Depth;
    (*this)(N.Kind, N.Type, N.Operands);
    --Depth;
    if (is_contained({Op::Load, Op::Position, Op::IfZero, Op::IfNotNegative},
                     N.Kind))
      field(N.Place);
    else
      (*this)(N.Number, N.Ranges, N.Name);
    Failed |= IsReading && !isWellFormed(N);
    if (IsReading && !Failed)
      E = Expr(std::move(N));
  }
  void field(Permission &P) {
    (*this)(P.Regroup, P.Fuse, P.IgnoreZeroSign, P.AssumeFinite, P.Approximate);
  }
  void field(Statement &S) { (*this)(S.Ranges, S.Output, S.Value, S.Permits); }
  void field(Region &R) { (*this)(R.Place, R.Ranges, R.IsPartial); }
  void field(Scratch &S) { (*this)(S.Buffer, S.Bytes); }
  void field(Program &P) { (*this)(P.Statements, P.Temporaries); }
  void field(Scan &S) { (*this)(S.Ranges, S.Value); }
  void field(Separation &S) { (*this)(S.First, S.Second, S.MayCoincide); }
  void field(Conditions &C) {
    (*this)(C.NotNegative, C.Zero, C.NotZero, C.Apart, C.DistinctRows);
  }
  void field(Version &V) { (*this)(V.Holds, V.Does); }
  void field(Description &D) {
    (*this)(D.Versions, D.From, D.Allocates, D.StackBytes, D.Result);
  }

  unsigned Depth = 0;
};
} // namespace

std::optional<std::string> chainfold::serialize(const Description &Does) {
  Archive Out;
  Description Copy = Does;
  Out(Copy);
  return Out.Failed ? std::nullopt : std::optional(Out.Text);
}

std::optional<Description> chainfold::parseDescription(StringRef Text) {
  Archive In(Text);
  Description Does;
  In(Does);
  return In.Failed || !In.Rest.empty() ? std::nullopt : std::optional(Does);
}

std::string chainfold::fingerprint(const Program &Does) {
  Archive Out;
  Program Copy = Does;
  Out(Copy);
  return Out.Text;
}
