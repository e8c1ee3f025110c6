//===- Report.h - Remarks on steps and chains -------------------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_WRITE_REPORT_H
#define CHAINFOLD_MATMUL_WRITE_REPORT_H

#include "chainfold/Matmul/Write/Rewrite.h"

namespace chainfold {

/// "(A*B)*C as A*(B*C): n^3 + n^2 multiplications become 2*n^2"
std::string describeGain(const Graph &Written, llvm::ArrayRef<Plan> Plans,
                         llvm::ArrayRef<llvm::Value *> Symbols);
/// Whether a plan multiplies less than \p Written, for some sizes.
bool savesMultiplications(const Graph &Written, llvm::ArrayRef<Plan> Plans);
/// The gain of planning \p Does alone, or nothing if it multiplies no less.
std::string describeOffer(const Program &Does,
                          llvm::ArrayRef<llvm::Value *> Symbols);

std::string print(const Statement &S, const SymbolTable &Symbols);
/// The statements of \p Step in index notation, with \p Separator between them.
std::string describeStep(const BoundStep &Step, const SymbolTable &Symbols,
                         llvm::StringRef Separator, bool ShowRanges);

/// What -chainfold-dot-dir shows.
void drawChain(const Chain &Of, const Plan &Best, const SymbolTable &Symbols);

/// What print<chainfold-matmul> shows.
void printStep(llvm::raw_ostream &OS, const BoundStep &Step,
               const SymbolTable &Symbols);
void printChain(llvm::raw_ostream &OS, const Chain &Of,
                llvm::ArrayRef<Plan> Plans, const Polynomial &WrittenCost,
                const SymbolTable &Symbols);
void printMiss(llvm::raw_ostream &OS, const llvm::Instruction &At,
               llvm::StringRef Message);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_WRITE_REPORT_H
