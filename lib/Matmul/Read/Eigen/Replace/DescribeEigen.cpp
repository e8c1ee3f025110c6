//===- DescribeEigen.cpp - Find Eigen's assignments -----------------------===//
//
// The user's code calls an operator, a constructor or a reduction, which
// forwards to a function that readAssignment knows. What lies between is
// inlined, so each description belongs to one line of the user's, under that
// function's permission. Eigen's shared functions never change.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Prepare/Flatten.h"
#include "chainfold/Matmul/Read/Eigen/Check/Check.h"
#include "chainfold/Matmul/Read/Eigen/Costs.h"
#include "chainfold/Matmul/Read/Eigen/Reductions.h"
#include "chainfold/Matmul/Read/Eigen/Replace/Outline.h"
#include "chainfold/Matmul/Read/Eigen/Trace.h"
#include "chainfold/Matmul/Read/Readers.h"
#include "chainfold/Support/Remarks.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/EHPersonalities.h"
#include <map>

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// Of what is inlined for one of the user's calls. A size is in instructions.
static constexpr unsigned MaxForwarderSize = 400, MaxForwarders = 64,
                          MaxDepth = 32;

/// Whether \p F may be on the way to an assignment of a product.
static bool mayForward(const Function &F) {
  StringRef Name = nameInEigen(F);
  return !Name.empty() && !F.isDeclaration() &&
         (Name.contains("7ProductI") ||
          Name.contains("20generic_product_impl") ||
          (Name.starts_with("10MatrixBaseI") &&
           (Name.contains("EmLI") || Name.contains("applyOnThe"))) ||
          Name.contains("applyThisOnThe") ||
          Name.contains("25generic_product_impl_base"));
}

static SmallVector<CallBase *> findForwarding(Function &F) {
  return findCalls(F, [](CallBase &Call) {
    return Call.getCalledFunction() && mayForward(*Call.getCalledFunction());
  });
}

namespace {
/// What a call of a function of Eigen's leads to.
struct Prospect {
  /// Set if the function itself can be described, should it pass its check.
  std::optional<Assigner> Own;
  /// Once it has been checked: empty, or why it failed.
  std::optional<std::string> Deviation;
  /// Whether that holds for a function that it leads to.
  bool Forwards = false;
  /// The first reason to leave something to Eigen.
  std::string Obstacle;
  /// The first assignment that only lacks permission.
  Function *Unpermitted = nullptr;

  bool isWorthFollowing() const { return Own || Forwards; }
};

/// Answers for the callers that have, or lack, their own permission to reorder.
class Prospector {
public:
  Prospector(Members &Library, Survey &Below, Sandbox &Machine, bool MayReorder)
      : Library(Library), Below(Below), Machine(Machine),
        MayReorder(MayReorder) {}

  const Prospect &of(Function &F, unsigned Depth = 0);
  /// Null unless \p F can be described and has passed its check.
  const Assigner *assignerOf(Function &F);
  std::vector<Site> trace(ArrayRef<CallBase *> Entries);

private:
  /// Returns whether to look at the callees too.
  bool judge(Function &F, Prospect &Result);

  Members &Library;
  Survey &Below;
  Sandbox &Machine;
  bool MayReorder;
  std::map<const Function *, Prospect> Known;
};

/// Describes the assignments of one function of the user's.
class Describer {
public:
  Describer(Function &F, Prospector &Prospects, const Environment &Around,
            Routines &Shared, Appraiser Appraise, Remarks &Said,
            FunctionAnalysisManager &AM)
      : F(F), Prospects(Prospects), Around(Around), Shared(Shared),
        Appraise(Appraise), Said(Said), AM(AM) {}

  bool run();

private:
  void descend(CallBase &Entry, const Site *Traced, SmallVectorImpl<Site> &Out);
  void describe(ArrayRef<Site> Group);
  bool isIntact(ArrayRef<Site> Group);

  Function &F;
  Prospector &Prospects;
  const Environment &Around;
  Routines &Shared;
  Appraiser Appraise;
  Remarks &Said;
  FunctionAnalysisManager &AM;
};
} // namespace

/// Why the code must stay although it is understood, or nothing.
static std::string findObstacle(const Assignment &Does, const Findings &Below) {
  if (Below.Foreign)
    return "it runs code that is not Eigen's own, in '" +
           shortNameOf(*Below.Foreign) + "'";
  if (Below.ForbidsHeap && Does.Source.contains([](const Node &Part) {
        return !Part.isBounded();
      }) &&
      (Does.AllowsAliasing || Does.Source.Kind != Form::Product ||
       !Does.Source.Operands[0].isView() || !Does.Source.Operands[1].isView()))
    return "Eigen is set to check its allocations";
  // Eigen itself resizes first only for a product. Elsewhere the fallback might
  // evaluate the operand from a target that has been resized.
  if (Does.Resize && Does.Source.contains(Form::Evaluated) &&
      (Does.AllowsAliasing || Does.Source.Kind != Form::Product ||
       Does.Source.IsLazy))
    return "resizing its target might change an operand";
  return "";
}

/// Whether the statements multiply by zeros where Eigen does not: outside a
/// triangle, or in the imaginary part of a real number.
static bool skipsZeros(const Node &Part) {
  return Part.Kind == Form::Triangular ||
         (Part.Kind == Form::Times &&
          Part.Operands[0].Element != Part.Operands[1].Element);
}

bool Prospector::judge(Function &F, Prospect &Result) {
  Reading Read = readAssignment(F, Library, Below);
  Result.Obstacle = Read.Obstacle;
  if (!Read.Does)
    return true;
  Assignment &Does = *Read.Does;
  if (isTiny(Does))
    return Does.Source.contains(Form::Evaluated);
  Findings Found = Below.of(F);
  Result.Obstacle = findObstacle(Does, Found);
  if (!Result.Obstacle.empty())
    return true;
  Permission Permits = MayReorder || !Does.Target.Element.IsFloat
                           ? Permission::algebra()
                           : Found.permission();
  if (!Permits.Regroup ||
      (!Permits.AssumeFinite && Does.Source.contains(skipsZeros))) {
    Result.Unpermitted = &F;
    return false;
  }
  Assigner Known{std::move(Does), Permits, Found};
  Site Alone{nullptr, &F, &Known};
  // The fallback would evaluate the operand a second time.
  if (Known.Does.Source.contains(Form::Evaluated) &&
      (isDisabled(Feature::Heap) || isDisabled(Feature::Kernels) ||
       !pays(Alone) || limitsOf(Alone).hasAny()))
    Result.Obstacle = "it has an operand that Eigen must evaluate";
  else
    Result.Own = std::move(Known);
  return true;
}

const Prospect &Prospector::of(Function &F, unsigned Depth) {
  auto [Entry, IsNew] = Known.try_emplace(&F);
  Prospect &Result = Entry->second;
  if (!IsNew || !mayForward(F) || F.isInterposable() || !judge(F, Result) ||
      Depth == MaxDepth || F.getInstructionCount() > MaxForwarderSize)
    return Result;
  for (CallBase *Call : findForwarding(F)) {
    const Prospect &Inner = of(*Call->getCalledFunction(), Depth + 1);
    Result.Forwards |= Inner.isWorthFollowing();
    if (Result.Own)
      continue;
    if (Result.Obstacle.empty())
      Result.Obstacle = Inner.Obstacle;
    if (!Result.Unpermitted)
      Result.Unpermitted = Inner.Unpermitted;
  }
  return Result;
}

const Assigner *Prospector::assignerOf(Function &F) {
  of(F);
  Prospect &Found = Known[&F];
  if (!Found.Own)
    return nullptr;
  if (!Found.Deviation)
    Found.Deviation = findDeviation(F, Found.Own->Does, Machine);
  return Found.Deviation->empty() ? &*Found.Own : nullptr;
}

std::vector<Site> Prospector::trace(ArrayRef<CallBase *> Entries) {
  return traceSites(Entries,
                    [&](Function &Callee) { return assignerOf(Callee); });
}

static void sayWhy(StringRef Obstacle, bool HasParts, CallBase &Call,
                   Remarks &Said, FunctionAnalysisManager &AM) {
  if (HasParts)
    Said.emit(Remarks::Detail, "EigenInParts", Call,
              "Eigen's expression is read in parts: " + Obstacle, AM);
  else
    Said.emit(Remarks::Missed, "EigenKept", Call,
              "Eigen's expression stays as written: " + Obstacle, AM);
}

/// Says why expressions of \p F stay. \p Free answers as if it had permission.
static void explain(Function &F, Prospector &Prospects, Prospector &Free,
                    const Environment &Around, Appraiser Appraise,
                    Remarks &Said, FunctionAnalysisManager &AM) {
  SmallSetVector<CallBase *, 8> Unpermitted;
  for (CallBase *Call : findForwarding(F)) {
    const Prospect &Found = Prospects.of(*Call->getCalledFunction());
    if (Found.Unpermitted)
      Unpermitted.insert(Call);
    else if (!Found.Obstacle.empty())
      sayWhy(Found.Obstacle, Found.isWorthFollowing(), *Call, Said, AM);
  }
  if (Unpermitted.empty())
    return;
  auto Offer = [&](ArrayRef<Site> Group) {
    if (!pays(Group))
      return;
    std::string Gain = appraiseGroup(Group, Around, Appraise);
    Said.emit(Remarks::Missed, "EigenNotPermitted", *Group.back().Call,
              "could compute " +
                  (Gain.empty() ? "Eigen's product with a kernel" : Gain) +
                  "; permit it with -chainfold-reorder or CHAINFOLD_REORDER",
              AM);
  };
  SmallVector<Site, 2> Group;
  for (const Site &At : Free.trace(Unpermitted.getArrayRef())) {
    Unpermitted.remove(At.Call);
    Group.push_back(At);
    if (!At.IsDeferred)
      Offer(std::exchange(Group, {}));
  }
  for (CallBase *Call : Unpermitted) {
    Function *Callee = Prospects.of(*Call->getCalledFunction()).Unpermitted;
    if (const Assigner *Known = Free.assignerOf(*Callee))
      Offer(Site{Call, Callee, Known});
  }
}

/// Inlines from \p Entry down to the calls that can be described.
void Describer::descend(CallBase &Entry, const Site *Traced,
                        SmallVectorImpl<Site> &Out) {
  DebugLoc Line = Entry.getDebugLoc();
  // Where an operand overlaps the target a kernel would never run. Eigen's own
  // temporary is then the better target.
  bool AvoidsTarget =
      Traced && Traced->MayOverlap && Traced->does().AllowsAliasing;
  SmallVector<std::pair<CallBase *, bool>> Pending = {{&Entry, false}};
  for (unsigned Inlined = 0; !Pending.empty();) {
    auto [Call, IsAvoided] = Pending.pop_back_val();
    Function *Callee = Call->getCalledFunction();
    if (!Callee || !Around.maySeeThrough(*Call))
      continue;
    const Prospect &Found = Prospects.of(*Callee);
    const Assigner *Own = Prospects.assignerOf(*Callee);
    if (!Own && Found.Deviation) {
      Call->setDebugLoc(Line);
      sayWhy(*Found.Deviation, Found.Forwards, *Call, Said, AM);
    }
    bool IsTraced = Traced && Traced->Callee == Callee;
    bool Avoids = Own && (IsAvoided || (IsTraced && AvoidsTarget));
    SmallVector<CallBase *> BroughtIn;
    if (Found.Forwards && (!Own || Avoids) && Inlined++ < MaxForwarders &&
        Around.mayInline(*Call) && inlineCall(*Call, AM, &BroughtIn)) {
      for (CallBase *Inner : reverse(BroughtIn))
        Pending.emplace_back(Inner, Avoids && IsTraced);
    } else if (Own) {
      Call->setDebugLoc(Line);
      Out.push_back(IsTraced ? *Traced : Site{nullptr, Callee, Own});
      Out.back().Call = Call;
    }
  }
}

/// Whether inlining has left each site before the next.
bool Describer::isIntact(ArrayRef<Site> Group) {
  DominatorTree DT(F);
  return all_of(Group.drop_back(), [&](const Site &At) {
    return DT.dominates(At.Call->getParent(), Group.back().Call->getParent());
  });
}

void Describer::describe(ArrayRef<Site> Group) {
  std::optional<Method> How = chooseMethod(Group, Around, Shared);
  if (!How || !pays(Group, How->IsShared))
    return;
  // A shared function has no line of its own.
  if (How->IsShared && Said.areWanted(F)) {
    std::string Gain = appraiseGroup(Group, Around, Appraise);
    Said.emit(Remarks::Gain, Gain.empty() ? "Kernel" : "StepsReordered",
              *Group.back().Call,
              Gain.empty() ? "wrote a kernel for Eigen's product"
                           : "computed " + Gain,
              AM);
  }
  for (CallBase *Evaluation : rewriteGroup(Group, *How, Around, Shared, AM)) {
    SmallVector<Site, 1> Inner;
    descend(*Evaluation, nullptr, Inner);
    for (const Site &At : Inner)
      describe(At);
  }
}

bool Describer::run() {
  SmallVector<CallBase *> Entries = findForwarding(F);
  erase_if(Entries, [&](CallBase *Call) {
    return !Around.maySeeThrough(*Call) ||
           !Prospects.of(*Call->getCalledFunction()).isWorthFollowing();
  });
  if (Entries.empty())
    return false;
  std::vector<Site> Traced = Prospects.trace(Entries);
  SmallPtrSet<CallBase *, 16> IsTraced;
  for (const Site &At : Traced)
    IsTraced.insert(At.Call);
  erase_if(Entries, [&](CallBase *Entry) { return IsTraced.contains(Entry); });

  auto DescribeApart = [&](MutableArrayRef<Site> Sites) {
    for (Site &At : Sites) {
      At.IsDeferred = At.IsPrivate = false;
      describe(At);
    }
  };
  SmallVector<Site, 2> Group;
  bool IsWhole = true;
  for (const Site &At : Traced) {
    size_t Before = Group.size();
    descend(*At.Call, &At, Group);
    IsWhole &= Group.size() == Before + 1 && Group.back().Callee == At.Callee;
    if (At.IsDeferred)
      continue;
    if (IsWhole && Group.size() > 1 && isIntact(Group))
      describe(Group);
    else
      DescribeApart(Group);
    Group.clear();
    IsWhole = true;
  }
  for (CallBase *Entry : Entries)
    descend(*Entry, nullptr, Group);
  DescribeApart(Group);
  return true;
}

bool chainfold::describeEigen(Module &M, FunctionAnalysisManager &AM,
                              const MatmulOptions &Options,
                              Appraiser Appraise) {
  if (isDisabled(Feature::Matmul))
    return false;
  SmallPtrSet<Function *, 8> IsCaller;
  for (Function &Callee : M)
    if (mayForward(Callee))
      for (User *U : Callee.users())
        if (auto *Call = dyn_cast<CallBase>(U))
          IsCaller.insert(Call->getFunction());
  if (IsCaller.empty())
    return false;
  SmallVector<Function *> Callers;
  for (Function &F : M)
    if (IsCaller.contains(&F) && nameInEigen(F).empty() && !isHelper(F))
      Callers.push_back(&F);

  Members Library(M);
  Survey Below;
  Sandbox Machine(M.getDataLayout());
  Prospector Strict(Library, Below, Machine, false),
      Free(Library, Below, Machine, true);
  Routines Shared(M);
  Remarks Said(MatmulPassName);
  bool Changed = false;
  for (Function *F : Callers) {
    Environment Around(*F, AM, Options.Slot);
    if (!Around.mayCallKernels() ||
        (F->hasPersonalityFn() &&
         isScopedEHPersonality(classifyEHPersonality(F->getPersonalityFn()))))
      continue;
    Changed |= storeTraces(*F, Library, AM);
    Prospector &Prospects = Around.mayReorderProducts() ? Free : Strict;
    if (Said.areWanted(*F))
      explain(*F, Prospects, Free, Around, Appraise, Said, AM);
    if (!Describer(*F, Prospects, Around, Shared, Appraise, Said, AM).run())
      continue;
    AM.invalidate(*F, PreservedAnalyses::none());
    Changed = true;
  }
  return Changed;
}
