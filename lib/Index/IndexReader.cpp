//===- IndexReader.cpp - From IR to the index form ------------------------===//
//
// Modulo 2^width, add, sub, mul, shl and trunc are always exact. A division, a
// comparison or an extension needs the integer itself, which comes from flags
// or facts, or else is a wrapped atom.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/IndexReader.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// How far below a test reading by cases is still tried.
static constexpr unsigned MaxOpenDistance = 4;

ConstantRange chainfold::findRange(Value *V) {
  ConstantRange Range = computeConstantRange(V, /*ForSigned=*/true);
  if (auto *I = dyn_cast<Instruction>(V)) {
    KnownBits Bits = computeKnownBits(I, I->getDataLayout());
    if (!Bits.hasConflict())
      Range = Range.intersectWith(ConstantRange::fromKnownBits(Bits, true),
                                  ConstantRange::Signed);
  }
  return Range.isEmptySet() ? ConstantRange::getFull(widthOf(V)) : Range;
}

Polynomial IndexReader::readLeaf(Value *V) {
  if (auto Found = Variables.find(V); Found != Variables.end())
    return Polynomial::atom(Found->second);
  ConstantRange Range = findRange(V);
  AtomId Id = Variables[V] =
      Algebra.addVariable(widthOf(V), {toInteger(Range.getSignedMin(), true),
                                       toInteger(Range.getSignedMax(), true)});
  Leaves[Id] = {V, false};
  if (Range.isSignWrappedSet() && !Range.isWrappedSet()) {
    Polynomial Unsigned = Algebra.wrap(Polynomial::atom(Id), widthOf(V), false);
    Algebra.assumeNonNegative(Unsigned -
                              toInteger(Range.getUnsignedMin(), false));
    Algebra.assumeNonNegative(toInteger(Range.getUnsignedMax(), false) -
                              Unsigned);
  }
  return Polynomial::atom(Id);
}

/// 2^Amount. Shifting by the width or more gives poison.
Polynomial IndexReader::readShiftFactor(Value *Amount) {
  unsigned Width = widthOf(Amount);
  if (auto *Constant = dyn_cast<ConstantInt>(Amount))
    return powerOfTwo(Constant->getLimitedValue(Width - 1));
  if (!PowersOfTwo.contains(Amount)) {
    AtomId Id = PowersOfTwo[Amount] =
        Algebra.addVariable(Width + 1, {1, powerOfTwo(Width - 1)});
    Leaves[Id] = {Amount, true};
  }
  return Polynomial::atom(PowersOfTwo[Amount]);
}

/// A freeze of what is not poison only settles undef, which the writer can do
/// at the source instead.
bool IndexReader::canThaw(Instruction &Freeze) {
  Value *Operand = Freeze.getOperand(0);
  if (isa<Constant>(Operand) ||
      (!Expression.looksInto(Operand) && Operand->hasOneUse()) ||
      !Expression.isNotPoison(Operand))
    return false;
  if (!is_contained(Thawed, Operand))
    Thawed.push_back(Operand);
  return true;
}

/// Once x - x/d*d is part of a longer sum its range is hard to recover, so it
/// becomes a remainder at once.
Polynomial IndexReader::respell(const Polynomial &Difference, unsigned Width) {
  constexpr size_t MaxTried = 8;
  if (Difference.size() < 2)
    return Difference;
  for (const Polynomial &Remainder : ArrayRef(Remainders).take_back(MaxTried))
    if (Width ? Algebra.normalize(Difference - Remainder, Width).isZero()
              : Algebra.areEqual(Difference, Remainder))
      return Remainder;
  return Algebra.shorten(Difference, Width);
}

std::optional<Polynomial>
IndexReader::readArithmetic(Instruction &I, std::optional<bool> Signed) {
  auto ReadOperand = [&](Value *V) { return readAs(V, Signed); };
  if (isa<SelectInst>(I) || isWidenedTest(&I))
    return std::nullopt;
  const Use *Operands = indexOperands(&I).begin();
  if (isa<TruncInst>(I) || (isa<FreezeInst>(I) && canThaw(I)))
    return ReadOperand(Operands[0]);
  if (match(&I, m_Xor(m_Value(), m_AllOnes())))
    return -1 - ReadOperand(Operands[0]);
  // Reading adds atoms, so its order must not be left to the host compiler.
  auto Combine = [&](auto Operation) {
    Polynomial Left = ReadOperand(Operands[0]);
    Polynomial Result = Operation(Left, ReadOperand(Operands[1]));
    return Result.countSubtracted() ? respell(Result, Signed ? 0 : widthOf(&I))
                                    : Result;
  };
  switch (I.getOpcode()) {
  case Instruction::Add:
  case Instruction::Or:
    return Combine(std::plus<>());
  case Instruction::Sub:
    return Combine(std::minus<>());
  case Instruction::Mul:
  case Instruction::ExtractValue:
    return Combine(std::multiplies<>());
  case Instruction::Shl: {
    Polynomial Left = ReadOperand(Operands[0]);
    return Left * readShiftFactor(Operands[1]);
  }
  default:
    return std::nullopt;
  }
}

Polynomial IndexReader::readDivision(Instruction &I, bool Signed) {
  // A pair of shifts is how a narrow value is sign-extended in place.
  Value *Narrow;
  if (auto *Amount = dyn_cast<ConstantInt>(I.getOperand(1));
      Amount && Amount->getValue().ult(widthOf(&I)) &&
      Expression.looksInto(I.getOperand(0)) &&
      match(&I, m_AShr(m_Shl(m_Value(Narrow), m_Specific(Amount)), m_Value())))
    return Algebra.wrap(congruent(Narrow), widthOf(&I) - Amount->getZExtValue(),
                        true);

  Polynomial Divisor = I.isShift()
                           ? readShiftFactor(I.getOperand(1))
                           : Algebra.shorten(exact(I.getOperand(1), Signed));
  if (!I.isShift())
    Algebra.assumeNonZero(Divisor);
  Polynomial Dividend = Algebra.shorten(exact(I.getOperand(0), Signed));
  bool Truncates = Signed && !I.isShift();
  Division Result = Algebra.divide(
      Dividend, Divisor, Truncates ? Rounding::TowardZero : Rounding::Down);
  if (match(&I, m_IRem(m_Value(), m_Value())))
    return Result.Remainder;
  Remainders.push_back(Result.Remainder);
  return Result.Quotient;
}

/// The unsigned value of an `and` or `xor` with a run of ones.
std::optional<Polynomial> IndexReader::readMask(Instruction &I) {
  Value *Source = I.getOperand(0), *Mask = I.getOperand(1);
  unsigned Width = widthOf(&I), Low, Length;
  if (auto *Constant = dyn_cast<ConstantInt>(Mask);
      Constant && Constant->getValue().isShiftedMask(Low, Length)) {
    Polynomial X = Algebra.shorten(exact(Source, false));
    if (I.getOpcode() == Instruction::Xor) {
      if (Low || !Algebra.fits(X, Interval::ofType(Length, false)))
        return std::nullopt;
      return powerOfTwo(Length) - 1 - X;
    }
    X = Algebra.divide(X, powerOfTwo(Low), Rounding::Down).Quotient;
    return Algebra.divide(X, powerOfTwo(Length), Rounding::Down).Remainder *
           powerOfTwo(Low);
  }
  if (I.getOpcode() != Instruction::And)
    return std::nullopt;
  for (int Side = 0; Side < 2; ++Side, std::swap(Source, Mask))
    for (bool KeepsLow : {true, false}) {
      Polynomial Bits = Algebra.reduce(congruent(Mask), Width);
      Polynomial Power = KeepsLow ? Bits + 1 : -Bits;
      std::optional<AtomId> Id = Power.asAtom();
      if (!Id || !leaf(*Id).IsPowerOfTwo)
        continue;
      Division Digits = Algebra.divide(Algebra.shorten(exact(Source, false)),
                                       Power, Rounding::Down);
      return KeepsLow ? Digits.Remainder : Digits.Quotient * Power;
    }
  return std::nullopt;
}

std::optional<Polynomial> IndexReader::readOperation(Instruction &I,
                                                     Reading &Result) {
  readChoice(I, Result);
  if (Result.Exact[true])
    return Result.Exact[true];
  if (std::optional<Polynomial> Chosen = choose(I, Result, std::nullopt))
    return Chosen;
  if (std::optional<Polynomial> Joined = readByCases(I, Result)) {
    Result.OpenTest = nullptr;
    Result.IsJoinedFromCases = true;
    return Result.Exact[true] = Joined;
  }
  if (std::optional<Polynomial> Sum = readArithmetic(I, std::nullopt))
    return Sum;

  switch (I.getOpcode()) {
  case Instruction::SExt:
    return Result.Exact[true] = exact(I.getOperand(0), true);
  case Instruction::ZExt:
    return Result.Exact[true] = Result.Exact[false] =
               exact(I.getOperand(0), I.hasNonNeg());
  case Instruction::SDiv:
  case Instruction::SRem:
  case Instruction::AShr:
    return Result.Exact[true] = readDivision(I, true);
  case Instruction::UDiv:
  case Instruction::URem:
  case Instruction::LShr:
    return Result.Exact[false] = readDivision(I, false);
  case Instruction::And:
  case Instruction::Xor:
    return Result.Exact[false] = readMask(I);
  default:
    return std::nullopt;
  }
}

IndexReader::Reading &IndexReader::read(Value *V) {
  if (auto Found = ReadingOf.find(V); Found != ReadingOf.end())
    return Readings[Found->second];

  Reading Result;
  std::optional<Polynomial> Form;
  if (Expression.looksInto(V) && widthOf(V) > 1 && Algebra.budget().spend(1)) {
    Result.FollowsDivision = isDivision(V);
    for (Value *Operand : indexOperands(V)) {
      if (isa<Constant>(Operand) || widthOf(Operand) == 1)
        continue;
      const Reading &Above = read(Operand);
      Result.FollowsDivision |= Above.FollowsDivision;
      if (Above.OpenTest && Above.OpenDistance < MaxOpenDistance) {
        Result.OpenTest = Above.OpenTest;
        Result.OpenDistance = Above.OpenDistance + 1;
      }
    }
    Form = readOperation(*cast<Instruction>(V), Result);
  }
  if (!Form || Form->isTooLarge()) {
    Result.Exact[false] = Result.Indicator = std::nullopt;
    Form = Result.Exact[true] = readLeaf(V);
  }
  Result.Congruent = Form->residues(powerOfTwo(widthOf(V)));
  ReadingOf[V] = Readings.size();
  Order.push_back(V);
  return Readings.emplace_back(std::move(Result));
}

Polynomial IndexReader::congruent(Value *V) {
  if (auto *Constant = dyn_cast<ConstantInt>(V))
    return toInteger(Constant->getValue(), true);
  return read(V).Congruent;
}

static bool cannotWrap(Instruction &I, bool Signed) {
  if (isa<OverflowingBinaryOperator, TruncInst>(I))
    return Signed ? I.hasNoSignedWrap() : I.hasNoUnsignedWrap();
  return isa<PossiblyDisjointInst, FreezeInst>(I) ||
         (Signed && I.getOpcode() == Instruction::Xor);
}

std::optional<Polynomial> IndexReader::unwrapped(Value *V, bool Signed) {
  if (auto *Constant = dyn_cast<ConstantInt>(V))
    return toInteger(Constant->getValue(), Signed);
  Reading &Result = read(V);
  if (Result.Exact[Signed] || !Expression.looksInto(V) || widthOf(V) == 1)
    return Result.Exact[Signed];
  auto &I = *cast<Instruction>(V);

  std::optional<Polynomial> Form;
  if (Signed || isa<SelectInst, MinMaxIntrinsic>(I))
    Form = choose(I, Result, Signed);
  if (!Form && !Result.IsJoinedFromCases && cannotWrap(I, Signed))
    Form = readArithmetic(I, Signed);
  if (!Form || Form->isTooLarge())
    return std::nullopt;
  if (Expression.isNotPoison(V))
    Algebra.assumeFits(*Form, Interval::ofType(widthOf(V), Signed));
  return Result.Exact[Signed] = Form;
}

Polynomial IndexReader::exact(Value *V, bool Signed) {
  if (std::optional<Polynomial> Form = unwrapped(V, Signed))
    return *Form;
  // Both readings agree on the lower half of the unsigned range.
  std::optional<Polynomial> Form = unwrapped(V, !Signed);
  if (Form)
    Form = Algebra.shorten(*Form);
  Integer Largest = Interval::ofType(widthOf(V), true).High;
  if (!Form || !(Signed ? Algebra.rangeOf(*Form).High <= Largest
                        : Algebra.isNonNegative(*Form)))
    Form = Algebra.wrap(congruent(V), widthOf(V), Signed);
  return *(read(V).Exact[Signed] = Form);
}

void IndexReader::forget() {
  ReadingOf.clear();
  Readings.clear();
  Order.clear();
  Remainders.clear();
}

Value *IndexReader::findValue(AtomId Id) const {
  if (Leaf Variable = leaf(Id); Variable.Source)
    return Variable.IsPowerOfTwo ? nullptr : Variable.Source;
  for (Value *V : Order)
    for (const std::optional<Polynomial> &Form :
         Readings[ReadingOf.lookup(V)].Exact)
      if (Form && Form->asAtom() == Id)
        return V;
  const Atom &A = Algebra.atom(Id);
  std::optional<AtomId> Variable = A.Operand.asAtom();
  Value *Source = Variable ? findValue(*Variable) : nullptr;
  return A.Kind == Atom::Wrapped && Source && widthOf(Source) == A.Width
             ? Source
             : nullptr;
}
