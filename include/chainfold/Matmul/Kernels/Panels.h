//===- Panels.h - Block large products for the caches -----------*- C++ -*-===//
//
// Computes a product that outgrows the caches as Output += A' * B', for one
// panel A' of the left operand at a time. Each element still adds its terms in
// order, since the output holds its running sum.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_PANELS_H
#define CHAINFOLD_MATMUL_KERNELS_PANELS_H

#include "chainfold/Matmul/Kernels/Storage.h"

namespace chainfold {

class PanelProduct {
public:
  /// Recognises `Addend +- Scale * (Left * Right)`, where the operands are
  /// leaves, if \p Rules let its sums be interrupted and it may be large.
  static std::optional<PanelProduct> match(const KernelRequest &Request,
                                           const KernelRules &Rules,
                                           const VectorUnit &Unit);

  /// Writes whole panels where they pay, and the usual kernel for the rest.
  void write(const KernelContext &Context) const;

private:
  PanelProduct(const KernelRequest &Request, const KernelRules &Rules)
      : Request(Request), Rules(Rules) {}

  /// Whether panels pay. A constant if the sizes are.
  llvm::Value *testSizes(llvm::IRBuilderBase &Builder) const;
  void startOutput(const KernelContext &Context, llvm::Value *Rows) const;
  void addPanels(const KernelContext &Context, llvm::Value *Height) const;
  MatrixView copyPanel(const KernelContext &Context, llvm::Value *Copies,
                       const MatrixView &Panel, llvm::Value *Buffer) const;
  void addPanel(const KernelContext &Context, const MatrixView &Panel,
                const MatrixView &Factors, const MatrixView &Sums) const;
  unsigned panelRows() const;

  const KernelRequest &Request;
  const KernelRules &Rules;
  /// Transposed if need be, so that the output's rows are adjacent.
  OrientedNode Root;
  MatrixView Left, Right, Output;
  std::optional<OrientedNode> Addend;
  std::optional<KernelScalar> Scale;
  bool Subtracts = false;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_PANELS_H
