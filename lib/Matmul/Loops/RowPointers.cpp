//===- RowPointers.cpp - Matrices as arrays of pointers -------------------===//
//
// The rows of a `double **` or a `vector<vector<double>>` may lie anywhere,
// even on top of each other. So their addresses are compared in pairs, and a
// kernel runs on dense copies. Both take quadratic time, and the product cubic
// time.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Loops/RowPointers.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Write/KernelWriter.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/BuildLibCalls.h"

using namespace llvm;
using namespace chainfold;

/// The copies never pay for fewer multiplications.
static constexpr uint64_t MinWork = 1500;
/// Below this size no count of bytes or multiplications overflows.
static constexpr uint64_t MaxSize = 1 << 20;
static constexpr uint64_t CopyAlignment = 64;
static constexpr const char *PackedAttribute = "chainfold-packed";

namespace {
/// All that the function for one product receives.
struct PackedArguments {
  Value *Condition, *Rows, *Depth, *Columns, *Alpha, *Beta;
  SmallVector<MatrixLines, 3> Matrices;

  SmallVector<Value **, 16> fields() {
    SmallVector<Value **, 16> Fields{&Condition, &Rows,  &Depth,
                                     &Columns,   &Alpha, &Beta};
    for (MatrixLines &Each : Matrices)
      Fields.append({&Each.Base, &Each.Step, &Each.Offset});
    return Fields;
  }
  Value *work(IRBuilderBase &Builder) const {
    return Builder.CreateMul(Builder.CreateMul(Rows, Depth), Columns);
  }
  /// The number of lines of a matrix, and of elements in each.
  std::pair<Value *, Value *> shapeOf(unsigned Matrix) const {
    Value *Down = Matrix == 1 ? Depth : Rows;
    Value *Across = Matrix == 0 ? Depth : Columns;
    return Matrices[Matrix].AreRows ? std::pair(Down, Across)
                                    : std::pair(Across, Down);
  }
};

class PackedWriter {
public:
  PackedWriter(Function &Code, const PackedArguments &Given,
               const NestArithmetic &Arithmetic, FunctionAnalysisManager &AM)
      : Given(Given), Arithmetic(Arithmetic), AM(AM),
        Builder(BasicBlock::Create(Code.getContext(), "", &Code)) {}
  void write(const TargetLibraryInfo &TLI);

private:
  /// One matrix in the workspace: the addresses of its lines, and its copy.
  struct Copy {
    Value *Count, *Length, *LineBytes, *Addresses, *Elements;
  };

  void forEach(Value *Count, function_ref<void(Value *Index)> Body);
  void when(Value *Condition, function_ref<void()> Body);
  Value *slot(const Copy &Of, Value *Index) {
    return Builder.CreateGEP(Builder.getPtrTy(), Of.Addresses, Index);
  }
  Value *line(const Copy &Of, Value *Index) {
    return Builder.CreateLoad(Builder.getPtrTy(), slot(Of, Index));
  }
  Value *isWorthwhile();
  Value *layOut();
  void findLines(Value *Workspace);
  Value *overlaps();
  void move(const Copy &Of, bool IsBack);
  void multiply();

  const PackedArguments &Given;
  const NestArithmetic &Arithmetic;
  FunctionAnalysisManager &AM;
  IRBuilder<> Builder;
  SmallVector<Copy, 3> Copies;
};
} // namespace

/// \p Count is at least 1.
void PackedWriter::forEach(Value *Count, function_ref<void(Value *)> Body) {
  Instruction *After = &*Builder.GetInsertPoint();
  BasicBlock *Before = After->getParent();
  BasicBlock *Loop = Before->splitBasicBlock(After);
  BasicBlock *Exit = Loop->splitBasicBlock(After);
  Loop->getTerminator()->eraseFromParent();
  Builder.SetInsertPoint(Loop);
  PHINode *Index = Builder.CreatePHI(Count->getType(), 2);
  Value *Next = Builder.CreateNUWAdd(Index, Builder.getInt64(1));
  Index->addIncoming(Builder.getInt64(0), Before);
  Index->addIncoming(Next, Loop);
  Builder.CreateCondBr(Builder.CreateICmpULT(Next, Count), Loop, Exit);
  Builder.SetInsertPoint(cast<Instruction>(Next));
  Body(Index);
  Builder.SetInsertPoint(After);
}

void PackedWriter::when(Value *Condition, function_ref<void()> Body) {
  Instruction *After = &*Builder.GetInsertPoint();
  Builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(Condition, After, /*Unreachable=*/false));
  Body();
  Builder.SetInsertPoint(After);
}

/// Whether the product takes longer than its tests and copies. In the time of a
/// multiplication, as written, half an element is copied or two lines are
/// compared, and it takes eight to start on a line.
Value *PackedWriter::isWorthwhile() {
  Value *Lines = Builder.getInt64(0), *Elements = Lines;
  SmallVector<Value *, 5> Tests;
  for (unsigned Matrix : {0, 1, 2, 2}) {
    auto [Count, Length] = Given.shapeOf(Matrix);
    Elements = Builder.CreateAdd(Elements, Builder.CreateMul(Count, Length));
  }
  for (auto [Matrix, Size] :
       enumerate(std::array{Given.Rows, Given.Depth, Given.Columns})) {
    Tests.push_back(Builder.CreateICmpULT(Size, Builder.getInt64(MaxSize)));
    Lines = Builder.CreateAdd(Lines, Given.shapeOf(Matrix).first);
  }
  Value *PerLine = Builder.CreateAdd(
      Builder.CreateLShr(Given.shapeOf(2).first, 1), Builder.getInt64(8));
  Value *Cost = Builder.CreateAdd(Builder.CreateShl(Elements, 1),
                                  Builder.CreateMul(Lines, PerLine));
  Tests.push_back(Builder.CreateICmpUGE(Given.work(Builder), Cost));
  // Where the condition fails, the sizes may be poison.
  return Builder.CreateLogicalAnd(Given.Condition, Builder.CreateAnd(Tests));
}

/// Gives each copy its offsets in the workspace, whose size it returns.
Value *PackedWriter::layOut() {
  const DataLayout &DL = Builder.GetInsertBlock()->getDataLayout();
  Value *End = Builder.getInt64(0);
  auto Reserve = [&](Value *Count, Value *Each) {
    Value *Bytes = Builder.CreateAdd(Builder.CreateMul(Count, Each),
                                     Builder.getInt64(CopyAlignment - 1));
    return std::exchange(
        End, Builder.CreateAdd(End, Builder.CreateAnd(Bytes, -CopyAlignment)));
  };
  for (unsigned Matrix : seq(3U)) {
    auto [Count, Length] = Given.shapeOf(Matrix);
    Value *LineBytes = Builder.CreateMul(
        Length, Builder.getInt64(DL.getTypeAllocSize(Arithmetic.Element)));
    Copies.push_back({Count, Length, LineBytes,
                      Reserve(Count, Builder.getInt64(DL.getPointerSize())),
                      Reserve(Count, LineBytes)});
  }
  return Builder.CreateAdd(End, Builder.getInt64(CopyAlignment));
}

void PackedWriter::findLines(Value *Workspace) {
  Value *Address = Builder.CreatePtrToInt(Workspace, Builder.getInt64Ty());
  Workspace = Builder.CreatePtrAdd(
      Workspace,
      Builder.CreateAnd(Builder.CreateNeg(Address), CopyAlignment - 1));
  for (unsigned Matrix : seq(3U)) {
    Copy &Each = Copies[Matrix];
    const MatrixLines &Lines = Given.Matrices[Matrix];
    Each.Addresses = Builder.CreatePtrAdd(Workspace, Each.Addresses);
    Each.Elements = Builder.CreatePtrAdd(Workspace, Each.Elements);
    forEach(Each.Count, [&](Value *Index) {
      Value *Line = Builder.CreatePtrAdd(Lines.Base,
                                         Builder.CreateMul(Index, Lines.Step));
      if (Lines.IsIndirect)
        Line = Builder.CreateAlignedLoad(Builder.getPtrTy(), Line, Align());
      Builder.CreateStore(Builder.CreatePtrAdd(Line, Lines.Offset),
                          slot(Each, Index));
    });
  }
}

/// Whether the lines of the result meet any line but themselves, or an array
/// of pointers.
Value *PackedWriter::overlaps() {
  Type *Number = Builder.getInt64Ty();
  const Copy &Result = Copies.back();
  BasicBlock &Entry = Builder.GetInsertBlock()->getParent()->front();
  Value *Meetings = IRBuilder<>(&Entry.front()).CreateAlloca(Number);
  Builder.CreateStore(Builder.getInt64(0), Meetings);
  forEach(Result.Count, [&](Value *Written) {
    Value *Start = Builder.CreatePtrToInt(line(Result, Written), Number);
    auto Compare = [&](Value *Other, Value *Bytes) {
      Value *Last = Builder.CreateSub(Bytes, Builder.getInt64(1));
      Value *Distance = Builder.CreateSub(Builder.CreatePtrToInt(Other, Number),
                                          Builder.CreateSub(Start, Last));
      Value *Meets = Builder.CreateICmpULT(
          Distance, Builder.CreateAdd(Last, Result.LineBytes));
      Builder.CreateStore(
          Builder.CreateAdd(Builder.CreateLoad(Number, Meetings),
                            Builder.CreateZExt(Meets, Number)),
          Meetings);
    };
    for (unsigned Matrix : seq(3U)) {
      const Copy &Other = Copies[Matrix];
      forEach(Other.Count, [&](Value *Index) {
        Compare(line(Other, Index), Other.LineBytes);
      });
      if (const MatrixLines &Lines = Given.Matrices[Matrix]; Lines.IsIndirect)
        Compare(Lines.Base, Builder.CreateMul(Other.Count, Lines.Step));
    }
  });
  return Builder.CreateICmpNE(Builder.CreateLoad(Number, Meetings),
                              Result.Count);
}

void PackedWriter::move(const Copy &Of, bool IsBack) {
  forEach(Of.Count, [&](Value *Index) {
    Value *Line = line(Of, Index);
    Value *Dense = Builder.CreatePtrAdd(Of.Elements,
                                        Builder.CreateMul(Index, Of.LineBytes));
    Builder.CreateMemCpy(IsBack ? Line : Dense, Align(), IsBack ? Dense : Line,
                         Align(), Of.LineBytes);
  });
}

void PackedWriter::multiply() {
  auto View = [&](unsigned Matrix) -> MatrixOperand {
    const Copy &Of = Copies[Matrix];
    MatrixView Lines{Of.Elements, Of.Count, Of.Length, Of.Length,
                     Builder.getInt64(1)};
    return {Given.Matrices[Matrix].AreRows ? Lines : Lines.transposed()};
  };
  MemoryProduct Product{View(0), View(1), View(2), {Given.Alpha}, {Given.Beta}};
  for (const Copy &Each : drop_end(Copies, Product.Beta.isZero()))
    move(Each, /*IsBack=*/false);
  KernelWriter(AM).writeCall(Product, Arithmetic, Builder).setIsNoInline();
  move(Copies.back(), /*IsBack=*/true);
}

void PackedWriter::write(const TargetLibraryInfo &TLI) {
  Module &M = *Builder.GetInsertBlock()->getModule();
  Value *Done = Builder.CreateAlloca(Builder.getInt1Ty());
  Builder.CreateStore(Builder.getFalse(), Done);
  LoadInst *Answer = Builder.CreateLoad(Builder.getInt1Ty(), Done);
  Builder.CreateRet(Answer);
  Builder.SetInsertPoint(Answer);

  Builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(isWorthwhile(), Answer, /*Unreachable=*/false));
  Value *Workspace = emitMalloc(layOut(), Builder, M.getDataLayout(), &TLI);
  when(Builder.CreateIsNotNull(Workspace), [&] {
    findLines(Workspace);
    when(Builder.CreateNot(overlaps()), [&] {
      multiply();
      Builder.CreateStore(Builder.getTrue(), Done);
    });
    Builder.CreateCall(getOrInsertLibFunc(&M, TLI, LibFunc_free,
                                          Builder.getVoidTy(),
                                          Builder.getPtrTy()),
                       Workspace);
  });
}

Value *chainfold::emitPackedProduct(const NestDescription &Description,
                                    ArrayRef<MatrixLines> Matrices,
                                    IRBuilderBase &Builder,
                                    FunctionAnalysisManager &AM) {
  const MemoryProduct &Product = Description.Product;
  PackedArguments Given{Description.Condition, Product.Left.Rows,
                        Product.Left.Columns,  Product.Right.Columns,
                        Product.Alpha.Real,    Product.Beta.Real,
                        to_vector<3>(Matrices)};
  Value *Tries = Builder.CreateFreeze(
      Builder.CreateICmpUGE(Given.work(Builder), Builder.getInt64(MinWork)));

  SmallVector<Value **, 16> Fields = Given.fields();
  erase_if(Fields,
           [](Value **Field) { return isa<ConstantInt, ConstantFP>(*Field); });
  auto Arguments = to_vector(make_pointee_range(Fields));
  Function &Caller = *Builder.GetInsertBlock()->getParent();
  Function &Code =
      createHelper("chainfold.packed", Builder.getInt1Ty(), Arguments, Caller);
  Code.addFnAttr(Attribute::NoInline);
  for (auto [Field, Parameter] : zip(Fields, Code.args()))
    *Field = &Parameter;
  PackedWriter(Code, Given, Description.Arithmetic, AM)
      .write(AM.getResult<TargetLibraryAnalysis>(Caller));

  BasicBlock *Before = Builder.GetInsertBlock();
  Instruction *After = &*Builder.GetInsertPoint();
  DebugLoc Location = Builder.getCurrentDebugLocation();
  Builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(Tries, After, /*Unreachable=*/false));
  Builder.SetCurrentDebugLocation(Location);
  CallInst *Call = Builder.CreateCall(&Code, Arguments);
  Call->addFnAttr(Attribute::get(Code.getContext(), PackedAttribute));
  Builder.SetInsertPoint(After);
  PHINode *Done = Builder.CreatePHI(Builder.getInt1Ty(), 2);
  Done->addIncoming(Builder.getFalse(), Before);
  Done->addIncoming(Call, Call->getParent());
  return Done;
}

bool chainfold::dropPackedProducts(Function &F, FunctionAnalysisManager &AM) {
  SmallVector<CallBase *> Calls = findCalls(F, [](CallBase &Call) {
    return isa<CallInst>(Call) && Call.hasFnAttr(PackedAttribute) &&
           Call.getType()->isIntegerTy(1);
  });
  for (CallBase *Call : Calls) {
    Call->replaceAllUsesWith(ConstantInt::getFalse(F.getContext()));
    Call->eraseFromParent();
  }
  if (!Calls.empty())
    AM.invalidate(F, PreservedAnalyses::none());
  return !Calls.empty();
}
