//===- Generator.h - Kernels for matrix values ------------------*- C++ -*-===//
//
// Estimates an expression of llvm.matrix intrinsics, and writes it as the
// kernel of a statement.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_VALUES_GENERATOR_H
#define CHAINFOLD_MATMUL_VALUES_GENERATOR_H

#include "chainfold/Algebra/Tiling.h"
#include "chainfold/Matmul/Model/Statement.h"
#include "chainfold/Matmul/Read/MatrixDag.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/IRBuilder.h"

namespace chainfold {

ElementType laneTypeOf(const llvm::Type *Element);

/// Element (R, C) lies R * RowStride + C * ColumnStride elements from Base.
/// Sizes are constants. They and the strides are signed i64 values.
struct MatrixView {
  llvm::Value *Base = nullptr;
  llvm::Value *Rows = nullptr, *Columns = nullptr;
  llvm::Value *RowStride = nullptr, *ColumnStride = nullptr;
};

/// The arithmetic to reproduce. Terms are added by increasing depth, unless
/// Flags has reassoc or the elements are integers, which wrap.
struct KernelRules {
  llvm::Type *Element = nullptr;
  llvm::FastMathFlags Flags;
  /// Whether terms are added with llvm.fmuladd even without the contract flag.
  bool UsesMulAdd = false;
};

/// The factor of a Scale node.
struct KernelScalar {
  llvm::Value *Factor = nullptr;
  /// Whether the node and the Sum that uses it are one llvm.fmuladd.
  bool IsFused = false;
  /// Whether the matrix is divided by it instead.
  bool Divides = false;
};

/// Output = the expression at Root.
struct KernelRequest {
  const MatrixDag *Dag = nullptr;
  NodeId Root = NoNode;
  /// Both are indexed by MatrixNode::Input.
  llvm::SmallVector<MatrixView, 4> Leaves;
  llvm::SmallVector<KernelScalar, 2> Scalars;
  MatrixView Output;
  /// Known of every element. The default is the element type's own.
  llvm::MaybeAlign Alignment;
  /// For copies of operands that are made only for speed. Intermediate results
  /// do not count: LLVM's lowering has them on the stack as well.
  uint64_t CopyBytes = 0;
};

/// The most nodes in a request, a shared one counting once for each use.
constexpr unsigned MaxKernelNodes = 96;

class KernelGenerator {
public:
  /// For code in \p F. Cheap.
  KernelGenerator(const llvm::Function &F, const llvm::TargetTransformInfo &TTI,
                  const KernelRules &Rules);

  /// There are kernels for float, double, and i8 to i64.
  static bool supports(const llvm::Type *Element);

  /// The cycles that the code for \p Request would take, or nothing if it
  /// cannot be generated. Reads no view's Base.
  std::optional<double> estimate(const KernelRequest &Request) const;

  /// The leaves that may still be read after part of the output is written.
  /// The others are free to overlap it.
  llvm::SmallVector<unsigned> findLateReads(const KernelRequest &Request) const;

  /// Writes the code for a request that has an estimate, and leaves \p Builder
  /// after it. Splits the block, which needs its terminator, and updates no
  /// analysis.
  void generate(llvm::IRBuilderBase &Builder,
                const KernelRequest &Request) const;

  /// The cycles of one llvm.matrix.multiply of any element type, whose operands
  /// may be transposes, as chainfold-kernels or else LLVM will compile it.
  double estimateProduct(ProductShape Shape) const;

  /// The same without a kernel: packed in registers, or as LLVM lowers it.
  struct ValueEstimate {
    double Cycles;
    bool IsPacked;
  };
  ValueEstimate estimateInRegisters(ProductSize Size, bool LeftTransposed,
                                    bool RightTransposed,
                                    bool MayPack = true) const;

  /// Whether a kernel should replace LLVM's lowering, given both estimates.
  static bool beatsLowering(double KernelCycles, double LoweringCycles);

  const VectorUnit &unit() const { return Unit; }

private:
  KernelRules Rules;
  VectorUnit Unit;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_VALUES_GENERATOR_H
