//===- EvaluateLoops.cpp - Counters and their bounds ----------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"

using namespace llvm;
using namespace chainfold;

static constexpr Refusal NoCounter =
    "a counter does not move by a constant step";

/// The indices that \p Nodes mention.
static IndexSet indicesIn(std::vector<TreeNode> &Nodes) {
  IndexSet Found;
  forEachNode(Nodes, [&](TreeNode &Node) {
    Found |= Node.Over
                 ? indicesOf(Node.Over->Begin) | indicesOf(Node.Over->End)
                 : Node.Does.Output.indices() | Node.Does.Value->FreeIndices;
  });
  return Found;
}

void Evaluator::substituteInFrame(Substitution With) {
  Frame &Current = Frames.back();
  substituteIn(Current.Nodes, With);
  for (Polynomial &P : Current.Required)
    P = P.substitute(With);
  for (Scan &Test : Current.Scans)
    Test = {substitute(Test.Ranges, With), substitute(Test.Value, With)};
  for (Touch &Later : Current.Touches) {
    Later.Place = substitute(Later.Place, With);
    Later.Ranges = substitute(Later.Ranges, With);
  }
  for (Digit &Each : Current.Digits)
    Each.Dividend = Each.Dividend.substitute(With);
  for (Symbolic &Test : Current.Tests)
    Test = Test.substituted(With);
}

/// Gives a phi its cells or its placeholder, before the loop.
bool Evaluator::enter(Carried &Value, Edge At) {
  PHINode &Phi = *Value.Phi;
  Value.Initial = incoming(Phi, At);
  if (Region.isData(&Phi) && !Phi.getType()->isPointerTy()) {
    Type *Part = partOfPair(Phi.getType());
    for (const Expr &Start : asNumber(Value.Initial, Phi.getType()).Parts) {
      std::optional<ElementType> Type =
          elementTypeOf(Part ? Part : Phi.getType());
      if (!Type)
        return fail(
            "it computes in a type other than float, double and integers");
      Value.Cells.push_back(addCell(*Type));
      assign(Value.Cells.back(), Start ? Start : Expr::whole(0, *Type));
    }
    return !Why;
  }
  // A counter with a sign stays exact if each step does. solveCounters() sees
  // to that.
  bool IsWide = Phi.getType()->getScalarSizeInBits() >= 32;
  if (Value.Initial.Kind == Symbolic::Integer && IsWide)
    Value.Initial = exact(Value.Initial, Phi.getType(), /*IsSigned=*/true);
  if ((Value.Initial.Kind != Symbolic::Integer &&
       Value.Initial.Kind != Symbolic::Pointer))
    return !Why;
  Value.Placeholder = addIndex();
  Value.Current = Value.Initial;
  Value.Current.P = Polynomial::atom(Value.Placeholder);
  Value.Current.IsUnsigned = false;
  if (Value.Initial.Kind == Symbolic::Integer)
    Value.Current.IsSigned = IsWide;
  if (Value.Initial.Cap)
    Value.Current.Cap = Value.Current.P + *Value.Initial.Cap - Value.Initial.P;
  return !Why;
}

/// Finds the value of each placeholder in iteration \p Index, where it can.
bool Evaluator::solveCounters(MutableArrayRef<Carried> All, Edge Back,
                              AtomId Index,
                              DenseMap<AtomId, Polynomial> &Solved) {
  SmallVector<std::pair<Carried *, Polynomial>> Open;
  IndexSet Placeholders;
  for (Carried &Value : All) {
    if (Value.Current.Kind == Symbolic::Unknown)
      continue;
    Placeholders.set(Value.Placeholder);
    Symbolic Next = incoming(*Value.Phi, Back);
    if (Next.Kind == Symbolic::Integer && Value.Current.IsSigned)
      Next = exact(Next, Value.Phi->getType(), /*IsSigned=*/true);
    const Symbolic &Now = Value.Current;
    if (Next.Kind != Now.Kind || Next.Buffer != Now.Buffer ||
        Next.Row != Now.Row ||
        (Now.IsSigned && !Next.IsSigned && Now.Kind == Symbolic::Pointer &&
         ComparesPointers) ||
        Next.Cap.value_or(Next.P) - Next.P != Now.Cap.value_or(Now.P) - Now.P)
      return fail(NoCounter);
    Open.emplace_back(&Value, Next.P);
  }
  for (const Digit &Each : Frames.back().Digits)
    Placeholders.set(Each.Atom);
  Polynomial Counter = Polynomial::atom(Index);
  for (auto &[Value, Next] : Open)
    if (Polynomial Step = Next - Value->Current.P;
        (indicesOf(Step) & Placeholders).none())
      Solved[Value->Placeholder] = Value->Initial.P + Step * Counter;
  // Others may trail a counter by one iteration.
  for (auto &[Value, Next] : Open) {
    if (Solved.contains(Value->Placeholder))
      continue;
    Polynomial Trailing = Next.substitute(Lookup{Solved})
                              .substitute(Replacing{Index, Counter - 1});
    if ((indicesOf(Trailing) & Placeholders).any() ||
        Trailing.substitute(Replacing{Index, 0}) != Value->Initial.P)
      return fail(NoCounter);
    Solved[Value->Placeholder] = Trailing;
  }
  return !Why;
}

/// A loop may test how many elements are left between two pointers. Once their
/// steps are known, that quotient is linear.
void Evaluator::solveTestedDigits(DenseMap<AtomId, Polynomial> &Solved) {
  Frame &Current = Frames.back();
  for (size_t Next = 0; Next < Current.Digits.size(); ++Next) {
    const Digit Each = Current.Digits[Next];
    auto [Whole, Rest] = Each.Dividend.divide(Each.Divisor);
    if (indicesOf(Rest).any() ||
        none_of(Current.Tests, [&](const Symbolic &Test) {
          return !Test.Margins.empty() && Test.Margins[0].mentions(Each.Atom);
        }))
      continue;
    Current.Digits.erase(Current.Digits.begin() + Next--);
    Solved[Each.Atom] = Whole + quotient(Rest, Each.Divisor);
    substituteInFrame(Lookup{Solved});
  }
}

/// How often the tests of the innermost loop pass. Where one of \p Guards is
/// negative, the loop has ended earlier.
std::optional<Polynomial>
Evaluator::countIterations(AtomId Index, std::vector<Polynomial> &Guards) {
  std::optional<Polynomial> Unequal;
  for (const Symbolic &Test : Frames.back().Tests) {
    if (Test.IsEquality && Test.IsNegated && Frames.back().Tests.size() == 1)
      Unequal = Test.Margins[0];
    else if (Test.IsEquality || Test.IsNegated)
      return std::nullopt;
    else
      append_range(Guards, Test.Margins);
  }
  Polynomial Counter = Polynomial::atom(Index);
  if (Unequal) {
    auto [Slope, First] = Unequal->divide(Counter);
    if (Slope.terms().empty() || indicesOf(Slope).any())
      return std::nullopt;
    return Slope.terms()[0].Coefficient < 0 ? exactQuotient(First, -Slope)
                                            : exactQuotient(-First, Slope);
  }
  erase_if(Guards, [&](const Polynomial &P) {
    return !P.mentions(Index) && require(P);
  });
  if (Guards.empty() || any_of(Guards, [&](const Polynomial &P) {
        Polynomial Slope = strideOf(P, Index);
        return indicesOf(Slope).any() || !require(-Slope - 1);
      }))
    return std::nullopt;
  // The bound of a tile is the one that does not move.
  auto Main = min_element(Guards, [](const Polynomial &A, const Polynomial &B) {
    return indicesOf(A).count() < indicesOf(B).count();
  });
  auto [Slope, First] = Main->divide(Counter);
  Guards.erase(Main);
  return quotient(First - Slope, -Slope);
}

/// Splits the only one of \p Ranges into the digits that the body takes of it.
bool Evaluator::splitDigits(RangeList &Ranges) {
  Frame &Current = Frames.back();
  IndexSet Used = indicesIn(Current.Nodes);
  for (const Scan &Test : Current.Scans)
    Used |= Test.Value->FreeIndices;
  for (const Touch &Later : Current.Touches)
    Used |= Later.Place.indices();
  for (const Digit &Each : reverse(Current.Digits))
    if (Used.test(Each.Atom))
      Used |= indicesOf(Each.Dividend);
  std::vector<Digit> Outer, Cancelled;
  for (size_t Next = 0; Next < Current.Digits.size() && !Why; ++Next) {
    // Taking a quotient may add to the list.
    const Digit Wanted = Current.Digits[Next];
    IndexSet Own = indicesOf(Ranges);
    for (const Digit &Each : Cancelled)
      Own.set(Each.Atom);
    if ((indicesOf(Wanted.Dividend) & Own).none()) {
      Outer.push_back(Wanted);
      continue;
    }
    if (!Used.test(Wanted.Atom)) {
      Cancelled.push_back(Wanted);
      continue;
    }
    for (size_t Depth = 0; Depth < Ranges.size(); ++Depth) {
      Range Whole = Ranges[Depth];
      Polynomial Stride = strideOf(Wanted.Dividend, Whole.Index);
      if (Stride.isZero() || Stride.divide(Wanted.Divisor).second.isZero())
        continue;
      auto [Radix, Rest] = Wanted.Divisor.divide(Stride);
      if (!Rest.isZero() || Tree.Assumed.proves(Radix - Whole.End) ||
          Ranges.size() >= MaxNestDepth)
        continue;
      Range High{addIndex(), 0, exactQuotient(Whole.End, Radix)};
      Ranges[Depth].End = Radix;
      Ranges.insert(Ranges.begin() + Depth, High);
      substituteInFrame(
          Replacing{Whole.Index, Polynomial::atom(High.Index) * Radix +
                                     Polynomial::atom(Whole.Index)});
      break;
    }
    auto [Whole, Rest] = Current.Digits[Next].Dividend.divide(Wanted.Divisor);
    // A share of a flat loop may start at any row.
    Polynomial Start = withoutIndices(Rest);
    if (!Start.asConstant()) {
      Whole += exactQuotient(Start, Wanted.Divisor);
      Rest = Rest - Start;
    }
    if (!Tree.Assumed.proves(Rest, Ranges) ||
        !Tree.Assumed.guess(Wanted.Divisor - 1 - Rest, Ranges))
      return fail("its subscripts are not linear in its counters");
    substituteInFrame(Replacing{Wanted.Atom, Whole});
  }
  Current.Digits = std::move(Outer);

  // Digits that cancel in every address remain only in requirements. These must
  // hold for all digits up to the greatest.
  for (const Digit &Each : reverse(Cancelled)) {
    const Range &Over = Ranges.back();
    auto [Slope, Start] = Each.Dividend.divide(Polynomial::atom(Over.Index));
    bool IsCounter = Ranges.size() == 1 && Slope == 1 &&
                     indicesOf(Start).none() && Over.isRectangular();
    Range High{Each.Atom, 0, Each.Dividend + 1},
        Low{Over.Index, 0, Each.Divisor};
    for (const Polynomial &P : std::exchange(Current.Required, {})) {
      if (!P.mentions(Each.Atom)) {
        require(P);
      } else if (!IsCounter) {
        for (const Polynomial &Least : Tree.Assumed.leastOver(P, High))
          require(Least);
      } else {
        High.End = quotient(Start + Over.End + Each.Divisor - 1, Each.Divisor);
        Replacing Digits{Over.Index,
                         Polynomial::atom(Each.Atom) * Each.Divisor +
                             Polynomial::atom(Over.Index) - Start};
        for (const Polynomial &Row :
             Tree.Assumed.leastOver(P.substitute(Digits), Low))
          for (const Polynomial &Least : Tree.Assumed.leastOver(Row, High))
            require(Least);
      }
    }
  }
  return !Why;
}

/// Hands what the innermost frame has collected to the one around it, as loops
/// over \p Ranges.
bool Evaluator::closeFrame(RangeList Ranges) {
  if (!Frames.back().Digits.empty() && !splitDigits(Ranges))
    return false;
  Frame Closed = std::move(Frames.back());
  Frames.pop_back();
  for (const Range &Over : reverse(Ranges)) {
    for (const Polynomial &P : std::exchange(Closed.Required, {}))
      append_range(Closed.Required, Tree.Assumed.leastOver(P, Over));
    for (Scan &Test : Closed.Scans) {
      // What does not vary is scanned in the first iteration alone.
      bool Varies = Expr::sum(Test.Ranges, Test.Value, Test.Value)
                        ->FreeIndices.test(Over.Index);
      Test.Ranges.insert(Test.Ranges.begin(),
                         Varies ? Over : Range{Over.Index, 0, 1});
      if (!Varies)
        Closed.Required.push_back(Over.extent() - 1);
    }
    for (Touch &Later : Closed.Touches)
      Later.Ranges.insert(Later.Ranges.begin(), Over);
    TreeNode Loop{Over, std::move(Closed.Nodes), {}};
    Closed.Nodes = {std::move(Loop)};
  }
  Frame &Outer = Frames.back();
  append_range(Outer.Nodes, Closed.Nodes);
  append_range(Outer.Scans, Closed.Scans);
  append_range(Outer.Touches, Closed.Touches);
  append_range(Outer.Digits, Closed.Digits);
  for (const Polynomial &P : Closed.Required)
    require(P);
  return !Why;
}

/// Runs the loop that \p At enters, and moves on to the edge that leaves it.
bool Evaluator::runLoop(Edge &At) {
  BasicBlock *Header = At.To;
  const Loop *L = Region.loopFor(Header);
  if (IsSpeculative)
    return fail("whether a loop runs depends on the data");
  SmallVector<Carried, 4> All;
  for (PHINode &Phi : Header->phis()) {
    if (!Region.isFollowed(Phi))
      continue;
    if (L == &Region.root() && !initialValue(Phi, *L))
      return fail("it is entered in several ways");
    if (!enter(All.emplace_back(Carried{&Phi, {}}), At))
      return false;
  }
  AtomId Index = addIndex(), FirstInside = FirstSymbol + Symbols.size();
  auto RunFromHeader = [&](Edge &Reached, Substitution With) {
    for (Carried &Value : All) {
      Symbolic Now = Value.Cells.empty() ? Value.Current.substituted(With)
                                         : read(Value.Cells);
      Values[Value.Phi] = Now;
    }
    Reached = {nullptr, Header};
    return runBlock(Reached) && walk(Reached, Header);
  };
  Frames.emplace_back().L = L;
  DenseMap<AtomId, Polynomial> Solved;
  Edge Back{};
  if (!RunFromHeader(Back, Lookup{Solved}))
    return false;
  Frame &Current = Frames.back();
  if (Back.To != Header || Current.Tests.empty())
    return fail("a loop has no counter");

  // The test comes before all that the loop does, or after it.
  auto IsLoad = [&](const TreeNode &Node) {
    return !Node.Over && Loaded.contains(Node.Does.Output.Buffer);
  };
  ArrayRef<TreeNode> Nodes = Current.Nodes;
  bool TestsLast = Current.Exit.From == Back.From ||
                   !all_of(Nodes.take_front(Current.LastTestAt), IsLoad);
  if (TestsLast &&
      (Current.FirstTestAt != Nodes.size() || Current.Tests.size() > 1))
    return fail("it has an early exit");

  SmallVector<Symbolic, 4> Next;
  for (Carried &Value : All)
    Next.push_back(Value.Cells.empty() ? Symbolic()
                                       : asNumber(incoming(*Value.Phi, Back),
                                                  Value.Phi->getType()));
  // The last iteration's counters are used afterwards.
  std::vector<std::pair<Instruction *, Symbolic>> Last;
  bool LeavesCounter = false;
  for (BasicBlock *Block : L->blocks())
    for (Instruction &I : *Block)
      if (!Region.isInvariant(&I) && Region.isFollowed(I) &&
          any_of(I.uses(), [&](const Use &U) {
            auto *User = cast<Instruction>(U.getUser());
            return !L->contains(User) &&
                   (Region.contains(User) || Region.isAfterExit(U));
          })) {
        LeavesCounter |=
            !Region.isData(&I) || !isa<PHINode>(I) || Block != Header;
        if (TestsLast)
          Last.emplace_back(&I, Region.isData(&I) ? Symbolic() : valueOf(&I));
      }
  if (Why || !solveCounters(All, Back, Index, Solved))
    return false;
  for (auto [Value, Parts] : zip(All, Next))
    for (auto [Cell, Part] : zip_first(Value.Cells, Parts.Parts))
      assign(Cell, Part ? Part : Expr::whole(0, Cell.Type));
  substituteInFrame(Lookup{Solved});
  solveTestedDigits(Solved);

  std::vector<Polynomial> Guards;
  std::optional<Polynomial> Passes = countIterations(Index, Guards);
  if (!Passes || Why)
    return fail("the number of its iterations is not known in advance");
  if (!Guards.empty()) {
    if (TestsLast || LeavesCounter || !Current.Scans.empty() ||
        !Current.Touches.empty())
      return fail("a loop has several bounds");
    restrict(Current.Nodes, Symbolic::test(Guards), FirstInside);
  }
  // The tests may fail at once, but the count must be exact.
  Edge Exit = Current.Exit;
  if (!closeFrame({{Index, 0, *Passes + TestsLast}}) || !require(*Passes))
    return false;
  for (auto &[Placeholder, Value] : Solved)
    Value = Value.substitute(Replacing{Index, *Passes});

  if (TestsLast) {
    for (auto &[I, Value] : Last)
      Values[I] = Value.substituted(Lookup{Solved});
    for (Carried &Value : All) {
      llvm::Value *Source = Value.Phi->getIncomingValueForBlock(Back.From);
      if (Value.Cells.empty() || Region.isInvariant(Source) ||
          !L->contains(cast<Instruction>(Source)))
        continue;
      Symbolic Final = read(Value.Cells);
      Values[Source] = Final;
    }
    At = Exit;
    return true;
  }
  // The code up to the test runs once more.
  Frame &Outer = Frames.back();
  auto Saved = std::make_tuple(Outer.L, Outer.Exit, Outer.IsLeaving);
  std::tie(Outer.L, Outer.Exit, Outer.IsLeaving) =
      std::make_tuple(L, Exit, true);
  bool HasLeft = RunFromHeader(At, Lookup{Solved});
  std::tie(Outer.L, Outer.Exit, Outer.IsLeaving) = Saved;
  return HasLeft && (At.To == Exit.To || fail("it has an early exit"));
}
