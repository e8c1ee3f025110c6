//===- HiddenDivisions.h - Divisions behind calls and branches --*- C++ -*-===//

#ifndef CHAINFOLD_INDEX_HIDDENDIVISIONS_H
#define CHAINFOLD_INDEX_HIDDENDIVISIONS_H

namespace llvm {
class Function;
} // namespace llvm

namespace chainfold {

/// Respells the divisions that the index form cannot read where they are: calls
/// of C's div family, and a division on each side of a test of a sign. Blocks
/// and branches stay. Returns whether anything changed.
bool exposeDivisions(llvm::Function &F);

} // namespace chainfold

#endif // CHAINFOLD_INDEX_HIDDENDIVISIONS_H
