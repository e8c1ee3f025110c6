//===- GeneralJob.h - The general product's functions -----------*- C++ -*-===//
//
// The arguments outnumber the registers, so they are passed in a record, and
// read from it where they are needed.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_KERNELS_GENERALJOB_H
#define CHAINFOLD_MATMUL_KERNELS_GENERALJOB_H

#include "chainfold/Algebra/Tiling.h"
#include "chainfold/Matmul/Kernels/GeneralForm.h"
#include "chainfold/Matmul/Kernels/Products.h"

namespace chainfold {

/// Sizes are positive, and strides are in bytes. Each pointer to a matrix is
/// followed by the stride of its columns.
enum class Field : uint8_t {
  Left,
  LeftStride, ///< Of the terms, or of the rows if it is transposed.
  Right,
  RightColumn,
  Out,
  OutColumn,
  Start,
  StartColumn,
  Addend,
  AddendColumn,
  RightDepth,
  Rows,
  Columns,
  Depth,
  Mode,
  Alpha,
  Beta,
  LeftScale, ///< This and the others are for writeBlocked() alone.
  RightScale,
  LeftCopier, ///< A function that writeGeneralCopy() has written.
};
inline Field columnsOf(Field Matrix) { return Field(unsigned(Matrix) + 1); }

/// The bits of Field::Mode. A field that the mode does not need is not read.
enum JobMode : uint8_t {
  HasStart = 1,
  HasAlpha = 2,
  HasAddend = 4,
  IsTransposed = 8
};

class Job {
public:
  Job(llvm::IRBuilderBase &Builder, llvm::Value *Record, ElementType Element)
      : Record(Record), Builder(Builder), Element(Element) {}
  /// A new record in the builder's function.
  Job(llvm::IRBuilderBase &Builder, ElementType Element);

  llvm::Value *operator[](Field Which) const;
  void set(Field Which, llvm::Value *V) const;
  llvm::Value *has(unsigned AnyOf) const;
  /// The address of an element of a \p Matrix with adjacent rows.
  llvm::Value *elementOf(Field Matrix, llvm::Value *Row,
                         llvm::Value *Column) const;

  llvm::Value *const Record;

private:
  llvm::IRBuilderBase &Builder;
  ElementType Element;
};

/// Whether a number is not 1. That raises no exception.
llvm::Value *differsFromOne(llvm::IRBuilderBase &Builder, llvm::Value *Number);

/// (Rows, Columns, From, FromStride, To, ToStride, Scale)
llvm::FunctionType *typeOfCopy(ElementType Element, llvm::LLVMContext &Context);

// Each of these fills the function of its builder.

/// Does a job whose left operand has adjacent rows, and reads it in place.
void writeGeneralTiles(llvm::IRBuilderBase &Builder, Arithmetic Does,
                       const KernelTarget &Target);
/// For a job whose terms may be regrouped, and are adjacent in both operands.
llvm::Value *areDotsFaster(llvm::IRBuilderBase &Builder, const Job &Given,
                           ElementType Element);
/// Does a job whose operands both have adjacent terms, as dot products.
void writeGeneralDots(llvm::IRBuilderBase &Builder, Arithmetic Does,
                      const KernelTarget &Target);
/// Scales a matrix into one with adjacent rows. A transposed source has
/// adjacent columns, and the columns of its target are padded to whole cache
/// lines.
void writeGeneralCopy(llvm::IRBuilderBase &Builder, ElementType Element,
                      bool Transposes, const KernelTarget &Target);

struct GeneralParts {
  llvm::Function *Tiles, *Copy;
};
/// Whether one panel on the stack holds the left operand.
llvm::Value *fitsOnePanel(llvm::IRBuilderBase &Builder, const Job &Given,
                          ElementType Element);
/// Does such a job, and spoils its record.
void writeOnePanel(llvm::IRBuilderBase &Builder, ElementType Element,
                   llvm::Function &Tiles);

/// For a job with both operands transposed, and without a start, an addend or
/// scales: whether to transpose the result instead.
llvm::Value *suitsTurning(llvm::IRBuilderBase &Builder, const Job &Given,
                          ElementType Element);
void writeTurned(llvm::IRBuilderBase &Builder, ElementType Element,
                 llvm::Function &Tiles, llvm::Function &Transpose);

/// Does any job, in blocks that suit the caches.
void writeBlocked(llvm::IRBuilderBase &Builder, Arithmetic Does,
                  const GeneralParts &Parts, const KernelTarget &Target);

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_KERNELS_GENERALJOB_H
