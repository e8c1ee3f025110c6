//===- Compile.cpp - From LLVM IR to a register program -------------------===//

#include "Program.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/IR/ConstantRange.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include <optional>

using namespace llvm;
using namespace refines;

static std::optional<Opcode> getIntrinsicOpcode(Intrinsic::ID ID) {
  static const DenseMap<unsigned, Opcode> Table = {
      {Intrinsic::umin, Opcode::UMin},
      {Intrinsic::umax, Opcode::UMax},
      {Intrinsic::smin, Opcode::SMin},
      {Intrinsic::smax, Opcode::SMax},
      {Intrinsic::ucmp, Opcode::UCmp},
      {Intrinsic::scmp, Opcode::SCmp},
      {Intrinsic::abs, Opcode::Abs},
      {Intrinsic::ctpop, Opcode::CtPop},
      {Intrinsic::ctlz, Opcode::Ctlz},
      {Intrinsic::cttz, Opcode::Cttz},
      {Intrinsic::bitreverse, Opcode::BitReverse},
      {Intrinsic::bswap, Opcode::ByteSwap},
      {Intrinsic::fshl, Opcode::FShl},
      {Intrinsic::fshr, Opcode::FShr},
      {Intrinsic::uadd_sat, Opcode::UAddSat},
      {Intrinsic::usub_sat, Opcode::USubSat},
      {Intrinsic::sadd_sat, Opcode::SAddSat},
      {Intrinsic::ssub_sat, Opcode::SSubSat},
      {Intrinsic::ushl_sat, Opcode::UShlSat},
      {Intrinsic::sshl_sat, Opcode::SShlSat},
      {Intrinsic::assume, Opcode::Assume}};
  auto It = Table.find(ID);
  return It == Table.end() ? std::nullopt : std::optional(It->second);
}

/// The step that does what an instruction does, on the same operands.
static std::optional<Opcode> getOpcode(unsigned InstructionOpcode) {
  static const DenseMap<unsigned, Opcode> Table = {
      {Instruction::Add, Opcode::Add},
      {Instruction::Sub, Opcode::Sub},
      {Instruction::Mul, Opcode::Mul},
      {Instruction::UDiv, Opcode::UDiv},
      {Instruction::SDiv, Opcode::SDiv},
      {Instruction::URem, Opcode::URem},
      {Instruction::SRem, Opcode::SRem},
      {Instruction::Shl, Opcode::Shl},
      {Instruction::LShr, Opcode::LShr},
      {Instruction::AShr, Opcode::AShr},
      {Instruction::And, Opcode::And},
      {Instruction::Or, Opcode::Or},
      {Instruction::Xor, Opcode::Xor},
      {Instruction::Trunc, Opcode::Trunc},
      {Instruction::ZExt, Opcode::ZExt},
      {Instruction::SExt, Opcode::SExt},
      {Instruction::PtrToInt, Opcode::Trunc},
      {Instruction::Select, Opcode::Select},
      {Instruction::Freeze, Opcode::Freeze},
      {Instruction::Unreachable, Opcode::Unreachable}};
  auto It = Table.find(InstructionOpcode);
  return It == Table.end() ? std::nullopt : std::optional(It->second);
}

static uint8_t getFlags(const Instruction &I) {
  if (!I.hasPoisonGeneratingFlags())
    return 0;
  if (isa<OverflowingBinaryOperator, TruncInst>(I))
    return (I.hasNoUnsignedWrap() ? NUW : 0) | (I.hasNoSignedWrap() ? NSW : 0);
  return Strict;
}

namespace {

class Compiler {
public:
  explicit Compiler(const Function &F)
      : F(F), DL(F.getParent()->getDataLayout()) {}

  Expected<Program> run();

private:
  template <typename T> void reject(const T &What) {
    if (Unmodelled.empty())
      raw_string_ostream(Unmodelled) << What;
  }

  uint8_t getWidth(Type *Ty);
  uint32_t addRegister(Cell Content = {});
  uint32_t addConstant(uint64_t Bits, unsigned Width);
  uint32_t getRegister(const Value *V);
  uint32_t emit(Opcode Op, uint8_t Flags, uint8_t Width, uint32_t A,
                uint32_t B = 0, uint32_t C = 0);
  uint32_t emitCast(Opcode Op, uint8_t Flags, uint8_t From, uint8_t To,
                    uint32_t A);
  void emitOnOperands(Opcode Op, const Instruction &I, unsigned Count);
  void define(const Value &V, uint32_t Register);

  void constrainRange(uint32_t Register, const ConstantRange &Range);
  void constrain(uint32_t Register, AttributeSet Attributes);
  void constrainByMetadata(const Instruction &I);

  void compileInstruction(const Instruction &I);
  void compileCompare(const ICmpInst &Compare);
  void compileAddress(const GetElementPtrInst &GEP);
  void compileCall(const IntrinsicInst &Call);
  void compileOverflow(const ExtractValueInst &Extract);
  void compileEdge(const BasicBlock *From, const BasicBlock *To);
  void compileEdgeIf(const Value *Tested, uint64_t Bits, const BasicBlock *From,
                     const BasicBlock *To);

  const Function &F;
  const DataLayout &DL;
  Program Result;
  DenseMap<const Value *, uint32_t> Registers;
  SmallVector<std::pair<size_t, const BasicBlock *>> Jumps;
  std::string Unmodelled;
};

} // namespace

uint8_t Compiler::getWidth(Type *Ty) {
  if (Ty->isVoidTy())
    return 1;
  if (Ty->isIntegerTy() && Ty->getIntegerBitWidth() <= 64)
    return Ty->getIntegerBitWidth();
  if (Ty == PointerType::getUnqual(F.getContext()) &&
      DL.getPointerSizeInBits() == DL.getIndexSizeInBits(0) &&
      DL.getPointerSizeInBits() <= 64)
    return DL.getPointerSizeInBits();
  reject(*Ty);
  return 1;
}

uint32_t Compiler::addRegister(Cell Content) {
  Result.Registers.push_back(Content);
  return Result.Registers.size() - 1;
}

uint32_t Compiler::addConstant(uint64_t Bits, unsigned Width) {
  return addRegister({Bits & maskTrailingOnes<uint64_t>(Width)});
}

uint32_t Compiler::getRegister(const Value *V) {
  uint8_t Width = getWidth(V->getType());
  if (isa<PoisonValue>(V))
    return addRegister(Cell::poison());
  if (isa<UndefValue>(V) && V->getType()->isIntegerTy())
    return emit(Opcode::Undef, 0, Width, 0);
  if (const auto *Int = dyn_cast<ConstantInt>(V))
    return addConstant(Int->getLimitedValue(), Width);
  if (!isa<Argument, Instruction>(V))
    reject(*V);
  uint32_t &Register = Registers[V];
  if (!Register)
    Register = addRegister();
  return Register;
}

uint32_t Compiler::emit(Opcode Op, uint8_t Flags, uint8_t Width, uint32_t A,
                        uint32_t B, uint32_t C) {
  uint32_t Dest = addRegister();
  Result.Steps.push_back({Op, Flags, Width, Width, Dest, A, B, C});
  return Dest;
}

uint32_t Compiler::emitCast(Opcode Op, uint8_t Flags, uint8_t From, uint8_t To,
                            uint32_t A) {
  uint32_t Dest = emit(Op, Flags, From, A);
  Result.Steps.back().ResultWidth = To;
  return Dest;
}

void Compiler::emitOnOperands(Opcode Op, const Instruction &I, unsigned Count) {
  uint32_t In[3] = {};
  for (unsigned N = 0; N < Count; ++N)
    In[N] = getRegister(I.getOperand(N));
  uint8_t Width = Count ? getWidth(I.getOperand(0)->getType()) : 1;
  uint32_t Dest = I.getType()->isVoidTy() ? 0 : getRegister(&I);
  Result.Steps.push_back({Op, getFlags(I), Width, getWidth(I.getType()), Dest,
                          In[0], In[1], In[2]});
}

void Compiler::define(const Value &V, uint32_t Register) {
  uint8_t Width = getWidth(V.getType());
  Result.Steps.push_back(
      {Opcode::Copy, 0, Width, Width, getRegister(&V), Register, 0, 0});
}

void Compiler::constrainRange(uint32_t Register, const ConstantRange &Range) {
  if (Range.getBitWidth() > 64 || Range.isFullSet())
    return;
  uint8_t Width = Range.getBitWidth();
  uint32_t Low = addConstant(Range.getLower().getZExtValue(), Width);
  uint32_t High = addConstant(Range.getUpper().getZExtValue(), Width);
  Result.Steps.push_back(
      {Opcode::InRange, 0, Width, Width, Register, Register, Low, High});
}

void Compiler::constrain(uint32_t Register, AttributeSet Attributes) {
  // These say how a value is passed or what the body does with it.
  static const StringRef Harmless[] = {
      "noundef",  "range",       "zeroext",  "signext",  "nocapture",
      "captures", "readonly",    "readnone", "returned", "writeonly",
      "immarg",   "initializes", "noalias"};
  for (Attribute A : Attributes)
    if (A.isStringAttribute() ||
        !is_contained(Harmless,
                      Attribute::getNameFromAttrKind(A.getKindAsEnum())))
      reject(A.getAsString());
  if (Attributes.hasAttribute(Attribute::Range))
    constrainRange(Register,
                   Attributes.getAttribute(Attribute::Range).getRange());
  if (Attributes.hasAttribute(Attribute::NoUndef))
    emit(Opcode::NoUndef, 0, 1, Register);
}

void Compiler::constrainByMetadata(const Instruction &I) {
  if (const MDNode *Range = I.getMetadata(LLVMContext::MD_range)) {
    if (Range->getNumOperands() != 2)
      return reject(I);
    constrainRange(getRegister(&I), getConstantRangeFromMetadata(*Range));
  }
  if (I.hasMetadata(LLVMContext::MD_noundef))
    emit(Opcode::NoUndef, 0, 1, getRegister(&I));
}

void Compiler::compileCompare(const ICmpInst &Compare) {
  ICmpInst::Predicate Test = Compare.getPredicate();
  bool IsStrict = ICmpInst::isStrictPredicate(Test);
  Opcode Op = Test == ICmpInst::ICMP_EQ   ? Opcode::Eq
              : Test == ICmpInst::ICMP_NE ? Opcode::Ne
              : Compare.isSigned() ? (IsStrict ? Opcode::SLt : Opcode::SLe)
                                   : (IsStrict ? Opcode::ULt : Opcode::ULe);
  emitOnOperands(Op, Compare, 2);
  if (ICmpInst::isGT(Test) || ICmpInst::isGE(Test))
    std::swap(Result.Steps.back().A, Result.Steps.back().B);
}

void Compiler::compileAddress(const GetElementPtrInst &GEP) {
  uint8_t Width = getWidth(GEP.getType());
  uint8_t Wrap = (GEP.hasNoUnsignedWrap() ? NUW : 0) |
                 (GEP.hasNoUnsignedSignedWrap() ? NSW : 0);
  uint32_t Pointer = getRegister(GEP.getPointerOperand());
  uint32_t Total = 0;
  for (auto It = gep_type_begin(GEP); It != gep_type_end(GEP); ++It) {
    const Value *Index = It.getOperand();
    uint32_t Bytes;
    if (StructType *Struct = It.getStructTypeOrNull()) {
      uint64_t Field = cast<Constant>(Index)->getUniqueInteger().getZExtValue();
      Bytes = addConstant(DL.getStructLayout(Struct)->getElementOffset(Field),
                          Width);
    } else {
      TypeSize Stride = It.getSequentialElementStride(DL);
      if (Stride.isScalable())
        return reject(GEP);
      uint8_t From = getWidth(Index->getType());
      Bytes = getRegister(Index);
      if (From < Width)
        Bytes = emitCast(Opcode::SExt, 0, From, Width, Bytes);
      else if (From > Width)
        Bytes = emitCast(Opcode::Trunc, Wrap, From, Width, Bytes);
      Bytes = emit(Opcode::Mul, Wrap, Width, Bytes, addConstant(Stride, Width));
    }
    // The running total is an operand only so that its overflow is poison.
    Total = Total ? emit(Opcode::Add, Wrap, Width, Total, Bytes) : Bytes;
    Pointer = emit(Opcode::Offset, Wrap | (GEP.isInBounds() ? Strict : 0),
                   Width, Pointer, Bytes, Total);
  }
  define(GEP, Pointer);
}

void Compiler::compileCall(const IntrinsicInst &Call) {
  if (isa<DbgInfoIntrinsic>(Call))
    return;
  AttributeList Attributes = Call.getAttributes();
  if (Call.hasOperandBundles())
    return reject(Call);
  for (const Use &Arg : Call.args()) {
    AttributeSet OfArg = Attributes.getParamAttrs(Arg.getOperandNo());
    if (OfArg.hasAttribute(Attribute::Range))
      return reject(Call);
    if (OfArg.hasAttributes())
      constrain(getRegister(Arg), OfArg);
  }
  // Each field of an overflow result is computed where it is extracted.
  if (isa<WithOverflowInst>(Call) && !Attributes.hasRetAttrs())
    return;
  std::optional<Opcode> Op = getIntrinsicOpcode(Call.getIntrinsicID());
  if (!Op)
    return reject(Call);
  emitOnOperands(*Op, Call, Call.arg_size());
  Result.Steps.back().Flags = 0;
  if (Attributes.hasRetAttrs())
    constrain(getRegister(&Call), Attributes.getRetAttrs());
}

void Compiler::compileOverflow(const ExtractValueInst &Extract) {
  const auto *Call = dyn_cast<WithOverflowInst>(Extract.getAggregateOperand());
  if (!Call || Call->getParent() != Extract.getParent())
    return reject(Extract);
  Opcode Op = *getOpcode(Call->getBinaryOp());
  uint8_t Width = getWidth(Call->getLHS()->getType());
  uint32_t A = getRegister(Call->getLHS()), B = getRegister(Call->getRHS());
  if (Extract.getIndices()[0] == 0)
    return define(Extract, emit(Op, 0, Width, A, B));
  uint8_t Kind = Call->isSigned() ? NSW : NUW;
  define(Extract, emit(Opcode::Overflows, Kind, Width, A, B,
                       addConstant(static_cast<uint64_t>(Op), 8)));
}

void Compiler::compileEdge(const BasicBlock *From, const BasicBlock *To) {
  // Phis take their values all at once.
  SmallVector<uint32_t> Incoming;
  for (const PHINode &Phi : To->phis())
    Incoming.push_back(emit(Opcode::Copy, 0, getWidth(Phi.getType()),
                            getRegister(Phi.getIncomingValueForBlock(From))));
  for (auto [Phi, Register] : zip(To->phis(), Incoming))
    define(Phi, Register);
  Jumps.emplace_back(Result.Steps.size(), To);
  emit(Opcode::Jump, 0, 1, 0);
}

void Compiler::compileEdgeIf(const Value *Tested, uint64_t Bits,
                             const BasicBlock *From, const BasicBlock *To) {
  uint32_t Register = getRegister(Tested);
  size_t Skip = Result.Steps.size();
  emit(Opcode::JumpUnless, 0, 1, Register, addConstant(Bits, 64));
  compileEdge(From, To);
  Result.Steps[Skip].Dest = Result.Steps.size();
}

void Compiler::compileInstruction(const Instruction &I) {
  const BasicBlock *Block = I.getParent();
  if (std::optional<Opcode> Op = getOpcode(I.getOpcode()))
    return emitOnOperands(*Op, I, I.getNumOperands());
  if (isa<PHINode>(I))
    return;
  if (const auto *Compare = dyn_cast<ICmpInst>(&I))
    return compileCompare(*Compare);
  if (const auto *GEP = dyn_cast<GetElementPtrInst>(&I))
    return compileAddress(*GEP);
  if (const auto *Call = dyn_cast<IntrinsicInst>(&I))
    return compileCall(*Call);
  if (const auto *Extract = dyn_cast<ExtractValueInst>(&I))
    return compileOverflow(*Extract);
  if (const auto *Load = dyn_cast<LoadInst>(&I);
      Load && Load->isSimple() && Load->getType()->isIntegerTy())
    return emitOnOperands(Opcode::Load, I, 1);
  if (const auto *Store = dyn_cast<StoreInst>(&I); Store && Store->isSimple())
    return emitOnOperands(Opcode::Store, I, 2);
  if (const auto *Return = dyn_cast<ReturnInst>(&I)) {
    const Value *V = Return->getReturnValue();
    uint32_t Register = V ? getRegister(V) : 0;
    constrain(Register, F.getAttributes().getRetAttrs());
    emit(Opcode::Return, 0, 1, Register);
    return;
  }
  if (const auto *Branch = dyn_cast<BranchInst>(&I)) {
    if (Branch->isConditional())
      compileEdgeIf(Branch->getCondition(), 0, Block, Branch->getSuccessor(1));
    return compileEdge(Block, Branch->getSuccessor(0));
  }
  const auto *Switch = dyn_cast<SwitchInst>(&I);
  if (!Switch)
    return reject(I);
  emit(Opcode::NoUndef, 0, 1, getRegister(Switch->getCondition()));
  for (const auto &Case : Switch->cases())
    compileEdgeIf(Switch->getCondition(),
                  Case.getCaseValue()->getLimitedValue(), Block,
                  Case.getCaseSuccessor());
  compileEdge(Block, Switch->getDefaultDest());
}

Expected<Program> Compiler::run() {
  addRegister();
  for (const Argument &Arg : F.args())
    getRegister(&Arg);
  for (const Argument &Arg : F.args())
    constrain(getRegister(&Arg),
              F.getAttributes().getParamAttrs(Arg.getArgNo()));

  DenseMap<const BasicBlock *, uint32_t> Starts;
  for (const BasicBlock &Block : F) {
    Starts[&Block] = Result.Steps.size();
    for (const Instruction &I : Block) {
      compileInstruction(I);
      constrainByMetadata(I);
    }
  }
  for (auto [Jump, Target] : Jumps)
    Result.Steps[Jump].Dest = Starts[Target];
  if (!Unmodelled.empty())
    return createStringError("not modelled: " + StringRef(Unmodelled).trim());
  return std::move(Result);
}

Expected<Program> refines::compile(const Function &F) {
  return Compiler(F).run();
}
