//===- RegionReport.cpp - Tell users about a plan -------------------------===//

#include "chainfold/Matmul/Values/RegionReport.h"
#include "chainfold/Matmul/Analysis/Pictures.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "chainfold/Matmul/Plan/Summands.h"
#include "chainfold/Matmul/Values/DagStatements.h"
#include "chainfold/Matmul/Values/Formula.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxFormulasShown = 8, MaxNodesShown = 32,
                          MaxNodesDrawn = 1024;

RegionReport::RegionReport(const MatrixRegion &Region, const DagPlan &Plan,
                           const MatmulOptions &Options)
    : Region(Region), Plan(Plan), Options(Options), Where(nullptr) {
  auto Collect = [&](bool OnlyChanged) {
    for (auto [Index, Result] : enumerate(Region.Results)) {
      NodeId Planned = Plan.Better ? Plan.Better->Results[Index] : Result.Node;
      if (OnlyChanged && Planned == Result.Node)
        continue;
      if (!Where)
        Where = Result.Inst;
      Before.push_back(Result.Node);
      After.push_back(Planned);
    }
  };
  Collect(/*OnlyChanged=*/true);
  if (!Where)
    Collect(/*OnlyChanged=*/false);
}

/// The value's name, or else A, B, ... for matrices and s, t, ... for scalars,
/// in the order of their first mention.
std::string RegionReport::nameOf(const MatrixNode &Input) {
  auto NameOr = [&](const Value *V, StringRef Letters,
                    DenseMap<unsigned, unsigned> &Ranks) {
    if (V->hasName())
      return ("%" + V->getName()).str();
    unsigned Rank = Ranks.try_emplace(Input.Input, Ranks.size()).first->second;
    unsigned Round = Rank / Letters.size();
    return Letters[Rank % Letters.size()] + (Round ? utostr(Round) : "");
  };
  if (Input.Kind == NodeKind::Leaf)
    return NameOr(Region.Leaves[Input.Input], "ABCDEFGHJKLMNPQRSUVWXYZ",
                  LeafRanks);
  MatrixRegion::Scalar Scalar = Region.Scalars[Input.Input];
  return (Scalar.Divides ? "1/" : "") + NameOr(Scalar.V, "stuvw", ScalarRanks);
}

std::string RegionReport::formulas(ArrayRef<NodeId> Roots) {
  SmallVector<std::string> Texts;
  for (NodeId Root : Roots.take_front(MaxFormulasShown))
    Texts.push_back(
        formatFormula(Region.Dag, Root,
                      [&](const MatrixNode &Input) { return nameOf(Input); }));
  if (Roots.size() > MaxFormulasShown)
    Texts.push_back("...");
  return join(Texts, "; ");
}

static std::string formatCost(double Cost) { return formatv("{0:F0}", Cost); }

static std::string formatGain(const DagPlan &Plan) {
  return formatv("{0:F1}", Plan.WrittenCost / std::max(Plan.Better->Cost, 1.0));
}

/// Names the symbols of \p Read.
std::string RegionReport::nameOf(AtomId Atom, const DagStatements &Read) {
  if (!isTensor(Atom))
    return nameOf(
        MatrixNode{NodeKind::Scale, 0, 0, NoNode, NoNode, Read.scalarOf(Atom)});
  MatrixNode Node = Region.Dag[Read.nodeOf(Atom)];
  return Node.Kind == NodeKind::Leaf
             ? nameOf(Node)
             : "T" + utostr(TemporaryRanks
                                .try_emplace(Read.nodeOf(Atom),
                                             TemporaryRanks.size() + 1)
                                .first->second);
}

void RegionReport::printStatements(raw_ostream &OS) {
  std::vector<NodeId> Nodes = Region.Dag.reachable(Before);
  DagStatements Read(Region.Dag, ArrayRef(Nodes).take_front(MaxNodesShown));
  for (const Statement &S : Read.Does.Statements)
    OS << "\n  " << chainfold::print(normalize(S), [&](AtomId Atom) {
      return nameOf(Atom, Read);
    });
  if (Nodes.size() > MaxNodesShown)
    OS << "\n  ...";
}

void RegionReport::print(raw_ostream &OS) {
  OS << "Chain in function '" << Where->getFunction()->getName() << "'";
  if (const DebugLoc &Location = Where->getDebugLoc())
    OS << " at " << Location->getFilename() << ':' << Location.getLine();
  std::string Written = formulas(Before);
  printStatements(OS);
  OS << "\n  written: " << Written << ", cost " << formatCost(Plan.WrittenCost)
     << "\n  best:    " << formulas(After) << ", cost "
     << formatCost(Plan.Better ? Plan.Better->Cost : Plan.WrittenCost) << '\n';
  if (!Plan.Better)
    return;
  OS << "  estimated gain " << formatGain(Plan) << 'x'
     << (Region.Flags.allowReassoc() ? "\n" : ", with -chainfold-reorder\n");
}

void RegionReport::addOrders(DiagnosticInfoOptimizationBase &Remark) {
  Remark << ore::NV("Before", formulas(Before)) << " as "
         << ore::NV("After", formulas(After)) << "; estimated gain "
         << ore::NV("Gain", formatGain(Plan)) << "x";
}

void RegionReport::remarkRewrite(OptimizationRemarkEmitter &ORE) {
  Options.remark(ORE, [&] {
    OptimizationRemark Remark(MatmulPassName, "Reordered", Where);
    Remark << (Before == After ? "moved or shared " : "reordered ");
    addOrders(Remark);
    return Remark;
  });
  writePicture(*Where->getFunction(), [&](raw_ostream &OS) {
    for (auto [Title, Roots] :
         {std::pair("written", &Before), {"reordered", &After}}) {
      std::vector<NodeId> Nodes = Region.Dag.reachable(*Roots);
      DagStatements Read(Region.Dag, ArrayRef(Nodes).take_front(MaxNodesDrawn));
      draw(OS, Title, Read.Does.Statements,
           [&](AtomId Atom) { return nameOf(Atom, Read); });
    }
  });
}

void RegionReport::remarkMissingPermission(OptimizationRemarkEmitter &ORE) {
  Options.remark(ORE, [&] {
    OptimizationRemarkMissed Remark(MatmulPassName, "NeedsReassoc", Where);
    Remark << "did not reorder ";
    addOrders(Remark);
    Remark << "; this changes rounding: allow it with -chainfold-reorder";
    return Remark;
  });
}

void RegionReport::remarkLimits(OptimizationRemarkEmitter &ORE) {
  if (Plan.MetLongChain)
    Options.remark(ORE, [&] {
      return OptimizationRemarkMissed(MatmulPassName, "LongChain", Where)
             << "a chain of more than " << ore::NV("Limit", MaxFactors)
             << " factors is ordered approximately, within 25% of the fewest "
                "multiplications";
    });
  if (Plan.SearchWasCut)
    Options.remark(ORE, [&] {
      return OptimizationRemarkMissed(MatmulPassName, "SearchLimit", Where)
             << "too many products to try every way of ordering and sharing "
                "them";
    });
}
