//===- LibraryEffects.cpp - Calls between the steps -----------------------===//

#include "chainfold/Matmul/Analysis/LibraryEffects.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/GlobalVariable.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// The positions of the arguments that could make a call write elsewhere.
struct Printer {
  StringLiteral Name;
  std::optional<unsigned> Stream, Format;
};
} // namespace

static constexpr Printer Printers[] = {
    {"puts", {}, {}},  {"putchar", {}, {}},     {"perror", {}, {}},
    {"printf", {}, 0}, {"__printf_chk", {}, 1}, {"fputs", 1, {}},
    {"fputc", 1, {}},  {"putc", 1, {}},         {"fwrite", 3, {}},
    {"fflush", 0, {}}, {"fprintf", 0, 1},       {"__fprintf_chk", 0, 2}};

/// These write only their library's own state, and through their arguments.
static constexpr StringLiteral ClocksAndDice[] = {
    "clock",
    "clock_gettime",
    "gettimeofday",
    "time",
    "timespec_get",
    "omp_get_wtime",
    "MPI_Wtime",
    "rand",
    "random",
    "drand48",
    "_ZNSt6chrono3_V212steady_clock3nowEv",
    "_ZNSt6chrono3_V212system_clock3nowEv",
    "_ZNSt3__16chrono12steady_clock3nowEv",
    "_ZNSt3__16chrono12system_clock3nowEv",
    "_FortranACpuTime",
    "_FortranASystemClockCount"};

/// Another stream may write into memory, as those of fmemopen do.
static bool isStandardStream(const Value *Stream) {
  const auto *Load = dyn_cast<LoadInst>(Stream);
  const auto *Variable =
      Load ? dyn_cast<GlobalVariable>(Load->getPointerOperand()) : nullptr;
  return Variable && Variable->isDeclaration() &&
         is_contained<StringRef>({"stdout", "stderr", "__stdoutp", "__stderrp"},
                                 Variable->getName());
}

/// Whether \p Format is known, and free of the %n that stores a count.
static bool onlyPrints(const Value *Format) {
  StringRef Text;
  if (!getConstantStringInfo(Format, Text))
    return false;
  while (Text.contains('%')) {
    Text = Text.split('%').second.ltrim("0123456789$#-+ '.*hlLqjztwI");
    if (Text.starts_with("n"))
      return false;
    Text.consume_front("%");
  }
  return true;
}

/// The factorisations and solvers that stand between the products of a filter.
static bool isLapackSolver(StringRef Name) {
  if (!Name.consume_front("LAPACKE_") && !Name.consume_back("_"))
    return false;
  return Name.find_first_of("sdcz") == 0 &&
         is_contained<StringRef>({"gesv", "getrf", "getri", "getrs", "posv",
                                  "potrf", "potri", "potrs"},
                                 Name.drop_front());
}

std::optional<LibraryEffects>
chainfold::findLibraryEffects(const CallBase &Call) {
  const Function *Callee = Call.getCalledFunction();
  if (!Callee || !Callee->isDeclaration() || Callee->isIntrinsic())
    return std::nullopt;
  StringRef Name = Callee->getName();
  LibraryEffects Effects;
  const Printer *Prints =
      find_if(Printers, [&](const Printer &Each) { return Each.Name == Name; });
  if (Prints != std::end(Printers)) {
    auto Holds = [&](std::optional<unsigned> Position, auto Test) {
      return !Position || (*Position < Call.arg_size() &&
                           Test(Call.getArgOperand(*Position)));
    };
    if (!Holds(Prints->Stream, isStandardStream) ||
        !Holds(Prints->Format, onlyPrints))
      return std::nullopt;
    return Effects;
  }
  Effects.Returns = is_contained(ClocksAndDice, Name);
  if (!Effects.Returns && !isLapackSolver(Name))
    return std::nullopt;
  for (Value *Argument : Call.args()) {
    const auto *Variable = dyn_cast<GlobalVariable>(Argument);
    if (Argument->getType()->isPointerTy() &&
        !isa<ConstantPointerNull>(Argument) &&
        !(Variable && Variable->isConstant()))
      Effects.Written.push_back(Argument);
  }
  return Effects;
}
