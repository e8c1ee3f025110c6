//===- Builtins.cpp - What Eigen calls and does not define ----------------===//

#include "chainfold/Matmul/Read/Eigen/Check/Sandbox.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

static Cell add(const Ring &R, Cell A, Cell B) {
  return {R.add(A.Bits, B.Bits), uint8_t(A.Marks | B.Marks)};
}
static Cell multiply(const Ring &R, Cell A, Cell B) {
  return {R.multiply(A.Bits, B.Bits), uint8_t(A.Marks | B.Marks)};
}
static Cell negate(const Ring &R, Cell A) {
  return {R.negate(A.Bits), A.Marks};
}

/// Loads the lanes that \p Mask has, or else stores those of \p Stored. It is
/// the highest bit of a lane that counts.
void Sandbox::moveMasked(const Step &At, uint64_t Address, Cells Mask,
                         Cells Stored) {
  auto BitsOf = [&](Cells Operand) {
    size_t Position =
        find_if(At.In,
                [&](Cells Each) { return Each.data() == Operand.data(); }) -
        At.In.begin();
    return At.I->getOperand(Position)->getType()->getScalarSizeInBits();
  };
  uint64_t Bytes = Stored.empty() ? At.Lanes[0].bytes() : BitsOf(Stored) / 8;
  for (auto [Part, Test] : enumerate(Mask)) {
    if (!(Test.Bits >> (BitsOf(Mask) - 1)))
      continue;
    if (Stored.empty())
      At.Result[Part] = load(Address + Part * Bytes, Bytes);
    else
      store(Address + Part * Bytes, Bytes, Stored[Part]);
  }
}

bool Sandbox::callIntrinsic(const Step &At, Intrinsic::ID Which) {
  const Ring &R = At.Numbers;
  ArrayRef<Cells> In = At.In;
  Cells Out = At.Result;
  switch (Which) {
  case Intrinsic::fma:
  case Intrinsic::fmuladd:
    for (size_t Part = 0; Part < Out.size(); ++Part)
      Out[Part] = add(R, multiply(R, In[0][Part], In[1][Part]), In[2][Part]);
    return true;
  case Intrinsic::vector_reduce_add:
  case Intrinsic::vector_reduce_fadd:
    Out[0] = {};
    for (Cells Operand : In)
      for (Cell Each : Operand)
        Out[0] = add(R, Out[0], Each);
    return true;
  case Intrinsic::memcpy:
  case Intrinsic::memmove:
    copy(In[0][0].Bits, In[1][0].Bits, In[2][0].Bits);
    return true;
  case Intrinsic::memset:
    fill(In[0][0].Bits, In[2][0].Bits, In[1][0]);
    return true;
  case Intrinsic::masked_load:
    llvm::copy(In.back(), Out.begin());
    moveMasked(At, In[0][0].Bits, In.end()[-2], {});
    return true;
  case Intrinsic::masked_store:
    moveMasked(At, In[1][0].Bits, In.back(), In[0]);
    return true;
  case Intrinsic::expect:
  case Intrinsic::expect_with_probability:
  case Intrinsic::threadlocal_address:
    llvm::copy(In[0], Out.begin());
    return true;
  case Intrinsic::objectsize:
    Out[0] = {Ring{false, At.Lanes[0].Bits}.normal(~uint64_t(0))};
    return true;
  // These tell a sanitizer of an overflow, which a valid input does not have.
  case Intrinsic::sadd_with_overflow:
  case Intrinsic::uadd_with_overflow:
    Out[0] = add(R, In[0][0], In[1][0]);
    return true;
  case Intrinsic::ssub_with_overflow:
    Out[0] = add(R, In[0][0], negate(R, In[1][0]));
    return true;
  case Intrinsic::smul_with_overflow:
  case Intrinsic::umul_with_overflow:
    Out[0] = multiply(R, In[0][0], In[1][0]);
    return true;
  case Intrinsic::assume:
  case Intrinsic::experimental_noalias_scope_decl:
  case Intrinsic::instrprof_increment:
  case Intrinsic::instrprof_increment_step:
  case Intrinsic::invariant_start:
  case Intrinsic::is_constant:
  case Intrinsic::prefetch:
  case Intrinsic::stackrestore:
  case Intrinsic::stacksave:
    return true;
  default:
    return false;
  }
}

/// The intrinsics of x86 and AArch64 that Eigen's packets use, by their names.
bool Sandbox::callVectorUnit(const Step &At, StringRef Name) {
  if (!Name.starts_with("llvm.x86.") && !Name.starts_with("llvm.aarch64.neon."))
    return false;
  // As in llvm.x86.avx512.mask.gather.dpd.512.
  Name = Name.split('.').second.split('.').second.split('.').second;
  Name.consume_front("mask.");
  Name = Name.split('.').first;
  const Ring &R = At.Numbers;
  ArrayRef<Cells> In = At.In;
  size_t Count = At.Result.size();
  auto ForEachLane = [&](auto Compute) {
    for (size_t Part = 0; Part < Count; ++Part)
      At.Result[Part] = Compute(Part);
    return true;
  };
  // Some work within each 128 bits.
  size_t Group = std::min<size_t>(Count, 128 / R.Bits);
  auto Alternate = [&](size_t Part, Cell Value) {
    return Part % 2 ? Value : negate(R, Value);
  };
  if (Name == "vfmadd" || Name == "vfmaddsub")
    return ForEachLane([&](size_t Part) {
      return add(R, multiply(R, In[0][Part], In[1][Part]),
                 Alternate(Name == "vfmadd" ? 1 : Part, In[2][Part]));
    });
  if (Name == "addsub")
    return ForEachLane([&](size_t Part) {
      return add(R, In[0][Part], Alternate(Part, In[1][Part]));
    });
  if (Name == "hadd" || Name == "phadd" || Name == "faddp" || Name == "addp")
    return ForEachLane([&](size_t Part) {
      size_t Pair = Part % Group * 2,
             First = Part - Part % Group + Pair % Group;
      return add(R, In[Pair / Group][First], In[Pair / Group][First + 1]);
    });
  if (Name == "faddv" || Name == "saddv" || Name == "uaddv")
    return callIntrinsic(At, Intrinsic::vector_reduce_add);
  if (Name == "permvar" || Name == "permps" || Name == "permd")
    return ForEachLane(
        [&](size_t Part) { return In[0][In[1][Part].Bits % Count]; });
  if (Name == "vpermi2var")
    return ForEachLane([&](size_t Part) {
      return In[In[1][Part].Bits & Count ? 2 : 0][In[1][Part].Bits % Count];
    });
  if (Name == "vpermilvar")
    return ForEachLane([&](size_t Part) {
      return In[0][Part - Part % Group +
                   (In[1][Part].Bits >> unsigned(R.Bits == 64)) % Group];
    });
  if (Name == "pslli" || Name == "psrli")
    return ForEachLane([&](size_t Part) {
      uint64_t Bits = In[0][Part].Bits, By = In[1][0].Bits;
      Bits = By >= R.Bits ? 0 : Name == "pslli" ? Bits << By : Bits >> By;
      return Cell{R.normal(Bits), In[0][Part].Marks};
    });
  auto Indexed = [&](Cells Base, size_t Part) {
    unsigned Bits = At.I->getOperand(2)->getType()->getScalarSizeInBits();
    return Base[0].Bits + SignExtend64(In[2][Part].Bits, Bits) * In[4][0].Bits;
  };
  if (Name == "gather" && In.size() == 5 && In[2].size() == Count &&
      In[3].size() == Count)
    return ForEachLane([&](size_t Part) {
      return In[3][Part].Bits ? load(Indexed(In[1], Part), R.Bits / 8)
                              : In[0][Part];
    });
  if (Name == "scatter" && In.size() == 5 && In[1].size() == In[2].size()) {
    for (auto [Part, Test] : enumerate(In[1]))
      if (Test.Bits)
        store(Indexed(In[0], Part),
              At.I->getOperand(3)->getType()->getScalarSizeInBits() / 8,
              In[3][Part]);
    return true;
  }
  if (Name != "maskload" && Name != "maskstore")
    return false;
  ForEachLane([](size_t) { return Cell(); });
  moveMasked(At, In[0][0].Bits, In[1], Count ? Cells() : In[2]);
  return true;
}

/// Eigen has comments, hints for registers and two instructions, and asks for
/// the sizes of the caches.
bool Sandbox::callAssembly(const Step &At) {
  auto &Call = cast<CallBase>(*At.I);
  auto &Code = cast<InlineAsm>(*Call.getCalledOperand());
  StringRef Text = StringRef(Code.getAsmString()).trim();
  if (Text.contains("cpuid"))
    return true;
  if (Text == "vfmadd231pd $1, $2, $0" || Text == "vfmadd231ps $1, $2, $0")
    return At.In.size() == 3 && callIntrinsic(At, Intrinsic::fma);
  if (Text.starts_with("vbroadcasts") && Text.ends_with(" $1, $0") &&
      At.In.size() == 1) {
    for (Cell &Each : At.Result)
      Each = load(At.In[0][0].Bits, At.Lanes[0].bytes());
    return true;
  }
  if (!Text.empty() && (Text.contains('\n') || Text.contains(';') ||
                        (!Text.starts_with("#") && !Text.starts_with("prfm "))))
    return false;
  // Each output is tied to an input, which come last and in their order.
  size_t Left = At.Result.size();
  for (Cells Input : reverse(At.In))
    if (Left >= Input.size())
      llvm::copy(Input, At.Result.begin() + (Left -= Input.size()));
  return !Left;
}

/// gemm and gemv, which EIGEN_USE_BLAS calls.
bool Sandbox::callBlas(const Step &At, StringRef Name) {
  bool IsMatrix = Name.drop_front() == "gemm_" && At.In.size() == 13;
  size_t Kind = StringRef("sdcz").find(Name.front());
  if (Kind == StringRef::npos ||
      (!IsMatrix && (Name.drop_front() != "gemv_" || At.In.size() != 11)))
    return false;
  Ring R{true, Kind % 2 ? 64U : 32U};
  unsigned Parts = Kind / 2 + 1, Bytes = R.Bits / 8;
  ArrayRef<Cells> Rest = At.In;
  auto Pointer = [&] {
    return std::exchange(Rest, Rest.drop_front())[0][0].Bits;
  };
  auto Letter = [&] { return toUpper(char(load(Pointer(), 1).Bits)); };
  auto Number = [&] { return load(Pointer(), 4).Bits; };
  char OfA = Letter(), OfB = IsMatrix ? Letter() : 'T';
  uint64_t Rows = Number(), Columns = Number(), Inner = IsMatrix ? Number() : 1;
  if (!IsMatrix) {
    std::swap(Columns, Inner);
    if (OfA != 'N')
      std::swap(Rows, Inner);
  }
  uint64_t Alpha = Pointer(), A = Pointer(), LeadA = Number(), B = Pointer(),
           LeadB = Number(), Beta = Pointer(), C = Pointer(), LeadC = Number();
  using Pair = std::array<Cell, 2>;
  auto Get = [&](uint64_t Base, uint64_t Row = 0, uint64_t Column = 0,
                 uint64_t Lead = 0, char How = 'N') {
    Base += (How == 'N' ? Row + Column * Lead : Column + Row * Lead) * Bytes *
            Parts;
    Cell Imaginary = Parts == 2 ? load(Base + Bytes, Bytes) : Cell();
    return Pair{load(Base, Bytes),
                How == 'C' ? negate(R, Imaginary) : Imaginary};
  };
  auto AddProduct = [&](Pair Sum, Pair X, Pair Y) {
    for (unsigned Left : seq(Parts))
      for (unsigned Right : seq(Parts))
        Sum[Left ^ Right] =
            add(R, Sum[Left ^ Right],
                multiply(R, X[Left],
                         Left & Right ? negate(R, Y[Right]) : Y[Right]));
    return Sum;
  };
  for (uint64_t Place = 0; Place < Rows * Columns && StepsLeft; ++Place) {
    uint64_t Row = Place % Rows, Column = Place / Rows;
    Pair Sum;
    for (uint64_t K = 0; K < Inner && StepsLeft; ++K, StepsLeft -= !!StepsLeft)
      Sum = AddProduct(Sum, Get(A, Row, K, LeadA, OfA),
                       Get(B, K, Column, LeadB, OfB));
    uint64_t Target =
        C + (IsMatrix ? Row + Column * LeadC : Row * LeadC) * Bytes * Parts;
    Sum = AddProduct(AddProduct({}, Get(Alpha), Sum), Get(Beta), Get(Target));
    for (uint64_t Part : seq(Parts))
      store(Target + Part * Bytes, Bytes, Sum[Part]);
  }
  return true;
}

void Sandbox::callBuiltin(const Step &At) {
  auto &Call = cast<CallBase>(*At.I);
  StringRef Name = Call.getCalledOperand()->getName();
  if (Call.isInlineAsm() || Name.empty()) {
    if (!Call.isInlineAsm() || !callAssembly(At))
      fail("has inline assembly or an indirect call");
  } else if (Intrinsic::ID Which = Call.getIntrinsicID();
             Which && (callIntrinsic(At, Which) || callVectorUnit(At, Name))) {
    return;
  } else if (Call.doesNotReturn()) {
    fail("fails on valid operands");
  } else if ((Name == "malloc" || Name.starts_with("_Zn")) && !At.In.empty() &&
             !At.Result.empty()) {
    At.Result[0] = {allocate(At.In[0][0].Bits)};
    HeapTop = Top;
  } else if (is_contained<StringRef>({"__cxa_guard_acquire",
                                      "omp_get_max_threads",
                                      "omp_get_num_threads"},
                                     Name) &&
             !At.Result.empty()) {
    At.Result[0] = {1};
  } else if (Name != "free" && !Name.starts_with("_Zd") &&
             Name != "__cxa_guard_release" &&
             Name != "__kmpc_global_thread_num" && !callBlas(At, Name)) {
    fail("calls '" + Name + "', which cannot be checked");
  }
}
