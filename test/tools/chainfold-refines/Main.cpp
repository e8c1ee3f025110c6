//===- Main.cpp - Checks on every input that one module refines another ---===//
//
//   chainfold-refines [-undef] before.ll after.ll
//
// Functions are paired by name. An integer argument takes every value of its
// type, or of its range attribute, and poison unless it is noundef. Pointer
// arguments are sampled: they take a few places in an object, each in its own
// and all in the same one. Memory starts with fixed arbitrary contents, and
// alignment is ignored.
//
// Exits with 1 after a counterexample, and with 2 on anything not modelled.
//
//===----------------------------------------------------------------------===//

#include "Machine.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;
using namespace refines;

static cl::opt<std::string> BeforePath(cl::Positional, cl::Required,
                                       cl::desc("<before.ll>"));
static cl::opt<std::string> AfterPath(cl::Positional, cl::Required,
                                      cl::desc("<after.ll>"));
static cl::opt<bool>
    TryUndef("undef", cl::desc("Also pass undef for arguments (slower)"));

constexpr uint64_t MaxInputs = 1 << 24;

static const ExitOnError Check("chainfold-refines: ", 2);

namespace {

/// Where the pointer arguments point.
struct Placement {
  uint64_t Address;
  Bounds Object;
  bool IsShared;
};

struct Totals {
  uint64_t Functions = 0, Changed = 0, NeverDefined = 0, Inputs = 0;
};

/// The search for a counterexample to one pair of functions.
class Search {
public:
  Search(const Function &Before, const Function &After, Totals &Sum)
      : Before(Before), After(After), Sum(Sum) {}

  /// Returns whether After refines Before, having printed why if it does not.
  Expected<bool> run();

private:
  Error listDomains();
  SmallVector<Placement> listPlacements() const;
  bool checkAllIntegers(Bounds Object);
  bool checkInput(Bounds Object);
  void print(const Cell &C) const;
  void print(StringRef Label, const Outcome &Out) const;
  void report(const Outcome &Wrong, Bounds Object) const;

  const Function &Before, &After;
  Totals &Sum;
  Program Source, Target;
  Machine Runner;
  std::vector<std::vector<Cell>> Domains;
  std::vector<Cell> Input;
  SmallVector<Outcome, 1> Allowed, Done;
  bool WasDefined = false;
};

} // namespace

Error Search::listDomains() {
  uint64_t Inputs = 1;
  for (const Argument &Arg : Before.args()) {
    std::vector<Cell> &Domain = Domains.emplace_back();
    if (Arg.getType()->isPointerTy()) {
      Domain.emplace_back();
      continue;
    }
    unsigned Width = Arg.getType()->getIntegerBitWidth();
    ConstantRange Range = Arg.getRange().value_or(ConstantRange(Width, true));
    if (Arg.use_empty() && After.getArg(Arg.getArgNo())->use_empty() &&
        Arg.getRange() == After.getArg(Arg.getArgNo())->getRange())
      Range = ConstantRange(Range.getLower());
    if (Range.isSizeLargerThan(MaxInputs / Inputs))
      return createStringError("more than 2^24 inputs");
    APInt Bits = Range.getLower();
    do
      Domain.push_back({Bits.getZExtValue()});
    while (++Bits != Range.getUpper());
    sort(Domain); // Small counterexamples read best.
    Inputs *= Domain.size();
    if (Arg.hasAttribute(Attribute::NoUndef))
      continue;
    Domain.push_back(Cell::poison());
    // Outside its range an argument is poison, and undef may lie there.
    if (TryUndef && !Arg.getRange())
      Domain.push_back({Width, Cell::Set});
  }
  return Error::success();
}

SmallVector<Placement> Search::listPlacements() const {
  unsigned Width = Before.getParent()->getDataLayout().getPointerSizeInBits();
  uint64_t Half = 1ULL << (Width - 1), Top = Half - 1 + Half;
  Placement Middle = {Half, {Half / 2 + 1, Half / 2 + Half}, false};
  SmallVector<Placement> Placements = {Middle};
  if (count_if(Before.args(), [](const Argument &Arg) {
        return Arg.getType()->isPointerTy();
      }) > 1)
    Placements.push_back({Middle.Address, Middle.Object, true});
  // Only new flags and new accesses can fail at the edges.
  if (any_of(Target.Steps, [](const Step &S) {
        return (S.Op == Opcode::Offset && S.Flags) || S.Op == Opcode::Load;
      }))
    Placements.append({{1, {1, Half}, false},
                       {Top, {Half, Top}, false},
                       {Half, {Half - 3, Half + 5}, false}});
  return Placements;
}

void Search::print(const Cell &C) const {
  if (C.State == Cell::Poison) {
    outs() << "poison";
  } else if (C.State == Cell::Set) {
    outs() << "any of {";
    interleaveComma(Runner.getMembers(C), outs(),
                    [&](const Cell &Member) { print(Member); });
    outs() << "}";
  } else if (C.Object) {
    outs() << "object " << unsigned(C.Object) << " at " << C.Bits;
  } else {
    outs() << C.Bits;
  }
}

void Search::print(StringRef Label, const Outcome &Out) const {
  outs() << "  " << Label << ": ";
  if (Out.IsUndefined) {
    outs() << "undefined behaviour\n";
    return;
  }
  for (const Stored &S : Out.Memory) {
    outs() << "stores ";
    print(S.Content);
    outs() << " to ";
    print(S.Pointer);
    outs() << ", ";
  }
  outs() << "returns ";
  if (!Before.getReturnType()->isVoidTy())
    print(Out.Returned);
  outs() << "\n";
}

void Search::report(const Outcome &Wrong, Bounds Object) const {
  outs() << "@" << Before.getName() << " is not refined\n";
  for (auto [Arg, Given] : zip(Before.args(), Input)) {
    Arg.printAsOperand(outs() << "  ");
    outs() << " = ";
    if (Given.State == Cell::Set)
      outs() << "undef";
    else
      print(Given);
    if (Given.Object)
      outs() << " in [" << Object.First << ", " << Object.Last << "]";
    outs() << "\n";
  }
  print("before", Allowed.front());
  print("after", Wrong);
  outs() << "\n" << Before << "\n" << After;
}

bool Search::checkInput(Bounds Object) {
  ++Sum.Inputs;
  Allowed.clear();
  Done.clear();
  Runner.setInput(Input, Object);
  Runner.run(Source, Allowed);
  if (Allowed.back().IsUndefined)
    return !Runner.getFailure();
  WasDefined |= Allowed.front().Returned.State != Cell::Poison;
  Runner.run(Target, Done);
  if (Runner.getFailure())
    return false;
  for (const Outcome &New : Done)
    if (none_of(Allowed,
                [&](const Outcome &Old) { return Runner.allows(Old, New); })) {
      report(New, Object);
      return false;
    }
  return true;
}

bool Search::checkAllIntegers(Bounds Object) {
  Input.clear();
  for (const std::vector<Cell> &Domain : Domains)
    Input.push_back(Domain.front());
  std::vector<size_t> Digits(Domains.size());
  while (checkInput(Object)) {
    size_t N = 0;
    for (; N < Digits.size() && ++Digits[N] == Domains[N].size(); ++N) {
      Digits[N] = 0;
      Input[N] = Domains[N].front();
    }
    if (N == Digits.size())
      return true;
    Input[N] = Domains[N][Digits[N]];
  }
  return false;
}

Expected<bool> Search::run() {
  if (Before.getFunctionType() != After.getFunctionType())
    return createStringError("its type has changed");
  if (Error E = compile(Before).moveInto(Source))
    return E;
  if (Error E = compile(After).moveInto(Target))
    return E;
  ++Sum.Functions;
  if (Source == Target)
    return true;
  ++Sum.Changed;
  if (Error E = listDomains())
    return E;

  for (const Placement &Place : listPlacements()) {
    uint8_t Objects = 1;
    for (const Argument &Arg : Before.args())
      if (Arg.getType()->isPointerTy()) {
        bool IsShared = Place.IsShared && !Arg.hasNoAliasAttr();
        Domains[Arg.getArgNo()] = {
            {Place.Address, Cell::Defined, IsShared ? uint8_t(1) : ++Objects}};
      }
    if (checkAllIntegers(Place.Object))
      continue;
    if (const char *Failure = Runner.getFailure())
      return createStringError(Twine("not modelled: ") + Failure);
    return false;
  }
  Sum.NeverDefined += !WasDefined;
  return true;
}

static Expected<std::unique_ptr<Module>> read(StringRef Path,
                                              LLVMContext &Context) {
  SMDiagnostic Diagnostic;
  std::string Message;
  raw_string_ostream Stream(Message);
  std::unique_ptr<Module> M = parseIRFile(Path, Diagnostic, Context);
  if (!M)
    Diagnostic.print(nullptr, Stream, /*ShowColors=*/false);
  if (!M || verifyModule(*M, &Stream))
    return createStringError(Message);
  return M;
}

int main(int Argc, char **Argv) {
  cl::ParseCommandLineOptions(
      Argc, Argv, "Checks on every input that one module refines another\n");
  LLVMContext Context;
  std::unique_ptr<Module> Before = Check(read(BeforePath, Context));
  std::unique_ptr<Module> After = Check(read(AfterPath, Context));

  Totals Sum;
  for (const Function &Old : *Before) {
    if (Old.isDeclaration())
      continue;
    ExitOnError CheckPair(("chainfold-refines: @" + Old.getName() + ": ").str(),
                          2);
    const Function *New = After->getFunction(Old.getName());
    if (!New || New->isDeclaration())
      CheckPair(createStringError("not defined in " + AfterPath));
    if (!CheckPair(Search(Old, *New, Sum).run()))
      return 1;
  }
  outs() << Sum.Functions << " functions refined: " << Sum.Changed
         << " changed, " << Sum.NeverDefined << " of them never defined, "
         << Sum.Inputs << " inputs\n";
  return 0;
}
