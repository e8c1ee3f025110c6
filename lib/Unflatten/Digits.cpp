//===- Digits.cpp - The quotients and remainders of a flat index ----------===//

#include "chainfold/Unflatten/Digits.h"
#include "llvm/Analysis/LoopIterator.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;

namespace chainfold {

constexpr Integer MaxMaskExtent = powerOfTwo(24);
constexpr unsigned MaxProductDepth = 4;

static bool isIndexType(const Type *Ty) {
  return Ty->isIntegerTy() && Ty->getIntegerBitWidth() > 1 &&
         Ty->getIntegerBitWidth() <= 64;
}

/// Whether \p Pointer is no more than an integer of at most 64 bits.
static bool isPlainAddress(const Value &Pointer, const Loop &L) {
  const DataLayout &DL = L.getHeader()->getDataLayout();
  Type *Ty = Pointer.getType();
  return !DL.isNonIntegralPointerType(Ty) &&
         DL.getPointerTypeSizeInBits(Ty) <= 64 &&
         DL.getPointerTypeSizeInBits(Ty) == DL.getIndexTypeSizeInBits(Ty);
}

bool isDivisionLike(const Instruction &I) {
  if (!isa<BinaryOperator>(I) || !isIndexType(I.getType()))
    return false;
  const APInt *C;
  return I.isIntDivRem() ||
         (match(&I, m_Shr(m_Value(), m_APInt(C))) &&
          C->ult(C->getBitWidth() - 1)) ||
         (match(&I, m_And(m_Value(), m_APInt(C))) && C->isShiftedMask());
}

int64_t getIndexLimit(unsigned Width) {
  // LLVM narrows unsigned divisions to the last bit.
  return Width < 32 ? int64_t(maxUIntN(Width)) : maxIntN(Width);
}

static int64_t getOperandLimit(const Instruction &I) {
  unsigned Width = I.getOperand(0)->getType()->getIntegerBitWidth();
  bool Signed = is_contained(
      {Instruction::SDiv, Instruction::SRem, Instruction::AShr}, I.getOpcode());
  return Signed ? maxIntN(Width) : getIndexLimit(Width);
}

Digits::Digits(Loop &L, const LoopInfo &LI) : L(&L) {
  addAtom();
  LoopBlocksRPO Blocks(&L);
  Blocks.perform(&LI);
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : *Block) {
      Pending.clear();
      std::optional<Polynomial> Form =
          isIndexType(I.getType()) ? readCorrection(&I) : std::nullopt;
      bool IsCorrection = Form.has_value();
      if (!IsCorrection) {
        Pending.clear();
        Form = read(I);
      }
      if (Form && !Form->isTooLarge())
        Readings[&I] = {recompose(*Form), Pending, IsCorrection};
    }
}

AtomId Digits::addAtom(Value *Invariant) {
  Invariants.push_back(Invariant);
  return Invariants.size() - 1;
}

const DigitPair *Digits::findPair(AtomId Atom) const {
  const DigitPair *Found = find_if(Pairs, [&](const DigitPair &Pair) {
    return Pair.Quotient == Atom || Pair.Remainder == Atom;
  });
  return Found == Pairs.end() ? nullptr : Found;
}

SmallVector<AtomId, 8> Digits::getMovingAtoms(const Polynomial &P) const {
  SmallVector<AtomId, 8> Moving = P.atoms();
  erase_if(Moving, [&](AtomId Atom) { return Invariants[Atom]; });
  return Moving;
}

bool Digits::isLinear(const Polynomial &P) const {
  return !P.isTooLarge() && all_of(P.terms(), [&](const Term &T) {
    return magnitude(T.Coefficient) <= INT64_MAX &&
           count_if(T.Atoms, [&](AtomId A) { return !Invariants[A]; }) <= 1;
  });
}

/// Finds x % d in x - x/d*d.
Polynomial Digits::recompose(Polynomial P) const {
  for (const DigitPair &Pair : Pairs) {
    if (!P.mentions(Pair.Quotient))
      continue;
    Polynomial Rounded = Polynomial::atom(Pair.Quotient) * Pair.Divisor;
    auto [Times, Rest] = P.divide(Rounded);
    Polynomial Other = Rest + Times * (Pair.Dividend.whole() -
                                       Polynomial::atom(Pair.Remainder));
    if (!Other.isTooLarge() &&
        getMovingAtoms(Other).size() < getMovingAtoms(P).size())
      P = Other;
  }
  return P;
}

bool Digits::require(const Polynomial &P, int64_t Low, int64_t High) {
  // The first iteration may be known to fail.
  Polynomial First = P.divide(Polynomial::atom(Iteration)).second;
  Integer Value = First.asConstant().value_or(Low);
  if (!isLinear(P) || Value < Low || Value > High)
    return false;
  Pending.push_back({P, Low, High});
  return true;
}

std::optional<Polynomial> Digits::readOperand(Value *V) {
  if (isIndexType(V->getType()) && L->isLoopInvariant(V))
    if (std::optional<Polynomial> Correction = readCorrection(V))
      return Correction;
  return readPlainOperand(V);
}

std::optional<Polynomial> Digits::readPlainOperand(Value *V) {
  if (!isIndexType(V->getType()))
    return std::nullopt;
  if (!L->isLoopInvariant(V)) {
    const auto *Found = Readings.find(cast<Instruction>(V));
    return Found == Readings.end() ? std::nullopt
                                   : std::optional(Found->second.Form);
  }
  return readInvariant(V, 0);
}

/// One form for n, -n and their extensions, and for a product in any order.
Polynomial Digits::readInvariant(Value *V, unsigned Depth) {
  Value *Inner, *Other;
  if (Depth < MaxProductDepth) {
    if (match(V, m_Neg(m_Value(Inner))))
      return -readInvariant(Inner, Depth + 1);
    if (match(V, m_Mul(m_Value(Inner), m_Value(Other)))) {
      Polynomial Left = readInvariant(Inner, Depth + 1);
      if (Polynomial Product = Left * readInvariant(Other, Depth + 1);
          isLinear(Product))
        return Product;
    }
  }
  if (match(V, m_SExtLike(m_Value(Inner))))
    V = Inner;
  if (auto *Constant = dyn_cast<ConstantInt>(V))
    return Constant->getSExtValue();
  if (match(V, m_PtrToIntSameSize(L->getHeader()->getDataLayout(),
                                  m_Value(Inner))) &&
      isPlainAddress(*Inner, *L))
    V = Inner;
  return getAtom(V);
}

Polynomial Digits::getAtom(Value *Invariant) {
  auto [Known, IsNew] = Atoms.try_emplace(Invariant);
  if (IsNew)
    Known->second = addAtom(Invariant);
  return Polynomial::atom(Known->second);
}

/// The address in a pointer that moves by an invariant, as in p - begin.
std::optional<Polynomial> Digits::readAddress(Value *Pointer) {
  auto *Phi = dyn_cast<PHINode>(Pointer);
  if (!Phi || Phi->getParent() != L->getHeader() ||
      Phi->getNumIncomingValues() != 2 || !isPlainAddress(*Phi, *L))
    return std::nullopt;
  int Back = Phi->getBasicBlockIndex(L->getLoopLatch());
  auto *Next = dyn_cast<GEPOperator>(Phi->getIncomingValue(Back));
  const DataLayout &DL = Phi->getDataLayout();
  APInt Step(DL.getIndexTypeSizeInBits(Phi->getType()), 0);
  if (!Next || Next->getPointerOperand() != Phi)
    return std::nullopt;
  Polynomial Bytes;
  if (Next->accumulateConstantOffset(DL, Step))
    Bytes = Step.getSExtValue();
  else if (Value *Amount = Next->getOperand(1);
           Next->getSourceElementType()->isIntegerTy(8) &&
           L->isLoopInvariant(Amount) &&
           Amount->getType()->isIntegerTy(Step.getBitWidth()))
    Bytes = readInvariant(Amount, 0);
  else
    return std::nullopt;
  return getAtom(Phi->getIncomingValue(1 - Back)) +
         Polynomial::atom(Iteration) * Bytes;
}

std::optional<Polynomial>
Digits::readPointer(Value *Pointer,
                    SmallVectorImpl<Instruction *> &Subscripts) {
  const DataLayout &DL = L->getHeader()->getDataLayout();
  if (!isPlainAddress(*Pointer, *L) ||
      DL.getPointerTypeSizeInBits(Pointer->getType()) != 64)
    return std::nullopt;
  if (L->isLoopInvariant(Pointer))
    return getAtom(Pointer);
  auto *GEP = dyn_cast<GetElementPtrInst>(Pointer);
  if (!GEP)
    return readAddress(Pointer);
  std::optional<Polynomial> Sum =
      readPointer(GEP->getPointerOperand(), Subscripts);
  if (!Sum || GEP->getSourceElementType()->isScalableTy())
    return std::nullopt;
  for (auto Step = gep_type_begin(GEP); Step != gep_type_end(GEP); ++Step) {
    Value *Subscript = Step.getOperand();
    if (StructType *Record = Step.getStructTypeOrNull()) {
      *Sum = *Sum + DL.getStructLayout(Record)
                        ->getElementOffset(
                            cast<ConstantInt>(Subscript)->getZExtValue())
                        .getFixedValue();
      continue;
    }
    std::optional<Polynomial> Form = readPlainOperand(Subscript);
    if (!Form || !Subscript->getType()->isIntegerTy(64))
      return std::nullopt;
    *Sum = *Sum + *Form * Step.getSequentialElementStride(DL).getFixedValue();
    if (auto *I = dyn_cast<Instruction>(Subscript))
      Subscripts.push_back(I);
  }
  return isLinear(*Sum) ? Sum : std::nullopt;
}

std::optional<Polynomial> Digits::read(Instruction &I) {
  if (!isIndexType(I.getType()))
    return std::nullopt;
  if (auto *Phi = dyn_cast<PHINode>(&I))
    return readInduction(*Phi);
  if (Value *Pointer;
      match(&I, m_PtrToIntSameSize(I.getDataLayout(), m_Value(Pointer))))
    return readAddress(Pointer);
  if (isDivisionLike(I))
    return readDivision(I);
  if (isa<BinaryOperator>(I))
    return readArithmetic(I);
  if (!isa<TruncInst, SExtInst, ZExtInst, FreezeInst>(I))
    return std::nullopt;
  std::optional<Polynomial> Operand = readOperand(I.getOperand(0));
  unsigned Width = I.getOperand(0)->getType()->getScalarSizeInBits();
  if (!Operand ||
      (isa<SExtInst>(I) &&
       !require(*Operand, minIntN(Width), maxIntN(Width))) ||
      (isa<ZExtInst>(I) && !require(*Operand, 0, getIndexLimit(Width))))
    return std::nullopt;
  return Operand;
}

std::optional<Polynomial> Digits::readInduction(PHINode &Phi) {
  if (Phi.getParent() != L->getHeader() || Phi.getNumIncomingValues() != 2)
    return std::nullopt;
  int Back = Phi.getBasicBlockIndex(L->getLoopLatch());
  Value *Next = Phi.getIncomingValue(Back);
  Value *Amount;
  bool Down = match(Next, m_Sub(m_Specific(&Phi), m_Value(Amount)));
  if ((!Down && !match(Next, m_c_Add(m_Specific(&Phi), m_Value(Amount)))) ||
      !L->isLoopInvariant(Amount))
    return std::nullopt;
  Polynomial Step = *readOperand(Amount) * (Down ? -1 : 1);
  return *readOperand(Phi.getIncomingValue(1 - Back)) +
         Step * Polynomial::atom(Iteration);
}

std::optional<Polynomial> Digits::readArithmetic(Instruction &I) {
  std::optional<Polynomial> Left = readOperand(I.getOperand(0));
  std::optional<Polynomial> Right = readOperand(I.getOperand(1));
  if (!Left || !Right)
    return std::nullopt;
  if (match(&I, m_AddLike(m_Value(), m_Value())))
    return *Left + *Right;
  if (I.getOpcode() == Instruction::Sub)
    return *Left - *Right;
  if (I.getOpcode() == Instruction::Mul)
    return *Left * *Right;
  // With a correction that is zero.
  if (I.isBitwiseLogicOp() && (Left->isZero() || Right->isZero()))
    return I.getOpcode() == Instruction::And ? 0 : *Left + *Right;
  if (match(&I, m_Xor(m_Value(), m_AllOnes())))
    return -*Left - 1;
  const APInt *Amount;
  if (match(&I, m_Shl(m_Value(), m_APInt(Amount))) && Amount->ult(63))
    return *Left * powerOfTwo(Amount->getZExtValue());
  return std::nullopt;
}

std::optional<Polynomial> Digits::readDivision(Instruction &I) {
  std::optional<Polynomial> X = readOperand(I.getOperand(0));
  auto *Constant = dyn_cast<ConstantInt>(I.getOperand(1));
  if (!X)
    return std::nullopt;
  if (I.isIntDivRem()) {
    std::optional<Polynomial> Divisor =
        Constant ? Polynomial(Constant->getZExtValue())
                 : readOperand(I.getOperand(1));
    bool IsRemainder = I.getOpcode() == Instruction::URem ||
                       I.getOpcode() == Instruction::SRem;
    return Divisor ? readDigit(*X, *Divisor, IsRemainder, I) : std::nullopt;
  }
  const APInt &Bits = Constant->getValue();
  if (I.isShift())
    return readDigit(*X, powerOfTwo(Bits.getZExtValue()), false, I);

  // x & (High - Low) is x % High / Low * Low. A huge High is no extent, only
  // what LLVM knows of x, or an extension.
  Integer High = powerOfTwo(Bits.getActiveBits());
  Integer Low = powerOfTwo(Bits.countr_zero());
  Integer Limit = getOperandLimit(I);
  if (High <= std::min(Limit, MaxMaskExtent))
    X = readDigit(*X, High, true, I);
  else if (!require(*X, 0, int64_t(std::min(Limit, High - 1))))
    return std::nullopt;
  if (X && Low > 1)
    X = readDigit(*X, Low, false, I);
  return X ? std::optional(*X * Low) : std::nullopt;
}

/// The largest constant that divides every term of both.
static Integer findCommonFactor(const Polynomial &A, const Polynomial &B) {
  Integer Factor = 0;
  for (const Term &T : concat<const Term>(A.terms(), B.terms()))
    Factor = greatestCommonDivisor(Factor, T.Coefficient);
  return Factor;
}

/// Takes x % (a * Extent) to x, which leaves the same remainder.
Polynomial Digits::dropMultiples(Polynomial P, const Polynomial &Extent) const {
  while (std::optional<AtomId> Atom = P.asAtom()) {
    const DigitPair *Pair = findPair(*Atom);
    if (!Pair || Pair->Remainder != *Atom ||
        !Pair->Divisor.divide(Extent).second.isZero())
      break;
    P = Pair->Dividend.whole();
  }
  return P;
}

std::optional<Polynomial> Digits::readDigit(Polynomial Dividend,
                                            Polynomial Divisor,
                                            bool IsRemainder, Instruction &I) {
  int64_t Limit = getOperandLimit(I);
  if (Divisor.isZero() || !isLinear(Dividend) ||
      !getMovingAtoms(Divisor).empty() || !require(Divisor, 1, Limit))
    return std::nullopt;
  // InstCombine turns x / 2 * 4 into 2x & -4, and an extension into two shifts.
  Integer Factor = findCommonFactor(Dividend, Divisor);
  bool IsExtension = Divisor == Factor && I.getOpcode() == Instruction::AShr;
  if (!require(Dividend, IsExtension ? -Limit : 0, Limit))
    return std::nullopt;
  Dividend = Dividend.divide(Factor).first;
  Divisor = Divisor.divide(Factor).first;
  if (Divisor == 1)
    return IsRemainder ? 0 : Dividend;
  SmallVector<AtomId, 8> Moving = getMovingAtoms(Dividend);
  if (Moving.size() != 1)
    return std::nullopt;
  auto [Scale, Offset] = Dividend.divide(Polynomial::atom(Moving.front()));
  if (Moving.front() != Iteration && Scale != 1)
    return std::nullopt;
  if (const DigitPair *Inner = findPair(Moving.front());
      Inner && !IsRemainder && Dividend.asAtom() == Inner->Quotient &&
      Inner->Origin->getType() == I.getType() &&
      getOperandLimit(*Inner->Origin) == Limit && Limit > MaxMaskExtent) {
    Polynomial Both = Inner->Divisor * Divisor;
    // It also turns x / 32 * 2 into (x >> 4) & -2.
    if (!I.isIntDivRem() &&
        Both.asConstant().value_or(Unbounded) <= MaxMaskExtent)
      return readDigit(Inner->Dividend.whole(), Both, false, I);
    // x / w / h has runs of w * h, unless something needs x / w.
    if (I.isIntDivRem() && I.getOperand(0) == Inner->Origin &&
        Inner->Origin->hasOneUse() && isLinear(Both)) {
      Pairs[Inner - Pairs.begin()].IsPassedOver = true;
      return readDigit(Inner->Dividend.whole(), Both, false, I);
    }
  }

  const DigitPair *Pair = find_if(Pairs, [&](const DigitPair &Known) {
    return Known.Dividend.whole() == Dividend && Known.Divisor == Divisor;
  });
  // Two pairs with the same runs would split each of them again.
  if (Pair == Pairs.end()) {
    Polynomial Source = dropMultiples(Dividend, Divisor);
    const DigitPair *Twin = find_if(Pairs, [&](const DigitPair &Known) {
      return Known.Divisor == Divisor &&
             dropMultiples(Known.Dividend.whole(), Divisor) == Source;
    });
    if (Twin != Pairs.end() && IsRemainder) {
      Pair = Twin;
    } else if (Twin != Pairs.end() && Source != Dividend) {
      // x % (a * d) / d is x / d % a.
      const DigitPair &Outer = *findPair(Moving.front());
      if (Outer.Dividend.whole() == Twin->Dividend.whole() &&
          Twin->Origin->getType() == I.getType())
        return readDigit(Polynomial::atom(Twin->Quotient),
                         Outer.Divisor.divide(Divisor).first, true, I);
    }
  }
  if (Pair == Pairs.end()) {
    if (Pairs.size() == MaxPairs)
      return std::nullopt;
    Pairs.push_back(
        {{Moving.front(), Scale, Offset}, Divisor, addAtom(), addAtom(), &I});
    Pair = &Pairs.back();
  }
  return IsRemainder ? Polynomial::atom(Pair->Remainder) * Factor
                     : Polynomial::atom(Pair->Quotient);
}

} // namespace chainfold
