//===- StepWriter.cpp - Write a planned step ------------------------------===//

#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "chainfold/Matmul/Kernels/Loops.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// A tile with no more multiply-adds than this has no loop over its depth.
static constexpr unsigned MaxUnrolledTerms = 96;
/// A loop over the depth has about this many in its body.
static constexpr unsigned MinLoopTerms = 32;

namespace {

/// The part of a step's result that is in registers at one time.
struct Tile {
  Value *Row, *Column;
  unsigned Rows, Columns;
  /// The rows of the last vector that exist, if that varies at run time.
  Value *Mask;
};

class StepWriter {
public:
  StepWriter(const KernelContext &Context, const KernelRules &Rules,
             const KernelExpression &Terms, const KernelStep &Step)
      : Context(Context), Builder(Context.Builder), Rules(Rules), Terms(Terms),
        Step(Step), Vector(Step.Tiles.Vector) {}

  /// Returns where the step has put its value.
  Storage write(std::optional<RowRange> Only = std::nullopt);

private:
  Storage provide(const StepInput &Input);
  Storage createOutput() const;
  SmallVector<unsigned> listRowBlocks() const;
  void writeTile(const Tile &At, const Storage &Output);

  bool startsFromAddend() const;
  Pieces layOutVectors(const Tile &At, unsigned Depth) const;
  Pieces startSums(const Tile &At) const;
  unsigned countUnrolled(const Tile &At, uint64_t Steps, unsigned Sums,
                         unsigned Copies) const;
  Pieces multiply(const Tile &At);
  void addTerms(const Tile &At, Value *Start, unsigned Depth, Value *Mask,
                MutableArrayRef<Value *> Sums);
  Pieces addLanes(Pieces Sums) const;

  Pieces evaluate(OrientedNode Value, const Tile &At,
                  const Pieces &Shape) const;
  Value *applyFactor(OrientedNode Unary, Value *Elements) const;
  Value *applyFactors(OrientedNode Operand, Value *Elements) const;
  Value *maskBelow(Value *Count, unsigned Lanes) const;
  Value *padWith(const Piece &Part, Constant *Zero) const;

  bool isInteger() const { return Context.Element->isIntegerTy(); }
  /// -0.0 + x is x for every x, and +0.0 + x is not.
  Constant *neutralZero() const {
    return ConstantExpr::getBinOpIdentity(
        isInteger() ? Instruction::Add : Instruction::FAdd, Context.Element,
        /*AllowRHSConstant=*/false, Rules.Flags.noSignedZeros());
  }
  Value *splatLike(Value *Scalar, Value *Like) const {
    return Builder.CreateVectorSplat(
        cast<VectorType>(Like->getType())->getElementCount(), Scalar);
  }
  Value *add(Value *X, Value *Y) const {
    return isInteger() ? Builder.CreateAdd(X, Y) : Builder.CreateFAdd(X, Y);
  }
  Value *subtract(Value *X, Value *Y) const {
    return isInteger() ? Builder.CreateSub(X, Y) : Builder.CreateFSub(X, Y);
  }
  Value *times(Value *X, Value *Y) const {
    return isInteger() ? Builder.CreateMul(X, Y) : Builder.CreateFMul(X, Y);
  }
  Value *negate(Value *X) const {
    return isInteger() ? Builder.CreateNeg(X) : Builder.CreateFNeg(X);
  }
  Value *multiplyAdd(Value *X, Value *Y, Value *Sum, bool Fuses) const {
    if (isInteger() || !(Fuses || Rules.Flags.allowContract()))
      return add(Sum, times(X, Y));
    return Builder.CreateIntrinsic(Intrinsic::fmuladd, X->getType(),
                                   {X, Y, Sum});
  }

  const KernelContext &Context;
  IRBuilderBase &Builder;
  const KernelRules &Rules;
  const KernelExpression &Terms;
  const KernelStep &Step;
  Patch Vector;
  std::optional<Storage> Left, Right;
  SmallVector<Storage, 2> Parts;
};

} // namespace

/// Appends ever smaller blocks for what \p Size leaves over, down to one unit.
/// Tiles of \p Breadth 1 are little code, so they come in more sizes.
static void appendRemainders(SmallVectorImpl<unsigned> &Sizes, unsigned Size,
                             unsigned Unit, unsigned Breadth) {
  while (Size > 1) {
    Size = std::max(bit_floor(Size / (Breadth == 1 || Size <= 4 ? 2 : 3)), 1U);
    Sizes.push_back(Size * Unit);
  }
}

SmallVector<unsigned> StepWriter::listRowBlocks() const {
  SmallVector<unsigned> Sizes{Step.Tiles.rows()};
  if (Step.MasksRows) {
    while (Sizes.back() > Vector.Rows)
      Sizes.push_back(Sizes.back() - Vector.Rows);
    return Sizes;
  }
  appendRemainders(Sizes, Step.Tiles.Vectors, Vector.Rows, Step.Tiles.Columns);
  appendRemainders(Sizes, Vector.Rows, 1, Step.Tiles.Columns);
  return Sizes;
}

Value *StepWriter::maskBelow(Value *Count, unsigned Lanes) const {
  Type *LaneTy = Builder.getIntNTy(Context.Element->getScalarSizeInBits());
  Count = Builder.CreateBinaryIntrinsic(Intrinsic::smin, Count,
                                        Builder.getInt64(Lanes));
  return Builder.CreateICmpSLT(
      Builder.CreateStepVector(FixedVectorType::get(LaneTy, Lanes)),
      Builder.CreateVectorSplat(Lanes, Builder.CreateTrunc(Count, LaneTy)));
}

/// Applies \p Unary, which is a scale or a negation.
Value *StepWriter::applyFactor(OrientedNode Unary, Value *Elements) const {
  if (Terms.kind(Unary) == NodeKind::Negate)
    return negate(Elements);
  KernelScalar Scalar = Terms.scalar(Unary);
  Value *Factor = splatLike(Scalar.Factor, Elements);
  return Scalar.Divides ? Builder.CreateFDiv(Elements, Factor)
                        : times(Factor, Elements);
}

/// Applies the scales and negations between \p Operand and its leaf.
Value *StepWriter::applyFactors(OrientedNode Operand, Value *Elements) const {
  if (Terms.kind(Operand) == NodeKind::Leaf)
    return Elements;
  return applyFactor(Operand, applyFactors(Terms.left(Operand), Elements));
}

/// Computes the cells of \p Shape, whose vectors hold the step's product.
Pieces StepWriter::evaluate(OrientedNode Value, const Tile &At,
                            const Pieces &Shape) const {
  if (Step.Product == Value)
    return Shape;
  for (auto [Input, Memory] : zip(Step.Parts, Parts))
    if (Input.Value == Value) {
      Pieces Loaded = Shape;
      Memory.at(At.Row, At.Column).load(Loaded);
      return Loaded;
    }

  NodeKind Kind = Terms.kind(Value);
  OrientedNode First = Terms.left(Value);
  if (Kind == NodeKind::Scale || Kind == NodeKind::Negate) {
    Pieces Result = evaluate(First, At, Shape);
    for (Piece &Part : Result)
      Part.Vector = applyFactor(Value, Part.Vector);
    return Result;
  }

  auto IsFused = [&](OrientedNode T) {
    return Kind == NodeKind::Sum && Terms.kind(T) == NodeKind::Scale &&
           Terms.scalar(T).IsFused;
  };
  OrientedNode Second = Terms.right(Value);
  if (IsFused(Second) && !IsFused(First))
    std::swap(First, Second);
  bool Fuses = IsFused(First);
  Pieces Result = evaluate(Fuses ? Terms.left(First) : First, At, Shape);
  Pieces Others = evaluate(Second, At, Shape);
  for (auto [Part, Other] : zip(Result, Others))
    if (Fuses)
      Part.Vector =
          multiplyAdd(splatLike(Terms.scalar(First).Factor, Part.Vector),
                      Part.Vector, Other.Vector, /*Fuses=*/true);
    else
      Part.Vector = Kind == NodeKind::Sum ? add(Part.Vector, Other.Vector)
                                          : subtract(Part.Vector, Other.Vector);
  return Result;
}

/// Where sums may be regrouped, the addend can wait until the end.
bool StepWriter::startsFromAddend() const {
  return Rules.Start == SumStart::Addend && !Context.Unit.Regroups &&
         !Step.Temporary &&
         (Terms.kind(Step.Value) == NodeKind::Sum ||
          Terms.kind(Step.Value) == NodeKind::Difference) &&
         Step.Product == Terms.right(Step.Value);
}

/// The vectors that hold the tile's rows of \p Depth columns of the left
/// operand. All have one width, so that they can share each broadcast.
Pieces StepWriter::layOutVectors(const Tile &At, unsigned Depth) const {
  Pieces Vectors;
  unsigned Rows =
      Vector.Columns == 1 ? fitLanes(At.Rows, Vector.Rows) : Vector.Rows;
  // Without mask registers, an odd remainder takes several accesses. A last
  // vector that overlaps its neighbour computes some elements twice instead.
  bool Overlaps = !Context.Unit.HasMaskRegisters && Vector.Columns == 1 &&
                  At.Rows > Rows && !isPowerOf2_32(At.Rows % Rows) &&
                  !Step.Left.Producer && !Step.Temporary &&
                  isOne(Terms.output(Step.Value).RowStride);
  for (unsigned First = 0; First < At.Rows; First += Rows) {
    if (Overlaps)
      First = std::min(First, At.Rows - Rows);
    Piece &Part = Vectors.emplace_back();
    for (unsigned Row = First; Row < First + Rows; ++Row)
      for (unsigned Column = 0; Column < Vector.Columns; ++Column)
        Part.Cells.push_back(Row < At.Rows && Column < Depth
                                 ? Cell{int(Row), int(Column)}
                                 : Cell());
  }
  Vectors.back().Mask = At.Mask;
  return Vectors;
}

/// The accumulators, column by column. Lanes that will be added up have the
/// same cell.
Pieces StepWriter::startSums(const Tile &At) const {
  Pieces Sums;
  for (unsigned Column = 0; Column < At.Columns; ++Column)
    for (Piece &Part : layOutVectors(At, Vector.Columns)) {
      for (Cell &Lane : Part.Cells)
        if (Lane.exists())
          Lane.Column = int(Column);
      Part.Vector = Builder.CreateVectorSplat(
          Part.Cells.size(), Rules.Start == SumStart::Zero
                                 ? Constant::getNullValue(Context.Element)
                                 : neutralZero());
      Sums.push_back(Part);
    }
  return startsFromAddend() ? evaluate(Terms.left(Step.Value), At, Sums) : Sums;
}

/// Puts \p Zero in the lanes of \p Part that hold no element.
Value *StepWriter::padWith(const Piece &Part, Constant *Zero) const {
  if (Zero->isNullValue() &&
      match(Part.Vector, m_Intrinsic<Intrinsic::masked_load>()))
    return Part.Vector;
  return Builder.CreateSelect(Part.createMask(Builder), Part.Vector,
                              splatLike(Zero, Part.Vector));
}

/// Adds one vector's depth of terms from \p Start on, or only \p Depth of them,
/// or only those in \p Mask. Each missing term is -0.0 * +0.0.
void StepWriter::addTerms(const Tile &At, Value *Start, unsigned Depth,
                          Value *Mask, MutableArrayRef<Value *> Sums) {
  bool IsPartial = Mask || Depth < Vector.Columns;
  Pieces Vectors = layOutVectors(At, Depth);
  for (Piece &Part : Vectors)
    Part.Mask = Mask ? Mask : Part.Mask;
  Left->at(At.Row, Start).load(Vectors);
  for (Piece &Part : Vectors) {
    if (!Step.Left.Producer)
      Part.Vector = applyFactors(Step.Left.Value, Part.Vector);
    if (startsFromAddend() && Terms.kind(Step.Value) == NodeKind::Difference)
      Part.Vector = negate(Part.Vector);
    if (IsPartial)
      Part.Vector = padWith(Part, neutralZero());
  }

  SmallVector<int, 16> Repeat;
  for (unsigned Lane = 0; Lane < Vectors.front().Cells.size(); ++Lane)
    Repeat.push_back(int(Lane % Vector.Columns));
  Storage Corner = Right->at(Start, At.Column);
  Value **Sum = Sums.begin();
  for (unsigned Column = 0; Column < At.Columns; ++Column) {
    Piece Factors{{}, nullptr, Mask};
    for (unsigned Row = 0; Row < Depth; ++Row)
      Factors.Cells.push_back({int(Row), int(Column)});
    Factors.Cells.resize(Vector.Columns);
    Corner.load(Factors);
    if (!Step.Right.Producer)
      Factors.Vector = applyFactors(Step.Right.Value, Factors.Vector);
    if (IsPartial)
      Factors.Vector =
          padWith(Factors, Constant::getNullValue(Context.Element));
    Value *Repeated = Builder.CreateShuffleVector(Factors.Vector, Repeat);
    for (const Piece &Part : Vectors) {
      *Sum = multiplyAdd(Part.Vector, Repeated, *Sum, Rules.UsesMulAdd);
      ++Sum;
    }
  }
}

/// In each \p Segment of two vectors of \p Lanes: the even groups of \p Group
/// lanes of the first, then those of the second.
static SmallVector<int, 16> pickEvenGroups(unsigned Lanes, unsigned Segment,
                                           unsigned Group) {
  SmallVector<int, 16> Picks;
  for (unsigned Start = 0; Start < Lanes; Start += Segment)
    for (unsigned First : {Start, Start + Lanes})
      for (unsigned Lane = 0; Lane < Segment; ++Lane)
        if (!(Lane & Group))
          Picks.push_back(int(First + Lane));
  return Picks;
}

/// Adds up the lanes that have one cell. Each round makes one vector of two, so
/// that no lane is idle. Shuffles are cheapest within 128 bits, or of 128 bits.
Pieces StepWriter::addLanes(Pieces Sums) const {
  unsigned Lanes = Sums.front().Cells.size();
  unsigned Near = std::min(Lanes, 128 / Context.Element->getScalarSizeInBits());
  for (unsigned Added = 1; Added < Vector.Columns; Added *= 2) {
    unsigned Group = Added < Near ? 1 : Near;
    SmallVector<int, 16> Even =
        pickEvenGroups(Lanes, Added < Near ? Near : Lanes, Group);
    SmallVector<int, 16> Odd =
        map_to_vector<16>(Even, [&](int Lane) { return Lane + int(Group); });
    if (Sums.size() % 2)
      Sums.push_back({SmallVector<Cell, 16>(Lanes),
                      PoisonValue::get(Sums.front().Vector->getType())});
    Pieces Halved;
    for (size_t Index = 0; Index < Sums.size(); Index += 2) {
      const Piece &First = Sums[Index], &Second = Sums[Index + 1];
      Piece &Sum = Halved.emplace_back();
      for (unsigned Lane : Even)
        Sum.Cells.push_back(
            (Lane < Lanes ? First : Second).Cells[Lane % Lanes]);
      Value *Evens =
          Builder.CreateShuffleVector(First.Vector, Second.Vector, Even);
      Sum.Vector = add(
          Evens, Builder.CreateShuffleVector(First.Vector, Second.Vector, Odd));
    }
    Sums = std::move(Halved);
  }
  return Sums;
}

/// How many of \p Steps to write out, for \p Copies of \p Sums accumulators.
unsigned StepWriter::countUnrolled(const Tile &At, uint64_t Steps,
                                   unsigned Sums, unsigned Copies) const {
  uint64_t Unrolled = Steps <= MaxUnrolledTerms / Sums
                          ? Steps
                          : alignTo(divideCeil(MinLoopTerms, Sums), Copies);
  // The scheduler loads ahead in a longer body, which spills a large tile.
  if (Unrolled < Steps && 2 * Sums > MinLoopTerms)
    return Copies;
  // Without a loop here, LICM would copy a temporary to spill slots.
  bool HoistsLeft = Step.Left.Producer && !isa<Constant>(At.Column) &&
                    Steps * Sums / At.Columns > Context.Unit.Registers;
  bool PromotesRight = Step.Right.Producer && isa<Constant>(At.Column) &&
                       Steps * At.Columns > MaxPromotedBroadcasts;
  if ((HoistsLeft || PromotesRight) && Steps >= 2 * uint64_t(Copies))
    return std::min(Unrolled, alignDown(Steps / 2, Copies));
  return Unrolled;
}

/// Returns the accumulators after the last term.
Pieces StepWriter::multiply(const Tile &At) {
  Pieces Result = startSums(At);
  Value *Depth = Terms.depth(*Step.Product);
  std::optional<uint64_t> FixedDepth = getConstantSize(Depth);
  uint64_t Steps = divideCeil(FixedDepth.value_or(32), Vector.Columns);
  unsigned Count = Result.size();
  unsigned Copies = countPartialSums(Context.Unit, Count, Steps);
  Carried Sums;
  for (unsigned Copy = 0; Copy < Copies; ++Copy)
    for (const Piece &Part : Result)
      Sums.push_back(Part.Vector);

  unsigned Unroll =
      FixedDepth ? countUnrolled(At, Steps, Count, Copies) : Copies;
  SmallVector<unsigned, 2> Sizes{Unroll * Vector.Columns};
  if (Unroll > 1)
    Sizes.push_back(Vector.Columns);
  Value *Rest = writeBlocks(
      Builder, Depth, Sizes, 0, Sums,
      [&](Value *Start, unsigned Size, Carried &State) {
        for (unsigned Done = 0; Done < Size; Done += Vector.Columns)
          addTerms(At, Builder.CreateNSWAdd(Start, Builder.getInt64(Done)),
                   std::min(Vector.Columns, Size - Done), nullptr,
                   MutableArrayRef(State).slice(
                       Done / Vector.Columns % Copies * Count, Count));
      });

  for (; Sums.size() > Count; Sums.truncate(Sums.size() / 2))
    for (size_t Index = 0, Half = Sums.size() / 2; Index < Half; ++Index)
      Sums[Index] = add(Sums[Index], Sums[Index + Half]);
  if (!FixedDepth && Vector.Columns > 1)
    writeBranch(
        Builder, Builder.CreateICmpSLT(Rest, Depth), Sums, [&](Carried &State) {
          Value *Mask =
              maskBelow(Builder.CreateNSWSub(Depth, Rest), Vector.Columns);
          addTerms(At, Rest, Vector.Columns, Mask, State);
        });
  for (auto [Part, Sum] : zip(Result, Sums))
    Part.Vector = Sum;
  return Result;
}

/// Reads all that the tile needs before it writes, so the output may be one of
/// the parts.
void StepWriter::writeTile(const Tile &At, const Storage &Output) {
  Pieces Result;
  if (Step.Product) {
    Result = multiply(At);
    Output.sortByAddress(Result);
    Result = Output.arrange(addLanes(Result), At.Rows, At.Columns);
  } else {
    Result = Output.cover(At.Rows, At.Columns);
  }
  if (!startsFromAddend())
    Result = evaluate(Step.Value, At, Result);
  Output.at(At.Row, At.Column).store(Result);
}

Storage StepWriter::provide(const StepInput &Input) {
  if (!Input.Producer)
    return Storage(Context, Terms.view(Terms.parts(Input.Value).front()));
  Storage Result = StepWriter(Context, Rules, Terms, *Input.Producer).write();
  return Input.Producer->Value == Input.Value ? Result : Result.transposed();
}

Storage StepWriter::createOutput() const {
  if (!Step.Temporary)
    return Storage(Context, Terms.output(Step.Value));
  return Storage::allocate(Context, *getConstantSize(Terms.rows(Step.Value)),
                           *getConstantSize(Terms.columns(Step.Value)),
                           *Step.Temporary);
}

Storage StepWriter::write(std::optional<RowRange> Only) {
  if (Step.Product) {
    Left = provide(Step.Left);
    Right = provide(Step.Right);
  }
  for (const StepInput &Input : Step.Parts)
    Parts.push_back(provide(Input));
  Storage Output = createOutput();

  OrientedNode Shape = Step.Product.value_or(Step.Value);
  Value *Top = Builder.getInt64(0), *Height = Terms.rows(Shape);
  Value *Leftmost = Top, *Width = Terms.columns(Shape);
  if (Only && Only->Of == Step.Value)
    std::tie(Top, Height) = std::pair(Only->First, Only->Count);
  else if (Only)
    std::tie(Leftmost, Width) = std::pair(Only->First, Only->Count);
  SmallVector<unsigned> ColumnBlocks{Step.Tiles.Columns};
  appendRemainders(ColumnBlocks, Step.Tiles.Columns, 1, Step.Tiles.Vectors);
  auto WriteBand = [&](Value *Row, unsigned Rows, Carried &None) {
    Value *Mask = nullptr;
    if (Step.MasksRows) {
      Value *Last =
          Builder.CreateNSWAdd(Row, Builder.getInt64(Rows - Vector.Rows));
      Mask = maskBelow(Builder.CreateNSWSub(Height, Last), Vector.Rows);
    }
    writeBlocks(Builder, Width, ColumnBlocks, 0, None,
                [&](Value *Column, unsigned Columns, Carried &) {
                  writeTile({Builder.CreateNSWAdd(Row, Top),
                             Builder.CreateNSWAdd(Column, Leftmost), Rows,
                             Columns, Mask},
                            Output);
                });
  };
  Carried None;
  writeBlocks(Builder, Height, listRowBlocks(),
              Step.MasksRows ? Vector.Rows - 1 : 0, None, WriteBand);

  if (Step.Product)
    Parts.append({*Left, *Right});
  for (const Storage &Input : Parts)
    Input.release();
  return Output;
}

void chainfold::writeRequest(const KernelContext &Context,
                             const KernelRules &Rules,
                             const KernelRequest &Request,
                             std::optional<RowRange> Only) {
  StepWriter(Context, Rules, KernelExpression(Request),
             *planKernel(Request, Rules, Context.Unit))
      .write(Only);
}
