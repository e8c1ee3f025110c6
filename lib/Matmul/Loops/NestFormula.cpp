//===- NestFormula.cpp - What a nest leaves in one element ----------------===//

#include "chainfold/Matmul/Loops/NestFormula.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxExpressionDepth = 4;
static constexpr unsigned MaxEvaluatedValues = 32;
static constexpr NestRefusal OtherFormula =
    "what it stores is not alpha*A*B + beta*C";

namespace {
/// The scales of the element's old value, of two other matrices' elements, of a
/// term that is computed before the loop, and of the loop's sum.
struct LinearForm {
  NestScale Old, Addend, Other, First, Sum;

  bool isZero() const {
    return Old.IsZero && Addend.IsZero && Other.IsZero && First.IsZero &&
           Sum.IsZero;
  }
};

/// Some of its factors may vary.
using Summand = NestScale;

class FormulaReader {
public:
  FormulaReader(const NestRegion &Region, const NestPath &Path,
                const NestAddresses &Addresses, NestArithmetic &Arithmetic,
                NestFormula &Formula)
      : Region(Region), Path(Path), Addresses(Addresses),
        Arithmetic(Arithmetic), Formula(Formula) {}
  NestRefusal evaluateStores();
  bool finish(NestKind Kind);
  bool addIdentity();

private:
  Value *skipResizing(Value *V) const;
  void splitProduct(Value *V, Summand &Into, unsigned Depth = 0);
  void splitSum(Value *V, bool IsNegated, SmallVectorImpl<Summand> &Summands,
                unsigned Depth = 0);
  bool readsElement(Value *V) const;
  SmallVector<Value *, 2> takeVarying(Summand &Part) const;
  bool readOperands(ArrayRef<Value *> Factors, const BasicBlock *Where,
                    SmallVectorImpl<LoadInst *> &Operands) const;
  bool readTerm(Value *Next, const BasicBlock *Where,
                function_ref<bool(Value *)> IsRunningSum, const Loop *L,
                LinearForm &Form);
  PHINode *findReduction(Value *V) const;
  bool evaluateLoad(LoadInst &Load, LinearForm &Form);
  bool evaluateFactor(Value *V, LinearForm &Form);
  bool evaluate(Value *V, LinearForm &Form);
  bool evaluateStore(StoreInst &Store);

  const NestRegion &Region;
  const NestPath &Path;
  const NestAddresses &Addresses;
  NestArithmetic &Arithmetic;
  NestFormula &Formula;
  /// The store being evaluated, and the loads since the one before it.
  StoreInst *Current = nullptr;
  SmallPtrSet<Value *, 4> FreshLoads;
  LinearForm Element{NestScale::one(), {}, {}, {}, {}};
  unsigned EvaluatedValues = 0;
};
} // namespace

/// Integers narrower than int are widened, which their low bits do not notice.
/// Where floats are widened, a kernel computes everything in double.
Value *FormulaReader::skipResizing(Value *V) const {
  V = Path.resolve(V);
  while (isa<SExtInst, ZExtInst, TruncInst, FPExtInst, FPTruncInst>(V)) {
    Value *Source = Path.resolve(cast<CastInst>(V)->getOperand(0));
    if (isa<FPTruncInst>(V)) {
      if (Region.isInvariant(V) || !Source->getType()->isDoubleTy() ||
          V->getType() != Arithmetic.Element)
        break;
      Arithmetic.IsWide = true;
      Formula.KeepsOrder = false;
    }
    if (Source->getType()->getScalarSizeInBits() <
        Arithmetic.Element->getScalarSizeInBits())
      break;
    V = Source;
  }
  return V;
}

void FormulaReader::splitProduct(Value *V, Summand &Into, unsigned Depth) {
  V = skipResizing(V);
  auto *I = dyn_cast<Instruction>(V);
  unsigned Opcode = Region.isInvariant(V) ? 0 : I->getOpcode();
  bool Divides = Opcode == Instruction::FDiv && I->hasAllowReciprocal() &&
                 Region.isInvariant(Path.resolve(I->getOperand(1)));
  if (Depth == MaxExpressionDepth ||
      (!Divides &&
       !is_contained<unsigned>(
           {Instruction::Mul, Instruction::FMul, Instruction::FNeg}, Opcode)))
    return Into.Factors.push_back(V);
  if (Opcode == Instruction::FNeg)
    Into.IsNegated ^= true;
  else if (Opcode != Instruction::Mul)
    Arithmetic.Flags &= I->getFastMathFlags();
  if (Divides)
    Into.Divisors.push_back(Path.resolve(I->getOperand(1)));
  for (Value *Operand : drop_end(I->operands(), Divides))
    splitProduct(Operand, Into, Depth + 1);
}

bool chainfold::isMulAdd(const Value *V) {
  return match(V, m_Intrinsic<Intrinsic::fmuladd>()) ||
         (match(V, m_Intrinsic<Intrinsic::fma>()) &&
          cast<Instruction>(V)->hasAllowReassoc());
}

ICmpInst *chainfold::matchIdentity(Value *V) {
  Value *Flag = nullptr;
  bool IsInverted =
      match(V, m_Select(m_Value(Flag), m_AnyZeroFP(), m_FPOne())) ||
      match(V, m_SIToFP(m_Select(m_Value(Flag), m_Zero(), m_One())));
  if (!IsInverted &&
      !match(V, m_CombineOr(m_UIToFP(m_Value(Flag)),
                            m_SIToFP(m_ZExt(m_Value(Flag))))) &&
      !match(V, m_SIToFP(m_Select(m_Value(Flag), m_One(), m_Zero()))) &&
      !match(V, m_Select(m_Value(Flag), m_FPOne(), m_AnyZeroFP())))
    return nullptr;
  auto *Compare = dyn_cast<ICmpInst>(Flag);
  return Compare &&
                 Compare->getPredicate() ==
                     (IsInverted ? CmpInst::ICMP_NE : CmpInst::ICMP_EQ) &&
                 Compare->getOperand(0)->getType()->isIntegerTy() &&
                 !(isa<SIToFPInst>(V) &&
                   cast<User>(V)->getOperand(0)->getType()->isIntegerTy(1))
             ? Compare
             : nullptr;
}

void FormulaReader::splitSum(Value *V, bool IsNegated,
                             SmallVectorImpl<Summand> &Summands,
                             unsigned Depth) {
  V = skipResizing(V);
  bool IsOpen = Depth < MaxExpressionDepth && !Region.isInvariant(V);
  if (IsOpen && isMulAdd(V)) {
    Arithmetic.UsesMulAdd = true;
    Summands.push_back({false, IsNegated, {}, {}});
    splitProduct(cast<User>(V)->getOperand(0), Summands.back());
    splitProduct(cast<User>(V)->getOperand(1), Summands.back());
    splitSum(cast<User>(V)->getOperand(2), IsNegated, Summands, Depth + 1);
  } else if (unsigned Opcode = Operator::getOpcode(V);
             IsOpen &&
             is_contained<unsigned>({Instruction::Add, Instruction::FAdd,
                                     Instruction::Sub, Instruction::FSub},
                                    Opcode)) {
    bool Subtracts = Opcode == Instruction::Sub || Opcode == Instruction::FSub;
    splitSum(cast<User>(V)->getOperand(0), IsNegated, Summands, Depth + 1);
    splitSum(cast<User>(V)->getOperand(1), IsNegated ^ Subtracts, Summands,
             Depth + 1);
  } else {
    Summands.push_back({false, IsNegated, {}, {}});
    return splitProduct(V, Summands.back());
  }
  if (isa<FPMathOperator>(V))
    Arithmetic.Flags &= cast<Instruction>(V)->getFastMathFlags();
}

/// Whether \p V is the value that the current store is about to replace.
bool FormulaReader::readsElement(Value *V) const {
  return FreshLoads.contains(V) && Addresses.at(V) == Addresses.at(Current) &&
         Region.loopFor(cast<LoadInst>(V)->getParent()) ==
             Region.loopFor(Current->getParent());
}

/// Leaves \p Part its invariant factors, and returns the others.
SmallVector<Value *, 2> FormulaReader::takeVarying(Summand &Part) const {
  auto Varies = [&](Value *Factor) { return !Region.isInvariant(Factor); };
  SmallVector<Value *, 2> Varying(make_filter_range(Part.Factors, Varies));
  erase_if(Part.Factors, Varies);
  return Varying;
}

/// Accepts two loads from the current iteration of the loops around \p Where.
bool FormulaReader::readOperands(ArrayRef<Value *> Factors,
                                 const BasicBlock *Where,
                                 SmallVectorImpl<LoadInst *> &Operands) const {
  for (Value *Factor : Factors) {
    auto *Load = dyn_cast<LoadInst>(Factor);
    if (!Load || !is_contained(Region.loopsAround(Where),
                               Region.loopFor(Load->getParent())))
      return false;
    Operands.push_back(Load);
  }
  return Operands.size() == 2 && Factors.size() == 2;
}

/// Reads \p Next, in \p Where, as the running sum of \p L plus one term, and
/// adds all the terms to \p Form.
bool FormulaReader::readTerm(Value *Next, const BasicBlock *Where,
                             function_ref<bool(Value *)> IsRunningSum,
                             const Loop *L, LinearForm &Form) {
  SmallVector<Summand, 2> Summands;
  splitSum(Next, false, Summands);
  auto IsCarried = [&](const Summand &S) {
    return !S.IsNegated && S.Factors.size() == 1 && S.Divisors.empty() &&
           IsRunningSum(S.Factors[0]);
  };
  if (Formula.SumLoop || Summands.size() != 2 ||
      count_if(Summands, IsCarried) != 1)
    return false;
  Summand &Added = Summands[IsCarried(Summands[0])];
  if (!readOperands(takeVarying(Added), Where, Formula.Operands))
    return false;
  Form.Sum = Added;
  Formula.SumLoop = L;
  Formula.SumStore = Current;
  Formula.KeepsOrder &= Form.Sum.isOne() &&
                        (Form.Old.IsZero || Form.Old.isOne()) &&
                        (Form.Addend.IsZero || Form.Addend.isOne());
  return true;
}

/// The phi of the scalar sum whose final value the current store sees as \p V.
PHINode *FormulaReader::findReduction(Value *V) const {
  auto Loops = Region.loopsAround(cast<Instruction>(V)->getParent());
  auto StoreLoops = Region.loopsAround(Current->getParent());
  if (Loops.empty())
    return nullptr;
  const Loop *L = Loops.front();
  // A store in the loop itself ends up storing the last partial sum.
  bool IsInside =
      Loops == StoreLoops && Addresses.at(Current).strideOf(L).isZero();
  if (!IsInside && !equal(drop_begin(Loops), StoreLoops))
    return nullptr;
  LoopControl Control = Path.Loops.lookup(L);
  for (PHINode &Phi : L->getHeader()->phis()) {
    Value *Final = Control.TestsFirst && !IsInside
                       ? &Phi
                       : Phi.getIncomingValueForBlock(Control.Latch);
    if (skipResizing(Final) == V)
      return &Phi;
  }
  return nullptr;
}

bool FormulaReader::evaluateLoad(LoadInst &Load, LinearForm &Form) {
  if (readsElement(&Load)) {
    Form = Element;
    return true;
  }
  bool IsSecond = Formula.Addend;
  (IsSecond ? Form.Other : Form.Addend) = NestScale::one();
  Formula.AddendStore = Current;
  return !std::exchange(IsSecond ? Formula.Other : Formula.Addend, &Load) &&
         is_contained(Region.loopsAround(Current->getParent()),
                      Region.loopFor(Load.getParent()));
}

/// Evaluates a value that no sum or product takes apart.
bool FormulaReader::evaluateFactor(Value *V, LinearForm &Form) {
  if (auto *Load = dyn_cast<LoadInst>(V))
    return evaluateLoad(*Load, Form);
  PHINode *Phi = findReduction(V);
  if (!Phi)
    return false;
  const Loop *L = Region.carrierOf(Phi);
  Value *Initial = initialValue(*Phi, *L);
  return Initial && evaluate(Initial, Form) &&
         readTerm(
             Phi->getIncomingValueForBlock(Path.Loops.lookup(L).Latch),
             L->getHeader(), [&](Value *Sum) { return Sum == Phi; }, L, Form);
}

/// Adds \p Part times the invariant factors of \p By to \p Total, if that is
/// still one product of scalars.
static bool addScaled(NestScale &Total, NestScale Part, const Summand &By) {
  if (Part.IsZero)
    return true;
  Part.IsNegated ^= By.IsNegated;
  append_range(Part.Factors, By.Factors);
  append_range(Part.Divisors, By.Divisors);
  return std::exchange(Total, Part).IsZero;
}

bool FormulaReader::evaluate(Value *V, LinearForm &Form) {
  V = skipResizing(V);
  if (Region.isInvariant(V)) {
    Formula.KeepsOrder &= !match(V, m_NegZeroFP());
    return match(V, m_CombineOr(m_Zero(), m_AnyZeroFP()));
  }
  if (++EvaluatedValues > MaxEvaluatedValues)
    return false;
  if (isa<LoadInst>(V) || findReduction(V))
    return evaluateFactor(V, Form);

  Formula.KeepsOrder = false;
  if (ICmpInst *Compare = matchIdentity(V)) {
    Form.Other = NestScale::one();
    Formula.IdentityStore = Current;
    return !std::exchange(Formula.Identity, Compare);
  }
  SmallVector<Summand, 2> Summands;
  splitSum(V, false, Summands);
  for (Summand &Next : Summands) {
    SmallVector<Value *, 2> Varying = takeVarying(Next);
    LinearForm Part;
    if (Varying.size() < 2) {
      if (!evaluate(Varying.empty() ? Next.Factors[0] : Varying[0], Part))
        return false;
    } else if (readOperands(Varying, Current->getParent(), Formula.FirstTerm)) {
      Part.First = NestScale::one();
    } else {
      return false;
    }
    // Zero times an infinity is not zero.
    bool IsScaled =
        Next.Factors.size() > Varying.empty() || !Next.Divisors.empty();
    if (IsScaled && Part.isZero() && !Arithmetic.Flags.noNaNs())
      return false;
    if (!addScaled(Form.Old, Part.Old, Next) ||
        !addScaled(Form.Addend, Part.Addend, Next) ||
        !addScaled(Form.Other, Part.Other, Next) ||
        !addScaled(Form.First, Part.First, Next) ||
        !addScaled(Form.Sum, Part.Sum, Next))
      return false;
  }
  return true;
}

bool FormulaReader::evaluateStore(StoreInst &Store) {
  Current = &Store;
  auto Repeats = Region.loopsAround(Store.getParent());
  erase_if(Repeats, [&](const Loop *L) {
    return !Addresses.at(&Store).strideOf(L).isZero();
  });
  Value *Stored = skipResizing(Store.getValueOperand());
  if (Repeats.size() > 1)
    return false;
  if (Repeats.size() == 1 &&
      (Region.isInvariant(Stored) || !findReduction(Stored)))
    return readTerm(
        Stored, Store.getParent(), [&](Value *V) { return readsElement(V); },
        Repeats.front(), Element);
  LinearForm Form;
  if (!evaluate(Stored, Form))
    return false;
  Element = Form;
  return Repeats.empty() || Repeats.front() == Formula.SumLoop;
}

NestRefusal FormulaReader::evaluateStores() {
  const NestAddress *First = nullptr;
  for (Instruction *Access : Path.Accesses) {
    if (isa<LoadInst>(Access)) {
      FreshLoads.insert(Access);
      continue;
    }
    if (!First)
      First = &Addresses.at(Access);
    if (Addresses.at(Access).Base != First->Base)
      return OtherStore;
    if (auto *Fill = dyn_cast<MemSetInst>(Access)) {
      if (!match(Fill->getValue(), m_Zero()))
        return OtherFormula;
      Element = {};
    } else if (!evaluateStore(*cast<StoreInst>(Access))) {
      return isa<FPTruncInst>(Access->getOperand(0)) && !Arithmetic.IsWide
                 ? "its sum is more precise than its elements, and a kernel's "
                   "is not"
                 : OtherFormula;
    }
    FreshLoads.clear();
  }
  return nullptr;
}

/// Fills in the formula, if what the element ends up as is of this kind.
bool FormulaReader::finish(NestKind Kind) {
  bool HasTwoTerms =
      Formula.Other || (!Element.Old.IsZero && !Element.Addend.IsZero);
  if (HasTwoTerms && Kind != NestKind::Copy)
    return false;
  if (Element.Addend.IsZero)
    Formula.Addend = nullptr;
  NestScale Added = Formula.Addend ? Element.Addend : Element.Old;
  if (Kind == NestKind::Product) {
    Formula.Alpha = Element.Sum;
    Formula.Beta = Added;
    return !Element.Sum.IsZero &&
           (Formula.FirstTerm.empty() || Element.First == Element.Sum);
  }
  if (Formula.SumLoop || !Current ||
      !all_of(drop_end(Path.Accesses), IsaPred<LoadInst>))
    return false;
  Formula.SumStore = Current;
  if (Kind == NestKind::OuterProduct) {
    Formula.Alpha = Element.First;
    std::swap(Formula.Operands, Formula.FirstTerm);
    return Added.IsZero && !Element.First.IsZero;
  }
  Formula.Alpha = Added;
  if (Formula.Addend)
    Formula.Operands.push_back(std::exchange(Formula.Addend, nullptr));
  if (HasTwoTerms) {
    Formula.Beta = Formula.Other ? Element.Other : Element.Old;
    Formula.Addend = Formula.Other;
    if (Element.Addend.IsZero || Formula.Beta.IsZero ||
        (Formula.Other && !Element.Old.IsZero))
      return false;
  }
  return !Added.IsZero && Element.First.IsZero;
}

/// Makes the identity the second term of a formula that has none.
bool FormulaReader::addIdentity() {
  Arithmetic.AddsIdentity = true;
  return !Formula.Other && !Element.Other.IsZero &&
         std::exchange(Formula.Beta, Element.Other).IsZero;
}

/// Makes \p Number a float, and returns whether it is still the same.
static bool narrowsExactly(APFloat &Number) {
  bool LosesInfo = false;
  return Number.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven,
                        &LosesInfo) == APFloat::opOK &&
         !LosesInfo;
}

NestRefusal chainfold::readFormula(NestKind Kind, const NestRegion &Region,
                                   const NestPath &Path,
                                   const NestAddresses &Addresses,
                                   NestArithmetic &Arithmetic,
                                   NestFormula &Formula) {
  FormulaReader Reader(Region, Path, Addresses, Arithmetic, Formula);
  if (NestRefusal Refusal = Reader.evaluateStores())
    return Refusal;
  if (!Reader.finish(Kind) || (Formula.Identity && !Reader.addIdentity()))
    return OtherFormula;
  // A description holds each scale as one float.
  if (Arithmetic.IsWide)
    for (Value *&Factor :
         concat<Value *>(Formula.Alpha.Factors, Formula.Beta.Factors))
      if (auto *Known = dyn_cast<ConstantFP>(Factor))
        if (APFloat Narrow = Known->getValueAPF(); narrowsExactly(Narrow))
          Factor = ConstantFP::get(Known->getContext(), Narrow);
  auto IsFloat = [&](const NestScale &Scale) {
    return Scale.Divisors.empty() && Scale.Factors.size() < 2 &&
           all_of(
               Scale.Factors,
               [](Value *V) { return V->getType()->isFloatTy(); });
  };
  if (Arithmetic.IsWide && !(IsFloat(Formula.Alpha) && IsFloat(Formula.Beta)))
    return "it scales by a factor that is more precise than its elements";
  return nullptr;
}
