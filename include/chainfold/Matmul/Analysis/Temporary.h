//===- Temporary.h - A buffer and all its uses ------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_TEMPORARY_H
#define CHAINFOLD_MATMUL_ANALYSIS_TEMPORARY_H

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Instructions.h"

namespace chainfold {

/// Whether \p V allocates heap memory and has no other effect.
bool isHeapAllocation(const llvm::Value *V, const llvm::TargetLibraryInfo &TLI);

/// The allocations, variables and arguments that \p Pointer may lead into
/// unless it is null.
llvm::SmallSetVector<llvm::Value *, 2>
objectsOf(const llvm::Value *Pointer, const llvm::TargetLibraryInfo &TLI);
/// The only one of those, or null.
llvm::Value *soleObject(const llvm::Value *Pointer,
                        const llvm::TargetLibraryInfo &TLI);

/// Whether \p Pointer is null or the first address of its sole object.
bool isObjectStart(const llvm::Value *Pointer);

/// An object of one function, with everything that is done to it.
struct Temporary {
  /// Follows the uses of \p Object: a stack or heap allocation, or a static
  /// variable. Calls keep no pointer if their arguments say so.
  static std::optional<Temporary> find(llvm::Value *Object,
                                       const llvm::DominatorTree &DT,
                                       const llvm::TargetLibraryInfo &TLI);

  llvm::Value *Object = nullptr;
  /// What gives it fresh contents. Null for a static variable.
  llvm::Instruction *Birth = nullptr;
  /// If set, a use that could not be followed, so the lists are incomplete.
  llvm::Instruction *Escape = nullptr;
  /// Its allocator has effects, or its address is compared with another.
  bool MustExist = false;
  /// A local object holds its address, through which steps may reach it.
  bool IsHeld = false;

  llvm::SmallSetVector<llvm::Value *, 8> Pointers;
  /// Plain stores, fills and copies into it.
  llvm::SmallSetVector<llvm::Instruction *, 4> Fills;
  /// Whatever else reads or writes it.
  llvm::SmallSetVector<llvm::Instruction *, 4> Accesses;
  llvm::SmallSetVector<llvm::Instruction *, 4> Frees, LifetimeMarkers;
  llvm::SmallSetVector<llvm::Instruction *, 2> Assumptions;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_TEMPORARY_H
