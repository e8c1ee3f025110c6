//===- RowChains.cpp - Chains through tables of rows ----------------------===//
//
// That rows are distinct can be tested only once they exist, which for a result
// is just before its step. So the earlier steps are put off until the last, in
// any case, and all become one step. In its description a scatter to rows that
// only the chain reads, and the gather from them, are a dense temporary.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Loops/RowChains.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/Paths.h"
#include "chainfold/Matmul/Analysis/PointsTo.h"
#include "chainfold/Matmul/Model/Graph.h"
#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;
using Objects = PointsTo::Objects;

/// Of the steps that are looked at before a last one, and of the last ones in a
/// function.
static constexpr size_t MaxEarlierSteps = 16, MaxAttempts = 32;

namespace {
/// Steps as one.
class JoinedSteps {
public:
  explicit JoinedSteps(const PointsTo &Memory) : Memory(&Memory) {}
  /// Fails if the step reads a temporary in another shape than it was written.
  bool append(const Step &Next, bool IsLast);
  unsigned countProducts() const {
    return count_if(Whole.Does.Statements, hasProduct);
  }
  /// Only then may the dense temporaries be allocated at any size.
  bool replacesHeapMemory() const {
    return any_of(Writers, [&](const Diverted &Each) {
      return Memory->isAnyOnHeap(objectsOf(Each.Source.Output));
    });
  }
  void replace(ArrayRef<const Step *> Members, AttributeSet Attributes);

private:
  /// A statement whose elements are in Copy instead.
  struct Diverted {
    Statement Source;
    Access Copy;
  };
  AtomId atomOf(Value *V);
  Objects objectsOf(const Access &Place) const;
  const Diverted *findWriter(const Access &Place) const;
  Expr redirect(Region Read);

  const PointsTo *Memory;
  Version Whole;
  SmallVector<Value *> Symbols;
  std::vector<Diverted> Writers;
  Assumptions Assumed;
  /// A scan has no sums, so their indices are free.
  AtomId NextScanIndex = FirstBoundIndex;
  /// Pointers that are taken to be equal.
  SmallVector<std::pair<AtomId, AtomId>, 2> Equal;
};
} // namespace

AtomId JoinedSteps::atomOf(Value *V) {
  size_t Position = V ? find(Symbols, V) - Symbols.begin() : Symbols.size();
  if (Position == Symbols.size())
    Symbols.push_back(V);
  return FirstSymbol + Position;
}

Objects JoinedSteps::objectsOf(const Access &Place) const {
  Value *Pointer = Symbols[Place.Buffer - FirstSymbol];
  Objects Found = Pointer ? Memory->targetsOf(Pointer) : Objects();
  return Place.Row ? Memory->contentsOf(Found) : Found;
}

const JoinedSteps::Diverted *
JoinedSteps::findWriter(const Access &Place) const {
  for (const Diverted &Each : reverse(Writers))
    if ((objectsOf(Each.Source.Output) & objectsOf(Place)).any())
      return &Each;
  return nullptr;
}

Expr JoinedSteps::redirect(Region Read) {
  if (Read.Place.Row && findWriter({Read.Place.Buffer, {}, {}}))
    return {};
  const Diverted *Writer = findWriter(Read.Place);
  if (!Writer)
    return Expr::load(Read.Place);
  const Statement &Source = Writer->Source;
  if (Read.Place.Buffer != Source.Output.Buffer)
    Equal.emplace_back(std::exchange(Read.Place.Buffer, Source.Output.Buffer),
                       Source.Output.Buffer);
  std::optional<std::vector<Polynomial>> At =
      locate(Read, Source, {}, Assumed, /*MayAssume=*/true);
  return At ? Expr::load(substitute(Writer->Copy, Instance{Source.Ranges, *At}))
            : Expr();
}

bool JoinedSteps::append(const Step &Next, bool IsLast) {
  DenseMap<AtomId, Polynomial> Atoms;
  for (auto [Position, V] : enumerate(Next.Symbols))
    Atoms[FirstSymbol + Position] = Polynomial::atom(atomOf(V));
  Version Own = substitute(Next.Does.Versions.front(), Lookup{Atoms});
  Own.Holds.append(impliedConditions(Own.Does));
  // What is new is apart from all else.
  erase_if(Own.Holds.Apart, [&](const Separation &Pair) {
    auto Reach = [&](const Access &Place) {
      return objectsOf(Place) | objectsOf({Place.Buffer, {}, {}});
    };
    return (Reach(Pair.First.Place) & Reach(Pair.Second.Place)).none();
  });
  for (const Scan &Test : Own.Holds.NotZero)
    for (const Region &Read : readBy({Test.Ranges, {}, Test.Value}))
      if (findWriter(Read.Place) || findWriter({Read.Place.Buffer, {}, {}}))
        return false;
  // Scans with one index share a loop, but a later nest may read only what the
  // source reaches once the earlier one has passed all its checks.
  SmallDenseMap<AtomId, AtomId> Outermost;
  for (Scan &Test : Own.Holds.NotZero) {
    if (Test.Value.contains(Op::Sum))
      return false;
    if (Test.Ranges.empty())
      continue;
    auto [Known, IsNew] =
        Outermost.try_emplace(Test.Ranges.front().Index, NextScanIndex);
    if ((NextScanIndex += IsNew) == FirstSpareIndex)
      return false;
    DenseMap<AtomId, Polynomial> Renamed = {
        {Known->first, Polynomial::atom(Known->second)}};
    Test = {substitute(Test.Ranges, Lookup{Renamed}),
            substitute(Test.Value, Lookup{Renamed})};
  }
  Whole.Holds.append(Own.Holds);
  append_range(Whole.Does.Temporaries, Own.Does.Temporaries);

  for (Statement S : Own.Does.Statements) {
    bool IsLocated = true;
    S.Value = mapLoads(S.Value, S.Ranges, [&](const Region &Read) {
      Expr Found = redirect(Read);
      IsLocated &= bool(Found);
      return Found ? Found : Expr::load(Read.Place);
    });
    if (!IsLocated || (IsLast && findWriter(S.Output)))
      return false;
    if (!IsLast && Symbols[S.Output.Buffer - FirstSymbol]) {
      auto [Copy, Bytes] = packed(atomOf(nullptr), S.Ranges, S.Output.Type);
      Writers.push_back({S, Copy});
      Whole.Does.Temporaries.push_back({Copy.Buffer, Bytes});
      S.Output = Copy;
    }
    Whole.Does.Statements.push_back(std::move(S));
  }
  return true;
}

void JoinedSteps::replace(ArrayRef<const Step *> Members,
                          AttributeSet Attributes) {
  CallBase &Last = *Members.back()->Call;
  IRBuilder<> Builder(&Last);
  auto AddressOf = [&](AtomId Pointer) {
    return Polynomial::atom(atomOf(Builder.CreatePtrToInt(
        Symbols[Pointer - FirstSymbol], Builder.getInt64Ty())));
  };
  for (auto [First, Second] : Equal) {
    Polynomial Address = AddressOf(First);
    Whole.Holds.Zero.push_back(Address - AddressOf(Second));
  }
  Whole.Holds.append(Assumed.Holds);

  SmallVector<Value *> Arguments;
  for (const Step *Member : Members)
    Arguments.append(Member->Call->arg_begin(),
                     Member->Call->arg_begin() +
                         Member->Call->getFunctionType()->getNumParams());
  Function *Written = Function::Create(
      FunctionType::get(
          Builder.getVoidTy(),
          to_vector(map_range(Arguments, std::mem_fn(&Value::getType))), false),
      GlobalValue::InternalLinkage, Last.getCaller()->getName() + ".chain",
      Last.getModule());
  Written->setAttributes(
      AttributeList::get(Last.getContext(), Attributes, {}, {}));
  Written->setDoesNotThrow();
  CallInst *Call = Builder.CreateCall(Written, Arguments);
  if (all_of(Members, [](const Step *Member) {
        return Member->Call->hasFnAttr(ReorderAttribute);
      }))
    Call->addFnAttr(Attribute::get(Last.getContext(), ReorderAttribute));

  IRBuilder<> Inside(BasicBlock::Create(Last.getContext(), "", Written));
  SmallVector<Value *> Parameters(make_pointer_range(Written->args()));
  ArrayRef<Value *> Left = Parameters;
  for (const Step *Member : Members) {
    Function *Callee = Member->Call->getCalledFunction();
    Inside.CreateCall(Callee, Left.take_front(Callee->arg_size()));
    Left = Left.drop_front(Callee->arg_size());
    Member->Call->eraseFromParent();
  }
  Inside.CreateRetVoid();
  describeCall(*Call, {{Whole}, Origin::Loops, /*Allocates=*/true}, Symbols);
}

namespace {
/// The steps that can wait for one that comes after them.
class RowChain {
public:
  RowChain(const Step &Last, const PointsTo &Ever, FunctionAnalysisManager &AM);
  /// \p Earlier comes before all members.
  void tryToAdd(const Step &Earlier);
  bool replace(AttributeSet Attributes);

private:
  bool isMember(const Instruction *I) const {
    return any_of(Members, [&](const Step *Each) { return Each->Call == I; });
  }
  bool isReadOnlyByMembers(CallBase &Call) const;
  bool canWait(CallBase &Call) const;

  CallBase &Last;
  Function &F;
  DominatorTree &DT;
  LoopInfo &LI;
  InstructionSet Past;
  /// In the whole function, and up to the last step. A result has not yet
  /// escaped there.
  const PointsTo &Ever, SoFar;
  SmallVector<const Step *> Members;
  JoinedSteps Joined;
};
} // namespace

RowChain::RowChain(const Step &End, const PointsTo &Ever,
                   FunctionAnalysisManager &AM)
    : Last(*End.Call), F(*Last.getFunction()),
      DT(AM.getResult<DominatorTreeAnalysis>(F)),
      LI(AM.getResult<LoopAnalysis>(F)),
      Past(between(&F.front().front(), &Last)), Ever(Ever),
      SoFar(F, AM.getResult<TargetLibraryAnalysis>(F),
            [&](Instruction &I) {
              return Past.contains(&I) || &I == &Last ||
                     &I == &F.front().front();
            }),
      Members{&End}, Joined(SoFar) {}

bool RowChain::isReadOnlyByMembers(CallBase &Call) const {
  Objects Written = Ever.effectsOf(Call).Writes;
  if (Written.test(PointsTo::Outside) ||
      none_of(Members, [&](const Step *Each) {
        return (Ever.effectsOf(*Each->Call).Reads & Written).any();
      }))
    return false;
  const Loop *Home = LI.getLoopFor(Call.getParent());
  Instruction *Renewal = Home && Ever.areRenewed(Written, *Home, DT)
                             ? &Home->getHeader()->front()
                             : nullptr;
  return !canReach(&Call, &Call, Renewal) && !canReach(&Last, &Last, Renewal) &&
         none_of(instructions(F), [&](Instruction &I) {
           return (Ever.effectsOf(I).Reads & Written).any() && !isMember(&I) &&
                  canReach(&Call, &I, Renewal);
         });
}

bool RowChain::canWait(CallBase &Call) const {
  PointsTo::Effects Own = SoFar.effectsOf(Call);
  return !Own.IsBarrier && none_of(between(&Call, &Last), [&](Instruction *I) {
    PointsTo::Effects Other = SoFar.effectsOf(*I);
    return !isMember(I) &&
           (Other.IsBarrier || (Other.Writes & (Own.Reads | Own.Writes)).any());
  });
}

void RowChain::tryToAdd(const Step &Earlier) {
  CallBase &Call = *Earlier.Call;
  if (!SoFar.isComplete() || !DT.dominates(&Call, &Last) ||
      LI.getLoopFor(Call.getParent()) != LI.getLoopFor(Last.getParent()) ||
      !isReadOnlyByMembers(Call) || !canWait(Call))
    return;
  JoinedSteps Longer(SoFar);
  if (!Longer.append(Earlier, false) || !all_of(Members, [&](const Step *Each) {
        return Longer.append(*Each, Each == Members.back());
      }))
    return;
  Members.insert(Members.begin(), &Earlier);
  Joined = std::move(Longer);
}

bool RowChain::replace(AttributeSet Attributes) {
  if (Joined.countProducts() < 2 || !Joined.replacesHeapMemory() ||
      !mayRewriteChain())
    return false;
  Joined.replace(Members, Attributes);
  return true;
}

static bool usesRows(const Step &Read) {
  return any_of(Read.Does.Versions.front().Does.Statements,
                [](const Statement &S) {
                  return any_of(reachedBy(S), [](const Region &Elements) {
                    return Elements.Place.Row.has_value();
                  });
                });
}

/// The steps that have one form, always end, and may be regrouped.
static std::vector<Step> findSteps(Function &F, const Environment &Allows) {
  std::vector<Step> Steps;
  for (BasicBlock *Block : ReversePostOrderTraversal(&F)) {
    for (Instruction &I : *Block) {
      auto *Call = dyn_cast<CallInst>(&I);
      std::optional<Step> Read = Call && Call->getType()->isVoidTy()
                                     ? readDescribedCall(*Call)
                                     : std::nullopt;
      if (Read && Read->Does.Versions.size() == 1 &&
          Read->Does.From == Origin::Loops && Call->doesNotThrow() &&
          (Allows.mayReorderProducts() || Call->hasFnAttr(ReorderAttribute) ||
           all_of(Read->Does.Versions.front().Does.Statements,
                  [](const Statement &S) { return permissionOf(S).Regroup; })))
        Steps.push_back(std::move(*Read));
    }
  }
  return Steps;
}

bool chainfold::joinRowChains(Function &F, FunctionAnalysisManager &AM,
                              const MatmulOptions &Options) {
  Environment Allows(F, AM, Options.Slot);
  if (!Allows.mayCallKernels() || !Allows.mayAllocate() ||
      F.callsFunctionThatReturnsTwice())
    return false;
  std::vector<Step> Steps = findSteps(F, Allows);
  std::optional<PointsTo> Ever;
  bool Changed = false;
  for (size_t Attempts = 0; Steps.size() > 1 && Attempts < MaxAttempts;) {
    Step Last = std::move(Steps.back());
    Steps.pop_back();
    if (!usesRows(Last))
      continue;
    ++Attempts;
    if (!Ever)
      Ever.emplace(F, AM.getResult<TargetLibraryAnalysis>(F),
                   [](Instruction &) { return true; });
    if (!Ever->isComplete())
      break;
    RowChain Chain(Last, *Ever, AM);
    SmallVector<WeakVH> Calls;
    for (const Step &Each : Steps)
      Calls.push_back(Each.Call);
    for (const Step &Each : reverse(ArrayRef(Steps).take_back(MaxEarlierSteps)))
      Chain.tryToAdd(Each);
    if (!Chain.replace(Allows.inheritedAttributes()))
      continue;
    for (auto [Each, Call] : zip(Steps, Calls))
      Each.Call = cast_or_null<CallBase>(Call);
    erase_if(Steps, [](const Step &Each) { return !Each.Call; });
    Ever.reset();
    Changed = true;
  }
  if (Changed)
    AM.invalidate(F, PreservedAnalyses::none());
  return Changed;
}
