//===- RegionReport.cpp - Tell users about a plan -------------------------===//

#include "chainfold/Matmul/Values/RegionReport.h"
#include "chainfold/Algebra/ChainOrder.h"
#include "chainfold/Algebra/ProductPrinter.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "chainfold/Matmul/Values/RegionStatements.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

static cl::opt<std::string> DotFolder(
    "chainfold-dot-dir", cl::value_desc("folder"),
    cl::desc("Draw each reordered matrix expression there, for Graphviz"));

static constexpr unsigned MaxFormulasShown = 8, MaxNodesShown = 32;

RegionReport::RegionReport(const MatrixRegion &Region, const ProductPlan &Plan,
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
std::string RegionReport::nameOf(const ProductNode &Input) {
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
        formatFormula(Region.Graph, Root,
                      [&](const ProductNode &Input) { return nameOf(Input); }));
  if (Roots.size() > MaxFormulasShown)
    Texts.push_back("...");
  return join(Texts, "; ");
}

static std::string formatCost(double Cost) { return formatv("{0:F0}", Cost); }

static std::string formatGain(const ProductPlan &Plan) {
  return formatv("{0:F1}", Plan.WrittenCost / std::max(Plan.Better->Cost, 1.0));
}

void RegionReport::printStatements(raw_ostream &OS) {
  std::vector<NodeId> Nodes = Region.Graph.reachable(Before);
  RegionStatements Read =
      describeNodes(Region, ArrayRef(Nodes).take_front(MaxNodesShown));
  DenseMap<NodeId, unsigned> Temporaries;
  auto Name = [&](AtomId Atom) {
    auto [Id, IsScalar] = Read.Symbols[Atom - FirstSymbol];
    if (IsScalar || Region.Graph[Id].Kind == NodeKind::Leaf)
      return nameOf(Region.Graph[Id]);
    return "T" + utostr(Temporaries.try_emplace(Id, Temporaries.size() + 1)
                            .first->second);
  };
  for (const Statement &S : Read.Does.Statements)
    OS << "\n  " << chainfold::print(S, Name);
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
  if (!DotFolder.empty())
    draw(DotFolder);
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
             << "a chain of more than " << ore::NV("Limit", MaxExactChainLength)
             << " factors is ordered approximately, within 25% of the fewest "
                "multiplications";
    });
  if (Plan.SearchWasCut)
    Options.remark(ORE, [&] {
      return OptimizationRemarkMissed(MatmulPassName, "SearchLimit", Where)
             << "too many shared products to try every way of reusing them";
    });
}

void RegionReport::draw(StringRef Folder) {
  const Function &F = *Where->getFunction();
  // Only the name is a pattern: the folder may have a % of its own.
  SmallString<32> FileName;
  sys::fs::createUniquePath("chain-%%%%%%%%%%%%%%%%.dot", FileName,
                            /*MakeAbsolute=*/false);
  int File = -1;
  std::error_code Error = sys::fs::create_directories(Folder);
  if (!Error)
    Error = sys::fs::openFileForWrite(Folder + "/" + FileName, File,
                                      sys::fs::CD_CreateNew);
  if (Error)
    return F.getContext().emitError("-chainfold-dot-dir: cannot write to '" +
                                    Folder + "': " + Error.message());

  raw_fd_ostream OS(File, /*shouldClose=*/true);
  auto Name = [&](const ProductNode &Input) { return nameOf(Input); };
  OS << "digraph chain {\n  label=" << quoteForDot(F.getName()) << ";\n";
  writeDotCluster(OS, Region.Graph, Before, "written", Name);
  writeDotCluster(OS, Region.Graph, After, "reordered", Name);
  OS << "}\n";
}
