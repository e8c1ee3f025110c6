//===- Rearrangement.cpp - Copies into a new array ------------------------===//

#include "chainfold/Matmul/Read/Fortran/Rearrangement.h"
#include "chainfold/Matmul/Analysis/DescribedCalls.h"
#include "chainfold/Support/Compat.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// Whether the source is walked by a flat index with one stride.
static bool isFlat(const Rearrangement &Copy) {
  return !Copy.KeepsShape && Copy.IsSourceDense;
}

/// With \p FollowsSource it takes the source's own strides, and otherwise those
/// of a dense array. It tests what is not known.
static Version describe(const Rearrangement &Copy, bool FollowsSource,
                        SmallVectorImpl<Value *> &Symbols,
                        IRBuilderBase &Builder) {
  auto SymbolOf = [&](Value *V) -> AtomId {
    if (!is_contained(Symbols, V))
      Symbols.push_back(V);
    return FirstSymbol + (find(Symbols, V) - Symbols.begin());
  };
  auto Size = [&](Value *V) { return Polynomial::atom(SymbolOf(V)); };
  Version Does;
  Statement S;
  S.Output = {SymbolOf(Copy.Result), 0, Copy.Type};
  Polynomial Stride = Copy.Type.bytes();
  for (auto [Index, Extent] : enumerate(Copy.Extents)) {
    S.Ranges.insert(S.Ranges.begin(), {AtomId(Index), 0, Size(Extent)});
    S.Output.Address = S.Output.Address + Stride * Polynomial::atom(Index);
    Stride = Stride * Size(Extent);
  }

  Access From{SymbolOf(Copy.Source), 0, Copy.Type};
  Stride = Copy.Type.bytes();
  for (auto [Position, Index] : enumerate(Copy.Order)) {
    if (FollowsSource) {
      Rearrangement::Dimension Own = Copy.SourceShape[Position];
      Does.Holds.Zero.push_back(Size(Own.Extent) - Size(Copy.Extents[Index]));
      Stride = Own.GoesBackward ? -Size(Builder.CreateNeg(Own.ByteStride))
                                : Size(Own.ByteStride);
    }
    From.Address = From.Address + Stride * Polynomial::atom(Index);
    Stride = Stride * Size(Copy.Extents[Index]);
  }
  if (!FollowsSource && !Copy.IsSourceDense) {
    Stride = Copy.Type.bytes();
    for (Rearrangement::Dimension Each : Copy.SourceShape) {
      Does.Holds.Zero.push_back(Size(Each.ByteStride) - Stride);
      Stride = Stride * Size(Each.Extent);
    }
  }
  Does.Holds.simplify();
  S.Value = Expr::load(From);
  Does.Does.Statements.push_back(std::move(S));
  return Does;
}

/// The offset in the source of the result's element at \p Subscripts.
static Value *writeSourceOffset(const Rearrangement &Copy,
                                ArrayRef<Value *> Subscripts,
                                IRBuilderBase &Builder) {
  Value *Flat = Builder.getInt64(0), *Offset = Flat;
  if (!Copy.KeepsShape)
    for (unsigned Index : reverse(Copy.Order))
      Flat = Builder.CreateAdd(Builder.CreateMul(Flat, Copy.Extents[Index]),
                               Subscripts[Index]);
  if (isFlat(Copy))
    return Builder.CreateMul(Flat, Builder.getInt64(Copy.Type.bytes()));
  for (auto [Position, Each] : enumerate(Copy.SourceShape)) {
    Value *Subscript =
        Copy.KeepsShape ? Subscripts[Copy.Order[Position]] : Flat;
    if (!Copy.KeepsShape && Position + 1 < Copy.SourceShape.size()) {
      Subscript = Builder.CreateURem(Flat, Each.Extent);
      Flat = Builder.CreateUDiv(Flat, Each.Extent);
    }
    Offset = Builder.CreateAdd(Offset,
                               Builder.CreateMul(Subscript, Each.ByteStride));
  }
  return Offset;
}

/// Fills \p F with the loops of \p Copy, whose values are its parameters.
static void writeLoops(const Rearrangement &Copy, Function &F) {
  LLVMContext &Context = F.getContext();
  IRBuilder<> Builder(BasicBlock::Create(Context, "", &F));
  BasicBlock *Exit = BasicBlock::Create(Context, "", &F);
  ReturnInst::Create(Context, Exit);
  SmallVector<Value *> Subscripts(Copy.Extents.size());
  Value *Flat = Builder.getInt64(0);
  for (size_t Index : reverse(seq(Copy.Extents.size()))) {
    BasicBlock *Before = Builder.GetInsertBlock();
    BasicBlock *Header = BasicBlock::Create(Context, "", &F);
    BasicBlock *Body = BasicBlock::Create(Context, "", &F);
    BasicBlock *Latch = BasicBlock::Create(Context, "", &F);
    Builder.CreateBr(Header);
    Builder.SetInsertPoint(Header);
    PHINode *Counter = Builder.CreatePHI(Builder.getInt64Ty(), 2);
    Builder.CreateCondBr(Builder.CreateICmpSLT(Counter, Copy.Extents[Index]),
                         Body, std::exchange(Exit, Latch));
    Builder.SetInsertPoint(Latch);
    Counter->addIncoming(Builder.getInt64(0), Before);
    Counter->addIncoming(Builder.CreateNSWAdd(Counter, Builder.getInt64(1)),
                         Latch);
    Builder.CreateBr(Header);
    Builder.SetInsertPoint(Body);
    Subscripts[Index] = Counter;
    Flat = Builder.CreateAdd(Builder.CreateMul(Flat, Copy.Extents[Index]),
                             Counter);
  }
  Type *Bits = Builder.getIntNTy(Copy.Type.bytes() * 8);
  Value *Element = Builder.CreateAlignedLoad(
      Bits,
      Builder.CreatePtrAdd(Copy.Source,
                           writeSourceOffset(Copy, Subscripts, Builder)),
      Align());
  Builder.CreateAlignedStore(
      Element, Builder.CreateGEP(Bits, Copy.Result, Flat), Align());
  Builder.CreateBr(Exit);
}

static SmallVector<Value **> valuesOf(Rearrangement &Copy) {
  SmallVector<Value **> Values = {&Copy.Result, &Copy.Source};
  append_range(Values, make_pointer_range(Copy.Extents));
  if (!isFlat(Copy))
    for (Rearrangement::Dimension &Each : Copy.SourceShape)
      Values.append({&Each.Extent, &Each.ByteStride});
  return Values;
}

void chainfold::writeRearrangement(const Rearrangement &Copy,
                                   IRBuilderBase &Builder,
                                   FunctionAnalysisManager &AM) {
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  LLVMContext &Context = Caller.getContext();
  Rearrangement Inside = Copy;
  SmallVector<Value *> Arguments;
  SmallVector<Type *> Types;
  for (Value **Each : valuesOf(Inside)) {
    Arguments.push_back(*Each);
    Types.push_back((*Each)->getType());
  }
  Function *Loops =
      Function::Create(FunctionType::get(Builder.getVoidTy(), Types, false),
                       GlobalValue::InternalLinkage,
                       Caller.getName() + ".rearrange", Caller.getParent());
  Loops->addFnAttrs(
      AttrBuilder(Context, Environment(Caller, AM).inheritedAttributes()));
  Loops->setDoesNotThrow();
  Loops->setWillReturn();
  Loops->setOnlyAccessesArgMemory();
  for (unsigned Position : {0, 1}) {
    Loops->addParamAttr(Position, Attribute::NoAlias);
    Loops->addParamAttr(Position, noCaptureAttribute(Context));
    Loops->addParamAttr(Position,
                        Position ? Attribute::ReadOnly : Attribute::WriteOnly);
  }
  for (auto [Each, Parameter] : zip(valuesOf(Inside), Loops->args()))
    *Each = &Parameter;
  writeLoops(Inside, *Loops);

  SmallVector<Value *> Symbols;
  Description Does;
  if (!Copy.IsSourceDense && (Copy.KeepsShape || Copy.MayKeepShape))
    Does.Versions.push_back(describe(Copy, true, Symbols, Builder));
  if (Copy.IsSourceDense || !Copy.KeepsShape)
    Does.Versions.push_back(describe(Copy, false, Symbols, Builder));
  Does.Allocates = true;
  describeCall(*Builder.CreateCall(Loops, Arguments), Does, Symbols);
}
