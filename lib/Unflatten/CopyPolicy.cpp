//===- CopyPolicy.cpp - Which loops are worth more code -------------------===//

#include "chainfold/Unflatten/CopyPolicy.h"
#include "chainfold/Unflatten/LoopPlan.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/SizeOpts.h"

using namespace llvm;
using namespace chainfold;

/// A function may grow by a constant and a multiple of its size, up to a limit.
constexpr unsigned BaseBudget = 700, BudgetPerInstruction = 8;
constexpr unsigned MaxBudget = 12000;
/// A loop is cold if it makes one iteration in this many calls.
constexpr unsigned ColdRatio = 32;
/// The time of a call, in divisions.
constexpr unsigned MathCallTime = 2, OtherCallTime = 8;

CopyPolicy::CopyPolicy(Function &F, FunctionAnalysisManager &AM,
                       PipelineSlot Slot)
    : Surroundings(F, AM, Slot), F(F), AM(AM),
      Left(std::min(BaseBudget + BudgetPerInstruction * F.getInstructionCount(),
                    MaxBudget)) {}

bool CopyPolicy::spend(unsigned Size) {
  if (Size > Left)
    return false;
  Left -= Size;
  return true;
}

bool CopyPolicy::isCold(const Loop &L) {
  BlockFrequencyInfo &Frequencies = AM.getResult<BlockFrequencyAnalysis>(F);
  ProfileSummaryInfo *Profile =
      AM.getResult<ModuleAnalysisManagerFunctionProxy>(F)
          .getCachedResult<ProfileSummaryAnalysis>(*F.getParent());
  return F.hasFnAttribute(Attribute::Cold) ||
         shouldOptimizeForSize(L.getHeader(), Profile, &Frequencies) ||
         Frequencies.getBlockFreq(L.getHeader()).getFrequency() <
             Frequencies.getEntryFreq().getFrequency() / ColdRatio;
}

uint32_t CopyPolicy::findProfiledTrips(const Loop &L) {
  if (!F.hasProfileData())
    return 0;
  BlockFrequencyInfo &Frequencies = AM.getResult<BlockFrequencyAnalysis>(F);
  uint64_t Trips = Frequencies.getBlockFreq(L.getHeader()).getFrequency();
  uint64_t Starts =
      Frequencies.getBlockFreq(L.getLoopPreheader()).getFrequency();
  return std::min<uint64_t>(Trips / std::max<uint64_t>(Starts, 1), INT32_MAX);
}

static unsigned estimateCallTime(const Instruction &I,
                                 const TargetLibraryInfo &TLI) {
  const auto *Call = dyn_cast<CallBase>(&I);
  if (!Call || Call->isInlineAsm())
    return 0;
  if (const auto *Transfer = dyn_cast<MemIntrinsic>(Call))
    return isa<Constant>(Transfer->getLength()) ? 0 : MathCallTime;
  const Function *Callee = Call->getCalledFunction();
  if (Callee && TLI.isFunctionVectorizable(Callee->getName()))
    return 0;
  if (isa<IntrinsicInst>(Call))
    return is_contained({Intrinsic::exp, Intrinsic::exp2, Intrinsic::log,
                         Intrinsic::log2, Intrinsic::log10, Intrinsic::pow,
                         Intrinsic::sin, Intrinsic::cos},
                        Call->getIntrinsicID())
               ? MathCallTime
               : 0;
  LibFunc Known;
  return Call->getType()->isFloatingPointTy() && TLI.getLibFunc(*Call, Known)
             ? MathCallTime
             : OtherCallTime;
}

/// Whether the calls of \p L take longer than its divisions.
bool CopyPolicy::waitsForCalls(const Loop &L) {
  BlockFrequencyInfo &Frequencies = AM.getResult<BlockFrequencyAnalysis>(F);
  const TargetLibraryInfo &TLI = AM.getResult<TargetLibraryAnalysis>(F);
  double Calls = 0, Divisions = 0;
  for (const BasicBlock *Block : L.blocks()) {
    auto Frequency = double(Frequencies.getBlockFreq(Block).getFrequency());
    for (const Instruction &I : *Block) {
      Calls += Frequency * estimateCallTime(I, TLI);
      Divisions += isRealDivision(I) ? Frequency : 0;
    }
  }
  // Where all extents are constant, the gain is that of about one division.
  auto Trips = double(Frequencies.getBlockFreq(L.getHeader()).getFrequency());
  return Calls > std::max(Divisions, Trips);
}

StringRef CopyPolicy::findGrowthObstacle(const Loop &L) {
  if (Surroundings.savesSize())
    return "the function is optimised for size";
  if (hasDisableAllTransformsHint(&L))
    return "its metadata disables transformations";
  if (isCold(L))
    return "it is cold";
  return waitsForCalls(L) ? "its time goes to a call" : "";
}

static bool cannotBeCopied(const Instruction &I) {
  const auto *Call = dyn_cast<CallBase>(&I);
  return I.getType()->isTokenTy() || isa<IndirectBrInst, CallBrInst>(I) ||
         (Call && (Call->isConvergent() || Call->cannotDuplicate()));
}

StringRef CopyPolicy::findCopyObstacle(const Loop &L) {
  if (!L.getLoopLatch())
    return "it has several back edges";
  if (countInstructions(L) > MaxLoopSize)
    return "it has too many instructions";
  if (anyInstruction(L, cannotBeCopied))
    return "it holds an instruction that cannot be copied";
  // The tests before a copy multiply and divide in 64 bits.
  if (!Surroundings.mayComputeIn(Type::getInt64Ty(F.getContext())))
    return "its tests would need a library that the target may lack";
  return Left ? findGrowthObstacle(L) : StringRef(BudgetSpent);
}
