//===- Remarks.cpp - One remark for each place in the source --------------===//

#include "chainfold/Support/Remarks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;
using namespace chainfold;

/// How far an instruction without a line looks for a neighbour's.
static constexpr unsigned MaxNeighbours = 32;

static bool isInSystemHeader(const DILocation *Place) {
  std::string Path = DiagnosticLocation(Place).getAbsolutePath();
  return StringRef(Path).contains("/include/c++/") ||
         StringRef(Path).contains("/lib/clang/") ||
         StringRef(Path).contains("/usr/include/") ||
         StringRef(Path).contains("/usr/local/include/");
}

DiagnosticLocation chainfold::findUserPlace(const Instruction &I) {
  const Instruction *Next = &I;
  for (unsigned Count = 0; Next && Count < MaxNeighbours; ++Count) {
    const DILocation *Place = Next->getDebugLoc();
    while (Place && Place->getInlinedAt() &&
           (!Place->getLine() || isInSystemHeader(Place)))
      Place = Place->getInlinedAt();
    if (Place && Place->getLine())
      return DebugLoc(Place);
    Next = Next->getNextNode();
  }
  return I.getFunction()->getSubprogram();
}

void Remarks::emit(Kind Of, StringRef Name, const Instruction &At,
                   const Twine &Message, FunctionAnalysisManager &AM) {
  auto &F = const_cast<Function &>(*At.getFunction());
  if (!areWanted(F))
    return;
  DiagnosticLocation Place = findUserPlace(At);
  std::string Line =
      Place.isValid() ? Place.getAbsolutePath() + ":" + utostr(Place.getLine())
                      : F.getName().str();
  if (!Given.insert((Twine(int(Of)) + Name + ":" + Line).str()).second)
    return;

  auto &ORE = AM.getResult<OptimizationRemarkEmitterAnalysis>(F);
  auto Emit = [&](auto Remark) { ORE.emit(Remark << Message.str()); };
  if (Of == Gain)
    Emit(OptimizationRemark(PassName, Name, Place, At.getParent()));
  else if (Of == Missed)
    Emit(OptimizationRemarkMissed(PassName, Name, Place, At.getParent()));
  else
    Emit(OptimizationRemarkAnalysis(PassName, Name, Place, At.getParent()));
}
