//===- DescribeLoops.cpp - Find the nests to describe ---------------------===//
//
// Each nest is tried from its outermost loop inwards. Products and permutations
// come first, and then the nests that may link with them.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Matmul/Analysis/Routine.h"
#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "chainfold/Matmul/Read/Loops/Candidates.h"
#include "chainfold/Matmul/Read/Loops/Traits.h"
#include "chainfold/Matmul/Read/Readers.h"
#include "chainfold/Support/Environment.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/LowerSwitch.h"

using namespace llvm;
using namespace chainfold;

/// How far calls are followed, to accessors or to the steps of a chain.
static constexpr unsigned MaxCallDepth = 4;
/// A function with more nests than this is no step but an algorithm.
static constexpr size_t MaxHelperNests = 4;
/// A function is analysed again after each nest whose value it uses.
static constexpr unsigned MaxAnalyses = 128;

namespace {
/// Which nests of a function to describe.
struct Search {
  function_ref<bool(const Loop &, const Traits &)> MayGain;
  function_ref<bool(Gain, const NestReading &)> Gains;
  /// Where to say why a multiply-add stays as written.
  Function *RemarksIn = nullptr;
};

class LoopReader {
public:
  LoopReader(FunctionAnalysisManager &AM, const MatmulOptions &Options)
      : AM(AM), Options(Options) {}
  bool run(Module &M);

private:
  Environment around(Function &F) const { return {F, AM, Options.Slot}; }
  Traits traitsOf(const Loop &L) { return Known.of(L); }
  bool reveal(Function &F, const Search &Wanted, bool IsTrial);
  bool describeIn(Function &F, const Search &Wanted, bool IsTrial);
  bool describe(Function &F, Search Wanted);
  void describeProducts(Function &F);
  bool stagesElements(Function &F, const SmallPtrSetImpl<Function *> &Movers);
  void describeLinks(Module &M, const SmallPtrSetImpl<Function *> &Staging);
  void describeHelper(Function &Helper, unsigned CallDepth);

  FunctionAnalysisManager &AM;
  const MatmulOptions &Options;
  TraitFinder Known{AM};
  SmallPtrSet<Function *, 8> Helpers;
  /// Why each nest stays, unless it is later described as a link.
  MapVector<std::pair<Function *, DILocation *>, Refusal> Misses;
  bool Changed = false;
};
} // namespace

/// Inlines the accessors and lowers the switches of the nests that may gain.
/// Returns whether there are any; a trial changes nothing.
bool LoopReader::reveal(Function &F, const Search &Wanted, bool IsTrial) {
  SmallVector<CallBase *> Calls;
  bool IsHidden = false;
  LoopInfo &LI = AM.getResult<LoopAnalysis>(F);
  for (SmallVector<Loop *> Pending(LI.begin(), LI.end()); !Pending.empty();) {
    Loop *L = Pending.pop_back_val();
    Traits Found = traitsOf(*L);
    if (!Found.IsHidden)
      continue;
    if (Found.IsOpaque || !Wanted.MayGain(*L, Found)) {
      append_range(Pending, *L);
      continue;
    }
    if (IsTrial)
      return true;
    IsHidden = true;
    forwardStaticCounters(*L, AM);
    for (BasicBlock *Block : L->blocks())
      for (Instruction &I : *Block)
        if (auto *Call = dyn_cast<CallBase>(&I))
          Calls.push_back(Call);
  }
  if (!IsHidden)
    return false;
  if (!flatten(
          Calls, [&](CallBase &Call) { return Known.isSeenThrough(Call); }, AM))
    runPass(EarlyCSEPass(), F, AM);
  if (any_of(F, [&](BasicBlock &Block) {
        return isa<SwitchInst>(Block.getTerminator()) &&
               AM.getResult<LoopAnalysis>(F).getLoopFor(&Block);
      }))
    runPass(LowerSwitchPass(), F, AM);
  return true;
}

/// Returns whether there are nests to describe; a trial changes nothing.
bool LoopReader::describeIn(Function &F, const Search &Wanted, bool IsTrial) {
  // Nests that use nothing of each other are outlined together, so that the
  // function is analysed once.
  std::vector<std::pair<std::unique_ptr<NestRegion>, NestReading>> Ready;
  unsigned Analyses = 0;
  auto OutlineReady = [&] {
    if (Ready.empty())
      return;
    CodeExtractorAnalysisCache Cache(F);
    for (auto &[Region, Reading] : Ready)
      outlineNest(*Region, std::move(Reading), Cache,
                  around(F).inheritedAttributes());
    Ready.clear();
    ++Analyses;
    AM.invalidate(F, PreservedAnalyses::none());
    Changed = true;
  };
  MapVector<BasicBlock *, std::pair<DebugLoc, Refusal>> Missed;
  SmallVector<BasicBlock *> Pending;
  auto Enqueue = [&](const auto &Loops) {
    for (const Loop *L : Loops)
      Pending.push_back(L->getHeader());
  };
  Enqueue(AM.getResult<LoopAnalysis>(F));
  bool Found = false;
  while (!Pending.empty()) {
    Loop &L = *AM.getResult<LoopAnalysis>(F).getLoopFor(Pending.pop_back_val());
    if (wasDescribed(L))
      continue;
    Traits Has = traitsOf(L);
    if (!Wanted.MayGain(L, Has)) {
      Enqueue(reverse(L));
      continue;
    }
    std::unique_ptr<NestRegion> Region;
    NestReading Reading;
    auto Read = [&](std::optional<Epilogue> Later) {
      Region = std::make_unique<NestRegion>(L, AM, std::move(Later));
      Reading = {};
      Refusal Why = Region->refusal();
      if (!Why && Region->leaksValues() && Analyses >= MaxAnalyses)
        Why = "its function has too many nests that compute a value";
      if (!Why)
        Why = readNest(*Region, around(F).mayReorderProducts(), Reading);
      return !Why && takesManyPasses(Reading.Does)
                 ? "splitting it would take several passes over memory"
                 : Why;
    };
    Refusal Why = Read(std::nullopt);
    if (std::optional<Epilogue> Later =
            Why && Has.ShowsProduct && Wanted.RemarksIn ? Epilogue::find(L, AM)
                                                        : std::nullopt;
        Later && !Read(Later) && gainOf(Reading.Does) == Gain::Product)
      Why = nullptr;
    Gain Kind = Why ? Gain::None : gainOf(Reading.Does);
    // One remark serves a product's three loops.
    const Loop *Named = &L;
    while (Named->getParentLoop() && heightOf(*Named->getParentLoop()) <= 3)
      Named = Named->getParentLoop();
    if (Why || !Wanted.Gains(Kind, Reading)) {
      Why = Why ? Why : Reading.Partly;
      if (Has.ShowsProduct && heightOf(*Named) <= 3 && Wanted.RemarksIn)
        Missed[Named->getHeader()] = {
            Named->getStartLoc(),
            Why ? Why
            : !productDepth(Reading.Does.Versions[0]) || Kind == Gain::ByLinking
                ? "it sums no products of two arrays"
                : "it is short enough for LLVM to unroll"};
      if (Why)
        Enqueue(reverse(L));
      continue;
    }
    if (Missed.contains(Named->getHeader()))
      Missed[Named->getHeader()].second = nullptr;
    Found = true;
    if (IsTrial)
      return true;
    if (Region->leaksValues() && !Ready.empty()) {
      Pending.push_back(L.getHeader());
      OutlineReady();
      continue;
    }
    if (!Options.PrintTo && !mayRewriteChain())
      continue;
    if (Wanted.RemarksIn && Kind == Gain::Product)
      OptimizationRemarkEmitter(&F, nullptr).emit([&] {
        return OptimizationRemarkAnalysis(MatmulPassName, "LoopProduct",
                                          L.getStartLoc(), &F.front())
               << "loop nest is a matrix product";
      });
    if (auto *Earlier = Misses.find({&F, L.getStartLoc().get()});
        Earlier != Misses.end())
      Earlier->second = nullptr;
    Ready.emplace_back(std::move(Region), std::move(Reading));
    if (Ready.back().first->leaksValues())
      OutlineReady();
  }
  OutlineReady();
  for (const auto &[Location, Why] : make_second_range(Missed))
    if (Why)
      Misses.insert({{Wanted.RemarksIn, Location.get()}, Why});
  return Found;
}

/// Only a function that turns out to have a nest to describe may change.
bool LoopReader::describe(Function &F, Search Wanted) {
  // Eigen's expressions are read whole, and its own loops are tuned.
  if (F.size() < 2 || isDescribed(F) || F.getName().starts_with("chainfold.") ||
      !eigen::nameInEigen(F).empty() || !around(F).mayCallKernels())
    return false;
  if (reveal(F, Wanted, /*IsTrial=*/true)) {
    {
      ScratchClone Copy(F, AM);
      reveal(*Copy, Wanted, /*IsTrial=*/false);
      if (!describeIn(*Copy, Wanted, /*IsTrial=*/true))
        return false;
    }
    Changed |= reveal(F, Wanted, /*IsTrial=*/false);
  }
  bool Found = describeIn(F, Wanted, /*IsTrial=*/false);
  if (Found)
    Known.forget(F);
  return Found;
}

void LoopReader::describeProducts(Function &F) {
  // Small products gain where one makes a matrix that a later one applies to a
  // vector.
  unsigned Nests = 0;
  bool IsCounted = false;
  auto Gains = [&](Gain Kind, const NestReading &Reading) {
    if (Kind != Gain::InChain)
      return Kind >= Gain::Permutation;
    if (!std::exchange(IsCounted, true))
      for (const Loop *L : AM.getResult<LoopAnalysis>(F).getLoopsInPreorder())
        if (Traits Has = traitsOf(*L);
            Has.MultipliesAndAdds && Has.Height == 2 &&
            (!L->getParentLoop() ||
             L->getParentLoop()->getSubLoops().size() > 1))
          ++Nests;
    const Statement &First = Reading.Does.Versions[0].Does.Statements[0];
    return Nests > 0 &&
           (First.Permits.Regroup || around(F).mayReorderProducts()) &&
           any_of(Reading.Symbols, [](const NestSymbol &Symbol) {
             return Symbol.Kind == NestSymbol::Itself &&
                    isa<AllocaInst>(Symbol.Source);
           });
  };
  describe(F, {[](const Loop &, const Traits &Has) {
                 return (Has.MultipliesAndAdds && Has.Height > 1) ||
                        (Has.MovesElements && Has.mayCopy() &&
                         (Has.Height > 1 || Has.Divides));
               },
               Gains, &F});
}

void LoopReader::describeHelper(Function &Helper, unsigned CallDepth) {
  if (!hasAtMost(Helper, MaxHelperSize) || !Helpers.insert(&Helper).second ||
      AM.getResult<LoopAnalysis>(Helper).getTopLevelLoops().size() >
          MaxHelperNests)
    return;
  if (describe(Helper, {[](const Loop &L, const Traits &Has) {
                          return L.isOutermost() && Has.Stores && Has.mayLink();
                        },
                        [](Gain Kind, const NestReading &) {
                          return Kind == Gain::ByLinking;
                        }}) ||
      CallDepth > 0)
    return;
  for (CallBase *Call : findCalls(Helper, [&](CallBase &Call) {
         return around(Helper).maySeeThrough(Call);
       }))
    describeHelper(*Call->getCalledFunction(), CallDepth + 1);
}

/// Whether two loops, block copies or calls of \p Movers use one temporary, and
/// one of them may only read it.
bool LoopReader::stagesElements(Function &F,
                                const SmallPtrSetImpl<Function *> &Movers) {
  // For each temporary, whether each of its users stores to it.
  DenseMap<const Value *, SmallDenseMap<const void *, bool>> Users;
  auto Note = [&](Instruction &I, const void *Site) {
    for (const Value *Owner : ownersOf(I))
      if (mayBeTemporary(Owner) && !isa<PHINode>(Owner))
        Users[Owner][Site] |= isa<StoreInst>(I);
  };
  auto IsPassedOn = [](const auto &Sites) {
    return Sites.size() > 1 && is_contained(make_second_range(Sites), false);
  };
  // All block copies count as one, since LLVM joins those itself.
  for (CallBase *Call : findCalls(F, [](CallBase &) { return true; }))
    if (isLongCopy(*Call))
      Note(*Call, &F);
    else if (Movers.contains(Call->getCalledFunction()) &&
             around(F).maySeeThrough(*Call))
      Note(*Call, Call);
  if (!Movers.contains(&F))
    return any_of(make_second_range(Users), IsPassedOn);
  for (const Loop *L : AM.getResult<LoopAnalysis>(F))
    if (Traits Has = traitsOf(*L); Has.MovesElements && Has.mayLink())
      for (BasicBlock *Block : L->blocks())
        for (Instruction &I : *Block)
          if (isa<LoadInst, StoreInst>(I) &&
              !isa<AllocaInst>(getLoadStorePointerOperand(&I)))
            Note(I, L);
  return any_of(make_second_range(Users), IsPassedOn);
}

/// Describes the nests that share a temporary with a step, or fill its result,
/// and those of the functions in \p Staging that use one.
void LoopReader::describeLinks(Module &M,
                               const SmallPtrSetImpl<Function *> &Staging) {
  // A step is a described call, or that of a helper which has one.
  SmallSetVector<Function *, 8> Steps, Hosts;
  Declarations Declared(M);
  for (Function &F : M)
    if (isDescribed(F) || Declared.Descriptions.contains(&F) ||
        (F.isDeclaration() && findBlasRoutine(F.getName())))
      Steps.insert(&F);
  for (size_t Next = 0, CallDepth = 0; CallDepth < MaxCallDepth; ++CallDepth)
    for (size_t End = Steps.size(); Next < End; ++Next)
      for (CallBase *Call : callsOf(*Steps[Next]))
        if (Function *Caller = Call->getCaller();
            (!CallDepth || around(*Caller).maySeeThrough(*Call)) &&
            Hosts.insert(Caller) && hasAtMost(*Caller, MaxHelperSize))
          Steps.insert(Caller);

  for (Function *F : to_vector(make_pointer_range(M))) {
    if (!Hosts.contains(F) && !Staging.contains(F))
      continue;
    SmallPtrSet<const Value *, 8> Shared;
    SmallVector<CallBase *> Others;

    for (CallBase *Call : findCalls(*F, [](CallBase &) { return true; })) {
      if (Steps.contains(Call->getCalledFunction()))
        set_union(Shared, ownersOf(*Call));
      else if (around(*F).maySeeThrough(*Call))
        Others.push_back(Call);
    }
    SmallSetVector<Function *, 8> Callees;
    for (CallBase *Call : Others)
      if (any_of(ownersOf(*Call), mayBeTemporary))
        Callees.insert(Call->getCalledFunction());
    auto Links = [&](Gain Kind, const NestReading &Reading) {
      auto OwnerOf = [&](const Access &Place) -> const Value * {
        const NestSymbol &Symbol = Reading.Symbols[Place.Buffer - FirstSymbol];
        return Symbol.Kind == NestSymbol::Itself ? ownerOf(Symbol.Source)
                                                 : nullptr;
      };
      auto IsTemporary = [&](const Region &Elements) {
        const Value *Owner = OwnerOf(Elements.Place);
        return Owner && mayBeTemporary(Owner);
      };
      return Kind == Gain::ByLinking &&
             any_of(Reading.Does.Versions[0].Does.Statements,
                    [&](const Statement &S) {
                      std::vector<Region> Reads = readBy(S);
                      return IsTemporary(writtenBy(S)) ||
                             any_of(Reads, IsTemporary) ||
                             (Reads.size() < 2 &&
                              Shared.contains(OwnerOf(S.Output)));
                    });
    };
    // A nest links only with steps in the same loop.
    auto IsBesideStep = [&](const Loop &L, const Traits &Has) {
      const Loop *Outer = L.getParentLoop();
      // Without a product, a fill has nothing to give.
      if (!Has.mayLink() || (!Hosts.contains(F) && !Has.ElementLoads &&
                             !Has.IsHidden && !Has.MovesElements))
        return false;
      if (!Outer)
        return true;
      LoopInfo &LI = AM.getResult<LoopAnalysis>(*L.getHeader()->getParent());
      return any_of(Outer->blocks(), [&](BasicBlock *Block) {
        return LI.getLoopFor(Block) == Outer &&
               any_of(*Block, [&](Instruction &I) {
                 auto *Call = dyn_cast<CallBase>(&I);
                 return Call && Steps.contains(Call->getCalledFunction());
               });
      });
    };
    describe(*F, {IsBesideStep, Links});
    for (Function *Callee : Callees)
      describeHelper(*Callee, 0);
  }
}

bool LoopReader::run(Module &M) {
  SmallPtrSet<Function *, 16> Candidates, Seen, Movers, Staging;
  SmallVector<Function *> Multiplying;
  for (Function &F : M) {
    Signs Has = findSigns(F);
    if (Has.MultipliesAndAdds)
      Multiplying.push_back(&F);
    if (Has.MayHaveNest || (Has.MultipliesAndAdds && storesStaticInteger(F)))
      Candidates.insert(&F);
    if (Has.MayStage)
      Staging.insert(&F);
    if (!Has.MovesElements)
      continue;
    Movers.insert(&F);
    if (hasAtMost(F, MaxHelperSize))
      for (CallBase *Call : callsOf(F))
        if (any_of(ownersOf(*Call), mayBeTemporary))
          Staging.insert(Call->getCaller());
  }
  // The multiplication may be in an operator, or in a dot product.
  for (unsigned CallDepth = 0; CallDepth < MaxCallDepth; ++CallDepth)
    for (Function *F : std::exchange(Multiplying, {}))
      if (hasAtMost(*F, CallDepth ? MaxAccessorSize : MaxDotSize) &&
          Seen.insert(F).second)
        for (CallBase *Call : callsOf(*F)) {
          Candidates.insert(Call->getCaller());
          Multiplying.push_back(Call->getCaller());
        }
  Staging.remove_if([&](Function *F) { return !stagesElements(*F, Movers); });
  for (Function *F : to_vector(make_pointer_range(M)))
    if (Candidates.contains(F))
      describeProducts(*F);
  describeLinks(M, Staging);
  Remarks Said(MatmulPassName);
  for (const auto &[Place, Why] : Misses)
    if (Why)
      Said.emit(Remarks::Missed, "NotAProduct", DebugLoc(Place.second),
                *Place.first, Twine("loop nest is left as written: ") + Why,
                AM);
  return Changed;
}

bool chainfold::describeLoops(Module &M, FunctionAnalysisManager &AM,
                              const MatmulOptions &Options) {
  return !isDisabled(Feature::Matmul) && LoopReader(AM, Options).run(M);
}
