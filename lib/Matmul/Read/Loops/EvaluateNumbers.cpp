//===- EvaluateNumbers.cpp - Arithmetic on elements -----------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

static constexpr Refusal OtherType =
    "it computes in a type other than float, double and integers";

Symbolic Evaluator::asNumber(const Symbolic &Value, Type *Ty) {
  if (Value.Kind == Symbolic::Number)
    return Value;
  std::optional<ElementType> Type = elementTypeOf(Ty);
  if (!Type)
    return unknown(OtherType);
  if (Value.Kind == Symbolic::Test)
    return Symbolic::number(
        choose(Value, Expr::whole(1, *Type), Expr::whole(0, *Type)));
  if (Value.Kind != Symbolic::Integer || Value.P.isTooLarge())
    return unknown("a bound or subscript is not linear in its counters");
  auto Wrap = [&](const Polynomial &P) {
    std::optional<Integer> Constant = P.asConstant();
    return Constant ? Expr::constant(*Constant, *Type)
                    : Expr::position(P.residues(powerOfTwo(Type->Bits)), *Type);
  };
  return Symbolic::number(
      Value.Cap ? Expr::choose(Op::IfNotNegative, *Value.Cap - Value.P,
                               Wrap(Value.P), Wrap(*Value.Cap))
                : Wrap(Value.P));
}

/// \p V as a number or a pair of them.
Symbolic Evaluator::numbersOf(Value *V) {
  Type *Ty = V->getType();
  auto *Fixed = dyn_cast<Constant>(V);
  if (Fixed && partOfPair(Ty)) {
    Symbolic Pair = Symbolic::number({});
    for (unsigned Position : {0, 1}) {
      Constant *Part = Fixed->getAggregateElement(Position);
      Pair.Parts.push_back(Part && !isa<UndefValue>(Part) ? numberOf(Part)
                                                          : Expr());
    }
    return Pair;
  }
  std::optional<ElementType> Type = elementTypeOf(Ty);
  if (!Type || !Region.isInvariant(V))
    return asNumber(valueOf(V), Ty);
  if (auto *Whole = dyn_cast<ConstantInt>(V))
    return Symbolic::number(Expr::constant(Whole->getZExtValue(), *Type));
  if (auto *Real = dyn_cast<ConstantFP>(V))
    return Symbolic::number(Expr::constant(
        Real->getValueAPF().bitcastToAPInt().getZExtValue(), *Type));
  if (isa<UndefValue>(V))
    return Symbolic::number(Expr::whole(0, *Type));
  return Symbolic::number(
      Expr::symbol(addSymbol({NestSymbol::Itself, representative(V)}), *Type));
}

/// After a failure this is a stand-in.
Expr Evaluator::numberOf(Value *V) {
  Symbolic Value = numbersOf(V);
  if (Value.Parts.size() == 1 && Value.Parts[0])
    return Value.Parts[0];
  fail(OtherType);
  return Expr::whole(0, ElementType::integer(8));
}

Expr Evaluator::choose(const Symbolic &Test, const Expr &Then,
                       const Expr &Else) {
  const Expr &Holds = Test.IsNegated ? Else : Then,
             &Fails = Test.IsNegated ? Then : Else;
  if (Test.Kind == Symbolic::Number)
    return Expr::opaque("select", Then->Type, {Test.Parts[0], Holds, Fails});
  Expr Result = Holds;
  for (const Polynomial &Margin : Test.Margins)
    Result = Expr::choose(Test.IsEquality ? Op::IfZero : Op::IfNotNegative,
                          Margin, Result, Fails);
  return Result;
}

Symbolic Evaluator::choose(const Symbolic &Test, const Symbolic &Then,
                           const Symbolic &Else, Type *Ty) {
  if (Symbolic Least = Test.lesser(Then, Else); Least.Kind != Symbolic::Unknown)
    return Least;
  if (Then.Kind == Symbolic::Unknown || Else.Kind == Symbolic::Unknown ||
      Ty->isPointerTy())
    return {};
  // Subscripts may count from the end if they are negative. Counters are not.
  if (Test.Kind == Symbolic::Test && Test.Margins.size() == 1 &&
      !Test.IsEquality && !Test.IsNegated && Then.Kind == Symbolic::Integer &&
      Else.Kind == Symbolic::Integer && Else.P.asAtom() &&
      isIndex(*Else.P.asAtom()) && Test.Margins[0] == -Else.P - 1 &&
      indicesOf(Then.P - Else.P).none() && require(Else.P))
    return Else;
  // This is how && and || come out of branches.
  if (Test.Kind == Symbolic::Test && Then.Kind == Symbolic::Test &&
      Else.Kind == Symbolic::Test) {
    if (Else.asTruth())
      return Symbolic::combine(*Else.asTruth() ? Test.negated() : Test, Then,
                               *Else.asTruth());
    if (Then.asTruth())
      return Symbolic::combine(*Then.asTruth() ? Test : Test.negated(), Else,
                               *Then.asTruth());
  }
  Symbolic Result = asNumber(Then, Ty), Other = asNumber(Else, Ty);
  if (Why)
    return {};
  for (auto [Part, OtherPart] : zip(Result.Parts, Other.Parts))
    Part = Part && OtherPart ? choose(Test, Part, OtherPart) : Expr();
  return Result;
}

Symbolic Evaluator::computePair(Instruction &I) {
  bool Inserts = isa<InsertValueInst, InsertElementInst>(I);
  if ((!Inserts && !isa<ExtractValueInst, ExtractElementInst>(I)) ||
      !partOfPair(I.getOperand(0)->getType()))
    return {};
  uint64_t Position = 2;
  if (auto *Insert = dyn_cast<InsertValueInst>(&I))
    Position = Insert->getIndices()[0];
  else if (auto *Extract = dyn_cast<ExtractValueInst>(&I))
    Position = Extract->getIndices()[0];
  else if (auto *Lane = dyn_cast<ConstantInt>(I.getOperand(1 + Inserts)))
    Position = Lane->getLimitedValue();
  Symbolic Pair = numbersOf(I.getOperand(0));
  if (Why || Position > 1 || (!Inserts && !Pair.Parts[Position]))
    return {};
  if (!Inserts)
    return Symbolic::number(Pair.Parts[Position]);
  Pair.Parts[Position] = numberOf(I.getOperand(1));
  return Pair;
}

static std::optional<Op> arithmeticOf(const Instruction &I, bool MayReorder) {
  switch (I.getOpcode()) {
  case Instruction::Add:
  case Instruction::FAdd:
    return Op::Add;
  case Instruction::Sub:
  case Instruction::FSub:
    return Op::Subtract;
  case Instruction::Mul:
  case Instruction::FMul:
    return Op::Multiply;
  case Instruction::FDiv:
    return Op::Divide;
  case Instruction::FNeg:
    return Op::Negate;
  default:
    break;
  }
  const auto *Call = dyn_cast<IntrinsicInst>(&I);
  if (Call && (Call->getIntrinsicID() == Intrinsic::fmuladd ||
               (Call->getIntrinsicID() == Intrinsic::fma &&
                (MayReorder || I.hasAllowReassoc()))))
    return Op::MultiplyAdd;
  return std::nullopt;
}

/// The name of an operation without side effects, or none.
static std::string opaqueNameOf(const Instruction &I) {
  if (const auto *Compare = dyn_cast<CmpInst>(&I))
    return (Twine(I.getOpcodeName()) + " " +
            CmpInst::getPredicateName(Compare->getPredicate()))
        .str();
  if (isa<BinaryOperator, SelectInst>(I))
    return I.getOpcodeName();
  const auto *Call = dyn_cast<CallInst>(&I);
  const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  if (!Callee || !Callee->isDeclaration() || Callee->isVarArg() ||
      Call->getCallingConv() != CallingConv::C || Call->arg_empty() ||
      any_of(Call->args(),
             [&](const Use &U) { return U->getType() != I.getType(); }))
    return {};
  if (Callee->isIntrinsic())
    return isTriviallyVectorizable(Callee->getIntrinsicID())
               ? Intrinsic::getBaseName(Callee->getIntrinsicID()).str()
               : "";
  return I.getType()->isFloatingPointTy() ? Callee->getName().str() : "";
}

/// A test that is used as a number stays a choice of 0 and 1.
static Expr convert(const Expr &Value, ElementType To, bool IsSigned) {
  auto IsFlag = [&](const Expr &Arm) {
    return Arm.is(Op::Constant) && Arm->Number <= 1 && !Arm->Type.IsFloat &&
           (Arm->Type.Bits > 1 || !IsSigned);
  };
  if ((Value.is(Op::IfZero) || Value.is(Op::IfNotNegative)) &&
      all_of(Value->Operands, IsFlag))
    return Expr::choose(Value->Kind, Value->Place.Address,
                        Expr::whole(Value[0]->Number, To),
                        Expr::whole(Value[1]->Number, To));
  return Expr::convert(Value, To, IsSigned);
}

Symbolic Evaluator::computeNumber(Instruction &I) {
  std::optional<ElementType> Type = elementTypeOf(I.getType());
  if (!Type)
    return {};
  // The ends of a row give its length.
  if (isa<PtrToIntInst>(I) && isa<LoadInst>(I.getOperand(0)) &&
      Type->Bits == DL.getPointerSizeInBits())
    if (Symbolic End = valueOf(I.getOperand(0)); End.Row && End.P.isZero())
      return Symbolic::number(read(Access{End.Buffer, *End.Row, *Type}));
  std::optional<Op> Kind = arithmeticOf(I, MayReorder);
  std::string Name = Kind ? "" : opaqueNameOf(I);
  bool Converts = isa<CastInst>(I) && !isa<BitCastInst>(I);
  if (!Kind && Name.empty() && !Converts)
    return unknown(isa<CallInst>(I) ? "it calls a function that it cannot move"
                                    : "it reinterprets the bits of a value");
  std::vector<Expr> Operands;
  for (Value *Operand :
       isa<CallInst>(I) ? cast<CallInst>(I).args() : I.operands()) {
    // Of other types only the bits are known.
    if (!elementTypeOf(Operand->getType()))
      return unknown(OtherType);
    Operands.push_back(numberOf(Operand));
  }
  if (Why)
    return {};
  if (isa<FPMathOperator>(I) && !Converts && !isa<SelectInst>(I)) {
    Permission Own{I.hasAllowReassoc(), I.hasAllowContract(),
                   I.hasNoSignedZeros(), I.hasNoNaNs() && I.hasNoInfs(),
                   I.hasAllowReciprocal() && I.hasApproxFunc()};
    Permitted = Permitted.value_or(Own) & Own;
  }
  HasFloatingPoint |= Type->IsFloat || Operands[0]->Type.IsFloat;
  Expr Result = Converts ? convert(Operands[0], *Type,
                                   isa<SExtInst, SIToFPInst, FPToSIInst>(I))
                : Kind   ? Expr::apply(*Kind, std::move(Operands))
                         : Expr::opaque(Name, *Type, std::move(Operands));
  if (Result->Size > Expr::MaxNodes)
    return unknown("an expression is too long");
  return Symbolic::number(Result);
}
