//===- Emitter.cpp - The parts of a statement as IR -----------------------===//

#include "chainfold/Matmul/Kernels/Emitter.h"
#include "chainfold/Support/Compat.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

Type *chainfold::typeOf(ElementType Of, LLVMContext &Context) {
  if (!Of.IsFloat)
    return IntegerType::get(Context, Of.Bits);
  Type *Part =
      Of.Bits == 32 ? Type::getFloatTy(Context) : Type::getDoubleTy(Context);
  return Of.IsComplex ? StructType::get(Part, Part) : Part;
}

FastMathFlags chainfold::flagsOf(Permission Permits) {
  // Not nnan or ninf: they would make poison of what the option only lets vary.
  FastMathFlags Flags;
  Flags.setAllowReassoc(Permits.Regroup);
  Flags.setAllowContract(Permits.Fuse);
  Flags.setNoSignedZeros(Permits.IgnoreZeroSign);
  Flags.setAllowReciprocal(Permits.Approximate);
  Flags.setApproxFunc(Permits.Approximate);
  return Flags;
}

Emitter::Emitter(IRBuilderBase &Builder, ArrayRef<Value *> Symbols)
    : Builder(Builder) {
  for (auto [Position, Symbol] : enumerate(Symbols))
    if (Symbol)
      Atoms[FirstSymbol + Position] = Symbol;
}

Value *Emitter::polynomial(const Polynomial &P) {
  Value *Total = nullptr;
  for (const Term &Each : P.terms()) {
    // Symbols come first, so that their product is invariant in the loops.
    Value *Product = Each.Coefficient == 1 && !Each.isConstant()
                         ? nullptr
                         : Builder.getInt64(uint64_t(Each.Coefficient));
    for (AtomId Atom : Each.Atoms) {
      Value *Factor =
          Builder.CreateSExtOrTrunc(valueOf(Atom), Builder.getInt64Ty());
      Product = Product ? Builder.CreateMul(Factor, Product) : Factor;
    }
    Total = Total ? Builder.CreateAdd(Total, Product) : Product;
  }
  return Total ? Total : Builder.getInt64(0);
}

Value *Emitter::address(const Access &Place) {
  auto Advance = [&](Value *Base, const Polynomial &Bytes) {
    return Bytes.isZero() ? Base
                          : Builder.CreatePtrAdd(Base, polynomial(Bytes));
  };
  Value *Base = valueOf(Place.Buffer);
  if (Place.Row)
    Base = Builder.CreateAlignedLoad(Builder.getPtrTy(),
                                     Advance(Base, *Place.Row), Align());
  return Advance(Base, Place.Address);
}

/// \p Scalar, as a vector if \p Like is one.
static Type *shapedLike(Type *Scalar, Value *Like) {
  return Like->getType()->getWithNewType(Scalar);
}

static Value *writeOpaque(IRBuilderBase &Builder, StringRef Name, Type *Result,
                          ArrayRef<Value *> Operands) {
  Module &M = *Builder.GetInsertBlock()->getModule();
  Result = shapedLike(Result, Operands.front());
  if (Name.starts_with("llvm."))
    return Builder.CreateIntrinsic(Result, findIntrinsic(Name), Operands);
  auto [Opcode, Predicate] = Name.split(' ');
  if (Opcode == "select")
    return Builder.CreateSelect(Operands[0], Operands[1], Operands[2]);
  if (Opcode == "bitcast")
    return Builder.CreateBitCast(Operands[0], Result);
  if (Opcode == "freeze")
    return Builder.CreateFreeze(Operands[0]);
  if (!Predicate.empty())
    for (CmpInst::Predicate Known : Opcode == "fcmp"
                                        ? CmpInst::FCmpPredicates()
                                        : CmpInst::ICmpPredicates())
      if (CmpInst::getPredicateName(Known) == Predicate)
        return Builder.CreateCmp(Known, Operands[0], Operands[1]);
  for (unsigned Known :
       seq<unsigned>(Instruction::BinaryOpsBegin, Instruction::BinaryOpsEnd))
    if (Opcode == Instruction::getOpcodeName(Known))
      return Builder.CreateBinOp(Instruction::BinaryOps(Known), Operands[0],
                                 Operands[1]);

  auto Call = [&](ArrayRef<Value *> Arguments) {
    SmallVector<Type *> Types;
    for (Value *Argument : Arguments)
      Types.push_back(Argument->getType());
    CallInst *New = Builder.CreateCall(
        M.getOrInsertFunction(
            Name, FunctionType::get(Result->getScalarType(), Types, false)),
        Arguments);
    if (Function *Callee = New->getCalledFunction())
      New->setCallingConv(Callee->getCallingConv());
    New->setDoesNotAccessMemory();
    New->setDoesNotThrow();
    return New;
  };
  auto *Vector = dyn_cast<FixedVectorType>(Result);
  if (!Vector)
    return Call(Operands);
  Value *Lanes = PoisonValue::get(Vector);
  for (unsigned Lane : seq(Vector->getNumElements())) {
    SmallVector<Value *> Arguments;
    for (Value *Operand : Operands)
      Arguments.push_back(Builder.CreateExtractElement(Operand, Lane));
    Lanes = Builder.CreateInsertElement(Lanes, Call(Arguments), Lane);
  }
  return Lanes;
}

static Value *writeReal(IRBuilderBase &Builder, const Expr &Node,
                        ArrayRef<Value *> Operands) {
  bool IsFloat = Node->Type.IsFloat;
  Value *A = Operands.front(), *B = Operands[Operands.size() > 1];
  Type *Result = typeOf(Node->Type.part(), Builder.getContext());
  switch (Node->Kind) {
  case Op::Add:
    return IsFloat ? Builder.CreateFAdd(A, B) : Builder.CreateAdd(A, B);
  case Op::Subtract:
    return IsFloat ? Builder.CreateFSub(A, B) : Builder.CreateSub(A, B);
  case Op::Multiply:
    return IsFloat ? Builder.CreateFMul(A, B) : Builder.CreateMul(A, B);
  case Op::MultiplyAdd:
    return IsFloat ? Builder.CreateIntrinsic(Intrinsic::fmuladd, A->getType(),
                                             Operands)
                   : Builder.CreateAdd(Builder.CreateMul(A, B), Operands[2]);
  case Op::Divide:
    return Builder.CreateFDiv(A, B);
  case Op::Negate:
    return IsFloat ? Builder.CreateFNeg(A) : Builder.CreateNeg(A);
  case Op::Conjugate:
    return A;
  case Op::Convert:
    Result = shapedLike(Result, A);
    return Builder.CreateCast(
        CastInst::getCastOpcode(A, Node->Number, Result, Node->Number), A,
        Result);
  default:
    return writeOpaque(Builder, Node->Name, Result, Operands);
  }
}

Value *Emitter::operation(const Expr &Node, ArrayRef<Value *> Operands) {
  auto Pair = [&](Value *Real, Value *Imaginary) {
    Value *Empty =
        PoisonValue::get(StructType::get(Real->getType(), Real->getType()));
    return Builder.CreateInsertValue(Builder.CreateInsertValue(Empty, Real, 0),
                                     Imaginary, 1);
  };
  if (Node.is(Op::Complex))
    return Pair(Operands[0], Operands[1]);
  if (Node.is(Op::RealPart) || Node.is(Op::ImaginaryPart))
    return Builder.CreateExtractValue(Operands[0], Node.is(Op::ImaginaryPart));
  if (!Node->Type.IsComplex)
    return writeReal(Builder, Node, Operands);

  SmallVector<Value *, 3> Re, Im;
  for (Value *Operand : Operands) {
    Re.push_back(Builder.CreateExtractValue(Operand, 0));
    Im.push_back(Builder.CreateExtractValue(Operand, 1));
  }
  if (Node.is(Op::Conjugate))
    return Pair(Re[0], Builder.CreateFNeg(Im[0]));
  if (!Node.is(Op::Multiply) && !Node.is(Op::MultiplyAdd)) {
    assert(!Node.is(Op::Divide) && !Node.is(Op::Opaque) && "not of parts");
    Value *Real = writeReal(Builder, Node, Re);
    return Pair(Real, writeReal(Builder, Node, Im));
  }
  Value *AC = Builder.CreateFMul(Re[0], Re[1]),
        *BD = Builder.CreateFMul(Im[0], Im[1]),
        *AD = Builder.CreateFMul(Re[0], Im[1]),
        *BC = Builder.CreateFMul(Im[0], Re[1]);
  Value *Real = Builder.CreateFSub(AC, BD),
        *Imaginary = Builder.CreateFAdd(AD, BC);
  if (Node.is(Op::MultiplyAdd)) {
    Real = Builder.CreateFAdd(Real, Re[2]);
    Imaginary = Builder.CreateFAdd(Imaginary, Im[2]);
  }
  return Pair(Real, Imaginary);
}

void Emitter::branch(Value *Test, function_ref<void()> Then,
                     function_ref<void()> Else) {
  Carried None;
  writeBranch(
      Builder, Test, None, [&](Carried &) { Then(); },
      [&](Carried &) { Else(); });
}

static Instruction &leaveToLLVM(Instruction &Latch) {
  Latch.setMetadata(LLVMContext::MD_loop, nullptr);
  return Latch;
}

Instruction &Emitter::steps(Value *Begin, Value *End, int64_t Step,
                            function_ref<void(Value *)> Body) {
  return strides(Begin, End, [&](Value *Index) {
    Body(Index);
    return Builder.getInt64(Step);
  });
}

Instruction &Emitter::strides(Value *Begin, Value *End,
                              function_ref<Value *(Value *)> Body) {
  Carried None;
  return leaveToLLVM(
      writeStrides(Builder, Begin, End, None,
                   [&](Value *Index, Carried &) { return Body(Index); }));
}

/// \p Body takes and gives the value that the loop carries, if \p Start is one.
Value *Emitter::loop(const Range &Over, Value *Start,
                     function_ref<Value *(Value *)> Body) {
  Value *Begin = polynomial(Over.Begin), *End = polynomial(Over.End);
  Carried State(Start ? 1 : 0, Start);
  leaveToLLVM(
      writeLoop(Builder, Begin, End, State, [&](Value *Index, Carried &Values) {
        bind(Over.Index, Index);
        if (Value *Next = Body(Start ? Values[0] : nullptr); Start)
          Values[0] = Next;
      }));
  return Start ? State[0] : nullptr;
}

void Emitter::loops(ArrayRef<Range> Ranges, function_ref<void()> Body) {
  if (Ranges.empty())
    return Body();
  loop(Ranges.front(), nullptr, [&](Value *) {
    loops(Ranges.drop_front(), Body);
    return nullptr;
  });
}

Value *Emitter::sum(const Expr &Node, ArrayRef<Range> Ranges, Value *Start) {
  if (!Ranges.empty())
    return loop(Ranges.front(), Start, [&](Value *Carried) {
      return sum(Node, Ranges.drop_front(), Carried);
    });
  SaveAndRestore Inner(Partial, Start);
  return element(Node[1]);
}

Value *Emitter::choice(const Expr &Node) {
  Value *Tested = polynomial(Node->Place.Address);
  Value *Passes = Node.is(Op::IfZero) ? Builder.CreateIsNull(Tested)
                                      : Builder.CreateIsNotNeg(Tested);
  if (!Node.contains([](const Expr &Part) {
        return !Part->Operands.empty() && Part->Kind != Op::IfZero &&
               Part->Kind != Op::IfNotNegative;
      }) &&
      !Node.contains(Op::Load)) {
    Value *Then = element(Node[0]);
    return Builder.CreateSelect(Passes, Then, element(Node[1]));
  }
  Instruction *Next = &*Builder.GetInsertPoint(), *Ends[2];
  SplitBlockAndInsertIfThenElse(Passes, Next, &Ends[0], &Ends[1]);
  Builder.SetInsertPoint(Next);
  PHINode *Chosen =
      Builder.CreatePHI(typeOf(Node->Type, Builder.getContext()), 2);
  for (unsigned Side : {0, 1}) {
    Builder.SetInsertPoint(Ends[Side]);
    Value *Result = element(Node[Side]);
    Chosen->addIncoming(Result, Ends[Side]->getParent());
  }
  Builder.SetInsertPoint(Next);
  return Chosen;
}

Value *Emitter::element(const Expr &Node) {
  Type *Ty = typeOf(Node->Type, Builder.getContext());
  switch (Node->Kind) {
  case Op::Load:
    return Builder.CreateAlignedLoad(Ty, address(Node->Place), Align());
  case Op::Symbol:
    return valueOf(Node->Number);
  case Op::Constant:
    return Builder.CreateBitCast(Builder.getIntN(Node->Type.Bits, Node->Number),
                                 Ty);
  case Op::Position:
    return Builder.CreateSExtOrTrunc(polynomial(Node->Place.Address), Ty);
  case Op::Partial:
    return Partial;
  case Op::Sum:
    return sum(Node, Node->Ranges, element(Node[0]));
  case Op::IfZero:
  case Op::IfNotNegative:
    return choice(Node);
  default:
    SmallVector<Value *, 3> Operands;
    for (const Expr &Operand : Node->Operands)
      Operands.push_back(element(Operand));
    return operation(Node, Operands);
  }
}

void Emitter::statement(const Statement &S) {
  IRBuilderBase::FastMathFlagGuard Guard(Builder);
  Builder.setFastMathFlags(flagsOf(S.Permits));
  loops(S.Ranges, [&] {
    Value *Result = element(S.Value);
    Builder.CreateAlignedStore(Result, address(S.Output), Align());
  });
}
