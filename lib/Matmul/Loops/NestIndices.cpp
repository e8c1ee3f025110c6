//===- NestIndices.cpp - The integers of a loop nest ----------------------===//
//
// While a value is read, each phi of a loop around it is an atom. Solving the
// phis of a loop turns them into its counter, and a value that is used after
// its loop has that counter at its last value.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Loops/NestIndices.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxReadDepth = 64;

Polynomial NestAddress::strideOf(const Loop *L) const {
  for (const auto &[Owner, Stride] : Strides)
    if (Owner == L)
      return Stride;
  return 0;
}

bool chainfold::looksNegative(const Polynomial &P) {
  return P.size() &&
         all_of(P.terms(), [](const Term &T) { return T.Coefficient < 0; });
}

Polynomial NestIndices::atom(const Atom &New) {
  auto Key = [](const Atom &A) {
    return std::tie(A.Kind, A.V, A.Extension, A.L, A.Dividend, A.Shift);
  };
  AtomId Id =
      find_if(Atoms, [&](const Atom &Old) { return Key(Old) == Key(New); }) -
      Atoms.begin();
  if (Id == Atoms.size())
    Atoms.push_back(New);
  return Polynomial::atom(Id);
}

Polynomial NestIndices::counter(const Loop *L) {
  return atom({AtomKind::Counter, nullptr, Sign::Signed, L});
}

bool NestIndices::isNumber(const Polynomial &P) const {
  return !P.isTooLarge() && all_of(P.atoms(), [&](AtomId Id) {
    return Atoms[Id].Kind == AtomKind::Number ||
           Atoms[Id].Kind == AtomKind::Quotient ||
           Atoms[Id].Kind == AtomKind::Table;
  });
}

bool NestIndices::mentionsTable(const Polynomial &P) const {
  return any_of(P.atoms(),
                [&](AtomId Id) { return Atoms[Id].Kind == AtomKind::Table; });
}

std::pair<Polynomial, Polynomial> NestIndices::splitTable(const Polynomial &P) {
  auto [InTable, InRow] = P.divide(tableScale());
  if (mentionsTable(InTable) || mentionsTable(InRow))
    return {Polynomial::tooLarge(), Polynomial::tooLarge()};
  return {InTable, InRow};
}

Polynomial NestIndices::asNumber(const Polynomial &P) {
  return P.substitute([&](AtomId Id) -> std::optional<Polynomial> {
    if (Atoms[Id].Kind != AtomKind::Pointer)
      return std::nullopt;
    return atom({AtomKind::Number, Atoms[Id].V});
  });
}

static bool isNarrow(const Value *V) {
  return V->getType()->isIntegerTy() && V->getType()->getIntegerBitWidth() < 64;
}

/// Whether \p Op gives the true result of its operands, read with that sign.
static bool isExactOperation(const Operator &Op, bool Signed) {
  if (const auto *Arithmetic = dyn_cast<OverflowingBinaryOperator>(&Op))
    return Signed ? Arithmetic->hasNoSignedWrap()
                  : Arithmetic->hasNoUnsignedWrap();
  if (const auto *GEP = dyn_cast<GEPOperator>(&Op))
    return GEP->isInBounds();
  return Op.getOpcode() == Instruction::ZExt ||
         Op.getOpcode() == Instruction::Or ||
         (Signed && Op.getOpcode() == Instruction::SExt);
}

bool NestIndices::neverWraps(Value *V, Sign Extension) const {
  SmallSetVector<Value *, 8> Parts;
  Parts.insert(Path.resolve(V));
  for (size_t Next = 0; Next < Parts.size(); ++Next) {
    if (Region.isInvariant(Parts[Next]))
      continue;
    auto *I = cast<Instruction>(Parts[Next]);
    if (!isa<PHINode>(I) &&
        !isExactOperation(*cast<Operator>(I), Extension == Sign::Signed))
      return false;
    // An extension and an element pointer see to their integer operands.
    if (!isa<SExtInst, ZExtInst>(I))
      for (Value *Operand : I->operands())
        if (Operand->getType()->isPointerTy() == I->getType()->isPointerTy())
          Parts.insert(Path.resolve(Operand));
  }
  return true;
}

Polynomial NestIndices::readModular(Value *V, Sign Extension) {
  Type *Ty = V->getType();
  if (!Ty->isIntOrPtrTy() || Ty->getScalarSizeInBits() > 64)
    return Polynomial::tooLarge();
  if (!isNarrow(V))
    Extension = Sign::Signed;
  bool Signed = Extension == Sign::Signed;
  if (auto *Constant = dyn_cast<ConstantInt>(V))
    return toInteger(Constant->getValue(), Signed);
  if (const Loop *L = Region.carrierOf(V))
    return atom({AtomKind::Phi, V, Extension, L});
  if (auto Known = Read.find({V, Extension}); Known != Read.end())
    return Known->second;

  SaveAndRestore Deeper(ReadDepth, ReadDepth + 1);
  bool IsInvariant = Region.isInvariant(V);
  Polynomial Result = Polynomial::tooLarge();
  // An invariant is always read exactly: as an atom, if it may have wrapped.
  if (auto *Op = dyn_cast<Operator>(V);
      Op && ReadDepth < MaxReadDepth &&
      !(IsInvariant && isNarrow(V) && !isExactOperation(*Op, Signed)))
    Result = readOperation(*Op, Extension);
  if (Result.isTooLarge() && IsInvariant)
    Result = atom({Ty->isPointerTy() ? AtomKind::Pointer : AtomKind::Number, V,
                   Extension});
  return Read[{V, Extension}] = Result;
}

Polynomial NestIndices::readOperation(Operator &Op, Sign Extension) {
  auto Operand = [&](unsigned Index) {
    // Where nothing is promised about wrapping, adding ~0U subtracts one.
    Value *V = Op.getOperand(Index);
    bool IsResidue = isa<ConstantInt>(V) && !isExactOperation(Op, false);
    return readOperand(V, Op, IsResidue ? Sign::Signed : Extension);
  };
  auto ShiftAmount = [&]() -> std::optional<unsigned> {
    auto *Amount = dyn_cast<ConstantInt>(Op.getOperand(1));
    if (!Amount || Amount->uge(std::min(Amount->getBitWidth() - 1, 32U)))
      return std::nullopt;
    return Amount->getZExtValue();
  };
  switch (Op.getOpcode()) {
  case Instruction::Or:
    if (auto *Or = dyn_cast<PossiblyDisjointInst>(&Op);
        !Or || !Or->isDisjoint())
      break;
    return readOperand(Op.getOperand(0), Op, Extension) +
           readOperand(Op.getOperand(1), Op, Extension);
  case Instruction::Add:
    return Operand(0) + Operand(1);
  case Instruction::Sub:
    return Operand(0) - Operand(1);
  case Instruction::Mul:
    return Operand(0) * Operand(1);
  case Instruction::Shl:
    if (std::optional<unsigned> Amount = ShiftAmount())
      return Operand(0) * powerOfTwo(*Amount);
    break;
  case Instruction::AShr:
    // flang turns an offset in bytes into one in elements.
    if (std::optional<unsigned> Amount = ShiftAmount();
        Amount && !isNarrow(&Op) && !Region.isInvariant(&Op)) {
      Polynomial Quotient = shiftRight(Operand(0), *Amount);
      Ranges.push_back({Quotient, cast<Instruction>(Op).getParent(),
                        -powerOfTwo(60 - *Amount), powerOfTwo(60 - *Amount)});
      return Quotient;
    }
    break;
  case Instruction::Trunc:
    return Operand(0);
  case Instruction::SExt:
    return readExact(Op.getOperand(0), Op, Sign::Signed);
  case Instruction::ZExt: {
    auto *Cast = dyn_cast<PossiblyNonNegInst>(&Op);
    return readExact(Op.getOperand(0), Op,
                     Cast && Cast->hasNonNeg() ? Sign::Signed : Sign::Unsigned);
  }
  case Instruction::GetElementPtr:
    return readElementPointer(cast<GEPOperator>(Op));
  case Instruction::Load:
    if (Op.getType()->isPointerTy() && !Region.isInvariant(&Op))
      return readOperand(Op.getOperand(0), Op, Sign::Signed) * tableScale();
    break;
  }
  return Polynomial::tooLarge();
}

Polynomial NestIndices::readElementPointer(GEPOperator &GEP) {
  const DataLayout &DL = Region.start().getDataLayout();
  Polynomial Address = readOperand(GEP.getPointerOperand(), GEP, Sign::Signed);
  for (auto Step = gep_type_begin(GEP); Step != gep_type_end(GEP); ++Step) {
    if (Step.getIndexedType()->isScalableTy())
      return Polynomial::tooLarge();
    Value *Index = Step.getOperand();
    if (StructType *Struct = Step.getStructTypeOrNull())
      Address += Integer(
          DL.getStructLayout(Struct)
              ->getElementOffset(cast<ConstantInt>(Index)->getZExtValue())
              .getFixedValue());
    else
      Address += readExact(Index, GEP, Sign::Signed) *
                 Integer(Step.getSequentialElementStride(DL).getFixedValue());
  }
  return Address;
}

Polynomial NestIndices::readOperand(Value *V, Value &User, Sign Extension) {
  Polynomial Result = readModular(Path.resolve(V), Extension);
  if (Region.isInvariant(&User))
    return Result;
  // Leave the loops that have ended by then, which may bring in others.
  const BasicBlock *Block = cast<Instruction>(User).getParent();
  for (;;) {
    SmallVector<AtomId, 8> Ids = Result.atoms();
    auto *Ended = find_if(Ids, [&](AtomId Id) {
      return Atoms[Id].L && !Atoms[Id].L->contains(Block);
    });
    if (Ended == Ids.end())
      return Result;
    const Loop *L = Atoms[*Ended].L;
    Polynomial Last = backEdges(L);
    Result = atIteration(inCounterOf(L, Result), L, Last);
  }
}

Polynomial NestIndices::readExact(Value *V, Value &User, Sign Extension) {
  Polynomial Result = readOperand(V, User, Extension);
  if (isNarrow(V) && !neverWraps(V, Extension)) {
    Integer Half =
        powerOfTwo(std::min(V->getType()->getIntegerBitWidth(), 60U) - 1);
    Integer Lowest = Extension == Sign::Signed ? -Half : 0;
    Ranges.push_back({Result, cast<Instruction>(User).getParent(), Lowest,
                      Lowest + 2 * Half - 1});
  }
  return Result;
}

Polynomial NestIndices::atIteration(const Polynomial &P, const Loop *L,
                                    const Polynomial &Iteration) {
  std::optional<AtomId> Counter = counter(L).asAtom();
  return P.substitute([&](AtomId Id) {
    return Id == Counter ? std::optional(Iteration) : std::nullopt;
  });
}

Polynomial NestIndices::solvePhi(const Atom &Phi) {
  // Phis that depend on each other find this entry, and fail.
  auto [Known, IsNew] =
      Solved.try_emplace({Phi.V, Phi.Extension}, Polynomial::tooLarge());
  if (!IsNew)
    return Known->second;
  auto &Node = *cast<PHINode>(Phi.V);
  Value *Initial = initialValue(Node, *Phi.L);
  if (!Initial)
    return Polynomial::tooLarge();
  Polynomial First = readOperand(Initial, Node, Phi.Extension);
  Polynomial Next =
      readOperand(Node.getIncomingValueForBlock(Path.Loops.lookup(Phi.L).Latch),
                  Node, Phi.Extension);
  Polynomial Step = Next - atom(Phi);
  // A variable that is set afresh in each iteration may still move evenly.
  if (!isNumber(Step)) {
    Polynomial Second;
    std::tie(Step, Second) = inCounterOf(Phi.L, Next).divide(counter(Phi.L));
    if (!isNumber(Step) || !requireEqual(asNumber(Second - Step - First), 0))
      return Polynomial::tooLarge();
  }
  return Solved[{Phi.V, Phi.Extension}] = First + counter(Phi.L) * Step;
}

Polynomial NestIndices::inCounterOf(const Loop *L, const Polynomial &P) {
  return P.substitute([&](AtomId Id) -> std::optional<Polynomial> {
    Atom Phi = Atoms[Id]; // A copy, since solving adds atoms.
    if (Phi.Kind != AtomKind::Phi || Phi.L != L)
      return std::nullopt;
    return solvePhi(Phi);
  });
}

std::optional<NestAddress> NestIndices::splitByLoop(Polynomial P,
                                                    const BasicBlock *Block) {
  NestAddress Split;
  for (const Loop *L : Region.loopsAround(Block)) {
    auto [Stride, Rest] = inCounterOf(L, P).divide(counter(L));
    if (!isNumber(Stride))
      return std::nullopt;
    if (!Stride.isZero())
      Split.Strides.push_back({L, Stride});
    P = Rest;
  }
  for (AtomId Id : P.atoms()) {
    if (Atoms[Id].Kind == AtomKind::Pointer && !Split.Base) {
      Split.Base = Atoms[Id].V;
      Polynomial Base = Polynomial::atom(Id);
      Split.IsIndirect = (P - Base).mentions(Id);
      P = P - (Split.IsIndirect ? Base * tableScale() : Base);
    }
  }
  Split.Offset = P;
  return isNumber(P) ? std::optional(Split) : std::nullopt;
}

std::optional<NestAddress> NestIndices::address(Value *Pointer,
                                                Instruction &Access) {
  std::optional<NestAddress> Split = splitByLoop(
      readOperand(Pointer, Access, Sign::Signed), Access.getParent());
  return Split && Split->Base ? Split : std::nullopt;
}

bool NestIndices::comparesCounters(ICmpInst &Compare, const Loop *First,
                                   const Loop *Second) {
  Polynomial Left = readExact(Compare.getOperand(0), Compare, Sign::Signed);
  std::optional<NestAddress> Split = splitByLoop(
      Left - readExact(Compare.getOperand(1), Compare, Sign::Signed),
      Compare.getParent());
  if (!Split || Split->Base || !Split->Offset.isZero() ||
      Split->Strides.size() != 2)
    return false;
  Polynomial Step = Split->strideOf(First);
  return (Step == 1 || Step == -1) && Split->strideOf(Second) == -Step;
}

Polynomial NestIndices::length(Value *V, Instruction &User) {
  return readExact(V, User, Sign::Unsigned);
}

Polynomial NestIndices::divideExactly(const Polynomial &P, unsigned Shift) {
  if (!isNumber(P) || P.asConstant())
    return Polynomial::tooLarge();
  Polynomial Quotient =
      atom({AtomKind::Quotient, nullptr, Sign::Signed, nullptr, P, Shift});
  return requireEqual(Quotient * powerOfTwo(Shift), P) ? Quotient
                                                       : Polynomial::tooLarge();
}

Polynomial NestIndices::shiftRight(const Polynomial &P, unsigned Shift) {
  Polynomial Result = P.isTooLarge() ? P : 0;
  Integer Divisor = powerOfTwo(Shift);
  for (const Term &T : P.terms()) {
    if (std::optional<Term> Quotient = T.dividedBy({Divisor, {}})) {
      Result += *Quotient;
      continue;
    }
    // The invariant factors are divided, and the others follow.
    Term Fixed{magnitude(T.Coefficient), {}};
    Term Moving{T.Coefficient < 0 ? -1 : 1, {}};
    for (AtomId Id : T.Atoms)
      (isNumber(Polynomial::atom(Id)) ? Fixed : Moving).Atoms.push_back(Id);
    Result += divideExactly(Fixed, Shift) * Moving;
  }
  return Result;
}

Value *NestIndices::emit(const Polynomial &P, IRBuilderBase &Builder) const {
  auto EmitAtom = [&](const Atom &A) {
    if (A.Kind == AtomKind::Quotient)
      return Builder.CreateAShr(emit(A.Dividend, Builder), A.Shift);
    if (A.V->getType()->isPointerTy())
      return Builder.CreatePtrToInt(A.V, Builder.getInt64Ty());
    return Builder.CreateIntCast(A.V, Builder.getInt64Ty(),
                                 A.Extension == Sign::Signed);
  };
  Value *Sum = Builder.getInt64(0);
  for (const Term &T : P.terms()) {
    Value *Product = Builder.getInt64(uint64_t(T.Coefficient));
    for (AtomId Id : T.Atoms)
      Product = Builder.CreateMul(EmitAtom(Atoms[Id]), Product);
    Sum = Builder.CreateAdd(Sum, Product);
  }
  return Sum;
}
