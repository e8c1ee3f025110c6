//===- Remarks.cpp - One remark for each place in the source --------------===//

#include "chainfold/Support/Remarks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;
using namespace chainfold;

/// How far an instruction without a line looks for a neighbour's.
static constexpr unsigned MaxNeighbours = 32;

namespace {
/// Keeps the remarks that have been given for as long as the pipeline lives.
struct GivenRemarks : AnalysisInfoMixin<GivenRemarks> {
  struct Result {
    StringSet<> &Keys;
  };
  Result run(Function &, FunctionAnalysisManager &) { return {Keys}; }

  static inline AnalysisKey Key;
  StringSet<> Keys;
};
} // namespace

static bool isInSystemHeader(const DiagnosticLocation &Place) {
  std::string Path = Place.getAbsolutePath();
  return any_of(
      ArrayRef<StringRef>{"/include/c++/", "/lib/clang/", "/usr/include/",
                          "/usr/local/include/", "/Eigen/src/"},
      [&](StringRef Folder) { return StringRef(Path).contains(Folder); });
}

static const DILocation *leaveSystemHeaders(const DILocation *Place) {
  while (Place && Place->getInlinedAt() &&
         (!Place->getLine() || isInSystemHeader(DebugLoc(Place))))
    Place = Place->getInlinedAt();
  return Place;
}

DiagnosticLocation chainfold::findUserPlace(const Instruction &I) {
  const Instruction *Next = &I;
  for (unsigned Count = 0; Next && Count < MaxNeighbours; ++Count) {
    const DILocation *Place = leaveSystemHeaders(Next->getDebugLoc());
    if (Place && Place->getLine())
      return DebugLoc(Place);
    Next = Next->getNextNode();
  }
  return I.getFunction()->getSubprogram();
}

void Remarks::emit(Kind Of, StringRef Name, const Instruction &At,
                   const Twine &Message, FunctionAnalysisManager &AM) {
  if (areWanted(*At.getFunction()))
    emitAt(Of, Name, findUserPlace(At), *At.getParent(), Message, AM);
}

void Remarks::emit(Kind Of, StringRef Name, const DebugLoc &At, Function &F,
                   const Twine &Message, FunctionAnalysisManager &AM) {
  if (areWanted(F))
    emitAt(Of, Name, DebugLoc(leaveSystemHeaders(At)), F.getEntryBlock(),
           Message, AM);
}

void Remarks::emitAt(Kind Of, StringRef Name, DiagnosticLocation Place,
                     const BasicBlock &Block, const Twine &Message,
                     FunctionAnalysisManager &AM) {
  auto &F = const_cast<Function &>(*Block.getParent());
  // Generated functions have no source, and the user does not edit a library's.
  if (F.getName().starts_with("chainfold.") && !Place.isValid())
    return;
  // A record is for tools, which ask about all code and each template instance.
  bool IsRecorded = F.getContext().getLLVMRemarkStreamer();
  if (!IsRecorded && Place.isValid() && isInSystemHeader(Place) &&
      (Of == Missed || !StringRef(PassName).ends_with("matmul")))
    Of = Detail;
  std::string Line =
      Place.isValid() ? Place.getAbsolutePath() + ":" + utostr(Place.getLine())
                      : F.getName().str();
  if (IsRecorded)
    Line += F.getName();
  AM.registerPass([] { return GivenRemarks(); });
  if (!AM.getResult<GivenRemarks>(F)
           .Keys.insert((PassName + Twine(int(Of)) + Name + ":" + Line).str())
           .second)
    return;

  auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
  auto Emit = [&](auto Remark) { ORE.emit(Remark << Message.str()); };
  if (Of == Gain)
    Emit(OptimizationRemark(PassName, Name, Place, &Block));
  else if (Of == Missed)
    Emit(OptimizationRemarkMissed(PassName, Name, Place, &Block));
  else
    Emit(OptimizationRemarkAnalysis(PassName, Name, Place, &Block));
}
