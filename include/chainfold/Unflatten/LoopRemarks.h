//===- LoopRemarks.h - One remark for each loop -----------------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_LOOPREMARKS_H
#define CHAINFOLD_UNFLATTEN_LOOPREMARKS_H

#include "chainfold/Support/Remarks.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// A loop of the source may have many copies, and go through several rewrites.
/// The first is its remark, and the others are analysis remarks.
class LoopRemarks {
public:
  LoopRemarks(llvm::Function &F, llvm::FunctionAnalysisManager &AM,
              Remarks &Out)
      : F(F), AM(AM), Out(Out) {}

  void report(const llvm::Loop &L, llvm::StringRef Name,
              const llvm::Twine &Text);
  /// Always an analysis remark.
  void explain(const llvm::Loop &L, llvm::StringRef Name,
               const llvm::Twine &Text) {
    Out.emit(Remarks::Detail, Name, L.getStartLoc(), F, Text, AM);
  }
  /// For a division that may be in no loop.
  void report(const llvm::Instruction &I, llvm::StringRef Name,
              const llvm::Twine &Text);
  /// Notes why \p L keeps its divisions, if there is a \p Reason.
  void noteMiss(const llvm::Loop &L, llvm::StringRef Reason);
  /// Reports the misses at the places where nothing else was done.
  void finish();

private:
  struct Place {
    llvm::DebugLoc Start;
    bool HasChanged = false;
    llvm::StringRef Miss;
    /// Whether the loop is innermost, and divides by what may be an extent.
    bool Matters = false;
  };
  Place &findPlace(const llvm::Loop &L);

  llvm::Function &F;
  llvm::FunctionAnalysisManager &AM;
  Remarks &Out;
  /// By file, line and column, or else by the loop's header.
  llvm::MapVector<std::tuple<const void *, unsigned, unsigned>, Place> Places;
};

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_LOOPREMARKS_H
