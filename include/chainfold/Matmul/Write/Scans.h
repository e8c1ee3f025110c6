//===- Scans.h - Conditions that need loops ---------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_SCANS_H
#define CHAINFOLD_MATMUL_WRITE_SCANS_H

#include "chainfold/Matmul/Model/Description.h"
#include "chainfold/Matmul/Write/Helpers.h"

namespace chainfold {

/// See KernelWriter::writeScans.
llvm::Value *writeScans(const Conditions &Tests,
                        llvm::ArrayRef<llvm::Value *> Symbols,
                        const Heritage &From, llvm::IRBuilderBase &Builder);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_SCANS_H
