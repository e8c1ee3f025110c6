//===- Panels.cpp - Block large products for the caches -------------------===//

#include "chainfold/Matmul/Kernels/Panels.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// A copied panel takes 64 KiB.
static constexpr unsigned PanelRowBytes = 256;
static constexpr unsigned PanelDepth = 256;
/// With fewer columns to use it on, a copy does not pay. The left operand is
/// then read in place, in as many streams as a prefetcher can follow.
static constexpr unsigned MinColumnsToCopy = 16;
static constexpr unsigned StreamedDepth = 8;
/// The size of the left operand from which panels pay. It is far less for a
/// transposed one, which the copy turns into one that suits vectors.
static constexpr unsigned MinBytes = 4 * 1024 * 1024;
static constexpr unsigned MinTransposedBytes = 1024;
/// A few columns do too little work to hide the misses of a strided walk.
static constexpr unsigned FewColumns = 3;
static constexpr unsigned MinBytesForFewColumns = 512 * 1024;

std::optional<PanelProduct> PanelProduct::match(const KernelRequest &Request,
                                                const KernelRules &Rules,
                                                const VectorUnit &Unit) {
  // Partial sums would be rounded in the output.
  if (Rules.Stored)
    return std::nullopt;
  KernelExpression Terms(Request);
  auto HasProduct = [&](OrientedNode T) {
    return any_of(Terms.parts(T), [&](OrientedNode Part) {
      return Terms.kind(Part) == NodeKind::Product;
    });
  };
  OrientedNode Rest = Terms.root();
  if (!isOne(Request.Output.RowStride) || isOne(Request.Output.Rows))
    Rest = Rest.transposed();
  PanelProduct Result(Request, Rules);
  Result.Root = Rest;
  Result.Output = Terms.output(Rest);

  bool IsFree = Unit.Regroups &&
                (Rules.Element->isIntegerTy() || Rules.Flags.noSignedZeros());
  Result.Subtracts = Terms.kind(Rest) == NodeKind::Difference;
  if (Result.Subtracts || Terms.kind(Rest) == NodeKind::Sum) {
    OrientedNode First = Terms.left(Rest), Second = Terms.right(Rest);
    if (IsFree && !Result.Subtracts && HasProduct(First))
      std::swap(First, Second);
    if (HasProduct(First) || !(IsFree || Rules.Start == SumStart::Addend))
      return std::nullopt;
    Result.Addend = First;
    Rest = Second;
  } else if (!IsFree && Rules.Start != SumStart::Zero) {
    return std::nullopt;
  }
  if (IsFree && Terms.kind(Rest) == NodeKind::Scale &&
      !Terms.scalar(Rest).Divides) {
    Result.Scale = Terms.scalar(Rest);
    Rest = Terms.left(Rest);
  }
  if (Terms.kind(Rest) != NodeKind::Product ||
      Terms.kind(Terms.left(Rest)) != NodeKind::Leaf ||
      Terms.kind(Terms.right(Rest)) != NodeKind::Leaf ||
      !isOne(Result.Output.RowStride) || Unit.Lanes == 1)
    return std::nullopt;
  Result.Left = Terms.view(Terms.left(Rest));
  Result.Right = Terms.view(Terms.right(Rest));

  // The plan does better with an operand that it can copy whole.
  if (Terms.fitsIn(Terms.left(Rest), Rules.Element, MaxCopyBytes))
    return std::nullopt;

  // Leave out panels that constant sizes rule out.
  auto Largest = [](Value *Size) {
    return isa<Constant>(Size) ? Size
                               : ConstantInt::get(Size->getType(), 1U << 30);
  };
  PanelProduct Limit = Result;
  for (Value **Size :
       {&Limit.Left.Rows, &Limit.Left.Columns, &Limit.Right.Columns})
    *Size = Largest(*Size);
  IRBuilder<> Folder(Rules.Element->getContext());
  if (!isOne(Limit.testSizes(Folder)))
    return std::nullopt;
  return Result;
}

unsigned PanelProduct::panelRows() const {
  return PanelRowBytes * 8 /
         std::max(Rules.Element->getScalarSizeInBits(), 32U);
}

static Value *isAtLeast(IRBuilderBase &Builder, Value *Size, unsigned Limit) {
  return Builder.CreateICmpUGE(Size, Builder.getInt64(Limit));
}

Value *PanelProduct::testSizes(IRBuilderBase &Builder) const {
  Value *Bytes = Builder.CreateMul(
      Builder.CreateMul(Left.Rows, Left.Columns),
      Builder.getInt64(Rules.Element->getScalarSizeInBits() / 8));
  Value *Pays = nullptr;
  if (isOne(Left.RowStride)) {
    Value *Limit = Builder.CreateSelect(
        isAtLeast(Builder, Right.Columns, FewColumns + 1),
        Builder.getInt64(MinBytes), Builder.getInt64(MinBytesForFewColumns));
    Pays = Builder.CreateICmpUGE(Bytes, Limit);
  } else {
    Pays = isAtLeast(Builder, Bytes, MinTransposedBytes);
    Pays = Builder.CreateAnd(
        Pays, isAtLeast(Builder, Right.Columns, MinColumnsToCopy));
  }
  return Builder.CreateAnd(Pays, isAtLeast(Builder, Left.Rows, panelRows()));
}

/// The \p Rows x \p Columns elements of \p View from (Row, Column) on.
static MatrixView slice(const KernelContext &Context, const MatrixView &View,
                        Value *Row, Value *Column, Value *Rows,
                        Value *Columns) {
  return {Storage(Context, View).at(Row, Column).base(), Rows, Columns,
          View.RowStride, View.ColumnStride};
}

void PanelProduct::startOutput(const KernelContext &Context,
                               Value *Rows) const {
  IRBuilderBase &Builder = Context.Builder;
  if (!Addend) {
    Value *Bytes = Builder.CreateMul(
        Rows, Builder.getInt64(Rules.Element->getScalarSizeInBits() / 8));
    writeRanges(
        Builder, Right.Columns, Builder.getInt64(1),
        [&](Value *Column, Value *) {
          Builder.CreateMemSet(
              Storage(Context, Output).at(Builder.getInt64(0), Column).base(),
              Builder.getInt8(0), Bytes, Context.Alignment);
        });
    return;
  }
  KernelRequest Copy = Request;
  Copy.Root = Addend->Id;
  Copy.Output = Addend->Transposed ? Output.transposed() : Output;
  KernelExpression Terms(Copy);
  if (Terms.kind(Terms.root()) != NodeKind::Leaf ||
      !isSameMemory(Terms.view(Terms.root()), Copy.Output))
    writeRequest(Context, Rules, Copy,
                 RowRange{*Addend, Builder.getInt64(0), Rows});
}

MatrixView PanelProduct::copyPanel(const KernelContext &Context, Value *Copies,
                                   const MatrixView &Panel,
                                   Value *Buffer) const {
  IRBuilderBase &Builder = Context.Builder;
  MatrixView Copy{Buffer, Panel.Rows, Panel.Columns, Builder.getInt64(1),
                  Builder.getInt64(panelRows())};
  ProductGraph Graph;
  NodeId Root = Graph.leaf(0, Extent::symbol(0), Extent::symbol(1));
  Carried Where{Panel.Base, Panel.ColumnStride};
  writeBranch(Builder, Copies, Where, [&](Carried &Moved) {
    writeRequest(Context, Rules, {&Graph, Root, {Panel}, {}, Copy, {}});
    Moved = {Copy.Base, Copy.ColumnStride};
  });
  Copy.Base = Where[0];
  Copy.ColumnStride = Where[1];
  return Copy;
}

void PanelProduct::addPanel(const KernelContext &Context,
                            const MatrixView &Panel, const MatrixView &Factors,
                            const MatrixView &Sums) const {
  ProductGraph Graph;
  KernelRequest Update{&Graph, NoNode, {Sums, Panel, Factors}, {}, Sums, {}};
  Extent Rows = Extent::symbol(0), Depth = Extent::symbol(1);
  Extent Columns = Extent::symbol(2);
  NodeId Before = Graph.leaf(0, Rows, Columns);
  NodeId Terms = Graph.leaf(1, Rows, Depth);
  Terms = Graph.product(Terms, Graph.leaf(2, Depth, Columns));
  if (Scale) {
    Terms = Graph.scale(Terms, 0);
    Update.Scalars.push_back(*Scale);
  }
  Update.Root =
      Subtracts ? Graph.difference(Before, Terms) : Graph.sum(Before, Terms);
  KernelRules Continuing = Rules;
  Continuing.Start = SumStart::Addend;
  writeRequest(Context, Continuing, Update);
}

void PanelProduct::addPanels(const KernelContext &Context,
                             Value *Height) const {
  IRBuilderBase &Builder = Context.Builder;
  Value *Rows = Builder.getInt64(panelRows());
  Value *Copies = isOne(Left.RowStride)
                      ? isAtLeast(Builder, Right.Columns, MinColumnsToCopy)
                      : Builder.getTrue();
  Value *DepthStep = Builder.CreateSelect(Copies, Builder.getInt64(PanelDepth),
                                          Builder.getInt64(StreamedDepth));

  // Taken only now, so that small products do not pay for it in stack space.
  Value *Stack = Builder.CreateStackSave();
  AllocaInst *Slot = Builder.CreateAlloca(
      Rules.Element, Builder.CreateMul(DepthStep, Rows), "kernel.panel");
  Slot->setAlignment(Align(64));

  Value *Zero = Builder.getInt64(0), *Columns = Right.Columns;
  writeRanges(
      Builder, Left.Columns, DepthStep, [&](Value *Start, Value *Depth) {
        MatrixView Factors = slice(Context, Right, Start, Zero, Depth, Columns);
        writeRanges(Builder, Height, Rows, [&](Value *Row, Value *) {
          MatrixView Panel =
              copyPanel(Context, Copies,
                        slice(Context, Left, Row, Start, Rows, Depth), Slot);
          addPanel(Context, Panel, Factors,
                   slice(Context, Output, Row, Zero, Rows, Columns));
        });
      });
  Builder.CreateStackRestore(Stack);
}

void PanelProduct::write(const KernelContext &Context) const {
  IRBuilderBase &Builder = Context.Builder;
  const DataLayout &Target = Builder.GetInsertBlock()->getDataLayout();
  if (Left.Base->getType() != Builder.getPtrTy(Target.getAllocaAddrSpace()))
    return writeRequest(Context, Rules, Request);
  Carried Done{Builder.getInt64(0)};
  writeBranch(Builder, testSizes(Builder), Done, [&](Carried &Rows) {
    Rows[0] = Builder.CreateAnd(Left.Rows, -uint64_t(panelRows()));
    startOutput(Context, Rows[0]);
    addPanels(Context, Rows[0]);
  });
  writeRequest(
      Context, Rules, Request,
      RowRange{Root, Done[0], Builder.CreateNSWSub(Left.Rows, Done[0])});
}
