//===- ValueOrder.cpp - A canonical order of values -----------------------===//
//
// Each value has a key: the labels of its ancestry, its hash and its position.
// Keys compare lexicographically, which makes the order transitive.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Commute/ValueOrder.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;
using namespace chainfold;

/// How many values of an ancestry are compared one by one.
static constexpr size_t AncestryLength = 16;
/// How far the hash looks into a nested constant.
static constexpr unsigned ConstantDepth = 3;

bool chainfold::isPure(const Instruction &I) {
  if (I.isBinaryOp() || I.isUnaryOp() || I.isCast() ||
      isa<CmpInst, GetElementPtrInst, SelectInst, FreezeInst, ShuffleVectorInst,
          ExtractElementInst, InsertElementInst, ExtractValueInst,
          InsertValueInst>(I))
    return true;
  const auto *Call = dyn_cast<CallInst>(&I);
  if (!Call || Call->hasOperandBundles() || Call->isMustTailCall())
    return false;
  if (Intrinsic::ID ID = Call->getIntrinsicID())
    return I.isCommutative() || isa<WithOverflowInst>(I) ||
           isTriviallyVectorizable(ID);
  // A coroutine may resume on another thread, where pthread_self differs.
  return Call->doesNotAccessMemory() && !Call->mayHaveSideEffects() &&
         !Call->isConvergent() && !Call->isInlineAsm() &&
         !Call->cannotMerge() && !I.getFunction()->isPresplitCoroutine();
}

bool chainfold::canSwapOperands(const Instruction &I) {
  return isa<CmpInst>(I) || I.isCommutative();
}

/// Unlike hash_combine, the same in every run and on every host.
static uint64_t mix(uint64_t Hash, uint64_t More) {
  Hash = (Hash ^ More) * 0x9E3779B97F4A7C15 + 1;
  return Hash ^ Hash >> 29;
}

template <typename T> static int compareWithLess(const T &A, const T &B) {
  return A < B ? -1 : B < A;
}

static uint64_t describeType(const Type *Ty) {
  uint64_t Size = Ty->getNumContainedTypes();
  if (Ty->isIntegerTy())
    Size = Ty->getIntegerBitWidth();
  else if (const auto *Array = dyn_cast<ArrayType>(Ty))
    Size = mix(Array->getNumElements(), Array->getElementType()->getTypeID());
  else if (const auto *Vector = dyn_cast<VectorType>(Ty))
    Size = mix(Vector->getElementCount().getKnownMinValue(),
               describeType(Vector->getElementType()));
  return Size << 8 | Ty->getTypeID();
}

/// What \p V is, apart from its operands, its name and its numeric value.
static uint64_t describe(const Value *V) {
  uint64_t Hash = describeType(V->getType());
  if (const auto *Compare = dyn_cast<CmpInst>(V))
    return mix(Hash, Compare->getPredicate());
  if (const auto *GEP = dyn_cast<GetElementPtrInst>(V))
    return mix(Hash, describeType(GEP->getSourceElementType()));
  auto MixAll = [&](auto Numbers) {
    for (auto Number : Numbers)
      Hash = mix(Hash, Number);
  };
  if (const auto *Shuffle = dyn_cast<ShuffleVectorInst>(V))
    MixAll(Shuffle->getShuffleMask());
  else if (const auto *Extract = dyn_cast<ExtractValueInst>(V))
    MixAll(Extract->getIndices());
  else if (const auto *Insert = dyn_cast<InsertValueInst>(V))
    MixAll(Insert->getIndices());
  else if (const auto *Expression = dyn_cast<ConstantExpr>(V))
    return mix(Hash, Expression->getOpcode());
  return Hash;
}

/// Intrinsics are numbered in the order of their names.
static Intrinsic::ID getIntrinsic(const Value *V) {
  const auto *Call = dyn_cast<IntrinsicInst>(V);
  return Call ? Call->getIntrinsicID() : Intrinsic::not_intrinsic;
}

/// The text that identifies a symbol or constant data.
static StringRef getText(const Value *V) {
  if (isa<GlobalValue>(V))
    return V->getName();
  if (const auto *Data = dyn_cast<ConstantDataSequential>(V))
    return Data->getRawDataValues();
  return {};
}

static std::optional<APInt> getBits(const Value *V) {
  if (const auto *Int = dyn_cast<ConstantInt>(V))
    return Int->getValue();
  if (const auto *Real = dyn_cast<ConstantFP>(V))
    return Real->getValueAPF().bitcastToAPInt();
  return std::nullopt;
}

static ArrayRef<Use> getAncestors(const Value *V) {
  if (!isa<Instruction, Constant>(V) || isa<PHINode, GlobalValue>(V))
    return {};
  const auto *Made = cast<User>(V);
  // An intrinsic's callee, the last operand, is its operation name.
  return ArrayRef(Made->op_begin(), Made->op_end() - isa<IntrinsicInst>(V));
}

static unsigned getClass(const Value *V) {
  if (isa<Argument>(V))
    return 0;
  if (isa<Instruction>(V))
    return 1;
  // Literals come last, where LLVM's patterns expect them.
  return isa<ConstantData>(V) ? 3 : 2;
}

/// Compares two values without their operands. If they tie, they have equally
/// many ancestors.
static int compareLabels(const Value *A, const Value *B) {
  if (int Sign = compareWithLess(getClass(A), getClass(B)))
    return Sign;
  if (const auto *Arg = dyn_cast<Argument>(A))
    return compareWithLess(Arg->getArgNo(), cast<Argument>(B)->getArgNo());
  if (A->getValueID() != B->getValueID()) {
    if (const auto *I = dyn_cast<Instruction>(A))
      return std::strcmp(I->getOpcodeName(),
                         cast<Instruction>(B)->getOpcodeName());
    return compareWithLess(A->getValueID(), B->getValueID());
  }
  if (int Sign = compareWithLess(getIntrinsic(A), getIntrinsic(B)))
    return Sign;
  if (int Sign = getText(A).compare(getText(B)))
    return Sign;
  if (int Sign =
          compareWithLess(std::pair(getAncestors(A).size(), describe(A)),
                          std::pair(getAncestors(B).size(), describe(B))))
    return Sign;
  std::optional<APInt> BitsA = getBits(A), BitsB = getBits(B);
  if (!BitsA)
    return 0;
  return APSInt::compareValues(APSInt(*BitsA, /*isUnsigned=*/false),
                               APSInt(*BitsB, /*isUnsigned=*/false));
}

int ValueOrder::compareAncestry(const Value *A, const Value *B) const {
  SmallVector<std::pair<const Value *, const Value *>, AncestryLength> Queue;
  Queue.emplace_back(A, B);
  for (size_t Next = 0; Next < Queue.size(); ++Next) {
    auto [X, Y] = Queue[Next];
    if (int Sign = X == Y ? 0 : compareLabels(X, Y))
      return Sign;
    for (auto [OfX, OfY] :
         zip(getAncestors(X).take_front(AncestryLength - Queue.size()),
             getAncestors(Y)))
      Queue.emplace_back(OfX, OfY);
  }
  return 0;
}

int ValueOrder::compare(const Value *A, const Value *B) const {
  if (A == B)
    return 0;
  if (int Sign = compareAncestry(A, B))
    return Sign;
  Record OfA = getRecord(A), OfB = getRecord(B);
  return compareWithLess(std::pair(OfA.Hash, OfA.Position),
                         std::pair(OfB.Hash, OfB.Position));
}

ValueOrder::Record ValueOrder::getRecord(const Value *V) const {
  Records.reserve(Records.size() + Unrecorded.size());
  for (const Instruction *I : Unrecorded)
    record(*I);
  Unrecorded.clear();
  if (auto It = Records.find(V); It != Records.end())
    return It->second;
  Record New{hashOperand(V, ConstantDepth), Records.size()};
  return Records[V] = New;
}

uint64_t ValueOrder::hashOperand(const Value *V, unsigned Depth) const {
  // Twins may differ in value. Telling them apart here keeps the order of what
  // is computed from them from depending on its own position.
  if (isa<Instruction>(V)) {
    Record Known = Records.lookup(V);
    return Known.Hash + Known.EarlierTwins;
  }
  if (const auto *Arg = dyn_cast<Argument>(V))
    return Arg->getArgNo();
  if (const auto *Int = dyn_cast<ConstantInt>(V);
      Int && Int->getBitWidth() <= 64)
    return mix(Int->getBitWidth(), Int->getZExtValue());
  uint64_t Hash = mix(V->getValueID(), describe(V));
  if (std::optional<APInt> Bits = getBits(V)) {
    for (uint64_t Word : ArrayRef(Bits->getRawData(), Bits->getNumWords()))
      Hash = mix(Hash, Word);
    return Hash;
  }
  if (Depth > 0)
    for (const Value *Part : getAncestors(V).take_front(AncestryLength))
      Hash = mix(Hash, hashOperand(Part, Depth - 1));
  return mix(Hash, xxh3_64bits(getText(V)));
}

void ValueOrder::record(const Instruction &I) const {
  Record New{mix(I.getOpcode() | getIntrinsic(&I) << 8, describe(&I)),
             Records.size()};
  for (const Value *Operand : getAncestors(&I))
    New.Hash = mix(New.Hash, hashOperand(Operand, ConstantDepth));
  // Shifted, the hash is never one of the map's reserved keys.
  if (!isPure(I))
    New.Twin = std::exchange(LastWithHash[New.Hash >> 1], &I);
  if (New.Twin)
    New.EarlierTwins = Records.lookup(New.Twin).EarlierTwins + 1;
  Records[&I] = New;
}

const Instruction *ValueOrder::getTwin(const Instruction &I) const {
  return getRecord(&I).Twin;
}

ValueOrder::ValueOrder(const Function &F) {
  if (F.isDeclaration())
    return;
  SmallPtrSet<const BasicBlock *, 16> Seen;
  auto InsertBlock = [&](const BasicBlock &Block) {
    if (Seen.insert(&Block).second)
      for (const Instruction &I : Block)
        insert(I);
  };
  for (const BasicBlock *Block : ReversePostOrderTraversal(&F))
    InsertBlock(*Block);
  // What is left is unreachable.
  for_each(F, InsertBlock);
}
