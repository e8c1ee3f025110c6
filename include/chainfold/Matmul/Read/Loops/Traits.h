//===- Traits.h - A first look at a nest ------------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_TRAITS_H
#define CHAINFOLD_MATMUL_READ_LOOPS_TRAITS_H

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/InstrTypes.h"

namespace chainfold {

/// In instructions.
constexpr unsigned MaxDotSize = 200;

/// What a function does, with the accessors that it calls.
struct Traits {
  bool MultipliesAndAdds = false, MovesElements = false, Stores = false,
       Divides = false, Switches = false;
  /// Whether a reader of the source would see a product in it.
  bool ShowsProduct = false;
  /// Whether it has calls, switches or static counters to remove first.
  bool IsHidden = false;
  /// Whether it has calls that cannot be removed.
  bool IsOpaque = false;
  unsigned Height = 0, ElementLoads = 0, ElementStores = 0;

  /// A permutation stores one integer, which counts twice, or two real parts.
  /// Reading a nest with more, or with a stencil's loads, takes long and finds
  /// nothing.
  bool mayCopy() const {
    return mayLink() && ElementStores <= 2 && ElementLoads <= 6;
  }
  /// The cases of a switch, such as pixel formats, would each be a version.
  bool mayLink() const { return !IsOpaque && !Switches; }
};

class TraitFinder {
public:
  explicit TraitFinder(llvm::FunctionAnalysisManager &AM) : AM(AM) {}
  Traits of(const llvm::Loop &L);
  /// Whether a nest is read with the callee's code in place of \p Call.
  bool isSeenThrough(llvm::CallBase &Call);
  /// \p F has changed.
  void forget(llvm::Function &F) {
    Accessors.erase(&F);
    IsSmall.erase(&F);
  }

private:
  Traits of(llvm::Function &Accessor, unsigned CallDepth);
  void add(llvm::BasicBlock &Block, unsigned Level, unsigned CallDepth,
           Traits &Found);

  llvm::FunctionAnalysisManager &AM;
  llvm::DenseMap<llvm::Function *, Traits> Accessors;
  llvm::DenseMap<llvm::Function *, bool> IsSmall;
};

/// Whether \p F may have loops that count in static variables.
bool storesStaticInteger(llvm::Function &F);

/// Lets \p L use the counters and factors that it stores to static variables
/// without loading them again. The stores stay.
void forwardStaticCounters(llvm::Loop &L, llvm::FunctionAnalysisManager &AM);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_TRAITS_H
