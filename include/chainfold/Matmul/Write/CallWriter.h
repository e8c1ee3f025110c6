//===- CallWriter.h - Products as library calls -----------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_CALLWRITER_H
#define CHAINFOLD_MATMUL_WRITE_CALLWRITER_H

#include "chainfold/Matmul/Memory/ProductWriter.h"
#include "chainfold/Matmul/Read/Calls.h"

namespace chainfold {

/// Calls only functions that the chain already calls, so that the program needs
/// no new symbol.
class CallWriter : public ProductWriter {
public:
  CallWriter(const RoutineCalls &Calls, MemoryFacts &Facts);

  bool canWrite(const MemoryProduct &Product,
                WrittenSteps Steps) const override;
  bool canPutOff(const MemoryStep &Step,
                 const MemoryStep &Until) const override;
  void write(const MemoryProduct &Product, WrittenSteps Steps,
             llvm::IRBuilderBase &Builder) override;

private:
  struct Binding;
  std::optional<Binding> bind(const MemoryProduct &Product,
                              WrittenSteps Steps) const;
  llvm::Value *byAddress(Scalar Parts, unsigned Position,
                         llvm::IRBuilderBase &Builder);

  const RoutineCalls &Calls;
  MemoryFacts &Facts;
  /// Holds the arguments that are passed by address, by their position.
  llvm::DenseMap<unsigned, llvm::AllocaInst *> Slots;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_CALLWRITER_H
