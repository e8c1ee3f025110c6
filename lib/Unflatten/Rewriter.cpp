//===- Rewriter.cpp - What the rewrites of a function share ---------------===//

#include "chainfold/Unflatten/Rewriter.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;
using namespace chainfold;

DEBUG_COUNTER(RewriteCounter, "chainfold-unflatten",
              "Controls which loops are copied");

/// Each rewrite also costs a new set of analyses, so none counts for less.
constexpr unsigned MinSize = 32;

Loop &Rewriter::getLoop(BasicBlock *Header) {
  return *get<LoopAnalysis>().getLoopFor(Header);
}

void Rewriter::forgetAnalyses() {
  get<AssumptionAnalysis>().clear();
  AM.invalidate(F, PreservedAnalyses::none());
}

bool Rewriter::isNormal(const Loop &L) {
  return L.isLoopSimplifyForm() &&
         L.isRecursivelyLCSSAForm(get<DominatorTreeAnalysis>(),
                                  get<LoopAnalysis>());
}

bool Rewriter::mayRewrite() const { return counterAllows(RewriteCounter); }

bool Rewriter::payFor(unsigned Size) {
  return Policy.spend(std::max(Size, MinSize)) && mayRewrite();
}
