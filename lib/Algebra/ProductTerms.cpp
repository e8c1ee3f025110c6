//===- ProductTerms.cpp - A graph as a sum of chains ----------------------===//

#include "chainfold/Algebra/ProductTerms.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// A node that is yet to be expanded.
struct Pending {
  NodeId Id;
  bool Transposed = false;
  bool Negative = false;
};
} // namespace

static ProductTerm expandChain(ProductGraph &Graph, Pending Root,
                               function_ref<bool(NodeId)> IsClosed) {
  ProductTerm Term;
  Term.Negative = Root.Negative;
  SmallVector<Pending> Stack{Root};
  SmallVector<unsigned> OpenBrackets;
  constexpr NodeId CloseBracket = NoNode;
  while (!Stack.empty()) {
    Pending Next = Stack.pop_back_val();
    if (Next.Id == CloseBracket) {
      Term.Brackets.push_back(
          {OpenBrackets.pop_back_val(), Term.Factors.size() - 1});
      continue;
    }
    ProductNode Node = Graph[Next.Id];
    if (Node.Kind == NodeKind::Leaf || isSum(Node) || IsClosed(Next.Id)) {
      Term.Factors.push_back(Next.Transposed ? Graph.transpose(Next.Id)
                                             : Next.Id);
    } else if (Node.Kind == NodeKind::Product) {
      // (L*R)^T = R^T * L^T
      if (Next.Transposed)
        std::swap(Node.Left, Node.Right);
      OpenBrackets.push_back(Term.Factors.size());
      Stack.append({{CloseBracket},
                    {Node.Right, Next.Transposed},
                    {Node.Left, Next.Transposed}});
    } else {
      if (Node.Kind == NodeKind::Scale)
        Term.Scalars.push_back(Node.Input);
      Term.Negative ^= Node.Kind == NodeKind::Negate;
      Stack.push_back(
          {Node.Left, Next.Transposed != (Node.Kind == NodeKind::Transpose)});
    }
  }
  sort(Term.Scalars);
  return Term;
}

ProductTerms chainfold::expandTerms(ProductGraph &Graph, NodeId Root,
                                    function_ref<bool(NodeId)> IsClosed) {
  ProductTerms Terms;
  SmallVector<Pending> Stack{{Root}};
  while (!Stack.empty()) {
    Pending Next = Stack.pop_back_val();
    ProductNode Node = Graph[Next.Id];
    bool IsLinear = isSum(Node) || Node.Kind == NodeKind::Negate ||
                    Node.Kind == NodeKind::Transpose;
    if (!IsLinear || IsClosed(Next.Id)) {
      Terms.push_back(expandChain(Graph, Next, IsClosed));
      continue;
    }
    if (isSum(Node))
      Stack.push_back({Node.Right, Next.Transposed,
                       Next.Negative != (Node.Kind == NodeKind::Difference)});
    Stack.push_back({Node.Left,
                     Next.Transposed != (Node.Kind == NodeKind::Transpose),
                     Next.Negative != (Node.Kind == NodeKind::Negate)});
  }
  return Terms;
}

static NodeId factorFrom(Side End, const ProductTerm &Term, unsigned Distance) {
  return Term.Factors[End == Side::Left ? Distance
                                        : Term.Factors.size() - 1 - Distance];
}

std::vector<SmallVector<unsigned, 2>>
chainfold::groupByEnd(ArrayRef<ProductTerm> Terms, Side End) {
  MapVector<NodeId, SmallVector<unsigned, 2>> ByFactor;
  for (auto [Index, Term] : enumerate(Terms))
    if (Term.Factors.size() > 1)
      ByFactor[factorFrom(End, Term, 0)].push_back(Index);
  std::vector<SmallVector<unsigned, 2>> Groups;
  for (auto &Group : make_second_range(ByFactor))
    if (Group.size() > 1)
      Groups.push_back(std::move(Group));
  return Groups;
}

ProductTerm chainfold::factorOut(ProductGraph &Graph, ProductTerms Group,
                                 Side End) {
  const ProductTerm &First = Group.front();
  unsigned Common = 1;
  while (all_of(Group, [&](const ProductTerm &Term) {
    return Common + 1 < Term.Factors.size() &&
           factorFrom(End, Term, Common) == factorFrom(End, First, Common);
  }))
    ++Common;
  bool SameScalars = all_of(Group, [&](const ProductTerm &Term) {
    return Term.Scalars == First.Scalars;
  });

  NodeId Sum = NoNode;
  for (const ProductTerm &Term : Group) {
    ArrayRef<NodeId> Rest = Term.Factors;
    Rest = End == Side::Left ? Rest.drop_front(Common) : Rest.drop_back(Common);
    NodeId Node = Rest.front();
    for (NodeId Factor : Rest.drop_front())
      Node = Graph.product(Node, Factor);
    if (!SameScalars)
      for (unsigned Scalar : Term.Scalars)
        Node = Graph.scale(Node, Scalar);
    Sum = Sum == NoNode                     ? Node
          : Term.Negative == First.Negative ? Graph.sum(Sum, Node)
                                            : Graph.difference(Sum, Node);
  }

  ProductTerm Factored;
  Factored.Negative = First.Negative;
  if (SameScalars)
    Factored.Scalars = First.Scalars;
  for (unsigned Distance = 0; Distance < Common; ++Distance)
    Factored.Factors.push_back(factorFrom(End, First, Distance));
  Factored.Factors.push_back(Sum);
  if (End == Side::Right)
    std::reverse(Factored.Factors.begin(), Factored.Factors.end());
  return Factored;
}

WordTable::Word WordTable::of(ArrayRef<NodeId> Factors) {
  Word Result = Empty;
  for (NodeId Factor : Factors)
    Result = append(Result, Factor);
  return Result;
}

WordTable::Word WordTable::ofTranspose(ArrayRef<NodeId> Factors,
                                       ProductGraph &Graph) {
  Word Result = Empty;
  for (NodeId Factor : reverse(Factors))
    Result = append(Result, Graph.transpose(Factor));
  return Result;
}
