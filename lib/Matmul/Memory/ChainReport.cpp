//===- ChainReport.cpp - Remarks on chains of steps -----------------------===//

#include "chainfold/Matmul/Memory/ChainReport.h"
#include "chainfold/Algebra/CandidateOrders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

/// The factors are called A, B, C and so on, in the order of the chain.
static std::string formula(const ProductGraph &Graph, NodeId Id,
                           bool IsOperand = false) {
  ProductNode Node = Graph[Id];
  if (Node.Kind == NodeKind::Leaf)
    return std::string(Node.Input / 26 + 1, char('A' + Node.Input % 26));
  std::string Text =
      formula(Graph, Node.Left, true) + "*" + formula(Graph, Node.Right, true);
  return IsOperand ? "(" + Text + ")" : Text;
}

static std::string newFormulas(const ChainPlan &Plan) {
  SmallVector<std::string> Formulas;
  for (const PlannedOrder &Order : drop_begin(Plan.Orders, Plan.AlwaysReplace))
    Formulas.push_back(formula(Plan.Graph, Order.Root));
  return join(Formulas, " or ");
}

/// "(A*B)*C as A*(B*C): 8192 multiplications instead of 2359296 (288.0x)"
static std::string describe(const ChainPlan &Plan) {
  std::string Written = formula(Plan.Graph, Plan.Written);
  if (const std::optional<SumTerm> &Sum = Plan.Sum)
    return formatv("{0} as {1} + {2} {3}",
                   Sum->IsRight ? "A*(B*C + W)" : "(A*B + W)*C",
                   newFormulas(Plan), Sum->IsRight ? "A*W" : "W*C",
                   Sum->IsDiagonal            ? "where W is diagonal"
                   : Sum->AsProduct == NoNode ? "where W is the identity"
                                              : "where that is cheaper");
  if (!Plan.Sizes.empty() && Plan.Orders.size() > 2)
    return formatv("{0} as the cheapest of {1} orders, by its run-time sizes",
                   Written, Plan.Orders.size() + !Plan.AlwaysReplace);
  if (!Plan.Sizes.empty())
    return Written + " as " + newFormulas(Plan) +
           " where its run-time sizes make that cheaper";
  double Old = orderCost(Plan.Graph, Plan.Written, 0);
  double New = orderCost(Plan.Graph, Plan.Orders.front().Root, 0);
  return formatv(
      "{0} as {1}: {2:f0} multiplications instead of {3:f0} ({4:f1}x)", Written,
      newFormulas(Plan), New, Old, Old / New);
}

static raw_ostream &printHeading(raw_ostream &OS, const CallBase &Call) {
  OS << "Chain in function '" << Call.getFunction()->getName() << "'";
  if (const DebugLoc &Location = Call.getDebugLoc())
    OS << " at " << Location->getFilename() << ':' << Location.getLine();
  return OS << '\n';
}

static void printPlan(raw_ostream &OS, const ChainPlan &Plan) {
  auto Cost = [&](NodeId Order) -> std::string {
    if (!Plan.Sizes.empty())
      return "known at run time";
    return formatv("{0:f0}", orderCost(Plan.Graph, Order, Plan.Padding));
  };
  std::string Written = formula(Plan.Graph, Plan.Written);
  NodeId Best = Plan.regroups() ? Plan.Orders.front().Root : Plan.Written;
  printHeading(OS, *Plan.last().Call)
      << "  written: " << Written << ", cost " << Cost(Plan.Written)
      << "\n  best:    " << (Plan.regroups() ? newFormulas(Plan) : Written)
      << ", cost " << Cost(Best) << '\n';
}

void chainfold::reportRefusal(Error Why, CallBase &Call,
                              FunctionAnalysisManager &AM,
                              const MatmulOptions &Options) {
  std::string Message = "not reordered: " + toString(std::move(Why));
  if (Options.PrintTo)
    printHeading(*Options.PrintTo, Call) << "  " << Message << '\n';
  AM.getResult<OptimizationRemarkEmitterAnalysis>(*Call.getFunction())
      .emit([&] {
        return OptimizationRemarkMissed(MatmulPassName, "StepsKept", &Call)
               << Message;
      });
}

void chainfold::reportPlan(const ChainPlan &Plan, FunctionAnalysisManager &AM,
                           const MatmulOptions &Options) {
  const MemoryStep &Last = Plan.last();
  if (Options.PrintTo && Plan.Factors.size() > 2)
    printPlan(*Options.PrintTo, Plan);
  if (Options.PrintTo || !Plan.regroups())
    return;
  auto &Remarks = AM.getResult<OptimizationRemarkEmitterAnalysis>(
      *Last.Call->getFunction());
  if (Last.Refusal.empty())
    Remarks.emit([&] {
      return OptimizationRemark(MatmulPassName, "StepsReordered", Last.Call)
             << "computed " << describe(Plan)
             << (Plan.Deferred ? ", from copies of the first step's inputs"
                               : "");
    });
  else
    Remarks.emit([&] {
      return OptimizationRemarkMissed(MatmulPassName, "StepsNotPermitted",
                                      Last.Call)
             << "could compute " << describe(Plan) << "; " << Last.Refusal;
    });
}
