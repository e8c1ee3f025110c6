//===- Timing.cpp - When values are ready ---------------------------------===//

#include "chainfold/Commute/Timing.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// What a wide processor can issue.
static constexpr size_t InstructionsPerCycle = 6;

unsigned commute::getLatency(const Instruction &I) {
  if (isa<PHINode, TruncInst, BitCastInst, FreezeInst, GetElementPtrInst>(I))
    return 0;
  if (I.isIntDivRem() || I.getOpcode() == Instruction::FDiv ||
      (isa<CallBase>(I) && !isa<IntrinsicInst>(I)))
    return 16;
  if (isa<LoadInst>(I) || I.getType()->isFPOrFPVectorTy())
    return 4;
  return I.getOpcode() == Instruction::Mul ? 3 : 1;
}

/// Tarjan's algorithm over the operands that lie directly in the same loop.
void Timing::findRecurrences(const Instruction &Start) {
  const Loop *Within = Loops.getLoopFor(Start.getParent());
  if (!Within || Components.contains(&Start))
    return;

  struct Visit {
    const Instruction *I;
    unsigned Depth, Lowest, NextOperand = 0;
  };
  SmallVector<Visit, 16> Path;
  SmallVector<const Instruction *, 16> Open;
  SmallDenseMap<const Instruction *, unsigned, 16> Depths;
  auto Enter = [&](const Instruction *I) {
    unsigned Depth = Depths[I] = Open.size();
    Path.push_back({I, Depth, Depth});
    Open.push_back(I);
  };

  for (Enter(&Start); !Path.empty();) {
    Visit &Top = Path.back();
    if (Top.NextOperand < Top.I->getNumOperands()) {
      auto *Next = dyn_cast<Instruction>(Top.I->getOperand(Top.NextOperand++));
      if (!Next || Components.contains(Next) ||
          Loops.getLoopFor(Next->getParent()) != Within)
        continue;
      if (auto Seen = Depths.find(Next); Seen != Depths.end())
        Top.Lowest = std::min(Top.Lowest, Seen->second);
      else
        Enter(Next);
      continue;
    }
    Visit Done = Path.pop_back_val();
    if (Done.Lowest < Done.Depth) {
      Path.back().Lowest = std::min(Path.back().Lowest, Done.Lowest);
      continue;
    }
    Cycles.push_back(0);
    while (Open.size() > Done.Depth) {
      Cycles.back() += getLatency(*Open.back());
      Components[Open.pop_back_val()] = Cycles.size();
    }
  }
}

bool Timing::isCarried(const Value *V, const Instruction &User) {
  findRecurrences(User);
  unsigned Component = Components.lookup(&User);
  return Component && Component == Components.lookup(V);
}

bool Timing::mayLimitLoop(const Instruction &I) {
  findRecurrences(I);
  size_t &Size = BlockSizes[I.getParent()];
  if (!Size)
    Size = I.getParent()->size();
  return Cycles[Components.lookup(&I) - 1] * InstructionsPerCycle >= Size;
}

void Timing::inheritRecurrence(const Instruction &Node,
                               const Instruction &Old) {
  unsigned Component = Components.lookup(&Old);
  if (Component && any_of(Node.operands(), [&](const Value *Operand) {
        return Components.lookup(Operand) == Component;
      }))
    Components[&Node] = Component;
}

unsigned Timing::getReady(const Value *V, const Instruction &User) {
  SmallVector<const Instruction *, 16> Stack;
  auto Need = [&](const Value *Input) {
    const auto *I = dyn_cast<Instruction>(Input);
    if (I && I->getParent() == User.getParent() && !isa<PHINode>(I) &&
        !ReadyAt.contains(I))
      Stack.push_back(I);
  };
  auto Get = [&](const Value *Input) {
    const auto *I = dyn_cast<Instruction>(Input);
    return I && I->getParent() == User.getParent() ? ReadyAt.lookup(I) : 0;
  };

  for (Need(V); !Stack.empty();) {
    const Instruction *I = Stack.back();
    size_t Size = Stack.size();
    for_each(I->operands(), Need);
    if (Stack.size() != Size)
      continue;
    std::pair<bool, unsigned> Latest;
    for (const Value *Operand : I->operands())
      Latest = std::max(Latest, {isCarried(Operand, *I), Get(Operand)});
    ReadyAt[Stack.pop_back_val()] = Latest.second + getLatency(*I);
  }
  return Get(V);
}
