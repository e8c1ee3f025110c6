//===- Descriptor.h - flang's array descriptors -----------------*- C++ -*-===//
//
// They begin as CFI_cdesc_t does in flang's ISO_Fortran_binding.h.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_PREPARE_DESCRIPTOR_H
#define CHAINFOLD_MATMUL_PREPARE_DESCRIPTOR_H

#include "chainfold/Matmul/Model/Statement.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PassManager.h"

namespace chainfold {

/// Of the functions in flang's library that the plugin writes out.
constexpr llvm::StringLiteral AssignName = "_FortranAAssign",
                              ReshapeName = "_FortranAReshape",
                              SpreadName = "_FortranASpread";

/// A descriptor in a local variable.
class Descriptor {
public:
  /// Offsets in a descriptor, and in each of its dimensions.
  enum : unsigned {
    BaseField = 0,
    ElementBytesField = 8,
    VersionField = 16,
    RankField = 20,
    TypeField = 21,
    AttributeField = 22,
    ExtraField = 23,
    LowerBound = 0,
    Extent = 8,
    ByteStride = 16,
  };
  static constexpr uint64_t Allocatable = 2, KnownVersion = 20240719;
  static unsigned offsetOf(unsigned Dimension, unsigned Field) {
    return 24 + Dimension * 24 + Field;
  }

  explicit Descriptor(llvm::Value *Pointer);

  /// Zero unless it has the known layout and no derived type.
  unsigned rank() const {
    return constant(VersionField) == KnownVersion ? rankOfLayout() : 0;
  }
  /// The same for one that may have been copied as a whole, so that its version
  /// is not seen.
  unsigned rankOfLayout() const;
  /// The value that all stores to a field agree on, or null.
  llvm::Value *field(unsigned Offset) const;
  std::optional<uint64_t> constant(unsigned Offset) const;
  /// Logicals and characters count as integers.
  std::optional<ElementType> elementType() const;
  /// Whether its elements are sure to follow one another without gaps.
  bool isDense(llvm::ScalarEvolution &SE) const;
  /// Whether it is an allocatable whose memory comes from malloc.
  bool usesMalloc() const {
    return constant(AttributeField) == Allocatable && constant(ExtraField) == 0;
  }
  llvm::SmallVector<llvm::StoreInst *, 2> storesTo(unsigned Offset) const {
    return Stores.lookup(Offset);
  }
  /// The latest store to a field that always runs before \p I, or null.
  llvm::StoreInst *storeBefore(unsigned Offset, llvm::Instruction &I,
                               const llvm::DominatorTree &DT) const;

  llvm::Value *address(llvm::IRBuilderBase &Builder, unsigned Offset) const {
    return Builder.CreateConstInBoundsGEP1_32(Builder.getInt8Ty(), Variable,
                                              Offset);
  }
  llvm::Value *load(llvm::IRBuilderBase &Builder, unsigned Offset) const;

  llvm::AllocaInst *Variable;
  /// What uses it, other than stores to it.
  llvm::SmallSetVector<llvm::Instruction *, 8> Others;

private:
  llvm::SmallDenseMap<unsigned, llvm::SmallVector<llvm::StoreInst *, 2>, 16>
      Stores;
};

/// flang builds each descriptor as a value and stores its parts. This leaves
/// plain values wherever no call needs the descriptor.
void resolveDescriptors(llvm::Function &F, llvm::FunctionAnalysisManager &AM);

/// Calls malloc for an array in place of \p Runtime, a call of flang's library
/// whose last two arguments say where it stands. Without memory, the program
/// stops with \p Message as it would there.
llvm::Value *allocateArray(llvm::Value *Bytes, llvm::StringRef Message,
                           llvm::CallBase &Runtime,
                           llvm::IRBuilderBase &Builder,
                           const llvm::TargetLibraryInfo &TLI);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_PREPARE_DESCRIPTOR_H
