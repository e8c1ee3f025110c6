//===- PointsTo.h - Objects that are reached through others -----*- C++ -*-===//
//
// A matrix of separate rows is a variable that leads to a table, which leads to
// the rows. Constructors and destructors make and free them in loops of their
// own. So this analysis ignores the order of instructions, and follows each
// call into its own copy of the callee. An object is all that one allocation
// makes in one such copy.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_POINTSTO_H
#define CHAINFOLD_MATMUL_ANALYSIS_POINTSTO_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Instructions.h"
#include <bitset>
#include <deque>
#include <map>

namespace chainfold {

/// The blocks from which \p F can return.
llvm::SmallPtrSet<const llvm::BasicBlock *, 8>
returningBlocks(const llvm::Function &F);

class PointsTo {
public:
  using Objects = std::bitset<256>;
  /// The object that stands for all memory which other code can reach.
  static constexpr unsigned Outside = 0;

  struct Effects {
    Objects Reads;
    /// A free is a write. What is written on the way to an exception or to the
    /// program's end is left out.
    Objects Writes;
    /// Whether it may synchronise, call unknown code or catch an exception.
    bool IsBarrier = false;
  };

  /// Considers those instructions of \p F for which \p Runs holds.
  PointsTo(llvm::Function &F, const llvm::TargetLibraryInfo &TLI,
           llvm::function_ref<bool(llvm::Instruction &)> Runs);

  /// False past a limit. Nothing else may then be asked.
  bool isComplete() const { return IsComplete; }
  Objects targetsOf(const llvm::Value *Pointer) const;
  /// Where the pointers that are stored in \p Holders lead.
  Objects contentsOf(Objects Holders) const;
  Effects effectsOf(const llvm::Instruction &I) const;
  bool isAnyOnHeap(Objects Some) const { return (Some & OnHeap).any(); }
  /// Whether no pointer to \p Some passes through the header of \p L.
  bool areRenewed(Objects Some, const llvm::Loop &L,
                  const llvm::DominatorTree &DT) const;

private:
  /// For each object, the offset in it if that is always the same.
  using Targets = std::map<unsigned, std::optional<int64_t>>;
  /// The first byte and the last.
  using Span = std::pair<int64_t, int64_t>;
  struct Object {
    /// In the function itself: the allocation, or the call that leads to it.
    llvm::Instruction *Birth = nullptr;
    std::map<Span, Targets> Cells = {};
  };
  /// A function as one chain of calls reaches it.
  struct Context {
    unsigned Depth = 0;
    llvm::DenseMap<const llvm::Value *, Targets> Values;
    llvm::DenseMap<const llvm::Value *, unsigned> Allocated;
    llvm::DenseMap<const llvm::Value *, Context *> Callees;
    llvm::SmallPtrSet<const llvm::BasicBlock *, 8> Returning;
    Targets Result;
  };

  static Objects objectsIn(const Targets &Some);
  static Targets valueIn(const Context &In, const llvm::Value *V);
  Objects withOutside(Objects Some) const;
  void add(Targets &To, const Targets &More);
  void escape(const Targets &Some);
  Targets allocate(Context &In, const llvm::Value &Site);
  Targets load(const Targets &Place, std::optional<int64_t> Bytes);
  void store(const Targets &Place, std::optional<int64_t> Bytes,
             const Targets &Stored);
  void copy(const Targets &To, const Targets &From, const llvm::Value *Length);
  Targets runUnknown(Context &In, llvm::Instruction &I);
  Targets runCall(Context &In, llvm::CallBase &Call);
  Targets runCallee(Context &In, llvm::CallBase &Call);
  Targets run(Context &In, llvm::Instruction &I);

  const llvm::DataLayout &DL;
  const llvm::TargetLibraryInfo &TLI;
  std::deque<Context> Contexts;
  std::deque<Object> All;
  Objects Escaped, OnHeap;
  llvm::DenseMap<const llvm::Instruction *, Effects> Noted;
  /// The instruction of the function itself that is being run.
  llvm::Instruction *Current = nullptr;
  /// Whether it can still end in the usual way.
  bool MayReturn = true;
  bool Changed = true, IsComplete = true;
  unsigned Steps = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_POINTSTO_H
