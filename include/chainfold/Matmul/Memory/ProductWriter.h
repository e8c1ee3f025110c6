//===- ProductWriter.h - Emitting products ----------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_PRODUCTWRITER_H
#define CHAINFOLD_MATMUL_MEMORY_PRODUCTWRITER_H

#include "chainfold/Matmul/Memory/MemoryStep.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

/// The steps that a new order replaces, the last one last.
using WrittenSteps = llvm::ArrayRef<const MemoryStep *>;

/// Emits the products of a new order. Their sizes are positive, and no result
/// overlaps an operand. New temporaries are dense, in either layout, and start
/// out undefined.
class ProductWriter {
public:
  virtual ~ProductWriter() = default;

  /// Whether write() handles \p Product. New temporaries have no Base yet.
  virtual bool canWrite(const MemoryProduct &Product,
                        WrittenSteps Steps) const = 0;
  /// Whether what write() takes from \p Step is still valid at \p Until.
  virtual bool canPutOff(const MemoryStep & /*Step*/,
                         const MemoryStep & /*Until*/) const {
    return true;
  }
  /// Emits straight-line code. Calls that may throw are emitted as calls.
  virtual void write(const MemoryProduct &Product, WrittenSteps Steps,
                     llvm::IRBuilderBase &Builder) = 0;
  /// Emits all the products of an order, operands first.
  virtual void writeAll(llvm::ArrayRef<MemoryProduct> Products,
                        WrittenSteps Steps, llvm::IRBuilderBase &Builder) {
    for (const MemoryProduct &Product : Products)
      write(Product, Steps, Builder);
  }
  /// Whether its code is faster than the calls even in the written order, so
  /// that every chain is rewritten, single steps included.
  virtual bool beatsWrittenCalls(WrittenSteps) const { return false; }
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_PRODUCTWRITER_H
