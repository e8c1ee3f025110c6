//===- EvaluateValues.cpp - Integers and addresses ------------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// How deeply values may be nested, and how far back before the nest they are
/// followed.
static constexpr unsigned MaxDepth = 150, MaxInvariantDepth = 24;
/// No address has a larger stride or offset.
static constexpr Integer MaxOffset = powerOfTwo(48);

Symbolic Evaluator::valueOf(Value *V) {
  if (auto Known = Values.find(V); Known != Values.end())
    return Known->second;
  bool IsInvariant = Region.isInvariant(V);
  if (Depth >= (IsInvariant ? MaxInvariantDepth : MaxDepth) &&
      !isa<Constant>(V))
    return IsInvariant ? symbolFor(V) : unknown("an expression is too long");
  ++Depth;
  Symbolic Result = compute(V);
  --Depth;
  if (IsInvariant &&
      (Result.Kind == Symbolic::Unknown || Result.Cap || Result.P.isTooLarge()))
    Result = symbolFor(V);
  return Values[V] = Result;
}

Polynomial Evaluator::integerFor(Value *V) {
  // Narrow sizes are mostly unsigned.
  unsigned Bits =
      V->getType()->isPointerTy() ? 64 : V->getType()->getIntegerBitWidth();
  Integer Least = Bits < 32 ? 0 : -powerOfTwo(Bits - 1);
  return integerSymbol({Bits < 32 || V->getType()->isPointerTy()
                            ? NestSymbol::Unsigned
                            : NestSymbol::Signed,
                        representative(V)},
                       Least, Least + powerOfTwo(Bits) - 1);
}

Polynomial Evaluator::distance(Value *Start, Value *End) {
  return integerSymbol({NestSymbol::Distance, End, {}, {}, Start},
                       -powerOfTwo(63), powerOfTwo(63) - 1);
}

Symbolic Evaluator::symbolFor(Value *V) {
  Type *Ty = V->getType();
  if (Type *Part = partOfPair(Ty); Part && elementTypeOf(Part)) {
    Symbolic Pair = Symbolic::number({});
    for (int Position : {0, 1})
      Pair.Parts.push_back(Expr::symbol(
          addSymbol({NestSymbol::Part, representative(V), Position}),
          *elementTypeOf(Part)));
    return Pair;
  }
  if (Ty->isPointerTy()
          ? Region.isPrivate(getUnderlyingObject(V, /*MaxLookup=*/0))
          : !elementTypeOf(Ty))
    return {};
  if (Ty->isFloatingPointTy())
    return numbersOf(V);
  // What an argument points to hardly ever changes.
  if (auto *Load = dyn_cast<LoadInst>(V))
    if (LoadInst *Earlier = Region.findEarlierLoad(*Load);
        Earlier &&
        Tree.Assumed.requireZero(integerFor(V) - integerFor(Earlier)))
      V = Earlier;
  if (Ty->isPointerTy())
    return Symbolic::pointer(
        addSymbol({NestSymbol::Itself, representative(V)}));
  bool IsWide = Ty->getIntegerBitWidth() >= 32;
  Polynomial Size = integerFor(V);
  if (auto *Load = dyn_cast<LoadInst>(V))
    GetPointerBaseWithConstantOffset(Load->getPointerOperand(),
                                     Tree.Members[*Size.asAtom()], DL);
  return Symbolic::integer(Size, IsWide, !IsWide);
}

Symbolic Evaluator::compute(Value *V) {
  Type *Ty = V->getType();
  if (auto *Whole = dyn_cast<ConstantInt>(V);
      Whole && Ty->isIntegerTy() && Whole->getBitWidth() <= 64)
    return Symbolic::integer(toInteger(Whole->getValue(), true), true,
                             !Whole->isNegative());
  if (Region.isPrivate(V)) {
    AtomId Buffer = addSymbol({NestSymbol::Own, V});
    Tree.Private.insert(Buffer);
    return Symbolic::pointer(Buffer);
  }
  // A pointer from before the nest is a buffer of its own.
  if (isa<GEPOperator>(V) && Ty->isPointerTy() &&
      (Region.contains(V) || isa<Constant>(V)))
    return computeAddress(*cast<User>(V));
  auto *I = dyn_cast<Instruction>(V);
  if (!I || isa<PHINode, LoadInst>(I))
    return {};
  if (Region.isInvariant(I) && (!Ty->isIntegerTy() || Ty->isIntegerTy(1)) &&
      !partOfPair(Ty))
    return {};
  if (isa<SelectInst, MinMaxIntrinsic>(I) && !Ty->isIntegerTy(1))
    if (Symbolic Chosen = computeSelect(*I);
        Chosen.Kind != Symbolic::Unknown || Ty->isPointerTy())
      return Chosen;
  if (partOfPair(Ty) || isa<ExtractValueInst, ExtractElementInst>(I))
    return Region.isInvariant(I) && !partOfPair(Ty) ? Symbolic()
                                                    : computePair(*I);
  if (!Region.isData(I) && elementTypeOf(Ty)) {
    Symbolic Result = Ty->isIntegerTy(1) ? computeTest(*I) : computeInteger(*I);
    if (Result.Kind != Symbolic::Unknown || Region.isInvariant(I))
      return Result;
  }
  return Region.isInvariant(I) ? Symbolic() : computeNumber(*I);
}

/// \p Value with polynomials that are the integer itself.
Symbolic Evaluator::exact(Symbolic Value, Type *Ty, bool IsSigned) {
  if (Value.Kind != Symbolic::Integer)
    return {};
  if (IsSigned ? Value.IsSigned : Value.IsUnsigned)
    return Value;
  Integer Modulus = powerOfTwo(Ty->getIntegerBitWidth()),
          Least = IsSigned ? -Modulus / 2 : 0;
  if (std::optional<Integer> Constant = Value.P.asConstant();
      Constant && !Value.Cap)
    return Symbolic::integer(
        *Constant - floorQuotient(*Constant - Least, Modulus) * Modulus,
        IsSigned, !IsSigned);
  for (const Polynomial &P : {Value.P, Value.Cap.value_or(Value.P)}) {
    if (!Value.IsUnsigned)
      require(P - Least);
    if (!Value.IsSigned)
      require(Least + Modulus - 1 - P);
  }
  (IsSigned ? Value.IsSigned : Value.IsUnsigned) = true;
  return Value;
}

Symbolic Evaluator::computeDivision(Instruction &I) {
  unsigned Opcode = I.getOpcode();
  bool IsSigned = is_contained(
      {Instruction::SDiv, Instruction::SRem, Instruction::AShr}, Opcode);
  const APInt *Constant = nullptr;
  match(I.getOperand(1), m_APInt(Constant));
  bool IsMask = Opcode == Instruction::And;
  if (!Constant && (!I.isIntDivRem() || Region.isInvariant(&I)))
    return {};
  if (IsMask ? !Constant->isMask() && !Constant->isNegatedPowerOf2()
             : Constant && (I.isShift() ? Constant->uge(32)
                                        : !Constant->isStrictlyPositive()))
    return {};
  // Only small divisors come from unrolling or tiles.
  Polynomial Divisor;
  if (Constant)
    Divisor = I.isShift()          ? powerOfTwo(Constant->getZExtValue())
              : !IsMask            ? toInteger(*Constant, false)
              : Constant->isMask() ? toInteger(*Constant, false) + 1
                                   : -toInteger(*Constant, true);
  if (Region.isInvariant(&I) &&
      (Divisor.constantTerm() > 1024 ||
       (isa<PossiblyExactOperator>(I) && I.isExact())))
    return {};
  Symbolic Dividend = exact(I.getOperand(0), IsSigned),
           By = Constant ? Symbolic::integer(Divisor, true)
                         : exact(I.getOperand(1), IsSigned);
  if (Dividend.Kind != Symbolic::Integer || By.Kind != Symbolic::Integer ||
      Dividend.Cap || By.Cap)
    return {};
  Polynomial Result = quotient(Dividend.P, By.P);
  bool IsRemainder = Opcode == Instruction::SRem ||
                     Opcode == Instruction::URem ||
                     (IsMask && Constant->isMask());
  if (IsRemainder)
    Result = Dividend.P - Result * By.P;
  else if (IsMask)
    Result = Result * By.P;
  return Symbolic::integer(Result, Dividend.IsSigned, true);
}

Symbolic Evaluator::computeInteger(Instruction &I) {
  bool IsInvariant = Region.isInvariant(&I);
  unsigned Bits = I.getType()->getIntegerBitWidth();
  if (isa<SExtInst, ZExtInst, TruncInst>(I)) {
    Value *Operand = I.getOperand(0);
    if (Operand->getType()->isIntegerTy(1))
      return {};
    // A struct that is passed by value packs several members into one integer.
    if (IsInvariant && isa<TruncInst>(I) &&
        (isa<Argument, ExtractValueInst, CallBase>(Operand) ||
         match(Operand, m_c_Or(m_Value(), m_Shl(m_Value(), m_Value()))) ||
         any_of(Operand->users(), [](const User *U) {
           return isa<LShrOperator, AShrOperator>(U);
         })))
      return {};
    Symbolic Narrow = valueOf(Operand);
    if (Narrow.Kind != Symbolic::Integer)
      return {};
    if (isa<TruncInst>(I))
      return Narrow.Cap ? Symbolic() : Symbolic::integer(Narrow.P, false);
    Symbolic Wide = exact(Narrow, Operand->getType(), isa<SExtInst>(I));
    Wide.IsSigned = true;
    Wide.IsUnsigned = isa<ZExtInst>(I);
    return Wide;
  }

  if (I.isIntDivRem() ||
      is_contained({Instruction::LShr, Instruction::AShr, Instruction::And},
                   I.getOpcode()))
    return computeDivision(I);

  bool IsDisjoint = match(&I, m_DisjointOr(m_Value(), m_Value()));
  bool IsNot = match(&I, m_Xor(m_Value(), m_AllOnes()));
  const APInt *Shift = nullptr;
  if (!isa<BinaryOperator>(I) ||
      !(isa<OverflowingBinaryOperator>(I) || IsDisjoint || IsNot) ||
      (I.isShift() &&
       !(match(I.getOperand(1), m_APInt(Shift)) && Shift->ult(Bits - 1))))
    return {};
  // The distance of two pointers is one size.
  if (IsInvariant && isa<PtrToIntInst>(I.getOperand(0)))
    return {};
  Value *End, *Start;
  if (match(&I, m_Sub(m_PtrToInt(m_Value(End)), m_PtrToInt(m_Value(Start))))) {
    Symbolic To = valueOf(End), From = valueOf(Start);
    return To.Kind == Symbolic::Pointer && From.Kind == Symbolic::Pointer &&
                   Bits == DL.getPointerSizeInBits() &&
                   countFromOneBase(From, To, false)
               ? Symbolic::integer(To.P - From.P, false)
               : Symbolic();
  }
  Symbolic Left = valueOf(I.getOperand(0)), Right = valueOf(I.getOperand(1));
  bool Adds = IsDisjoint || I.getOpcode() == Instruction::Add;
  if (Adds && Right.Cap)
    std::swap(Left, Right);
  if (Left.Kind != Symbolic::Integer || Right.Kind != Symbolic::Integer ||
      Right.Cap)
    return {};
  auto Apply = [&](const Polynomial &P) {
    return Adds    ? P + Right.P
           : IsNot ? -P - 1
           : Shift ? P * powerOfTwo(Shift->getZExtValue())
           : I.getOpcode() == Instruction::Sub ? P - Right.P
                                               : P * Right.P;
  };
  Symbolic Result =
      Symbolic::integer(Apply(Left.P),
                        Left.IsSigned && Right.IsSigned &&
                            (IsDisjoint || IsNot || I.hasNoSignedWrap()),
                        Left.IsUnsigned && Right.IsUnsigned && !IsNot &&
                            (IsDisjoint || I.hasNoUnsignedWrap()));
  if (Left.Cap) {
    if (!Adds && I.getOpcode() != Instruction::Sub)
      return {};
    Result.Cap = Apply(*Left.Cap);
  } else if (!Result.IsSigned && !Result.IsUnsigned) {
    Result.P = Result.P.residues(powerOfTwo(Bits));
  }
  return Result;
}

/// For contiguous arrays flang subscripts with (Offset >> 3) + Index, which the
/// address shifts back. Where 8 divides each stride in Offset, nothing is lost.
std::optional<Polynomial> Evaluator::shiftBack(Value *Subscript,
                                               uint64_t Bytes) {
  Value *Shifted = nullptr, *Rest = nullptr;
  auto Shift = m_AShr(m_Value(Shifted), m_SpecificInt(Log2_64(Bytes)));
  if (!isPowerOf2_64(Bytes) || !Subscript->getType()->isIntegerTy(64) ||
      Region.isInvariant(Subscript) ||
      !match(Subscript, m_c_Add(Shift, m_Value(Rest))))
    return std::nullopt;
  Symbolic Offset = valueOf(Shifted), Index = valueOf(Rest);
  if (Offset.Kind != Symbolic::Integer || Index.Kind != Symbolic::Integer ||
      Offset.Cap || Index.Cap ||
      any_of(Offset.P.terms(), [&](const Term &Each) {
        return all_of(Each.Atoms, isIndex) && Each.Coefficient % Bytes;
      }))
    return std::nullopt;
  for (const Term &Each : Offset.P.terms()) {
    Term Stride;
    copy_if(Each.Atoms, std::back_inserter(Stride.Atoms), std::not_fn(isIndex));
    if (Each.Coefficient % Bytes)
      exactQuotient(Stride, Integer(Bytes));
  }
  return Offset.P + Index.P * Integer(Bytes);
}

Symbolic Evaluator::computeAddress(User &Address) {
  auto &GEP = cast<GEPOperator>(Address);
  Symbolic Result = valueOf(GEP.getPointerOperand());
  if (Result.Kind != Symbolic::Pointer)
    return {};
  Result.IsSigned &= GEP.isInBounds();
  for (auto Level = gep_type_begin(GEP); Level != gep_type_end(GEP); ++Level) {
    Value *Subscript = Level.getOperand();
    if (StructType *Struct = Level.getStructTypeOrNull()) {
      Result.P += Integer(DL.getStructLayout(Struct)->getElementOffset(
          cast<ConstantInt>(Subscript)->getZExtValue()));
      continue;
    }
    TypeSize Stride = Level.getSequentialElementStride(DL);
    if (Stride.isScalable())
      return {};
    if (std::optional<Polynomial> Offset = shiftBack(Subscript, Stride)) {
      Result.P += *Offset;
      continue;
    }
    // Addresses themselves are computed modulo 2^64.
    Symbolic Position = Subscript->getType()->isIntegerTy(64)
                            ? valueOf(Subscript)
                            : exact(Subscript, /*IsSigned=*/true);
    if (Position.Kind != Symbolic::Integer || Position.Cap)
      return {};
    Result.P += Position.P * Integer(Stride.getFixedValue());
  }
  if (Result.P.isTooLarge() || any_of(Result.P.terms(), [](const Term &Each) {
        return magnitude(Each.Coefficient) > MaxOffset;
      }))
    return {};
  return Result;
}
