//===- Symbols.cpp - The values of a function as atoms --------------------===//

#include "chainfold/Matmul/Analysis/Symbols.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Support/Compat.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IntrinsicInst.h"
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

namespace {
/// Puts one version of a step in the symbols of its function.
struct Binder {
  Polynomial polynomial(const Polynomial &P) {
    return P.substitute([&](AtomId Atom) -> std::optional<Polynomial> {
      if (isIndex(Atom))
        return std::nullopt;
      Value *V = Symbols[Atom - FirstSymbol];
      return V && V->getType()->isIntegerTy() ? Table.integer(V, Needed)
                                              : Polynomial::tooLarge();
    });
  }
  RangeList ranges(ArrayRef<Range> Old) {
    RangeList New;
    for (const Range &Each : Old)
      New.push_back({Each.Index, polynomial(Each.Begin), polynomial(Each.End)});
    return New;
  }
  AtomId scratch(AtomId Own) {
    auto [Known, IsNew] = Scratches.try_emplace(Own);
    return IsNew ? Known->second = AtomOf(nullptr) : Known->second;
  }
  Access access(const Access &Old) {
    Value *Pointer = Symbols[Old.Buffer - FirstSymbol];
    Access New = Pointer ? Table.element(Pointer, Old.Type, Needed)
                         : Access{scratch(Old.Buffer), 0, Old.Type};
    if (Old.Row)
      New.Row = std::exchange(New.Address, 0) + polynomial(*Old.Row);
    New.Address += polynomial(Old.Address);
    return New;
  }
  Region region(const Region &Old) {
    return {access(Old.Place), ranges(Old.Ranges), Old.IsPartial};
  }
  Expr node(const Expr &Old);
  Expr expression(const Expr &Old) {
    return Old.transform([&](const Expr &Part) { return node(Part); });
  }
  Version version(Version Old);

  SymbolTable &Table;
  MemoryFacts &Facts;
  ArrayRef<Value *> Symbols;
  function_ref<AtomId(Value *)> AtomOf;
  Conditions Needed = {};
  SmallDenseMap<AtomId, AtomId> Scratches = SmallDenseMap<AtomId, AtomId>();
};
} // namespace

Expr Binder::node(const Expr &Old) {
  switch (Old->Kind) {
  case Op::Load:
    return Expr::load(access(Old->Place));
  case Op::Symbol:
    return Table.scalar(Symbols[Old->Number - FirstSymbol], Old->Type);
  case Op::Position:
    return Expr::position(polynomial(Old->Place.Address), Old->Type);
  case Op::Sum:
    return Expr::sum(ranges(Old->Ranges), Old[0], Old[1]);
  case Op::IfZero:
  case Op::IfNotNegative:
    return Expr::choose(Old->Kind, polynomial(Old->Place.Address), Old[0],
                        Old[1]);
  default:
    return Old;
  }
}

Version Binder::version(Version Old) {
  Conditions &Holds = Old.Holds;
  // Two buffers may become one, and two symbols a negative number. The rest of
  // what is implied is better judged once the constants are known.
  append_range(Holds.Apart, impliedConditions(Old.Does).Apart);
  for (const Statement &S : Old.Does.Statements)
    for (const Region &Elements : reachedBy(S))
      append_range(Holds.NotNegative, stridingSymbols(Elements));
  for (Polynomial &P : concat<Polynomial>(Holds.NotNegative, Holds.Zero))
    P = polynomial(P);
  for (Scan &Test : Holds.NotZero)
    Test = {ranges(Test.Ranges), expression(Test.Value)};
  for (Separation &Pair : Holds.Apart)
    Pair = {region(Pair.First), region(Pair.Second), Pair.MayCoincide};
  for (Region &Elements : Holds.DistinctRows)
    Elements = region(Elements);
  for (Statement &S : Old.Does.Statements)
    S = normalize(
        {ranges(S.Ranges), access(S.Output), expression(S.Value), S.Permits});
  for (Scratch &Own : Old.Does.Temporaries)
    Own = {scratch(Own.Buffer), polynomial(Own.Bytes)};
  Holds.append(Needed);
  Conditions Implied = impliedConditions(Old.Does);
  Implied.Apart.clear();
  Holds.append(Implied);
  return Old;
}

std::optional<BoundStep> SymbolTable::bind(const Step &Read) {
  BoundStep Bound{Read.Call, Read.Does};
  Bound.Does.Versions.clear();
  auto AtomOf = [&](Value *V) { return atomOf(V); };
  for (const Version &Each : Read.Does.Versions) {
    Version New = Binder{*this, Facts, Read.Symbols, AtomOf}.version(Each);
    if (isFull() || !fold(New.Holds) || !serialize({{New}}))
      continue;
    Bound.Does.Versions.push_back(std::move(New));
    if (Bound.Does.Versions.back().Holds.empty())
      break;
  }
  return Bound.Does.Versions.empty() ? std::nullopt
                                     : std::optional(std::move(Bound));
}

std::optional<bool> SymbolTable::areApart(const Separation &Pair) {
  const Access &First = Pair.First.Place, &Second = Pair.Second.Place;
  if (First.Row || Second.Row)
    return std::nullopt;
  if (First.Buffer != Second.Buffer) {
    Value *A = valueOf(First.Buffer), *B = valueOf(Second.Buffer);
    return !A || !B || !Facts.mayOverlap(A, B) ? std::optional(true)
                                               : std::nullopt;
  }
  if (Pair.MayCoincide && First.Address == Second.Address)
    return true;
  auto [Begin, Last] = boundsOf(First.Address, Pair.First.Ranges);
  auto [OtherBegin, OtherLast] = boundsOf(Second.Address, Pair.Second.Ranges);
  auto Gap = rangeOf(OtherBegin - Last - First.Type.bytes()),
       OtherGap = rangeOf(Begin - OtherLast - Second.Type.bytes());
  if (Gap.first >= 0 || OtherGap.first >= 0)
    return true;
  auto Columns = columnGaps(Pair);
  if (Columns && rangeOf((*Columns)[0]).first >= 0 &&
      rangeOf((*Columns)[1]).first >= 0)
    return true;
  bool Meet = Begin == OtherBegin ||
              (Gap.second < 0 && OtherGap.second < 0 && !Columns);
  return Meet && !(Pair.MayCoincide &&
                   (Begin - OtherBegin).asConstant().value_or(0) == 0)
             ? std::optional(false)
             : std::nullopt;
}

bool SymbolTable::fold(Conditions &Tests) {
  if (!Tests.simplify())
    return false;
  bool MayHold = true;
  erase_if(Tests.Apart, [&](const Separation &Pair) {
    std::optional<bool> Known = areApart(Pair);
    if (!Known || Pair.First.Place.Buffer == Pair.Second.Place.Buffer)
      for (const Region *Elements : {&Pair.First, &Pair.Second})
        append_range(Tests.NotNegative, stridingSymbols(*Elements));
    MayHold &= Known.value_or(true);
    return Known.has_value();
  });
  erase_if(Tests.NotNegative, [&](const Polynomial &P) {
    auto [Least, Greatest] = rangeOf(P);
    MayHold &= Greatest >= 0;
    return Least >= 0;
  });
  return MayHold && Tests.simplify();
}

/// \p S modulo its width, with an index for each loop that starts after
/// \p Since.
Polynomial SymbolTable::read(const SCEV *S, Instruction &Since, Region &Into,
                             Conditions &Holds, unsigned Depth) {
  auto Operand = [&](const SCEV *Part) {
    return read(Part, Since, Into, Holds, Depth + 1);
  };
  // Exactly, for an operand that is extended.
  auto Within = [&](const Polynomial &P, const SCEV *Narrow, bool IsSigned) {
    auto [Least, Greatest] = boundsOf(P, Into.Ranges);
    Integer Limit = powerOfTwo(std::min<unsigned>(
        Facts.evolution().getTypeSizeInBits(Narrow->getType()) - IsSigned, 62));
    append_range(Holds.NotNegative, stridingSymbols({{0, P, {}}, Into.Ranges}));
    append_range(Holds.NotNegative, ArrayRef{Least + (IsSigned ? Limit : 0),
                                             Limit - 1 - Greatest});
    return P;
  };
  if (Depth > 2 * MaxDepth)
    return Polynomial::tooLarge();
  if (const auto *Known = dyn_cast<SCEVConstant>(S))
    return read(Known->getValue(), Holds, false, 0);
  if (const auto *Leaf = dyn_cast<SCEVUnknown>(S)) {
    auto *I = dyn_cast<Instruction>(Facts.forward(Leaf->getValue()));
    Loop *Around = I ? Facts.loops().getLoopFor(I->getParent()) : nullptr;
    if (Around && !Around->contains(&Since) && !Facts.DT.dominates(I, &Since))
      return Polynomial::tooLarge();
    if (!S->getType()->isPointerTy())
      return read(Leaf->getValue(), Holds, false, 0);
    Access Start = element(Leaf->getValue(), {}, Holds);
    Into.Place.Buffer = Start.Buffer;
    return Start.Address;
  }
  if (isa<SCEVAddExpr, SCEVMulExpr>(S)) {
    Polynomial Total = isa<SCEVMulExpr>(S);
    for (const SCEV *Part : S->operands())
      Total =
          isa<SCEVAddExpr>(S) ? Total + Operand(Part) : Total * Operand(Part);
    return Total;
  }
  if (isa<SCEVZeroExtendExpr, SCEVSignExtendExpr>(S))
    return Within(Operand(S->operands()[0]), S->operands()[0],
                  isa<SCEVSignExtendExpr>(S));
  // A maximum is mostly a size against the least count of its loop.
  if (isa<SCEVSMaxExpr, SCEVUMaxExpr>(S) && S->operands().size() == 2 &&
      isa<SCEVConstant>(S->operands()[0])) {
    Polynomial Floor = Operand(S->operands()[0]),
               Size = Within(Operand(S->operands()[1]), S, true);
    append_range(Holds.NotNegative,
                 ArrayRef{Floor, boundsOf(Size, Into.Ranges).first - Floor});
    return Size;
  }
  const auto *Steps = dyn_cast<SCEVAddRecExpr>(S);
  if (!Steps || !Steps->isAffine())
    return Polynomial::tooLarge();
  const Loop *Over = Steps->getLoop();
  if (Over->contains(&Since)) {
    for (PHINode &Phi : Over->getHeader()->phis())
      if (Phi.getType()->isIntegerTy(64))
        if (const auto *Counter =
                dyn_cast<SCEVAddRecExpr>(Facts.evolution().getSCEV(&Phi));
            Counter && Counter->getLoop() == Over && Counter->isAffine() &&
            Counter->getOperand(1)->isOne()) {
          Polynomial Turns =
              Polynomial::atom(atomOf(&Phi)) - Operand(Counter->getStart());
          Polynomial Start = Operand(Steps->getStart());
          return Start + Operand(Steps->getOperand(1)) * Turns;
        }
    return Polynomial::tooLarge();
  }
  AtomId Index = Over->getLoopDepth();
  if (!indicesOf(Into.Ranges)[Index]) {
    const SCEV *Turns =
        Facts.evolution().getSymbolicMaxBackedgeTakenCount(Over);
    if (isa<SCEVCouldNotCompute>(Turns))
      return Polynomial::tooLarge();
    Polynomial Last = Within(Operand(Turns), Turns, false);
    Into.Ranges.push_back({Index, 0, Last + 1});
  }
  Polynomial Start = Operand(Steps->getStart()),
             Stride = Operand(Steps->getOperand(1));
  return indicesOf(Stride).any() ? Polynomial::tooLarge()
                                 : Start + Stride * Polynomial::atom(Index);
}

std::optional<Region> SymbolTable::along(AtomId Atom, const Loop &Around,
                                         Instruction &Entry,
                                         Conditions &Holds) {
  ScalarEvolution &SE = Facts.evolution();
  Value *V = valueOf(Atom);
  const auto *Steps = SE.isSCEVable(V->getType())
                          ? dyn_cast<SCEVAddRecExpr>(SE.getSCEV(V))
                          : nullptr;
  auto IsElsewhere = [&](const SCEV *Part) {
    const auto *Other = dyn_cast<SCEVAddRecExpr>(Part);
    return Other && !Other->getLoop()->contains(&Around);
  };
  // A bound on the iterations will not do: the loop may leave early.
  if (!Steps || Steps->getLoop() != &Around ||
      SCEVExprContains(Steps, IsElsewhere) ||
      SE.getBackedgeTakenCount(&Around) !=
          SE.getSymbolicMaxBackedgeTakenCount(&Around))
    return std::nullopt;
  Region Values;
  Polynomial Moving = read(Steps, Entry, Values, Holds, 0);
  Values.Place.Address = Moving;
  if (isFull() || Values.Ranges.size() != 1 || Moving.isTooLarge() ||
      Values.Ranges[0].End.isTooLarge())
    return std::nullopt;
  if (V->getType()->isIntegerTy()) {
    auto [Least, Greatest] = boundsOf(Moving, Values.Ranges);
    append_range(Holds.NotNegative, stridingSymbols(Values));
    for (const Polynomial &Bound : {Least, Greatest})
      fit(Bound, V->getType()->getIntegerBitWidth(), Holds);
  }
  return Values;
}

std::optional<Region> SymbolTable::reachOf(Instruction &I, bool Writes,
                                           Instruction &Since,
                                           Conditions &Holds) {
  Value *Pointer = getLoadStorePointerOperand(&I);
  auto *Fill = dyn_cast<MemIntrinsic>(&I);
  if (Fill)
    Pointer = Writes || !isa<MemTransferInst>(Fill) ? Fill->getRawDest()
                                                    : Fill->getArgOperand(1);
  if (!Pointer || I.isAtomic() || I.isVolatile() ||
      (!Fill && getLoadStoreType(&I)->isScalableTy()))
    return std::nullopt;
  ScalarEvolution &SE = Facts.evolution();
  Region Reach{{0, 0, ElementType::integer(8)}, {}};
  Loop *Around = Facts.loops().getLoopFor(I.getParent());
  Polynomial Bytes;
  if (!Around || Around->contains(&Since)) {
    Reach.Place = element(Pointer, Reach.Place.Type, Holds);
    Bytes = Fill ? integer(Fill->getLength(), Holds) : 0;
  } else {
    // An index stands for a depth, so all recurrences must be of these loops.
    auto IsElsewhere = [&](const SCEV *Part) {
      const auto *Steps = dyn_cast<SCEVAddRecExpr>(Part);
      return Steps && !Steps->getLoop()->contains(&I);
    };
    const SCEV *Address = SE.getSCEV(Pointer);
    const SCEV *Length =
        Fill ? SE.getSCEV(Fill->getLength())
             : SE.getZero(SE.getEffectiveSCEVType(Pointer->getType()));
    if (SCEVExprContains(Address, IsElsewhere) ||
        SCEVExprContains(Length, IsElsewhere))
      return std::nullopt;
    Polynomial Start = read(Address, Since, Reach, Holds, 0);
    Reach.Place.Address = Start;
    Reach.IsPartial = true;
    Bytes = read(Length, Since, Reach, Holds, 0);
  }
  if (!Fill)
    Bytes = Integer(Facts.F.getDataLayout()
                        .getTypeStoreSize(getLoadStoreType(&I))
                        .getFixedValue());
  sort(Reach.Ranges,
       [](const Range &A, const Range &B) { return A.Index < B.Index; });
  Holds.NotNegative.push_back(boundsOf(Bytes, Reach.Ranges).first);
  Reach.Ranges.push_back({0, 0, Bytes});
  Reach.Place.Address += Polynomial::atom(0);
  auto [Begin, Last] = boundsOf(Reach.Place.Address, Reach.Ranges);
  if (isFull() || !Reach.Place.Buffer || Begin.isTooLarge() ||
      Last.isTooLarge() || indicesOf(Last - Begin).any())
    return std::nullopt;
  return Reach;
}
