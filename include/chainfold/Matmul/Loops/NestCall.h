//===- NestCall.h - A loop nest as one call ---------------------*- C++ -*-===//
//
// A nest that is a product moves into a function of its own. Its call carries,
// as variadic arguments that no pass rewrites, a description of the product.
// LLVM's inliner and scalar passes then bring the calls of a chain together
// and resolve their sizes. Left as it is, the call still runs the nest.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_LOOPS_NESTCALL_H
#define CHAINFOLD_MATMUL_LOOPS_NESTCALL_H

#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "chainfold/Matmul/Read/LoopNest.h"
#include "llvm/IR/AttributeMask.h"

namespace chainfold {

struct NestDescription {
  /// Unless this i1 is true, the nest is something else.
  llvm::Value *Condition = nullptr;
  MemoryProduct Product;
  NestArithmetic Arithmetic;
  /// An i1: whether the nest reads Left in the order of its addresses.
  llvm::Value *ReadsInOrder = nullptr;
  /// As in MemoryStep.
  bool IsCopy = false;
  /// Where a nest with side exits stores which one it took, or null.
  llvm::Value *Status = nullptr;
};

/// The values that define a real product, with each size once. A missing addend
/// becomes a null pointer.
llvm::SmallVector<llvm::Value **, 16> fieldsOf(MemoryProduct &Product);
/// Completes a product of which only those are set.
void completeFields(MemoryProduct &Product);

/// The attributes that say how a function is entered, as those of an interrupt
/// handler do. The functions that it calls must not inherit them.
llvm::AttributeMask entryAttributes();

/// Whether \p F holds an outlined nest.
bool isNest(const llvm::Function &F);

/// The functions with a described call.
llvm::SmallPtrSet<llvm::Function *, 8> findNestCallers(llvm::Module &M);

/// Replaces \p Region with a call that \p Versions describe. No analysis of its
/// function stays valid.
llvm::CallInst &outlineNest(const NestRegion &Region,
                            llvm::ArrayRef<NestProduct> Versions);

/// Lets \p Region run only if a kernel for \p Version, which has arrays of
/// pointers, declines. No analysis of its function stays valid.
void bypassNest(const NestRegion &Region, const NestProduct &Version,
                llvm::FunctionAnalysisManager &AM);
/// Whether that was done to a region that ends with \p Nest.
bool isBypassed(const llvm::Loop &Nest);

/// Replaces the plain call of a freshly outlined function with one that carries
/// the description that \p Arguments list. A product goes on to \p Exit.
llvm::CallInst &describeNest(llvm::CallInst &Call, llvm::BasicBlock &Exit,
                             llvm::ArrayRef<llvm::Value *> Arguments);
llvm::SmallVector<llvm::Value *> listArguments(NestDescription Description);

std::optional<NestDescription> readDescription(const llvm::Instruction &I);
inline bool hasDescription(llvm::CallBase &Call) {
  return readDescription(Call).has_value();
}
/// Whether \p Call has a description, and not that of a copy.
bool isProductCall(llvm::CallBase &Call);

/// Replaces \p Call with an ordinary call of its nest.
llvm::CallBase &dropDescription(llvm::CallBase &Call);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_LOOPS_NESTCALL_H
