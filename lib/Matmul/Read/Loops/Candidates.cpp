//===- Candidates.cpp - Which nests are worth reading ---------------------===//

#include "chainfold/Matmul/Read/Loops/Candidates.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

/// LLVM unrolls loops of this many iterations, and nests of three of them.
static constexpr Integer MaxUnrolled = 4, MaxUnrolledWork = 64;
/// A window of 3x3 is a stencil.
static constexpr Integer MaxStencil = 9;
static constexpr ptrdiff_t MaxPasses = 2;
static constexpr uint64_t MinLongCopy = 256;

static bool mayBeElement(const Value *V, unsigned Depth = 0) {
  if (isa<LoadInst, CallBase, ExtractValueInst>(V))
    return true;
  const auto *I = dyn_cast<Instruction>(V);
  return I && Depth < 3 &&
         (isa<CastInst, UnaryOperator, BinaryOperator>(I) ||
          (isa<PHINode, SelectInst>(I) && Depth < 2)) &&
         any_of(
             I->operands(),
             [&](const Value *Operand) {
               return mayBeElement(Operand, Depth + 1);
             });
}

static bool isFused(const Instruction &I) {
  const auto *Call = dyn_cast<IntrinsicInst>(&I);
  return Call && (Call->getIntrinsicID() == Intrinsic::fmuladd ||
                  Call->getIntrinsicID() == Intrinsic::fma);
}

static bool isAdded(const Value *V, unsigned Depth = 0) {
  return any_of(V->users(), [&](const User *U) {
    const auto *I = cast<Instruction>(U);
    return isFused(*I) ||
           is_contained({Instruction::FAdd, Instruction::FSub, Instruction::Add,
                         Instruction::Sub},
                        I->getOpcode()) ||
           (Depth < 2 &&
            (isa<CastInst, BinaryOperator, SelectInst, PHINode>(I)) &&
            isAdded(I, Depth + 1));
  });
}

/// Whether \p V goes into an address.
static bool isSubscript(const Value *V, unsigned Depth = 0) {
  return any_of(V->users(), [&](const User *U) {
    return isa<GetElementPtrInst>(U) ||
           (Depth < 3 && isa<CastInst, BinaryOperator>(U) &&
            isSubscript(U, Depth + 1));
  });
}

bool chainfold::multipliesElements(const Instruction &I) {
  return mayBeElement(I.getOperand(0)) && mayBeElement(I.getOperand(1));
}

bool chainfold::isMultiplyAdd(const Instruction &I) {
  if (I.getOpcode() == Instruction::FMul || isFused(I))
    return !isa<Constant>(I.getOperand(0)) && !isa<Constant>(I.getOperand(1)) &&
           (isFused(I) || isAdded(&I));
  return I.getOpcode() == Instruction::Mul && multipliesElements(I) &&
         isAdded(&I) && !isSubscript(&I);
}

bool chainfold::mayBeElementAddress(const Value *Pointer) {
  const auto *Element = dyn_cast<GetElementPtrInst>(Pointer);
  return Element ? !Element->hasAllConstantIndices()
                 : isa<PHINode, CallBase>(Pointer);
}

bool chainfold::mayMoveElement(const Instruction &I) {
  if (const auto *Copy = dyn_cast<MemCpyInst>(&I))
    return isa<GetElementPtrInst>(Copy->getRawDest()) &&
           isa<GetElementPtrInst>(Copy->getRawSource()) &&
           isa<ConstantInt>(Copy->getLength());
  const auto *Store = dyn_cast<StoreInst>(&I);
  if (!Store || Store->getValueOperand()->getType()->isPointerTy())
    return false;
  return mayBeElementAddress(Store->getPointerOperand()) &&
         mayBeElement(Store->getValueOperand(), 1);
}

bool chainfold::isLongCopy(const Instruction &I) {
  const auto *Copy = dyn_cast<MemTransferInst>(&I);
  const auto *Length =
      Copy ? dyn_cast<ConstantInt>(Copy->getLength()) : nullptr;
  if (Copy)
    return !Length || Length->uge(MinLongCopy);
  // std::copy and std::copy_n will become one.
  const auto *Call = dyn_cast<CallBase>(&I);
  StringRef Name =
      Call && Call->arg_size() == 3 ? Call->getCalledOperand()->getName() : "";
  return (Name.consume_front("_ZSt") || Name.consume_front("_ZNSt3__1")) &&
         (Name.starts_with("4copy") || Name.starts_with("6copy_n"));
}

Signs chainfold::findSigns(const Function &F) {
  Signs Has;
  unsigned Joins = 0;
  bool Divides = false, Copies = false;
  for (const BasicBlock &Block : F) {
    Joins += isa<PHINode>(Block.front());
    for (const Instruction &I : Block) {
      Has.MultipliesAndAdds = Has.MultipliesAndAdds || isMultiplyAdd(I);
      Divides |= I.isIntDivRem();
      Copies |= isLongCopy(I);
      if (Has.MayStage || !Joins || !mayMoveElement(I))
        continue;
      Has.MovesElements = true;
      Has.MayStage = any_of(ownersOf(I), [](const Value *Owner) {
        return mayBeTemporary(Owner) && !isa<PHINode>(Owner);
      });
    }
  }
  Has.MayStage |= Has.MovesElements && Copies;
  Has.MayHaveNest = Joins && (Has.MultipliesAndAdds ||
                              (Has.MovesElements && (Joins > 1 || Divides)));
  return Has;
}

unsigned chainfold::heightOf(const Loop &L) {
  unsigned Deepest = 0;
  for (const Loop *Inner : L.getLoopsInPreorder())
    Deepest = std::max(Deepest, Inner->getLoopDepth());
  return Deepest - L.getLoopDepth() + 1;
}

static Integer countInstances(ArrayRef<Range> Ranges) {
  Integer Count = 1;
  for (const Range &Each : Ranges) {
    auto [Least, Greatest] = boundsOf(Polynomial::atom(Each.Index), Ranges);
    Count = saturatingProduct(
        Count, (Greatest - Least + 1).asConstant().value_or(Unbounded));
  }
  return Count;
}

/// The index with the smallest stride in \p Elements, if that is a constant.
static std::optional<AtomId> fastestIndex(const Region &Elements) {
  std::optional<AtomId> Fastest;
  Integer Least = Unbounded;
  for (const Range &Each : Elements.Ranges) {
    Integer Stride =
        magnitude(Elements.Place.stride(Each.Index).asConstant().value_or(0));
    if (Stride && Stride < Least)
      std::tie(Fastest, Least) = std::pair(Each.Index, Stride);
  }
  return Fastest;
}

static bool swapsDimensions(const Statement &S, const Access &Read) {
  for (const Range &First : S.Ranges)
    for (const Range &Second : S.Ranges)
      if (isLargerStride(S.Output.stride(First.Index),
                         S.Output.stride(Second.Index)) &&
          isLargerStride(Read.stride(Second.Index), Read.stride(First.Index)))
        return true;
  return false;
}

static bool multipliesArrays(const Expr &Value) {
  auto Varies = [](const Expr &Factor) {
    return Factor->FreeIndices.any() && !Factor->UsesPartial;
  };
  return isInSum(Value, [&](const Expr &Part) {
    return (Part.is(Op::Multiply) || Part.is(Op::MultiplyAdd)) &&
           Varies(Part[0]) && Varies(Part[1]);
  });
}

static Gain gainOf(const Statement &S) {
  std::vector<Region> Reads = readBy(S);
  Integer Elements = countInstances(S.Ranges), Work = Elements, Depth = 1;
  bool Slides = false;
  for (const Region &Read : Reads) {
    Work = std::max(Work, countInstances(Read.Ranges));
    ArrayRef<Range> Summed = ArrayRef(Read.Ranges).drop_front(S.Ranges.size());
    Depth = std::max(Depth, countInstances(Summed));
    for (const Range &Own : S.Ranges)
      for (const Range &Each : Summed)
        Slides |= Read.Place.Address.mentions(Own.Index) &&
                  Read.Place.stride(Own.Index) == Read.Place.stride(Each.Index);
  }
  if (!multipliesArrays(S.Value) || productDepth(S) < 2) {
    std::optional<AtomId> Written = fastestIndex(writtenBy(S));
    bool Permutes =
        Written && any_of(Reads, [&](const Region &Read) {
          std::optional<AtomId> Fastest = fastestIndex(Read);
          return Fastest && Read.Place.indices() == S.Output.indices() &&
                 (Fastest != Written ||
                  (S.Value.is(Op::Load) && swapsDimensions(S, Read.Place)));
        });
    if (Permutes && Work > MaxUnrolledWork)
      return Gain::Permutation;
    // A table of a formula merges with nothing.
    return Reads.empty() && S.Value.contains(Op::Position) ? Gain::None
                                                           : Gain::ByLinking;
  }
  auto IsLong = [](const Range &Each) {
    return Each.extent().asConstant().value_or(Unbounded) > MaxUnrolled;
  };
  if (Depth <= MaxUnrolled && none_of(S.Ranges, IsLong) &&
      Work <= MaxUnrolledWork)
    return Gain::InChain;
  // So is a small matrix that is applied to one vector after another.
  if ((Slides && Depth <= MaxStencil) ||
      (Depth <= MaxUnrolled && Work == Unbounded &&
       count_if(S.Ranges, IsLong) == 1))
    return Gain::None;
  return Gain::Product;
}

Gain chainfold::gainOf(const Description &Does) {
  Gain Best = Gain::None;
  bool IsHindered = false;
  for (const Version &Each : Does.Versions) {
    for (const Statement &S : Each.Does.Statements) {
      Gain Own = ::gainOf(S);
      IsHindered |= Own == Gain::None;
      Best = std::max(Best, Own);
    }
  }
  return IsHindered && Best < Gain::Permutation ? Gain::None : Best;
}

bool chainfold::takesManyPasses(const Description &Does) {
  return any_of(Does.Versions, [](const Version &Each) {
    return productDepth(Each) < 3 &&
           count_if(
               Each.Does.Statements,
               [](const Statement &S) {
                 return any_of(readBy(S), [](const Region &Read) {
                   return Read.Ranges.size() > 1;
                 });
               }) > MaxPasses;
  });
}

const Value *chainfold::ownerOf(const Value *Pointer) {
  const Value *Owner = getUnderlyingObject(Pointer);
  for (unsigned Levels = 0; Levels < 3; ++Levels) {
    // An allocatable is new memory on some paths.
    if (isa<PHINode, SelectInst>(Owner))
      for (const Value *Source : cast<User>(Owner)->operands())
        if (const auto *Call = dyn_cast<CallBase>(Source);
            Call && Call->returnDoesNotAlias())
          return Call;
    const Value *Holder = getLoadStorePointerOperand(Owner);
    if (const auto *Call = dyn_cast<CallBase>(Owner);
        Call && !Call->returnDoesNotAlias() && !Call->arg_empty() &&
        isa<AllocaInst>(Call->getArgOperand(0)))
      Holder = Call->getArgOperand(0);
    if (!Holder)
      break;
    Owner = getUnderlyingObject(Holder);
  }
  return Owner;
}

SmallVector<const Value *, 8> chainfold::ownersOf(const Instruction &I) {
  SmallVector<const Value *, 8> Owners;
  for (const Value *Operand : I.operands())
    if (Operand->getType()->isPointerTy() && !isa<Function>(Operand))
      Owners.push_back(ownerOf(Operand));
  if (I.getType()->isPointerTy())
    Owners.push_back(ownerOf(&I));
  return Owners;
}

bool chainfold::mayBeTemporary(const Value *Owner) {
  // Loops over one number copy its bytes.
  if (const auto *Variable = dyn_cast<AllocaInst>(Owner))
    return Variable->isArrayAllocation() ||
           !(Variable->getAllocatedType()->isIntegerTy() ||
             Variable->getAllocatedType()->isFloatingPointTy());
  const auto *Parameter = dyn_cast<Argument>(Owner);
  return isa<CallBase, PHINode>(Owner) ||
         (Parameter && Parameter->hasStructRetAttr());
}
