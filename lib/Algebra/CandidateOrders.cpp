//===- CandidateOrders.cpp - Orders for unknown sizes ---------------------===//

#include "chainfold/Algebra/CandidateOrders.h"
#include "llvm/ADT/STLExtras.h"
#include <array>

using namespace llvm;
using namespace chainfold;

NodeId chainfold::addOrder(ProductGraph &Graph, ArrayRef<NodeId> Factors,
                           const ChainSteps &Steps) {
  // The longest product so far that starts at each factor.
  SmallVector<NodeId> From(Factors);
  for (ChainStep Step : Steps)
    From[Step.First] = Graph.product(From[Step.First], From[Step.Split + 1]);
  return From.front();
}

/// M, K and N of each product of an order.
static SmallVector<std::array<Extent, 3>> shapes(const ProductGraph &Graph,
                                                 NodeId Order) {
  SmallVector<std::array<Extent, 3>> Shapes;
  for (NodeId Id : Graph.reachable(Order))
    if (ProductNode Node = Graph[Id]; Node.Kind == NodeKind::Product)
      Shapes.push_back({Node.Rows, Graph[Node.Left].Columns, Node.Columns});
  return Shapes;
}

static double productCost(Extent M, Extent K, Extent N, double Padding) {
  return (M.size() + Padding) * (K.size() + Padding) * (N.size() + Padding);
}

double chainfold::orderCost(const ProductGraph &Graph, NodeId Order,
                            unsigned Padding) {
  double Cost = 0;
  for (auto [M, K, N] : shapes(Graph, Order))
    Cost += productCost(M, K, N, Padding);
  return Cost;
}

/// (A * (B * C)) * ((D * E) * F), if \p Pivot is the extent between C and D.
static ChainSteps fanOut(unsigned Length, unsigned Pivot) {
  ChainSteps Steps;
  for (unsigned Next = Pivot; Next > 1; --Next)
    Steps.push_back({Next - 2, Next - 2, Pivot - 1});
  for (unsigned Last = Pivot + 1; Last < Length; ++Last)
    Steps.push_back({Pivot, Last - 1, Last});
  if (Pivot > 0 && Pivot < Length)
    Steps.push_back({0, Pivot - 1, Length - 1});
  return Steps;
}

static bool mayBeSmallest(Extent Size, ArrayRef<Extent> All) {
  return none_of(All, [&](Extent Other) {
    if (!Size.isConstant())
      return Other.isOne();
    return Other.isConstant() && Other.size() < Size.size();
  });
}

SmallVector<NodeId> chainfold::candidateOrders(ProductGraph &Graph,
                                               ArrayRef<NodeId> Factors,
                                               unsigned Padding) {
  SmallVector<Extent> Sizes = {Graph[Factors.front()].Rows};
  for (NodeId Factor : Factors)
    Sizes.push_back(Graph[Factor].Columns);

  SmallVector<NodeId> Orders;
  auto Add = [&](const ChainSteps &Steps) {
    if (NodeId Order = addOrder(Graph, Factors, Steps);
        !is_contained(Orders, Order))
      Orders.push_back(Order);
  };
  if (all_of(Sizes, [](Extent Size) { return Size.isConstant(); }))
    Add(orderChain(Factors.size(), [&](ChainStep Step) {
          return productCost(Sizes[Step.First], Sizes[Step.Split + 1],
                             Sizes[Step.Last + 1], Padding);
        }).steps());
  for (auto [Pivot, Size] : enumerate(Sizes))
    if (mayBeSmallest(Size, Sizes))
      Add(fanOut(Factors.size(), Pivot));
  return Orders;
}

bool chainfold::haveEqualCost(const ProductGraph &Graph, NodeId A, NodeId B) {
  auto First = shapes(Graph, A), Second = shapes(Graph, B);
  return std::is_permutation(First.begin(), First.end(), Second.begin(),
                             Second.end(), [](const auto &X, const auto &Y) {
                               return std::is_permutation(X.begin(), X.end(),
                                                          Y.begin());
                             });
}
