//===- Distribute.cpp - From a tree of loops to statements ----------------===//
//
// Loops are closed from the inside out. If the dependences allow it, a loop
// around a list of assignments is a list of loops around one each. Such a loop
// is a range of its assignment if it moves the output, and otherwise a sum.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

static constexpr size_t MaxStatements = 16;

namespace {
using Mentions = DenseMap<AtomId, unsigned>;

class Distributor {
public:
  Distributor(LoopTree &Tree, bool IsComplex)
      : Tree(Tree), Assumed(Tree.Assumed), IsComplex(IsComplex) {}
  Refusal run(Version &Result);

private:
  void count(const TreeNode &Node, Mentions &Found) const;
  bool isLocal(AtomId Buffer, const Mentions &Inside) const {
    return Tree.Private.contains(Buffer) &&
           Inside.lookup(Buffer) == Everywhere.lookup(Buffer);
  }
  bool isTemporary(AtomId Buffer) const {
    return any_of(Temporaries,
                  [&](const Scratch &Own) { return Own.Buffer == Buffer; });
  }
  void normalize(Assignment &A);
  Refusal summarize(ArrayRef<TreeNode> Nodes, Assignments &List,
                    Mentions &Inside);
  void roll(Assignments &List);
  Refusal close(Assignments &List, const Mentions &Inside, Assignments &After);
  void expand(Assignments &List, size_t First, bool IsLocal,
              Assignments &After);
  Access addTemporary(ArrayRef<Range> Ranges, ElementType Type);
  bool readsOtherInstances(const Assignment &A);
  Refusal finish(Assignment A, Program &Does);

  LoopTree &Tree;
  Assumptions &Assumed;
  /// Whether parts are to be paired, and not rolled up as neighbours.
  bool IsComplex;
  /// The loops around what is being closed, outermost first.
  RangeList Around;
  Mentions Everywhere;
  std::vector<Scratch> Temporaries;
};
} // namespace

void Distributor::count(const TreeNode &Node, Mentions &Found) const {
  for (const TreeNode &Child : Node.Body)
    count(Child, Found);
  if (Node.Over)
    return;
  ++Found[Node.Does.Output.Buffer];
  for (const Region &Read : readBy(Node.Does))
    ++Found[Read.Place.Buffer];
}

void Distributor::normalize(Assignment &A) {
  if (IsComplex)
    A.Value = joinParts(A.Value, A.Permits.Regroup);
  chainfold::normalize(A, Around, Assumed,
                       !IsComplex || (A.Output.Type.IsComplex &&
                                      !A.Value.contains(Op::RealPart)));
}

Refusal Distributor::summarize(ArrayRef<TreeNode> Nodes, Assignments &List,
                               Mentions &Inside) {
  for (const TreeNode &Node : Nodes) {
    if (!Node.Over) {
      count(Node, Inside);
      List.push_back(Node.Does);
      List.back().Permits = Tree.Permits;
      List.back().Permits.Regroup =
          Tree.MayReorder ||
          (Tree.Permits.Regroup && Tree.Permits.IgnoreZeroSign);
      continue;
    }
    Assignments Body, After;
    Mentions InBody;
    Around.push_back(*Node.Over);
    if (Refusal Why = summarize(Node.Body, Body, InBody))
      return Why;
    if (Refusal Why = close(Body, InBody, After))
      return Why;
    Around.pop_back();
    for (Assignment &A : concat<Assignment>(Body, After)) {
      normalize(A);
      List.push_back(std::move(A));
    }
    for (auto [Buffer, Count] : InBody)
      Inside[Buffer] += Count;
  }
  forwardValues(
      List, Around, [&](AtomId Buffer) { return isLocal(Buffer, Inside); },
      Assumed);
  for (Assignment &A : List)
    normalize(A);
  roll(List);
  return nullptr;
}

/// Joins neighbours that are iterations of one loop.
void Distributor::roll(Assignments &List) {
  Polynomial Index = Polynomial::atom(FirstBoundIndex - 1);
  for (size_t First = 0; First + 1 < List.size(); ++First) {
    auto Follows = [&](size_t Steps) {
      std::optional<Assignment> Expected =
          extrapolate(List[First], List[First + 1], Steps);
      const Assignment &Actual = List[First + Steps];
      return Expected && Expected->Output == Actual.Output &&
             Expected->Value == Actual.Value &&
             extrapolate(*Expected, Actual, 0);
    };
    size_t Count = 1;
    while (First + Count < List.size() && Follows(Count))
      ++Count;
    Assignment Rolled = List[First];
    bool IsRolled = false;
    if (Count > 1 && !(List[First].Output == List[First + 1].Output)) {
      Rolled = *extrapolate(List[First], List[First + 1], Index);
      Around.push_back({FirstBoundIndex - 1, 0, Count});
      IsRolled = !enclose(Rolled, Around, Assumed) &&
                 guessDistinct(writtenBy(Rolled), ArrayRef(Around).drop_back(),
                               Assumed);
      Around.pop_back();
    } else {
      Count = 2;
      IsRolled = concatenate(Rolled, List[First + 1]) &&
                 !conflicts(List[First], List[First + 1], Around,
                            Iterations::Same, Assumed);
    }
    if (!IsRolled)
      continue;
    for (const Assignment &Member : ArrayRef(List).slice(First, Count))
      append_range(Rolled.ReadsLater, Member.ReadsLater);
    normalize(Rolled);
    List[First] = std::move(Rolled);
    List.erase(List.begin() + First + 1, List.begin() + First + Count);
    // It may be continued, or repeat the one before it.
    First -= First ? 2 : 1;
  }
}

/// New memory with an element for each of the indices within \p Ranges.
Access Distributor::addTemporary(ArrayRef<Range> Ranges, ElementType Type) {
  auto [Place, Bytes] = packed(Tree.NextSymbol++, Ranges, Type);
  Temporaries.push_back({Place.Buffer, Bytes});
  return Place;
}

/// Gives each iteration its own copy of the scalar or row that it starts by
/// writing in List[First].
void Distributor::expand(Assignments &List, size_t First, bool IsLocal,
                         Assignments &After) {
  const Assignment Writer = List[First];
  const Range &Loop = Around.back();
  AtomId Buffer = Writer.Output.Buffer;
  // Indices of outer loops would make the size vary.
  RangeList Ranges = join(Loop, Writer.Ranges);
  if (Writer.Ranges.size() > 1 || Writer.IsConditional ||
      !Writer.Needs.empty() || Tree.Transient.contains(Buffer) ||
      !all_of(Ranges, [](const Range &R) { return R.isRectangular(); }) ||
      any_of(ArrayRef(List).take_front(First + 1),
             [&](const Assignment &A) { return A.Value.reads(Buffer); }))
    return;
  Access Copy = addTemporary(Ranges, Writer.Output.Type);
  auto Redirect = [&](const Region &Old) -> Expr {
    auto At = locate(Old, Writer, Around, Assumed, true);
    if (!At)
      return {};
    return Expr::load(
        At->empty() ? Copy
                    : substitute(Copy, Replacing{Ranges[1].Index, (*At)[0]}));
  };
  Assignments Changed = List;
  for (Assignment &A : Changed) {
    Expr Output = A.Output.Buffer == Buffer ? Redirect(writtenBy(A))
                                            : Expr::load(A.Output);
    A.Value = replaceLoads(A.Value, Buffer, A.Ranges, Redirect);
    if (!Output || !A.Value)
      return;
    A.Output = Output->Place;
  }
  if (!guessDistinct(writtenBy(Writer), Around, Assumed) ||
      !Assumed.require(Loop.extent() - 1))
    return;
  List = std::move(Changed);
  if (!IsLocal)
    After.push_back(
        {{Writer.Ranges, Writer.Output,
          Expr::load(substitute(Copy, Replacing{Loop.Index, Loop.End - 1})),
          Tree.Permits}});
}

/// Whether some iterations of \p Loop share the operand of a sum in \p A.
static bool sharesOperand(const Assignment &A, const Range &Loop) {
  return isInSum(A.Value, [&](const Expr &Part) {
    return Part.is(Op::Load) && Part->FreeIndices.any() &&
           !Part->FreeIndices.test(Loop.Index);
  });
}

/// Closes the innermost loop. \p After receives the values that it leaves in
/// the buffers that were expanded.
Refusal Distributor::close(Assignments &List, const Mentions &Inside,
                           Assignments &After) {
  if (List.size() > MaxStatements)
    return "it stores too many different things";
  const Range &Loop = Around.back();
  // More memory pays only if it makes a larger product.
  if (any_of(List,
             [&](const Assignment &A) { return sharesOperand(A, Loop); })) {
    for (size_t At : seq(List.size())) {
      AtomId Buffer = List[At].Output.Buffer;
      auto Writes = [&](const Assignment &A) {
        return A.Output.Buffer == Buffer;
      };
      if (!List[At].Output.indices().test(Loop.Index) &&
          none_of(ArrayRef(List).take_front(At), Writes) &&
          any_of(drop_begin(List, At + 1),
                 [&](const Assignment &A) { return A.Value.reads(Buffer); }))
        expand(List, At, isTemporary(Buffer) || isLocal(Buffer, Inside), After);
    }
  }
  if (Refusal Why = order(List, Around, Assumed))
    return Why;
  for (Assignment &A : List)
    if (Refusal Why = enclose(A, Around, Assumed))
      return Why;
  return nullptr;
}

bool Distributor::readsOtherInstances(const Assignment &A) {
  for (Region Read : readBy(A)) {
    if (Read.Place.Buffer != A.Output.Buffer || Read.Place == A.Output)
      continue;
    Region Written = writtenBy(A);
    for (size_t Depth : seq(A.Ranges.size())) {
      ArrayRef<Range> Outer = ArrayRef(A.Ranges).take_front(Depth + 1);
      Read.Ranges.erase(Read.Ranges.begin());
      Written.Ranges.erase(Written.Ranges.begin());
      if (mayMeet(Read, Written, Outer, Iterations::Successive, Assumed) ||
          mayMeet(Written, Read, Outer, Iterations::Successive, Assumed))
        return true;
    }
  }
  return false;
}

Refusal Distributor::finish(Assignment A, Program &Does) {
  if (!isAffine(A))
    return "its subscripts are not linear in its counters";
  if (A.IsConditional)
    return "it stores only under a condition";
  for (const Polynomial &Need : A.Needs)
    if (indicesOf(Need).any()
            ? !Assumed.proves(Need, A.Ranges) &&
                  !narrow(A.Ranges, Need, {}, Assumed, /*MayAssume=*/true)
            : !Assumed.require(Need))
      return "it stores only under a condition";
  A.Needs.clear();
  normalize(A);
  orient(A);
  // Of two strides that are unknown, the inner one is taken to be smaller. In
  // Fortran's descriptors, which count bytes, that is the one that comes first.
  auto OffsetOf = [&](const Range &Each) -> std::optional<int64_t> {
    auto Found =
        Tree.Members.find(A.Output.stride(Each.Index).asAtom().value_or(0));
    return Found == Tree.Members.end() || !Each.isRectangular()
               ? std::nullopt
               : std::optional(Found->second);
  };
  if (all_of(A.Ranges,
             [&](const Range &Each) { return OffsetOf(Each).has_value(); }))
    stable_sort(A.Ranges, [&](const Range &First, const Range &Second) {
      return OffsetOf(First) > OffsetOf(Second);
    });
  A.Permits = Tree.Permits;
  if (!guessDistinct(writtenBy(A), {}, Assumed))
    return "several iterations store to one element";
  for (const Region &Read : readBy(A))
    if (Read.Place.Buffer != A.Output.Buffer && Read.Ranges == A.Ranges &&
        is_contained(A.ReadsLater, Read.Place.Buffer) &&
        !isTemporary(A.Output.Buffer) && !isTemporary(Read.Place.Buffer))
      Assumed.Holds.Apart.push_back({writtenBy(A), Read});
  if (readsOtherInstances(A)) {
    if (!A.Value.contains(Op::Sum))
      return "it overwrites elements that it reads";
    Assignment Computed = A;
    Computed.Output = addTemporary(A.Ranges, A.Output.Type);
    A.Value = Expr::load(Computed.Output);
    Does.Statements.push_back(renumber(Computed, 0));
  }
  Does.Statements.push_back(renumber(A, 0));
  return nullptr;
}

Refusal Distributor::run(Version &Result) {
  for (const TreeNode &Node : Tree.Nodes)
    count(Node, Everywhere);
  Assignments List;
  Mentions Inside;
  if (Refusal Why = summarize(Tree.Nodes, List, Inside))
    return Why;

  Program &Does = Result.Does;
  for (Assignment &A : List) {
    if (Tree.Private.contains(A.Output.Buffer) ||
        any_of(readBy(A), [&](const Region &Read) {
          return Tree.Private.contains(Read.Place.Buffer);
        }))
      return "it keeps a value from one iteration or statement for another";
    if (Refusal Why = finish(std::move(A), Does))
      return Why;
  }
  for (const Scratch &Own : Temporaries)
    if (any_of(Does.Statements, [&](const Statement &S) {
          return S.Output.Buffer == Own.Buffer;
        }))
      Does.Temporaries.push_back(Own);

  Conditions Implied = impliedConditions(Does);
  if (!Implied.simplify() || Assumed.refutes(Implied.NotNegative))
    return "its sizes or strides can never be valid";
  Result.Holds = Assumed.conditions();
  return Result.Holds.simplify() ? nullptr
                                 : "its sizes or strides can never be valid";
}

Refusal chainfold::distribute(LoopTree &Tree, Version &Result) {
  forEachNode(Tree.Nodes, [](TreeNode &Loop) {
    if (!Loop.Over || Loop.Over->isRectangular())
      return;
    std::vector<Polynomial> Uses;
    auto Note = [&](const Polynomial &P) { Uses.push_back(P); };
    forEachNode(Loop.Body, [&](TreeNode &Node) {
      if (Node.Over)
        return Note(Node.Over->End);
      forEachPolynomial(Node.Does.Value, Note);
      forEachPolynomial(Expr::load(Node.Does.Output), Note);
    });
    auto &[Index, Begin, End] = *Loop.Over;
    Polynomial Shift = simplestShift(*Loop.Over, Uses);
    substituteIn(Loop.Body, Replacing{Index, Polynomial::atom(Index) - Shift});
    Begin += Shift;
    End += Shift;
  });

  // Neighbours are complex numbers if they are multiplied or conjugated so.
  LoopTree Paired = Tree;
  Version OfPairs;
  bool HasPairs = pairAccesses(Paired.Nodes, Paired.Transient) &&
                  !Distributor(Paired, true).run(OfPairs);
  bool IsComplex =
      HasPairs && any_of(OfPairs.Does.Statements, [](const Statement &S) {
        return S.Value.contains([](const Expr &Part) {
          return Part->Type.IsComplex &&
                 (Part.is(Op::Multiply) || Part.is(Op::Conjugate));
        });
      });
  if (!IsComplex)
    if (Refusal Why = Distributor(Tree, false).run(Result); !Why || !HasPairs)
      return Why;
  Tree = std::move(Paired);
  Result = std::move(OfPairs);
  return nullptr;
}
