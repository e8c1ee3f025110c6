//===- Calls.cpp - Library calls as steps ---------------------------------===//

#include "chainfold/Matmul/Read/Calls.h"
#include "chainfold/Matmul/Analysis/RoutineCalls.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

namespace {
/// Gives the element of a matrix, or in column 0 that of a vector.
using Matrix =
    std::function<Expr(const Polynomial &Row, const Polynomial &Column)>;

class CallReader {
public:
  CallReader(CallBase &Call, const Routine &Of, MemoryFacts &Facts)
      : Call(Call), Of(Of), Facts(Facts), Builder(Facts.scratchBefore(&Call)),
        Type{true, Of.IsDouble ? 64U : 32U, Of.IsComplex} {}
  Expected<Step> read();

private:
  AtomId symbol(Value *V);
  Value *value(Value *Argument, llvm::Type *Ty);
  Polynomial size(Role Part);
  Expr scalar(Role Part, int64_t Default, Value **IsZero);
  unsigned option(Role Part, unsigned Default);
  void require(Value *Flag, Conditions &Into) {
    Into.NotZero.push_back(
        {{}, Expr::symbol(symbol(Flag), ElementType::integer(1))});
  }
  Matrix matrix(Role Data, Role Leading, const Polynomial &Rows,
                const Polynomial &Columns, unsigned Operation = NoTrans);
  Matrix vector(Role Data, Role Increment, const Polynomial &Length);
  Matrix symmetric(const Polynomial &Order);
  Statement triangular(const Matrix &Result, const Polynomial &M,
                       const Polynomial &N, bool IsLeft);
  Statement product(const Matrix &Left, const Matrix &Right,
                    const Matrix &Result, const Polynomial &M,
                    const Polynomial &N, const Polynomial &K);
  Statement formula();

  CallBase &Call;
  const Routine &Of;
  MemoryFacts &Facts;
  IRBuilderBase &Builder;
  ElementType Type;
  Step Read;
  Conditions Holds;
  bool IsRowMajor = false, HasUnknownOption = false;
};
} // namespace

static const Polynomial &indexAt(AtomId Position) {
  static const Polynomial Indices[] = {Polynomial::atom(0), Polynomial::atom(1),
                                       Polynomial::atom(2)};
  return Indices[Position];
}

AtomId CallReader::symbol(Value *V) {
  Read.Symbols.push_back(V);
  return FirstSymbol + Read.Symbols.size() - 1;
}

/// An argument, or the \p Ty that it points to.
Value *CallReader::value(Value *Argument, llvm::Type *Ty) {
  if (Argument->getType()->isPointerTy())
    Argument = Builder.CreateAlignedLoad(Ty, Argument, Align(1));
  return Facts.forward(Argument);
}

Polynomial CallReader::size(Role Part) {
  Value *Argument = Of.argument(Call, Part);
  if (!Argument)
    return 1;
  Value *Size = value(Argument, Builder.getIntNTy(std::max(Of.SizeBits, 32U)));
  if (auto *Known = dyn_cast<ConstantInt>(Size))
    return Known->getSExtValue();
  return Polynomial::atom(symbol(Size));
}

Expr CallReader::scalar(Role Part, int64_t Default, Value **IsZero) {
  *IsZero = Builder.getInt1(!Default);
  Value *Argument = Of.argument(Call, Part);
  if (!Argument)
    return Expr::whole(Default, Type);
  *IsZero = Builder.getTrue();
  std::vector<Expr> Parts;
  for (unsigned Position : seq(1U + Type.IsComplex)) {
    llvm::Type *Real = Of.element(Call.getContext());
    Value *Number = value(
        Position ? Builder.CreateConstGEP1_32(Real, Argument, 1) : Argument,
        Real);
    auto *Known = dyn_cast<ConstantFP>(Number);
    Parts.push_back(
        Known
            ? Expr::constant(Known->getValue().bitcastToAPInt().getZExtValue(),
                             Type.part())
            : Expr::symbol(symbol(Number), Type.part()));
    *IsZero = Builder.CreateAnd(
        *IsZero, Builder.CreateFCmpOEQ(Number, ConstantFP::getZero(Real)));
  }
  return Type.IsComplex ? Expr::apply(Op::Complex, Parts) : Parts.front();
}

/// The constant that the variable at \p Pointer was given.
static Constant *initialValue(Value *Pointer) {
  if (auto *Global = dyn_cast<GlobalVariable>(Pointer))
    return Global->hasInitializer() ? Global->getInitializer() : nullptr;
  Constant *Stored = nullptr, *Sole = nullptr;
  for (User *U : Pointer->users())
    if (match(U, m_Store(m_Constant(Stored), m_Specific(Pointer)))) {
      if (Sole && Sole != Stored)
        return nullptr;
      Sole = Stored;
    }
  return Sole;
}

/// A CBLAS code. A variable that other calls might have changed is taken to
/// have its first value, and tested.
unsigned CallReader::option(Role Part, unsigned Default) {
  Value *Argument = Of.argument(Call, Part);
  if (!Argument)
    return Default;
  Value *Code = value(Argument, Builder.getInt8Ty());
  if (!isa<Constant>(Code) && isa<AllocaInst, GlobalVariable>(Argument)) {
    Constant *Guess = initialValue(Argument);
    if (Guess && Guess->getType()->isArrayTy())
      Guess = Guess->getAggregateElement(0U);
    if (Guess && Guess->getType() == Code->getType()) {
      require(Builder.CreateICmpEQ(Code, Guess), Holds);
      Code = Guess;
    }
  }
  auto [First, Letters] = spellingOf(Part);
  uint64_t Position = Letters.size();
  if (auto *Known = dyn_cast<ConstantInt>(Code))
    Position = Known->getBitWidth() == 32
                   ? Known->getZExtValue() - First
                   : Letters.find(toUpper(char(Known->getZExtValue())));
  HasUnknownOption |= Position >= Letters.size();
  return First + unsigned(Position);
}

/// op(Data), which is Rows x Columns.
Matrix CallReader::matrix(Role Data, Role Leading, const Polynomial &Rows,
                          const Polynomial &Columns, unsigned Operation) {
  bool RunsAlongRows = IsRowMajor == (Operation == NoTrans);
  const Polynomial &Run = RunsAlongRows ? Columns : Rows;
  Polynomial Stride = Of.position(Leading) ? size(Leading) : Run;
  Holds.NotNegative.push_back(Stride - Run);
  return [=, Buffer = symbol(Of.argument(Call, Data)),
          Type = Type](const Polynomial &Row, const Polynomial &Column) {
    Expr Element = Expr::load(
        {Buffer,
         (RunsAlongRows ? Row * Stride + Column : Column * Stride + Row) *
             Type.bytes(),
         Type});
    return Operation == ConjTrans && Type.IsComplex
               ? Expr::apply(Op::Conjugate, {Element})
               : Element;
  };
}

/// With a negative increment, the last element comes first in memory.
Matrix CallReader::vector(Role Data, Role Increment, const Polynomial &Length) {
  Polynomial Stride = size(Increment), First;
  if (Stride.asConstant().value_or(0) < 0 && Of.Computes != Formula::Scal)
    First = (1 - Length) * Stride;
  else
    Holds.NotNegative.push_back(Stride - 1);
  return [=, Buffer = symbol(Of.argument(Call, Data)),
          Type = Type](const Polynomial &Row, const Polynomial &) {
    return Expr::load({Buffer, (First + Row * Stride) * Type.bytes(), Type});
  };
}

Matrix CallReader::symmetric(const Polynomial &Order) {
  Matrix Stored = matrix(Role::A, Role::Lda, Order, Order);
  return [Stored, IsLower = option(Role::Uplo, Lower) == Lower](
             const Polynomial &Row, const Polynomial &Column) {
    return Expr::choose(Op::IfNotNegative,
                        IsLower ? Row - Column : Column - Row,
                        Stored(Row, Column), Stored(Column, Row));
  };
}

/// The result times a triangle, summed over that alone.
Statement CallReader::triangular(const Matrix &Result, const Polynomial &M,
                                 const Polynomial &N, bool IsLeft) {
  const Polynomial &Order = IsLeft ? M : N, &Outer = indexAt(!IsLeft);
  unsigned Operation = option(Role::TransA, NoTrans);
  Matrix Stored = matrix(Role::A, Role::Lda, Order, Order, Operation);
  bool IsLower = (option(Role::Uplo, Lower) == Lower) == (Operation == NoTrans),
       IsUnit = option(Role::Diag, NonUnit) == Unit;
  Matrix A = [&](const Polynomial &Row, const Polynomial &Column) {
    return IsUnit ? Expr::choose(Op::IfZero, Row - Column, Expr::whole(1, Type),
                                 Stored(Row, Column))
                  : Stored(Row, Column);
  };
  Statement S =
      product(IsLeft ? A : Result, IsLeft ? Result : A, Result, M, N, Order);
  Range Depth = S.Value->Ranges.front();
  (IsLower == IsLeft ? Depth.End : Depth.Begin) = Outer + (IsLower == IsLeft);
  S.Value = Expr::sum({Depth}, S.Value[0], S.Value[1]);
  return S;
}

/// The result's rows come first if they are the longer stride.
Statement CallReader::product(const Matrix &Left, const Matrix &Right,
                              const Matrix &Result, const Polynomial &M,
                              const Polynomial &N, const Polynomial &K) {
  RangeList Ranges = {{0, 0, M}, {1, 0, N}};
  if (!IsRowMajor)
    std::swap(Ranges[0], Ranges[1]);
  return {Ranges, Result(indexAt(0), indexAt(1))->Place,
          Expr::sumOf({{2, 0, K}}, Expr::whole(0, Type),
                      Left(indexAt(0), indexAt(2)) *
                          Right(indexAt(2), indexAt(1)))};
}

static Matrix transposed(Matrix Of) {
  return [Of = std::move(Of)](const Polynomial &Row, const Polynomial &Column) {
    return Of(Column, Row);
  };
}

/// What alpha scales.
Statement CallReader::formula() {
  Polynomial M = size(Role::M), N = size(Role::N), K = size(Role::K);
  unsigned OpA = option(Role::TransA, Of.TransposesA ? Trans : NoTrans);
  bool IsLeft = option(Role::Side, LeftSide) == LeftSide;
  auto Output = [&] {
    return Of.IsForVectors ? vector(Role::C, Role::Ldc, M)
                           : matrix(Role::C, Role::Ldc, M, N);
  };
  switch (Of.Computes) {
  case Formula::Gemm: {
    Matrix A = matrix(Role::A, Role::Lda, M, K, OpA);
    Matrix B = matrix(Role::B, Role::Ldb, K, N,
                      option(Role::TransB, Of.TransposesB ? Trans : NoTrans));
    return product(A, B, Output(), M, N, K);
  }
  case Formula::Gemv:
  case Formula::Symv: {
    if (Of.Computes == Formula::Symv)
      M = N;
    else if (OpA != NoTrans)
      std::swap(M, N);
    Matrix A = Of.Computes == Formula::Symv
                   ? symmetric(N)
                   : matrix(Role::A, Role::Lda, M, N, OpA);
    Matrix X = vector(Role::B, Role::Ldb, N);
    return product(A, X, Output(), M, 1, N);
  }
  case Formula::Ger: {
    Matrix X = vector(Role::A, Role::Lda, M), Y = vector(Role::B, Role::Ldb, N);
    return product(X, transposed(Y), Output(), M, N, 1);
  }
  case Formula::Symm: {
    Matrix A = symmetric(IsLeft ? M : N), B = matrix(Role::B, Role::Ldb, M, N);
    return product(IsLeft ? A : B, IsLeft ? B : A, Output(), M, N,
                   IsLeft ? M : N);
  }
  case Formula::Syrk: {
    HasUnknownOption |= Type.IsComplex && OpA == ConjTrans;
    M = N;
    Matrix A = matrix(Role::A, Role::Lda, N, K, OpA);
    Statement S = product(A, transposed(A), Output(), N, N, K);
    const Polynomial &Outer = indexAt(S.Ranges[0].Index);
    if ((option(Role::Uplo, Lower) == Lower) == IsRowMajor)
      S.Ranges[1].End = Outer + 1;
    else
      S.Ranges[1].Begin = Outer;
    return S;
  }
  case Formula::Trmm:
  case Formula::Trmv: {
    if (Of.IsForVectors)
      M = std::exchange(N, 1);
    return triangular(Output(), M, N, IsLeft);
  }
  case Formula::Dot: {
    Matrix X = vector(Role::A, Role::Lda, N), Y = vector(Role::B, Role::Ldb, N);
    Builder.SetInsertPoint(&Facts.F.front().front());
    AtomId Result = symbol(Builder.CreateAlloca(Call.getType()));
    Builder.SetInsertPoint(&Call);
    return product(
        transposed(X), Y,
        [&](auto, auto) { return Expr::load({Result, 0, Type}); }, 1, 1, N);
  }
  default:
    M = N;
    Expr Y = Output()(indexAt(0), 0);
    return {{{0, 0, N}},
            Y->Place,
            Of.Computes == Formula::Scal
                ? Y
                : vector(Role::B, Role::Ldb, N)(indexAt(0), 0)};
  }
}

static Error decline(const char *Why) {
  return createStringError(inconvertibleErrorCode(), Why);
}

Expected<Step> CallReader::read() {
  if (!Call.use_empty() && Of.Computes != Formula::Dot)
    return decline("the value that the call returns is used");
  if (Call.hasOperandBundles() || Call.isMustTailCall() || Call.isConvergent())
    return decline("the call cannot be repeated elsewhere");
  if (!sizeBitsOf(Call, Of))
    return decline("nothing here shows whether the sizes have 32 or 64 bits");
  Read.Call = &Call;
  Read.Does.From = Origin::Library;
  Read.Does.Throws = Of.IsDeclared && !Call.doesNotThrow();
  IsRowMajor =
      option(Role::Layout, Of.IsRowMajor ? RowMajor : ColumnMajor) == RowMajor;
  // With an alpha or a beta of zero, what it scales is not read.
  Value *AlphaIsZero = nullptr, *BetaIsZero = nullptr;
  Expr Alpha = scalar(Role::Alpha, 1, &AlphaIsZero);
  Expr Beta = scalar(Role::Beta,
                     Of.Accumulates || Of.Computes == Formula::Axpy ||
                         Of.Computes == Formula::Ger,
                     &BetaIsZero);
  require(Builder.CreateNot(AlphaIsZero), Holds);
  Conditions Overwrites, Adds;
  require(BetaIsZero, Overwrites);
  require(Builder.CreateNot(BetaIsZero), Adds);
  Statement S = formula();
  if (HasUnknownOption)
    return decline("the layout or a transposition is not a standard constant");
  S.Permits = Permission::algebra();
  if (!Alpha.isWhole(1))
    S.Value = Alpha * S.Value;

  Version Plain{Holds, {{S}}}, Added = Plain;
  Plain.Holds.append(Overwrites);
  if (Of.Computes == Formula::Trmm || Of.Computes == Formula::Trmv) {
    const Range &Rows = S.Ranges[0], &Columns = S.Ranges[1];
    Access Copy{symbol(nullptr),
                (indexAt(Rows.Index) * Columns.End + indexAt(Columns.Index)) *
                    Type.bytes(),
                Type};
    Plain.Does = {{{S.Ranges, Copy, S.Value, S.Permits},
                   {S.Ranges, S.Output, Expr::load(Copy)}},
                  {{Copy.Buffer, Rows.End * Columns.End * Type.bytes()}}};
  }
  Added.Holds.append(Adds);
  Expr Old = Expr::load(S.Output);
  Added.Does.Statements.front().Value =
      (Beta.isWhole(1) ? Old : Beta * Old) + S.Value;
  Read.Does.Versions = {Added, Plain};
  if (Of.position(Role::C) && Facts.temporaryAt(Of.argument(Call, Role::C)))
    std::swap(Read.Does.Versions[0], Read.Does.Versions[1]);
  return std::move(Read);
}

Expected<Step> chainfold::readCall(CallBase &Call, const Routine &Of,
                                   MemoryFacts &Facts) {
  return CallReader(Call, Of, Facts).read();
}
