//===- ShuffleNetwork.h - Route lanes between vectors -----------*- C++ -*-===//
//
// Plans the two-input shuffles that build some vectors from the lanes of
// others. A transpose of N vectors comes out as the N log N butterfly.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_ALGEBRA_SHUFFLENETWORK_H
#define CHAINFOLD_ALGEBRA_SHUFFLENETWORK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace chainfold {

/// One lane of a numbered vector. By default, a lane whose value is not needed.
struct LaneSource {
  int Vector = -1;
  int Lane = -1;

  bool isNeeded() const { return Vector >= 0; }
};

/// Where each lane of a vector comes from.
using LaneSources = llvm::SmallVector<LaneSource, 16>;

/// Builds each of \p Wanted and returns their numbers. \p Shuffle makes one
/// vector out of at most two others and returns its number. No vector in
/// between has more than \p Width lanes, a power of two.
llvm::SmallVector<int>
routeLanes(llvm::ArrayRef<LaneSources> Wanted, unsigned Width,
           llvm::function_ref<int(const LaneSources &)> Shuffle);

} // namespace chainfold

#endif // CHAINFOLD_ALGEBRA_SHUFFLENETWORK_H
