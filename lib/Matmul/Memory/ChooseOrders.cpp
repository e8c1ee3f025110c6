//===- ChooseOrders.cpp - The orders of a chain of steps ------------------===//

#include "chainfold/Algebra/CandidateOrders.h"
#include "chainfold/Matmul/Memory/ChainPlan.h"

using namespace llvm;
using namespace chainfold;

/// Testing for the identity and adding a matrix cost as much as a product of
/// this depth.
constexpr uint32_t IdentityDepth = 4;

Value *ChainPlan::size(Extent Size) const {
  if (!Size.isConstant())
    return Sizes[Size.symbolIndex()];
  return ConstantInt::get(last().Result.Rows->getType(), Size.size());
}

namespace {
/// A step's alpha, which is conjugated if its result is read so.
struct Scale {
  Scalar Alpha;
  bool Conjugated;
};

/// Reads a tree as one product: (A*B)^T is B^T * A^T.
class Flattener {
public:
  Flattener(ChainPlan &Plan, IRBuilderBase &Builder)
      : Plan(Plan), Builder(Builder) {}
  void add(const StepTree &Tree, bool Transposed, bool Conjugated);

  ChainSteps Written;
  SmallVector<Scale> Scales;

private:
  void addOperand(const StepTree &Tree, bool IsRight, bool Transposed,
                  bool Conjugated);

  void multiply(Value *&Factor, Value *By) {
    Factor = Builder.CreateBinOp(
        Factor->getType()->isIntegerTy() ? Instruction::Mul : Instruction::FMul,
        Factor, By);
  }

  ChainPlan &Plan;
  IRBuilderBase &Builder;
  SmallVector<Value *, 1> Pending;
};

/// How a new temporary holds its product.
struct Form {
  bool RowMajor, Conjugated;
  unsigned index() const { return RowMajor + 2 * Conjugated; }
};

/// Gives each temporary of an order a form that the writer can handle. A
/// library may lack a transpose or a conjugate, but (A*B)^T and conj(A*B) serve
/// as well as A*B. Product I takes the alpha of written step I, since a product
/// of the alphas might overflow or vanish.
class FormSearch {
public:
  FormSearch(const ChainPlan &Plan, ArrayRef<Scale> Scales,
             const ProductWriter &Writer)
      : Plan(Plan), Scales(Scales), Writer(Writer) {}
  std::optional<PlannedOrder> run(NodeId Root);

private:
  struct Solution {
    PlannedProduct Product;
    Form Left, Right;
  };
  SmallVector<std::pair<MatrixOperand, Form>> choices(NodeId Id) const;
  MatrixOperand dense(NodeId Id, Form Held) const;
  std::optional<Solution> solve(PlannedProduct Product, bool Conjugated) const;
  void collect(const Solution &Chosen, PlannedOrder &Order) const;

  const ChainPlan &Plan;
  ArrayRef<Scale> Scales;
  const ProductWriter &Writer;
  std::map<std::pair<NodeId, unsigned>, Solution> Solutions;
};
} // namespace

void Flattener::addOperand(const StepTree &Tree, bool IsRight, bool Transposed,
                           bool Conjugated) {
  MatrixOperand Operand = IsRight ? Tree.Step->Right : Tree.Step->Left;
  Operand.Conjugated ^= Conjugated;
  if (const StepTree *Producer = Tree.Producers[IsRight])
    add(*Producer, Transposed != Producer->Consumed->ReadTransposed,
        Operand.Conjugated);
  else
    Plan.Factors.push_back(Transposed ? Operand.transposed() : Operand);
}

void Flattener::add(const StepTree &Tree, bool Transposed, bool Conjugated) {
  unsigned First = Plan.Factors.size();
  addOperand(Tree, Transposed && !Tree.Step->IsCopy, Transposed, Conjugated);
  if (!Tree.Step->IsCopy) {
    unsigned Split = Plan.Factors.size() - 1;
    addOperand(Tree, !Transposed, Transposed, Conjugated);
    Written.push_back({First, Split, unsigned(Plan.Factors.size() - 1)});
    Scales.push_back({Tree.alpha(), Conjugated});
  } else if (!Tree.alpha().isOne()) {
    // The factor of a copy, which is real, waits for the next product.
    Pending.push_back(Tree.alpha().Real);
  }
  for (; !Tree.Step->IsCopy && !Pending.empty(); Pending.pop_back())
    multiply(Scales.back().Alpha.Real, Pending.back());
  // Every step after a sum scales its addend too.
  if (Plan.Sum) {
    multiply(Plan.Sum->Product.Alpha.Real, Tree.alpha().Real);
  } else if (Tree.Consumed && Tree.Consumed->Addend) {
    const MatrixOperand &Addend = *Tree.Consumed->Addend;
    Plan.Sum = {Tree.Step, {}};
    Plan.Sum->Product.Left = Transposed ? Addend.transposed() : Addend;
    Plan.Sum->IsDiagonal = Tree.Consumed->Distributes == Distribution::Diagonal;
    Plan.Sum->Product.Alpha = Plan.Sum->IsDiagonal
                                  ? Scalar::get(Tree.Step->Element, false, 1)
                                  : Tree.Step->Beta;
  }
  Plan.Steps.push_back(Tree.Step);
  if (const std::optional<Link> &Used = Tree.Consumed) {
    Plan.Temporaries.insert(Used->Through.begin(), Used->Through.end());
    Plan.HasConditionalSteps |= Used->IsConditional;
    append_range(Plan.Scalings, Used->Scalings);
    append_range(Plan.IdleReaders, Used->IdleReaders);
    Plan.Releases.set_union(Used->Releases);
  }
}

MatrixOperand FormSearch::dense(NodeId Id, Form Held) const {
  Value *Rows = Plan.size(Plan.Graph[Id].Rows);
  Value *Columns = Plan.size(Plan.Graph[Id].Columns);
  Value *One = Plan.size(Extent::constant(1));
  return {{nullptr, Rows, Columns, Held.RowMajor ? Columns : One,
           Held.RowMajor ? One : Rows},
          Held.Conjugated};
}

/// The forms of a temporary, starting with the layout of the chain's result.
static std::array<Form, 4> forms(const ChainPlan &Plan) {
  auto *Stride = dyn_cast<ConstantInt>(Plan.last().Result.RowStride);
  bool RowMajor = !Stride || !Stride->isOne();
  return {{{RowMajor, false},
           {!RowMajor, false},
           {RowMajor, true},
           {!RowMajor, true}}};
}

SmallVector<std::pair<MatrixOperand, Form>>
FormSearch::choices(NodeId Id) const {
  if (Plan.Graph[Id].Kind == NodeKind::Leaf)
    return {{Plan.Factors[Plan.Graph[Id].Input], {}}};
  SmallVector<std::pair<MatrixOperand, Form>> Choices;
  for (Form Held : forms(Plan))
    if (Solutions.count({Id, Held.index()}))
      Choices.emplace_back(dense(Id, Held), Held);
  return Choices;
}

std::optional<FormSearch::Solution> FormSearch::solve(PlannedProduct Product,
                                                      bool Conjugated) const {
  ProductNode Node = Plan.Graph[Product.Node];
  Product.ConjugateAlpha ^= Conjugated;
  for (auto [Left, LeftForm] : choices(Node.Left))
    for (auto [Right, RightForm] : choices(Node.Right)) {
      Product.Left = Left;
      Product.Right = Right;
      Product.Left.Conjugated ^= Conjugated;
      Product.Right.Conjugated ^= Conjugated;
      if (Writer.canWrite(Product, Plan.Steps))
        return {{Product, LeftForm, RightForm}};
    }
  return std::nullopt;
}

void FormSearch::collect(const Solution &Chosen, PlannedOrder &Order) const {
  ProductNode Node = Plan.Graph[Chosen.Product.Node];
  for (auto [Id, Held] :
       {std::pair(Node.Left, Chosen.Left), {Node.Right, Chosen.Right}})
    if (Plan.Graph[Id].Kind != NodeKind::Leaf)
      collect(Solutions.at({Id, Held.index()}), Order);
  Order.Products.push_back(Chosen.Product);
}

std::optional<PlannedOrder> FormSearch::run(NodeId Root) {
  const MemoryStep &Last = Plan.last();
  const Scale *Next = Scales.begin();
  PlannedProduct Product;
  for (NodeId Id : Plan.Graph.reachable(Root)) {
    if (Plan.Graph[Id].Kind == NodeKind::Leaf)
      continue;
    Product.Node = Id;
    Product.Alpha = Next->Alpha;
    Product.ConjugateAlpha = Next->Conjugated;
    Product.Beta = Scalar::get(Last.Element, Last.IsComplex, 0);
    ++Next;
    if (Id == Root)
      break;
    for (Form Held : forms(Plan)) {
      if (Held.Conjugated && !Last.IsComplex)
        continue;
      Product.Result = dense(Id, {Held.RowMajor, false});
      if (std::optional<Solution> Found = solve(Product, Held.Conjugated))
        Solutions.try_emplace({Id, Held.index()}, *Found);
    }
  }
  Product.Result = Last.Result;
  Product.Beta = Last.Beta;
  Product.Addend = Last.Addend;
  std::optional<Solution> Found = solve(Product, false);
  if (!Found)
    return std::nullopt;
  PlannedOrder Order{Root, {}};
  collect(*Found, Order);
  return Order;
}

/// The extent of two sizes that are equal whenever the chain is reordered.
static Extent extentOf(Value *A, Value *B, ChainPlan &Plan,
                       MemoryFacts &Facts) {
  for (Value *Size : {A, B})
    if (auto *Known = dyn_cast<ConstantInt>(Size);
        Known && Known->getValue().isIntN(32))
      return Extent::constant(Known->getZExtValue());
  for (auto [Index, Size] : enumerate(Plan.Sizes))
    if (Facts.same(Size, A) || Facts.same(Size, B))
      return Extent::symbol(Index);
  Plan.Sizes.push_back(A);
  return Extent::symbol(Plan.Sizes.size() - 1);
}

static SmallVector<NodeId> addLeaves(ChainPlan &Plan, MemoryFacts &Facts) {
  SmallVector<NodeId> Leaves;
  const MatrixOperand &Result = Plan.last().Result;
  Extent Rows = extentOf(Plan.Factors.front().Rows, Result.Rows, Plan, Facts);
  for (auto [Index, Factor] : enumerate(Plan.Factors)) {
    Value *NextRows = Index + 1 < Plan.Factors.size()
                          ? Plan.Factors[Index + 1].Rows
                          : Result.Columns;
    Extent Columns = extentOf(Factor.Columns, NextRows, Plan, Facts);
    Leaves.push_back(Plan.Graph.leaf(Index, Rows, Columns));
    Rows = Columns;
  }
  return Leaves;
}

/// The candidates that can beat the written order, the best first if known.
static SmallVector<NodeId> rivals(ChainPlan &Plan, ArrayRef<NodeId> Leaves) {
  SmallVector<NodeId> Orders =
      candidateOrders(Plan.Graph, Leaves, Plan.Padding);
  if (Plan.Sizes.empty()) {
    auto Cost = [&](NodeId Order) {
      return orderCost(Plan.Graph, Order, Plan.Padding);
    };
    double Limit = ClearGain * Cost(Plan.Written);
    erase_if(Orders, [&](NodeId Order) { return Cost(Order) > Limit; });
    stable_sort(Orders, [&](NodeId A, NodeId B) { return Cost(A) < Cost(B); });
  } else {
    erase_if(Orders, [&](NodeId Order) {
      return haveEqualCost(Plan.Graph, Order, Plan.Written);
    });
  }
  return Orders;
}

/// Completes the second term of a sum that the last step takes on one side.
/// Returns whether an order of \p Plan may pay for it.
static bool planSumTerm(ChainPlan &Plan, bool IsRight,
                        const ProductWriter &Writer) {
  const MemoryStep &Last = Plan.last();
  SumTerm &Term = *Plan.Sum;
  MatrixOperand Addend = Term.Product.Left;
  Term.IsRight = IsRight;
  Term.Product = {IsRight ? Last.Left : Addend, IsRight ? Addend : Last.Right,
                  Last.Result, Term.Product.Alpha,
                  Scalar::get(Last.Element, Last.IsComplex, 1)};
  ProductGraph &Graph = Plan.Graph;
  ProductNode Root = Graph[Plan.Written];
  Extent Depth = Graph[Root.Left].Columns;
  auto IfItPays = [&](Extent Inner) {
    NodeId Left = Graph.leaf(Plan.Factors.size(), Root.Rows, Inner);
    NodeId Node = Graph.product(
        Left, Graph.leaf(Plan.Factors.size() + 1, Inner, Root.Columns));
    auto Cost = [&](NodeId Id) { return orderCost(Graph, Id, Plan.Padding); };
    return !Plan.Sizes.empty() || Cost(Plan.Orders.front().Root) + Cost(Node) <=
                                      ClearGain * Cost(Plan.Written)
               ? Node
               : NoNode;
  };
  if (Term.IsDiagonal) {
    Term.AsIdentity = IfItPays(Extent::constant(1));
    return Term.AsIdentity != NoNode;
  }
  if (Writer.canWrite(Term.Product, Plan.Steps))
    Term.AsProduct = IfItPays(Depth);
  // Testing W takes as long as multiplying a vector by it.
  Extent Side = IsRight ? Root.Columns : Root.Rows;
  if (!Root.isVector() && !Depth.isOne() &&
      (Side == Depth || !Side.isConstant() || !Depth.isConstant()))
    Term.AsIdentity = IfItPays(Extent::constant(IdentityDepth));
  return Term.AsProduct != NoNode || Term.AsIdentity != NoNode;
}

Expected<ChainPlan> chainfold::chooseOrders(const StepTree &Tree,
                                            const ProductWriter &Writer,
                                            MemoryFacts &Facts,
                                            bool CountFlops) {
  ChainPlan Plan;
  Flattener Flat(Plan, Facts.scratchBefore(Tree.Step->Call));
  Flat.add(Tree, /*Transposed=*/false, /*Conjugated=*/false);
  SmallVector<NodeId> Leaves = addLeaves(Plan, Facts);
  Plan.Written = addOrder(Plan.Graph, Leaves, Flat.Written);
  Plan.Padding = CountFlops ? 0 : CallSizePadding;

  auto Realize = [&](NodeId Order) {
    return FormSearch(Plan, Flat.Scales, Writer).run(Order);
  };
  SmallVector<NodeId> Rivals = rivals(Plan, Leaves);
  for (NodeId Rival : Rivals) {
    bool IsCovered = any_of(Plan.Orders, [&](const PlannedOrder &Order) {
      return Plan.Sizes.empty() || haveEqualCost(Plan.Graph, Order.Root, Rival);
    });
    if (std::optional<PlannedOrder> Order =
            IsCovered ? std::nullopt : Realize(Rival))
      Plan.Orders.push_back(std::move(*Order));
  }
  if (Plan.Sum) {
    if (!Plan.Orders.empty() &&
        !planSumTerm(Plan, Tree.Producers[1] != nullptr, Writer))
      Plan.Orders.clear();
    return Plan;
  }
  if (Writer.beatsWrittenCalls(Plan.Steps) &&
      (Plan.Orders.empty() || !Plan.Sizes.empty()))
    if (std::optional<PlannedOrder> Order = Realize(Plan.Written)) {
      Plan.Orders.insert(Plan.Orders.begin(), std::move(*Order));
      Plan.AlwaysReplace = true;
    }
  if (Plan.Orders.empty() && !Rivals.empty())
    return refuse("a better order needs a transpose, conjugate or shape that "
                  "the called functions do not offer");
  return Plan;
}
