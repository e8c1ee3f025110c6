//===- ChainReport.h - Remarks on chains of steps ---------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_MEMORY_CHAINREPORT_H
#define CHAINFOLD_MATMUL_MEMORY_CHAINREPORT_H

#include "chainfold/Matmul/MatmulOptions.h"
#include "chainfold/Matmul/Memory/ChainPlan.h"

namespace chainfold {

/// Says in a missed remark, and to the printer, why \p Call stays as it is.
void reportRefusal(llvm::Error Why, llvm::CallBase &Call,
                   llvm::FunctionAnalysisManager &AM,
                   const MatmulOptions &Options);

/// Says what \p Plan gains, or would gain if its steps had permission.
void reportPlan(const ChainPlan &Plan, llvm::FunctionAnalysisManager &AM,
                const MatmulOptions &Options);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_MEMORY_CHAINREPORT_H
