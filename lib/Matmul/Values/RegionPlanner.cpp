//===- RegionPlanner.cpp - Plan llvm.matrix.* regions ---------------------===//

#include "chainfold/Matmul/Values/RegionPlanner.h"
#include "chainfold/Matmul/Values/ConstantMatrix.h"
#include "chainfold/Matmul/Values/TargetCosts.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace chainfold;
using namespace llvm::PatternMatch;

static constexpr double ShortLoopTrips = 8, LongLoopTrips = 1000;

RegionPlanner::RegionPlanner(Function &F, FunctionAnalysisManager &AM,
                             const MatmulOptions &Options)
    : F(F), AM(AM), Options(Options), Short(F, AM, ShortLoopTrips) {
  if (Short.guessedTrips())
    Long.emplace(F, AM, LongLoopTrips);
}

/// Returns c if \p Matrix is c * I.
static Constant *diagonalOf(Constant *Matrix, unsigned Size) {
  if (!Matrix)
    return nullptr;
  Constant *Diagonal = Matrix->getAggregateElement(0U);
  if (!isa_and_nonnull<ConstantInt, ConstantFP>(Diagonal))
    return nullptr;
  for (unsigned Lane = 1; Lane < Size * Size; ++Lane) {
    Constant *Element = Matrix->getAggregateElement(Lane);
    if (Lane % (Size + 1)
            ? !match(Element, m_CombineOr(m_ZeroInt(), m_AnyZeroFP()))
            : Element != Diagonal)
      return nullptr;
  }
  return Diagonal;
}

/// A result that only a rare branch uses need not be paid for on other paths.
static void sinkResults(MatrixRegion &Region, const BlockSites &Sites) {
  SmallPtrSet<const Value *, 16> Operations,
      Leaves(Region.Leaves.begin(), Region.Leaves.end());
  for (MatrixRegion::Operation Operation : Region.Operations)
    Operations.insert(Operation.Inst);
  for (MatrixRegion::Result &Result : Region.Results) {
    SmallVector<const Use *> Outside;
    for (const Use &U : Result.Inst->uses())
      if (!Operations.contains(U.getUser()))
        Outside.push_back(&U);
    if (!Leaves.contains(Result.Inst))
      Result.NeededAt = Sites.neededAt(*Result.Inst, Outside);
  }
  // A site's number is larger than those of its dominators.
  stable_sort(Region.Results, [&](const MatrixRegion::Result &A,
                                  const MatrixRegion::Result &B) {
    SiteId First = Sites.siteOf(*A.NeededAt),
           Second = Sites.siteOf(*B.NeededAt);
    return First == Second ? A.NeededAt->comesBefore(B.NeededAt)
                           : First < Second;
  });
}

ProductProblem RegionPlanner::pose(MatrixRegion &Region) const {
  ProductProblem Problem;
  Problem.Graph = Region.Graph;
  for (Value *Leaf : Region.Leaves)
    Problem.Leaves.push_back({Short.definitionSite(Leaf)});

  bool MayDropZeros =
      mayDropZeros(Region.Flags) || Environment(F, AM).mayReorderProducts();
  for (NodeId Id = 0; MayDropZeros && Id < Region.Graph.size(); ++Id) {
    ProductNode Node = Region.Graph[Id];
    if (Node.Kind != NodeKind::Leaf || Node.Rows != Node.Columns)
      continue;
    Constant *Diagonal =
        diagonalOf(findConstantMatrix(*Region.Leaves[Node.Input], Region, AM),
                   Node.Rows.size());
    if (!Diagonal)
      continue;
    Problem.Leaves[Node.Input].IsIdentity = true;
    if (!match(Diagonal, m_CombineOr(m_One(), m_FPOne()))) {
      Problem.Leaves[Node.Input].Scalar = Region.Scalars.size();
      Region.Scalars.push_back({Diagonal});
    }
  }

  for (MatrixRegion::Scalar Scalar : Region.Scalars)
    Problem.ScalarSites.push_back(Short.definitionSite(Scalar.V));
  sinkResults(Region, Short);
  for (const MatrixRegion::Result &Result : Region.Results) {
    Problem.Results.push_back(Result.Node);
    Problem.ResultSites.push_back(Short.siteOf(*Result.NeededAt));
  }
  // Two transposes that cancel have their operand's node, and do not repeat it.
  for (auto [Inst, Node] : Region.Operations) {
    ProductNode Computed = Region.Graph[Node];
    if (match(Inst, m_Intrinsic<Intrinsic::matrix_transpose>()) &&
        Computed.Kind != NodeKind::Transpose)
      continue;
    if (match(Inst, m_Intrinsic<Intrinsic::fmuladd>()))
      Problem.Written.push_back({Computed.Left, Short.siteOf(*Inst)});
    Problem.Written.push_back({Node, Short.siteOf(*Inst)});
  }
  return Problem;
}

ProductPlan RegionPlanner::plan(MatrixRegion &Region) {
  ProductProblem Problem = pose(Region);
  FlopCosts Flops;
  TargetCosts Cycles(F, AM.getResult<TargetIRAnalysis>(F), Region.elementType(),
                     Region.Flags);
  const ProductCosts &Costs =
      Options.CountFlops ? static_cast<ProductCosts &>(Flops) : Cycles;

  // A plan must not lose whether the loops turn out short or long.
  auto Loses = [&](const ProductPlan &Plan, const SiteTree &Sites) {
    return Plan.Better &&
           placeNodes(Problem, Sites, Costs, Plan.Better->Results).Cost >
               writtenCost(Problem, Sites, Costs);
  };
  ProductPlan Plan = planProducts(Problem, Short.tree(), Costs);
  if (Long && Loses(Plan, Long->tree())) {
    Plan = planProducts(Problem, Long->tree(), Costs);
    if (Loses(Plan, Short.tree()))
      Plan.Better.reset();
  }

  // LLVM unrolls products, so their code is as large as their unweighted cost.
  if (Environment(F, AM, Options.Slot).savesSize() &&
      Loses(Plan, Short.tree().unweighted()))
    Plan.Better.reset();
  Region.Graph = std::move(Problem.Graph);
  return Plan;
}
