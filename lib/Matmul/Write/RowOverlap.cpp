//===- RowOverlap.cpp - Whether rows that lie anywhere overlap ------------===//
//
// The rows of a `double **` or a `vector<vector<double>>` may lie anywhere,
// even on top of each other. Once one matrix's rows are in the order of their
// addresses, neighbours show whether they are distinct, and a binary search
// whether another row meets one.
//
// Rows that were allocated one by one mostly ascend or descend already. Others
// are sorted on the stack, a chunk at a time.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Write/RowOverlap.h"
#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;
using namespace chainfold;

static constexpr int64_t ChunkRows = Environment::MaxKernelBytes / 8;
/// The multiplications that a row must take part in for each further chunk.
static constexpr int64_t WorkPerChunk = 512;

namespace {
/// Writes one function as structured code on 64-bit variables.
class RowCode {
public:
  RowCode(Function &F, IRBuilderBase &Builder)
      : F(F), B(Builder), Fail(BasicBlock::Create(F.getContext(), "", &F)) {
    IRBuilder<>(Fail).CreateRet(B.getFalse());
    B.GetInsertPoint()->setOperand(0, B.getTrue());
  }
  ~RowCode() {
    DominatorTree DT(F);
    PromoteMemToReg(Variables, DT);
  }
  void writeSearch();
  void writeTest(Function &Search);

private:
  Value *number(int64_t N) { return B.getInt64(N); }
  AllocaInst *variable(Value *Start) {
    Variables.push_back(
        IRBuilder<>(&F.front().front()).CreateAlloca(B.getInt64Ty()));
    B.CreateStore(Start, Variables.back());
    return Variables.back();
  }
  Value *get(Value *Variable) { return B.CreateLoad(B.getInt64Ty(), Variable); }
  void when(Value *Test, function_ref<void()> Body);
  void repeat(function_ref<Value *()> While, function_ref<void()> Body);
  void count(Value *Begin, Value *End, Value *Step,
             function_ref<void(Value *)> Body);
  void failIf(Value *Test);

  Rows load(Value *List, Value *Position);
  Value *slot(const Rows &Of, Value *Row) {
    return B.CreatePtrAdd(Of.Pointers, B.CreateMul(Row, Of.Step));
  }
  Value *pointer(const Rows &Of, Value *Row) {
    return B.CreateAlignedLoad(B.getPtrTy(), slot(Of, Row), Align());
  }
  Value *address(Value *Pointer) {
    return B.CreatePtrToInt(Pointer, B.getInt64Ty());
  }
  Value *address(const Rows &Of, Value *Row) {
    return address(pointer(Of, Row));
  }
  Value *ascends(const Rows &Of);
  void sort(const Rows &Of);

  Function &F;
  IRBuilderBase &B;
  BasicBlock *Fail;
  SmallVector<AllocaInst *> Variables;
};
} // namespace

static SmallVector<Value *, 10> fieldsOf(const Rows &Of) {
  return {Of.Pointers, Of.Step, Of.Count, Of.Offset, Of.Length};
}

static StructType *recordType(IRBuilderBase &Builder) {
  Type *Number = Builder.getInt64Ty();
  return StructType::get(Builder.getPtrTy(), Number, Number, Number, Number);
}

static Value *fieldAddress(IRBuilderBase &Builder, Value *List, Value *Position,
                           unsigned Field) {
  return Builder.CreateGEP(recordType(Builder), List,
                           {Position, Builder.getInt32(Field)});
}

static void store(IRBuilderBase &Builder, const Rows &Of, Value *List,
                  Value *Position) {
  for (auto [Field, Given] : enumerate(fieldsOf(Of)))
    Builder.CreateStore(Given, fieldAddress(Builder, List, Position, Field));
}

Rows RowCode::load(Value *List, Value *Position) {
  auto Field = [&](unsigned Number) {
    return B.CreateLoad(recordType(B)->getElementType(Number),
                        fieldAddress(B, List, Position, Number));
  };
  return {Field(0), Field(1), Field(2), Field(3), Field(4)};
}

void RowCode::when(Value *Test, function_ref<void()> Body) {
  Instruction *Next = &*B.GetInsertPoint();
  B.SetInsertPoint(SplitBlockAndInsertIfThen(Test, Next, false));
  Body();
  B.SetInsertPoint(Next);
}

void RowCode::repeat(function_ref<Value *()> While, function_ref<void()> Body) {
  Instruction *Next = &*B.GetInsertPoint();
  BasicBlock *Header = Next->getParent()->splitBasicBlock(Next);
  B.SetInsertPoint(Next);
  when(While(), [&] {
    Instruction *Latch = &*B.GetInsertPoint();
    Latch->setSuccessor(0, Header);
    keepRolled(*Latch);
    Body();
  });
}

void RowCode::count(Value *Begin, Value *End, Value *Step,
                    function_ref<void(Value *)> Body) {
  Value *Counter = variable(Begin);
  repeat([&] { return B.CreateICmpSLT(get(Counter), End); },
         [&] {
           Value *Now = get(Counter);
           Body(Now);
           B.CreateStore(B.CreateAdd(Now, Step), Counter);
         });
}

void RowCode::failIf(Value *Test) {
  when(Test, [&] { B.GetInsertPoint()->setSuccessor(0, Fail); });
}

/// Whether each row ends before the next begins.
Value *RowCode::ascends(const Rows &Of) {
  Value *Row = variable(number(1));
  Value *End = variable(Of.Count);
  repeat([&] { return B.CreateICmpSLT(get(Row), get(End)); },
         [&] {
           Value *Now = get(Row);
           Value *Free =
               B.CreateAdd(address(Of, B.CreateSub(Now, number(1))), Of.Length);
           when(B.CreateICmpULT(address(Of, Now), Free),
                [&] { B.CreateStore(number(-1), End); });
           B.CreateStore(B.CreateAdd(Now, number(1)), Row);
         });
  return B.CreateIsNotNeg(get(End));
}

/// Shell's sort, with gaps that fall by a factor of about three.
void RowCode::sort(const Rows &Of) {
  Value *Gap = variable(Of.Count);
  repeat([&] { return B.CreateICmpSGT(get(Gap), number(1)); },
         [&] {
           Value *Step =
               B.CreateOr(B.CreateLShr(B.CreateMul(get(Gap), number(5)), 4), 1);
           B.CreateStore(Step, Gap);
           count(Step, Of.Count, number(1), [&](Value *Row) {
             Value *Moved = pointer(Of, Row), *Hole = variable(Row),
                   *Floor = variable(Step);
             repeat([&] { return B.CreateICmpSGE(get(Hole), get(Floor)); },
                    [&] {
                      Value *Lower = B.CreateSub(get(Hole), Step),
                            *Other = pointer(Of, Lower);
                      B.CreateStore(Of.Count, Floor);
                      when(B.CreateICmpUGT(Other, Moved), [&] {
                        B.CreateStore(Other, slot(Of, get(Hole)));
                        B.CreateStore(Lower, Hole);
                        B.CreateStore(Step, Floor);
                      });
                    });
             B.CreateStore(Moved, slot(Of, get(Hole)));
           });
         });
}

/// (List, Size): whether the first rows of the list, which ascend, meet none of
/// the others.
void RowCode::writeSearch() {
  Rows Own = load(F.getArg(0), number(0));
  Value *Lowest = address(Own, number(0));
  Value *Highest = address(Own, B.CreateSub(Own.Count, number(1)));
  count(number(1), F.getArg(1), number(1), [&](Value *Position) {
    Rows Other = load(F.getArg(0), Position);
    Value *Shift = B.CreateSub(Other.Offset, Own.Offset);
    count(number(0), Other.Count, number(1), [&](Value *Row) {
      // One of the first rows meets this one if it points between these.
      Value *Start = B.CreateAdd(address(Other, Row), Shift);
      Value *Above = B.CreateSub(Start, Own.Length),
            *Below = B.CreateAdd(Start, Other.Length);
      auto Precedes = [&](Value *A, Value *Z) {
        return B.CreateIsNeg(B.CreateSub(A, Z));
      };
      Value *EndsLater = Precedes(Lowest, Below);
      when(B.CreateAnd(EndsLater, Precedes(Above, Highest)), [&] {
        Value *First = variable(number(0)), *Left = variable(Own.Count);
        repeat([&] { return B.CreateICmpUGT(get(Left), number(1)); },
               [&] {
                 Value *Half = B.CreateLShr(get(Left), 1), *Low = get(First),
                       *Middle = B.CreateAdd(Low, Half);
                 B.CreateStore(
                     B.CreateSelect(Precedes(address(Own, Middle), Below),
                                    Middle, Low),
                     First);
                 B.CreateStore(B.CreateSub(get(Left), Half), Left);
               });
        failIf(Precedes(Above, address(Own, get(First))));
      });
    });
  });
}

/// (List, Size, Work): whether the first rows of the list meet neither each
/// other nor the others. The list has room for one more.
void RowCode::writeTest(Function &Search) {
  Value *List = F.getArg(0), *Size = F.getArg(1), *Zero = number(0),
        *One = number(1);
  Value *Chunk = B.CreateAlloca(ArrayType::get(B.getPtrTy(), ChunkRows));
  Rows Own = load(List, Zero);
  Value *Last = B.CreateSub(Own.Count, One), *Lowest = address(Own, Zero);
  Value *Descends = B.CreateICmpUGT(Lowest, address(Own, Last));
  Own.Pointers = slot(Own, B.CreateSelect(Descends, Last, Zero));
  Own.Step = B.CreateSelect(Descends, B.CreateNeg(Own.Step), Own.Step);
  Value *IsSorted = ascends(Own);
  when(IsSorted, [&] {
    store(B, Own, List, Zero);
    failIf(B.CreateNot(B.CreateCall(&Search, {List, Size})));
  });
  when(B.CreateNot(IsSorted), [&] {
    Value *Cost = B.CreateMul(B.CreateUDiv(Last, number(ChunkRows)),
                              number(WorkPerChunk));
    failIf(B.CreateICmpUGT(B.CreateMul(Cost, Own.Count), F.getArg(2)));
    count(Zero, Own.Count, number(ChunkRows), [&](Value *Begin) {
      Rows Sorted = Own, Later = Own;
      Value *Left = B.CreateSub(Own.Count, Begin);
      Sorted.Pointers = Chunk;
      Sorted.Step = number(F.getDataLayout().getPointerSize());
      Sorted.Count =
          B.CreateBinaryIntrinsic(Intrinsic::smin, Left, number(ChunkRows));
      count(Zero, Sorted.Count, One, [&](Value *Row) {
        Value *Pointer = pointer(Own, B.CreateAdd(Begin, Row));
        B.CreateStore(Pointer, slot(Sorted, Row));
      });
      sort(Sorted);
      failIf(B.CreateNot(ascends(Sorted)));
      Later.Pointers = slot(Own, B.CreateAdd(Begin, Sorted.Count));
      Later.Count = B.CreateSub(Left, Sorted.Count);
      store(B, Sorted, List, Zero);
      store(B, Later, List, Size);
      failIf(
          B.CreateNot(B.CreateCall(&Search, {List, B.CreateAdd(Size, One)})));
    });
  });
}

Value *chainfold::writeRowTest(const Rows &Own, ArrayRef<Rows> Others,
                               Value *Work, const Heritage &From,
                               IRBuilderBase &Builder) {
  Type *Number = Builder.getInt64Ty(), *Pointer = Builder.getPtrTy(),
       *Flag = Builder.getInt1Ty();
  Function &Test =
      sharedHelper("rows", From, Flag, {Pointer, Number, Number},
                   [&](Function &F, IRBuilderBase &Inside) {
                     RowCode(F, Inside).writeTest(sharedHelper(
                         "search", From, Flag, {Pointer, Number},
                         [](Function &Search, IRBuilderBase &There) {
                           RowCode(Search, There).writeSearch();
                         }));
                   });
  BasicBlock &Entry = Builder.GetInsertBlock()->getParent()->front();
  Value *List =
      IRBuilder<>(&Entry.front())
          .CreateAlloca(ArrayType::get(recordType(Builder), Others.size() + 2));
  Builder.CreateLifetimeStart(List);
  store(Builder, Own, List, Builder.getInt64(0));
  for (auto [Position, Each] : enumerate(Others))
    store(Builder, Each, List, Builder.getInt64(Position + 1));
  Value *AreApart = Builder.CreateCall(
      &Test, {List, Builder.getInt64(Others.size() + 1), Work});
  Builder.CreateLifetimeEnd(List);
  return AreApart;
}
