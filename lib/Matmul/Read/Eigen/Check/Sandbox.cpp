//===- Sandbox.cpp - Memory, branches and calls ---------------------------===//

#include "chainfold/Matmul/Read/Eigen/Check/Sandbox.h"
#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "chainfold/Matmul/Read/Eigen/Survey.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;
using namespace llvm::support;
using namespace chainfold;
using namespace chainfold::eigen;

static constexpr uint64_t MaxMemory = 64 << 20, Alignment = 64;
static constexpr unsigned MaxDepth = 256;
/// What a field gets that no getter has defined: the bytes that it points to,
/// or its value.
static constexpr uint64_t AnyBytes = 65536, AnyNumber = 1;
/// Times a byte, eight such bytes.
static constexpr uint64_t EachByte = 0x0101010101010101;

void Sandbox::fail(const Twine &Why) {
  if (Failure.empty())
    Failure = Why.str();
  StepsLeft = 0;
}

void Sandbox::start(uint64_t Steps) {
  Failure.clear();
  Decisions.clear();
  StepsLeft = Steps;
}

void Sandbox::clear() {
  Top = FirstObject;
  HeapTop = Older = 0;
  allocate(0);
}

uint64_t Sandbox::allocate(uint64_t Bytes, uint8_t Marks) {
  if (Bytes > MaxMemory || Top + Bytes > MaxMemory) {
    fail("needs too much memory to be checked");
    return 0;
  }
  uint64_t Address = alignTo(Top, Bytes < Alignment / 2 ? 16 : Alignment);
  Top = Address + Bytes;
  // Every access takes a whole word.
  if (Top + sizeof(uint64_t) > Memory.size()) {
    Memory.resize(Top + AnyBytes);
    MemoryMarks.resize(Memory.size());
  }
  std::fill_n(&Memory[Address], Bytes, 0);
  std::fill_n(&MemoryMarks[Address], Bytes, Marks);
  return Address;
}

bool Sandbox::isValid(uint64_t Address, uint64_t Bytes) {
  if (Address >= FirstGlobal && Address <= Top && Bytes <= Top - Address)
    return true;
  fail("uses memory that is not an operand's");
  return false;
}

static uint64_t maskOf(unsigned Bytes) {
  return ~uint64_t(0) >> (64 - 8 * Bytes);
}

Cell Sandbox::load(uint64_t Address, unsigned Bytes) {
  // An assertion may read a flag that matters only if it fails.
  if (Address == Foreign && Bytes == 1)
    return {0, OfUser};
  if (!isValid(Address, Bytes))
    return {};
  uint64_t Marks = endian::read64le(&MemoryMarks[Address]) & maskOf(Bytes);
  Marks |= Marks >> 32;
  Marks |= Marks >> 16;
  return {endian::read64le(&Memory[Address]) & maskOf(Bytes),
          uint8_t((Marks | Marks >> 8) & ~Writable)};
}

void Sandbox::store(uint64_t Address, unsigned Bytes, Cell Value) {
  if (!isValid(Address, Bytes))
    return;
  uint64_t Mask = maskOf(Bytes), Open = Mask & (EachByte * Writable),
           Marks = endian::read64le(&MemoryMarks[Address]);
  if (Value.Marks & OfUser)
    return decide({}, Value, false);
  if (Address < Older && (Marks & Open) != Open)
    return fail("writes outside its target");
  endian::write64le(&MemoryMarks[Address],
                    (Marks & (~Mask | Open)) | (EachByte * Value.Marks & Mask));
  endian::write64le(&Memory[Address],
                    (endian::read64le(&Memory[Address]) & ~Mask) |
                        (Value.Bits & Mask));
}

void Sandbox::fill(uint64_t Address, uint64_t Bytes, Cell Byte) {
  if (Bytes && isValid(Address, Bytes))
    for (uint64_t At : seq(Bytes))
      store(Address + At, 1, Byte);
}

void Sandbox::copy(uint64_t To, uint64_t From, uint64_t Bytes) {
  if (!Bytes || !isValid(To, Bytes) || !isValid(From, Bytes))
    return;
  for (uint64_t Count : seq(Bytes)) {
    uint64_t At = To < From ? Count : Bytes - 1 - Count;
    store(To + At, 1, load(From + At, 1));
  }
}

void Sandbox::allowWriting(uint64_t Address, uint64_t Bytes) {
  if (isValid(Address, Bytes))
    for (uint64_t At : seq(Bytes))
      MemoryMarks[Address + At] |= Writable;
}

/// Gives a field that is Unset its value.
void Sandbox::supply(uint64_t Address, const Step &Load) {
  Cell Value{Supplied.value_or(AnyNumber), OfParameter};
  if (Load.I->getType()->isPointerTy()) {
    Value = {allocate(CountsBytes ? Value.Bits : AnyBytes, Unset)};
    HeapTop = Top;
  }
  uint64_t Before = std::exchange(Older, 0);
  store(Address, Load.Lanes[0].bytes(), Load.Result[0] = Value);
  Older = Before;
}

uint64_t Sandbox::define(Function &Getter, uint64_t Object, uint64_t Wanted) {
  Cell Argument{Object}, Result;
  Hook Before = std::exchange(Stubs, {});
  Supplied = Wanted;
  CountsBytes = Getter.getReturnType()->isPointerTy();
  call(routineFor(Getter), Cells(Argument), Cells(Result));
  Supplied.reset();
  CountsBytes = false;
  Stubs = Before;
  return Result.Bits;
}

void Sandbox::run(Function &F, ArrayRef<uint64_t> Pointers, Hook Given) {
  SmallVector<Cell, 4> Values;
  for (uint64_t Pointer : Pointers)
    Values.push_back({Pointer});
  Stubs = Given;
  Older = Top;
  call(routineFor(F), SmallVector<Cells, 4>(Values.begin(), Values.end()), {});
  Older = 0;
  Stubs = {};
}

/// Whether one side of a branch fails, or the two differ only in where they get
/// memory from and whether they do.
static bool isIdle(Instruction &Branch) {
  using Blocks = SmallPtrSet<BasicBlock *, 8>;
  Blocks Returning = findReturningBlocks(*Branch.getFunction());
  auto ReachedFrom = [&](BasicBlock *First) {
    Blocks Reached;
    for (BasicBlock *Block : depth_first(First))
      if (Returning.contains(Block))
        Reached.insert(Block);
    return Reached;
  };
  if (!isa<BranchInst>(Branch))
    return false;
  Blocks Sides[] = {ReachedFrom(Branch.getSuccessor(0)),
                    ReachedFrom(Branch.getSuccessor(1))};
  auto IsShared = [&](const BasicBlock *Block) {
    return Sides[0].contains(Block) && Sides[1].contains(Block);
  };
  bool Differ = false, Allocates = false;
  for (const Blocks &Side : Sides) {
    if (Side.empty())
      return true;
    for (const BasicBlock *Block : Side) {
      if (IsShared(Block)) {
        Differ |= !all_of(predecessors(Block), IsShared) &&
                  any_of(Block->phis(), [](const PHINode &Phi) {
                    return !Phi.getType()->isPointerTy();
                  });
        continue;
      }
      for (const Instruction &I : *Block) {
        const auto *Call = dyn_cast<CallBase>(&I);
        const Function *Callee = Call ? Call->getCalledFunction() : nullptr;
        StringRef Name = Callee ? nameInEigen(*Callee) : "";
        if (Name.contains("aligned_mallocE") ||
            Name.contains("aligned_freeE") ||
            Name.contains("throw_std_bad_allocE"))
          Allocates = true;
        else if (!Callee || !isSizeGetter(*Callee))
          Differ |= isa<ReturnInst>(I) || I.mayWriteToMemory();
      }
    }
  }
  return Allocates && !Differ;
}

void Sandbox::decide(const Step &At, Cell Condition, bool Holds) {
  if (Condition.Marks & OfUser)
    fail("depends on a variable of the user's");
  else if (Condition.Marks & (OfElement | OfOpaque))
    fail("looks at the values of elements");
  else if (Condition.Marks & OfThreshold && !KernelDepth)
    Decisions[{At.I, Path}] |= 1U << unsigned(Holds);
}

void Sandbox::checkDecisions() {
  for (auto [Place, Outcomes] : Decisions)
    if (Instruction *I = Place.first; Outcomes != 3 && !isIdle(*I))
      fail("has a case for other sizes or factors, in '" +
           shortNameOf(*I->getFunction()) + "'");
}

/// Takes the edge, and returns the first step after its phis.
Sandbox::Step *Sandbox::follow(Routine &Own, const Step &Branch) {
  size_t Edge = 0;
  if (Branch.Opcode == Instruction::Switch) {
    for (size_t Case : seq<size_t>(1, Branch.In.size()))
      Edge = Branch.In[Case][0].Bits == Branch.In[0][0].Bits ? Case : Edge;
    Cell Tested = Branch.In[0][0];
    Tested.Marks |= Tested.Marks & OfParameter ? OfThreshold : 0;
    decide(Branch, Tested, false);
  } else if (Branch.Opcode == Instruction::Br && !Branch.In.empty()) {
    Edge = !Branch.In[0][0].Bits;
    decide(Branch, Branch.In[0][0], Edge);
  }
  Step *First = &Own.Steps[Branch.Numbering[Edge]], *Next = First;
  SmallVector<Cell, 32> Incoming;
  for (; Next->Opcode == Instruction::PHI; ++Next)
    append_range(Incoming, Next->In[cast<PHINode>(Next->I)->getBasicBlockIndex(
                               Branch.I->getParent())]);
  for (const Cell *Value = Incoming.data(); First != Next; ++First)
    for (Cell &Each : First->Result)
      Each = *Value++;
  return Next;
}

void Sandbox::runBody(Routine &Own, Cells Result) {
  for (Step *Next = Own.Steps.data(); StepsLeft;) {
    --StepsLeft;
    const Step &At = *Next++;
    switch (At.Opcode) {
    case Instruction::Ret:
      if (!At.In.empty() && At.In[0].size() == Result.size())
        llvm::copy(At.In[0], Result.begin());
      return;
    case Instruction::Br:
    case Instruction::Switch:
      Next = follow(Own, At);
      break;
    case Instruction::Call:
    case Instruction::Invoke:
      if (At.Callee) {
        SaveAndRestore<uint64_t> Inner(
            Path, KernelDepth ? 0 : uint64_t(hash_combine(Path, At.I)));
        call(*At.Callee, At.In, At.Result);
      } else {
        callBuiltin(At);
      }
      if (At.Opcode == Instruction::Invoke)
        Next = follow(Own, At);
      break;
    case Instruction::Alloca:
      At.Result[0] = {allocate(SaturatingMultiply<uint64_t>(
          DL.getTypeAllocSize(cast<AllocaInst>(At.I)->getAllocatedType())
              .getKnownMinValue(),
          At.In[0][0].Bits))};
      break;
    case Instruction::Load: {
      Cell From = At.In[0][0];
      if (From.Marks & (OfElement | OfOpaque))
        decide(At, From, false);
      for (size_t Part = 0; Part < At.Lanes.size(); ++Part)
        At.Result[Part] =
            load(From.Bits + At.Lanes[Part].Offset, At.Lanes[Part].bytes());
      if (At.Lanes.size() == 1 && At.Result[0].Marks == Unset)
        supply(From.Bits, At);
      break;
    }
    case Instruction::Store:
      for (size_t Part = 0; Part < At.Lanes.size(); ++Part)
        store(At.In[1][0].Bits + At.Lanes[Part].Offset, At.Lanes[Part].bytes(),
              At.In[0][Part]);
      break;
    default:
      compute(At);
    }
  }
  fail("takes too long to be checked");
}

void Sandbox::call(Routine &Callee, ArrayRef<Cells> Arguments, Cells Result) {
  Function &F = *Callee.Code;
  if (Stubs && Stubs(F, Arguments, Result)) {
    HeapTop = Top;
    return;
  }
  if (Callee.Steps.empty())
    decode(Callee);
  if (Callee.IsRunning || Depth == MaxDepth ||
      Arguments.size() != Callee.Parameters.size())
    return fail("cannot be followed into '" + shortNameOf(F) + "'");
  uint64_t Frame = Top;
  for (size_t At = 0; At < Arguments.size(); ++At) {
    Cells Own = Callee.Parameters[At];
    llvm::copy(Arguments[At].take_front(Own.size()), Own.begin());
    if (Own.empty())
      continue;
    if (Callee.IsKernel && !KernelDepth && Own[0].Marks & OfThreshold &&
        !F.getArg(At)->getType()->isPointerTy() &&
        !F.getReturnType()->isPointerTy())
      fail("passes a size of its own to '" + shortNameOf(F) + "'");
    if (is_contained(Callee.ByValue, At)) {
      uint64_t Bytes = DL.getTypeAllocSize(F.getParamByValType(At));
      Own[0].Bits = allocate(Bytes);
      copy(Own[0].Bits, Arguments[At][0].Bits, Bytes);
    }
  }
  Callee.IsRunning = true;
  ++Depth;
  SaveAndRestore Inner(KernelDepth, KernelDepth + Callee.IsKernel -
                                        (Callee.LeavesKernel && KernelDepth));
  runBody(Callee, Result);
  if (Callee.GivesSize && !Result.empty())
    Result[0].Marks |= OfSize;
  --Depth;
  Callee.IsRunning = false;
  Top = std::max(Frame, HeapTop);
}
