//===- Forward.cpp - Moving values to their uses --------------------------===//
//
// Within one list of assignments, a value moves into the assignment that
// overwrites it, and a private one into those that read it.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

bool chainfold::conflicts(const Assignment &First, const Assignment &Second,
                          ArrayRef<Range> Around, Iterations When,
                          Assumptions &Assumed) {
  auto Reaches = [&](const Assignment &Writer, const Assignment &Reader,
                     bool WritesFirst) {
    return Reader.Value.reads(Writer.Output.Buffer) &&
           any_of(readBy(Reader), [&](const Region &Read) {
             Region Written = writtenBy(Writer);
             return Read.Place.Buffer == Written.Place.Buffer &&
                    mayMeet(WritesFirst ? Written : Read,
                            WritesFirst ? Read : Written, Around, When,
                            Assumed);
           });
  };
  return (First.Output.Buffer == Second.Output.Buffer &&
          mayMeet(writtenBy(First), writtenBy(Second), Around, When,
                  Assumed)) ||
         Reaches(First, Second, true) || Reaches(Second, First, false);
}

namespace {
class Forwarder {
public:
  Forwarder(Assignments &List, ArrayRef<Range> Around, Assumptions &Assumed)
      : List(List), Around(Around), Assumed(Assumed) {}
  bool moveToReaders(size_t From);
  bool moveToOverwriter(size_t From);

private:
  bool overwritesInput(const Assignment &Writer, const Assignment &Reader);
  bool mergeNeeds(const Assignment &Earlier, ArrayRef<Polynomial> At,
                  Assignment &Later);

  Assignments &List;
  ArrayRef<Range> Around;
  Assumptions &Assumed;
};
} // namespace

bool Forwarder::overwritesInput(const Assignment &Writer,
                                const Assignment &Reader) {
  return Reader.Value.reads(Writer.Output.Buffer) &&
         any_of(readBy(Reader), [&](const Region &Read) {
           return Read.Place.Buffer == Writer.Output.Buffer &&
                  mayMeet(Read, writtenBy(Writer), Around, Iterations::Same,
                          Assumed);
         });
}

Expr chainfold::replaceLoads(const Expr &Value, AtomId Buffer,
                             const RangeList &Ranges,
                             function_ref<Expr(const Region &)> Replace) {
  if (Value.is(Op::Load) && Value->Place.Buffer == Buffer)
    return Replace({Value->Place, Ranges});
  if (!Value.reads(Buffer))
    return Value;
  std::vector<Expr> Operands = Value->Operands;
  for (auto [Position, Operand] : enumerate(Operands))
    if (!(Operand = replaceLoads(
              Operand, Buffer,
              Position == 1 ? join(Ranges, Value->Ranges) : Ranges, Replace)))
      return {};
  return withOperands(Value, std::move(Operands));
}

bool Forwarder::moveToReaders(size_t From) {
  const Assignment &Source = List[From];
  AtomId Buffer = Source.Output.Buffer;
  SmallVector<size_t, 4> Readers;
  bool HasOtherWriter = false;
  for (auto [At, Other] : enumerate(List)) {
    HasOtherWriter |= At != From && Other.Output.Buffer == Buffer;
    if (Other.Output.Buffer != Buffer && Other.Value.reads(Buffer))
      Readers.push_back(At);
  }
  if (Readers.empty()) {
    erase_if(List,
             [&](const Assignment &A) { return A.Output.Buffer == Buffer; });
    return true;
  }
  // A sum is not computed twice.
  bool IsCostly = Source.Value.contains(Op::Sum);
  if (HasOtherWriter || Readers.front() < From || Source.Value.reads(Buffer) ||
      (IsCostly && Readers.size() > 1 && Source.Ranges.empty()))
    return false;
  for (size_t At : seq(From + 1, Readers.back()))
    if (overwritesInput(List[At], Source))
      return false;

  Assignments Changed;
  std::vector<std::pair<size_t, std::vector<Polynomial>>> Used;
  for (size_t At : Readers) {
    Assignment Reader = List[At];
    Reader.Value = replaceLoads(
        Reader.Value, Buffer, Reader.Ranges, [&](const Region &Read) -> Expr {
          auto Found = locate(Read, Source, Around, Assumed, true);
          if (!Found ||
              (IsCostly &&
               ((indicesOf(Read.Ranges) & ~Read.Place.indices()).any() ||
                any_of(Used, [&](const auto &Earlier) {
                  return Earlier.first != At && Earlier.second == *Found;
                }))))
            return {};
          Used.emplace_back(At, *Found);
          return rebind(Source.Value, Instance{Source.Ranges, *Found},
                        FirstSpareIndex);
        });
    if (!Reader.Value || Reader.Value->Size > Expr::MaxNodes ||
        (IsCostly && any_of(readBy(Reader), [](const Region &Read) {
           return Read.Ranges.size() > MaxNestDepth;
         })))
      return false;
    if (is_contained(Reader.ReadsLater, Buffer))
      for (const Region &Read : readBy(Source))
        Reader.ReadsLater.push_back(Read.Place.Buffer);
    Changed.push_back(renumber(Reader));
  }
  if (!guessDistinct(writtenBy(Source), Around, Assumed))
    return false;
  for (auto [At, Reader] : zip(Readers, Changed))
    List[At] = std::move(Reader);
  List.erase(List.begin() + From);
  return true;
}

/// The merged assignment writes where either one does.
bool Forwarder::mergeNeeds(const Assignment &Earlier, ArrayRef<Polynomial> At,
                           Assignment &Later) {
  std::vector<Polynomial> Needs;
  for (const Polynomial &Need : Earlier.Needs)
    Needs.push_back(Need.substitute(Instance{Earlier.Ranges, At}));
  auto Includes = [](ArrayRef<Polynomial> More, ArrayRef<Polynomial> Fewer) {
    return all_of(Fewer,
                  [&](const Polynomial &P) { return is_contained(More, P); });
  };
  if (Earlier.IsConditional || Later.IsConditional) {
    bool IsWritten = (!Earlier.IsConditional && Needs.empty()) ||
                     (!Later.IsConditional && Later.Needs.empty());
    Later.IsConditional = !IsWritten;
    Later.Needs.clear();
    return true;
  }
  if (!Includes(Later.Needs, Needs) && Includes(Needs, Later.Needs))
    return true;
  if (!Includes(Later.Needs, Needs))
    erase_if(Needs, [&](const Polynomial &P) {
      return !is_contained(Later.Needs, P) && Assumed.require(P);
    });
  if (!Includes(Later.Needs, Needs))
    return false;
  Later.Needs = Needs;
  return true;
}

/// The number of instances, or too large if the ranges are no box.
static Polynomial countInstances(const Statement &S) {
  Polynomial Count = 1;
  for (const Range &Each : S.Ranges)
    Count =
        Count * (Each.isRectangular() ? Each.extent() : Polynomial::tooLarge());
  return Count;
}

bool Forwarder::moveToOverwriter(size_t From) {
  const Assignment &Source = List[From];
  AtomId Buffer = Source.Output.Buffer;
  if (none_of(drop_begin(List, From + 1),
              [&](const Assignment &A) { return A.Output.Buffer == Buffer; }))
    return false;
  for (Assignment &Target : drop_begin(List, From + 1)) {
    std::optional<std::vector<Polynomial>> At;
    if (Target.Output == Source.Output && Target.Ranges == Source.Ranges) {
      At.emplace();
      for (const Range &Each : Source.Ranges)
        At->push_back(Polynomial::atom(Each.Index));
    } else if (Target.Output.Buffer == Buffer && !Source.Ranges.empty() &&
               countInstances(Source) == countInstances(Target)) {
      At = locate(writtenBy(Target), Source, Around, Assumed, false);
    }
    if (!At) {
      if (conflicts(Source, Target, Around, Iterations::Same, Assumed))
        return false;
      continue;
    }

    Assignment Merged = Target;
    Expr Old =
        rebind(Source.Value, Instance{Source.Ranges, *At}, FirstSpareIndex);
    Merged.Value = replaceLoads(
        Target.Value, Buffer, Target.Ranges, [&](const Region &Read) -> Expr {
          if (!(Read.Place == Target.Output))
            return mayMeet(writtenBy(Source), Read, Around, Iterations::Same,
                           Assumed)
                       ? Expr()
                       : Expr::load(Read.Place);
          return Read.Ranges.size() > Target.Ranges.size() &&
                         Old.contains(Op::Sum)
                     ? Expr()
                     : Old;
        });
    if (!Merged.Value || Merged.Value->Size > Expr::MaxNodes ||
        !mergeNeeds(Source, *At, Merged))
      return false;
    append_range(Merged.ReadsLater, Source.ReadsLater);
    for (const Region &Read : readBy(Target))
      Merged.ReadsLater.push_back(Read.Place.Buffer);
    Target = renumber(Merged);
    List.erase(List.begin() + From);
    return true;
  }
  return false;
}

void chainfold::forwardValues(Assignments &List, ArrayRef<Range> Around,
                              function_ref<bool(AtomId)> IsLocal,
                              Assumptions &Assumed) {
  Forwarder Moves(List, Around, Assumed);
  auto Sweep = [&](function_ref<bool(size_t)> Move) {
    size_t Before = List.size();
    for (size_t From = 0; From < List.size();)
      From += !Move(From);
    return List.size() < Before;
  };
  // Cells go first, since they hide what the other assignments read.
  while (Sweep([&](size_t From) {
           return IsLocal(List[From].Output.Buffer) &&
                  Moves.moveToReaders(From);
         }) ||
         Sweep([&](size_t From) { return Moves.moveToOverwriter(From); })) {
  }
}
