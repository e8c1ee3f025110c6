//===- CommutePass.h - Canonical commutative trees --------------*- C++ -*-===//

#ifndef CHAINFOLD_COMMUTE_COMMUTEPASS_H
#define CHAINFOLD_COMMUTE_COMMUTEPASS_H

#include "chainfold/Support/Pipeline.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

class CommutePass : public llvm::PassInfoMixin<CommutePass> {
public:
  explicit CommutePass(PipelineSlot Slot = {}, bool Schedule = false)
      : Slot(Slot), Schedule(Schedule) {}
  static bool runsAt(Stage At) {
    return At == Stage::VectorizerStart || At == Stage::OptimizerLast ||
           At == Stage::LinkTimeLast;
  }
  llvm::PreservedAnalyses run(llvm::Function &F,
                              llvm::FunctionAnalysisManager &AM);
  void printPipeline(
      llvm::raw_ostream &OS,
      llvm::function_ref<llvm::StringRef(llvm::StringRef)> PassNameOf);

private:
  PipelineSlot Slot;
  bool Schedule;
  Remarks Said{"chainfold-commute"};
};

/// Stops the code generator from moving a loop-carried value back to the start
/// of its tree. For a module that no IR pass will see again.
void guardRecurrences(llvm::Module &M);

} // namespace chainfold

#endif // CHAINFOLD_COMMUTE_COMMUTEPASS_H
