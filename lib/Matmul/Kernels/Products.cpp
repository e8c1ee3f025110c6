//===- Products.cpp - Kernels for statements with sums --------------------===//

#include "chainfold/Matmul/Kernels/Products.h"
#include "chainfold/Matmul/Kernels/Generator.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// Output = [Beta *] Addend + [Alpha *] Left * Right
struct PlainProduct {
  Range Rows{0, 0, 1}, Columns{0, 0, 1}, Depth;
  RangeList Batches;
  Expr Left, Right, Alpha, Beta, Addend, Sum;
  bool UsesMulAdd = false, StartsFromAddend = false;
};
} // namespace

static Expr skipScalar(const Expr &Value, Expr &Scalar) {
  for (unsigned Side : {0, 1})
    if (Value.is(Op::Multiply) && Value[Side]->FreeIndices.none() &&
        !Value[Side].contains(Op::Sum)) {
      Scalar = Value[Side];
      return Value[1 - Side];
    }
  return Value;
}

static Expr skipWidening(const Expr &Value) {
  return Value.is(Op::Convert) && Value->Type.IsFloat && Value[0]->Type.IsFloat
             ? Value[0]
             : Value;
}

static std::optional<PlainProduct> matchProduct(const Statement &S) {
  PlainProduct P;
  Expr Rest = skipWidening(S.Value);
  if (Rest.is(Op::Add)) {
    unsigned Side = Rest[0].contains(Op::Sum);
    P.Addend = Rest[Side];
    Rest = Rest[1 - Side];
  }
  P.Sum = Rest = skipScalar(Rest, P.Alpha);
  if (!Rest.is(Op::Sum) || Rest->Ranges.size() != 1 || Rest->Type.IsComplex)
    return std::nullopt;
  if (!Rest[0].isWhole(0)) {
    if (P.Addend || P.Alpha)
      return std::nullopt;
    P.Addend = Rest[0];
    P.StartsFromAddend = true;
  }
  P.Depth = Rest->Ranges[0];
  Expr Term = Rest[1];
  P.UsesMulAdd = Term.is(Op::MultiplyAdd) && Term[2].is(Op::Partial);
  if (!P.UsesMulAdd) {
    if (!Term.is(Op::Add) ||
        !(Term[0].is(Op::Partial) || Term[1].is(Op::Partial)))
      return std::nullopt;
    Term = Expr(Term[Term[0].is(Op::Partial)]);
    if (!Term.is(Op::Multiply))
      return std::nullopt;
  }
  P.Left = skipWidening(Term[0]);
  P.Right = skipWidening(Term[1]);
  if (P.Addend)
    P.Addend = skipWidening(skipScalar(P.Addend, P.Beta));
  for (const Expr &Leaf : {P.Left, P.Right, P.Addend, Expr::load(S.Output)}) {
    if (!Leaf)
      continue;
    if (!Leaf.is(Op::Load) || Leaf->Place.Row || Leaf->Type != S.Output.Type)
      return std::nullopt;
    for (const Range &Each : concat<const Range>(S.Ranges, Rest->Ranges))
      if (!Each.isRectangular() || !Leaf->Place.stride(Each.Index)
                                        .divide(Leaf->Type.bytes())
                                        .second.isZero())
        return std::nullopt;
  }
  P.Rows.Index = P.Columns.Index = FirstSymbol - 1;
  for (const Range &Each : reverse(S.Ranges)) {
    bool InLeft = P.Left->FreeIndices[Each.Index];
    Range &Role = InLeft ? P.Rows : P.Columns;
    if (InLeft == P.Right->FreeIndices[Each.Index] ||
        Role.Index != FirstSymbol - 1)
      P.Batches.insert(P.Batches.begin(), Each);
    else
      Role = Each;
  }
  if (!is_contained({8U, 16U, 32U, 64U}, S.Output.Type.Bits))
    return std::nullopt;
  return P;
}

std::optional<Conditions> chainfold::whenProductPays(const Statement &S,
                                                     const KernelTarget &) {
  std::optional<PlainProduct> P = matchProduct(S);
  if (!P)
    return std::nullopt;
  Conditions Tests;
  Tests.NotNegative = {
      P->Rows.extent() * P->Columns.extent() * P->Depth.extent() - 28,
      P->Depth.extent() - 2};
  if (!Tests.simplify())
    return std::nullopt;
  return Tests;
}

bool chainfold::writeProduct(const Statement &S, const KernelTarget &Target,
                             Emitter &Emit) {
  std::optional<PlainProduct> P = matchProduct(S);
  if (!P)
    return false;
  IRBuilderBase &Builder = Emit.Builder;
  KernelRules Rules{typeOf(P->Sum->Type, Builder.getContext()),
                    flagsOf(S.Permits),
                    P->UsesMulAdd && Target.FusesMultiplyAdd,
                    P->StartsFromAddend ? SumStart::Addend : SumStart::Zero};
  if (P->Sum->Type != S.Output.Type)
    Rules.Stored = typeOf(S.Output.Type, Builder.getContext());
  Emit.loops(P->Batches, [&] {
    SmallVector<std::pair<Polynomial, Value *>> Numbers;
    auto Number = [&](const Polynomial &Wanted) {
      for (auto &[Known, V] : Numbers)
        if (Known == Wanted)
          return V;
      return Numbers.emplace_back(Wanted, Emit.polynomial(Wanted)).second;
    };
    for (const Range &Each : {P->Rows, P->Columns, P->Depth})
      Emit.bind(Each.Index, Number(Each.Begin));
    auto View = [&](const Access &Place, const Range &Down,
                    const Range &Across) {
      auto Stride = [&](const Range &Along) {
        return Number(
            Place.stride(Along.Index).divide(Place.Type.bytes()).first);
      };
      return MatrixView{Emit.address(Place), Number(Down.extent()),
                        Number(Across.extent()), Stride(Down), Stride(Across)};
    };
    ProductGraph Graph;
    KernelRequest Request{
        &Graph, NoNode, {}, {}, View(S.Output, P->Rows, P->Columns), Align()};
    auto Read = [&](const Expr &Leaf, const Range &Down, const Range &Across) {
      Request.Leaves.push_back(View(Leaf->Place, Down, Across));
      return Graph.leaf(Request.Leaves.size() - 1, Extent::symbol(0),
                        Extent::symbol(0));
    };
    auto Scale = [&](NodeId Operand, const Expr &Factor) {
      if (!Factor)
        return Operand;
      Request.Scalars.push_back({Emit.element(Factor)});
      return Graph.scale(Operand, Request.Scalars.size() - 1);
    };
    NodeId Left = Read(P->Left, P->Rows, P->Depth);
    Request.Root = Scale(
        Graph.product(Left, Read(P->Right, P->Depth, P->Columns)), P->Alpha);
    if (P->Addend)
      Request.Root = Graph.sum(
          Scale(Read(P->Addend, P->Rows, P->Columns), P->Beta), Request.Root);
    KernelGenerator(*Builder.GetInsertBlock()->getParent(), Target.TTI, Rules)
        .generate(Builder, Request);
  });
  return true;
}

bool chainfold::writeFusedProducts(const Program &, const KernelTarget &,
                                   Emitter &) {
  return false;
}
