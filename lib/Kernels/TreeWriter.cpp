//===- TreeWriter.cpp - Replace trees by kernels --------------------------===//

#include "chainfold/Kernels/TreeWriter.h"
#include "chainfold/Kernels/KernelPlan.h"
#include "chainfold/Kernels/Loops.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;
using namespace chainfold;

/// A cache line, and the widest vector.
static constexpr uint64_t SlotAlignment = 64;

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
  AllocaInst *allocate(Type *Matrix);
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
  void replaceResult(Instruction &Root);

  Function &F;
  const TargetTransformInfo &TTI;
  IRBuilder<> Builder;
  MapVector<Value *, Slot> Slots;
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

AllocaInst *TreeWriter::allocate(Type *Matrix) {
  auto *Ty = cast<FixedVectorType>(Matrix);
  AllocaInst *Memory =
      IRBuilder<>(&F.getEntryBlock(), F.getEntryBlock().begin())
          .CreateAlloca(
              ArrayType::get(Ty->getElementType(), Ty->getNumElements()),
              nullptr, "kernel.matrix");
  Memory->setAlignment(
      Align(std::min(SlotAlignment, bit_floor(bytesOf(Matrix)))));
  return Memory;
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

  AllocaInst *Memory = allocate(Matrix->getType());
  Home.Memory = Memory;
  LoadInst *Frozen = getFrozenLoad(Matrix);
  auto *Definition = Frozen ? Frozen : dyn_cast<Instruction>(Matrix);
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
  if (Frozen)
    Home.Reload = Builder.CreateAlignedLoad(Matrix->getType(), Memory,
                                            Memory->getAlign());
  else if (auto *Load = dyn_cast<LoadInst>(Matrix); Load && Load->isSimple())
    copy(Memory, Memory->getAlign(), Load->getPointerOperand(),
         Load->getAlign(), Matrix->getType());
  else if (!Home.IsResult)
    Builder.CreateAlignedStore(Matrix, Memory, Memory->getAlign());
  if (IsLocal) {
    Builder.SetInsertPoint(Home.LastReader->getNextNode());
    Builder.CreateLifetimeEnd(Memory);
  }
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
      unsigned(SlotAlignment / bytesOf(Element)), 0, None,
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
  AllocaInst *Detour = allocate(Tree.Root->getType());
  Builder.CreateLifetimeStart(Detour);
  MatrixView Output = Request.Output;
  Carried None;
  if (isa<StoreInst>(Tree.Site) &&
      Output.Base->getType() == Detour->getType()) {
    Value *Overlaps = testOverlap(Tree, Hazards);
    Request.Output.Base = Builder.CreateSelect(Overlaps, Detour, Output.Base);
    Generator.generate(Builder, Request);
    writeBranch(Builder, Overlaps, None, [&](Carried &) {
      copy(Output.Base, getLoadStoreAlignment(Tree.Site), Detour,
           Detour->getAlign(), Tree.Root->getType());
    });
  } else {
    MatrixView Dense = Output;
    Dense.Base = Detour;
    if (!isa<StoreInst>(Tree.Site))
      Dense.ColumnStride = Dense.Rows;
    Request.Output = Dense;
    Generator.generate(Builder, Request);
    ProductGraph Identity;
    ProductNode Result = Tree.Graph[Request.Root];
    NodeId Root = Identity.leaf(0, Result.Rows, Result.Columns);
    Generator.generate(
        Builder, {&Identity, Root, {Dense}, {}, Output, Request.Alignment});
  }
  Builder.CreateLifetimeEnd(Detour);
}

/// Gives the users that are left the value from the slot.
void TreeWriter::replaceResult(Instruction &Root) {
  auto *Memory = cast<AllocaInst>(Slots[&Root].Memory);
  for (User *U : Root.users())
    if (StoreInst *Store = asPlainStore(U)) {
      Builder.SetInsertPoint(Store);
      copy(Store->getPointerOperand(), Store->getAlign(), Memory,
           Memory->getAlign(), Root.getType());
      ReplacedStores.push_back(Store);
    }
  Builder.SetInsertPoint(&Root);
  Root.replaceAllUsesWith(
      Builder.CreateAlignedLoad(Root.getType(), Memory, Memory->getAlign()));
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
  for (auto &[Matrix, Home] : Slots)
    createSlot(Matrix, Home);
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
    if (!Tree->isStored()) {
      replaceResult(*Tree->Root);
      Dead.push_back(Tree->Root->getPrevNode());
    }
    Dead.push_back(Tree->Root);
  }
  for (Instruction *Store : ReplacedStores)
    Store->eraseFromParent();
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(Dead);
}

void chainfold::writeTrees(ArrayRef<std::unique_ptr<MatrixTree>> Trees,
                           const TargetTransformInfo &TTI) {
  TreeWriter(*Trees.front()->Root->getFunction(), TTI).write(Trees);
}
