//===- Symbols.cpp - The values of a function as atoms --------------------===//

#include "chainfold/Matmul/Analysis/Symbols.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// Of the arithmetic that is taken apart.
constexpr unsigned MaxDepth = 12, MaxVisited = 256, MaxTerms = 6, MaxDegree = 7;

bool SymbolTable::isFull() const {
  return FirstSymbol + Values.size() >= FirstPart;
}

AtomId SymbolTable::atomOf(Value *V) {
  AtomId New = FirstSymbol + Values.size();
  if (V)
    if (auto [Known, IsNew] = Atoms.try_emplace(V, New); !IsNew)
      return Known->second;
  Values.push_back(V);
  Ranges.emplace_back(-Unbounded, Unbounded);
  if (V && V->getType()->isIntegerTy() &&
      V->getType()->getIntegerBitWidth() <= 64) {
    // What metadata and flags promise would not hold for an early copy.
    ConstantRange Known = ConstantRange::fromKnownBits(
        knownBitsWithoutFlags(*V, Facts.F.getDataLayout()),
        /*IsSigned=*/true);
    Ranges.back() = {toInteger(Known.getSignedMin(), true),
                     toInteger(Known.getSignedMax(), true)};
  }
  return New;
}

std::pair<Integer, Integer> SymbolTable::rangeOf(const Polynomial &P) const {
  if (P.isTooLarge())
    return {-Unbounded, Unbounded};
  std::pair<Integer, Integer> Total;
  for (const Term &Each : P.terms()) {
    std::pair<Integer, Integer> Product(Each.Coefficient, Each.Coefficient);
    for (AtomId Atom : Each.Atoms) {
      auto [Least, Greatest] = Ranges[Atom - FirstSymbol];
      Product = std::minmax({saturatingProduct(Product.first, Least),
                             saturatingProduct(Product.first, Greatest),
                             saturatingProduct(Product.second, Least),
                             saturatingProduct(Product.second, Greatest)});
    }
    if (Product.first <= -Unbounded / 128 || Product.second >= Unbounded / 128)
      return {-Unbounded, Unbounded};
    Total = {Total.first + Product.first, Total.second + Product.second};
  }
  return Total;
}

/// \p P, which is then not only congruent to a value of that width, but equal.
Polynomial SymbolTable::fit(Polynomial P, unsigned Bits,
                            Conditions &Holds) const {
  auto [Least, Greatest] = rangeOf(P);
  // The tests themselves have 64 bits.
  Integer Limit = powerOfTwo(Bits - 1),
          Tested = std::min(Limit, powerOfTwo(62));
  if (Least < -Limit)
    Holds.NotNegative.push_back(P + Tested);
  if (Greatest >= Limit)
    Holds.NotNegative.push_back(Tested - 1 - P);
  return P;
}

/// Unless \p IsExact, the result is right modulo the width of \p V.
Polynomial SymbolTable::read(Value *V, Conditions &Holds, bool IsExact,
                             unsigned Depth) {
  V = Facts.forward(V);
  unsigned Bits = V->getType()->getIntegerBitWidth();
  const APInt *Known = nullptr;
  if (Bits > 64 || isa<UndefValue>(V))
    return Polynomial::tooLarge();
  if (match(V, m_APInt(Known)))
    return toInteger(*Known, true);
  Value *A = nullptr, *B = nullptr;
  Visited = Depth ? Visited + 1 : 0;
  if (Depth >= MaxDepth || Visited > MaxVisited || Bits < 32)
    return Polynomial::atom(atomOf(V));

  Conditions Needed;
  Polynomial P = Polynomial::tooLarge();
  auto *Wrapping = dyn_cast<OverflowingBinaryOperator>(V);
  bool MayWrap = Wrapping && !Wrapping->hasNoSignedWrap();
  auto Operand = [&](Value *Of) {
    return read(Of, Needed, IsExact && !MayWrap, Depth + 1);
  };
  auto Binary = [&](auto Combine) {
    Polynomial Left = Operand(A);
    return Combine(Left, Operand(B));
  };
  if (match(V, m_AddLike(m_Value(A), m_Value(B)))) {
    P = Binary(std::plus<>());
  } else if (match(V, m_Sub(m_PtrToInt(m_Value(A)), m_PtrToInt(m_Value(B))))) {
    MayWrap = true;
    P = distance(B, A, Needed, Depth + 1);
  } else if (match(V, m_Sub(m_Value(A), m_Value(B))) && !isa<PtrToIntInst>(A)) {
    P = Binary(std::minus<>());
  } else if (match(V, m_Mul(m_Value(A), m_Value(B)))) {
    P = Binary(std::multiplies<>());
  } else if (match(V, m_Shl(m_Value(A), m_APInt(Known))) && Known->ule(35) &&
             Known->ult(Bits - 1)) {
    P = Operand(A) * powerOfTwo(Known->getZExtValue());
  } else if (match(V, m_Shr(m_Value(A), m_APInt(Known))) &&
             Known->ult(Bits - 1)) {
    // A count of bytes becomes one of elements, or a narrow number is extended.
    unsigned Shift = Known->getZExtValue();
    auto [Quotient, Rest] =
        read(A, Needed, false, Depth + 1).divide(powerOfTwo(Shift));
    // Two sizes may be passed as the halves of one number.
    auto IsPair = [&](AtomId Atom) {
      return any_of(valueOf(Atom)->users(), [](User *U) {
        return match(U, m_Shr(m_Value(), m_SpecificInt(32)));
      });
    };
    if (Rest.isZero() && !(Shift == 32 && any_of(Quotient.atoms(), IsPair)))
      P = fit(Quotient, Bits - Shift, Needed);
    if (isa<LShrOperator>(V))
      Needed.NotNegative.push_back(P);
  } else if (match(V, m_ZExtOrSExt(m_Value(A))) &&
             A->getType()->isIntegerTy(32) &&
             (IsExact || match(V, m_SExtLike(m_Value())))) {
    P = read(A, Needed, true, Depth + 1);
    if (IsExact && isa<ZExtInst>(V))
      Needed.NotNegative.push_back(P);
  } else if (Value *Usual = usualValue(V, Needed, Depth + 1)) {
    P = Operand(Usual);
  }
  // What a join is made of may have been computed in one of its branches.
  auto IsElsewhere = [&](AtomId Atom) {
    return isa<Instruction>(V) &&
           !Facts.DT.dominates(valueOf(Atom), cast<Instruction>(V));
  };
  bool Joins = isa<PHINode>(V) || (A && A->getType()->isPointerTy());
  if (P.isTooLarge() || P.size() > MaxTerms ||
      (Joins && any_of(P.atoms(), IsElsewhere)) ||
      any_of(P.terms(), [](const Term &Each) {
        return Each.Atoms.size() > MaxDegree ||
               magnitude(Each.Coefficient) > powerOfTwo(40);
      }))
    return Polynomial::atom(atomOf(V));
  Holds.append(Needed);
  return IsExact && MayWrap ? fit(P, Bits, Holds) : P;
}

Expr SymbolTable::scalar(Value *V, ElementType Type) {
  V = Facts.forward(V);
  if (auto *Real = dyn_cast<ConstantFP>(V))
    return Expr::constant(Real->getValue().bitcastToAPInt().getZExtValue(),
                          Type);
  if (auto *Whole = dyn_cast<ConstantInt>(V);
      Whole && Whole->getBitWidth() <= 64)
    return Expr::constant(Whole->getZExtValue(), Type);
  return Expr::symbol(atomOf(V), Type);
}

Access SymbolTable::element(Value *Pointer, ElementType Type, Conditions &Holds,
                            unsigned Depth) {
  const DataLayout &DL = Facts.F.getDataLayout();
  Polynomial Address;
  Pointer = Facts.forward(Pointer);
  for (unsigned Offsets = 0; Offsets < MaxDepth; ++Offsets) {
    auto *Offset = dyn_cast<GEPOperator>(Pointer);
    if (!Offset || Offset->getSourceElementType()->isScalableTy())
      break;
    Conditions Needed;
    Polynomial Sum = Address;
    for (auto Index = gep_type_begin(Offset); Index != gep_type_end(Offset);
         ++Index) {
      Value *Subscript = Index.getOperand();
      if (StructType *Fields = Index.getStructTypeOrNull())
        Sum += Integer(
            DL.getStructLayout(Fields)
                ->getElementOffset(cast<ConstantInt>(Subscript)->getZExtValue())
                .getFixedValue());
      else
        Sum += read(Subscript, Needed, !Subscript->getType()->isIntegerTy(64),
                    Depth) *
               Integer(Index.getSequentialElementStride(DL).getFixedValue());
    }
    if (Sum.isTooLarge() || Sum.size() > 2 * MaxTerms)
      break;
    Holds.append(Needed);
    Address = Sum;
    Pointer = Facts.forward(Offset->getPointerOperand());
  }
  return {atomOf(Pointer), Address, Type};
}
