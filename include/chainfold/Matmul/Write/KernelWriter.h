//===- KernelWriter.h - Products as calls of kernels ------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H
#define CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H

#include "chainfold/Matmul/Memory/ProductWriter.h"
#include "chainfold/Matmul/Read/LoopNest.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Adds an empty internal function that takes \p Arguments, never throws and is
/// compiled as \p Caller is.
llvm::Function &createHelper(llvm::StringRef Name, llvm::Type *Result,
                             llvm::ArrayRef<llvm::Value *> Arguments,
                             llvm::Function &Caller);

/// Writes each product as a call of an internal function that the kernel
/// generator fills. Products of one module that agree in their constants and
/// their arithmetic share it.
class KernelWriter : public ProductWriter {
public:
  explicit KernelWriter(llvm::FunctionAnalysisManager &AM) : AM(AM) {}

  /// Every step is described before it is written.
  void describe(const llvm::CallBase &Step, const NestArithmetic &Arithmetic) {
    ArithmeticOf[&Step] = Arithmetic;
  }

  bool canWrite(const MemoryProduct &, WrittenSteps) const override {
    return true;
  }
  bool beatsWrittenCalls(WrittenSteps Steps) const override;
  void write(const MemoryProduct &Product, WrittenSteps Steps,
             llvm::IRBuilderBase &Builder) override {
    writeCall(Product, arithmeticOf(Steps), Builder);
  }
  /// A small chain of constant sizes is one kernel, which lays out the
  /// temporaries itself or keeps them in registers.
  void writeAll(llvm::ArrayRef<MemoryProduct> Products, WrittenSteps Steps,
                llvm::IRBuilderBase &Builder) override;

  llvm::CallInst &writeCall(llvm::ArrayRef<MemoryProduct> Products,
                            const NestArithmetic &Arithmetic,
                            llvm::IRBuilderBase &Builder);

  /// Inlines the kernels that do less work than a call is worth.
  void inlineSmallKernels();

private:
  struct Kernel {
    NestArithmetic Arithmetic;
    llvm::AttributeSet Target;
    /// For each field of each product, its constant or the parameter that gives
    /// it.
    llvm::SmallVector<std::pair<llvm::Constant *, unsigned>, 16> Fields;
    llvm::Function *Code = nullptr;
    bool IsSmall = false;
  };
  NestArithmetic arithmeticOf(WrittenSteps Steps) const;
  void generate(Kernel &New, llvm::ArrayRef<llvm::Value *> Arguments,
                llvm::Function &Caller);

  llvm::FunctionAnalysisManager &AM;
  llvm::DenseMap<const llvm::CallBase *, NestArithmetic> ArithmeticOf;
  std::vector<Kernel> Kernels;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_KERNELWRITER_H
