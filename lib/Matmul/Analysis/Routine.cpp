//===- Routine.cpp - Functions that multiply matrices ---------------------===//

#include "chainfold/Matmul/Analysis/Routine.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// Only the table of BLAS may use a role of the last.
enum class Family { Any, Matrix, Vector, Blas };

struct RoleName {
  StringLiteral Name;
  Role Of;
  Family In = Family::Any;
  /// What the name says besides.
  bool Routine::*Implies = nullptr;
};
} // namespace

static constexpr RoleName RoleNames[] = {
    {"layout", Role::Layout},
    {"side", Role::Side, Family::Blas},
    {"uplo", Role::Uplo, Family::Blas},
    {"diag", Role::Diag, Family::Blas},
    {"transa", Role::TransA},
    {"transb", Role::TransB, Family::Matrix},
    {"m", Role::M},
    {"n", Role::N},
    {"k", Role::K, Family::Matrix},
    {"alpha", Role::Alpha},
    {"beta", Role::Beta},
    {"a", Role::A},
    {"at", Role::A, Family::Any, &Routine::TransposesA},
    {"b", Role::B, Family::Matrix},
    {"bt", Role::B, Family::Matrix, &Routine::TransposesB},
    {"c", Role::C, Family::Matrix},
    {"add_c", Role::C, Family::Matrix, &Routine::Accumulates},
    {"x", Role::B, Family::Vector},
    {"y", Role::C, Family::Vector},
    {"add_y", Role::C, Family::Vector, &Routine::Accumulates},
    {"lda", Role::Lda},
    {"ldb", Role::Ldb, Family::Matrix},
    {"ldc", Role::Ldc, Family::Matrix},
    {"incx", Role::Ldb, Family::Vector},
    {"incy", Role::Ldc, Family::Vector}};

namespace {
struct BlasRoutine {
  StringLiteral Stem;
  Formula Computes;
  /// CBLAS puts the layout before the parameters of a routine with a matrix.
  bool HasLayout;
  StringLiteral Roles;
  bool IsRealOnly = false;
};
} // namespace

/// The parameters of the reference BLAS. A routine writes only through c or y.
static constexpr BlasRoutine BlasRoutines[] = {
    {"gemm", Formula::Gemm, true,
     "transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc"},
    {"gemv", Formula::Gemv, true,
     "transa, m, n, alpha, a, lda, x, incx, beta, y, incy"},
    {"ger", Formula::Ger, true, "m, n, alpha, a, lda, b, ldb, c, ldc", true},
    {"symm", Formula::Symm, true,
     "side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc"},
    {"symv", Formula::Symv, true,
     "uplo, n, alpha, a, lda, x, incx, beta, y, incy", true},
    {"syrk", Formula::Syrk, true,
     "uplo, transa, n, k, alpha, a, lda, beta, c, ldc"},
    {"trmm", Formula::Trmm, true,
     "side, uplo, transa, diag, m, n, alpha, a, lda, c, ldc"},
    {"trmv", Formula::Trmv, true, "uplo, transa, diag, n, a, lda, y, incy"},
    {"trsm", Formula::Other, true,
     "side, uplo, transa, diag, m, n, alpha, a, lda, c, ldc"},
    {"trsv", Formula::Other, true, "uplo, transa, diag, n, a, lda, y, incy"},
    {"axpy", Formula::Axpy, false, "n, alpha, x, incx, y, incy"},
    {"copy", Formula::Copy, false, "n, x, incx, y, incy"},
    {"scal", Formula::Scal, false, "n, alpha, y, incy"},
    {"dot", Formula::Dot, false, "n, a, lda, x, incx", true},
    {"asum", Formula::Other, false, "n, x, incx", true},
    {"nrm2", Formula::Other, false, "n, x, incx", true}};

/// In the order of their BLAS prefixes s, d, c and z.
static constexpr StringLiteral ElementNames[] = {
    "float", "double", "complex_float", "complex_double"};

static Error mistake(const Twine &Message) {
  return createStringError(inconvertibleErrorCode(), Message);
}

static std::string quoted(Role Of, bool IsForVectors) {
  Family Other = IsForVectors ? Family::Matrix : Family::Vector;
  const RoleName *Entry = find_if(RoleNames, [&](const RoleName &Known) {
    return Known.Of == Of && Known.In != Other;
  });
  return ("'" + Entry->Name + "'").str();
}

std::pair<CblasCode, StringRef> chainfold::spellingOf(Role Option) {
  switch (Option) {
  case Role::Layout:
    return {RowMajor, "RC"};
  case Role::Side:
    return {LeftSide, "LR"};
  case Role::Uplo:
    return {Upper, "UL"};
  case Role::Diag:
    return {NonUnit, "NU"};
  default:
    return {NoTrans, "NTC"};
  }
}

bool Routine::isSize(Role Of) {
  return is_contained(
      {Role::M, Role::N, Role::K, Role::Lda, Role::Ldb, Role::Ldc}, Of);
}

Value *Routine::argument(const CallBase &Call, Role Of) const {
  std::optional<unsigned> Index = position(Of);
  return Index ? Call.getArgOperand(*Index) : nullptr;
}

Type *Routine::element(LLVMContext &Context) const {
  return IsDouble ? Type::getDoubleTy(Context) : Type::getFloatTy(Context);
}

/// Reads the roles of the next parameter, such as "m=n".
static Error addParameter(StringRef Word, Routine &Result, Family &In) {
  unsigned Position = Result.Parameters++;
  if (Word == "_")
    return Error::success();
  for (StringRef Part : split(Word, '=')) {
    Part = Part.trim();
    const RoleName *Entry = find_if(
        RoleNames, [&](const RoleName &Known) { return Known.Name == Part; });
    if (Entry == std::end(RoleNames) ||
        (Entry->In == Family::Blas && Result.IsDeclared))
      return mistake("'" + Part + "' is not a role");
    bool HasFamily = Entry->In == Family::Matrix || Entry->In == Family::Vector;
    if (HasFamily && In != Family::Any && Entry->In != In)
      return mistake("'" + Part +
                     "' mixes the roles for matrices and for vectors");
    if (Result.position(Entry->Of))
      return mistake("'" + Part + "' repeats a role");
    if (Word.contains('=') && !Routine::isSize(Entry->Of))
      return mistake("'" + Part + "' is not a size, so it cannot be shared");
    if (HasFamily)
      In = Entry->In;
    Result.Positions[unsigned(Entry->Of)] = Position;
    if (Entry->Implies)
      Result.*Entry->Implies = true;
  }
  return Error::success();
}

static Error checkRoles(const Routine &Result) {
  for (Role Of : {Role::A, Role::B, Role::C, Role::M, Role::N, Role::K})
    if (!Result.position(Of) && (Of != Role::K || !Result.IsForVectors))
      return mistake("no parameter is " + quoted(Of, Result.IsForVectors));
  for (auto [Of, IsFixed] : {std::pair(Role::TransA, Result.TransposesA),
                             {Role::TransB, Result.TransposesB},
                             {Role::Beta, Result.Accumulates}})
    if (IsFixed && Result.position(Of))
      return mistake(quoted(Of, Result.IsForVectors) +
                     " contradicts the role of its matrix");
  return Error::success();
}

static Expected<Routine> readDescription(StringRef Description,
                                         bool IsDeclared) {
  SmallVector<StringRef> Words;
  for (StringRef Word : split(Description, ','))
    Words.push_back(Word.trim());
  Words.resize(std::max<size_t>(Words.size(), 2));
  size_t Element = find(ElementNames, Words[0]) - std::begin(ElementNames);
  if (Element == std::size(ElementNames))
    return mistake(
        "the element type '" + Words[0] + "' is not one of " +
        join(std::begin(ElementNames), std::end(ElementNames), ", "));
  if (Words[1] != "row_major" && Words[1] != "column_major")
    return mistake("the layout '" + Words[1] +
                   "' is not row_major or column_major");
  Routine Result;
  Result.IsDeclared = IsDeclared;
  Result.IsDouble = Element % 2;
  Result.IsComplex = Element / 2;
  Result.IsRowMajor = Words[1] == "row_major";
  Family In = Family::Any;
  for (StringRef Word : drop_begin(Words, 2))
    if (Error Why = addParameter(Word, Result, In))
      return Why;
  Result.IsForVectors = In == Family::Vector;
  Result.Computes = Result.IsForVectors ? Formula::Gemv : Formula::Gemm;
  return Result;
}

Expected<Routine> Routine::parse(StringRef Description) {
  Expected<Routine> Result = readDescription(Description, /*IsDeclared=*/true);
  if (Result)
    if (Error Why = checkRoles(*Result))
      return Why;
  return Result;
}

/// What the argument for a role must be, or nothing if \p Ty is that.
static StringRef expectation(const Routine &Of, Role Part, Type *Ty) {
  if (Ty->isPointerTy())
    return Ty->getPointerAddressSpace() ? "in the default address space" : "";
  if (Routine::isSize(Part))
    return Ty->isIntegerTy(32) || Ty->isIntegerTy(64)
               ? ""
               : "an integer of 32 or 64 bits, or a pointer to one";
  if (Part == Role::Alpha || Part == Role::Beta)
    return !Of.IsComplex && Ty == Of.element(Ty->getContext()) ? ""
           : Of.IsComplex ? "a pointer"
                          : "of the element type, or a pointer to it";
  if (Part == Role::A || Part == Role::B || Part == Role::C)
    return "a pointer";
  return Ty->isIntegerTy(32) || (Part != Role::Layout && Ty->isIntegerTy(8))
             ? ""
             : "a CBLAS enumeration or a letter";
}

Error Routine::check(const CallBase &Call) const {
  bool HasLengths = HasStringLengths && Call.arg_size() > Parameters &&
                    all_of(drop_begin(Call.args(), Parameters), [](Value *V) {
                      return V->getType()->isIntegerTy();
                    });
  if (Call.arg_size() != Parameters && !HasLengths)
    return mistake("there are " + Twine(Parameters) + " roles for " +
                   Twine(Call.arg_size()) + " parameters");
  if (!IsDeclared &&
      Call.getType() != (ReturnsNumber ? element(Call.getContext())
                                       : Type::getVoidTy(Call.getContext())) &&
      (ReturnsNumber || !HasStringLengths || !Call.getType()->isIntegerTy(32) ||
       !Call.use_empty()))
    return mistake("it returns something else");
  for (auto [Index, Position] : enumerate(Positions)) {
    if (!Position)
      continue;
    Type *Ty = Call.getArgOperand(*Position)->getType();
    StringRef Expected = expectation(*this, Role(Index), Ty);
    if (Call.isPassPointeeByValueArgument(*Position) ||
        (HasStringLengths && !Ty->isPointerTy()))
      Expected = "a pointer";
    if (Role(Index) == Role::Layout && !Ty->isIntegerTy(32))
      Expected = "a CBLAS enumeration";
    if (!IsDeclared && !HasStringLengths && Ty->isPointerTy() &&
        (isSize(Role(Index)) || isOption(Role(Index))))
      Expected = "passed by value";
    if (!Expected.empty())
      return mistake("parameter " + Twine(*Position + 1) + " (" +
                     quoted(Role(Index), IsForVectors) + ") must be " +
                     Expected);
  }
  return Error::success();
}

/// The entry for \p Name, which is left as what follows its stem.
static const BlasRoutine *findStem(StringRef &Name) {
  Name.consume_front("cblas_");
  if (Name.find_first_of("sdcz") != 0)
    return nullptr;
  Name = Name.drop_front();
  const BlasRoutine *Entry =
      find_if(BlasRoutines, [&](const BlasRoutine &Known) {
        return Name.consume_front(Known.Stem);
      });
  return Entry == std::end(BlasRoutines) ? nullptr : Entry;
}

std::optional<Routine> chainfold::findBlasRoutine(StringRef Name) {
  StringRef Suffix = Name;
  const BlasRoutine *Entry = findStem(Suffix);
  bool IsWide = is_contained<StringRef>({"_64", "64_", "_64_"}, Suffix);
  if (!Entry || (!IsWide && !Suffix.empty() && Suffix != "_"))
    return std::nullopt;
  bool IsCblas = Name.consume_front("cblas_");
  size_t Element = StringRef("sdcz").find(Name.front());
  Routine Result = cantFail(readDescription(
      (ElementNames[Element] + ", column_major, " +
       (IsCblas && Entry->HasLayout ? "layout, " : "") + Entry->Roles)
          .str(),
      /*IsDeclared=*/false));
  Result.Computes = Entry->Computes;
  Result.ReturnsNumber = !Result.position(Role::C);
  Result.AcceptsAnything = !Entry->HasLayout;
  Result.HasStringLengths = !IsCblas;
  Result.SizeBits = IsWide ? 64 : 0;
  return Result.IsComplex && Entry->IsRealOnly ? std::nullopt
                                               : std::optional(Result);
}

std::string chainfold::siblingOf(StringRef Name, StringRef Stem) {
  StringRef Suffix = Name;
  size_t Length = findStem(Suffix)->Stem.size();
  return (Name.drop_back(Length + Suffix.size()) + Stem + Suffix).str();
}

Declarations::Declarations(const Module &M) {
  const GlobalVariable *All = M.getNamedGlobal("llvm.global.annotations");
  if (!All || !All->hasInitializer())
    return;
  for (const Value *Element : All->getInitializer()->operands()) {
    const auto *Entry = dyn_cast<ConstantStruct>(Element);
    StringRef Text;
    if (!Entry || Entry->getNumOperands() < 2 ||
        !getConstantStringInfo(Entry->getOperand(1), Text))
      continue;
    const Value *Annotated = Entry->getOperand(0)->stripPointerCasts();
    if (Text == "chainfold.reorder_calls")
      MayReorder.insert(Annotated);
    else if (Text.consume_front("chainfold.matmul:") &&
             !is_contained(Descriptions[Annotated], Text))
      Descriptions[Annotated].push_back(Text);
  }
}
