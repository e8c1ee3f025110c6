//===- Tests.cpp - Conditions and previews as code ------------------------===//

#include "chainfold/Matmul/Write/Tests.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;
using Kind = PreviewAction::Kind;

/// Keys of Known beside the opcodes.
enum : unsigned { Checked = 1000, Compared = 2000 };

Value *TestWriter::early(Value *V) const {
  Value *Copy = Early.lookup(V);
  return Copy ? Copy : V;
}

Value *TestWriter::frozen(Value *V) {
  V = early(V);
  Value *&Safe = Frozen[V];
  if (!Safe)
    Safe = isGuaranteedNotToBeUndefOrPoison(V) ? V : Builder.CreateFreeze(V);
  return Safe;
}

Value *TestWriter::copy(Instruction &Original) {
  if (isa<CallInst>(Original) && !isa<IntrinsicInst>(Original) &&
      Original.mayWriteToMemory())
    return Builder.CreateUnaryIntrinsic(Intrinsic::sqrt,
                                        early(Original.getOperand(0)));
  if (isa<LoadInst>(Original) || Original.isIntDivRem())
    branch();
  Instruction *Copy = Original.clone();
  Copy->dropPoisonGeneratingAnnotations();
  Copy->dropUBImplyingAttrsAndMetadata();
  for (Use &Operand : Copy->operands())
    Operand = early(Operand);
  return Builder.Insert(Copy);
}

Value *TestWriter::compute(Instruction::BinaryOps Operation, Value *A, Value *B,
                           bool MayOverflow) {
  Value *&Result = Known[{Operation + Checked * MayOverflow, A, B}];
  if (Result || !MayOverflow)
    return Result = Result ? Result : Builder.CreateBinOp(Operation, A, B);
  Value *Both = Builder.CreateBinaryIntrinsic(
      Operation == Instruction::Add ? Intrinsic::sadd_with_overflow
                                    : Intrinsic::smul_with_overflow,
      A, B);
  require(Builder.CreateNot(Builder.CreateExtractValue(Both, 1)));
  return Result = Builder.CreateExtractValue(Both, 0);
}

Value *TestWriter::evaluate(const Polynomial &P, bool IsExact) {
  auto MayOverflow = [&](const Polynomial &Part) {
    auto [Least, Greatest] = Symbols.rangeOf(Part);
    return IsExact && (Least < INT64_MIN || Greatest > INT64_MAX);
  };
  if (IsExact && (P.isTooLarge() || any_of(P.terms(), [](const Term &Each) {
                    return magnitude(Each.Coefficient) > INT64_MAX;
                  })))
    require(Builder.getFalse());
  Value *Total = nullptr;
  Polynomial Sum;
  for (const Term &Each : P.terms()) {
    Value *Product = nullptr;
    Term Part;
    for (AtomId Atom : Each.Atoms) {
      Value *Narrow = frozen(Symbols.valueOf(Atom)),
            *&Factor = Known[{Instruction::SExt, Narrow, nullptr}];
      Factor =
          Factor ? Factor : Builder.CreateSExt(Narrow, Builder.getInt64Ty());
      Part.Atoms.push_back(Atom);
      Product = Product ? compute(Instruction::Mul, Product, Factor,
                                  MayOverflow(Part))
                        : Factor;
    }
    Value *Coefficient = Builder.getInt64(uint64_t(Each.Coefficient));
    if (!Product || Each.Coefficient != 1)
      Product = Product ? compute(Instruction::Mul, Product, Coefficient,
                                  MayOverflow(Each))
                        : Coefficient;
    Sum += Each;
    Total = Total ? compute(Instruction::Add, Total, Product, MayOverflow(Sum))
                  : Product;
  }
  return Total ? Total : Builder.getInt64(0);
}

Value *TestWriter::exact(const Polynomial &P) {
  return evaluate(P, /*IsExact=*/true);
}

/// As a comparison of what is added with what is taken away, whose sides other
/// tests share.
Value *TestWriter::isNotNegative(const Polynomial &P) {
  if (P.isTooLarge())
    return Builder.getFalse();
  Polynomial Added, Taken;
  for (const Term &Each : P.terms())
    (Each.Coefficient > 0 ? Added : Taken) += Each;
  Value *Left = exact(Added);
  return Builder.CreateICmpSGE(Left, exact(-Taken));
}

Value *TestWriter::address(AtomId Buffer, const Polynomial &Offset) {
  Value *Base = frozen(Symbols.valueOf(Buffer)),
        *Bytes = evaluate(Offset, /*IsExact=*/false);
  Value *&Sum = Known[{Instruction::GetElementPtr, Base, Bytes}];
  return Sum = Sum               ? Sum
               : Offset.isZero() ? Base
                                 : Builder.CreatePtrAdd(Base, Bytes);
}

Value *TestWriter::areApart(const Separation &Pair) {
  const Access &First = Pair.First.Place, &Second = Pair.Second.Place;
  auto [Begin, Last] = boundsOf(First.Address, Pair.First.Ranges);
  auto [OtherBegin, OtherLast] = boundsOf(Second.Address, Pair.Second.Ranges);
  Polynomial End = Last + First.Type.bytes(),
             OtherEnd = OtherLast + Second.Type.bytes();
  if (End.isTooLarge() || OtherEnd.isTooLarge())
    return Builder.getFalse();
  bool IsOneBuffer = First.Buffer == Second.Buffer;
  auto Precedes = [&](AtomId Buffer, const Polynomial &Offset, AtomId Later,
                      const Polynomial &LaterOffset) {
    if (IsOneBuffer)
      return isNotNegative(LaterOffset - Offset);
    Value *A = address(Buffer, Offset), *B = address(Later, LaterOffset),
          *&Result = Known[{Compared, A, B}];
    return Result = Result ? Result : Builder.CreateICmpULE(A, B);
  };
  // Bounds on elements that may be left out need not lie in any object, so they
  // may wrap round.
  auto RequireUnwrapped = [&](AtomId Buffer, const Polynomial &From,
                              const Polynomial &To) {
    unsigned Bits =
        Builder.GetInsertBlock()->getDataLayout().getPointerSizeInBits();
    require(isNotNegative(powerOfTwo(Bits - 2) - (To - From)));
    require(Precedes(Buffer, From, Buffer, To));
  };
  if (Pair.First.IsPartial && !IsOneBuffer)
    RequireUnwrapped(First.Buffer, Begin, End);
  if (Pair.Second.IsPartial && !IsOneBuffer)
    RequireUnwrapped(Second.Buffer, OtherBegin, OtherEnd);
  Value *Before = Precedes(First.Buffer, End, Second.Buffer, OtherBegin);
  Value *Apart =
      compute(Instruction::Or, Before,
              Precedes(Second.Buffer, OtherEnd, First.Buffer, Begin), false);
  if (auto Gaps = IsOneBuffer ? columnGaps(Pair) : std::nullopt) {
    Value *Follows = isNotNegative((*Gaps)[0]);
    Apart = Builder.CreateOr(
        Apart, Builder.CreateAnd(Follows, isNotNegative((*Gaps)[1])));
  }
  if (!Pair.MayCoincide)
    return Apart;
  Value *Same = Builder.getTrue();
  auto AddZero = [&](const Polynomial &P) {
    Same = Builder.CreateAnd(Builder.CreateIsNull(evaluate(P, false)), Same);
  };
  for (const Range &Each : Pair.First.Ranges)
    AddZero(First.stride(Each.Index) - Second.stride(Each.Index));
  if (IsOneBuffer) {
    AddZero(Begin - OtherBegin);
  } else {
    Value *Start = address(First.Buffer, Begin);
    Same = Builder.CreateAnd(
        Builder.CreateICmpEQ(Start, address(Second.Buffer, OtherBegin)), Same);
  }
  return Builder.CreateOr(Apart, Same);
}

/// Whether \p P is not negative where all of \p Known are not.
static bool follows(const Polynomial &P, ArrayRef<Polynomial> Known) {
  if (any_of(Known, [&](const Polynomial &Other) {
        return (P - Other).asConstant().value_or(-1) >= 0;
      }))
    return true;
  // With each size counted from its least value, no coefficient is negative.
  bool IsBounded = true;
  Polynomial Shifted = P.substitute([&](AtomId Atom) {
    std::optional<Integer> Least;
    for (const Polynomial &Other : Known)
      if (std::optional<Integer> Floor =
              (Polynomial::atom(Atom) - Other).asConstant())
        Least = std::max(Least.value_or(*Floor), *Floor);
    IsBounded &= Least.has_value();
    return Polynomial::atom(Atom) + Least.value_or(0);
  });
  return IsBounded && !Shifted.isTooLarge() &&
         all_of(Shifted.terms(),
                [](const Term &Each) { return Each.Coefficient > 0; });
}

void TestWriter::require(const Conditions &Tests) {
  std::vector<Polynomial> Sorted = Tests.NotNegative;
  stable_sort(Sorted, [](const Polynomial &A, const Polynomial &B) {
    return A.atoms().size() < B.atoms().size();
  });
  for (const Polynomial &P : Sorted)
    if (!follows(P, NotNegative)) {
      require(isNotNegative(P));
      NotNegative.push_back(P);
    }
  for (const Polynomial &P : Tests.Zero)
    require(Builder.CreateIsNull(exact(P)));
  Conditions Scans;
  Scans.DistinctRows = Tests.DistinctRows;
  for (const Separation &Pair : Tests.Apart)
    if (Pair.First.Place.Row || Pair.Second.Place.Row)
      Scans.Apart.push_back(Pair);
    else
      require(areApart(Pair));
  for (const Scan &Test : Tests.NotZero) {
    if (!Test.Ranges.empty() || Test.Value->Type.IsFloat ||
        Test.Value.contains(Op::Load) || Test.Value.contains(Op::Sum) ||
        Test.Value.contains(Op::IfZero) ||
        Test.Value.contains(Op::IfNotNegative)) {
      Scans.NotZero.push_back(Test);
      continue;
    }
    Emitter Emit(Builder, {});
    forEachAtom(Test.Value, [&](AtomId Atom) {
      Emit.bind(Atom, frozen(Symbols.valueOf(Atom)));
    });
    require(Builder.CreateFreeze(
        Builder.CreateIsNotNull(Emit.element(Test.Value))));
  }
  if (Scans.empty())
    return;
  branch();
  SmallVector<Value *> Values(Symbols.values().size());
  forEachAtom(Scans, [&](AtomId Atom) {
    if (!isIndex(Atom))
      Values[Atom - FirstSymbol] = frozen(Symbols.valueOf(Atom));
  });
  require(Kernels.writeScans(Scans, Values, Builder));
}

void TestWriter::write(const Preview &Actions) {
  for (const auto &[What, Subject, Source, Tests] : Actions) {
    if (What == Kind::Test) {
      require(Tests);
    } else if (What == Kind::Require) {
      require(Builder.CreateICmpEQ(frozen(Subject), Source));
    } else {
      Value *Result = What == Kind::Reuse ? early(Source)
                                          : copy(*cast<Instruction>(Subject));
      Early[Subject] = Result;
    }
  }
}

void TestWriter::branch() {
  Value *All = nullptr;
  for (Value *Condition : std::exchange(Required, {}))
    if (!match(Condition, m_One()) && Tested.insert(Condition).second)
      All = All ? Builder.CreateAnd(All, Condition) : Condition;
  if (!All)
    return;
  Instruction *Next = &*Builder.GetInsertPoint();
  BasicBlock *Before = Next->getParent(),
             *Passed = Before->splitBasicBlock(Next, "chain.test");
  Before->getTerminator()->eraseFromParent();
  BranchInst::Create(Passed, GiveUp, All, Before)
      ->setDebugLoc(Builder.getCurrentDebugLocation());
  Builder.SetInsertPoint(Next);
}
