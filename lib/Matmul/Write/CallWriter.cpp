//===- CallWriter.cpp - Products as library calls -------------------------===//

#include "chainfold/Matmul/Write/CallWriter.h"
#include "chainfold/Matmul/Plan/Cost.h"
#include "chainfold/Matmul/Plan/Summands.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// In multiplications. From here on BLAS may use threads, and its call is
/// cheap.
constexpr Integer MaxSmallProduct = 262'144, MaxSmallVectorProduct = 9'216;

namespace {
/// Strides are in elements.
struct View {
  Access Start;
  Polynomial Rows, Columns, RowStride, ColumnStride;
  bool IsConjugated = false;

  View transposed() const {
    return {Start, Columns, Rows, ColumnStride, RowStride, IsConjugated};
  }
};

/// Result = Alpha * Left * Right + Rest.
struct Product {
  View Left, Right, Result;
  /// If only one triangle of the result is written.
  std::optional<bool> IsLower;

  Product transposed() const {
    return {Right.transposed(), Left.transposed(), Result.transposed(),
            IsLower ? std::optional(!*IsLower) : std::nullopt};
  }
};

class Binder {
public:
  Binder(const CallWriter::Callable &To, bool IsRowMajor)
      : Of(To.Of), IsRowMajor(IsRowMajor) {
    Bound.To = &To;
  }
  bool bind(const Product &P);

  CallWriter::Binding Bound;

private:
  Polynomial &number(Role Part) { return Bound.Numbers[unsigned(Part)]; }
  Access &start(Role Data) {
    return Bound.Starts[unsigned(Data) - unsigned(Role::A)];
  }
  bool bindStored(Role Data, Role Leading, const View &Stored);
  bool bindOperand(Role Data, Role Leading, Role Operation, bool IsTransposed,
                   const View &Operand);
  bool bindVector(Role Data, Role Increment, const View &Vector);

  const Routine &Of;
  bool IsRowMajor;
};
} // namespace

/// Passes a matrix that lies in the call's layout.
bool Binder::bindStored(Role Data, Role Leading, const View &Stored) {
  View Columns = IsRowMajor ? Stored.transposed() : Stored;
  Polynomial Stride =
      Columns.Columns == 1 ? Columns.Rows : Columns.ColumnStride;
  Conditions Valid;
  (Of.position(Leading) ? Valid.NotNegative : Valid.Zero)
      .push_back(Stride - Columns.Rows);
  if ((Columns.RowStride != 1 && Columns.Rows != 1) || !isPlausible(Valid) ||
      (Stride == 1 && Columns.Rows != 1))
    return false;
  Bound.Holds.append(Valid);
  start(Data) = Stored.Start;
  number(Leading) = Stride;
  return true;
}

bool Binder::bindOperand(Role Data, Role Leading, Role Operation,
                         bool IsTransposed, const View &Operand) {
  bool CanChoose = Of.position(Operation).has_value();
  number(Operation) = NoTrans;
  if (!Operand.IsConjugated && !IsTransposed &&
      bindStored(Data, Leading, Operand))
    return true;
  number(Operation) = Operand.IsConjugated ? ConjTrans : Trans;
  return (CanChoose || (IsTransposed && !Operand.IsConjugated)) &&
         bindStored(Data, Leading, Operand.transposed());
}

bool Binder::bindVector(Role Data, Role Increment, const View &Vector) {
  start(Data) = Vector.Start;
  Polynomial &Stride = number(Increment) =
      Vector.Rows == 1 ? 1 : Vector.RowStride;
  // With a negative increment, the routine is given the lowest address.
  if (Stride.asConstant().value_or(0) < 0)
    start(Data).Address +=
        Stride * (Vector.Rows - 1) * Vector.Start.Type.bytes();
  else
    Bound.Holds.NotNegative.push_back(Stride - 1);
  return !Vector.IsConjugated && (Of.position(Increment) || Stride == 1);
}

bool Binder::bind(const Product &P) {
  number(Role::Layout) = IsRowMajor ? RowMajor : ColumnMajor;
  if (P.IsLower.has_value() != (Of.Computes == Formula::Syrk) ||
      !bindOperand(Role::A, Role::Lda, Role::TransA, Of.TransposesA, P.Left))
    return false;
  number(Role::M) = P.Left.Rows;
  number(Role::K) = P.Left.Columns;
  number(Role::N) = Of.IsForVectors ? P.Left.Columns : P.Right.Columns;
  if (Of.IsForVectors) {
    if (number(Role::TransA) != NoTrans)
      std::swap(number(Role::M), number(Role::N));
    return P.Result.Columns == 1 && bindVector(Role::B, Role::Ldb, P.Right) &&
           bindVector(Role::C, Role::Ldc, P.Result);
  }
  if (P.IsLower) {
    number(Role::Uplo) = *P.IsLower ? Lower : Upper;
    return !P.Left.IsConjugated && !P.Right.IsConjugated &&
           P.Left.Start == P.Right.Start &&
           P.Left.RowStride == P.Right.ColumnStride &&
           P.Left.ColumnStride == P.Right.RowStride &&
           bindStored(Role::C, Role::Ldc, P.Result);
  }
  return bindOperand(Role::B, Role::Ldb, Role::TransB, Of.TransposesB,
                     P.Right) &&
         bindStored(Role::C, Role::Ldc, P.Result);
}

/// A handle may be closed between two calls, unless the later one takes it too.
static bool staysValid(Value *Other, const Instruction &Later) {
  auto *Variable = dyn_cast<GlobalVariable>(Other);
  return isa<ConstantData>(Other) || (Variable && Variable->isConstant()) ||
         (isa<Argument>(Other) && !Other->getType()->isPointerTy()) ||
         is_contained(Later.operands(), Other);
}

CallWriter::CallWriter(ArrayRef<const BoundStep *> Steps,
                       const RoutineCalls &Calls, bool MayUseKernels)
    : MayUseKernels(MayUseKernels) {
  SmallVector<Callable, 3> Declared;
  SmallPtrSet<Value *, 2> Unusable;
  for (const BoundStep *Step : reverse(Steps)) {
    const auto *Known = Calls.find(Step->At);
    if (Known == Calls.end())
      continue;
    auto *Call = cast<CallBase>(Step->At);
    const Routine &Of = Known->second;
    if (!Of.IsDeclared) {
      for (StringRef Stem : {"gemv", "gemm", "syrk"}) {
        std::string Name = siblingOf(Call->getCalledOperand()->getName(), Stem);
        GlobalValue *Taken = Call->getModule()->getNamedValue(Name);
        if (any_of(Callables,
                   [&](const Callable &Each) { return Each.Name == Name; }) ||
            (Taken && !(isa<Function>(Taken) && Taken->isDeclaration())))
          continue;
        Callables.push_back({*findBlasRoutine(Name), Call, Name});
        Callables.back().Of.SizeBits = sizeBitsOf(*Call, Of);
      }
      continue;
    }
    IsStandard = false;
    // All the calls of one function must agree on the other arguments.
    auto *First = find_if(Declared, [&](const Callable &Each) {
      return Each.Model->getCalledOperand() == Call->getCalledOperand();
    });
    if (First == Declared.end())
      First = &Declared.emplace_back(Callable{Of, Call, {}});
    for (unsigned Position : seq(Of.Parameters)) {
      Value *Other = Call->getArgOperand(Position);
      if (is_contained(Of.Positions, Position))
        continue;
      if (Other->getType()->isPointerTy())
        Handles.push_back(Other);
      if (Other != First->Model->getArgOperand(Position) ||
          !staysValid(Other, *Steps.back()->At))
        Unusable.insert(Call->getCalledOperand());
    }
  }
  stable_sort(Declared, [](const Callable &A, const Callable &B) {
    return A.Of.IsForVectors > B.Of.IsForVectors;
  });
  copy_if(Declared, std::back_inserter(Callables), [&](const Callable &Each) {
    return !Unusable.contains(Each.Model->getCalledOperand());
  });
}

Polynomial CallWriter::smallnessOf(const Statement &S) const {
  auto IsContiguous = [](const Region &Elements) {
    return Elements.Place.indices().none() ||
           any_of(Elements.Ranges, [&](const Range &Each) {
             return Elements.Place.stride(Each.Index)
                        .asConstant()
                        .value_or(0) != 0;
           });
  };
  if (IsSmall || !IsStandard || !MayUseKernels ||
      !all_of(reachedBy(S), IsContiguous))
    return IsSmall ? 0 : -1;
  Polynomial Work;
  for (const Region &Elements : reachedBy(S))
    Work = std::max(Work, countOf(Elements.Ranges), [](auto &A, auto &B) {
      return strideRank(A) < strideRank(B);
    });
  return CostUnit *
             (S.Ranges.size() > 1 ? MaxSmallProduct : MaxSmallVectorProduct) -
         Work;
}

/// \p Factor as a matrix whose rows and columns are these ranges, of which one
/// may be missing.
static std::optional<View> viewOf(Expr Factor, const Range *Rows,
                                  const Range *Columns, ArrayRef<Range> All) {
  View Found;
  if ((Found.IsConjugated = Factor.is(Op::Conjugate)))
    Factor = Expr(Factor[0]);
  if (!Factor.is(Op::Load) || Factor->Place.Row)
    return std::nullopt;
  Found.Start = Factor->Place;
  for (auto [Over, Extent, Stride] :
       {std::tuple(Rows, &Found.Rows, &Found.RowStride),
        {Columns, &Found.Columns, &Found.ColumnStride}}) {
    *Extent = *Stride = 1;
    if (!Over)
      continue;
    auto [Least, Greatest] = boundsOf(Polynomial::atom(Over->Index), All);
    auto [Bytes, Rest] =
        Found.Start.Address.divide(Polynomial::atom(Over->Index));
    auto [Elements, Odd] = Bytes.divide(Factor->Type.bytes());
    if (Elements.isZero() || !Odd.isZero())
      return std::nullopt;
    Found.Start.Address = Rest + Bytes * Least;
    *Extent = Greatest - Least + 1;
    *Stride = Elements;
  }
  return (Found.Start.indices() & indicesOf(All)).any() ? std::nullopt
                                                        : std::optional(Found);
}

static Expr productOf(const Summand &Term, ElementType Type) {
  Expr Value = Expr::whole(Term.Count, Type);
  for (const Expr &Factor : Term.Factors)
    Value = Value.isWhole(1) ? Factor : Value * Factor;
  for (const Polynomial &P : Term.Diagonals)
    Value = Expr::choose(Op::IfZero, P, Value, Expr::whole(0, Type));
  return Value;
}

static std::optional<Product> readProduct(const Statement &S,
                                          const Summand &Term) {
  if (S.Ranges.size() > 2 || Term.Summed.size() != 1 ||
      Term.Factors.size() != 2 || !Term.Diagonals.empty())
    return std::nullopt;
  RangeList All = S.Ranges;
  All.push_back(Term.Summed.front());
  const Range *Rows = S.Ranges.empty() ? nullptr : &S.Ranges[0],
              *Columns = S.Ranges.size() < 2 ? nullptr : &S.Ranges[1];
  bool Swaps = Rows && !Term.Factors[0]->FreeIndices[Rows->Index];
  std::optional<View> Left =
                          viewOf(Term.Factors[Swaps], Rows, &All.back(), All),
                      Right = viewOf(Term.Factors[!Swaps], &All.back(), Columns,
                                     All),
                      Result = viewOf(Expr::load(S.Output), Rows, Columns, All);
  if (!Left || !Right || !Result || (Rows && !Rows->isRectangular()))
    return std::nullopt;
  Product Found{*Left, *Right, *Result, std::nullopt};
  if (!Columns || Columns->isRectangular())
    return Found;
  Polynomial Row = Polynomial::atom(Rows->Index);
  Found.IsLower = Columns->End == Row + 1;
  return *Columns == Range{Columns->Index, *Found.IsLower ? Rows->Begin : Row,
                           *Found.IsLower ? Row + 1 : Rows->End}
             ? std::optional(Found)
             : std::nullopt;
}

/// Whether the call can pass its sizes, given what this adds to its conditions.
static bool fitSizes(CallWriter::Binding &Bound) {
  const Routine &Of = Bound.To->Of;
  for (unsigned Part : seq(RoleCount)) {
    if (!Of.Positions[Part] || !Routine::isSize(Role(Part)))
      continue;
    if ((Of.IsDeclared ? sizeBitsOf(*Bound.To->Model, Of) : Of.SizeBits) == 32)
      Bound.Holds.NotNegative.push_back(INT32_MAX - Bound.Numbers[Part]);
    // Roles may share a parameter, as in "m=n".
    for (unsigned Other : seq(Part))
      if (Of.Positions[Other] == Of.Positions[Part] &&
          Bound.Numbers[Other] != Bound.Numbers[Part])
        return false;
  }
  return isPlausible(Bound.Holds);
}

std::optional<CallWriter::Binding> CallWriter::bind(const Statement &S) const {
  ElementType Type = S.Output.Type;
  if (empty() || !S.Permits.Regroup || !S.Value.contains(Op::Sum) ||
      S.Value.contains(Op::Convert))
    return std::nullopt;
  // The indices of a slice are not the statement's own, and stay as they are.
  Expander Algebra{S.Permits, IndexSupply(S)};
  Algebra.Fresh.reserve(S.Value->FreeIndices | S.Output.indices());
  std::optional<Summands> Terms = Algebra.expand(S.Value, S.Ranges);
  auto IsSummed = [](const Summand &Each) { return !Each.Summed.empty(); };
  if (!Terms || count_if(*Terms, IsSummed) != 1 || !Algebra.Holds.empty())
    return std::nullopt;
  auto TakeScalars = [&](Summand &Term) {
    IndexSet Own = indicesOf(S.Ranges) | indicesOf(Term.Summed);
    auto IsScalar = [&](const Expr &Factor) {
      return (Factor->FreeIndices & Own).none() &&
             Factor != Expr::load(S.Output);
    };
    Summand Scalars{std::exchange(Term.Count, 1)};
    copy_if(Term.Factors, std::back_inserter(Scalars.Factors), IsScalar);
    erase_if(Term.Factors, IsScalar);
    return productOf(Scalars, Type);
  };
  Summand Term = *find_if(*Terms, IsSummed);
  erase_if(*Terms, IsSummed);
  Expr Alpha = TakeScalars(Term), Rest, Beta = Expr::whole(0, Type);
  std::optional<Product> Whole = readProduct(S, Term);
  if (!Whole || Alpha.contains(Op::Sum))
    return std::nullopt;
  for (const Summand &Each : *Terms)
    Rest = Rest ? Rest + productOf(Each, Type) : productOf(Each, Type);
  bool IsInPlace = Terms->empty();
  if (Terms->size() == 1) {
    Beta = TakeScalars(Terms->front());
    IsInPlace = Terms->front().isLike({1, {Expr::load(S.Output)}}) &&
                !Beta.contains(Op::Sum);
  }

  for (const Callable &To : Callables) {
    const Routine &Of = To.Of;
    bool PassesBeta =
        IsInPlace && (Of.position(Role::Beta) || Beta.isWhole(Of.Accumulates));
    if (Type != ElementType{true, Of.IsDouble ? 64U : 32U, Of.IsComplex} ||
        !(Of.position(Role::Alpha) || Alpha.isWhole(1)) ||
        !(PassesBeta || Of.position(Role::Beta) || Of.Accumulates))
      continue;
    // C^T = B^T * A^T is the same product.
    for (bool IsRowMajor : {true, false})
      for (const Product &Way : {*Whole, Whole->transposed()}) {
        Binder Passing(To, IsRowMajor);
        Binding &Bound = Passing.Bound;
        if ((!Of.position(Role::Layout) && IsRowMajor != Of.IsRowMajor) ||
            !Passing.bind(Way) || !fitSizes(Bound))
          continue;
        Bound.Alpha = Alpha;
        Bound.Sum = Expr::sumOf(Term.Summed, Expr::whole(0, Type),
                                Term.Factors[0] * Term.Factors[1]);
        Bound.Beta = PassesBeta ? Beta : Expr::whole(1, Type);
        if (!PassesBeta)
          Bound.Before =
              Statement{S.Ranges, S.Output, Rest ? Rest : Expr::whole(0, Type),
                        S.Permits};
        return std::move(Bound);
      }
  }
  return std::nullopt;
}

/// The attributes of \p Model that do not describe its arguments' values.
static AttributeList conventionOf(const CallBase &Model) {
  LLVMContext &Context = Model.getContext();
  AttributeList Result = AttributeList().addFnAttributes(
      Context, AttrBuilder(Context, Model.getAttributes().getFnAttrs()));
  for (unsigned Position : seq(Model.arg_size()))
    for (Attribute::AttrKind Kind :
         {Attribute::SExt, Attribute::ZExt, Attribute::InReg, Attribute::ByVal})
      if (Attribute Known = Model.getAttributes().getParamAttr(Position, Kind);
          Known.isValid())
        Result = Result.addParamAttribute(Context, ArrayRef(Position), Known);
  return Result;
}

CallInst &CallWriter::write(const Binding &Bound, Emitter &Emit) const {
  IRBuilderBase &Builder = Emit.Builder;
  const auto &[Of, Model, Name] = *Bound.To;
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  SmallVector<Value *> Passed(Of.Parameters), Variables;
  if (Of.IsDeclared)
    Passed.assign(Model->arg_begin(), Model->arg_end());
  for (auto [Index, Position] : enumerate(Of.Positions)) {
    if (!Position)
      continue;
    auto Part = Role(Index);
    Type *Given =
        Of.IsDeclared ? Model->getArgOperand(*Position)->getType() : nullptr;
    bool IsByAddress = Given ? Given->isPointerTy() : Of.HasStringLengths;
    Value *&Argument = Passed[*Position];
    if (Part == Role::Alpha || Part == Role::Beta) {
      Argument = Emit.element(Part == Role::Alpha ? Bound.Alpha : Bound.Beta);
      IsByAddress |= Of.IsComplex;
    } else if (Routine::isSize(Part)) {
      Argument = Builder.CreateTrunc(
          Emit.polynomial(Bound.Numbers[Index]),
          Given && !IsByAddress ? Given : Builder.getIntNTy(Of.SizeBits));
    } else if (Routine::isOption(Part)) {
      auto Code = unsigned(Bound.Numbers[Index].constantTerm());
      auto [First, Letters] = spellingOf(Part);
      Argument = IsByAddress || (Given && Given->isIntegerTy(8))
                     ? Builder.getInt8(Letters[Code - First])
                     : Builder.getInt32(Code);
      if (Of.HasStringLengths)
        Passed.push_back(ConstantInt::get(
            Caller.getDataLayout().getIntPtrType(Caller.getContext()), 1));
    } else {
      Argument = Emit.address(Bound.Starts[Index - unsigned(Role::A)]);
      continue;
    }
    if (!IsByAddress)
      continue;
    Value *Number = Passed[*Position];
    Variables.push_back(
        IRBuilder<>(&Caller.front().front())
            .CreateAlloca(Number->getType(), nullptr, "chain.argument"));
    Builder.CreateLifetimeStart(Variables.back());
    Builder.CreateStore(Number, Passed[*Position] = Variables.back());
  }

  CallInst *Call;
  if (Of.IsDeclared) {
    Call = Builder.CreateCall(Model->getFunctionType(),
                              Model->getCalledOperand(), Passed);
    Call->setAttributes(conventionOf(*Model));
  } else {
    auto Types = to_vector(map_range(Passed, std::mem_fn(&Value::getType)));
    Call = Builder.CreateCall(
        Caller.getParent()->getOrInsertFunction(
            Name, FunctionType::get(Builder.getVoidTy(), Types, false)),
        Passed);
    // Only the handler of an invalid argument could throw.
    Call->setDoesNotThrow();
    Attribute::AttrKind Extension = TargetLibraryInfo::getExtAttrForI32Param(
        Triple(Caller.getParent()->getTargetTriple()));
    for (auto [Position, Ty] : enumerate(Types))
      if (Ty->isIntegerTy(32) && Extension != Attribute::None)
        Call->addParamAttr(Position, Extension);
  }
  Call->setCallingConv(Model->getCallingConv());
  Call->addFnAttr(Attribute::get(Caller.getContext(), OrderedCallAttribute));
  for (Value *Variable : Variables)
    Builder.CreateLifetimeEnd(Variable);
  return *Call;
}
