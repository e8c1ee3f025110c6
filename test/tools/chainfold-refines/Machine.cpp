//===- Machine.cpp - Runs a register program ------------------------------===//
//
// Each use of a value derived from undef may see another value, so a register
// then holds the set of all of them and an operation takes every combination.
// The only real choices are those of freeze, which are replayed like an
// odometer.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace refines;

using Wide = __int128;

constexpr unsigned MaxJumps = 1 << 16;
constexpr size_t MaxOutcomes = 1 << 16;

static uint64_t getMask(unsigned Width) { return ~0ULL >> (64 - Width); }

static int64_t toSigned(uint64_t Bits, unsigned Width) {
  return static_cast<int64_t>(Bits << (64 - Width)) >> (64 - Width);
}

/// Whether Add, Sub, Mul or Shl wraps in a way that \p Flags rule out.
static bool wraps(Opcode Op, uint8_t Flags, uint64_t A, uint64_t B,
                  unsigned Width) {
  if (!Flags)
    return false;
  auto Apply = [&](Wide X, Wide Y) {
    using UWide = unsigned __int128;
    UWide Factor = Op == Opcode::Shl ? UWide(1) << B : UWide(Y);
    return Op == Opcode::Add   ? X + Y
           : Op == Opcode::Sub ? X - Y
                               : static_cast<Wide>(X * Factor);
  };
  if ((Flags & NUW) && Apply(A, B) >> Width != 0)
    return true;
  Wide Signed = Apply(toSigned(A, Width), toSigned(B, Width));
  return (Flags & NSW) && Signed != toSigned(Signed, Width);
}

static bool isDivision(Opcode Op) {
  return Op >= Opcode::UDiv && Op <= Opcode::SRem;
}

static bool breaksOffsetFlags(const Step &S, uint64_t From, uint64_t Bytes,
                              Bounds Objects) {
  Wide To = Wide(From) + toSigned(Bytes, S.Width);
  if (((S.Flags & NSW) && To >> S.Width != 0) ||
      wraps(Opcode::Add, S.Flags & NUW, From, Bytes, S.Width))
    return true;
  return (S.Flags & Strict) && Bytes != 0 &&
         (std::min<Wide>(From, To) < Objects.First ||
          std::max<Wide>(From, To) > Objects.Last);
}

/// Applies a function to defined operands. Returns false if that is undefined.
LLVM_ATTRIBUTE_ALWAYS_INLINE static bool compute(const Step &S, Cell First,
                                                 Cell Second, Cell Third,
                                                 Bounds Objects, Cell &Result) {
  const unsigned W = S.Width;
  const uint64_t A = First.Bits, B = Second.Bits, C = Third.Bits;
  const int64_t X = toSigned(A, W), Y = toSigned(B, W);
  const bool IsStrict = S.Flags & Strict;
  auto Give = [&](uint64_t Bits, bool IsPoison = false, uint8_t Object = 0) {
    Result = IsPoison
                 ? Cell::poison()
                 : Cell{Bits & getMask(S.ResultWidth), Cell::Defined, Object};
    return true;
  };
  auto Wraps = [&](Opcode Op) { return wraps(Op, S.Flags, A, B, W); };
  auto Compare = [&](bool Holds) {
    return Give(Holds, IsStrict && (X ^ Y) < 0);
  };
  auto DividesSigned = [&] {
    return Y != 0 && (Y != -1 || A != 1ULL << (W - 1));
  };
  auto Unsigned = [&](Wide V) {
    return Give(std::clamp<Wide>(V, 0, getMask(W)));
  };
  auto Signed = [&](Wide V) {
    return Give(std::clamp<Wide>(V, minIntN(W), maxIntN(W)));
  };
  auto Both = [&] { return static_cast<unsigned __int128>(A) << W | B; };

  // clang-format off
  switch (S.Op) {
  case Opcode::Add: return Give(A + B, Wraps(Opcode::Add));
  case Opcode::Sub: return Give(A - B, Wraps(Opcode::Sub));
  case Opcode::Mul: return Give(A * B, Wraps(Opcode::Mul));
  case Opcode::UDiv: return B != 0 && Give(A / B, IsStrict && A % B);
  case Opcode::SDiv: return DividesSigned() && Give(X / Y, IsStrict && X % Y);
  case Opcode::URem: return B != 0 && Give(A % B);
  case Opcode::SRem: return DividesSigned() && Give(X % Y);
  case Opcode::Shl: return Give(A << B % 64, B >= W || Wraps(Opcode::Shl));
  case Opcode::LShr:
    return Give(A >> B % 64, B >= W || (IsStrict && A >> B << B != A));
  case Opcode::AShr:
    return Give(X >> B % 64, B >= W || (IsStrict && A >> B << B != A));
  case Opcode::And: return Give(A & B);
  case Opcode::Or: return Give(A | B, IsStrict && (A & B));
  case Opcode::Xor: return Give(A ^ B);
  case Opcode::Trunc:
    return Give(A, ((S.Flags & NUW) && A > getMask(S.ResultWidth)) ||
                   ((S.Flags & NSW) && X != toSigned(A, S.ResultWidth)));
  case Opcode::ZExt: return Give(A, IsStrict && X < 0);
  case Opcode::SExt: return Give(X);
  case Opcode::Eq: return Compare(A == B);
  case Opcode::Ne: return Compare(A != B);
  case Opcode::ULt: return Compare(A < B);
  case Opcode::ULe: return Compare(A <= B);
  case Opcode::SLt: return Compare(X < Y);
  case Opcode::SLe: return Compare(X <= Y);
  case Opcode::UCmp: return Give((A > B) - (A < B));
  case Opcode::SCmp: return Give((X > Y) - (X < Y));
  case Opcode::UMin: return Give(std::min(A, B));
  case Opcode::UMax: return Give(std::max(A, B));
  case Opcode::SMin: return Give(std::min(X, Y));
  case Opcode::SMax: return Give(std::max(X, Y));
  case Opcode::Abs: return Give(X < 0 ? -A : A, B && X == minIntN(W));
  case Opcode::CtPop: return Give(popcount(A));
  case Opcode::Ctlz: return Give(countl_zero(A) - (64 - W), B && !A);
  case Opcode::Cttz: return Give(A ? countr_zero(A) : W, B && !A);
  case Opcode::BitReverse: return Give(reverseBits(A) >> (64 - W));
  case Opcode::ByteSwap: return Give(byteswap(A) >> (64 - W));
  case Opcode::FShl: return Give(Both() >> (W - C % W));
  case Opcode::FShr: return Give(Both() >> C % W);
  case Opcode::UAddSat: return Unsigned(Wide(A) + B);
  case Opcode::USubSat: return Unsigned(Wide(A) - B);
  case Opcode::SAddSat: return Signed(Wide(X) + Y);
  case Opcode::SSubSat: return Signed(Wide(X) - Y);
  case Opcode::UShlSat: return B >= W ? Give(0, true) : Unsigned(Wide(A) << B);
  case Opcode::SShlSat:
    return B >= W ? Give(0, true) : Signed(X * (Wide(1) << B));
  case Opcode::Overflows: return Give(Wraps(static_cast<Opcode>(C)));
  case Opcode::InRange:
    return Give(A, ((A - B) & getMask(W)) >= ((C - B) & getMask(W)));
  case Opcode::Offset:
    return Give(A + B, breaksOffsetFlags(S, A, B, Objects), First.Object);
  case Opcode::Select: Result = A ? Second : Third; return true;
  case Opcode::Copy: Result = First; return true;
  default: llvm_unreachable("not a function of its operands");
  }
  // clang-format on
}

Cell Machine::makeSet(std::vector<Cell> Members) {
  sort(Members);
  Members.erase(std::unique(Members.begin(), Members.end()), Members.end());
  if (Members.size() == 1)
    return Members.front();
  Sets.push_back(std::move(Members));
  return {Sets.size() - 1, Cell::Set};
}

Cell Machine::makeUndef(unsigned Width) {
  if (Width > MaxChoiceWidth) {
    fail("undef, or a freeze of poison, at a wide type");
    return Cell::poison();
  }
  std::vector<Cell> Members(size_t(1) << Width);
  for (auto [Bits, Member] : enumerate(Members))
    Member.Bits = Bits;
  return makeSet(std::move(Members));
}

Cell Machine::freeze(Cell C, unsigned Width) {
  if (C.State == Cell::Poison)
    C = makeUndef(Width);
  if (C.State != Cell::Set)
    return C;
  if (NextChoice == Choices.size())
    Choices.push_back({0, getMembers(C).size()});
  return getMembers(C)[Choices[NextChoice++].Taken];
}

/// Applies a function to operands of which one is poison or a set.
bool Machine::computeUncertain(const Step &S, Cell A, Cell B, Cell C,
                               Cell &Result) {
  if (S.Op == Opcode::Copy ||
      (S.Op == Opcode::Select && A.State == Cell::Defined))
    return compute(S, A, B, C, Objects, Result);
  bool IsPoison = (A.State | B.State | C.State) & Cell::Poison;
  Result = Cell::poison();
  if (IsPoison && !isDivision(S.Op))
    return true;
  if (B.State == Cell::Poison)
    return false;
  // A poison dividend may be the one that overflows.
  if (IsPoison)
    A = {1ULL << (S.Width - 1)};

  std::vector<Cell> Members;
  for (Cell X : getMembers(A))
    for (Cell Y : getMembers(B))
      for (Cell Z : getMembers(C)) {
        if (!compute(S, X, Y, Z, Objects, Members.emplace_back()))
          return false;
        IsPoison |= Members.back().State == Cell::Poison;
      }
  if (!IsPoison)
    Result = makeSet(std::move(Members));
  return true;
}

/// What memory holds at first: arbitrary, but the same for both programs.
static Cell getInitialContent(Cell Pointer, unsigned Width) {
  uint64_t Mixed = (Pointer.Bits * 257 + Pointer.Object) * 0x9E3779B97F4A7C15;
  return {((Mixed ^ Mixed >> 29) * 0xBF58476D1CE4E5B9) >> (64 - Width)};
}

bool Machine::access(const Step &S, Cell *Registers, Outcome &Out) {
  bool IsStore = S.Op == Opcode::Store;
  Cell Pointer = Registers[IsStore ? S.B : S.A];
  uint8_t Width = IsStore ? S.Width : S.ResultWidth;
  auto End = [](Cell P, unsigned Bits) {
    return Wide(P.Bits) + (Bits + 7) / 8;
  };
  if (Pointer.State != Cell::Defined || !Pointer.Object ||
      Pointer.Bits < Objects.First || End(Pointer, Width) > Objects.Last)
    return false;

  Stored *Slot = find_if(Out.Memory, [&](const Stored &Old) {
    return Old.Pointer.Object == Pointer.Object &&
           Old.Pointer.Bits < End(Pointer, Width) &&
           Pointer.Bits < End(Old.Pointer, Old.Width);
  });
  bool IsNew = Slot == Out.Memory.end();
  if (!IsNew && (Slot->Pointer.Bits != Pointer.Bits || Slot->Width != Width))
    return fail("accesses that overlap in part");
  if (!IsStore)
    Registers[S.Dest] =
        IsNew ? getInitialContent(Pointer, Width) : Slot->Content;
  else if (IsNew)
    Out.Memory.push_back({Pointer, Width, Registers[S.A]});
  else
    Slot->Content = Registers[S.A];
  return true;
}

/// Returns false on undefined behaviour.
bool Machine::execute(Program &P, Outcome &Out) {
  Cell *R = P.Registers.data();
  // An undef argument comes as a Set that holds its width.
  for (auto [N, Arg] : enumerate(Arguments))
    R[N + 1] = Arg.State == Cell::Set ? makeUndef(Arg.Bits) : Arg;

  unsigned Jumps = 0;
  for (const Step *Next = P.Steps.data();;) {
    const Step &S = *Next++;
    const Cell &A = R[S.A], &B = R[S.B], &C = R[S.C];
    if (S.Op <= Opcode::Copy) {
      if (LLVM_LIKELY(!(A.State | B.State | C.State))
              ? !compute(S, A, B, C, Objects, R[S.Dest])
              : !computeUncertain(S, A, B, C, R[S.Dest]))
        return false;
      continue;
    }
    switch (S.Op) {
    case Opcode::Undef:
      R[S.Dest] = makeUndef(S.Width);
      break;
    case Opcode::Freeze:
      R[S.Dest] = freeze(A, S.Width);
      break;
    case Opcode::NoUndef:
    case Opcode::Assume:
      if (A.State != Cell::Defined || (S.Op == Opcode::Assume && !A.Bits))
        return false;
      break;
    case Opcode::Load:
    case Opcode::Store:
      if (!access(S, R, Out))
        return false;
      break;
    case Opcode::Jump:
    case Opcode::JumpUnless:
      if (A.State != Cell::Defined)
        return false;
      if (++Jumps > MaxJumps)
        return fail("a loop that runs too long");
      if (S.Op == Opcode::Jump || A.Bits != B.Bits)
        Next = &P.Steps[S.Dest];
      break;
    case Opcode::Return:
      Out.Returned = A;
      return true;
    default:
      return false;
    }
  }
}

void Machine::run(Program &P, SmallVectorImpl<Outcome> &Outcomes) {
  Choices.clear();
  while (true) {
    NextChoice = 0;
    Outcome &Out = Outcomes.emplace_back();
    Out.IsUndefined = !execute(P, Out);
    while (!Choices.empty() && ++Choices.back().Taken == Choices.back().Count)
      Choices.pop_back();
    if (Out.IsUndefined || Choices.empty())
      return;
    if (Outcomes.size() == MaxOutcomes) {
      fail("too many ways to freeze");
      return;
    }
  }
}

bool Machine::allows(const Cell &Before, const Cell &After) const {
  if (Before.State == Cell::Poison)
    return true;
  if (Before.State == Cell::Defined)
    return Before == After;
  ArrayRef<Cell> Old = getMembers(Before), New = getMembers(After);
  return std::includes(Old.begin(), Old.end(), New.begin(), New.end());
}

static Cell getFinalContent(const Outcome &Out, const Stored &Place) {
  for (const Stored &S : Out.Memory)
    if (S.Pointer == Place.Pointer && S.Width == Place.Width)
      return S.Content;
  return getInitialContent(Place.Pointer, Place.Width);
}

bool Machine::allows(const Outcome &Before, const Outcome &After) const {
  if (Before.IsUndefined || After.IsUndefined)
    return Before.IsUndefined;
  auto Agrees = [&](const Stored &Place) {
    return allows(getFinalContent(Before, Place),
                  getFinalContent(After, Place));
  };
  return allows(Before.Returned, After.Returned) &&
         all_of(Before.Memory, Agrees) && all_of(After.Memory, Agrees);
}
