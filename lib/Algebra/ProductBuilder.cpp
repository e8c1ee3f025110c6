//===- ProductBuilder.cpp - Rebuild expressions cheaply -------------------===//

#include "chainfold/Algebra/ProductBuilder.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/SaveAndRestore.h"
#include <cmath>

using namespace llvm;
using namespace chainfold;

NodeId ProductBuilder::rebuild(NodeId Root, SiteId Site, bool Close) {
  NeededAt = Site;
  NodeId Node = buildExpression(Root).Node;

  // Only the sub-chains that the chosen form computes are there for others.
  for (SmallVector<NodeId> Pending{Node}; !Pending.empty();) {
    NodeId Next = Pending.pop_back_val();
    if (Published.insert(Next).second) {
      publish(Next);
      append_range(Pending, Graph[Next].operands());
    }
  }
  if (Close)
    Closed[Root] = Node;
  Expressions.shrink_and_clear();
  Distributions.shrink_and_clear();
  Spellings.shrink_and_clear();
  return Node;
}

void ProductBuilder::publish(NodeId Node) {
  for (NodeId Form : {Node, Graph.transpose(Node)})
    if (auto It = Spellings.find(Form); It != Spellings.end()) {
      double Weight = weight(Problem.earliest(Form, Sites));
      Available.try_emplace(Words.of(It->second), Form, Weight);
      Available.try_emplace(Words.ofTranspose(It->second, Graph),
                            Graph.transpose(Form), Weight);
    }
}

ProductTerms ProductBuilder::expand(NodeId Root) {
  ProductTerms Terms =
      expandTerms(Graph, Root, [&](NodeId Id) { return Closed.contains(Id); });
  Work += 16 * Terms.size();
  return Terms;
}

double ProductBuilder::laneWiseCost(NodeKind Kind, NodeId Result) {
  ProductNode Node = Graph[Result];
  return Costs.laneWise(Kind, Node.Rows.size(), Node.Columns.size()) *
         weight(Problem.earliest(Result, Sites));
}

ProductBuilder::Built ProductBuilder::applyScalar(Built Value,
                                                  unsigned Scalar) {
  // s * X^T = (s * X)^T keeps the transpose where a product can absorb it.
  bool Flipped = Problem.isFlipped(Value.Node);
  NodeId Node = Flipped ? Graph.transpose(Value.Node) : Value.Node;
  Node = Scalar == MinusOne ? Graph.negate(Node) : Graph.scale(Node, Scalar);
  Value.Cost += laneWiseCost(Graph[Node].Kind, Node);
  Value.Node = Flipped ? Graph.transpose(Node) : Node;
  return Value;
}

ProductBuilder::Operand ProductBuilder::operandFor(NodeId Factor) {
  bool Transposed = Graph[Factor].Kind == NodeKind::Transpose;
  NodeId Plain = Transposed ? Graph.transpose(Factor) : Factor;
  Operand Result{Factor, {Plain}};
  if (auto It = Closed.find(Plain); It != Closed.end()) {
    Result.Value.Node = It->second;
  } else if (isSum(Graph[Plain])) {
    Result.Value = buildExpression(Plain);
    Result.IsOpenSum = true;
    Spellings[Result.Value.Node] = {Plain};
  }
  if (Transposed)
    Result.Value.Node = Graph.transpose(Result.Value.Node);
  return Result;
}

std::vector<ProductBuilder::Operand>
ProductBuilder::operandsOf(const ProductTerm &Term) {
  std::vector<Operand> Operands;
  for (NodeId Factor : Term.Factors)
    Operands.push_back(operandFor(Factor));
  return Operands;
}

ProductBuilder::Built ProductBuilder::buildExpression(NodeId Root) {
  if (auto It = Expressions.find(Root); It != Expressions.end())
    return It->second;
  ProductTerms Terms = expand(Root);
  // In a sum a sign is free. Otherwise it is one more scalar to place.
  if (Terms.size() == 1 && std::exchange(Terms[0].Negative, false))
    Terms[0].Scalars.push_back(MinusOne);
  std::vector<Built> Values;
  for (const ProductTerm &Term : Terms) {
    if (!Factorings)
      Chains.push_back(Term.Factors);
    Values.push_back(buildChain(Term, operandsOf(Term)));
  }
  if (Terms.size() > 1 && Factorings < MaxSumNesting) {
    SaveAndRestore Nested(Factorings, Factorings + 1);
    factorTerms(Terms, Values);
  }
  Built Sum = addUp(std::move(Values));
  if (std::exchange(Sum.Negative, false))
    Sum = applyScalar(Sum, MinusOne);
  return Expressions[Root] = Sum;
}

/// Factors on the side that gains more, then on the other.
void ProductBuilder::factorTerms(ProductTerms &Terms,
                                 std::vector<Built> &Values) {
  struct Factoring {
    ProductTerms Terms;
    std::vector<Built> Values;
    double Gain = 0;
  };
  auto Try = [&](Side End) {
    Factoring Result{Terms, Values};
    for (ArrayRef<unsigned> Group : groupByEnd(Terms, End)) {
      ProductTerms Members;
      std::vector<Built> Apart;
      for (unsigned Index : Group) {
        Members.push_back(Terms[Index]);
        Apart.push_back(Values[Index]);
      }
      ProductTerm Factored = factorOut(Graph, std::move(Members), End);
      Built Together = buildChain(Factored, operandsOf(Factored));
      double Gain = addUp(std::move(Apart)).Cost - Together.Cost;
      if (Gain <= 0)
        continue;
      Result.Gain += Gain;
      for (unsigned Index : Group) {
        Result.Terms[Index] = {};
        Result.Values[Index] = {};
      }
      Result.Terms[Group.front()] = std::move(Factored);
      Result.Values[Group.front()] = Together;
    }
    erase_if(Result.Terms,
             [](const ProductTerm &Term) { return Term.Factors.empty(); });
    erase_if(Result.Values,
             [](const Built &Value) { return Value.Node == NoNode; });
    return Result;
  };
  auto Take = [&](Factoring Result) {
    Terms = std::move(Result.Terms);
    Values = std::move(Result.Values);
  };

  Factoring Left = Try(Side::Left), Right = Try(Side::Right);
  if (Left.Gain == 0 && Right.Gain == 0)
    return;
  bool LeftFirst = Left.Gain >= Right.Gain;
  Take(std::move(LeftFirst ? Left : Right));
  Take(Try(LeftFirst ? Side::Right : Side::Left));
}

ProductBuilder::Built ProductBuilder::addUp(std::vector<Built> Values) {
  // Loop-invariant terms come first, so that their sum can be hoisted.
  stable_sort(Values, [&](const Built &A, const Built &B) {
    return weight(Problem.earliest(A.Node, Sites)) <
           weight(Problem.earliest(B.Node, Sites));
  });
  Built Sum = Values.front();
  for (Built Next : drop_begin(Values)) {
    if (Sum.Negative && !Next.Negative)
      std::swap(Sum, Next);
    // X^T + Y^T = (X + Y)^T
    bool Lift = Problem.isFlipped(Sum.Node) && Problem.isFlipped(Next.Node);
    for (Built *Term : {&Sum, &Next})
      if (Lift)
        Term->Node = Graph.transpose(Term->Node);
      else if (Problem.isFlipped(Term->Node))
        Term->Cost += laneWiseCost(NodeKind::Transpose, Term->Node);
    Sum.Node = Sum.Negative == Next.Negative
                   ? Graph.sum(Sum.Node, Next.Node)
                   : Graph.difference(Sum.Node, Next.Node);
    Sum.Cost += Next.Cost + laneWiseCost(NodeKind::Sum, Sum.Node);
    if (Lift)
      Sum.Node = Graph.transpose(Sum.Node);
  }
  return Sum;
}

/// Multiplies \p Other by the terms of \p Sum: each on its own, or only those
/// that gain by it and the rest added up first. Infinite if there are too many.
ProductBuilder::Built ProductBuilder::distribute(NodeId Sum, Side SumSide,
                                                 NodeId Other) {
  std::tuple Key{Sum, unsigned(SumSide), Other};
  if (auto It = Distributions.find(Key); It != Distributions.end())
    return It->second;
  ProductTerms Terms = expand(Sum);
  if (Terms.size() > MaxDistributedTerms)
    return Distributions[Key] = {NoNode, HUGE_VAL};

  auto TimesOther = [&](ProductTerm Term, std::vector<Operand> Operands) {
    Operands.insert(SumSide == Side::Left ? Operands.end() : Operands.begin(),
                    {Other, {Other}});
    Term.Brackets.clear();
    return buildChain(Term, Operands);
  };
  std::vector<Built> Each, Gaining, Rest;
  for (const ProductTerm &Term : Terms) {
    std::vector<Operand> Operands = operandsOf(Term);
    Built Alone = buildChain(Term, Operands);
    Built Applied = TimesOther(Term, std::move(Operands));
    Each.push_back(Applied);
    if (Applied.Cost + laneWiseCost(NodeKind::Sum, Applied.Node) <
        Alone.Cost + laneWiseCost(NodeKind::Sum, Alone.Node))
      Gaining.push_back(Applied);
    else
      Rest.push_back(Alone);
  }

  Built Best = addUp(std::move(Each));
  if (Rest.size() > 1 && !Gaining.empty()) {
    Built Together = addUp(std::move(Rest));
    ProductTerm Sign;
    Sign.Negative = std::exchange(Together.Negative, false);
    Gaining.push_back(TimesOther(Sign, {{Together.Node, Together}}));
    if (Built Partly = addUp(std::move(Gaining)); Partly.Cost < Best.Cost)
      Best = Partly;
  }
  if (std::exchange(Best.Negative, false))
    Best = applyScalar(Best, MinusOne);
  return Distributions[Key] = Best;
}
