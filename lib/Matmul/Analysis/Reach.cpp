//===- Reach.cpp - What accesses reach in their loops ---------------------===//

#include "chainfold/Matmul/Analysis/Symbols.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

constexpr unsigned MaxEvolutionDepth = 24;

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
  if (Depth > MaxEvolutionDepth)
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
