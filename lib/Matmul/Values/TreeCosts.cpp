//===- TreeCosts.cpp - A tree's cost with and without a kernel ------------===//

#include "chainfold/Matmul/Values/TreeCosts.h"
#include "chainfold/Matmul/Values/Packed.h"

#include "chainfold/Matmul/Read/Intrinsics.h"
#include "chainfold/Support/MatrixLayout.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

/// The wait of a load for stores that it only partly matches.
static constexpr double ForwardingCycles = 10;
/// For each vector that goes through a slot: its copies and their spills.
static constexpr double SlotCycles = 5;

/// The length of a node's columns and their number, or those of its rows if
/// LLVM's vectors run along them.
static std::pair<uint64_t, uint64_t> getLoweredShape(const MatrixNode &Node) {
  if (hasRowMajorIntrinsics())
    return {Node.Columns, Node.Rows};
  return {Node.Rows, Node.Columns};
}

/// The share of the result's vectors that anything reads. LLVM drops the others
/// from unrolled code, as for the trace of a product.
static double findUsedShare(const MatrixTree &Tree, const VectorUnit &Unit) {
  uint64_t Rows = 0, Columns = 0;
  std::tie(Rows, Columns) = getLoweredShape(Tree.Dag[Tree.Request.Root]);
  SmallDenseSet<std::pair<uint64_t, uint64_t>> Used;
  auto Use = [&](uint64_t Lane) {
    if (Lane >= Rows * Columns)
      return;
    // Each set bit of the remainder is one narrower vector.
    uint64_t Row = Lane % Rows;
    uint64_t Width =
        std::min<uint64_t>(bit_floor(Row ^ Rows), Unit.LoweringLanes);
    Used.insert({Lane / Rows, alignDown(Row, Width)});
  };
  for (User *U : Tree.Root->users()) {
    uint64_t Lane = 0;
    ArrayRef<int> Mask;
    if (match(U, m_ExtractElt(m_Value(), m_ConstantInt(Lane))))
      Use(Lane);
    else if (match(U, m_Shuffle(m_Value(), m_Undef(), m_Mask(Mask))))
      for_each(Mask, Use);
    else
      return 1;
  }
  return Used.empty() ? 1
                      : double(Used.size()) / double(Columns) /
                            countLoweredVectors(Unit, Rows);
}

/// Whether the backend would pass one of the tree's matrices from block to
/// block in scalars, as it does with a long vector of an odd size.
static bool crossesBlocksInScalars(const MatrixTree &Tree,
                                   const VectorUnit &Unit) {
  auto IsOdd = [&](const Value *Matrix) {
    unsigned Count = countLanes(Matrix);
    return Count > Unit.LoweringLanes && !isPowerOf2_32(Count);
  };
  auto IsElsewhere = [&](const User *U) {
    return isa<PHINode>(U) ||
           cast<Instruction>(U)->getParent() != Tree.Root->getParent();
  };
  return (IsOdd(Tree.Root) && any_of(Tree.Root->users(), IsElsewhere)) ||
         any_of(Tree.Leaves, [&](const TreeLeaf &Leaf) {
           return IsOdd(Leaf.Matrix) && isa<PHINode>(Leaf.Matrix);
         });
}

LoweredTree chainfold::estimateLoweredTree(const MatrixTree &Tree,
                                           const KernelGenerator &Generator) {
  const VectorUnit &Unit = Generator.unit();
  double Share = findUsedShare(Tree, Unit);
  bool MayPack = Share > 0.5 && !crossesBlocksInScalars(Tree, Unit);
  LoweredTree Result;
  for (Instruction *Call : Tree.Operations) {
    if (!isMatrixProduct(*Call))
      continue;
    ValueProduct Product(*Call);
    auto [Cycles, IsPacked] = Generator.estimateInRegisters(
        Product.Size, Product.LeftTransposed, Product.RightTransposed, MayPack);
    Result.Cycles += Cycles;
    if (IsPacked)
      Result.Packed.push_back(Call);
  }

  // A product's estimate includes the transposes of its operands.
  auto AddTranspose = [&](NodeId Id) {
    if (MatrixNode Node = Tree.Dag[Id]; Node.Kind == NodeKind::Transpose)
      Result.Cycles += estimateLoweredTranspose(Unit, Node.Rows, Node.Columns);
  };
  AddTranspose(Tree.Request.Root);
  for (NodeId Id : Tree.Dag.reachable(Tree.Request.Root)) {
    MatrixNode Node = Tree.Dag[Id];
    if (is_contained({NodeKind::Leaf, NodeKind::Product, NodeKind::Transpose},
                     Node.Kind))
      continue;
    for_each(Node.operands(), AddTranspose);
    auto [Rows, Columns] = getLoweredShape(Node);
    Result.Cycles += estimateLowering(Unit, {Rows, 1, Columns}) / 3;
  }
  Result.Cycles *= Share;
  return Result;
}

double chainfold::estimateSlots(const MatrixTree &Tree, const VectorUnit &Unit,
                                const SmallPtrSetImpl<Value *> &KernelResults) {
  // A phi passes only the address of a slot. That is a gain where LLVM runs out
  // of registers.
  auto Estimate = [&](NodeId Id, const Value *Matrix, bool IsPassedOn) {
    auto [Rows, Columns] = getLoweredShape(Tree.Dag[Id]);
    if (!IsPassedOn)
      return ForwardingCycles + SlotCycles * countLanes(Matrix) / Unit.Lanes;
    double Vectors = countLoweredVectors(Unit, Rows) * double(Columns);
    return 2 * Vectors > Unit.Registers ? 0 : 2 * ForwardingCycles;
  };
  double Cycles = 0;
  if (!Tree.isStored())
    Cycles = Estimate(Tree.Request.Root, Tree.Root,
                      all_of(Tree.Root->users(), IsaPred<PHINode, StoreInst>));
  for (NodeId Id : Tree.Dag.reachable(Tree.Request.Root)) {
    if (Tree.Dag[Id].Kind != NodeKind::Leaf)
      continue;
    const TreeLeaf &Leaf = Tree.Leaves[Tree.Dag[Id].Input];
    if (Leaf.IsInMemory || isa<Constant>(Leaf.Matrix) ||
        KernelResults.contains(Leaf.Matrix))
      continue;
    // LLVM stores a column with a tail in other pieces than a kernel loads.
    auto [Rows, Columns] = getLoweredShape(Tree.Dag[Id]);
    if (Rows > Unit.Lanes && Rows % Unit.Lanes &&
        matchMatrixOperation(Leaf.Matrix))
      Cycles += ForwardingCycles * double(Columns);
    // A load in another block is copied once, usually before a loop.
    auto *Load = dyn_cast<LoadInst>(Leaf.Matrix);
    Cycles +=
        Estimate(Id, Leaf.Matrix,
                 isa<PHINode>(Leaf.Matrix) ||
                     (Load && Load->getParent() != Tree.Root->getParent()));
  }
  return Cycles;
}
