//===- Operations.cpp - Instructions that only compute --------------------===//

#include "chainfold/Matmul/Read/Eigen/Check/Sandbox.h"
#include <numeric>

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// EIGEN_GEMM_TO_COEFFBASED_THRESHOLD. Eigen chooses its routines by this, and
/// by whether a size or a factor is 0 or 1.
static constexpr uint64_t SmallProductSize = 20;

/// OfThreshold if one is a parameter, and the other a constant above one.
static uint8_t marksOf(Cell A, Cell B) {
  uint8_t Marks = A.Marks | B.Marks;
  bool HasConstant = (!A.Marks && A.Bits > 1) || (!B.Marks && B.Bits > 1);
  return Marks & OfParameter && HasConstant ? Marks | OfThreshold : Marks;
}

Cell Sandbox::combine(const Step &At, Cell A, Cell B) {
  const Ring &R = At.Numbers;
  uint64_t X = A.Bits, Y = B.Bits;
  // One operand may settle a logical operator.
  if (R.Bits == 1 &&
      (At.Opcode == Instruction::And || At.Opcode == Instruction::Or))
    for (auto [Own, Other] : {std::pair(A, B), std::pair(B, A)})
      if (Other.Marks & OfUser && !(Own.Marks & OfUser) &&
          Own.Bits == (At.Opcode == Instruction::Or))
        return Own;
  // A constant factor hides no case.
  uint8_t Marks = R.IsFloat ? A.Marks | B.Marks : marksOf(A, B);
  switch (At.Opcode) {
  case Instruction::Add:
  case Instruction::FAdd:
    return {R.add(X, Y), Marks};
  case Instruction::Sub:
  case Instruction::FSub:
    return {R.subtract(X, Y), Marks};
  case Instruction::Mul:
  case Instruction::FMul:
    return {R.multiply(X, Y), uint8_t(A.Marks | B.Marks)};
  case Instruction::FDiv:
    return {R.divide(X, Y), Marks};
  case Instruction::And:
    return {X & Y, Marks};
  case Instruction::Or:
    return {X | Y, Marks};
  case Instruction::Xor:
    return {X ^ Y, Marks};
  case Instruction::Shl:
    return {R.normal(X << Y % 64), Marks};
  case Instruction::LShr:
    return {X >> Y % 64, Marks};
  case Instruction::AShr:
    return {R.normal(SignExtend64(X, R.Bits) >> Y % 64), Marks};
  default:
    break;
  }
  if (R.IsFloat || !Y || Marks & OfElement) {
    fail("divides elements with a remainder");
    return {};
  }
  APInt Left(R.Bits, X), Right(R.Bits, Y);
  return {At.Opcode == Instruction::UDiv   ? X / Y
          : At.Opcode == Instruction::URem ? X % Y
          : At.Opcode == Instruction::SDiv ? Left.sdiv(Right).getZExtValue()
                                           : Left.srem(Right).getZExtValue(),
          Marks};
}

Cell Sandbox::compare(const Step &At, Cell A, Cell B) {
  const Ring &R = At.Numbers;
  CmpInst::Predicate Test = cast<CmpInst>(At.I)->getPredicate();
  // No number is a NaN.
  if (Test == CmpInst::FCMP_UNO || Test == CmpInst::FCMP_ORD)
    return {Test == CmpInst::FCMP_ORD};
  A.Bits = R.normal(A.Bits);
  B.Bits = R.normal(B.Bits);
  uint8_t Marks = marksOf(A, B);
  if (Marks & OfElement)
    decide(At, {0, Marks}, false);
  if (R.IsFloat) {
    bool IsOrder = !FCmpInst::isEquality(Test) && Marks & OfParameter;
    return {FCmpInst::compare(APFloat(double(A.Bits)), APFloat(double(B.Bits)),
                              Test),
            uint8_t(IsOrder ? Marks | OfThreshold : Marks)};
  }
  // No size is Eigen::Dynamic.
  if (!B.Marks && (Test == CmpInst::ICMP_SLT
                       ? B.Bits == SmallProductSize
                       : Test == CmpInst::ICMP_EQ && B.Bits == R.negate(1)))
    Marks = A.Marks;
  return {ICmpInst::compare(APInt(R.Bits, A.Bits), APInt(R.Bits, B.Bits), Test),
          Marks};
}

Cell Sandbox::convert(const Step &At, Cell A) {
  const Ring &From = At.Numbers;
  Ring To{At.I->getType()->isFPOrFPVectorTy(), At.Lanes[0].Bits};
  if (A.Marks & OfUser && (To.Bits > 8 || To.IsFloat))
    decide(At, A, false);
  if (!From.IsFloat && !To.IsFloat)
    return {To.normal(At.Opcode == Instruction::SExt
                          ? SignExtend64(A.Bits, From.Bits)
                          : A.Bits),
            A.Marks};
  if (A.Marks & OfElement)
    fail("converts elements");
  bool IsNegative = At.Opcode == Instruction::SIToFP && A.Bits & From.sign();
  uint64_t Size = IsNegative ? From.negate(A.Bits) : From.normal(A.Bits);
  return {To.normal(Size % Ring::Prime | (IsNegative ? To.sign() : 0)),
          A.Marks};
}

void Sandbox::reinterpret(const Step &At) {
  unsigned From = At.Numbers.Bits, To = At.Lanes[0].Bits;
  unsigned Piece = std::gcd(From, To);
  std::fill(At.Result.begin(), At.Result.end(), Cell());
  for (size_t Bit = 0; Bit < To * At.Result.size(); Bit += Piece) {
    Cell Source = At.In[0][Bit / From], &Target = At.Result[Bit / To];
    Target.Bits |= Ring{false, Piece}.normal(Source.Bits >> Bit % From)
                   << Bit % To;
    Target.Marks |= Source.Marks;
  }
}

void Sandbox::compute(const Step &At) {
  Cells Out = At.Result;
  auto ForEachLane = [&](auto Compute) {
    for (size_t Part = 0; Part < Out.size(); ++Part)
      Out[Part] = Compute(Part);
  };
  // The cells before a member of the first operand.
  auto CellsBefore = [&](ArrayRef<unsigned> Path) {
    size_t Count = 0;
    Type *Whole = At.I->getOperand(0)->getType();
    for (unsigned Position : Path) {
      for (unsigned Earlier : seq(Position))
        Count +=
            lanesOf(ExtractValueInst::getIndexedType(Whole, Earlier)).size();
      Whole = ExtractValueInst::getIndexedType(Whole, Position);
    }
    return Count;
  };
  switch (At.Opcode) {
  case Instruction::GetElementPtr: {
    Cell Address = At.In[0][0];
    Address.Bits += At.Numbering[0];
    for (size_t Index = 1; Index < At.In.size(); ++Index) {
      Cell Count = At.In[Index][0];
      Address.Marks |= Count.Marks & (OfElement | OfOpaque);
      Address.Bits +=
          At.Numbering[Index] *
          SignExtend64(
              Count.Bits,
              At.I->getOperand(Index)->getType()->getIntegerBitWidth());
    }
    Out[0] = {At.Numbers.normal(Address.Bits), Address.Marks};
    return;
  }
  case Instruction::ICmp:
  case Instruction::FCmp:
    return ForEachLane([&](size_t Part) {
      return compare(At, At.In[0][Part], At.In[1][Part]);
    });
  case Instruction::Select:
    return ForEachLane([&](size_t Part) {
      Cell Test = At.In[0][At.In[0].size() == 1 ? 0 : Part];
      Cell Chosen = At.In[Test.Bits ? 1 : 2][Part];
      // A logical operator passes the decision on.
      if (At.Lanes[0].Bits == 1)
        Chosen.Marks |= Test.Marks;
      else
        decide(At, Test, Test.Bits);
      return Chosen;
    });
  case Instruction::FNeg:
    return ForEachLane([&](size_t Part) {
      return Cell{At.In[0][Part].Bits ^ At.Numbers.sign(),
                  At.In[0][Part].Marks};
    });
  case Instruction::Freeze:
    return ForEachLane([&](size_t Part) { return At.In[0][Part]; });
  case Instruction::BitCast:
    return reinterpret(At);
  case Instruction::ExtractElement:
    Out[0] = At.In[0][At.In[1][0].Bits % At.In[0].size()];
    return;
  case Instruction::InsertElement:
    return ForEachLane([&](size_t Part) {
      return Part == At.In[2][0].Bits ? At.In[1][0] : At.In[0][Part];
    });
  case Instruction::ShuffleVector:
    return ForEachLane([&](size_t Part) {
      int From = cast<ShuffleVectorInst>(At.I)->getMaskValue(Part);
      size_t Count = At.In[0].size();
      return From < 0 ? Cell() : At.In[From / Count][From % Count];
    });
  case Instruction::ExtractValue: {
    size_t First = CellsBefore(cast<ExtractValueInst>(At.I)->getIndices());
    return ForEachLane([&](size_t Part) { return At.In[0][First + Part]; });
  }
  case Instruction::InsertValue: {
    size_t First = CellsBefore(cast<InsertValueInst>(At.I)->getIndices());
    return ForEachLane([&](size_t Part) {
      return Part - First < At.In[1].size() ? At.In[1][Part - First]
                                            : At.In[0][Part];
    });
  }
  case Instruction::Unreachable:
    return fail("fails on valid operands");
  default:
    break;
  }
  if (Instruction::isBinaryOp(At.Opcode))
    return ForEachLane([&](size_t Part) {
      return combine(At, At.In[0][Part], At.In[1][Part]);
    });
  if (Instruction::isCast(At.Opcode))
    return ForEachLane(
        [&](size_t Part) { return convert(At, At.In[0][Part]); });
  fail(Twine("has an unusual ") + At.I->getOpcodeName());
}
