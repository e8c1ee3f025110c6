//===- Trace.cpp - Which objects assignments have in common ---------------===//
//
// In `T = A * B; y = T * x` the first assignment may wait for the second, and
// need never fill T, if nothing else sees T and nothing between them writes
// to old memory. T still gets its size where it did. A new variable that is
// read later may wait as well, and is then filled along with the last target.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Eigen/Trace.h"
#include "chainfold/Matmul/Read/Eigen/Pointers.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

static constexpr unsigned MaxGroup = 8;

namespace {
/// A target or a stored operand.
struct Sighting {
  const Node *Part = nullptr;
  Pointer Object, Data;
  /// Whether Eigen has read it before it overwrites it, were it the target.
  bool IsReadInTime = false;
};

struct TracedSite : Site {
  unsigned Position = 0;
  Pointer Source;
  Sighting Target;
  std::vector<Sighting> Operands;
};

/// Follows instructions that always run one after the other.
class Run {
public:
  Run(const DataLayout &DL,
      function_ref<const Assigner *(Function &)> AssignerOf)
      : Flow(DL), AssignerOf(AssignerOf) {}

  void add(Instruction &I, bool IsEntry);
  void finish(std::vector<Site> &Found);

private:
  TracedSite observe(Function &Callee, const Assigner &Known,
                     ArrayRef<Pointer> Arguments);
  void findOperands(const Node &Part, Pointer Object, bool MayShield,
                    bool IsShielded, bool IsInPlace, TracedSite &At);
  unsigned numberOf(const Sighting &Seen);
  bool isLikelyToOverlap(const Sighting &A, const Sighting &B) const;
  DenseSet<RootId> rootsInto(RootId Variable) const;
  std::optional<std::pair<unsigned, unsigned>> spanOfUses(RootId Variable);
  std::optional<size_t> lastReaderOf(size_t Index);
  bool onlySitesSee(size_t Index, unsigned First, unsigned Last) const;
  bool touches(const TracedSite &Writer, const Sighting &Seen) const;
  bool isElementOf(const TracedSite &Writer, RootId Root) const;
  bool mayFillLater(size_t Index, size_t Last) const;
  bool mayWait(const TracedSite &At) const;
  size_t endOfGroup(size_t First);

  PointerFlow Flow;
  function_ref<const Assigner *(Function &)> AssignerOf;
  std::vector<std::pair<Instruction *, PointerFlow::Effects>> Steps;
  DenseMap<const User *, unsigned> Positions;
  std::vector<TracedSite> Sites;
  std::map<std::tuple<RootId, int64_t, StringRef>, unsigned> Numbers;
};
} // namespace

void Run::findOperands(const Node &Part, Pointer Object, bool MayShield,
                       bool IsShielded, bool IsInPlace, TracedSite &At) {
  if (Part.Kind == Form::Stored) {
    At.Operands.push_back(
        {&Part, Object, Flow.get(*Part.Data, Object), IsShielded || IsInPlace});
    return;
  }
  if (Part.Kind == Form::Evaluated)
    return;
  // Eigen evaluates a product before it writes, unless it needs only the
  // diagonal.
  MayShield &= Part.Kind != Form::DiagonalOf;
  IsShielded |= MayShield && Part.Kind == Form::Product && !Part.IsLazy;
  IsInPlace &=
      is_contained({Form::Sum, Form::Difference, Form::Times, Form::Over,
                    Form::Negated, Form::Conjugated, Form::Wrapped},
                   Part.Kind);
  for (const Node &Operand : Part.Operands)
    findOperands(Operand, Flow.get(*Operand.Reach, Object), MayShield,
                 IsShielded, IsInPlace, At);
}

/// Zero if the object is not known.
unsigned Run::numberOf(const Sighting &Seen) {
  if (!Seen.Object.isExact())
    return 0;
  return Numbers
      .try_emplace(
          {Seen.Object.Root, Seen.Object.Offset.value_or(0), Seen.Part->Type},
          Numbers.size() + 1)
      .first->second;
}

/// A guess, which only chooses between two right programs.
bool Run::isLikelyToOverlap(const Sighting &A, const Sighting &B) const {
  auto OwnerOf = [&](const Sighting &Seen) {
    if (Seen.Part->IsPlain)
      return Seen.Object;
    return Flow.roots()[Seen.Data.Root].LoadedFrom.value_or(
        Pointer{Seen.Data.Root});
  };
  auto IsAnonymous = [&](Pointer Owner) {
    const RootFacts &Facts = Flow.roots()[Owner.Root];
    return !Facts.IsVariable &&
           !isa_and_nonnull<Argument, GlobalValue>(Facts.Source);
  };
  Pointer First = OwnerOf(A), Second = OwnerOf(B);
  if (First.Root == Second.Root)
    return !First.Offset || !Second.Offset || First.Offset == Second.Offset;
  return A.Part->Type == B.Part->Type &&
         (First.Root == AnyRoot || (IsAnonymous(First) && IsAnonymous(Second)));
}

TracedSite Run::observe(Function &Callee, const Assigner &Known,
                        ArrayRef<Pointer> Arguments) {
  const Assignment &Does = Known.Does;
  TracedSite At;
  At.Callee = &Callee;
  At.Known = &Known;
  At.Source = Arguments[1];
  At.Target = {&Does.Target, Arguments[0],
               Flow.get(*Does.Target.Data, Arguments[0])};
  if (Does.TakesFactors)
    for (auto [Factor, Object] :
         zip(Does.Source.Operands, Arguments.drop_front()))
      findOperands(Factor, Object, false, false, false, At);
  else
    findOperands(Does.Source, Arguments[1], Does.AllowsAliasing, false,
                 !Does.Transposes, At);

  // A plain object whose address the user's code did not give has come with a
  // part of the expression that was built elsewhere.
  At.IsJustBuilt =
      !Does.TakesFactors && !Does.Source.contains(Form::Evaluated) &&
      Flow.isRecent(At.Source.Root) &&
      all_of(At.Operands, [&](const Sighting &Seen) {
        return !Seen.Part->IsPlain || Flow.roots()[Seen.Object.Root].Source;
      });

  unsigned Target = numberOf(At.Target);
  At.Objects[&Does.Target] = Target;
  for (const Sighting &Operand : At.Operands) {
    unsigned Number = numberOf(Operand);
    bool IsTarget = Number && Number == Target;
    if (!IsTarget || Operand.IsReadInTime)
      At.Objects[Operand.Part] = Number;
    if (!IsTarget || !Operand.IsReadInTime)
      At.MayOverlap |= isLikelyToOverlap(Operand, At.Target);
  }
  return At;
}

void Run::add(Instruction &I, bool IsEntry) {
  SmallVector<TracedSite, 1> Found;
  PointerFlow::Effects Done =
      Flow.run(I, [&](Function &Callee, ArrayRef<Pointer> Arguments) {
        const Assigner *Known = IsEntry ? AssignerOf(Callee) : nullptr;
        if (Known)
          Found.push_back(observe(Callee, *Known, Arguments));
        return Known != nullptr;
      });
  if (Found.size() == 1) {
    Found.front().Call = cast<CallBase>(&I);
    Found.front().Position = Steps.size();
    Sites.push_back(std::move(Found.front()));
  } else {
    Done.Disturbs |= IsEntry;
  }
  if (IsEntry)
    Flow.settle();
  Positions[&I] = Steps.size();
  Steps.emplace_back(&I, std::move(Done));
}

/// The roots through which \p Variable or its elements may be reached.
DenseSet<RootId> Run::rootsInto(RootId Variable) const {
  DenseSet<RootId> Found = {Variable, AnyRoot};
  for (size_t Before = 0; Before != Found.size();) {
    Before = Found.size();
    for (auto [Root, Facts] : enumerate(Flow.roots()))
      if ((Facts.LoadedFrom && Facts.LoadedFrom->Root == Variable) ||
          any_of(Facts.Holds,
                 [&](RootId Held) { return Found.contains(Held); }))
        Found.insert(Root);
  }
  return Found;
}

/// Whether \p U starts the life of a plain object with elements of its own and
/// no product, or ends it.
static bool onlyStartsOrEnds(const User &U, const Value &Object) {
  const auto *Call = dyn_cast<CallBase>(&U);
  const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  if (!Callee || Call->isLifetimeStartOrEnd())
    return Callee;
  if (count(Call->args(), &Object) != 1 || Call->getArgOperand(0) != &Object ||
      !Call->use_empty())
    return false;
  StringRef Name = Callee->getName();
  bool Moves = Name.contains("C1EO") || Name.contains("C2EO");
  return isPlainDestructor(*Callee) ||
         (!Moves && !Name.contains("7ProductI") && isPlainConstructor(*Callee));
}

/// The positions of the first use of a variable, and of the last use of
/// anything that may lead to it. Nothing if one is outside the run.
std::optional<std::pair<unsigned, unsigned>> Run::spanOfUses(RootId Variable) {
  Value *Object = Flow.roots()[Variable].Source;
  SmallVector<unsigned> Own;
  for (User *U : Object->users()) {
    if (onlyStartsOrEnds(*U, *Object))
      continue;
    auto Found = Positions.find(U);
    if (Found == Positions.end() || isa<PHINode>(U))
      return std::nullopt;
    Own.push_back(Found->second);
  }
  if (Own.empty())
    return std::nullopt;
  unsigned First = *min_element(Own), Last = *max_element(Own);

  DenseSet<RootId> Into = rootsInto(Variable);
  auto Extend = [&](Value *Leads) {
    return all_of(Leads->users(), [&](User *U) {
      if (cast<Instruction>(U)->isLifetimeStartOrEnd())
        return true;
      // A phi would take it round a loop.
      auto Found = Positions.find(U);
      if (Found == Positions.end() || isa<PHINode>(U))
        return false;
      Last = std::max(Last, Found->second);
      return true;
    });
  };
  for (unsigned At = First; At <= Last; ++At) {
    Instruction &I = *Steps[At].first;
    if (Steps[At].second.Disturbs)
      return std::nullopt;
    auto IsInto = [&](Value *V) {
      return any_of(Flow.resultOf(V), [&](const auto &Entry) {
        return Into.contains(Entry.second.Root);
      });
    };
    if (IsInto(&I) && !Extend(&I))
      return std::nullopt;
    // It may have put a pointer into the objects that it was given.
    for (Value *Operand : I.operands())
      for (const auto &[Offset, Given] : Flow.resultOf(Operand)) {
        const RootFacts &Facts = Flow.roots()[Given.Root];
        if (Given.Root != Variable && Facts.IsVariable && Facts.Source &&
            Into.contains(Given.Root) && !I.isLifetimeStartOrEnd() &&
            !Extend(Facts.Source))
          return std::nullopt;
      }
  }
  return std::pair(First, Last);
}

/// The target is a variable that has not taken over the elements of another.
bool Run::mayWait(const TracedSite &At) const {
  const RootFacts &Facts = Flow.roots()[At.Target.Object.Root];
  return Facts.Holds.empty() && !At.does().TakesFactors &&
         At.does().Target.IsPlain && At.Target.Object.Offset == 0 &&
         Facts.IsVariable && Facts.Source &&
         Flow.roots()[At.Source.Root].Source;
}

bool Run::isElementOf(const TracedSite &Writer, RootId Root) const {
  RootId Variable = Writer.Target.Object.Root;
  const std::optional<Pointer> &From = Flow.roots()[Root].LoadedFrom;
  return Root == AnyRoot || (From && From->Root == Variable) ||
         (Root == Variable && Writer.does().Target.isBounded());
}

bool Run::touches(const TracedSite &Writer, const Sighting &Seen) const {
  return Seen.Object.Root == Writer.Target.Object.Root ||
         isElementOf(Writer, Seen.Data.Root);
}

/// Whether, between two positions, only later sites use the elements that the
/// site at \p Index sets, and they as a whole.
bool Run::onlySitesSee(size_t Index, unsigned First, unsigned Last) const {
  const TracedSite &Writer = Sites[Index];
  const Assignment &Does = Writer.does();
  if (!mayWait(Writer) || Does.How != Update::Set ||
      (!Does.Target.isFixed() && !Does.Resize))
    return false;
  for (unsigned At : seq_inclusive(First, Last))
    if (any_of(Steps[At].second.Reads,
               [&](RootId Root) { return isElementOf(Writer, Root); }))
      return false;
  unsigned Number = Writer.Objects.lookup(&Does.Target);
  for (auto [Other, At] : enumerate(Sites)) {
    if (At.Position < First || At.Position > Last)
      continue;
    if (Other < Index || At.does().Source.contains(Form::Evaluated))
      return false;
    for (const Sighting &Operand : At.Operands)
      if (touches(Writer, Operand) &&
          (Other == Index || At.Objects.lookup(Operand.Part) != Number))
        return false;
    if (Other != Index && touches(Writer, At.Target) &&
        (At.does().How == Update::Set ||
         At.Objects.lookup(At.Target.Part) != Number))
      return false;
  }
  return true;
}

/// The site with which all use of the target of the site at \p Index ends.
std::optional<size_t> Run::lastReaderOf(size_t Index) {
  const TracedSite &Writer = Sites[Index];
  auto Span =
      mayWait(Writer) ? spanOfUses(Writer.Target.Object.Root) : std::nullopt;
  if (Span && onlySitesSee(Index, Span->first, Span->second))
    for (size_t Other : seq(Index + 1, Sites.size()))
      if (Sites[Other].Position == Span->second &&
          !touches(Writer, Sites[Other].Target))
        return Other;
  return std::nullopt;
}

/// Whether the site at \p Index constructs a variable that can get its elements
/// at the site \p Last. No handler may find it without them.
bool Run::mayFillLater(size_t Index, size_t Last) const {
  const TracedSite &Writer = Sites[Index];
  if (!isPlainConstructor(*Writer.Call->getCalledFunction()) ||
      !onlySitesSee(Index, Writer.Position, Sites[Last].Position) ||
      Flow.roots()[Writer.Target.Object.Root].Source !=
          Writer.Call->getArgOperand(0) ||
      touches(Writer, Sites[Last].Target))
    return false;
  return none_of(
      seq_inclusive(Writer.Position, Sites[Last].Position), [&](unsigned At) {
        auto *Invoke = dyn_cast<InvokeInst>(Steps[At].first);
        const LandingPadInst *Pad =
            Invoke ? Invoke->getUnwindDest()->getLandingPadInst() : nullptr;
        return Steps[At].second.Disturbs ||
               (Invoke && (!Pad || Pad->getNumClauses()));
      });
}

/// A guess: both are chains, and have two operands in common.
static bool maySharePart(const TracedSite &A, const TracedSite &B) {
  SmallDenseSet<unsigned> Common;
  for (const Sighting &Own : A.Operands)
    for (const Sighting &Other : B.Operands)
      if (unsigned Number = A.Objects.lookup(Own.Part);
          Number && Number == B.Objects.lookup(Other.Part))
        Common.insert(Number);
  return Common.size() > 1 && A.Operands.size() + B.Operands.size() > 4;
}

/// The last site of the longest group that starts at \p First.
size_t Run::endOfGroup(size_t First) {
  SmallDenseSet<unsigned> Private, Read;
  SmallVector<size_t> Filled;
  size_t Closed = First, Needed = First;
  for (size_t Next = First; Next < Sites.size() && Next < First + MaxGroup;
       ++Next) {
    if (!all_of(Filled, [&](size_t Each) { return mayFillLater(Each, Next); }))
      break;
    TracedSite &At = Sites[Next];
    unsigned Number = At.Objects.lookup(At.Target.Part);
    // The planner need not fill the variables before it writes the last target.
    if (Next == Needed && (Filled.empty() || !Read.contains(Number)))
      Closed = Next;
    for (const Sighting &Operand : At.Operands)
      if (unsigned Own = At.Objects.lookup(Operand.Part))
        Read.insert(Own);
    At.IsPrivate = true;
    if (Private.contains(Number) && mayWait(At) && Next < Needed)
      continue;
    if (std::optional<size_t> Reader = lastReaderOf(Next)) {
      Private.insert(Number);
      Needed = std::max(Needed, *Reader);
      continue;
    }
    At.IsPrivate = false;
    if (Next == Needed &&
        (Next + 1 == Sites.size() || !maySharePart(At, Sites[Next + 1])))
      break;
    Filled.push_back(Next);
    Needed = std::max(Needed, Next + 1);
  }
  for (TracedSite &Later : drop_begin(Sites, Closed))
    Later.IsPrivate = false;
  return Closed;
}

void Run::finish(std::vector<Site> &Found) {
  for (size_t First = 0; First < Sites.size();) {
    size_t Last = endOfGroup(First);
    for (; First < Last; ++First) {
      TracedSite &At = Sites[First];
      At.IsDeferred = true;
      for (unsigned Between : seq(At.Position, Sites[First + 1].Position))
        if (auto *End = dyn_cast<IntrinsicInst>(Steps[Between].first);
            End && End->getIntrinsicID() == Intrinsic::lifetime_end)
          if (auto *Variable =
                  dyn_cast<AllocaInst>(End->getArgOperand(End->arg_size() - 1)))
            At.Expiring.push_back(Variable);
    }
    ++First;
  }
  for (Site &At : Sites)
    Found.push_back(std::move(At));
}

/// The block that runs after \p Block and after no other, exceptions apart.
static BasicBlock *sequelOf(BasicBlock &Block) {
  auto *Invoke = dyn_cast<InvokeInst>(Block.getTerminator());
  BasicBlock *Next =
      Invoke ? Invoke->getNormalDest() : Block.getSingleSuccessor();
  return Next && Next->getSinglePredecessor() == &Block ? Next : nullptr;
}

std::vector<Site>
eigen::traceSites(ArrayRef<CallBase *> Entries,
                  function_ref<const Assigner *(Function &)> AssignerOf) {
  std::vector<Site> Found;
  SmallPtrSet<Instruction *, 16> IsEntry(Entries.begin(), Entries.end());
  Function &F = *Entries.front()->getFunction();
  for (BasicBlock &Head : F) {
    BasicBlock *Before = Head.getSinglePredecessor();
    if (Before && sequelOf(*Before) == &Head)
      continue;
    SmallVector<Instruction *> Sequence;
    for (BasicBlock *Block = &Head; Block; Block = sequelOf(*Block))
      append_range(Sequence, make_pointer_range(*Block));
    while (!Sequence.empty() && !IsEntry.contains(Sequence.back()))
      Sequence.pop_back();
    Run Straight(F.getDataLayout(), AssignerOf);
    for (Instruction *I : Sequence)
      Straight.add(*I, IsEntry.contains(I));
    Straight.finish(Found);
  }
  return Found;
}
