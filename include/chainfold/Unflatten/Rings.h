//===- Rings.h - Short loops through a ring ---------------------*- C++ -*-===//

#ifndef CHAINFOLD_UNFLATTEN_RINGS_H
#define CHAINFOLD_UNFLATTEN_RINGS_H

#include "chainfold/Unflatten/LoopPlan.h"

namespace chainfold {

/// Whether the loop of \p Plan only steps through a ring by a mask, and is most
/// of a small function.
bool isRingInLeaf(const LoopPlan &Plan);
/// Moves \p L into a function of its own, which follows the loop's function in
/// the module and so is yet to be optimised. Updates no analysis.
void outline(llvm::Loop &L, llvm::DominatorTree &DT,
             llvm::AttributeSet Attributes);
bool isOutlined(const llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_UNFLATTEN_RINGS_H
