//===- DescribedCalls.h - Calls that say what they do -----------*- C++ -*-===//
//
// A reader moves the code that it understands into a function of its own. The
// function carries a Description, and its call passes the values of the symbols
// as variadic arguments, which no pass rewrites. LLVM's inliner and scalar
// passes then bring such calls together and resolve their sizes. The
// description is a hint: left as it is, the call still runs the written code.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_DESCRIBEDCALLS_H
#define CHAINFOLD_MATMUL_ANALYSIS_DESCRIBEDCALLS_H

#include "chainfold/Matmul/Model/Description.h"
#include "llvm/IR/InstrTypes.h"

namespace chainfold {

/// A call with what it does.
struct Step {
  llvm::CallBase *Call = nullptr;
  Description Does;
  /// The value of each symbol, from FirstSymbol on. That of a temporary is
  /// null.
  llvm::SmallVector<llvm::Value *, 8> Symbols;
};

/// Replaces \p Call, the only use of an internal function that returns nothing
/// or an integer, with a call that \p Does describes. \p Symbols are as in Step
/// and are available at the call; those in polynomials are i64. Returns null,
/// having changed nothing, if the description is too large. No analysis of the
/// callee stays valid.
llvm::CallBase *describeCall(llvm::CallBase &Call, const Description &Does,
                             llvm::ArrayRef<llvm::Value *> Symbols);

/// Whether \p F holds the written code of a described call.
bool isDescribed(const llvm::Function &F);
bool isDescribedCall(const llvm::CallBase &Call);
std::optional<Step> readDescribedCall(llvm::CallBase &Call);

/// Makes \p F and its calls ordinary again, and returns what replaces it.
llvm::Function &dropDescription(llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_DESCRIBEDCALLS_H
