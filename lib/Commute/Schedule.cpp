//===- Schedule.cpp - A canonical order of instructions -------------------===//
//
// A block is cut at barriers: instructions other than pure ones and plain loads
// and stores. Barriers keep their order. Between two of them the stores are
// sorted, and everything else comes just before the first thing that needs it.
// So nothing rises above a barrier, and only pure instructions sink below one.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/Rewrites.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::commute;

/// After this many stores the next one is a barrier, which bounds the alias
/// queries for each access.
static constexpr size_t MaxStoresBetweenBarriers = 32;

namespace {

class BlockScheduler {
public:
  BlockScheduler(const ValueOrder &Order, BatchAAResults &Aliases)
      : Order(Order), Aliases(Aliases) {}

  /// Returns the instructions from \p First up to \p Last in their new order.
  SmallVector<Instruction *> run(Instruction &First, Instruction &Last);

private:
  void addAccess(Instruction &Access);
  void emit(Value *V);
  void emitSorted(SmallVectorImpl<Instruction *> &Instructions);
  void emitOperands(Instruction &I);

  const ValueOrder &Order;
  BatchAAResults &Aliases;
  DenseSet<const Value *> Pending;
  /// The accesses since the last barrier, and those that each must follow.
  SmallVector<Instruction *> Loads, Stores;
  DenseMap<const Instruction *, SmallVector<Instruction *, 2>> Follows;
  SmallVector<Instruction *> Emitted;
};

} // namespace

void BlockScheduler::addAccess(Instruction &Access) {
  SmallVector<Instruction *, 2> Earlier;
  auto FollowAliases = [&](ArrayRef<Instruction *> Others) {
    for (Instruction *Other : Others)
      if (Aliases.alias(MemoryLocation::get(Other),
                        MemoryLocation::get(&Access)) != AliasResult::NoAlias)
        Earlier.push_back(Other);
  };
  FollowAliases(Stores);
  if (isa<StoreInst>(Access))
    FollowAliases(Loads);
  // Position is all that orders twins, so it must not change.
  if (const Instruction *Twin = Order.getTwin(Access); Pending.contains(Twin))
    Earlier.push_back(const_cast<Instruction *>(Twin));
  sort(Earlier, Order.less());
  Follows[&Access] = std::move(Earlier);
  (isa<StoreInst>(Access) ? Stores : Loads).push_back(&Access);
}

/// Emits \p V, if it is pending, after all that it needs.
void BlockScheduler::emit(Value *V) {
  SmallVector<std::pair<Instruction *, unsigned>, 16> Path;
  auto Enter = [&](Value *Needed) {
    if (Pending.erase(Needed))
      Path.emplace_back(cast<Instruction>(Needed), 0);
  };
  for (Enter(V); !Path.empty();) {
    Instruction *I = Path.back().first;
    unsigned Next = Path.back().second++;
    if (Next < I->getNumOperands()) {
      Enter(I->getOperand(Next));
      continue;
    }
    Next -= I->getNumOperands();
    if (auto It = Follows.find(I);
        It != Follows.end() && Next < It->second.size())
      Enter(It->second[Next]);
    else
      Emitted.push_back(Path.pop_back_val().first);
  }
}

void BlockScheduler::emitSorted(SmallVectorImpl<Instruction *> &Instructions) {
  erase_if(Instructions, [&](Instruction *I) { return !Pending.contains(I); });
  sort(Instructions, Order.less());
  for (Instruction *I : Instructions)
    emit(I);
  Instructions.clear();
}

void BlockScheduler::emitOperands(Instruction &I) {
  for (Value *Operand : I.operands())
    emit(Operand);
}

SmallVector<Instruction *> BlockScheduler::run(Instruction &First,
                                               Instruction &Last) {
  auto Range = make_range(First.getIterator(), Last.getIterator());
  for (Instruction &I : Range) {
    auto *Load = dyn_cast<LoadInst>(&I);
    auto *Store = dyn_cast<StoreInst>(&I);
    if ((Load && Load->isSimple()) ||
        (Store && Store->isSimple() &&
         Stores.size() < MaxStoresBetweenBarriers)) {
      addAccess(I);
    } else if (!isPure(I)) {
      emitSorted(Stores);
      emitOperands(I);
      emitSorted(Loads);
      Emitted.push_back(&I);
      continue;
    }
    Pending.insert(&I);
  }
  emitSorted(Stores);

  // What is left is for other blocks, or for the last instruction.
  SmallVector<Instruction *> Results;
  for (Instruction &I : Range)
    if (none_of(I.users(),
                [&](User *U) { return U == &Last || Pending.contains(U); }))
      Results.push_back(&I);
  emitSorted(Results);
  emitOperands(Last);
  return std::move(Emitted);
}

/// The first instruction of the fixed sequence that ends \p Block.
static Instruction &getEnding(BasicBlock &Block) {
  if (CallInst *Call = Block.getTerminatingMustTailCall())
    return *Call;
  if (CallInst *Call = Block.getTerminatingDeoptimizeCall())
    return *Call;
  return Block.back();
}

void commute::scheduleBlocks(CommuteContext &Context) {
  ValueOrder Order(Context.F);
  BatchAAResults Aliases(Context.AM.getResult<AAManager>(Context.F));
  for (BasicBlock *Block : Context.Blocks) {
    BasicBlock::iterator Next = Block->getFirstNonPHIIt();
    // Instructions only move up, so each debug record still follows its value.
    for (Instruction *I :
         BlockScheduler(Order, Aliases).run(*Next, getEnding(*Block))) {
      if (I == &*Next)
        ++Next;
      else if (Context.beginRewrite())
        I->moveBefore(*Block, Next);
      else
        break;
    }
  }
}
