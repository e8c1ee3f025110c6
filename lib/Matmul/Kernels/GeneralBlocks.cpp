//===- GeneralBlocks.cpp - The general product in blocks ------------------===//
//
// Cuts a job into jobs for the tiles, and copies operands to panels for them.
// Between blocks of terms the output holds each element's running sum, so the
// terms stay in their order. If the output's old value is still needed, a third
// panel holds the sums.
//
// Sizes are in bytes and in terms, so that one function serves every CPU.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Kernels/GeneralJob.h"
#include "chainfold/Matmul/Kernels/PanelMemory.h"
#include "chainfold/Matmul/Kernels/Tile.h"
#include "chainfold/Support/Environment.h"

using namespace llvm;
using namespace chainfold;

/// Every CPU's tiles divide a band of so many bytes, and so many columns.
static constexpr int64_t BandBytes = 3 * LineBytes, GroupColumns = 24;
static constexpr int64_t HeapDepth = 256, HeldColumns = 8 * GroupColumns;
/// An operand whose rows are adjacent is copied only for this many columns, and
/// if it is larger than this.
static constexpr int64_t MinColumnsToCopy = 32, MaxInPlaceBytes = 64L * 1024;
/// A large operand that stays in place is read in as many streams as a
/// prefetcher can follow.
static constexpr int64_t InPlaceDepth = 32;

namespace {

/// The sizes of a block. Zero stands for all.
struct Blocking {
  int64_t Rows, Columns, Depth;
  /// One job of the tiles has so many columns.
  int64_t Group;
};

class Blocker {
public:
  Blocker(IRBuilderBase &Builder, Arithmetic Does, const GeneralParts &Parts,
          const KernelTarget &Target);

  void write();

private:
  Value *allocate(Value *MayGain) const;
  void chooseSizes(Value *OnHeap);
  void writeBlock(IndexRun Rows, IndexRun Columns, IndexRun Terms);
  void describeEnds(IndexRun Terms);
  void describeRight(IndexRun Columns, IndexRun Terms);
  void writePart(IndexRun Rows, IndexRun Columns, IndexRun Terms);
  Value *leftAt(Value *Row, Value *Term) const;
  void forEach(IndexRun All, Value *Step, function_ref<void(IndexRun)> Body);
  void branch(Value *Test, function_ref<void()> Then,
              function_ref<void()> Else = nullptr);
  Value *number(int64_t Value) const { return Builder.getInt64(Value); }
  Value *bytesOf(Value *Count) const {
    return Builder.CreateMul(Count, number(Bytes));
  }
  Value *isAtMost(Field Size, int64_t Most) const {
    return Builder.CreateICmpSLE(Given[Size], number(Most));
  }

  IRBuilderBase &Builder;
  Arithmetic Does;
  const GeneralParts &Parts;
  const KernelTarget &Target;
  Job Given, Part;
  int64_t Bytes, HeapRows;
  /// Whether each operand is copied, and whether the sums need a panel.
  Value *CopiesLeft, *CopiesRight, *Holds;
  /// As in Blocking.
  std::array<Value *, 4> Sizes = {};
  Value *LeftPanel = nullptr, *RightPanel = nullptr, *SumPanel = nullptr;
  /// The current block's first.
  Value *FirstColumn = nullptr;
  enum { BlockRows, BlockColumns, BlockDepth, GroupWidth };
};

} // namespace

Blocker::Blocker(IRBuilderBase &Builder, Arithmetic Does,
                 const GeneralParts &Parts, const KernelTarget &Target)
    : Builder(Builder), Does(Does), Parts(Parts), Target(Target),
      Given(Builder, Builder.GetInsertBlock()->getParent()->getArg(0),
            Does.Type),
      Part(Builder, Does.Type), Bytes(Does.Type.bytes()) {
  // The left panel takes three quarters of the cache.
  HeapRows = std::clamp<int64_t>(
                 cacheBytesOf(Target) * 3 / 4 / (BandBytes * HeapDepth), 1, 8) *
             BandBytes / Bytes;
  auto Scales = [&](Field Scale) {
    return Does.Regroups ? Builder.getFalse()
                         : differsFromOne(Builder, Given[Scale]);
  };
  CopiesLeft = Given.has(IsTransposed);
  CopiesLeft = Builder.CreateOr(CopiesLeft, Scales(Field::LeftScale));
  CopiesRight = Scales(Field::RightScale);
  Holds = Does.Regroups ? Builder.getFalse() : Given.has(HasAddend);
}

void Blocker::branch(Value *Test, function_ref<void()> Then,
                     function_ref<void()> Else) {
  Emitter(Builder, {}).branch(Test, Then, [&] {
    if (Else)
      Else();
  });
}

void Blocker::forEach(IndexRun All, Value *Step,
                      function_ref<void(IndexRun)> Body) {
  writeRanges(Builder, All.Count, Step, [&](Value *Start, Value *Count) {
    Body({createOffset(Builder, All.First, Start), Count});
  });
}

/// Takes the last choice that applies. Each is packed into one number.
void Blocker::chooseSizes(Value *OnHeap) {
  constexpr unsigned FieldBits = 12;
  Value *Chosen = nullptr;
  auto Choose = [&](Value *When, Blocking Then) {
    uint64_t Packed = 0;
    for (int64_t Size : {Then.Group, Then.Depth, Then.Columns, Then.Rows})
      Packed = Packed << FieldBits | ((Size - 1) & ((1 << FieldBits) - 1));
    Value *Own = Builder.getInt64(Packed);
    Chosen = Chosen ? Builder.CreateSelect(When, Own, Chosen) : Own;
  };
  auto Both = [&](Value *X, Value *Y) { return Builder.CreateAnd(X, Y); };
  int64_t Line = LineBytes / Bytes;
  // The lines of the stack, which the panels share.
  auto Lines = int64_t(Target.StackBytes) / LineBytes;
  auto OnStack = [&](int64_t Wide) {
    return Blocking{Wide * Line, 0, Lines / Wide, 0};
  };

  Choose(nullptr, {0, 0, InPlaceDepth, 0});
  Choose(CopiesLeft, OnStack(2));
  Value *IsShallow = isAtMost(Field::Depth, Lines / 3);
  Choose(Both(CopiesLeft, IsShallow), OnStack(3));
  Value *Overflows =
      Both(Holds, Builder.CreateNot(isAtMost(Field::Depth, Lines / 2)));
  Choose(Both(CopiesLeft,
              Builder.CreateOr(isAtMost(Field::Rows, Line), Overflows)),
         OnStack(1));
  Choose(Both(Holds, Builder.CreateNot(isAtMost(Field::Depth, Lines))),
         {Line, Lines / 2, Lines / 2, 0});
  Choose(CopiesRight, {0, 0, Lines, Line});
  Choose(Both(CopiesRight, Builder.CreateOr(CopiesLeft, Holds)),
         {Line, Lines / 3, Lines / 3, Line});
  Choose(OnHeap, {HeapRows, 0, HeapDepth, GroupColumns});
  Choose(Both(OnHeap, Holds), {HeapRows, HeldColumns, HeapDepth, GroupColumns});
  for (auto [Position, Size] : enumerate(Sizes))
    Size = createOffset(
        Builder,
        Builder.CreateAnd(Builder.CreateLShr(Chosen, Position * FieldBits),
                          (1 << FieldBits) - 1),
        1);
  Sizes[BlockDepth] =
      createMin(Builder, Sizes[BlockDepth], Given[Field::Depth]);
}

Value *Blocker::leftAt(Value *Row, Value *Term) const {
  Value *Swaps = Given.has(IsTransposed);
  Value *Adjacent = Builder.CreateSelect(Swaps, Term, Row);
  return Given.elementOf(Field::Left, Adjacent,
                         Builder.CreateSelect(Swaps, Row, Term));
}

/// Only the first block has the job's start, and only the last its ending.
/// Where terms may be regrouped, each block scales and adds its own.
void Blocker::describeEnds(IndexRun Terms) {
  Value *IsFirst = Builder.CreateIsNull(Terms.First);
  Value *Mode = Given[Field::Mode], *Beta = Given[Field::Beta];
  if (Does.Regroups) {
    Mode =
        Builder.CreateSelect(IsFirst, Mode, Builder.CreateOr(Mode, HasAddend));
    Beta = Builder.CreateSelect(IsFirst, Beta,
                                ConstantFP::get(Beta->getType(), 1));
  } else {
    Value *IsLast = Builder.CreateICmpEQ(
        Builder.CreateAdd(Terms.First, Terms.Count), Given[Field::Depth]);
    Mode =
        Builder.CreateSelect(IsFirst, Mode, Builder.CreateOr(Mode, HasStart));
    Mode =
        Builder.CreateSelect(IsLast, Mode, Builder.CreateAnd(Mode, HasStart));
  }
  Part.set(Field::Mode, Mode);
  Part.set(Field::Alpha, Given[Field::Alpha]);
  Part.set(Field::Beta, Beta);
  Part.set(Field::Depth, Terms.Count);
}

/// A copy keeps the operand's own layout.
void Blocker::describeRight(IndexRun Columns, IndexRun Terms) {
  Value *Along = Given[Field::RightDepth], *Across = Given[Field::RightColumn];
  Value *Corner = Builder.CreatePtrAdd(Given[Field::Right],
                                       Builder.CreateMul(Terms.First, Along));
  Corner =
      Builder.CreatePtrAdd(Corner, Builder.CreateMul(Columns.First, Across));
  Carried Place{Corner, Along, Across};
  writeBranch(Builder, CopiesRight, Place, [&](Carried &Copied) {
    Value *Runs = Builder.CreateICmpEQ(Along, number(Bytes));
    auto Either = [&](Value *IfRuns, Value *Else) {
      return Builder.CreateSelect(Runs, IfRuns, Else);
    };
    Value *Length = Either(Terms.Count, Columns.Count), *Step = bytesOf(Length);
    Value *Lines = Either(Columns.Count, Terms.Count);
    Value *Stride = Either(Across, Along);
    Builder.CreateCall(Parts.Copy, {Length, Lines, Corner, Stride, RightPanel,
                                    Step, Given[Field::RightScale]});
    Copied = {RightPanel, Either(number(Bytes), Step),
              Either(Step, number(Bytes))};
  });
  Part.set(Field::Right, Place[0]);
  Part.set(Field::RightDepth, Place[1]);
  Part.set(Field::RightColumn, Place[2]);
  Part.set(Field::Columns, Columns.Count);
}

void Blocker::writePart(IndexRun Rows, IndexRun Columns, IndexRun Terms) {
  using Place = std::array<Value *, 2>;
  auto Own = [&](Field Matrix) {
    return Place{Given.elementOf(Matrix, Rows.First, Columns.First),
                 Given[columnsOf(Matrix)]};
  };
  auto Either = [&](Value *Test, Place Then, Place Else) {
    return Place{Builder.CreateSelect(Test, Then[0], Else[0]),
                 Builder.CreateSelect(Test, Then[1], Else[1])};
  };
  auto Set = [&](Field Matrix, Place To) {
    Part.set(Matrix, To[0]);
    Part.set(columnsOf(Matrix), To[1]);
  };
  Place Left{Given.elementOf(Field::Left, Rows.First, Terms.First),
             Given[Field::LeftStride]};
  Set(Field::Left,
      Either(CopiesLeft, {LeftPanel, bytesOf(Sizes[BlockRows])}, Left));
  Value *IsFirst = Builder.CreateIsNull(Terms.First);
  Place Out = Own(Field::Out), Addend = Own(Field::Addend);
  if (Does.Regroups) {
    Addend = Either(IsFirst, Addend, Out);
  } else {
    Value *Stride = bytesOf(Sizes[BlockRows]);
    Value *Before = Builder.CreateSub(Columns.First, FirstColumn);
    Value *Held =
        Builder.CreatePtrAdd(SumPanel, Builder.CreateMul(Before, Stride));
    Place Sums = Either(Holds, {Held, Stride}, Out);
    Set(Field::Start, Either(IsFirst, Own(Field::Start), Sums));
    Out = Either(Part.has(HasAddend), Out, Sums);
  }
  Set(Field::Addend, Addend);
  Set(Field::Out, Out);
  Part.set(Field::Rows, Rows.Count);
  Builder.CreateCall(Parts.Tiles, Part.Record);
}

void Blocker::writeBlock(IndexRun Rows, IndexRun Columns, IndexRun Terms) {
  FirstColumn = Columns.First;
  branch(CopiesLeft, [&] {
    Value *Copier = Given[Field::LeftCopier];
    Builder.CreateCall(Parts.Copy->getFunctionType(), Copier,
                       {Rows.Count, Terms.Count,
                        leftAt(Rows.First, Terms.First),
                        Given[Field::LeftStride], LeftPanel,
                        bytesOf(Sizes[BlockRows]), Given[Field::LeftScale]});
  });
  describeEnds(Terms);
  forEach(Columns, Sizes[GroupWidth], [&](IndexRun Group) {
    describeRight(Group, Terms);
    writePart(Rows, Group, Terms);
  });
}

/// No more than the job needs: the C library hands large blocks back to the
/// system, and the next job would wait for their pages.
Value *Blocker::allocate(Value *MayGain) const {
  if (!Target.MayAllocate)
    return ConstantPointerNull::get(Builder.getPtrTy());
  Value *Depth = Given[Field::Depth], *Columns = Given[Field::Columns];
  Value *Work =
      Builder.CreateMul(Builder.CreateMul(Given[Field::Rows], Depth), Columns);
  Value *Terms = createMin(Builder, Depth, number(HeapDepth));
  Value *Room =
      Builder.CreateMul(Terms, number(Bytes * (HeapRows + GroupColumns)));
  Value *Sums = Builder.CreateSelect(
      Builder.CreateAnd(Holds, Builder.CreateICmpNE(Terms, Depth)),
      number(Bytes * HeapRows * HeldColumns), number(0));
  return allocatePanel(
      Builder,
      Builder.CreateAnd(
          MayGain,
          Builder.CreateICmpUGE(Work, number(Environment::MinWorkForHeap))),
      Builder.CreateAdd(Room, Sums));
}

void Blocker::write() {
  Value *Rows = Given[Field::Rows];
  Value *Fits =
      Builder.CreateICmpSLE(Builder.CreateMul(Rows, Given[Field::Depth]),
                            number(MaxInPlaceBytes / Bytes));
  Value *Copies = Builder.CreateOr(CopiesLeft, CopiesRight);
  Value *IsCheap =
      Builder.CreateOr(Fits, isAtMost(Field::Columns, MinColumnsToCopy - 1));
  Value *Heap = allocate(Builder.CreateOr(Copies, Builder.CreateNot(IsCheap)));
  Value *OnHeap = Builder.CreateIsNotNull(Heap);
  // Without a copy, an operand that fits the cache needs no blocks.
  Value *IsWhole = Builder.CreateNot(Builder.CreateOr(Copies, OnHeap));
  IsWhole = Builder.CreateAnd(IsWhole, Builder.CreateOr(Fits, Holds));
  branch(
      IsWhole, [&] { Builder.CreateCall(Parts.Tiles, Given.Record); },
      [&] {
        chooseSizes(OnHeap);
        CopiesLeft = Builder.CreateOr(OnHeap, CopiesLeft);
        LeftPanel =
            Builder.CreateSelect(OnHeap, alignToLine(Builder, Heap),
                                 createStackPanel(Builder, Target.StackBytes));
        auto After = [&](Value *Panel, Value *IsUsed, Value *Lines) {
          Value *Size = Builder.CreateMul(Lines, bytesOf(Sizes[BlockDepth]));
          return Builder.CreatePtrAdd(
              Panel, Builder.CreateSelect(IsUsed, Size, number(0)));
        };
        RightPanel = After(LeftPanel, CopiesLeft, Sizes[BlockRows]);
        SumPanel = After(RightPanel, CopiesRight, Sizes[GroupWidth]);
        auto All = [&](Field Size) { return IndexRun{number(0), Given[Size]}; };
        forEach(All(Field::Rows), Sizes[BlockRows], [&](IndexRun Some) {
          forEach(All(Field::Columns), Sizes[BlockColumns], [&](IndexRun Few) {
            forEach(All(Field::Depth), Sizes[BlockDepth],
                    [&](IndexRun Terms) { writeBlock(Some, Few, Terms); });
          });
        });
      });
  releasePanel(Builder, Heap);
}

void chainfold::writeBlocked(IRBuilderBase &Builder, Arithmetic Does,
                             const GeneralParts &Parts,
                             const KernelTarget &Target) {
  Blocker(Builder, Does, Parts, Target).write();
}
