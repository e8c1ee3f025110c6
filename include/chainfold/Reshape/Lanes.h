//===- Lanes.h - Reads lane moves into lane maps ----------------*- C++ -*-===//

#ifndef CHAINFOLD_RESHAPE_LANES_H
#define CHAINFOLD_RESHAPE_LANES_H

#include "chainfold/Algebra/LaneMap.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/IntrinsicInst.h"

namespace chainfold {

/// Longer vectors are left alone.
constexpr unsigned MaxLanes = 4096;

using ValueLanes = LaneMap<llvm::Value *>;

/// A value of type Ty, as pieces of other values. A scalar is one lane.
struct Selection {
  llvm::Type *Ty;
  ValueLanes Map;
  /// How many pieces make a lane of Ty. Above 1 only across bitcasts. A piece
  /// never straddles two lanes of a source.
  unsigned Pieces = 1;

  /// All of \p V.
  static Selection of(llvm::Value *V);
  /// The width of a piece, or 0 for pointers, which are never cut.
  unsigned getPieceBits() const;
  unsigned countPiecesPerLane(const llvm::Value *Source) const;
  /// The source that this selection equals, but for a bitcast, or null.
  llvm::Value *getWholeSource() const;
};

unsigned countLanes(const llvm::Type *Ty);

/// \p V as a call of the matrix intrinsic \p ID, if matrices are column-major.
const llvm::IntrinsicInst *asMatrixCall(const llvm::Value *V,
                                        llvm::Intrinsic::ID ID);
inline const llvm::IntrinsicInst *asTranspose(const llvm::Value *V) {
  return asMatrixCall(V, llvm::Intrinsic::matrix_transpose);
}
unsigned getDimension(const llvm::CallBase &Call, unsigned Argument);

/// Whether \p V only moves lanes, to places that are known.
bool isLaneMove(const llvm::Value *V);
/// Whether \p V is a shuffle that repeats one lane in all of its own.
bool isFullSplat(const llvm::Value *V);
/// Whether \p V is a vector, each lane computed from that lane of its operands.
bool isElementwise(const llvm::Value *V);
/// The most lanes that \p I makes or takes.
unsigned countMostLanes(const llvm::Instruction &I);

/// A lane move other than a bitcast, in terms of its operands.
Selection readMove(const llvm::Instruction &Move);

/// Composes the lane moves that lead to a value.
class LaneTracer {
public:
  /// Definitions must be numbered before their users.
  void number(const llvm::Instruction &I) { Ranks[&I] = ++LastRank; }
  void numberLike(const llvm::Instruction &New, const llvm::Instruction &Old) {
    unsigned Rank = Ranks.lookup(&Old);
    Ranks[&New] = Rank;
  }

  struct Trace {
    Selection Result;
    /// Some transpose on the way that has the type of the result.
    const llvm::IntrinsicInst *Transpose = nullptr;
    unsigned Moves = 0;
    /// Those that are the root or have one user.
    unsigned PrivateMoves = 0;
    bool MetSharedMove = false;
  };

  /// Reads \p From through lane moves. Those with several users, except
  /// \p Root, are sources unless \p ThroughShared.
  Trace trace(Selection From, bool ThroughShared,
              const llvm::Value *Root = nullptr) const;

private:
  llvm::DenseMap<const llvm::Value *, unsigned> Ranks;
  unsigned LastRank = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_RESHAPE_LANES_H
