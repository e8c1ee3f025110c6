//===- TreeWriter.cpp - Replace trees by kernels --------------------------===//

#include "chainfold/Matmul/Values/TreeWriter.h"

#include "chainfold/Matmul/Kernels/Loops.h"
#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// A cache line, and the widest vector.
static constexpr uint64_t SlotAlignment = 64;
/// Beyond these, a function's phis go on passing whole matrices.
static constexpr unsigned MaxMerges = 64;
static constexpr unsigned MaxHolders = 4;

namespace {

/// The memory that stands for a matrix value.
struct Slot {
  Value *Memory = nullptr;
  /// Whether a kernel computes the value here.
  bool IsResult = false;
  /// The last instruction to need the slot, if all are in one block.
  Instruction *LastReader = nullptr;
  bool SpansBlocks = false;
  /// For a frozen load, the load from the slot that replaces it.
  LoadInst *Reload = nullptr;
  /// Whether a merge takes the slot's address.
  bool IsMerged = false;
  /// The merges that may still stand for an earlier value when the slot is
  /// filled again. It has a spare buffer for each.
  SmallVector<PHINode *, 1> Holders;

  void addReader(Instruction *Reader) {
    SpansBlocks |= LastReader && LastReader->getParent() != Reader->getParent();
    if (!LastReader || (!SpansBlocks && LastReader->comesBefore(Reader)))
      LastReader = Reader;
  }
};

class TreeWriter {
public:
  TreeWriter(Function &F, const TargetTransformInfo &TTI)
      : F(F), TTI(TTI), Builder(F.getContext()) {}

  void write(ArrayRef<std::unique_ptr<MatrixTree>> Trees);

private:
  void findMerges(ArrayRef<std::unique_ptr<MatrixTree>> Trees);
  void createSlots();
  Value *chooseBuffer(AllocaInst &Memory, Type *Matrix, const Slot &Home);
  AllocaInst *allocate(Type *Matrix, unsigned Buffers = 1);
  Align alignmentOf(Type *Matrix) const {
    return Align(std::min(SlotAlignment, bit_floor(bytesOf(Matrix))));
  }
  uint64_t bytesOf(Type *Matrix) const {
    return F.getDataLayout().getTypeStoreSize(Matrix);
  }
  void copy(Value *To, Align ToAlignment, Value *From, Align FromAlignment,
            Type *Matrix) {
    Builder.CreateMemCpy(To, ToAlignment, From, FromAlignment, bytesOf(Matrix));
  }
  void createSlot(Value *Matrix, Slot &Home);
  void copyFrozen(Value *Matrix, const Slot &Home);
  void writeKernel(MatrixTree &Tree);
  Value *testOverlap(const MatrixTree &Tree, ArrayRef<unsigned> Inputs);
  Value *replaceUses(Instruction &Matrix, BasicBlock::iterator LoadAt);

  Function &F;
  const TargetTransformInfo &TTI;
  IRBuilder<> Builder;
  MapVector<Value *, Slot> Slots;
  /// The phis that results reach. Each becomes a phi of slots' addresses.
  SmallSetVector<PHINode *, 4> Merges;
  SmallVector<Instruction *> ReplacedStores;
};

} // namespace

static StoreInst *asPlainStore(User *U) {
  auto *Store = dyn_cast<StoreInst>(U);
  return Store && Store->isSimple() ? Store : nullptr;
}

/// As for an invoke. Such a value is stored through a copy beside its user.
static bool lacksPlaceAfter(Value *Matrix) {
  auto *Definition = dyn_cast<Instruction>(Matrix);
  return Definition && (Definition->isTerminator() ||
                        !Definition->getInsertionPointAfterDef());
}

static LoadInst *getFrozenLoad(Value *Matrix) {
  auto *Freeze = dyn_cast<FreezeInst>(Matrix);
  auto *Load = Freeze ? dyn_cast<LoadInst>(Freeze->getOperand(0)) : nullptr;
  return Load && Load->isSimple() ? Load : nullptr;
}

/// The instruction at which the slot for \p Matrix is filled, if any.
static Instruction *getDefinition(Value *Matrix) {
  LoadInst *Frozen = getFrozenLoad(Matrix);
  return Frozen ? Frozen : dyn_cast<Instruction>(Matrix);
}

void TreeWriter::findMerges(ArrayRef<std::unique_ptr<MatrixTree>> Trees) {
  auto AddUsers = [&](Value *Matrix) {
    for (User *U : Matrix->users())
      if (auto *Phi = dyn_cast<PHINode>(U);
          Phi && !lacksPlaceAfter(Phi) &&
          none_of(Phi->incoming_values(), lacksPlaceAfter))
        Merges.insert(Phi);
  };
  for (const auto &Tree : Trees)
    AddUsers(Tree->Root);
  for (size_t Index = 0; Index < Merges.size(); ++Index)
    AddUsers(Merges[Index]);
  const DataLayout &Target = F.getDataLayout();
  if (Merges.size() > MaxMerges ||
      Target.getAllocaAddrSpace() != Target.getDefaultGlobalsAddressSpace())
    Merges.clear();
  if (Merges.empty())
    return;

  // The order of uses must not show in the output.
  SmallSetVector<PHINode *, 4> Found = std::exchange(Merges, {});
  for (BasicBlock &Block : F)
    for (PHINode &Phi : Block.phis())
      if (Found.contains(&Phi))
        Merges.insert(&Phi);

  // A merge can be live only where it dominates.
  DominatorTree DT(F);
  MapVector<Value *, SmallVector<PHINode *, 1>> HoldersOf;
  for (PHINode *Merge : Merges) {
    SmallSetVector<Value *, 8> Reached;
    Reached.insert(Merge);
    for (size_t Index = 0; Index < Reached.size(); ++Index) {
      Value *Matrix = Reached[Index];
      if (auto *Phi = dyn_cast<PHINode>(Matrix); Merges.contains(Phi)) {
        Reached.insert(Phi->value_op_begin(), Phi->value_op_end());
        continue;
      }
      auto &Holders = HoldersOf[Matrix];
      Instruction *Definition = getDefinition(Matrix);
      if (Definition &&
          DT.dominates(Merge->getParent(), Definition->getParent()))
        Holders.push_back(Merge);
      if (Holders.size() > MaxHolders)
        return Merges.clear();
    }
  }
  for (auto &[Matrix, Holders] : HoldersOf) {
    Slot &Home = Slots[Matrix];
    Home.IsMerged = Home.SpansBlocks = true;
    Home.Holders = Holders;
  }
}

AllocaInst *TreeWriter::allocate(Type *Matrix, unsigned Buffers) {
  Type *Element = Matrix->getScalarType();
  uint64_t Bytes = bytesOf(Matrix);
  Bytes += (Buffers - 1) * alignTo(Bytes, SlotAlignment);
  AllocaInst *Memory =
      IRBuilder<>(&F.getEntryBlock(), F.getEntryBlock().begin())
          .CreateAlloca(ArrayType::get(Element, Bytes / bytesOf(Element)),
                        nullptr, "kernel.matrix");
  Memory->setAlignment(alignmentOf(Matrix));
  return Memory;
}

/// The first buffer that no holder points at, so that `X = X * A` in a loop
/// alternates between two and copies nothing.
Value *TreeWriter::chooseBuffer(AllocaInst &Memory, Type *Matrix,
                                const Slot &Home) {
  Value *First = keepInMemory(Builder, Memory);
  auto GetBuffer = [&](size_t Index) {
    return Builder.CreateConstGEP1_64(
        Builder.getInt8Ty(), First,
        Index * alignTo(bytesOf(Matrix), SlotAlignment));
  };
  Value *Chosen = GetBuffer(Home.Holders.size());
  for (size_t Index : reverse(seq(Home.Holders.size()))) {
    Value *Buffer = GetBuffer(Index);
    SmallVector<Value *, MaxHolders> Taken;
    for (PHINode *Holder : Home.Holders)
      Taken.push_back(
          Builder.CreateICmpEQ(Slots.find(Holder)->second.Memory, Buffer));
    Chosen = Builder.CreateSelect(Builder.CreateOr(Taken), Chosen, Buffer);
  }
  return Chosen;
}

/// A slot is filled where its value is defined, which may be outside a loop.
void TreeWriter::createSlot(Value *Matrix, Slot &Home) {
  if (auto *Elements = dyn_cast<Constant>(Matrix)) {
    auto *Global = new GlobalVariable(
        *F.getParent(), Matrix->getType(), /*isConstant=*/true,
        GlobalValue::PrivateLinkage, Elements, "kernel.matrix");
    Global->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
    Global->setAlignment(Align(SlotAlignment));
    Home.Memory = Global;
    return;
  }

  Type *Ty = Matrix->getType();
  AllocaInst *Memory = allocate(Ty, Home.Holders.size() + 1);
  Instruction *Definition = getDefinition(Matrix);
  if (!Definition)
    Builder.SetInsertPoint(Memory->getNextNode());
  else if (Home.IsResult)
    Builder.SetInsertPoint(Definition);
  else
    Builder.SetInsertPoint(*Definition->getInsertionPointAfterDef());

  // Slots that live within one block can share stack space.
  bool IsLocal = Definition && !Home.SpansBlocks &&
                 Home.LastReader->getParent() == Definition->getParent();
  if (IsLocal)
    Builder.CreateLifetimeStart(Memory);
  Home.Memory = Home.IsMerged ? chooseBuffer(*Memory, Ty, Home) : Memory;
  if (getFrozenLoad(Matrix))
    Home.Reload = Builder.CreateAlignedLoad(Ty, Home.Memory, alignmentOf(Ty));
  else if (auto *Load = dyn_cast<LoadInst>(Matrix); Load && Load->isSimple())
    copy(Home.Memory, alignmentOf(Ty), Load->getPointerOperand(),
         Load->getAlign(), Ty);
  else if (!Home.IsResult)
    Builder.CreateAlignedStore(Matrix, Home.Memory, alignmentOf(Ty));
  if (IsLocal) {
    Builder.SetInsertPoint(Home.LastReader->getNextNode());
    Builder.CreateLifetimeEnd(Memory);
  }
}

void TreeWriter::createSlots() {
  for (PHINode *Merge : Merges) {
    Builder.SetInsertPoint(Merge);
    Slots[Merge].Memory = Builder.CreatePHI(
        Builder.getPtrTy(F.getDataLayout().getAllocaAddrSpace()),
        Merge->getNumIncomingValues(), "kernel.current");
  }
  for (auto &[Matrix, Home] : Slots)
    if (!Home.Memory)
      createSlot(Matrix, Home);
  for (PHINode *Merge : Merges)
    for (auto [Matrix, From] : zip(Merge->incoming_values(), Merge->blocks()))
      cast<PHINode>(Slots[Merge].Memory)
          ->addIncoming(Slots[Matrix].Memory, From);
}

/// Reordering freezes integer operands. A loop does so in far less code than
/// one vector of the whole matrix.
void TreeWriter::copyFrozen(Value *Matrix, const Slot &Home) {
  LoadInst *Load = getFrozenLoad(Matrix);
  auto *Ty = cast<FixedVectorType>(Matrix->getType());
  Type *Element = Ty->getElementType();
  Align Alignment = commonAlignment(Load->getAlign(), bytesOf(Element));
  Builder.SetInsertPoint(Home.Reload);
  Carried None;
  writeBlocks(
      Builder, Builder.getInt64(Ty->getNumElements()),
      unsigned(SlotAlignment / bytesOf(Element)), None,
      [&](Value *Start, unsigned Size, Carried &) {
        Value *Part = Builder.CreateFreeze(Builder.CreateAlignedLoad(
            FixedVectorType::get(Element, Size),
            Builder.CreateGEP(Element, Load->getPointerOperand(), Start),
            Alignment));
        Builder.CreateAlignedStore(
            Part, Builder.CreateGEP(Element, Home.Memory, Start), Alignment);
      });
  Matrix->replaceAllUsesWith(Home.Reload);
}

Value *TreeWriter::testOverlap(const MatrixTree &Tree,
                               ArrayRef<unsigned> Inputs) {
  auto FindEnd = [&](const MatrixView &View) {
    Value *One = Builder.getInt64(1), *Elements = One;
    for (auto [Size, Stride] : {std::pair(View.Rows, View.RowStride),
                                std::pair(View.Columns, View.ColumnStride)})
      Elements = Builder.CreateAdd(
          Builder.CreateMul(Builder.CreateSub(Size, One), Stride), Elements);
    return Builder.CreateGEP(Tree.Rules.Element, View.Base, Elements);
  };
  const MatrixView &Output = Tree.Request.Output;
  Value *OutputEnd = FindEnd(Output);
  SmallVector<Value *, 4> Tests;
  for (unsigned Input : Inputs) {
    const MatrixView &Leaf = Tree.Request.Leaves[Input];
    if (Leaf.Base->getType() != Output.Base->getType())
      return Builder.getTrue();
    Value *StartsBefore = Builder.CreateICmpULT(Leaf.Base, OutputEnd);
    Tests.push_back(Builder.CreateAnd(
        StartsBefore, Builder.CreateICmpULT(Output.Base, FindEnd(Leaf))));
  }
  return Builder.CreateOr(Tests);
}

void TreeWriter::writeKernel(MatrixTree &Tree) {
  KernelRequest &Request = Tree.Request;
  for (auto [Leaf, View] : zip(Tree.Leaves, Request.Leaves))
    if (!Leaf.IsInMemory)
      View.Base = Slots[Leaf.Matrix].Memory;
  if (!Tree.isStored())
    Request.Output.Base = Slots[Tree.Root].Memory;
  Builder.SetInsertPoint(Tree.Site);
  Builder.SetCurrentDebugLocation(Tree.Product->getDebugLoc());
  KernelGenerator Generator(F, TTI, Tree.Rules);
  SmallVector<unsigned> Hazards = Generator.findLateReads(Request);
  erase_if(Hazards,
           [&](unsigned Input) { return !Tree.Leaves[Input].MayOverlap; });
  if (Hazards.empty())
    return Generator.generate(Builder, Request);

  // The source reads everything before it writes. Where that matters, the
  // result makes a detour through the stack.
  AllocaInst *Memory = allocate(Tree.Root->getType());
  Builder.CreateLifetimeStart(Memory);
  Value *Detour = keepInMemory(Builder, *Memory);
  MatrixView Output = Request.Output;
  Carried None;
  if (isa<StoreInst>(Tree.Site) &&
      Output.Base->getType() == Detour->getType()) {
    Value *Overlaps = testOverlap(Tree, Hazards);
    Request.Output.Base = Builder.CreateSelect(Overlaps, Detour, Output.Base);
    Generator.generate(Builder, Request);
    writeBranch(Builder, Overlaps, None, [&](Carried &) {
      copy(Output.Base, getLoadStoreAlignment(Tree.Site), Detour,
           alignmentOf(Tree.Root->getType()), Tree.Root->getType());
    });
  } else {
    MatrixView Dense = Output;
    Dense.Base = Detour;
    if (!isa<StoreInst>(Tree.Site))
      Dense.ColumnStride = Dense.Rows;
    Request.Output = Dense;
    Generator.generate(Builder, Request);
    MatrixDag Identity;
    MatrixNode Result = Tree.Dag[Request.Root];
    NodeId Root = Identity.leaf(0, Result.Rows, Result.Columns);
    Generator.generate(
        Builder, {&Identity, Root, {Dense}, {}, Output, Request.Alignment});
  }
  Builder.CreateLifetimeEnd(Memory);
}

/// Gives the users that are left the value from the slot. Returns its load.
Value *TreeWriter::replaceUses(Instruction &Matrix,
                               BasicBlock::iterator LoadAt) {
  Value *Memory = Slots[&Matrix].Memory;
  Type *Ty = Matrix.getType();
  Builder.SetInsertPoint(LoadAt);
  Value *Load = Builder.CreateAlignedLoad(Ty, Memory, alignmentOf(Ty));
  for (User *U : Matrix.users())
    if (StoreInst *Store = asPlainStore(U)) {
      Builder.SetInsertPoint(Store);
      copy(Store->getPointerOperand(), Store->getAlign(), Memory,
           alignmentOf(Ty), Ty);
      ReplacedStores.push_back(Store);
    }
  Matrix.replaceAllUsesWith(Load);
  return Load;
}

void TreeWriter::write(ArrayRef<std::unique_ptr<MatrixTree>> Trees) {
  for (const auto &Tree : Trees) {
    for (TreeLeaf &Leaf : Tree->Leaves) {
      if (Leaf.IsInMemory)
        continue;
      if (lacksPlaceAfter(Leaf.Matrix))
        Leaf.Matrix = new BitCastInst(Leaf.Matrix, Leaf.Matrix->getType(), "",
                                      Tree->Root->getIterator());
      Slots[Leaf.Matrix].addReader(Tree->Site);
    }
    if (Tree->isStored()) {
      ReplacedStores.push_back(Tree->Site);
      continue;
    }
    Slot &Result = Slots[Tree->Root];
    Result.IsResult = true;
    Result.addReader(Tree->Root);
    for (User *U : Tree->Root->users())
      if (StoreInst *Store = asPlainStore(U))
        Result.addReader(Store);
  }
  findMerges(Trees);
  createSlots();
  // Backwards, splitting a block moves few instructions.
  SmallVector<WeakTrackingVH> Dead;
  for (auto &[Matrix, Home] : reverse(Slots))
    if (Home.Reload) {
      copyFrozen(Matrix, Home);
      Dead.push_back(Matrix);
    }
  for (const auto &Tree : reverse(Trees))
    writeKernel(*Tree);
  for (const auto &Tree : Trees) {
    if (!Tree->isStored())
      Dead.push_back(replaceUses(*Tree->Root, Tree->Root->getIterator()));
    Dead.push_back(Tree->Root);
  }
  for (PHINode *Merge : Merges)
    Dead.append({replaceUses(*Merge, Merge->getParent()->getFirstInsertionPt()),
                 Merge});
  for (Instruction *Store : ReplacedStores)
    Store->eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Dead);
}

void chainfold::writeTrees(ArrayRef<std::unique_ptr<MatrixTree>> Trees,
                           const TargetTransformInfo &TTI) {
  TreeWriter(*Trees.front()->Root->getFunction(), TTI).write(Trees);
}
