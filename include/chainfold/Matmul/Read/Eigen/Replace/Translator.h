//===- Translator.h - Eigen's assignments as statements ---------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_TRANSLATOR_H
#define CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_TRANSLATOR_H

#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Matmul/Model/Description.h"
#include "chainfold/Matmul/Read/Eigen/Costs.h"
#include "chainfold/Matmul/Read/Eigen/Replace/Owned.h"

namespace chainfold::eigen {

struct Translation {
  Description Does;
  /// That of a temporary is null.
  llvm::SmallVector<llvm::Value *, 16> Symbols;
  /// The buffers of the new objects that earlier sites fill.
  llvm::SmallVector<AtomId, 2> NewTargets;
  /// The buffer of the last target, and the size that it must have.
  AtomId Target = 0;
  Polynomial Rows, Columns;
  bool ReadsTarget = false;
  /// Whether it may still have another size.
  bool MayResize = false;
};

void callResize(llvm::Function &Resize, llvm::Value *Object, llvm::Value *Rows,
                llvm::Value *Columns, llvm::IRBuilderBase &Builder,
                Owned &Held);

/// Builds one description from assignments that run one after the other, and
/// emits the calls of Eigen's members that give its symbols their values.
class Translator {
public:
  /// If it \p SeparatesTarget, a target that may be resized is described as if
  /// it were no factor, even where it is known to be one.
  Translator(llvm::IRBuilderBase &Builder, const Limits &Pays,
             bool SeparatesTarget = false)
      : Builder(Builder), Pays(Pays), SeparatesTarget(SeparatesTarget),
        Held(Builder) {}

  /// \p Objects are the target and the source, or the target and two factors.
  void add(const Site &At, llvm::ArrayRef<llvm::Value *> Objects);
  /// Only gives the target of a deferred site its size. Returns an i1: whether
  /// all sizes then agree.
  llvm::Value *sizeTarget(const Site &At,
                          llvm::ArrayRef<llvm::Value *> Objects);
  Translation finish();
  /// An i1: the conditions of \p Finished hold, and its plain target is apart
  /// from the operands.
  llvm::Value *writeTests(const Translation &Finished);

  /// The evaluated operands.
  Owned &held() { return Held; }
  llvm::ArrayRef<llvm::Value *> evaluatedElements() const {
    return EvaluatedElements;
  }
  /// The calls that evaluate operands.
  llvm::ArrayRef<llvm::CallBase *> evaluations() const { return Evaluations; }

private:
  /// The indices of a statement's output. Those of its sums follow.
  enum : AtomId { RowIndex, ColumnIndex, FirstSumIndex };

  /// A matrix as a function of its two indices.
  struct View {
    using Elements =
        std::function<Expr(const Polynomial &, const Polynomial &)>;
    /// Missing only for a constant.
    std::optional<Polynomial> Rows, Columns;
    Elements At;
    /// Whether an element costs no more than a load and a scaling.
    bool IsCheap = true;
    /// Whether all is zero but At(i, i).
    bool IsDiagonal = false;

    Polynomial rows() const { return Rows.value_or(0); }
    Polynomial columns() const { return Columns.value_or(0); }
    View transposed() const;
  };
  /// Elements in memory. The strides are in bytes.
  struct Storage {
    AtomId Buffer = 0;
    ElementType Element;
    Polynomial Rows, Columns, RowStride, ColumnStride;
    bool IsRowMajor = false;
    /// Null for a temporary.
    const Node *Part = nullptr;

    Access at(const Polynomial &Row, const Polynomial &Column) const {
      return {Buffer, Row * RowStride + Column * ColumnStride, Element};
    }
    View view() const;
  };

  View bindSource(const Site &At, llvm::ArrayRef<llvm::Value *> Objects);
  View bind(const Node &Part, llvm::Value *Object);

  View bindNullary(const Node &Part, llvm::Value *Object);
  View bindEvaluated(const Node &Part, llvm::Value *Object);
  View combine(const Node &Part, View Left, View Right);
  View multiply(const Node &Part, View Left, View Right);
  View select(const Node &Part, View Whole, llvm::Value *Object);
  Storage bindStored(const Node &Part, llvm::Value *Object);
  Storage makeTemporary(const View &Value, ElementType Element,
                        bool IsRowMajor);
  View store(const View &Value, ElementType Element);
  void assign(const Storage &Target, const View::Elements &Value);
  /// A limit of zero is none.
  void requireAtMost(const Polynomial &Size, int64_t Limit);
  void resize(const Site &At, llvm::Value *Object, const View &Source);

  /// Of the parts that have been bound so far.
  llvm::Value *writeSizeTest();
  llvm::Value *writeWorkTest(Emitter &Emit);
  llvm::Value *get(llvm::Function *Getter, llvm::Value *Object);
  Polynomial getNumber(llvm::Function *Getter, llvm::Value *Object);
  Polynomial getSize(Extent Known, llvm::Function *Getter, llvm::Value *Object);
  /// Adds the range of \p Index unless it has one value, and returns the index.
  static Polynomial addRange(RangeList &Ranges, AtomId Index,
                             const Polynomial &Count);
  AtomId addSymbol(llvm::Value *V);
  llvm::Value *valueOf(const Polynomial &Size);
  std::optional<Polynomial> agree(const std::optional<Polynomial> &A,
                                  const std::optional<Polynomial> &B);

  llvm::IRBuilderBase &Builder;
  Limits Pays;
  bool SeparatesTarget;
  Owned Held;
  const Site *Present = nullptr;
  Translation Whole;
  Version Translated;
  llvm::SmallVector<llvm::Value *, 16> Symbols;
  /// Pairs of sizes, each a symbol or a constant.
  std::vector<std::pair<Polynomial, Polynomial>> EqualSizes;
  /// Not negative where each product is within a limit that a gain outweighs.
  std::vector<Polynomial> WorkMargins;
  /// By the numbers in Site::Objects.
  llvm::DenseMap<unsigned, Storage> Known;
  std::vector<Storage> Operands;
  llvm::SmallVector<llvm::CallBase *, 2> Evaluations;
  llvm::SmallVector<llvm::Value *, 2> EvaluatedElements;
  unsigned Sums = 0;
  bool HasDeferred = false;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_REPLACE_TRANSLATOR_H
