//===- LoopMarks.cpp - What LLVM may spend on a loop ----------------------===//

#include "chainfold/Unflatten/LoopMarks.h"
#include "chainfold/Unflatten/DividingLoops.h"
#include "llvm/IR/Constants.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace chainfold {

constexpr const char *EffortAttribute = "chainfold.effort";

static void editAttributes(Instruction &Latch, ArrayRef<StringRef> Dropped,
                           ArrayRef<MDNode *> Added) {
  Latch.setMetadata(
      LLVMContext::MD_loop,
      makePostTransformationMetadata(Latch.getContext(),
                                     Latch.getMetadata(LLVMContext::MD_loop),
                                     Dropped, Added));
}

static MDNode *getFlag(LLVMContext &Context, StringRef Name) {
  return MDNode::get(Context, MDString::get(Context, Name));
}

static MDNode *getSetting(LLVMContext &Context, StringRef Name, int Value) {
  return MDNode::get(Context, {MDString::get(Context, Name),
                               ConstantAsMetadata::get(ConstantInt::get(
                                   Type::getInt32Ty(Context), Value))});
}

void addLoopAttribute(Instruction &Latch, StringRef Name) {
  editAttributes(Latch, {}, getFlag(Latch.getContext(), Name));
}

void setEffort(Instruction &Latch, Effort Level) {
  LLVMContext &Context = Latch.getContext();
  SmallVector<StringRef> Dropped = {
      EffortAttribute, "llvm.loop.unroll.enable", "llvm.loop.unroll.full",
      "llvm.loop.unroll_and_jam.", "llvm.loop.distribute."};
  SmallVector<MDNode *> Added = {
      getSetting(Context, EffortAttribute, int(Level))};
  if (Level != Effort::Hot) {
    Dropped.append({"llvm.loop.unroll.", "llvm.loop.interleave."});
    Added.push_back(getFlag(Context, "llvm.loop.unroll.disable"));
  }
  if (Level == Effort::Compact)
    Added.push_back(getSetting(Context, "llvm.loop.interleave.count", 1));
  if (Level == Effort::Cold) {
    Dropped.append({"llvm.loop.vectorize.", "llvm.loop.isvectorized"});
    Added.push_back(getSetting(Context, "llvm.loop.isvectorized", 1));
  }
  editAttributes(Latch, Dropped, Added);
}

void setEffort(Loop &L, Effort Level) {
  if (BasicBlock *Latch = L.getLoopLatch())
    setEffort(*Latch->getTerminator(), Level);
}

void retire(Loop &L) {
  for (Loop *Fallback : L.getLoopsInPreorder()) {
    addStringMetadataToLoop(Fallback, DoneAttribute, 1);
    if (Fallback == &L || findDivision(*Fallback))
      setEffort(*Fallback, Effort::Cold);
  }
}

void dropVectorRequest(Instruction &Latch) {
  editAttributes(Latch, {"llvm.loop.vectorize."}, {});
}

std::optional<Effort> getEffort(const Loop &L) {
  if (std::optional<int> Level =
          getOptionalIntLoopAttribute(&L, EffortAttribute))
    return Effort(*Level);
  return std::nullopt;
}

unsigned estimateFinalSize(unsigned Size, Effort Level) {
  // A vector loop comes with tests and a scalar remainder. In a hot loop it is
  // interleaved, and the remainder is vectorised or unrolled too.
  constexpr unsigned Factors[] = {1, 3, 8};
  return Size * Factors[int(Level)];
}

} // namespace chainfold
