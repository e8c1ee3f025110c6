//===- Report.cpp - Remarks on steps and chains ---------------------------===//

#include "chainfold/Matmul/Write/Report.h"
#include "chainfold/Matmul/Link/Dataflow.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace chainfold;

constexpr size_t MaxFormulaLength = 160;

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
  unsigned Buffers = 0, Sizes = 0;
};

/// Writes a graph with a letter for each operand, in the order of the source.
class FormulaWriter {
public:
  explicit FormulaWriter(const Graph &Written) : Text(write(Written)) {}
  std::string write(const Graph &G);

private:
  std::string write(const Expr &Value, const Graph &G, unsigned Binds,
                    unsigned Depth);
  SmallVector<std::pair<AtomId, Polynomial>> Operands;

public:
  const std::string Text;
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
                                              : "";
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

/// \p Binds is 1 right of a minus, and 2 in a product. Numbers are left out.
std::string FormulaWriter::write(const Expr &Value, const Graph &G,
                                 unsigned Binds, unsigned Depth) {
  if (Depth > MaxFormulaLength)
    return "...";
  auto Part = [&](const Expr &Operand, unsigned OperandBinds) {
    return write(Operand, G, OperandBinds, Depth + 1);
  };
  auto Infix = [&](const Expr &Left, StringRef Sign, const Expr &Right) {
    bool IsProduct = Sign == "*";
    auto IsNumber = [](const Expr &Side) {
      return !Side.contains(Op::Load) && !Side.contains(Op::IfZero);
    };
    if (IsNumber(Right) || (IsNumber(Left) && Sign != " - "))
      return Part(IsNumber(Right) ? Left : Right, Binds);
    std::string Text = Part(Left, IsProduct * 2);
    if (Text.size() < MaxFormulaLength)
      Text += Sign.str() + Part(Right, IsProduct ? 2 : Sign == " - ");
    return Binds > IsProduct ? "(" + Text + ")" : Text;
  };
  switch (Value->Kind) {
  case Op::Load: {
    const Access &Place = Value->Place;
    for (const Statement &S : G.Statements)
      if (isTensor(Place.Buffer) && S.Output.Buffer == Place.Buffer)
        return Part(S.Value, Binds);
    std::pair Operand(Place.Buffer, Place.Address.substitute([](AtomId Atom) {
      return isIndex(Atom) ? std::optional(Polynomial()) : std::nullopt;
    }));
    size_t Position = find(Operands, Operand) - Operands.begin();
    if (Position == Operands.size())
      Operands.push_back(Operand);
    return std::string(Position / 26 + 1, char('A' + Position % 26));
  }
  case Op::Add:
    return Infix(Value[0], " + ", Value[1]);
  case Op::Subtract:
    return Infix(Value[0], " - ", Value[1]);
  case Op::Multiply:
    return Infix(Value[0], "*", Value[1]);
  case Op::MultiplyAdd:
    return Infix(Value[2], " + ", Value[0] * Value[1]);
  case Op::Sum: {
    auto IsZero = [&](const Expr &Start) {
      return !Start.contains(Op::Load) ||
             write(Start, G, 0, MaxFormulaLength - 2) == "c";
    };
    return IsZero(Value[0]) ? Part(Value[1], Binds)
                            : Infix(Value[0], " + ", Value[1]);
  }
  case Op::IfZero:
    if (!Value[1].contains(Op::Load))
      return Value.contains(Op::Load) ? "diag(" + Part(Value[0], 0) + ")" : "I";
    return std::string(Binds > 0, '(') + Part(Value[1], 0) + " + diag" +
           std::string(Binds > 0, ')');
  case Op::Opaque:
    return "f(" +
           Part(*std::max_element(
                    Value->Operands.begin(), Value->Operands.end(),
                    [](auto &A, auto &B) { return A->Size < B->Size; }),
                0) +
           ")";
  default:
    return Value->Operands.empty() ? "c" : Part(Value[0], Binds);
  }
}

std::string FormulaWriter::write(const Graph &G) {
  SmallVector<std::string> Results;
  for (const Statement &S : G.Statements)
    if (!isTensor(S.Output.Buffer) && !is_contained(G.Mirrors, S.Output))
      Results.push_back(write(S.Value, G, 0, 0));
  return join(Results, "; ");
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
  SmallVector<std::string> Texts;
  for (const Statement &S : Step.first().Does.Statements)
    Texts.push_back(
        print(S, [&](AtomId Atom) { return Names(Atom); }, ShowRanges));
  return join(Texts, Separator);
}

std::string chainfold::print(const Statement &S, const SymbolTable &Symbols) {
  Namer Names(Symbols.values());
  return print(S, [&](AtomId Atom) { return Names(Atom); });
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
