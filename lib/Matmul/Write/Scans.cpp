//===- Scans.cpp - Conditions that need loops -----------------------------===//

#include "chainfold/Matmul/Write/Scans.h"
#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Matmul/Write/KernelForms.h"
#include "chainfold/Matmul/Write/RowOverlap.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

/// A scan looks at this many elements before it decides whether to go on.
static constexpr Integer ScannedAtOnce = 256;
/// This many regions are compared with one at a time, which bounds the frame.
static constexpr size_t MaxRegionsAtOnce = 8;

namespace {
/// Fills a function that returns whether conditions hold.
class ScanWriter {
public:
  ScanWriter(Function &F, Emitter &Emit, AtomId Fresh, const Heritage &From)
      : Emit(Emit), Builder(Emit.Builder), From(From), Fresh(Fresh),
        Fail(BasicBlock::Create(F.getContext(), "", &F)) {
    IRBuilder<>(Fail).CreateRet(Builder.getFalse());
  }
  void scan(const Scan &Test);
  void scanInOrder(ArrayRef<Scan> Tests, size_t Depth);
  /// \p Own is distinct in itself, and apart from \p Others.
  void separate(const Region &Own, ArrayRef<Region> Others);

private:
  void require(Value *Holds);
  Value *exact(const Polynomial &P);
  Rows oneRow(Value *Start, Value *Length);
  std::pair<Value *, Value *> indexBounds(const Region &Elements, AtomId Index);
  SmallVector<Rows, 2> rowsOf(const Region &Elements);

  Emitter &Emit;
  IRBuilderBase &Builder;
  const Heritage &From;
  AtomId Fresh;
  BasicBlock *Fail;
};
} // namespace

void ScanWriter::require(Value *Holds) {
  Instruction *Next = &*Builder.GetInsertPoint();
  Value *Fails = Builder.CreateNot(Builder.CreateFreeze(Holds));
  SplitBlockAndInsertIfThen(Fails, Next, false)->setSuccessor(0, Fail);
  Builder.SetInsertPoint(Next);
}

Value *ScanWriter::exact(const Polynomial &P) {
  if (P.isTooLarge())
    require(Builder.getFalse());
  return Emit.polynomial(P);
}

static Expr isZero(const Expr &Value) {
  ElementType Flag = ElementType::integer(1);
  if (Value->Type.IsComplex)
    return Expr::opaque("and", Flag,
                        {isZero(Expr::apply(Op::RealPart, {Value})),
                         isZero(Expr::apply(Op::ImaginaryPart, {Value}))});
  return Expr::opaque(Value->Type.IsFloat ? "fcmp oeq" : "icmp eq", Flag,
                      {Value, Expr::whole(0, Value->Type)});
}

void ScanWriter::scan(const Scan &Test) {
  if (Test.Ranges.empty())
    return require(Builder.CreateNot(Emit.element(isZero(Test.Value))));
  // The index that steps through adjacent elements goes innermost.
  RangeList Outer = Test.Ranges;
  if (all_of(Outer, std::mem_fn(&Range::isRectangular)))
    std::stable_partition(Outer.begin(), Outer.end(), [&](const Range &Each) {
      return !Test.Value.contains([&](const Expr &Part) {
        return Part.is(Op::Load) &&
               Part->Place.stride(Each.Index) == Part->Type.bytes();
      });
    });
  Range Inner = Outer.back();
  Outer.pop_back();
  ElementType Count =
      ElementType::integer(std::clamp(Test.Value->Type.Bits, 16U, 64U));
  Expr Zeros = Expr::sumOf(
      {{Inner.Index, Polynomial::atom(Fresh), Polynomial::atom(Fresh + 1)}},
      Expr::whole(0, Count), Expr::convert(isZero(Test.Value), Count, false));
  Emit.loops(Outer, [&] {
    Value *End = Emit.polynomial(Inner.End);
    Emit.steps(
        Emit.polynomial(Inner.Begin), End, ScannedAtOnce, [&](Value *Begin) {
          Emit.bind(Fresh, Begin);
          Emit.bind(Fresh + 1, Builder.CreateBinaryIntrinsic(
                                   Intrinsic::smin,
                                   Builder.CreateAdd(
                                       Begin, Builder.getInt64(ScannedAtOnce)),
                                   End));
          require(Builder.CreateIsNull(Emit.element(Zeros)));
        });
  });
}

/// A comparison of integers stands for an exit of the nest. What the source
/// would read after a failed one need not exist.
static bool standsForExit(const Scan &Test) {
  return !Test.Ranges.empty() &&
         StringRef(Test.Value->Name).starts_with("icmp");
}

/// Runs \p Tests, whose first \p Depth indices are bound, element by element in
/// the order of their nest. Neighbours with one index share its loop, and a
/// range of one value marks a loop in which a test does not vary.
void ScanWriter::scanInOrder(ArrayRef<Scan> Tests, size_t Depth) {
  while (!Tests.empty()) {
    if (Tests.front().Ranges.size() == Depth) {
      scan({{}, Tests.front().Value});
      Tests = Tests.drop_front();
      continue;
    }
    Range Loop = Tests.front().Ranges[Depth];
    ArrayRef<Scan> Body = Tests.take_while([&](const Scan &Test) {
      if (Test.Ranges.size() == Depth || Test.Ranges[Depth].Index != Loop.Index)
        return false;
      if (Loop.extent() == 1)
        Loop = Test.Ranges[Depth];
      return Test.Ranges[Depth].extent() == 1 || Test.Ranges[Depth] == Loop;
    });
    Tests = Tests.drop_front(Body.size());
    // The whole loop is needed only where it shows a test something new.
    Value *IsNew = Builder.getFalse();
    for (const Scan &Test : Body) {
      Value *IsFirst = Builder.getInt1(Test.Ranges[Depth] == Loop);
      for (const Range &Outer : ArrayRef(Test.Ranges).take_front(Depth))
        if (Outer.extent() == 1)
          IsFirst = Builder.CreateAnd(
              Builder.CreateICmpEQ(Emit.valueOf(Outer.Index),
                                   Emit.polynomial(Outer.Begin)),
              IsFirst);
      IsNew = Builder.CreateOr(IsFirst, IsNew);
    }
    Value *End = Emit.polynomial(Loop.End);
    Value *Once = Builder.CreateBinaryIntrinsic(
        Intrinsic::smin, End, Emit.polynomial(Loop.Begin + 1));
    End = Builder.CreateSelect(IsNew, End, Once);
    Emit.steps(Emit.polynomial(Loop.Begin), End, 1, [&](Value *Index) {
      Emit.bind(Loop.Index, Index);
      scanInOrder(Body, Depth + 1);
    });
  }
}

Rows ScanWriter::oneRow(Value *Start, Value *Length) {
  BasicBlock &Entry = Builder.GetInsertBlock()->getParent()->front();
  Value *Slot = IRBuilder<>(&Entry.front()).CreateAlloca(Builder.getPtrTy());
  Builder.CreateStore(
      Builder.CreatePointerBitCastOrAddrSpaceCast(Start, Builder.getPtrTy()),
      Slot);
  return {Slot, Builder.getInt64(0), Builder.getInt64(1), Builder.getInt64(0),
          Length};
}

/// The first and last value of \p Index for which the region has elements. The
/// pointers to the other rows of a triangle need not exist.
std::pair<Value *, Value *> ScanWriter::indexBounds(const Region &Elements,
                                                    AtomId Index) {
  auto [Least, Greatest] = boundsOf(Polynomial::atom(Index), Elements.Ranges);
  Value *First = exact(Least), *Last = exact(Greatest);
  RangeList Others = Elements.Ranges;
  erase_if(Others, [&](const Range &Each) { return Each.Index == Index; });
  for (const Range &Each : Others) {
    auto [Slope, Rest] = boundsOf(Each.extent() - 1, Others)
                             .second.divide(Polynomial::atom(Index));
    if (Slope.isZero())
      continue;
    Rest = boundsOf(Rest, Elements.Ranges).second;
    if (Slope == 1)
      First =
          Builder.CreateBinaryIntrinsic(Intrinsic::smax, First, exact(-Rest));
    else if (Slope == -1)
      Last = Builder.CreateBinaryIntrinsic(Intrinsic::smin, Last, exact(Rest));
    else
      require(Builder.CreateIsNotNeg(
          exact(boundsOf(Each.extent() - 1, Elements.Ranges).first)));
  }
  return {First, Last};
}

/// Rows that hold the elements, and then any array of pointers to them.
SmallVector<Rows, 2> ScanWriter::rowsOf(const Region &Elements) {
  const Access &Place = Elements.Place;
  auto [Begin, Final] = boundsOf(Place.Address, Elements.Ranges);
  Value *Length = exact(Final - Begin + Place.Type.bytes());
  if (!Place.Row)
    return {
        oneRow(Builder.CreatePtrAdd(Emit.valueOf(Place.Buffer), exact(Begin)),
               Length)};
  // A choice may guard against a pointer that does not exist.
  if (Elements.IsPartial)
    require(Builder.getFalse());

  // With several indices, each must step over all the rows of the next.
  SmallVector<AtomId, 2> Indices;
  auto StrideOf = [&](AtomId Index) {
    return Place.Row->divide(Polynomial::atom(Index)).first;
  };
  for (const Range &Each : Elements.Ranges)
    if (Place.Row->mentions(Each.Index))
      Indices.push_back(Each.Index);
  stable_sort(Indices, [&](AtomId A, AtomId B) {
    auto Size = [&](AtomId Index) {
      Term First = StrideOf(Index).terms().front();
      return std::pair(First.Atoms.size(), magnitude(First.Coefficient));
    };
    return Size(A) < Size(B);
  });
  Value *Step = exact(Indices.empty() ? 0 : StrideOf(Indices.front())),
        *Count = Builder.getInt64(1);
  for (AtomId Index : Indices) {
    if (Index != Indices.front()) {
      Value *Stride = exact(StrideOf(Index));
      require(Builder.CreateICmpEQ(Stride, Builder.CreateMul(Step, Count)));
    }
    auto [First, Last] = indexBounds(Elements, Index);
    require(Builder.CreateICmpSLE(First, Last));
    Count = Builder.CreateMul(
        Count,
        Builder.CreateAdd(Builder.CreateSub(Last, First), Builder.getInt64(1)));
    Emit.bind(Index, First);
  }
  Value *Pointers = Emit.address({Place.Buffer, *Place.Row, {}});
  Value *Reach =
      Builder.CreateMul(Builder.CreateSub(Count, Builder.getInt64(1)), Step);
  Value *Before = Builder.CreateBinaryIntrinsic(Intrinsic::smin, Reach,
                                                Builder.getInt64(0));
  Value *ArrayBytes = Builder.CreateAdd(
      Builder.CreateBinaryIntrinsic(Intrinsic::abs, Reach, Builder.getFalse()),
      Builder.getInt64(From.Home->getDataLayout().getPointerSize()));
  return {{Pointers, Step, Count, exact(Begin), Length},
          oneRow(Builder.CreatePtrAdd(Pointers, Before), ArrayBytes)};
}

void ScanWriter::separate(const Region &Own, ArrayRef<Region> Others) {
  Value *Work = Emit.polynomial(volumeOf(Own.Ranges));
  SmallVector<Rows, 2> Mine = rowsOf(Own);
  SmallVector<Rows> Theirs(drop_begin(Mine));
  for (const Region &Each : Others) {
    append_range(Theirs, rowsOf(Each));
    Work = Builder.CreateBinaryIntrinsic(
        Intrinsic::umax, Work, Emit.polynomial(volumeOf(Each.Ranges)));
  }
  for (ArrayRef<Rows> Left = Theirs; !Left.empty();) {
    ArrayRef<Rows> Some = Left.take_front(MaxRegionsAtOnce);
    require(writeRowTest(Mine.front(), Some, Work, From, Builder));
    Left = Left.drop_front(Some.size());
  }
}

static void writeSeparations(const Conditions &Tests, ScanWriter &Writer) {
  std::vector<std::pair<Region, std::vector<Region>>> Groups;
  auto Find = [&](const Region &Own) {
    return find_if(Groups, [&](const auto &Group) {
      return Group.first.Place == Own.Place && Group.first.Ranges == Own.Ranges;
    });
  };
  auto Add = [&](const Region &Own) -> std::vector<Region> & {
    auto Found = Find(Own);
    return Found != Groups.end()
               ? Found->second
               : Groups.emplace_back(Own, std::vector<Region>()).second;
  };
  for_each(Tests.DistinctRows, Add);
  size_t Written = Groups.size();
  auto IsWritten = [&](const Region &Own) {
    return size_t(Find(Own) - Groups.begin()) < Written;
  };
  for (const Separation &Pair : Tests.Apart) {
    // The lengths that are scanned lie among the pointers, and are only read.
    if (Pair.First.Place.Row && !Pair.Second.Place.Row &&
        IsWritten(Pair.First) && any_of(Tests.NotZero, [&](const Scan &Test) {
          return Test.Value.contains([&](const Expr &Part) {
            return Part.is(Op::Load) &&
                   Part->Place.Buffer == Pair.Second.Place.Buffer;
          });
        })) {
      Add(Pair.First).push_back(Pair.Second);
      continue;
    }
    // A group leaves out the array of its own pointers, which matters only if
    // the other side may be written.
    for (auto [Own, Other] :
         {std::tie(Pair.First, Pair.Second), std::tie(Pair.Second, Pair.First)})
      if (!Own.Place.Row ||
          (Other.Place.Row && (IsWritten(Own) || !IsWritten(Other))))
        Add(Own).push_back(Other);
  }
  for (const auto &[Own, Others] : Groups)
    Writer.separate(Own, Others);
}

Value *chainfold::writeScans(const Conditions &Tests, ArrayRef<Value *> Symbols,
                             const Heritage &From, IRBuilderBase &Builder) {
  Conditions Own{{}, {}, Tests.NotZero, Tests.Apart, Tests.DistinctRows};
  erase_if(Own.Apart, [](const Separation &Pair) {
    return !Pair.First.Place.Row && !Pair.Second.Place.Row;
  });
  // A test of a number needs no function.
  Value *Holds = Builder.getTrue();
  erase_if(Own.NotZero, [&](const Scan &Test) {
    if (!Test.Ranges.empty() || Test.Value.contains([](const Expr &Part) {
          return is_contained(
              {Op::Load, Op::Sum, Op::IfZero, Op::IfNotNegative}, Part->Kind);
        }))
      return false;
    Value *IsZero = Emitter(Builder, Symbols).element(isZero(Test.Value));
    Holds = Builder.CreateAnd(Builder.CreateNot(Builder.CreateFreeze(IsZero)),
                              Holds);
    return true;
  });
  if (Own.empty())
    return Holds;

  SmallVector<Value *> Arguments{Holds};
  SmallSetVector<AtomId, 16> Used;
  substitute(Own, [&](AtomId Atom) -> std::optional<Polynomial> {
    if (!isIndex(Atom) && Used.insert(Atom))
      Arguments.push_back(Symbols[Atom - FirstSymbol]);
    return std::nullopt;
  });
  Own = substitute(Own, [&](AtomId Atom) {
    return Polynomial::atom(
        isIndex(Atom) ? Atom
                      : FirstSymbol + 1 + (find(Used, Atom) - Used.begin()));
  });
  std::optional<std::string> Meaning = serialize({{{Own, {}}}});
  if (!Meaning)
    return Builder.getFalse();
  auto Types = to_vector(map_range(Arguments, std::mem_fn(&Value::getType)));
  Function &Code = sharedHelper(
      "scan", From, Builder.getInt1Ty(), Types,
      [&](Function &F, IRBuilderBase &Inside) {
        Inside.GetInsertPoint()->setOperand(0, Inside.getTrue());
        Emitter Emit(Inside,
                     SmallVector<Value *>(make_pointer_range(F.args())));
        ScanWriter Writer(F, Emit, FirstSymbol + F.arg_size(), From);
        // The source may read the rest only if the numbers pass.
        Writer.scan({{}, Expr::symbol(FirstSymbol, ElementType::integer(1))});
        if (any_of(Own.NotZero, standsForExit))
          Writer.scanInOrder(Own.NotZero, 0);
        else
          for (const Scan &Test : Own.NotZero)
            Writer.scan(Test);
        writeSeparations(Own, Writer);
      },
      *Meaning);
  return Builder.CreateCall(&Code, Arguments);
}
