//===- IndexChoices.cpp - Reading comparisons and selects -----------------===//
//
// Floor, ceiling and modulo are programmed in many ways, but in two families.
// One tests the remainder and corrects the result; such a test is itself a
// polynomial. The other tests the dividend's sign; it is read once for each
// outcome, and has a form if both readings agree.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/IndexReader.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxConditionDepth = 5;
/// How many instructions above a select are read again in each case.
static constexpr unsigned CaseDistance = 6;

Condition IndexReader::compare(CmpInst::Predicate Predicate, Value *Left,
                               Value *Right) {
  auto Subtract = [&](auto Read) {
    Polynomial Minuend = Read(Left);
    return Minuend - Read(Right);
  };
  auto SubtractExactly = [&](bool Signed) {
    return Algebra.shorten(
        Subtract([&](Value *V) { return exact(V, Signed); }));
  };
  if (ICmpInst::isEquality(Predicate)) {
    unsigned Width = widthOf(Left);
    Polynomial Difference = Algebra.shorten(
        Subtract([&](Value *V) { return congruent(V); }), Width);
    Integer Largest = powerOfTwo(Width) - 1;
    if (!Interval{-Largest, Largest}.contains(Algebra.rangeOf(Difference)))
      Difference = SubtractExactly(!unwrapped(Left, false));
    return {Predicate == CmpInst::ICMP_EQ ? Condition::Zero
                                          : Condition::NonZero,
            Difference};
  }
  Polynomial Difference = SubtractExactly(ICmpInst::isSigned(Predicate));
  if (ICmpInst::isLT(Predicate) || ICmpInst::isLE(Predicate))
    Difference = -Difference;
  return {Condition::NonNegative,
          Difference - Integer(CmpInst::isStrictPredicate(Predicate))};
}

std::optional<Condition> IndexReader::differ(const Condition &A,
                                             const Condition &B) {
  if (std::optional<bool> Holds = Algebra.decide(A))
    return *Holds ? !B : B;
  if (std::optional<bool> Holds = Algebra.decide(B))
    return *Holds ? !A : A;
  return std::nullopt;
}

std::optional<Condition> IndexReader::readLogic(Instruction &I) {
  Value *Left, *Right;
  bool IsAnd = match(&I, m_LogicalAnd(m_Value(Left), m_Value(Right)));
  bool IsOr = !IsAnd && match(&I, m_LogicalOr(m_Value(Left), m_Value(Right)));
  if (!IsAnd && !IsOr) {
    if (isa<SelectInst>(I) ||
        (isa<ICmpInst>(I) && !cast<ICmpInst>(I).isEquality()))
      return std::nullopt;
    Left = I.getOperand(0);
    Right = I.getOperand(1);
  }
  std::optional<Condition> A = condition(Left), B = condition(Right);
  if (!A || !B)
    return std::nullopt;
  if (IsAnd)
    return Algebra.conjoin(*A, *B);
  std::optional<Condition> Result =
      IsOr ? Algebra.conjoin(!*A, !*B) : differ(*A, *B);
  auto *Compare = dyn_cast<ICmpInst>(&I);
  bool Negates =
      IsOr || (Compare && Compare->getPredicate() == CmpInst::ICMP_EQ);
  return Result && Negates ? !*Result : Result;
}

std::optional<Condition> IndexReader::condition(Value *V) {
  if (auto *Constant = dyn_cast<ConstantInt>(V))
    return Condition::constant(Constant->isOne());
  if (!Expression.looksInto(V) || ConditionDepth == MaxConditionDepth ||
      !Algebra.budget().spend(1))
    return std::nullopt;
  auto *Compare = dyn_cast<ICmpInst>(V);
  if (!Compare || widthOf(Compare->getOperand(0)) == 1) {
    SaveAndRestore Deeper(ConditionDepth, ConditionDepth + 1);
    return readLogic(*cast<Instruction>(V));
  }

  // (a ^ b) < 0 asks whether the signs differ.
  Value *Left = Compare->getOperand(0), *Right = Compare->getOperand(1), *A, *B;
  const APInt *Bound;
  bool IfNegative;
  if (!match(Left, m_Xor(m_Value(A), m_Value(B))) ||
      !match(Right, m_APInt(Bound)) ||
      !isSignBitCheck(Compare->getPredicate(), *Bound, IfNegative))
    return compare(Compare->getPredicate(), Left, Right);
  Condition SignOfA{Condition::NonNegative, exact(A, true)};
  std::optional<Condition> Differ =
      differ(SignOfA, {Condition::NonNegative, exact(B, true)});
  return Differ && !IfNegative ? !*Differ : Differ;
}

/// \p Test is an i1, or a value whose sign is tested.
std::optional<Condition> IndexReader::readTest(Value *Test) {
  if (widthOf(Test) == 1)
    return condition(Test);
  return !Condition{Condition::NonNegative, Algebra.shorten(exact(Test, true))};
}

/// Reads a select that only keeps a correction from applying to an exact
/// division: r == 0 ? 0 : floor_mod, and r == 0 ? 0 : -(x < 0).
bool IndexReader::readGuarded(SelectInst &Select, const Condition &Test,
                              Reading &Result) {
  if (Test.Test == Condition::NonNegative)
    return false;
  Value *IfExact = Select.getTrueValue(), *Otherwise = Select.getFalseValue();
  if (Test.Test == Condition::NonZero)
    std::swap(IfExact, Otherwise);
  if (!match(IfExact, m_Zero()))
    return false;
  if (isWidenedTest(Otherwise) && Expression.looksInto(Otherwise)) {
    std::optional<Condition> Both =
        readTest(cast<User>(Otherwise)->getOperand(0));
    if (Both)
      Both = Algebra.conjoin({Condition::NonZero, Test.Subject}, *Both);
    if (std::optional<Polynomial> Holds =
            Both ? Algebra.indicate(*Both) : std::nullopt)
      Result.Exact[true] = isTestMask(Otherwise) ? -*Holds : *Holds;
  } else if (Polynomial Form = exact(Otherwise, true);
             Algebra.vanishesWith(Form, Test.Subject)) {
    Result.Exact[true] = Form;
  }
  return Result.Exact[true].has_value();
}

void IndexReader::readChoice(Instruction &I, Reading &Result) {
  if (isa<CallInst>(I)) {
    // Ties may go either way.
    auto *Extremum = dyn_cast<MinMaxIntrinsic>(&I);
    Value *First = I.getOperand(0);
    Polynomial Lead =
        Extremum
            ? compare(CmpInst::getNonStrictPredicate(Extremum->getPredicate()),
                      First, I.getOperand(1))
                  .Subject
            : exact(First, true);
    if (Algebra.isNonNegative(Lead))
      Result.Indicator = Polynomial(1);
    else if (Algebra.isNonNegative(-Lead))
      Result.Indicator = Polynomial(0);
    return;
  }
  if (!isa<SelectInst>(I) && !isWidenedTest(&I))
    return;

  std::optional<Condition> Test = readTest(I.getOperand(0));
  if (!Test)
    return;
  if (std::optional<bool> Holds = Algebra.decide(*Test))
    Result.Indicator = Polynomial(*Holds);
  else if (!isa<SelectInst>(I) ||
           !readGuarded(cast<SelectInst>(I), *Test, Result))
    Result.Indicator = Algebra.indicate(*Test);
  else
    return;
  if (!Result.Indicator) {
    Result.OpenTest = I.getOperand(0);
    Result.OpenDistance = 0;
  }
}

/// Reads an operation that picks one of two values by a test with an indicator.
std::optional<Polynomial> IndexReader::choose(Instruction &I,
                                              const Reading &Choice,
                                              std::optional<bool> Signed) {
  auto ReadOperand = [&](Value *V) { return readAs(V, Signed); };
  if (const std::optional<Polynomial> &Holds = Choice.Indicator) {
    if (isa<MinMaxIntrinsic>(I))
      return ReadOperand(I.getOperand(Holds->isZero()));
    // The magnitude of the lowest value wraps.
    if (isa<CallInst>(I))
      return Holds->isZero() && Signed
                 ? std::nullopt
                 : std::optional((2 * *Holds - 1) *
                                 ReadOperand(I.getOperand(0)));
    if (!isa<SelectInst>(I))
      return isTestMask(&I) ? -*Holds : *Holds;
    if (std::optional<Integer> Decided = Holds->asConstant())
      return ReadOperand(I.getOperand(*Decided ? 1 : 2));
    Polynomial Otherwise = ReadOperand(I.getOperand(2));
    return Otherwise + *Holds * (ReadOperand(I.getOperand(1)) - Otherwise);
  }
  if (isa<SelectInst>(I)) {
    Polynomial Either = ReadOperand(I.getOperand(1));
    return Either == ReadOperand(I.getOperand(2)) ? std::optional(Either)
                                                  : std::nullopt;
  }
  bool IsAnd = I.getOpcode() == Instruction::And;
  if (!IsAnd && I.getOpcode() != Instruction::Xor)
    return std::nullopt;
  for (unsigned Side : {0, 1}) {
    if (!isTestMask(I.getOperand(Side)))
      continue;
    if (std::optional<Polynomial> Holds = read(I.getOperand(Side)).Indicator) {
      Polynomial Other = ReadOperand(I.getOperand(1 - Side));
      return IsAnd ? *Holds * Other : Other - *Holds * (2 * Other + 1);
    }
  }
  return std::nullopt;
}

void IndexReader::forgetNear(Value *V, unsigned Distance) {
  if (!Distance || !Expression.looksInto(V))
    return;
  if (auto Found = ReadingOf.find(V); Found != ReadingOf.end()) {
    if (Readings[Found->second].IsJoinedFromCases)
      return;
    ReadingOf.erase(Found);
  }
  for (Value *Operand : indexOperands(V))
    if (widthOf(Operand) > 1)
      forgetNear(Operand, Distance - 1);
}

/// The signed value of \p I, if one form gives it for both outcomes of the
/// test.
std::optional<Polynomial> IndexReader::readByCases(Instruction &I,
                                                   const Reading &Partial) {
  auto IsOpen = [&](Value *V) { return !isa<Constant>(V) && read(V).OpenTest; };
  if (IsCase || !Partial.OpenTest || !Partial.FollowsDivision)
    return std::nullopt;
  if (!isa<SelectInst>(I) && I.getOpcode() != Instruction::SDiv &&
      !(isa<BinaryOperator>(I) && all_of(I.operands(), IsOpen)))
    return std::nullopt;
  std::optional<Condition> Test = readTest(Partial.OpenTest);
  AtomId Shared = Algebra.atomCount();
  if (!Test || !Algebra.budget().spend(2 * (Shared + Readings.size())))
    return std::nullopt;

  IndexReader Cases[2] = {*this, *this};
  Polynomial Forms[2];
  for (bool Holds : {false, true}) {
    IndexReader &Case = Cases[Holds];
    Case.IsCase = true;
    Case.forgetNear(&I, CaseDistance);
    Case.Algebra.assume(Holds ? *Test : !*Test);
    Forms[Holds] = Case.exact(&I, true);
  }
  bool Shorter = Forms[true].size() < Forms[false].size();
  for (bool Holds : {Shorter, !Shorter}) {
    IndexAlgebra &Own = Cases[Holds].Algebra, &Other = Cases[!Holds].Algebra;
    Polynomial Error = Other.adopt(Forms[Holds], Own, Shared) - Forms[!Holds];
    if (!Other.expand(Error).isZero() &&
        Other.decide({Condition::Zero, Error}) != true)
      continue;
    if (Polynomial Form = Algebra.adopt(Forms[Holds], Own, Shared);
        !Form.isTooLarge())
      return Form;
  }
  return std::nullopt;
}
