//===- Main.cpp - Runs the kernels of random statements -------------------===//

#include "Harness.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/TargetSelect.h"

using namespace llvm;
using namespace chainfold;

static cl::opt<std::string>
    Kind(cl::Positional, cl::Required,
         cl::desc("maps|products|sums|general|chains|scans"));
static cl::opt<std::string> Cpu("cpu", cl::desc("By default, the host's"));
static cl::opt<unsigned> Seed("seed", cl::init(1)),
    Count("count", cl::init(50));

int main(int Argc, char **Argv) {
  InitLLVM Scope(Argc, Argv);
  cl::ParseCommandLineOptions(Argc, Argv);
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeNativeTargetAsmPrinter();
  InitializeNativeTargetAsmParser();
  auto *Make = Kind == "maps"      ? randomMap
               : Kind == "sums"    ? randomSum
               : Kind == "general" ? randomGeneral
               : Kind == "chains"  ? randomChain
               : Kind == "scans"   ? randomScan
                                   : randomProducts;
  std::vector<Trial> Trials;
  for (unsigned Number : seq(Count.getValue())) {
    Dice Random(Seed + Number);
    Trials.push_back(Make(Random));
  }
  Tally Seen;
  check(Trials, Cpu, Seen);
  outs() << Seen.Failed << " failed, " << Seen.Held << " held, " << Seen.Kernels
         << " kernels, " << Seen.Shuffling << " shuffling, " << Seen.Tiled
         << " tiled, " << Seen.General << " general\n";
  return Seen.Failed != 0;
}
