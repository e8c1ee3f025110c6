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

static const DILocation *leaveSystemHeaders(const DILocation *Place) {
  while (Place && Place->getInlinedAt() &&
         (!Place->getLine() || isInSystemHeader(Place)))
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
  std::string Line =
      Place.isValid() ? Place.getAbsolutePath() + ":" + utostr(Place.getLine())
                      : F.getName().str();
  // A record is for tools, which ask about each instance of a template.
  if (F.getContext().getLLVMRemarkStreamer())
    Line += F.getName();
  if (!Given.insert((Twine(int(Of)) + Name + ":" + Line).str()).second)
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
