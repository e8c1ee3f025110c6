//===- Dataflow.cpp - From statements on memory to a graph ----------------===//

#include "chainfold/Matmul/Link/Dataflow.h"
#include "chainfold/Matmul/Link/Regions.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace chainfold;

/// Of the regions of one buffer that are told apart.
constexpr size_t MaxRegions = 64;
constexpr unsigned MaxReshapes = 2 * MaxRank;

namespace {
struct Write {
  size_t Position;
  Region Written;
  /// Its value is in no memory.
  bool IsVirtual;
  /// The element of its tensor. For a run of bytes, what is filled in or
  /// copied.
  Expr Value;
  bool IsBytes;
};

class Linker {
public:
  Linker(ArrayRef<Statement> Statements, ArrayRef<bool> IsDead)
      : Statements(Statements), IsDead(IsDead), IsVirtual(IsDead),
        Defined(Statements.size()) {}
  Dataflow run();

private:
  void splitBuffers();
  void findOverwritten();
  Expr resolve(const Region &Read, size_t Before);
  Expr resolveBytes(const Region &Read, const Write &Source);
  Expr overlay(const Region &Read, const Write &Source);
  const Write *latestWrite(const Region &Read, size_t Before);
  Expr define(size_t Position, RangeList Ranges, Expr Value,
              Permission Permits);
  bool add(size_t Position);

  std::vector<Statement> Statements;
  ArrayRef<bool> IsDead;
  SmallVector<bool> IsVirtual;
  /// What stands in the place of each statement.
  std::vector<std::vector<Statement>> Defined;
  std::vector<Write> Writes;
  Dataflow Result;
  std::optional<size_t> Blocking;
};
} // namespace

/// Gives a name of its own to each part of a buffer that lies apart from the
/// others, such as a field or a slice of a workspace.
void Linker::splitBuffers() {
  SmallMapVector<AtomId, std::vector<Region>, 8> Reached;
  for (const Statement &S : Statements)
    Reached[S.Output.Buffer];
  for (const Statement &S : Statements)
    for (Region &Elements : reachedBy(S))
      if (Reached.contains(Elements.Place.Buffer))
        Reached[Elements.Place.Buffer].push_back(std::move(Elements));
  for (auto &[Buffer, Regions] : Reached) {
    if (Regions.size() > MaxRegions)
      continue;
    IntEqClasses Parts(Regions.size());
    std::vector<std::tuple<unsigned, unsigned, Conditions>> Gaps;
    for (unsigned Second : seq<unsigned>(Regions.size()))
      for (unsigned First : seq(Second)) {
        if (Parts.findLeader(First) == Parts.findLeader(Second))
          continue;
        std::optional<Conditions> Tests =
            Regions[First].Place == Regions[Second].Place
                ? std::nullopt
                : whenApart(Regions[First], Regions[Second]);
        if (Tests)
          Gaps.emplace_back(First, Second, std::move(*Tests));
        else
          Parts.join(First, Second);
      }
    Parts.compress();
    if (Parts.getNumClasses() == 1)
      continue;
    for (const auto &[First, Second, Tests] : Gaps)
      if (Parts[First] != Parts[Second])
        Result.Holds.append(Tests);
    AtomId Names = FirstPart + Result.Linked.Parts.size();
    Result.Linked.Parts.insert(Result.Linked.Parts.end(), Parts.getNumClasses(),
                               Buffer);
    auto Rename = [&, &Regions = Regions](Access Place) {
      auto Same = find_if(
          Regions, [&](const Region &Each) { return Each.Place == Place; });
      if (Same != Regions.end())
        Place.Buffer = Names + Parts[Same - Regions.begin()];
      return Place;
    };
    for (Statement &S : Statements) {
      S.Output = Rename(S.Output);
      S.Value = mapLoads(S.Value, {}, [&](const Region &Read) {
        return Expr::load(Rename(Read.Place));
      });
    }
  }
}

void Linker::findOverwritten() {
  for (size_t Position : seq(Statements.size()))
    for (size_t Later : seq(Position + 1, Statements.size())) {
      const Statement &S = Statements[Position], &Next = Statements[Later];
      if (IsVirtual[Position] || IsDead[Later] ||
          Next.Output.Buffer != S.Output.Buffer)
        continue;
      if (std::optional<Conditions> Tests =
              whenCovered(writtenBy(S), writtenBy(Next))) {
        IsVirtual[Position] = true;
        Result.Holds.append(*Tests);
      }
    }
}

Expr Linker::define(size_t Position, RangeList Ranges, Expr Value,
                    Permission Permits) {
  Expr Element =
      Result.Linked.define(std::move(Ranges), std::move(Value), Permits);
  Defined[Position].push_back(std::move(Result.Linked.Statements.back()));
  Result.Linked.Statements.clear();
  return Element;
}

/// Null if all that \p Read can see is in memory.
const Write *Linker::latestWrite(const Region &Read, size_t Before) {
  auto Matters = [&](const Write &Each) {
    return Each.Position < Before &&
           Each.Written.Place.Buffer == Read.Place.Buffer;
  };
  if (none_of(Writes, [&](const Write &Each) {
        return Matters(Each) && Each.IsVirtual;
      }))
    return nullptr;
  for (const Write &Each : make_filter_range(reverse(Writes), Matters)) {
    std::optional<Conditions> Tests = whenApart(Read, Each.Written);
    if (!Tests)
      return &Each;
    Result.Holds.append(*Tests);
  }
  return nullptr;
}

/// A run of bytes takes the shape and the type in which it is read.
Expr Linker::resolveBytes(const Region &Read, const Write &Source) {
  ElementType Type = Read.Place.Type;
  if (Source.Value.is(Op::Constant)) {
    Expr Part =
        Expr::constant(Source.Value->Number * 0x0101010101010101, Type.part());
    return Type.Bits > 64 && Part->Number ? Expr()
           : Type.IsComplex ? Expr::apply(Op::Complex, {Part, Part})
                            : Part;
  }
  const Access &From = Source.Value->Place;
  std::optional<RangeList> Ranges = project(Read.Ranges, Read.Place.indices());
  if (!Ranges)
    return {};
  Expr Original = resolve(
      {{From.Buffer,
        Read.Place.Address + From.Address - Source.Written.Place.Address, Type},
       *Ranges},
      Source.Position);
  return Original ? define(Source.Position, *Ranges, Original, {}) : Expr();
}

/// \p Source has written a diagonal, a triangle or a block of what is read.
Expr Linker::overlay(const Region &Read, const Write &Source) {
  std::optional<RangeList> Ranges = project(Read.Ranges, Read.Place.indices());
  std::optional<Subscripts> Where =
      Ranges ? locate(Source.Written, {Read.Place, *Ranges}) : std::nullopt;
  Conditions Distinct =
      Where ? whenDistinct({Read.Place, *Ranges}) : Conditions();
  Expr Earlier =
      Where && isPlausible(Distinct) ? resolve(Read, Source.Position) : Expr();
  if (!Earlier)
    return {};
  // Each of the writer's indices must be told by one of the reader's.
  SmallDenseMap<AtomId, Polynomial> Own;
  auto Solved = [&](AtomId Atom) {
    return Own.contains(Atom) ? std::optional(Own[Atom]) : std::nullopt;
  };
  SmallVector<std::pair<Op, Polynomial>> Tests;
  for (auto [Over, Value] : zip(*Ranges, Where->Values)) {
    SmallVector<AtomId, 8> Unknown = Value.atoms();
    erase_if(Unknown,
             [&](AtomId Atom) { return !isIndex(Atom) || Own.contains(Atom); });
    if (Unknown.empty()) {
      Tests.push_back({Op::IfZero, Polynomial::atom(Over.Index) -
                                       Value.substitute(Solved)});
      continue;
    }
    auto [Sign, Rest] = Value.divide(Polynomial::atom(Unknown.front()));
    if (Unknown.size() > 1 || magnitude(Sign.asConstant().value_or(0)) != 1)
      return {};
    Polynomial Root =
        Sign * (Polynomial::atom(Over.Index) - Rest.substitute(Solved));
    Own[Unknown.front()] = Root;
  }
  for (const Range &Each : Source.Written.Ranges) {
    if (!Own.contains(Each.Index))
      return {};
    for (const Polynomial &Margin :
         {Own[Each.Index] - Each.Begin.substitute(Solved),
          Each.End.substitute(Solved) - 1 - Own[Each.Index]})
      if (boundsOf(Margin, Read.Ranges).first.asConstant().value_or(-1) < 0)
        Tests.push_back({Op::IfNotNegative, Margin});
  }
  Result.Holds.append(Where->Holds);
  Result.Holds.append(Distinct);
  Expr Value = substitute(Source.Value, Solved);
  // The writer's own value shows what it adds to a diagonal.
  const Statement &Definition =
      *find_if(Defined[Source.Position], [&](const Statement &Each) {
        return Each.Output == Source.Value->Place;
      });
  if (!Definition.Value.contains(Op::Sum))
    Value = substitute(Definition.Value, Solved);
  for (const auto &[Test, Tested] : reverse(Tests))
    Value = Expr::choose(Test, Tested, Value, Earlier);
  if (Value->Size > Expr::MaxNodes / 4)
    return {};
  // A tensor there reads its inputs before they can change.
  return define(Source.Position, *Ranges, Value,
                Statements[Source.Position].Permits);
}

/// What \p Read sees just before the statement at \p Before, or null.
Expr Linker::resolve(const Region &Read, size_t Before) {
  const Write *Source = latestWrite(Read, Before);
  if (!Source)
    return Expr::load(Read.Place);
  Expr Value;
  if (!Source->IsVirtual || Source->IsBytes) {
    if (std::optional<Conditions> Tests = whenCovered(Read, Source->Written)) {
      Result.Holds.append(*Tests);
      Value = Source->IsVirtual ? resolveBytes(Read, *Source)
                                : Expr::load(Read.Place);
    }
  } else if (std::optional<Subscripts> Where = locate(Read, Source->Written)) {
    Result.Holds.append(Where->Holds);
    Value = Expr::load(tensorAccess(Source->Value->Place.Buffer, Where->Values,
                                    Read.Place.Type));
  } else {
    Value = overlay(Read, *Source);
  }
  if (!Value && !Blocking)
    for (const Write &Each : Writes)
      if (Each.IsVirtual && Each.Position <= Source->Position &&
          Each.Written.Place.Buffer == Read.Place.Buffer)
        Blocking = Each.Position;
  return Value;
}

/// \p S as a fill or a copy of one run of bytes.
static std::optional<Statement> asBytes(const Statement &S) {
  ElementType Byte = ElementType::integer(8);
  bool IsFill =
      S.Value.is(Op::Constant) && (S.Output.Type == Byte || !S.Value->Number);
  if (S.Output.Row || S.Ranges.size() > 1 ||
      !(IsFill || (S.Value.is(Op::Load) && !S.Value->Place.Row)))
    return std::nullopt;
  Range Over = S.Ranges.empty() ? Range{0, 0, 1} : S.Ranges.front();
  unsigned Bytes = S.Output.Type.bytes();
  auto Start = [&](const Access &Place) -> std::optional<Access> {
    auto [Stride, Offset] = Place.Address.divide(Polynomial::atom(Over.Index));
    if (!S.Ranges.empty() && Stride != Bytes)
      return std::nullopt;
    return Access{Place.Buffer, Offset + Polynomial::atom(Over.Index), Byte};
  };
  std::optional<Access> To = Start(S.Output),
                        From = IsFill ? To : Start(S.Value->Place);
  if (!To || !From)
    return std::nullopt;
  return Statement{{{Over.Index, Over.Begin * Bytes, Over.End * Bytes}},
                   *To,
                   IsFill ? Expr::constant(S.Value->Number, Byte)
                          : Expr::load(*From)};
}

bool Linker::add(size_t Position) {
  Statement S = Statements[Position];
  if (std::optional<Statement> Run =
          IsVirtual[Position] ? asBytes(S) : std::nullopt) {
    Write New{Position, writtenBy(*Run), true, Run->Value, true};
    // std::vector sets its first element and then fills the rest.
    auto Start = [](const Write &Each) {
      return boundsOf(Each.Written.Place.Address, Each.Written.Ranges);
    };
    auto Last = find_if(reverse(Writes), [&](const Write &Each) {
      return Each.Written.Place.Buffer == S.Output.Buffer;
    });
    if (Last != Writes.rend() && Last->IsBytes && New.Value.is(Op::Constant) &&
        Last->Value == New.Value && Start(*Last).second + 1 == Start(New).first)
      New.Written.Ranges.front().Begin +=
          -Last->Written.Ranges.front().extent();
    Writes.push_back(std::move(New));
    return true;
  }

  for (unsigned Round = 0; Round < MaxReshapes; ++Round)
    if (none_of(readBy(S), [&](Region Read) {
          const Write *Source = latestWrite(Read, Position);
          // A copy of bytes has the shape of what it copies.
          while (Source && Source->IsBytes && Source->Value.is(Op::Load)) {
            Read.Place.Buffer = Source->Value->Place.Buffer;
            Read.Place.Address +=
                Source->Value->Place.Address - Source->Written.Place.Address;
            Source = latestWrite(Read, Source->Position);
          }
          if (!Source || !Source->IsVirtual || Source->IsBytes)
            return false;
          // A split that is sure to fit beats a guess about the sizes.
          Statement Split = S;
          Conditions Tests;
          if (!reshape(Split, Read, Source->Written, Tests) ||
              (!Tests.empty() && locate(Read, Source->Written)))
            return false;
          S = std::move(Split);
          Result.Holds.append(Tests);
          return true;
        }))
      break;
  S.Value = mapLoads(S.Value, S.Ranges, [&](const Region &Read) {
    Expr Value = resolve(Read, Position);
    return Value ? Value : Expr::load(Read.Place);
  });
  if (Blocking)
    return false;
  if (!IsVirtual[Position]) {
    Writes.push_back({Position, writtenBy(S), false, {}, false});
    Defined[Position].push_back(std::move(S));
    return true;
  }
  // A tensor keeps the layout that the source gave it.
  if (all_of(S.Ranges, std::mem_fn(&Range::isRectangular)))
    stable_sort(S.Ranges, [&](const Range &A, const Range &B) {
      return strideRank(S.Output.stride(A.Index)) >
             strideRank(S.Output.stride(B.Index));
    });
  Writes.push_back({Position, writtenBy(S), true,
                    define(Position, S.Ranges, S.Value, S.Permits), false});
  return true;
}

Dataflow Linker::run() {
  splitBuffers();
  findOverwritten();
  Conditions Layout = Result.Holds;
  for (size_t Position = 0; Position < Statements.size();) {
    if (add(Position++))
      continue;
    if (IsDead[*Blocking])
      return {{}, {}, Blocking};
    // It is stored after all, before it is overwritten.
    IsVirtual[*std::exchange(Blocking, std::nullopt)] = false;
    Position = 0;
    Writes.clear();
    Defined.assign(Statements.size(), {});
    Result.Holds = Layout;
  }
  for (std::vector<Statement> &Each : Defined)
    append_range(Result.Linked.Statements, Each);
  Result.Linked.prune();
  return std::move(Result);
}

Dataflow chainfold::link(ArrayRef<Statement> Statements,
                         ArrayRef<bool> IsDead) {
  return Linker(Statements, IsDead).run();
}
