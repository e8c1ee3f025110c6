//===- ReadNest.cpp - The versions of a nest ------------------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxPaths = 32, MaxVersions = 12;
static constexpr Integer MaxStructBytes = 64;

static unsigned depthOfProducts(const Expr &Value, unsigned Depth, bool InSum) {
  unsigned Deepest = 0;
  if (InSum && (Value.is(Op::Multiply) || Value.is(Op::MultiplyAdd)))
    Deepest = Depth;
  for (auto [Position, Operand] : enumerate(Value->Operands)) {
    bool IsStep = Value.is(Op::Sum) && Position == 1;
    Deepest = std::max(
        Deepest,
        depthOfProducts(Operand, Depth + (IsStep ? Value->Ranges.size() : 0),
                        InSum || IsStep));
  }
  return Deepest;
}

unsigned chainfold::productDepth(const Statement &S) {
  return depthOfProducts(S.Value, S.Ranges.size(), false);
}

unsigned chainfold::productDepth(const Version &Read) {
  unsigned Deepest = 0;
  for (const Statement &S : Read.Does.Statements)
    Deepest = std::max(Deepest, productDepth(S));
  return Deepest;
}

Polynomial chainfold::workOf(const Program &Does) {
  RangeList Deepest;
  for (const Statement &S : Does.Statements)
    for (const Region &Read : readBy(S))
      if (Read.Ranges.size() > Deepest.size())
        Deepest = Read.Ranges;
  Polynomial Work = 1;
  for (const Range &Each : Deepest)
    Work = Work * extentOf(Each.Index, Deepest);
  return Work.isTooLarge() ? MinCheckedWork : Work;
}

/// One test covers the members of a struct.
static std::vector<Region> joinMembers(ArrayRef<Region> Members) {
  std::vector<Region> Unchanged;
  for (const Region &Member : Members) {
    const Access &Place = Member.Place;
    Integer Begin = Place.Address.constantTerm(),
            End = Begin + Place.Type.bytes();
    Access Bytes{Place.Buffer, Place.Address - Begin + Polynomial::atom(0),
                 ElementType::integer(8)};
    auto Near = find_if(Unchanged, [&](const Region &Span) {
      return Span.Place == Bytes &&
             magnitude(Span.Ranges[0].Begin.constantTerm() - Begin) <=
                 MaxStructBytes;
    });
    if (Near == Unchanged.end()) {
      Unchanged.push_back({Bytes, {{0, Begin, End}}});
      continue;
    }
    Range &Span = Near->Ranges[0];
    Span = {0, std::min(Span.Begin.constantTerm(), Begin),
            std::max(Span.End.constantTerm(), End)};
  }
  return Unchanged;
}

/// Adds that the statements may run before all of the epilogue.
static void separateEpilogue(const Evaluator &Run, ArrayRef<Region> Unchanged,
                             Version &Read) {
  auto Separate = [&](const Region &Later, const Region &Other) {
    if (Later.Place.Buffer != Other.Place.Buffer &&
        none_of(Read.Does.Temporaries, [&](const Scratch &Own) {
          return Own.Buffer == Other.Place.Buffer;
        }))
      Read.Holds.Apart.push_back({Later, Other});
  };
  for (const Region &Later : Run.ReadLater) {
    append_range(Read.Holds.NotNegative, stridingSymbols(Later));
    for (const Statement &S : Read.Does.Statements)
      Separate(Later, writtenBy(S));
  }
  for (const Region &Later : Run.WrittenLater) {
    append_range(Read.Holds.NotNegative, stridingSymbols(Later));
    for (const Statement &S : Read.Does.Statements)
      for (const Region &Other : reachedBy(S))
        Separate(Later, Other);
    for (const Region &Other : Unchanged)
      Read.Holds.Apart.push_back({Later, Other});
    // It must not change its own tables of rows either.
    for (const Region &Other :
         concat<const Region>(Run.ReadLater, Run.WrittenLater))
      if (Other.Place.Row)
        Separate(Later, Other);
  }
}

static Statement withoutSingleRanges(Scan Test) {
  IndexSet Used = Test.Value->FreeIndices;
  for (const Range &Each : Test.Ranges)
    Used |= indicesOf(Each.End);
  erase_if(Test.Ranges,
           [&](const Range &Each) { return !Used.test(Each.Index); });
  return renumber({{Test.Ranges, {}, Test.Value}}, 0);
}

/// For scans that need not keep their places in the nest.
static void joinScans(std::vector<Scan> &Scans) {
  // One pass tests both parts of complex numbers.
  for (size_t At = 1; At < Scans.size(); ++At) {
    Scan &Last = Scans[At - 1];
    if (Last.Ranges != Scans[At].Ranges || Last.Value->Type.Bits != 1 ||
        Scans[At].Value->Type.Bits != 1)
      continue;
    Last.Value =
        Expr::opaque("and", Last.Value->Type, {Last.Value, Scans[At].Value});
    Scans.erase(Scans.begin() + At--);
  }
  for (Scan &Test : Scans) {
    Statement Scanned = withoutSingleRanges(Test);
    Test = {Scanned.Ranges, Scanned.Value};
  }
}

/// Adds that nothing is written to what is scanned or taken as invariant.
static Refusal protect(const Evaluator &Run, Version &Read) {
  std::vector<Region> Unchanged = joinMembers(Run.Unchanged);
  size_t Invariants = Unchanged.size();
  if (Run.ScansForExits)
    Read.Holds.NotNegative.push_back(workOf(Read.Does) - MinScannedWork);
  else
    joinScans(Read.Holds.NotZero);
  for (const Scan &Test : Read.Holds.NotZero) {
    Statement Scanned = withoutSingleRanges(Test);
    if (Scanned.Ranges.size() >= std::max(productDepth(Read), 1U))
      return "testing its data in advance would take as long as its loops";
    append_range(Unchanged, readBy(Scanned));
  }
  for (const Statement &S : Read.Does.Statements) {
    if (any_of(Read.Does.Temporaries, [&](const Scratch &Own) {
          return Own.Buffer == S.Output.Buffer;
        }))
      continue;
    for (auto [Position, Elements] : enumerate(Unchanged)) {
      if (Position >= Invariants && Elements.Place.Buffer == S.Output.Buffer &&
          Elements.Place.Row.has_value() == S.Output.Row.has_value())
        return "it tests elements that it also stores to";
      Read.Holds.Apart.push_back({writtenBy(S), Elements});
    }
  }
  // A table of rows is apart from what is written through it.
  for (const Statement &S : Read.Does.Statements)
    for (const Statement &Other : Read.Does.Statements)
      for (const Region &Elements : reachedBy(Other))
        if (Elements.Place.Buffer == S.Output.Buffer &&
            Elements.Place.Row.has_value() != S.Output.Row.has_value())
          return "it stores both to a table of rows and through it";
  separateEpilogue(Run, Unchanged, Read);
  Read.Holds.simplify();
  return nullptr;
}

/// \p General for arrays whose descriptors give adjacent elements, if it has
/// any.
static std::optional<Version>
withUnitStrides(const Version &General,
                const DenseMap<AtomId, int64_t> &Members) {
  DenseMap<AtomId, Polynomial> Strides;
  std::vector<Polynomial> Zero;
  for (const Statement &S : General.Does.Statements) {
    for (const auto &[Place, Ranges, IsPartial] : reachedBy(S)) {
      std::optional<AtomId> First;
      bool HasConstant = false;
      for (const Range &Each : Ranges) {
        Polynomial Stride = Place.stride(Each.Index);
        HasConstant |= Stride.asConstant().value_or(0) != 0;
        if (AtomId Atom = Stride.asAtom().value_or(0);
            Members.contains(Atom) &&
            (!First || Members.at(Atom) < Members.at(*First)))
          First = Atom;
      }
      if (First && !HasConstant && Place.Type.bytes() > 1 &&
          Strides.try_emplace(*First, Place.Type.bytes()).second)
        Zero.push_back(Polynomial::atom(*First) - Place.Type.bytes());
    }
  }
  Version Dense = substitute(General, Lookup{Strides});
  append_range(Dense.Holds.Zero, Zero);
  return !Zero.empty() && Dense.Holds.simplify() ? std::optional(Dense)
                                                 : std::nullopt;
}

static Refusal readVersions(const NestRegion &Region, bool MayReorder,
                            std::vector<bool> &Decisions,
                            NestReading &Reading) {
  Evaluator Run(Region, Reading.Symbols, Decisions, MayReorder);
  if (Refusal Why = Run.run())
    return Why;
  Version Read;
  Refusal Why = distribute(Run.Tree, Read);
  Reading.Symbols.resize(Run.Tree.NextSymbol - FirstSymbol);
  if (!Why)
    Why =
        Read.Does.Statements.empty() ? "it has no effect" : protect(Run, Read);
  if (Why)
    return Why;
  // Chains take the first version, and so any strides. Only the second shows
  // that a copy is a permutation.
  std::optional<Version> Dense;
  if (!productDepth(Read))
    Dense = withUnitStrides(Read, Run.Tree.Members);
  Reading.Does.Versions.push_back(std::move(Read));
  if (Dense)
    Reading.Does.Versions.push_back(std::move(*Dense));
  return nullptr;
}

/// Drops the symbols that the versions do not mention.
static void compact(NestReading &Reading) {
  std::vector<bool> IsUsed(Reading.Symbols.size());
  auto Rename = [&](Substitution With) {
    for (Version &Each : Reading.Does.Versions)
      Each = substitute(std::move(Each), With);
  };
  auto Note = [&](AtomId Atom) -> std::optional<Polynomial> {
    if (!isIndex(Atom))
      IsUsed[Atom - FirstSymbol] = true;
    return std::nullopt;
  };
  Rename(Note);
  for (size_t At : reverse(seq(IsUsed.size()))) {
    if (!IsUsed[At])
      continue;
    Reading.Symbols[At].Dividend.substitute(Note);
    Reading.Symbols[At].Divisor.substitute(Note);
  }
  DenseMap<AtomId, Polynomial> Numbers;
  NestSymbols Kept;
  for (auto [At, Symbol] : enumerate(Reading.Symbols)) {
    if (!IsUsed[At])
      continue;
    Numbers[FirstSymbol + At] = Polynomial::atom(FirstSymbol + Kept.size());
    Kept.push_back({Symbol.Kind, Symbol.Source,
                    Symbol.Dividend.substitute(Lookup{Numbers}),
                    Symbol.Divisor.substitute(Lookup{Numbers}), Symbol.Start});
  }
  Rename(Lookup{Numbers});
  Reading.Symbols = std::move(Kept);
}

Refusal chainfold::readNest(const NestRegion &Region, bool MayReorder,
                            NestReading &Reading) {
  std::vector<Version> &Versions = Reading.Does.Versions;
  Refusal First = nullptr;
  std::vector<bool> Decisions;
  for (unsigned Paths = 0; Paths < MaxPaths; ++Paths) {
    Refusal Why = readVersions(Region, MayReorder, Decisions, Reading);
    First = First ? First : Why;
    while (!Decisions.empty() && !Decisions.back())
      Decisions.pop_back();
    if (Decisions.empty())
      break;
    Decisions.back() = false;
  }
  // Where flags switch the product off, the written code is as good.
  bool HasProduct = any_of(
      Versions, [](const Version &Each) { return productDepth(Each) > 0; });
  erase_if(Versions, [&](const Version &Each) {
    return HasProduct && !productDepth(Each);
  });
  if (Versions.empty())
    return First;
  Reading.Partly = First;
  Versions.resize(std::min<size_t>(Versions.size(), MaxVersions));
  Reading.Does.Allocates = Region.allocates();
  compact(Reading);
  return serialize(Reading.Does) ? nullptr : "an expression is too long";
}
