//===- LoopMarks.h - What LLVM may spend on a loop --------------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_LOOPMARKS_H
#define CHAINFOLD_UNFLATTEN_LOOPMARKS_H

#include "llvm/Analysis/LoopInfo.h"

namespace chainfold {

/// In the metadata of a loop and its copies, so that none is copied again.
constexpr const char *DoneAttribute = "chainfold.unflattened";
/// In the metadata of a loop over one whole run.
constexpr const char *WholeRunAttribute = "chainfold.whole.run";
/// In the metadata of a copy with counters.
constexpr const char *CountedAttribute = "chainfold.counted";
/// In the metadata of a loop that multiplies by a prepared divisor.
constexpr const char *PreparedAttribute = "chainfold.prepared";

/// How much code the vectoriser and the unroller may make of a loop.
enum class Effort {
  Cold,    ///< It stays as it is.
  Compact, ///< One vector for each iteration, and no unrolling.
  Hot,     ///< As for any other loop.
};

/// Marks the loop that \p Latch closes. Also drops the user's requests that the
/// loop may no longer meet, since each would end in a warning.
void setEffort(llvm::Instruction &Latch, Effort Level);
void setEffort(llvm::Loop &L, Effort Level);
/// Leaves \p L for the cases that no copy serves. It is then cold, and so are
/// its inner loops that divide.
void retire(llvm::Loop &L);
/// Withdraws a pragma that demands vectors, from a loop that may be too short.
void dropVectorRequest(llvm::Instruction &Latch);
/// Nothing, unless \p L is a copy or has one.
std::optional<Effort> getEffort(const llvm::Loop &L);
/// The instructions that LLVM is likely to make of a loop of \p Size.
unsigned estimateFinalSize(unsigned Size, Effort Level);

void addLoopAttribute(llvm::Instruction &Latch, llvm::StringRef Name);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_LOOPMARKS_H
