//===- IndexRoots.cpp - Where index arithmetic may cancel -----------------===//
//
// Reading an expression costs about as much as optimising a few instructions
// does in all, and programs are full of shifts and of divisions that cancel
// nothing. So the tests here are narrow, and look only at nearby operands.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Index/IndexRoots.h"
#include "chainfold/Index/IndexExpression.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include <numeric>

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxUsers = 12;
static constexpr unsigned MaxVisits = 96;

static const Value *skipCasts(const Value *V) {
  for (unsigned Seen = 0;
       Seen < 3 && isa<SExtInst, ZExtInst, TruncInst, FreezeInst>(V); ++Seen)
    V = cast<User>(V)->getOperand(0);
  return V;
}

static bool isSum(const Value *V) {
  return match(V, m_AddLike(m_Value(), m_Value())) || isa<SubOperator>(V);
}

static bool isRunTimeProduct(const Value *V) {
  const auto *I = dyn_cast<BinaryOperator>(V);
  return I && I->getOpcode() == Instruction::Mul &&
         none_of(I->operands(), IsaPred<Constant>);
}

static bool isRunTimeSum(const Value *V) {
  return isSum(V) && none_of(cast<User>(V)->operands(), IsaPred<Constant>);
}

/// The constant by which \p V multiplies or divides, or else zero.
static uint64_t findConstantExtent(const Value *V) {
  const auto *I = dyn_cast<BinaryOperator>(V);
  if (!I || !hasIndexType(I))
    return 0;
  const auto *Right = dyn_cast<ConstantInt>(I->getOperand(1));
  if (I->getOpcode() == Instruction::Mul && !Right)
    Right = dyn_cast<ConstantInt>(I->getOperand(0));
  if (!Right)
    return 0;
  if (I->isShift())
    return uint64_t(1) << Right->getLimitedValue(63);
  if (I->getOpcode() == Instruction::And)
    return Right->getValue().isMask() ? Right->getZExtValue() + 1 : 0;
  return I->getOpcode() == Instruction::Mul || I->isIntDivRem()
             ? Right->getValue().abs().getZExtValue()
             : 0;
}

static bool hasUser(const Value *V, function_ref<bool(const User *)> Accepts) {
  unsigned Seen = 0;
  if (!isa<Constant>(V))
    for (const User *Candidate : V->users())
      if (++Seen > MaxUsers || Accepts(Candidate))
        return Seen <= MaxUsers;
  return false;
}

namespace {
/// What the values near the top of an expression are used as.
struct Roles {
  enum Role : unsigned {
    Plain = 1,
    Dividend = 2,
    Divisor = 4,
    Factor = 8,
    Choice = 16
  };

  /// Looks behind a value that \p Known has seen only if it is a division.
  explicit Roles(const Value *Top, Role Part = Plain,
                 const Roles *Known = nullptr);
  bool shares(const Roles &Other, unsigned Mine, unsigned Theirs) const {
    return any_of(Played, [&](auto Entry) {
      return (Entry.second & Mine) &&
             (Other.Played.lookup(Entry.first) & Theirs);
    });
  }

  SmallDenseMap<const Value *, unsigned, 32> Played;
  /// The constant strides and moduli outside any division or select.
  SmallVector<uint64_t> Extents;
  bool HasDivision = false;
  bool HasFixedDigit = false; ///< A shift, a mask or a division by a constant.
};
} // namespace

Roles::Roles(const Value *Top, Role Part, const Roles *Known) {
  SmallVector<std::pair<const Value *, unsigned>, 32> Queue{
      {Top, Plain | Part}};
  for (size_t Next = 0; Next < Queue.size() && Next < MaxVisits; ++Next) {
    auto [V, Given] = Queue[Next];
    if (isa<Constant>(V))
      continue;
    unsigned &Parts = Played[V];
    if ((Parts | Given) == Parts)
      continue;
    Parts |= Given;
    if (!isIndexOperation(V) || isa<CallInst>(V) ||
        ((Given & Divisor) && (takesDigit(V) || isRunTimeSum(V))) ||
        (Known && Known->Played.contains(V) && !isDivision(V)))
      continue;
    HasDivision |= isDivision(V);
    if (uint64_t Extent = findConstantExtent(V);
        Extent && !(Given & (Dividend | Divisor | Choice)))
      Extents.push_back(Extent);
    bool IsDigit = takesDigit(V);
    HasFixedDigit |= IsDigit && (!isDivision(V) || findConstantExtent(V));
    for (const Use &Operand : indexOperands(V)) {
      unsigned Passed = isRunTimeProduct(V) ? Given | Factor : Given;
      if (IsDigit)
        Passed = Plain | (Operand.getOperandNo() ? Divisor : Dividend);
      else if (isa<SelectInst>(V))
        Passed |= Choice;
      if (!isa<Constant>(Operand))
        Queue.push_back({Operand, Passed});
    }
  }
}

/// Whether some value plays \p Part in two operands of \p I. In a sum, that
/// must not just be because both use one value that is made from it.
static bool rejoins(const Instruction &I, Roles::Role Part) {
  SmallVector<const Value *, 3> Operands;
  copy_if(
      I.operand_values(), std::back_inserter(Operands), [&](const Value *V) {
        return Part == Roles::Plain ? !isa<Constant>(V) : isIndexOperation(V);
      });
  bool IsSum =
      Part == Roles::Dividend && (isSum(&I) || isa<GetElementPtrInst>(I));
  for (size_t Index = 1; Index < Operands.size(); ++Index) {
    Roles Last(Operands[Index]);
    for (const Value *Earlier : ArrayRef(Operands).take_front(Index))
      if (Roles(Earlier, Roles::Plain, IsSum ? &Last : nullptr)
              .shares(Last, Part, Part))
        return true;
  }
  return false;
}

/// Matches (x/a + 2)/b, x%60/4 % 3 and (x + n) % n.
static bool nestsDivisions(const Instruction &Digit, const User &Dividend) {
  const Value *Inner = Dividend.getOperand(0);
  if (!isSum(&Dividend))
    return isDivision(&Dividend) && isRemainder(Inner);
  if (!isa<Constant>(Digit.getOperand(1)))
    return isRemainder(&Digit) &&
           is_contained(Dividend.operands(), Digit.getOperand(1));
  return isDivision(Inner) && !isRemainder(Inner) && !isRemainder(&Digit) &&
         isa<Constant>(Dividend.getOperand(1));
}

/// Whether the dividend is made with a factor of the divisor.
static bool dividesItsStride(const Instruction &Digit) {
  const Value *Dividend = skipCasts(Digit.getOperand(0));
  if (!isIndexOperation(Dividend))
    return false;
  if (isDivision(&Digit) && nestsDivisions(Digit, *cast<User>(Dividend)))
    return true;
  if (uint64_t Divisor = findConstantExtent(&Digit))
    return (isSum(Dividend) || isRemainder(Dividend)) &&
           any_of(Roles(Dividend).Extents, [&](uint64_t Extent) {
             return std::gcd(Extent, Divisor) > 1;
           });
  // x/a/b may become one division, and x/a % b may be the top digit.
  if (isDivision(&Digit) && isDivision(Dividend) &&
      !isa<Constant>(cast<User>(Dividend)->getOperand(0)))
    return true;
  // (x%n + 1) % n gains nothing while x%n has other users.
  const Value *Stepped;
  bool KeepsInner = match(Dividend, m_Add(m_Value(Stepped), m_ConstantInt())) &&
                    !Stepped->hasOneUse();
  return Roles(Dividend).shares(Roles(Digit.getOperand(1), Roles::Divisor),
                                KeepsInner ? Roles::Factor
                                           : Roles::Factor | Roles::Divisor,
                                Roles::Plain);
}

static bool isComparedWithDivisor(const Instruction &Division) {
  const Value *Divisor = Division.getOperand(1);
  return !isa<Constant>(Divisor) &&
         isa<Argument, PHINode>(Division.getOperand(0)) &&
         hasUser(Division.getOperand(0), [&](const User *Other) {
           return isa<ICmpInst>(Other) &&
                  is_contained(Other->operands(), Divisor);
         });
}

/// Matches the mask in x >> k and x & (2^k - 1).
static bool isLowDigit(const Instruction &Mask) {
  uint64_t Extent = findConstantExtent(&Mask);
  auto IsHighDigit = [&](const User *Other) {
    return isa<LShrOperator, AShrOperator>(Other) &&
           findConstantExtent(Other) == Extent;
  };
  if (Extent)
    return hasUser(Mask.getOperand(0), IsHighDigit);
  return !isa<Constant>(Mask.getOperand(1)) && takesDigit(&Mask) &&
         any_of(Mask.operands(),
                [&](const Value *V) { return hasUser(V, IsHighDigit); });
}

/// Matches (i*24 + j) >> 3 where i is a counter or a parameter, not data.
static bool shiftsOutItsStride(const Instruction &Digit) {
  const auto *Sum = dyn_cast<BinaryOperator>(Digit.getOperand(0));
  if (!Sum || !isSum(Sum) || isa<Constant>(Sum->getOperand(1)))
    return false;
  uint64_t Divisor = findConstantExtent(&Digit);
  return Divisor && any_of(Sum->operands(), [&](const Value *V) {
           uint64_t Stride = findConstantExtent(V);
           return isa<MulOperator, ShlOperator>(V) && Stride &&
                  Stride % Divisor == 0 &&
                  isa<PHINode, Argument>(
                      skipCasts(cast<User>(V)->getOperand(0)));
         });
}

static bool isNearProduct(const Value *V) {
  return isRunTimeProduct(V) ||
         (isSum(V) && any_of(cast<User>(V)->operands(), isRunTimeProduct));
}

static bool isMultiple(const Value *V) {
  return isa<MulOperator, ShlOperator>(V) && findConstantExtent(V);
}

static bool hasSummand(const Value *Sum, const Value *Wanted, unsigned Depth) {
  return Sum == Wanted ||
         (Depth && (isSum(Sum) || isMultiple(Sum)) &&
          any_of(cast<User>(Sum)->operands(), [&](const Value *V) {
            return hasSummand(V, Wanted, Depth - 1);
          }));
}

/// Matches a - (x + y)*2 where a has x and y too. LLVM does not multiply out.
static bool subtractsScaledSum(const Instruction &I) {
  constexpr unsigned MaxDepth = 4;
  if (I.getOpcode() != Instruction::Sub || !hasIndexType(&I))
    return false;
  return any_of(I.operands(), [&](const Use &Side) {
    auto IsOnOtherSide = [&](const Value *V) {
      return isa<Constant>(V) ||
             hasSummand(I.getOperand(1 - Side.getOperandNo()), V, MaxDepth);
    };
    return isMultiple(Side) &&
           any_of(cast<User>(Side)->operands(), [&](const Value *V) {
             return isSum(V) &&
                    all_of(cast<User>(V)->operands(), IsOnOtherSide);
           });
  });
}

static bool isSeed(const Instruction &I) {
  switch (I.getOpcode()) {
  case Instruction::UDiv:
  case Instruction::SDiv:
  case Instruction::URem:
  case Instruction::SRem:
    // Not overflow checks, nor differences of pointers.
    return !isa<Constant>(I.getOperand(0)) &&
           !match(I.getOperand(0), m_Sub(m_PtrToInt(m_Value()), m_Value()));
  case Instruction::And:
    return isLowDigit(I) || shiftsOutItsStride(I);
  case Instruction::LShr:
  case Instruction::AShr:
    return shiftsOutItsStride(I);
  case Instruction::Add:
  case Instruction::Sub:
  case Instruction::ICmp:
    return all_of(I.operands(), isNearProduct) || subtractsScaledSum(I);
  default:
    return false;
  }
}

static bool comparesDivisions(const Value *V) {
  const auto *Compare = dyn_cast<ICmpInst>(V);
  return Compare && all_of(Compare->operands(), isDivision);
}

/// Matches x/n < m and the like, where the program also computes m*n or the
/// division serves nothing else.
static bool comparesDigitWithExtent(const Instruction &Compare) {
  return any_of(Compare.operands(), [&](const Use &Side) {
    const auto *Digit = dyn_cast<Instruction>(skipCasts(Side));
    const Value *Bound = skipCasts(Compare.getOperand(1 - Side.getOperandNo()));
    // Not overflow checks, which divide a constant, and may do so twice.
    if (!Digit || !isDivision(Digit) || isa<Constant>(Digit->getOperand(0)))
      return false;
    // Nor the test that ends a loop of x/n trips.
    if (isa<PHINode>(Bound) || isSum(Bound))
      return false;
    return hasUser(Bound, IsaPred<MulOperator>) ||
           (Digit->hasOneUse() && !isRemainder(Digit) &&
            !isDivision(skipCasts(Digit->getOperand(0))) &&
            !isa<Constant>(Digit->getOperand(1)) && !isa<Constant>(Bound));
  });
}

/// Matches x/200 <= x/2, and a sum of digits against the index itself.
static bool comparesOwnDigits(const Instruction &Compare) {
  if (any_of(Compare.operands(), IsaPred<Constant>))
    return false;
  Roles Left(Compare.getOperand(0)), Right(Compare.getOperand(1));
  auto IsWholeOf = [&](unsigned Side, const Roles &Parts) {
    return Parts.Played.lookup(Compare.getOperand(Side)) & Roles::Dividend;
  };
  if (takesDigit(Compare.getOperand(0)) && takesDigit(Compare.getOperand(1)))
    return Left.shares(Right, Roles::Dividend, Roles::Dividend);
  return !cast<ICmpInst>(Compare).isEquality() &&
         (IsWholeOf(0, Right) || IsWholeOf(1, Left));
}

/// Whether products of one factor meet, with something to cancel.
static bool cancelsProducts(const Instruction &I) {
  auto HasSum = [](const Value *V) {
    return isSum(V) || any_of(cast<User>(V)->operands(), isSum);
  };
  return all_of(I.operands(), isNearProduct) && any_of(I.operands(), HasSum) &&
         (isa<ICmpInst, SubOperator>(I) ||
          any_of(I.operands(),
                 [](const Value *V) {
                   return isRunTimeProduct(V) &&
                          all_of(cast<User>(V)->operands(), isSum);
                 })) &&
         !Roles(&I).HasFixedDigit && rejoins(I, Roles::Factor);
}

static bool rejoinsDigits(const Instruction &I) {
  // In (x >> 8) + (x & 255), no stride puts the digits back in their places.
  if (match(&I, m_c_Add(m_Shr(m_Value(), m_Value()),
                        m_And(m_Value(), m_LowBitMask()))) ||
      !rejoins(I, Roles::Dividend))
    return false;
  Roles Whole(&I);
  // LLVM knows bit fields best, and finds byte swaps and reversals in them.
  if (I.getOpcode() != Instruction::Add && !isa<GetElementPtrInst>(I))
    return Whole.HasDivision;
  return Whole.HasFixedDigit ||
         Whole.shares(Whole, Roles::Divisor, Roles::Factor);
}

/// Rounding tests a sign or a remainder; a minimum orders two values.
static bool mayRound(const SelectInst &Select) {
  const auto *Compare = dyn_cast<ICmpInst>(Select.getCondition());
  return !Compare || Compare->isEquality() ||
         any_of(Compare->operands(), IsaPred<Constant>);
}

static bool isRoot(const Instruction &I, bool IsThorough) {
  if (isDivision(&I))
    return IsThorough || dividesItsStride(I) || isComparedWithDivisor(I);
  if (takesDigit(&I))
    return IsThorough || shiftsOutItsStride(I) ||
           (Roles(I.getOperand(0)).HasDivision && dividesItsStride(I));
  if (isa<ICmpInst>(I))
    return widthOf(I.getOperand(0)) > 1 &&
           (IsThorough || cancelsProducts(I) || comparesDigitWithExtent(I) ||
            comparesOwnDigits(I));
  if (hasIndexType(&I) && widthOf(&I) == 1)
    return count_if(I.operands(), comparesDivisions) == 2;
  if (!isSum(&I) && !isa<SelectInst, GetElementPtrInst>(I) &&
      I.getOpcode() != Instruction::Xor)
    return false;
  if (IsThorough)
    return rejoins(I, Roles::Plain);
  if (isa<SelectInst>(I) && !mayRound(cast<SelectInst>(I)))
    return false;
  return rejoinsDigits(I) || (isSum(&I) && cancelsProducts(I)) ||
         subtractsScaledSum(I);
}

/// The value that \p Subscript is a constant multiple of, plus a constant.
static const Value *findVariable(const Value *Subscript) {
  for (unsigned Seen = 0; Seen < 3; ++Seen) {
    Subscript = skipCasts(Subscript);
    if (!isSum(Subscript) && !isa<MulOperator, ShlOperator>(Subscript))
      break;
    const auto *Operation = cast<User>(Subscript);
    if (none_of(Operation->operands(), IsaPred<Constant>))
      break;
    Subscript = Operation->getOperand(isa<Constant>(Operation->getOperand(0)));
  }
  return Subscript;
}

unsigned chainfold::countLinksOnOneVariable(const GetElementPtrInst &Last) {
  constexpr unsigned MaxLinks = 4;
  SmallVector<const Value *, 4> Variables;
  unsigned Found = 0;
  const GetElementPtrInst *Link = &Last;
  for (unsigned Links = 1; Links <= MaxLinks; ++Links) {
    for (const Value *Subscript : Link->indices()) {
      if (isa<Constant>(Subscript))
        continue;
      const Value *Variable = findVariable(Subscript);
      if (is_contained(Variables, Variable))
        Found = Links;
      Variables.push_back(Variable);
    }
    Link = dyn_cast<GetElementPtrInst>(Link->getPointerOperand());
    if (!Link || !Link->hasOneUse() || Variables.empty())
      break;
  }
  return Found;
}

void IndexRoots::follow(Instruction &Seed) {
  SmallVector<Instruction *> Worklist{&Seed};
  while (!Worklist.empty()) {
    Instruction *I = Worklist.pop_back_val();
    if (!isIndexOperation(I) || !Reached.insert(I).second)
      continue;
    if (isRoot(*I, IsThorough))
      Roots.insert(I);
    for (User *Next : I->users())
      Worklist.push_back(cast<Instruction>(Next));
  }
}

void IndexRoots::scan(BasicBlock &Block) {
  for (Instruction &I : Block) {
    if (IsThorough ? isSum(&I) || takesDigit(&I) : isSeed(I))
      follow(I);
    if (auto *Address = dyn_cast<GetElementPtrInst>(&I);
        Address && JoinsAddresses && countLinksOnOneVariable(*Address) > 1 &&
        isIndexOperation(Address))
      Roots.insert(&I);
  }
}
