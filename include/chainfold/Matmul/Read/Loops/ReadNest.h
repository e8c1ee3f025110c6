//===- ReadNest.h - From a nest to a described call -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_READNEST_H
#define CHAINFOLD_MATMUL_READ_LOOPS_READNEST_H

#include "chainfold/Matmul/Read/Loops/NestRegion.h"

#include "llvm/IR/ValueHandle.h"

namespace llvm {
class CodeExtractorAnalysisCache;
} // namespace llvm

namespace chainfold {

/// How the code before a nest gets the value of a symbol.
struct NestSymbol {
  enum KindTy : uint8_t {
    Itself,   ///< Source, a pointer or a number.
    Part,     ///< Of the pair Source, at the position Dividend.
    Signed,   ///< Source, extended to 64 bits.
    Unsigned, ///< The same, or the address in a pointer.
    Distance, ///< The bytes from the pointer Start to the pointer Source.
    Guard,    ///< 1 if the first iteration reaches the block Source.
    Quotient, ///< Of earlier symbols, rounded down.
    Result,   ///< A new variable for the value that Source has in the end.
    Own,      ///< Memory without a value.
  } Kind = Own;
  llvm::WeakTrackingVH Source = nullptr;
  Polynomial Dividend = {}, Divisor = {};
  llvm::WeakTrackingVH Start = nullptr;
};
/// From FirstSymbol on.
using NestSymbols = std::vector<NestSymbol>;

struct NestReading {
  Description Does;
  NestSymbols Symbols;
  /// Why some way through the nest has no version.
  Refusal Partly = nullptr;
};

/// Reads each way through the nest's invariant branches as a version. Changes
/// no IR. With \p MayReorder, the user permits exact algebra on finite values.
Refusal readNest(const NestRegion &Region, bool MayReorder,
                 NestReading &Reading);

/// Moves the nest into a function with \p Attributes, and describes its call.
/// The regions of other nests stay valid unless this one leaks values; no
/// analysis does.
void outlineNest(const NestRegion &Region, NestReading Reading,
                 const llvm::CodeExtractorAnalysisCache &Cache,
                 llvm::AttributeSet Attributes);

/// Whether \p L is the written code of an earlier run.
bool wasDescribed(const llvm::Loop &L);

/// In multiplications. For less, keeping an epilogue apart, or scanning for
/// exits, costs what a kernel gains.
constexpr int64_t MinCheckedWork = 512, MinScannedWork = 128;
/// The volume of the deepest nest of ranges.
Polynomial workOf(const Program &Does);

/// The most loops around any multiplication within a sum of \p S, its own
/// ranges included. Zero if it has none.
unsigned productDepth(const Statement &S);
unsigned productDepth(const Version &Read);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_READNEST_H
