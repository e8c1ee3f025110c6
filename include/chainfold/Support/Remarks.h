//===- Remarks.h - One remark for each place in the source ------*- C++ -*-===//

#ifndef CHAINFOLD_SUPPORT_REMARKS_H
#define CHAINFOLD_SUPPORT_REMARKS_H

#include "llvm/Analysis/OptimizationRemarkEmitter.h"

namespace chainfold {

/// The place of \p I in the user's own code: for code that was inlined from a
/// system header, that of the call.
llvm::DiagnosticLocation findUserPlace(const llvm::Instruction &I);

/// Emits a pass's remarks. Unrolling and inlining copy a line many times, so
/// each kind of remark is given once for a line. What concerns only a library's
/// header is a detail, unless it is the rewrite of a product.
class Remarks {
public:
  enum Kind {
    Gain,   ///< -Rpass: a change that the user may notice.
    Missed, ///< -Rpass-missed: something that the user can act on.
    Detail  ///< -Rpass-analysis: all the rest.
  };

  explicit Remarks(const char *PassName) : PassName(PassName) {}

  bool areWanted(const llvm::Function &F) const {
    return llvm::OptimizationRemarkEmitter::allowExtraAnalysis(F, PassName);
  }
  void emit(Kind Of, llvm::StringRef Name, const llvm::Instruction &At,
            const llvm::Twine &Message, llvm::FunctionAnalysisManager &AM);
  /// The same for a place that has no instruction, such as a loop's start.
  void emit(Kind Of, llvm::StringRef Name, const llvm::DebugLoc &At,
            llvm::Function &F, const llvm::Twine &Message,
            llvm::FunctionAnalysisManager &AM);

private:
  void emitAt(Kind Of, llvm::StringRef Name, llvm::DiagnosticLocation Place,
              const llvm::BasicBlock &Block, const llvm::Twine &Message,
              llvm::FunctionAnalysisManager &AM);

  const char *PassName;
};

} // namespace chainfold

#endif // CHAINFOLD_SUPPORT_REMARKS_H
