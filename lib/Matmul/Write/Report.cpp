//===- Report.cpp - Remarks on steps and chains ---------------------------===//

#include "chainfold/Matmul/Write/Report.h"
#include "chainfold/Matmul/Analysis/Pictures.h"
#include "chainfold/Matmul/Link/Dataflow.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "chainfold/Matmul/Write/Formula.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

constexpr size_t MaxShownStatements = 3;

namespace {
/// Gives a symbol the name of its value, or else the next letter of its kind.
class Namer {
public:
  explicit Namer(ArrayRef<Value *> Symbols) : Symbols(Symbols) {}
  std::string operator()(AtomId Atom);
  std::string count(const Polynomial &Cost);

private:
  ArrayRef<Value *> Symbols;
  SmallDenseMap<AtomId, std::string> Names;
  unsigned Buffers = 0, Sizes = 0, Scalars = 0;
};

} // namespace

std::string Namer::operator()(AtomId Atom) {
  if (Atom >= FirstPart)
    return "T";
  std::string &Name = Names[Atom];
  Value *V = Symbols[Atom - FirstSymbol];
  if (!Name.empty() || !V)
    return Name;
  auto Next = [](StringRef Letters, unsigned &Used) {
    unsigned Round = Used / Letters.size();
    return Letters[Used++ % Letters.size()] + (Round ? utostr(Round) : "");
  };
  if (V->hasName() && !V->getName().starts_with("_") &&
      isa<Argument, GlobalValue, AllocaInst>(V) &&
      all_of(V->getName(), [](char C) { return isAlnum(C) || C == '_'; }))
    return Name = V->getName().str();
  return Name = V->getType()->isPointerTy()   ? Next("CABDEFGH", Buffers)
                : V->getType()->isIntegerTy() ? Next("nmdefgh", Sizes)
                                              : Next("abc", Scalars);
}

/// Such as "4*n^5 + n^2".
std::string Namer::count(const Polynomial &Cost) {
  auto Terms = to_vector<4>(Cost.terms());
  stable_sort(Terms, [](const Term &A, const Term &B) {
    return A.Atoms.size() > B.Atoms.size();
  });
  std::string Text;
  for (const Term &Each : Terms) {
    SmallVector<std::string> Factors;
    if (double Share = double(magnitude(Each.Coefficient)) / CostUnit;
        Share != 1 || Each.isConstant())
      raw_string_ostream(Factors.emplace_back()) << format("%.15g", Share);
    SmallVector<AtomId, 8> Atoms = Polynomial(Each).atoms();
    for (AtomId Atom : reverse(Atoms)) {
      size_t Power = llvm::count(Each.Atoms, Atom);
      Factors.push_back((*this)(Atom) + (Power > 1 ? "^" + utostr(Power) : ""));
    }
    Text += (Each.Coefficient < 0 ? " - "
             : Text.empty()       ? ""
                                  : " + ") +
            join(Factors, "*");
  }
  return Text.empty() ? "0" : Text;
}

static Polynomial multiplicationsOf(const Graph &Written) {
  return costOf(Written.Statements, CostWeights::multiplications());
}

bool chainfold::savesMultiplications(const Graph &Written,
                                     ArrayRef<Plan> Plans) {
  Polynomial Old = multiplicationsOf(Written);
  return any_of(Plans, [&](const Plan &Each) {
    Polynomial Saved = Old - Each.Multiplications;
    return any_of(Saved.terms(),
                  [](const Term &Part) { return Part.Coefficient > 0; });
  });
}

std::string chainfold::describeGain(const Graph &Written, ArrayRef<Plan> Plans,
                                    ArrayRef<Value *> Symbols) {
  FormulaWriter Formulas(Written);
  Namer Names(Symbols);
  Polynomial Old = multiplicationsOf(Written),
             New = Plans.front().Multiplications;
  std::string Text = Formulas.Text,
              Better = Formulas.write(Plans.front().Steps);
  bool IsMirrored = !Plans.front().Steps.Mirrors.empty();
  if (Better != Text)
    Text += " as " + Better;
  else if (!IsMirrored)
    Text += " without what is repeated or never read";
  if (IsMirrored)
    Text += " on one triangle";
  Text += ": " + Names.count(Old) + " multiplications become ";
  Text += Names.count(New);
  if (Old.asConstant() && New.asConstant().value_or(0) > 0)
    Text += formatv(" ({0:f1}x)",
                    double(*Old.asConstant()) / double(*New.asConstant()));
  if (Plans.size() > 1)
    Text += formatv(", or as the cheapest of {0} orders for its run-time sizes",
                    Plans.size());
  return Text + (Plans.front().IsGreedy
                     ? "; it has too many factors for an exact search"
                     : "");
}

std::string chainfold::describeOffer(const Program &Does,
                                     ArrayRef<Value *> Symbols) {
  SmallVector<bool> IsDead;
  for (const Statement &S : Does.Statements)
    IsDead.push_back(!Symbols[S.Output.Buffer - FirstSymbol]);
  Dataflow Flow = link(Does.Statements, IsDead);
  if (Flow.Needed)
    return "";
  std::vector<Plan> Plans =
      plan(Flow.Linked, {{}, costOf(Does.Statements, {})});
  erase_if(Plans, [&](const Plan &Each) {
    return Sample()(Each.Multiplications - multiplicationsOf(Flow.Linked)) > 0;
  });
  return savesMultiplications(Flow.Linked, Plans)
             ? describeGain(Flow.Linked, Plans, Symbols)
             : "";
}

std::string chainfold::describeStep(const BoundStep &Step,
                                    const SymbolTable &Symbols,
                                    StringRef Separator, bool ShowRanges) {
  Namer Names(Symbols.values());
  std::vector<Statement> Shown = Step.first().Does.Statements;
  // A remark is one line, and the sums are what matters.
  bool IsCut = !ShowRanges && Shown.size() > MaxShownStatements;
  if (IsCut) {
    std::stable_partition(Shown.begin(), Shown.end(), [](const Statement &S) {
      return S.Value.contains(Op::Sum);
    });
    Shown.resize(MaxShownStatements - 1);
  }
  SmallVector<std::string> Texts;
  for (const Statement &S : Shown)
    Texts.push_back(
        print(S, [&](AtomId Atom) { return Names(Atom); }, ShowRanges));
  if (IsCut)
    Texts.push_back("...");
  return join(Texts, Separator);
}

std::string chainfold::print(const Statement &S, const SymbolTable &Symbols) {
  Namer Names(Symbols.values());
  return print(S, [&](AtomId Atom) { return Names(Atom); });
}

void chainfold::drawChain(const Chain &Of, const Plan &Best,
                          const SymbolTable &Symbols) {
  writePicture(*Of.last().getFunction(), [&](raw_ostream &OS) {
    Namer Names(Symbols.values());
    auto NameOf = [&](AtomId Atom) {
      if (isTensor(Atom))
        return "T" + utostr(Atom - FirstTensor + 1);
      return Names(Atom < FirstPart ? Atom : Of.Linked.Parts[Atom - FirstPart]);
    };
    draw(OS, "written", Of.Linked.Statements, NameOf);
    draw(OS, "reordered", Best.Steps.Statements, NameOf);
  });
}

static raw_ostream &printHeading(raw_ostream &OS, StringRef Kind,
                                 const Instruction &At) {
  OS << Kind << " in function '" << At.getFunction()->getName() << "'";
  if (const DebugLoc &Location = At.getDebugLoc())
    OS << " at " << Location->getFilename() << ':' << Location.getLine();
  return OS << "\n  ";
}

void chainfold::printStep(raw_ostream &OS, const BoundStep &Step,
                          const SymbolTable &Symbols) {
  printHeading(OS, "Step", *Step.At)
      << describeStep(Step, Symbols, "\n  ", /*ShowRanges=*/true) << '\n';
}

void chainfold::printChain(raw_ostream &OS, const Chain &Of,
                           ArrayRef<Plan> Plans, const Polynomial &WrittenCost,
                           const SymbolTable &Symbols) {
  FormulaWriter Formulas(Of.Linked);
  Namer Names(Symbols.values());
  printHeading(OS, "Chain", Of.last())
      << "written: " << Formulas.Text << ", cost " << Names.count(WrittenCost)
      << '\n';
  if (Plans.empty())
    OS << "  best:    as written\n";
  for (const Plan &Each : Plans)
    OS << "  best:    " << Formulas.write(Each.Steps) << ", cost "
       << Names.count(Each.Cost) << '\n';
}

void chainfold::printMiss(raw_ostream &OS, const Instruction &At,
                          StringRef Message) {
  printHeading(OS, "Chain", At) << Message << '\n';
}
