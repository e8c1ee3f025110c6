//===- Harness.cpp - Kernels beside the interpreter -----------------------===//

#include "Harness.h"
#include "chainfold/Matmul/Model/Printer.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Process.h"
#include <sys/mman.h>

using namespace llvm;
using namespace chainfold;

static cl::opt<bool> ShowsCode("show", cl::desc("Print the optimised IR"));
static cl::opt<bool> NamesTrials("verbose",
                                 cl::desc("Print each trial before it runs"));
static cl::opt<std::string>
    ForeignTarget("target",
                  cl::desc("Do not run: write bitcode for run-statements.c"));
static cl::opt<std::string> BitcodeFile("o", cl::desc("Where to write it"));
static const int64_t PageBytes = sys::Process::getPageSizeEstimate();
static ExitOnError Checked;

AtomId Trial::addNumber(ElementType Type, int64_t Bits) {
  AtomId Atom = addPointer(Bits);
  Types.back() = Type;
  return Atom;
}

AtomId Trial::addSize(int64_t Size) {
  return addNumber(ElementType::integer(32), Size);
}

AtomId Trial::addPointer(int64_t Position) {
  AtomId Atom = FirstSymbol + Types.size();
  Types.emplace_back();
  State.Atoms[Atom] = Position;
  return Atom;
}

int64_t Trial::allocate(int64_t Bytes, bool EndsAtGuard) {
  auto AddGuard = [&] {
    Guards.push_back(int64_t(State.Memory.size()));
    State.Memory.resize(State.Memory.size() + PageBytes);
  };
  if (Guards.empty())
    AddGuard();
  auto Start = int64_t(State.Memory.size());
  State.Memory.resize(Start + alignTo(Bytes, PageBytes));
  AddGuard();
  return EndsAtGuard ? Guards.back() - Bytes : Start;
}

/// The function takes an array of the symbols' values.
static Function &writeEntry(const Trial &Case, const Twine &Name, StringRef Cpu,
                            Module &M, KernelWriter &Writer) {
  IRBuilder<> Builder(M.getContext());
  Function *F = Function::Create(
      FunctionType::get(Builder.getInt32Ty(), Builder.getPtrTy(), false),
      GlobalValue::ExternalLinkage, Name, M);
  if (!Cpu.empty()) {
    F->addFnAttr("target-cpu", Cpu);
    F->addFnAttr("target-features", "");
  }
  Builder.SetInsertPoint(BasicBlock::Create(M.getContext(), "", F));
  ReturnInst *Return = Builder.CreateRet(Builder.getInt32(0));
  Builder.SetInsertPoint(Return);
  SmallVector<Value *> Symbols;
  for (auto [Position, Type] : enumerate(Case.Types))
    Symbols.push_back(Builder.CreateLoad(
        Type ? typeOf(*Type, M.getContext()) : Builder.getPtrTy(),
        Builder.CreateConstGEP1_64(Builder.getInt64Ty(), F->getArg(0),
                                   Position)));
  if (Case.Tests.empty())
    Writer.write(Case.Does, Symbols, Builder);
  else
    Return->setOperand(
        0, Builder.CreateZExt(Writer.writeScans(Case.Tests, Symbols, Builder),
                              Builder.getInt32Ty()));
  return *F;
}

/// A zero of either type has a word with nothing but its sign.
static uint32_t signToIgnore(const Trial &Case) {
  bool Ignores = any_of(Case.Does.Statements, [](const Statement &S) {
    return S.Permits.IgnoreZeroSign && S.Output.Type.IsFloat;
  });
  return Ignores ? 1U << 31 : 0;
}

static bool agrees(Trial &Case, int (*Entry)(int64_t *), Tally &Seen) {
  std::vector<uint8_t> &Expected = Case.State.Memory;
  size_t Size = Expected.size();
  auto *Memory =
      static_cast<uint8_t *>(mmap(nullptr, Size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(Memory, Expected.data(), Size);
  auto Relocate = [&](int64_t Sign) {
    for (int64_t Position : Case.StoredPointers)
      *reinterpret_cast<int64_t *>(Memory + Position) += Sign * int64_t(Memory);
    for (int64_t Position : Case.Guards)
      mprotect(Memory + Position, PageBytes, Sign > 0 ? PROT_NONE : PROT_READ);
  };
  SmallVector<int64_t> Symbols;
  for (auto [Position, Type] : enumerate(Case.Types))
    Symbols.push_back(Case.State.Atoms[FirstSymbol + Position] +
                      (Type ? 0 : int64_t(Memory)));
  Relocate(1);
  bool Holds = Entry(Symbols.data());
  Relocate(-1);
  Seen.Held += Holds;
  bool Agrees = Case.Tests.empty() ? Case.State.run(Case.Does)
                                   : Holds == Case.State.holds(Case.Tests);
  uint32_t Sign = signToIgnore(Case);
  for (size_t Done = 0; Done < Size; Done += 4) {
    uint32_t Got = support::endian::read32le(Memory + Done),
             Wanted = support::endian::read32le(&Expected[Done]);
    Agrees &= Got == Wanted || (Got | Wanted) == Sign;
  }
  munmap(Memory, Size);
  return Agrees;
}

/// Adds the array `trials`, as test/Kernels/Inputs/run-statements.c reads it.
static void addExpectations(std::vector<Trial> &Trials, Module &M) {
  auto AddArray = [&](const auto &Elements) -> Constant * {
    Constant *Data = ConstantDataArray::get(M.getContext(), ArrayRef(Elements));
    return new GlobalVariable(M, Data->getType(), true,
                              GlobalValue::PrivateLinkage, Data);
  };
  PointerType *Pointer = PointerType::get(M.getContext(), 0);
  SmallVector<Constant *> Fields;
  for (auto [Position, Case] : enumerate(Trials)) {
    std::vector<int64_t> Numbers{signToIgnore(Case),
                                 int64_t(Case.State.Memory.size())},
        Symbols;
    for (auto [Number, Type] : enumerate(Case.Types))
      Symbols.insert(Symbols.end(),
                     {Case.State.Atoms[FirstSymbol + Number], !Type});
    for (const auto &List : {Symbols, Case.StoredPointers, Case.Guards}) {
      Numbers.push_back(int64_t(List.size()));
      append_range(Numbers, List);
    }
    Fields.append({M.getFunction("trial" + std::to_string(Position)),
                   AddArray(Numbers), AddArray(Case.State.Memory)});
    Case.State.run(Case.Does);
    Fields.push_back(AddArray(Case.State.Memory));
  }
  Fields.push_back(ConstantPointerNull::get(Pointer));
  auto *Table = ArrayType::get(Pointer, Fields.size());
  cast<GlobalVariable>(M.getOrInsertGlobal("trials", Table))
      ->setInitializer(ConstantArray::get(Table, Fields));
}

void chainfold::check(std::vector<Trial> &Trials, StringRef Cpu, Tally &Seen) {
  auto Host = ForeignTarget.empty()
                  ? Checked(orc::JITTargetMachineBuilder::detectHost())
                  : orc::JITTargetMachineBuilder(Triple(ForeignTarget));
  Host.getOptions().AllowFPOpFusion = FPOpFusion::Standard;
  std::unique_ptr<TargetMachine> Target = Checked(Host.createTargetMachine());
  auto Context = std::make_unique<LLVMContext>();
  auto M = std::make_unique<Module>("trials", *Context);
#if LLVM_VERSION_MAJOR >= 21
  M->setTargetTriple(Target->getTargetTriple());
#else
  M->setTargetTriple(Target->getTargetTriple().str());
#endif
  M->setDataLayout(Target->createDataLayout());
  {
    LoopAnalysisManager Loops;
    FunctionAnalysisManager Functions;
    CGSCCAnalysisManager Calls;
    ModuleAnalysisManager Modules;
    PassBuilder Passes(Target.get());
    Passes.registerModuleAnalyses(Modules);
    Passes.registerCGSCCAnalyses(Calls);
    Passes.registerFunctionAnalyses(Functions);
    Passes.registerLoopAnalyses(Loops);
    Passes.crossRegisterProxies(Loops, Functions, Calls, Modules);
    KernelWriter Writer(Functions);
    for (auto [Position, Case] : enumerate(Trials))
      writeEntry(Case, "trial" + Twine(Position), Cpu, *M, Writer);
    Writer.finish();
    if (verifyModule(*M, &errs()))
      std::exit(1);
    for (Function &F : *M) {
      Seen.Kernels += F.getName().starts_with("chainfold.kernel");
      if (F.getName().starts_with("chainfold.kernel.blocks"))
        Seen.General += F.getNumUses();
      Seen.Tiled += any_of(instructions(F), [](Instruction &I) {
        return I.getType()->isVectorTy();
      });
      Seen.Shuffling += any_of(instructions(F), [](Instruction &I) {
        return isa<ShuffleVectorInst>(I) && !isa<PoisonValue>(I.getOperand(1));
      });
    }
    Passes
        .buildModuleOptimizationPipeline(OptimizationLevel::O2,
                                         ThinOrFullLTOPhase::None)
        .run(*M, Modules);
  }
  if (ShowsCode)
    outs() << *M;
  if (!ForeignTarget.empty()) {
    addExpectations(Trials, *M);
    std::error_code Problem;
    raw_fd_ostream File(BitcodeFile, Problem);
    Checked(errorCodeToError(Problem));
    return WriteBitcodeToFile(*M, File);
  }
  auto Jit =
      Checked(orc::LLJITBuilder().setJITTargetMachineBuilder(Host).create());
  Checked(Jit->addIRModule({std::move(M), std::move(Context)}));
  for (auto [Position, Case] : enumerate(Trials)) {
    auto *Entry = Checked(Jit->lookup("trial" + std::to_string(Position)))
                      .toPtr<int(int64_t *)>();
    if (NamesTrials)
      for (const Statement &S : Case.Does.Statements)
        errs() << Position << ": " << print(S, nullptr, true) << '\n';
    if (agrees(Case, Entry, Seen))
      continue;
    ++Seen.Failed;
    errs() << "trial " << Position << " differs\n";
    for (const Statement &S : Case.Does.Statements)
      errs() << print(S, nullptr, true) << '\n';
  }
}
