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
/// An operand whose rows are adjacent is copied only for this many columns.
static constexpr int64_t MinColumnsToCopy = 32;
/// A few columns do too little work to hide the misses of a strided walk. A
/// large operand is then read in as many streams as a prefetcher can follow.
static constexpr int64_t FewColumns = 4, StreamedDepth = 8, InPlaceDepth = 64;
/// Dot products beat tiles for so few rows or columns, and this many terms.
static constexpr int64_t MaxDotSide = 3, MinDotDepth = 16;

namespace {

/// The sizes of a block. Zero stands for all.
struct Blocking {
  int64_t Rows, Columns, Depth;
  /// One job of the tiles has so many rows and columns.
  int64_t Band, Group;
};

class Blocker {
public:
  Blocker(IRBuilderBase &Builder, Arithmetic Does, const GeneralParts &Parts,
          const KernelTarget &Target);

  void write();

private:
  void writeBlocks();
  void chooseSizes(Value *OnHeap);
  void writeBlock(Interval Rows, Interval Columns, Interval Terms);
  void describeEnds(Interval Terms);
  void describeRight(Interval Columns, Interval Terms);
  void writeBand(Interval Rows, Interval Columns, Interval Terms);
  Value *leftAt(Value *Row, Value *Term) const;
  Value *leftPanelAt(Value *Row) const;
  void forEach(Interval All, Value *Step, function_ref<void(Interval)> Body);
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
  int64_t Bytes, CacheBytes, HeapRows;
  /// Whether each operand is copied, and whether the sums need a panel.
  Value *CopiesLeft, *CopiesRight, *Holds;
  /// As in Blocking.
  std::array<Value *, 5> Sizes = {};
  Value *LeftPanel = nullptr, *RightPanel = nullptr, *SumPanel = nullptr;
  /// The current block's corner.
  Value *FirstRow = nullptr, *FirstColumn = nullptr;
  enum { BlockRows, BlockColumns, BlockDepth, BandRows, GroupWidth };
};

} // namespace

Blocker::Blocker(IRBuilderBase &Builder, Arithmetic Does,
                 const GeneralParts &Parts, const KernelTarget &Target)
    : Builder(Builder), Does(Does), Parts(Parts), Target(Target),
      Given(Builder, Builder.GetInsertBlock()->getParent()->getArg(0),
            Does.Type),
      Part(Builder, Does.Type), Bytes(Does.Type.bytes()),
      CacheBytes(cacheBytesOf(Target)) {
  // The left panel takes three quarters of the cache.
  HeapRows =
      std::clamp<int64_t>(CacheBytes * 3 / 4 / (BandBytes * HeapDepth), 1, 8) *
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

void Blocker::forEach(Interval All, Value *Step,
                      function_ref<void(Interval)> Body) {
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
    for (int64_t Size :
         {Then.Group, Then.Band, Then.Depth, Then.Columns, Then.Rows})
      Packed = Packed << FieldBits | ((Size - 1) & ((1 << FieldBits) - 1));
    Value *Own = Builder.getInt64(Packed);
    Chosen = Chosen ? Builder.CreateSelect(When, Own, Chosen) : Own;
  };
  auto Both = [&](Value *X, Value *Y) { return Builder.CreateAnd(X, Y); };
  int64_t Line = LineBytes / Bytes, Band = BandBytes / Bytes;
  // The lines of the stack, which the panels share.
  auto Lines = int64_t(Target.StackBytes) / LineBytes;
  auto OnStack = [&](int64_t Wide) {
    return Blocking{Wide * Line, 0, Lines / Wide, Wide * Line, 0};
  };

  Choose(nullptr, {0, 0, InPlaceDepth, 0, 0});
  Choose(isAtMost(Field::Columns, FewColumns), {0, 0, StreamedDepth, 0, 0});
  Choose(CopiesLeft, OnStack(2));
  Value *IsShallow = isAtMost(Field::Depth, Lines / 3);
  Choose(Both(CopiesLeft, IsShallow), OnStack(3));
  Value *Overflows =
      Both(Holds, Builder.CreateNot(isAtMost(Field::Depth, Lines / 2)));
  Choose(Both(CopiesLeft,
              Builder.CreateOr(isAtMost(Field::Rows, Line), Overflows)),
         OnStack(1));
  Choose(Both(Holds, Builder.CreateNot(isAtMost(Field::Depth, Lines))),
         {Line, Lines / 2, Lines / 2, Line, 0});
  Choose(CopiesRight, {0, 0, Lines, 0, Line});
  Choose(Both(CopiesRight, Builder.CreateOr(CopiesLeft, Holds)),
         {Line, Lines / 3, Lines / 3, Line, Line});
  Choose(OnHeap, {HeapRows, 0, HeapDepth, Band, GroupColumns});
  Choose(Both(OnHeap, Holds),
         {HeapRows, HeldColumns, HeapDepth, Band, GroupColumns});
  for (auto [Position, Size] : enumerate(Sizes))
    Size = createOffset(
        Builder,
        Builder.CreateAnd(Builder.CreateLShr(Chosen, Position * FieldBits),
                          (1 << FieldBits) - 1),
        1);
}

Value *Blocker::leftAt(Value *Row, Value *Term) const {
  Value *Swaps = Given.has(IsTransposed);
  Value *Adjacent = Builder.CreateSelect(Swaps, Term, Row);
  return Given.elementOf(Field::Left, Adjacent,
                         Builder.CreateSelect(Swaps, Row, Term));
}

/// Each band of the panel has all its terms together.
Value *Blocker::leftPanelAt(Value *Row) const {
  return Builder.CreatePtrAdd(
      LeftPanel, Builder.CreateMul(Builder.CreateSub(Row, FirstRow),
                                   bytesOf(Sizes[BlockDepth])));
}

/// Only the first block has the job's start, and only the last its ending.
/// Where terms may be regrouped, each block scales and adds its own.
void Blocker::describeEnds(Interval Terms) {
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
void Blocker::describeRight(Interval Columns, Interval Terms) {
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

void Blocker::writeBand(Interval Rows, Interval Columns, Interval Terms) {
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
      Either(CopiesLeft, {leftPanelAt(Rows.First), bytesOf(Sizes[BandRows])},
             Left));
  Value *IsFirst = Builder.CreateIsNull(Terms.First);
  Place Out = Own(Field::Out), Addend = Own(Field::Addend);
  if (Does.Regroups) {
    Addend = Either(IsFirst, Addend, Out);
  } else {
    Value *Stride = bytesOf(Sizes[BlockRows]);
    Value *Above = bytesOf(Builder.CreateSub(Rows.First, FirstRow));
    Value *Before = Builder.CreateSub(Columns.First, FirstColumn);
    Value *Held = Builder.CreatePtrAdd(
        SumPanel, Builder.CreateAdd(Above, Builder.CreateMul(Before, Stride)));
    Place Sums = Either(Holds, {Held, Stride}, Out);
    Set(Field::Start, Either(IsFirst, Own(Field::Start), Sums));
    Out = Either(Part.has(HasAddend), Out, Sums);
  }
  Set(Field::Addend, Addend);
  Set(Field::Out, Out);
  Part.set(Field::Rows, Rows.Count);
  Builder.CreateCall(Parts.Tiles, Part.Record);
}

void Blocker::writeBlock(Interval Rows, Interval Columns, Interval Terms) {
  FirstRow = Rows.First;
  FirstColumn = Columns.First;
  branch(CopiesLeft, [&] {
    forEach(Rows, Sizes[BandRows], [&](Interval Band) {
      Value *Copier = Given[Field::LeftCopier];
      Builder.CreateCall(Parts.Copy->getFunctionType(), Copier,
                         {Band.Count, Terms.Count,
                          leftAt(Band.First, Terms.First),
                          Given[Field::LeftStride], leftPanelAt(Band.First),
                          bytesOf(Sizes[BandRows]), Given[Field::LeftScale]});
    });
  });
  describeEnds(Terms);
  forEach(Columns, Sizes[GroupWidth], [&](Interval Group) {
    describeRight(Group, Terms);
    forEach(Rows, Sizes[BandRows],
            [&](Interval Band) { writeBand(Band, Group, Terms); });
  });
}

void Blocker::writeBlocks() {
  Value *Rows = Given[Field::Rows], *Columns = Given[Field::Columns];
  Value *Elements = Builder.CreateMul(Rows, Given[Field::Depth]);
  Value *Copies = Builder.CreateOr(CopiesLeft, CopiesRight);
  Value *Wanted = Builder.getFalse();
  if (Target.MayAllocate) {
    Wanted = Builder.CreateICmpUGE(Builder.CreateMul(Elements, Columns),
                                   number(Environment::MinWorkForHeap));
    Wanted = Builder.CreateAnd(
        Wanted,
        Builder.CreateOr(
            Copies, Builder.CreateICmpSGE(Columns, number(MinColumnsToCopy))));
  }
  int64_t Room = Bytes * (HeapDepth * (HeapRows + GroupColumns) +
                          (Does.Regroups ? 0 : HeapRows * HeldColumns));
  Value *Heap = allocatePanel(Builder, Wanted, number(Room));
  Value *OnHeap = Builder.CreateIsNotNull(Heap);
  // Without a copy, an operand that fits the cache needs no blocks.
  Value *Fits = Builder.CreateOr(
      Holds, Builder.CreateICmpSLE(Elements, number(CacheBytes / 2 / Bytes)));
  Value *IsWhole = Builder.CreateAnd(
      Fits, Builder.CreateNot(Builder.CreateOr(Copies, OnHeap)));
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
        auto All = [&](Field Size) { return Interval{number(0), Given[Size]}; };
        forEach(All(Field::Rows), Sizes[BlockRows], [&](Interval Some) {
          forEach(All(Field::Columns), Sizes[BlockColumns], [&](Interval Few) {
            forEach(All(Field::Depth), Sizes[BlockDepth],
                    [&](Interval Terms) { writeBlock(Some, Few, Terms); });
          });
        });
      });
  releasePanel(Builder, Heap);
}

Value *chainfold::areDotsFaster(IRBuilderBase &Builder, const Job &Given,
                                ElementType Element, Value *Transposes) {
  auto Compare = [&](Field Which, CmpInst::Predicate Test, int64_t With) {
    return Builder.CreateICmp(Test, Given[Which], Builder.getInt64(With));
  };
  int64_t Bytes = Element.bytes();
  return Builder.CreateAnd(
      {Compare(Field::Depth, CmpInst::ICMP_SGE, MinDotDepth),
       Compare(Field::RightDepth, CmpInst::ICMP_EQ, Bytes),
       Builder.CreateOr(Compare(Field::LeftStride, CmpInst::ICMP_EQ, Bytes),
                        Transposes),
       Builder.CreateOr(
           {Compare(Field::Rows, CmpInst::ICMP_SLE, LineBytes / 2 / Bytes),
            Compare(Field::Columns, CmpInst::ICMP_SLE, MaxDotSide)})});
}

void Blocker::write() {
  branch(
      Parts.Dots ? areDotsFaster(Builder, Given, Does.Type, CopiesLeft)
                 : Builder.getFalse(),
      [&] { Builder.CreateCall(Parts.Dots, Given.Record); },
      [&] { writeBlocks(); });
}

/// The rows of a panel that has whole cache lines.
static Value *padRows(IRBuilderBase &Builder, Value *Rows, int64_t Bytes) {
  return Builder.CreateAnd(createOffset(Builder, Rows, LineBytes / Bytes - 1),
                           -(LineBytes / Bytes));
}

Value *chainfold::fitsOnePanel(IRBuilderBase &Builder, const Job &Given,
                               ElementType Element) {
  Value *Rows = padRows(Builder, Given[Field::Rows], Element.bytes());
  return Builder.CreateICmpULE(
      Builder.CreateMul(Rows, Given[Field::Depth]),
      Builder.getInt64(Environment::MaxKernelBytes / Element.bytes()));
}

void chainfold::writeOnePanel(IRBuilderBase &Builder, ElementType Element,
                              const GeneralParts &Parts) {
  Job Given(Builder, Builder.GetInsertBlock()->getParent()->getArg(0), Element);
  Value *Panel = createStackPanel(Builder, Environment::MaxKernelBytes);
  Value *Rows = Given[Field::Rows];
  Value *Stride = Builder.CreateMul(padRows(Builder, Rows, Element.bytes()),
                                    Builder.getInt64(Element.bytes()));
  SmallVector<Value *, 7> Arguments{Rows,
                                    Given[Field::Depth],
                                    Given[Field::Left],
                                    Given[Field::LeftStride],
                                    Panel,
                                    Stride,
                                    Given[Field::LeftScale]};
  Given.set(Field::Left, Panel);
  Given.set(Field::LeftStride, Stride);
  Builder.CreateCall(Parts.Copy, Arguments);
  Builder.CreateCall(Parts.Tiles, Given.Record);
}

void chainfold::writeBlocked(IRBuilderBase &Builder, Arithmetic Does,
                             const GeneralParts &Parts,
                             const KernelTarget &Target) {
  Blocker(Builder, Does, Parts, Target).write();
}
