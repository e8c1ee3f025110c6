//===- Dispatch.cpp - The choice of a kernel by the CPU -------------------===//
//
// The level is found on the first call and kept in a byte. Threads that race
// store the same value, so relaxed atomics suffice. Nothing needs a
// constructor, a relocation at load time or the compiler's run-time library.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Write/Dispatch.h"
#include "chainfold/Support/Environment.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;
using namespace chainfold;

static constexpr const char *PreferredWidth = "prefer-vector-width";

// NOLINTNEXTLINE(readability-identifier-naming,
// readability-redundant-declaration)
extern "C" [[gnu::weak, gnu::visibility("default")]] void
LLVMInitializeX86AsmParser();

/// Whether the host can compile inline assembly. flang has the parser, but does
/// not register it.
static bool hasAssembler() {
  static const bool IsRegistered = [] {
    auto Has = [] {
      return any_of(TargetRegistry::targets(), [](const Target &Each) {
        return StringRef(Each.getName()) == "x86-64" && Each.hasMCAsmParser();
      });
    };
    if (!Has() && LLVMInitializeX86AsmParser)
      LLVMInitializeX86AsmParser();
    return Has();
  }();
  return IsRegistered;
}

/// What a level adds to the one below.
static SmallVector<StringRef, 5> featuresOf(CpuLevel Level) {
  if (Level == CpuLevel::AVX2)
    return {"avx", "avx2", "fma"};
  SmallVector<StringRef, 5> Features{"avx512f", "avx512vl", "avx512bw",
                                     "avx512dq"};
  if (LLVM_VERSION_MAJOR < 22)
    Features.push_back("evex512");
  return Features;
}

/// Whether llvm.fmuladd becomes one instruction.
static bool fusesMultiplyAdd(const TargetTransformInfo &TTI,
                             LLVMContext &Context) {
  // Without the instruction, llvm.fma is a call.
  Type *Real = Type::getFloatTy(Context);
  return TTI.getIntrinsicInstrCost({Intrinsic::fma, Real, {Real, Real, Real}},
                                   TargetTransformInfo::TCK_RecipThroughput) <
         TargetTransformInfo::TCC_Expensive;
}

KernelTarget chainfold::targetOf(Function &F, const Heritage &From,
                                 FunctionAnalysisManager &AM) {
  const TargetTransformInfo &TTI = AM.getResult<TargetIRAnalysis>(F);
  return {TTI, fusesMultiplyAdd(TTI, F.getContext()),
          Environment::MaxKernelBytes, From.MayAllocate};
}

SmallVector<CpuLevel, 2> chainfold::levelsAbove(const TargetTransformInfo &TTI,
                                                const Heritage &From) {
  SmallVector<CpuLevel, 2> Levels;
  bool HasAVX512 =
      TTI.getNumberOfRegisters(TTI.getRegisterClassForType(true)) >= 32;
  if (!From.MayDispatch || HasAVX512 || !hasAssembler())
    return Levels;
  auto TextOf = [&](StringRef Name) {
    return From.Attributes.getAttribute(Name).getValueAsString();
  };
  unsigned Widest = 512;
  TextOf(PreferredWidth).getAsInteger(10, Widest);
  for (auto [Level, Bits] :
       {std::pair(CpuLevel::AVX2, 256U), {CpuLevel::AVX512, 512U}}) {
    if (Bits > Widest || any_of(featuresOf(Level), [&](StringRef Feature) {
          return is_contained(split(TextOf("target-features"), ','),
                              ("-" + Feature).str());
        }))
      break;
    if (TTI.getRegisterBitWidth(TargetTransformInfo::RGK_FixedWidthVector) <
            Bits ||
        !fusesMultiplyAdd(TTI, From.Home->getContext()))
      Levels.push_back(Level);
  }
  return Levels;
}

static StringRef nameOf(CpuLevel Level) {
  if (Level == CpuLevel::Baseline)
    return "baseline";
  return Level == CpuLevel::AVX2 ? "avx2" : "avx512";
}

void chainfold::preferWideVectors(Function &F) {
  if (Triple(F.getParent()->getTargetTriple()).isX86() &&
      !F.hasFnAttribute(PreferredWidth))
    F.addFnAttr(PreferredWidth, "512");
}

static void compileFor(CpuLevel Level, Function &F) {
  std::string Features =
      F.getFnAttribute("target-features").getValueAsString().str();
  for (CpuLevel Each : {CpuLevel::AVX2, CpuLevel::AVX512})
    if (Each <= Level)
      Features +=
          (Features.empty() ? "+" : ",+") + join(featuresOf(Each), ",+");
  F.addFnAttr("target-features", Features);
}

/// Returns the level. The bits are those of Intel's manual, volume
/// 1, "Detection of Intel AVX Instructions" and "Detection of AVX-512".
static Value *writeDetection(IRBuilderBase &Builder) {
  Type *Word = Builder.getInt32Ty();
  auto Identify = [&](unsigned Leaf, unsigned Register) {
    // rbx may be the frame's base.
    auto *Code = InlineAsm::get(
        FunctionType::get(StructType::get(Word, Word, Word, Word), {Word, Word},
                          false),
        "xchgq %rbx, ${1:q}\n\tcpuid\n\txchgq %rbx, ${1:q}",
        "={ax},=r,={cx},={dx},0,2", true);
    return Builder.CreateExtractValue(
        Builder.CreateCall(Code, {Builder.getInt32(Leaf), Builder.getInt32(0)}),
        Register);
  };
  auto Has = [&](Value *Bits, std::initializer_list<unsigned> Wanted) {
    uint32_t Mask = 0;
    for (unsigned Bit : Wanted)
      Mask |= 1U << Bit;
    return Builder.CreateICmpEQ(Builder.CreateAnd(Bits, Mask),
                                Builder.getInt32(Mask));
  };
  auto LevelIf = [&](Value *Test, CpuLevel Level, Value *Else) {
    return Builder.CreateSelect(Test, Builder.getInt8(uint8_t(Level)), Else);
  };
  Value *Baseline = Builder.getInt8(uint8_t(CpuLevel::Baseline));
  Value *HasLeaf = Builder.CreateICmpUGE(Identify(0, 0), Builder.getInt32(7));
  // FMA, OSXSAVE and AVX. Without the second, xgetbv faults.
  Value *HasAVX = Builder.CreateAnd(HasLeaf, Has(Identify(1, 2), {12, 27, 28}));
  Instruction *End = &*Builder.GetInsertPoint();
  BasicBlock *Before = End->getParent();
  Builder.SetInsertPoint(SplitBlockAndInsertIfThen(HasAVX, End, false));
  Value *Saved =
      Builder.CreateCall(InlineAsm::get(FunctionType::get(Word, Word, false),
                                        "xgetbv", "={ax},{cx},~{dx}", true),
                         Builder.getInt32(0));
  Value *Extended = Identify(7, 1);
  auto Supports = [&](std::initializer_list<unsigned> State,
                      std::initializer_list<unsigned> Instructions) {
    Value *IsSaved = Has(Saved, State);
    return Builder.CreateAnd(IsSaved, Has(Extended, Instructions));
  };
  Value *Found = LevelIf(Supports({1, 2}, {5}), CpuLevel::AVX2, Baseline);
  // AVX2, and AVX-512 F, DQ, BW and VL.
  Found = LevelIf(Supports({1, 2, 5, 6, 7}, {5, 16, 17, 30, 31}),
                  CpuLevel::AVX512, Found);
  BasicBlock *Tested = Builder.GetInsertBlock();
  Builder.SetInsertPoint(End);
  PHINode *Level = Builder.CreatePHI(Builder.getInt8Ty(), 2);
  Level->addIncoming(Baseline, Before);
  Level->addIncoming(Found, Tested);
  return Level;
}

static GlobalVariable &cacheOf(const Heritage &From) {
  // What the levels mean is part of this name.
  StringRef Name = "chainfold.cpu.level";
  if (GlobalVariable *Known = From.Home->getGlobalVariable(Name))
    return *Known;
  Type *Byte = Type::getInt8Ty(From.Home->getContext());
  auto *Cache =
      new GlobalVariable(*From.Home, Byte, false, GlobalValue::InternalLinkage,
                         ConstantInt::get(Byte, uint8_t(CpuLevel::Unknown)));
  GlobalValue::SanitizerMetadata Unchecked;
  Unchecked.NoAddress = Unchecked.NoHWAddress = true;
  Cache->setSanitizerMetadata(Unchecked);
  shareBetweenFiles(*Cache, Name, From);
  return *Cache;
}

/// Finds the level and keeps it.
static void detectLevel(IRBuilderBase &Builder, Heritage From) {
  From.IsCpuTested = false;
  GlobalVariable &Cache = cacheOf(From);
  Function &Detect =
      sharedHelper("detect", From, Cache.getValueType(), {},
                   [&](Function &F, IRBuilderBase &Builder) {
                     F.addFnAttr(Attribute::Cold);
                     // The arguments then stay in their
                     // registers on the usual path.
                     F.setCallingConv(CallingConv::PreserveAll);
                     Value *Level = writeDetection(Builder);
                     Builder.GetInsertPoint()->setOperand(0, Level);
                   });
  CallInst *Found = Builder.CreateCall(&Detect);
  Found->setCallingConv(Detect.getCallingConv());
  Builder.CreateStore(Found, &Cache)->setAtomic(AtomicOrdering::Monotonic);
}

static Value *loadLevel(IRBuilderBase &Builder, const Heritage &From) {
  LoadInst *Level = Builder.CreateLoad(Builder.getInt8Ty(), &cacheOf(From));
  Level->setAtomic(AtomicOrdering::Monotonic);
  return Level;
}

Value *chainfold::writeCpuTest(IRBuilderBase &Builder, const Heritage &From) {
  auto Fill = [&](Function &F, IRBuilderBase &Own) {
    F.setCallingConv(CallingConv::PreserveAll);
    Carried Level{loadLevel(Own, From)};
    writeBranch(Own, Own.CreateIsNull(Level[0]), Level, [&](Carried &Found) {
      detectLevel(Own, From);
      Found[0] = loadLevel(Own, From);
    });
    Value *Has =
        Own.CreateICmpUGE(Level[0], Own.getInt8(uint8_t(CpuLevel::AVX2)));
    Own.GetInsertPoint()->setOperand(0, Has);
  };
  Function &Test = sharedHelper("modern", From, Builder.getInt1Ty(), {}, Fill);
  CallInst *Call = Builder.CreateCall(&Test);
  Call->setCallingConv(Test.getCallingConv());
  return Call;
}

/// The first of \p Versions is for the lowest level.
static void writeDispatch(Function &Entry,
                          ArrayRef<std::pair<CpuLevel, Function *>> Versions,
                          const Heritage &From) {
  LLVMContext &Context = Entry.getContext();
  ReturnInst &Return = defineHelper(Entry);
  BasicBlock *Start = Return.getParent();
  Return.eraseFromParent();
  IRBuilder<> Builder(Start);
  auto AddBlock = [&] { return BasicBlock::Create(Context, "", &Entry); };
  BasicBlock *Choose = AddBlock();
  Builder.CreateBr(Choose);
  Builder.SetInsertPoint(Choose);
  Value *Level = loadLevel(Builder, From);
  SmallVector<Value *> Arguments(make_pointer_range(Entry.args()));
  for (auto [Needed, Code] : reverse(Versions)) {
    BasicBlock *Runs = AddBlock(), *Next = AddBlock();
    Builder.CreateCondBr(
        Builder.CreateICmpUGE(Level, Builder.getInt8(uint8_t(Needed))), Runs,
        Next, MDBuilder(Context).createLikelyBranchWeights());
    Builder.SetInsertPoint(Runs);
    Builder.CreateCall(Code, Arguments)->setTailCall();
    Builder.CreateRetVoid();
    Builder.SetInsertPoint(Next);
  }
  detectLevel(Builder, From);
  Builder.CreateBr(Choose);
}

std::optional<uint64_t>
chainfold::defineVersions(Function &Entry, StringRef Name, CpuLevel Highest,
                          const Heritage &From, FunctionAnalysisManager &AM,
                          VersionWriter Write) {
  KernelTarget Own = targetOf(Entry, From, AM);
  SmallVector<CpuLevel, 3> Levels = levelsAbove(Own.TTI, From);
  erase_if(Levels, [&](CpuLevel Level) { return Level > Highest; });
  if (Levels.empty()) {
    if (Write(Entry, Own))
      return Entry.getInstructionCount();
    Entry.deleteBody();
    return std::nullopt;
  }
  bool IsOld = Levels.front() == CpuLevel::AVX2;
  if (!IsOld || !From.IsCpuTested)
    Levels.insert(Levels.begin(), CpuLevel::Baseline);
  SmallVector<std::pair<CpuLevel, Function *>, 3> Versions;
  bool IsWritten = all_of(Levels, [&](CpuLevel Level) {
    Function &F = declareHelper(From, Entry.getReturnType(),
                                Entry.getFunctionType()->params());
    F.setAttributes(Entry.getAttributes());
    if (Level != CpuLevel::Baseline)
      compileFor(Level, F);
    KernelTarget Target = targetOf(F, From, AM);
    Target.FusesMultiplyAdd = Own.FusesMultiplyAdd;
    Target.IsCompact = IsOld && Level == CpuLevel::Baseline;
    if (Target.IsCompact)
      F.addFnAttr(Attribute::OptimizeForSize);
    Versions.push_back({Level, &F});
    return Write(F, Target);
  });
  uint64_t Instructions = 0;
  for (auto [Level, F] : Versions) {
    Instructions += F->getInstructionCount();
    AM.clear(*F, F->getName());
    if (IsWritten)
      shareBetweenFiles(*F, Name + "." + nameOf(Level), From);
    else
      F->eraseFromParent();
  }
  if (!IsWritten)
    return std::nullopt;
  writeDispatch(Entry, Versions, From);
  return Instructions;
}
