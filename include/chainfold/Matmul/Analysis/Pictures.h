//===- Pictures.h - The files of -chainfold-dot-dir -------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_ANALYSIS_PICTURES_H
#define CHAINFOLD_MATMUL_ANALYSIS_PICTURES_H

#include "chainfold/Matmul/Model/Picture.h"
#include "llvm/IR/Function.h"

namespace chainfold {

/// If the user has asked for pictures, writes one of a rewrite in \p F, with
/// the clusters that \p Draw adds.
void writePicture(const llvm::Function &F,
                  llvm::function_ref<void(llvm::raw_ostream &)> Draw);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_ANALYSIS_PICTURES_H
