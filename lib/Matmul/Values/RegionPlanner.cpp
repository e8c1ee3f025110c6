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

SitedDag RegionPlanner::pose(MatrixRegion &Region) const {
  SitedDag Problem;
  Problem.Dag = Region.Dag;
  for (Value *Leaf : Region.Leaves)
    Problem.Leaves.push_back({Short.definitionSite(Leaf)});

  bool MayDropZeros =
      mayDropZeros(Region.Flags) || Environment(F, AM).mayReorderProducts();
  for (NodeId Id = 0; MayDropZeros && Id < Region.Dag.size(); ++Id) {
    MatrixNode Node = Region.Dag[Id];
    if (Node.Kind != NodeKind::Leaf || Node.Rows != Node.Columns)
      continue;
    Constant *Diagonal = diagonalOf(
        findConstantMatrix(*Region.Leaves[Node.Input], Region, AM), Node.Rows);
    if (!Diagonal)
      continue;
    Problem.Leaves[Node.Input].Identity = Node.Rows;
    if (!match(Diagonal, m_CombineOr(m_One(), m_FPOne()))) {
      Problem.Leaves[Node.Input].Scalar = Region.Scalars.size();
      Region.Scalars.push_back({Diagonal});
    }
  }

  for (MatrixRegion::Scalar Scalar : Region.Scalars)
    Problem.Scalars.push_back({Short.definitionSite(Scalar.V)});
  sinkResults(Region, Short);
  for (const MatrixRegion::Result &Result : Region.Results) {
    Problem.Wanted.Results.push_back(Result.Node);
    Problem.Wanted.Sites.push_back(Short.siteOf(*Result.NeededAt));
  }
  // Two transposes that cancel have their operand's node, and do not repeat it.
  for (auto [Inst, Node] : Region.Operations) {
    MatrixNode Computed = Region.Dag[Node];
    if (match(Inst, m_Intrinsic<Intrinsic::matrix_transpose>()) &&
        Computed.Kind != NodeKind::Transpose)
      continue;
    if (match(Inst, m_Intrinsic<Intrinsic::fmuladd>()))
      Problem.Written[Computed.Left].push_back(Short.siteOf(*Inst));
    Problem.Written[Node].push_back(Short.siteOf(*Inst));
  }
  return Problem;
}

/// Gives \p Region the nodes and the constants that planning has added.
static void adopt(MatrixRegion &Region, SitedDag Problem) {
  Type *Element = Region.elementType();
  auto Whole = [&](int64_t Value) {
    return Element->isIntegerTy()
               ? ConstantInt::get(
                     Element, APInt(64, Value, true)
                                  .sextOrTrunc(Element->getIntegerBitWidth()))
               : ConstantFP::get(Element, double(Value));
  };
  for (SitedDag::Scalar New :
       drop_begin(Problem.Scalars, Region.Scalars.size()))
    Region.Scalars.push_back({Whole(New.Whole)});
  for (SitedDag::Leaf New : drop_begin(Problem.Leaves, Region.Leaves.size())) {
    SmallVector<Constant *> Lanes;
    for (uint32_t Lane = 0; Lane < New.Identity * New.Identity; ++Lane)
      Lanes.push_back(Whole(Lane % (New.Identity + 1) == 0));
    Region.Leaves.push_back(ConstantVector::get(Lanes));
  }
  Region.Dag = std::move(Problem.Dag);
}

DagPlan RegionPlanner::plan(MatrixRegion &Region) {
  SitedDag Problem = pose(Region);
  FlopCosts Flops;
  TargetCosts Cycles(F, AM.getResult<TargetIRAnalysis>(F), Region.elementType(),
                     Region.Flags);
  const ProductCosts &Costs =
      Options.CountFlops ? static_cast<ProductCosts &>(Flops) : Cycles;

  // A plan must not lose whether the loops turn out short or long.
  auto Loses = [&](const DagPlan &Plan, const SiteTree &Sites) {
    return Plan.Better && placeNodes(Problem, Sites, Costs, Problem.Wanted,
                                     Plan.Better->Results)
                                  .Cost > writtenCost(Problem, Sites, Costs);
  };
  DagPlan Plan = planDag(Problem, Short.tree(), Costs);
  if (Long && Loses(Plan, Long->tree())) {
    Plan = planDag(Problem, Long->tree(), Costs);
    if (Loses(Plan, Short.tree()))
      Plan.Better.reset();
  }

  // LLVM unrolls products, so their code is as large as their unweighted cost.
  if (Environment(F, AM, Options.Slot).savesSize() &&
      Loses(Plan, Short.tree().unweighted()))
    Plan.Better.reset();
  adopt(Region, std::move(Problem));
  return Plan;
}
