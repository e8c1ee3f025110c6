//===- GeneralWriter.h - Calls of the general product -----------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_GENERALWRITER_H
#define CHAINFOLD_MATMUL_WRITE_GENERALWRITER_H

#include "chainfold/Matmul/Kernels/GeneralJob.h"
#include "chainfold/Matmul/Write/Helpers.h"
#include <map>

namespace chainfold {

/// Defines the general product's functions in a module as they are needed.
class GeneralWriter {
public:
  explicit GeneralWriter(llvm::FunctionAnalysisManager &AM) : AM(AM) {}

  /// Writes all of \p Product but its passes before and after.
  void write(const GeneralProduct &Product, Heritage From, Emitter &Emit);
  /// LLVM may change or delete what has been defined so far.
  void forget() { ByName.clear(); }

private:
  using Body =
      llvm::function_ref<void(llvm::IRBuilderBase &, const KernelTarget &)>;

  llvm::Function *define(const llvm::Twine &Stem,
                         llvm::ArrayRef<llvm::Type *> Types,
                         const Heritage &From, bool HasVersions, Body Write);
  llvm::Function *defineTiles(Arithmetic Does, const Heritage &From);
  llvm::Function *defineCopy(ElementType Element, bool Transposes,
                             const Heritage &From);
  llvm::Function *defineDots(Arithmetic Does, const Heritage &From);
  llvm::Function *defineOnePanel(Arithmetic Does, const Heritage &From);
  llvm::Function *defineTurned(Arithmetic Does, const Heritage &From);
  llvm::Function *defineBlocked(Arithmetic Does, const Heritage &From);
  void callTiles(const GeneralProduct &Product, const Job &New,
                 const Heritage &From, Emitter &Emit);

  llvm::FunctionAnalysisManager &AM;
  std::map<std::string, llvm::Function *> ByName;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_GENERALWRITER_H
