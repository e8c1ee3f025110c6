//===- ReadNests.cpp - Trying the nests of a function ---------------------===//

#include "chainfold/Matmul/Loops/ReadNests.h"
#include "chainfold/Matmul/Loops/Flatten.h"
#include "chainfold/Matmul/Loops/NestCall.h"
#include "chainfold/Matmul/Loops/NestSigns.h"
#include "chainfold/Matmul/MatmulOptions.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"

using namespace llvm;
using namespace chainfold;

/// LLVM unrolls products up to this size, and another reader finds them.
static constexpr Integer MaxUnrolledSize = 4;
/// Outlining one takes time in proportion to its function.
static constexpr unsigned MaxNests = 128;

bool chainfold::isSmall(const NestProduct &Product) {
  return all_of(ArrayRef{Product.Rows, Product.Depth, Product.Columns},
                [](const Polynomial &Size) {
                  return Size.asConstant().value_or(Unbounded) <=
                         MaxUnrolledSize;
                });
}

static NestRefusal checkWorthwhile(ArrayRef<NestProduct> Versions) {
  const NestProduct &First = Versions.front();
  if (First.Kind == NestKind::Copy)
    return nullptr;
  if (isSmall(First) && !First.Arithmetic.mayRegroup())
    return "";
  if (First.Columns == 1 && !First.Arithmetic.mayRegroup())
    return "a product with a vector gains only if reassociation is allowed, as "
           "with -ffast-math";
  return nullptr;
}

static NestRefusal readRegion(Instruction &Start, Loop &Nest,
                              ProductHandler Handle,
                              FunctionAnalysisManager &AM,
                              NestKind Kind = NestKind::Product) {
  Function &F = *Start.getFunction();
  NestRegion Region(Start, Nest, AM.getResult<DominatorTreeAnalysis>(F),
                    AM.getResult<LoopAnalysis>(F), AM.getResult<AAManager>(F));
  if (Region.refusal())
    return Region.refusal();
  SmallVector<NestPath, 1> Paths;
  std::vector<NestProduct> Versions;
  NestRefusal Refusal = findPaths(Region, Paths);
  if (!Refusal)
    Refusal = readProducts(Kind, Region, Paths, Versions);
  if (!Refusal && !Versions.front().Lines.empty() && !mayAllocate(F, AM))
    Refusal =
        "dense copies of its matrices need malloc, which is not built in here";
  if (!Refusal && !(Refusal = checkWorthwhile(Versions)))
    Handle(Region, Versions);
  return Refusal;
}

static NestRefusal readNest(Loop &Nest, ProductHandler Handle,
                            FunctionAnalysisManager &AM) {
  if (isBypassed(Nest))
    return nullptr;
  if (BranchInst *Versioning = findVersioning(Nest);
      Versioning && !readRegion(*Versioning, Nest, Handle, AM))
    return nullptr;
  Instruction &Start = Nest.getHeader()->front();
  if (!isa<PHINode>(Start))
    return "its loop counter is kept in memory";
  bool AddsToResult = false;
  auto HandleOverwriting = [&](const NestRegion &Region,
                               ArrayRef<NestProduct> Versions) {
    AddsToResult =
        Versions.front().Beta.isOne() && Versions.front().readsResult();
    if (!AddsToResult)
      Handle(Region, Versions);
  };
  if (NestRefusal Refusal = readRegion(Start, Nest, HandleOverwriting, AM);
      !AddsToResult)
    return Refusal;

  Function &F = *Start.getFunction();
  bool HasFill = false;
  auto HandleFilled = [&](const NestRegion &Region,
                          ArrayRef<NestProduct> Versions) {
    HasFill = any_of(Versions, [](auto &P) { return !P.Beta.isOne(); });
    // A fill that also serves another branch stays where it is.
    HasFill &= all_of(Versions.front().Path.Checks, [&](BranchInst *Check) {
      return Region.loopFor(Check->getParent()) ||
             any_of(successors(Check), [](BasicBlock *Next) {
               return isa<UnreachableInst>(Next->getTerminator());
             });
    });
    if (HasFill)
      Handle(Region, Versions);
  };
  for (Instruction *Fill :
       findFillStarts(Nest, AM.getResult<DominatorTreeAnalysis>(F),
                      AM.getResult<LoopAnalysis>(F)))
    if (readRegion(*Fill, Nest, HandleFilled, AM); HasFill)
      return nullptr;
  return readRegion(Start, Nest, Handle, AM);
}

static bool hasOutlinedProduct(const Loop &L) {
  return any_of(callsIn(L),
                [](CallBase *Call) { return isProductCall(*Call); });
}

void chainfold::readNests(Function &F, ProductHandler Handle,
                          Function *RemarksIn, FunctionAnalysisManager &AM) {
  SmallVector<Instruction *, 4> Accumulations = findAccumulations(F);
  SmallPtrSet<BasicBlock *, 8> Tried;
  for (Instruction *Accumulation : Accumulations) {
    if (Accumulation->getFunction() != &F)
      continue;
    Loop *Inner =
        AM.getResult<LoopAnalysis>(F).getLoopFor(Accumulation->getParent());
    Loop *Middle = Inner ? Inner->getParentLoop() : nullptr;
    if (!Middle || !Tried.insert(Middle->getHeader()).second)
      continue;
    // Two loops are a product with a vector, unless they are part of something
    // larger: then only a chain would gain, which takes another product.
    Loop *Outer = Middle->getParentLoop();
    bool StandsAlone =
        !Outer || hasOutlinedProduct(*Outer) ||
        any_of(Accumulations, [&](Instruction *Other) {
          return Outer->contains(Other) && !Middle->contains(Other);
        });
    DebugLoc Location = (StandsAlone ? Middle : Outer)->getStartLoc();
    NestRefusal Refusal = "its function has over 128 nests";
    if (Tried.size() <= MaxNests) {
      Refusal = Outer ? readNest(*Outer, Handle, AM) : "";
      if (Refusal && StandsAlone)
        Refusal = readNest(*Middle, Handle, AM);
    }
    if (!Refusal || !*Refusal || !RemarksIn)
      continue;
    OptimizationRemarkEmitter(RemarksIn, nullptr).emit([&] {
      return OptimizationRemarkMissed(MatmulPassName, "NotAProduct", Location,
                                      &RemarksIn->front())
             << "loop nest is left as written: " << Refusal;
    });
  }
}

void chainfold::readPlainNests(Function &F, NestKind Kind,
                               ArrayRef<StoreInst *> Stores,
                               ProductHandler Handle,
                               FunctionAnalysisManager &AM) {
  // A loop is read once, however many of the stores it has.
  SmallDenseMap<BasicBlock *, bool> IsOfKind;
  auto Read = [&](Loop *Nest) {
    if (!Nest || !isa<PHINode>(Nest->getHeader()->front()))
      return false;
    auto [Known, IsNew] = IsOfKind.try_emplace(Nest->getHeader());
    if (IsNew)
      Known->second =
          !readRegion(Nest->getHeader()->front(), *Nest, Handle, AM, Kind);
    return Known->second;
  };
  for (StoreInst *Store : Stores)
    if (Store->getFunction() == &F)
      if (Loop *Inner =
              AM.getResult<LoopAnalysis>(F).getLoopFor(Store->getParent()))
        if (!Read(Inner->getParentLoop()))
          Read(Inner);
}
