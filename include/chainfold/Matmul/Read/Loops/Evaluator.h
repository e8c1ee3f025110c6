//===- Evaluator.h - One iteration, symbolically ----------------*- C++ -*-===//
//
// The evaluator walks once through each loop. An integer or a pointer that the
// loop carries starts as a placeholder, and the value that comes round shows
// its step. Integers are polynomials modulo their width. Wherever the exact
// value matters, and no flag vouches for it, that it fits becomes a
// requirement. Each loop that ends removes its index from the requirements, by
// taking the extremes, so at any depth what is left is a condition on symbols.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_LOOPS_EVALUATOR_H
#define CHAINFOLD_MATMUL_READ_LOOPS_EVALUATOR_H

#include "chainfold/Matmul/Read/Loops/ReadNest.h"
#include "chainfold/Matmul/Read/Loops/Symbolic.h"

namespace chainfold {

std::optional<ElementType> elementTypeOf(const llvm::Type *Ty);

/// The type of the parts of a complex number, or null.
llvm::Type *partOfPair(llvm::Type *Ty);

class Evaluator {
public:
  /// The first invariant branches go as \p Decisions say. The others are added.
  Evaluator(const NestRegion &Region, NestSymbols &Symbols,
            std::vector<bool> &Decisions, bool MayReorder);

  Refusal run();

  LoopTree Tree;
  /// What the reading takes to be unchanged, though a store might reach it.
  std::vector<chainfold::Region> Unchanged;
  /// Whether a scan stands for an exit, so that their order matters.
  bool ScansForExits = false;
  /// What an epilogue reads, and what it writes.
  std::vector<chainfold::Region> ReadLater, WrittenLater;

private:
  struct Edge {
    /// Null if the phis of To have their values.
    llvm::BasicBlock *From, *To;
  };
  /// The quotient of something that varies and something that does not.
  struct Digit {
    AtomId Atom;
    Polynomial Dividend, Divisor;
  };
  /// Memory that the epilogue reaches.
  struct Touch : chainfold::Region {
    bool Writes;
  };
  /// What is collected within one loop, or outside all.
  struct Frame {
    const llvm::Loop *L = nullptr;
    std::vector<TreeNode> Nodes;
    /// None of these may be negative.
    std::vector<Polynomial> Required;
    std::vector<Scan> Scans;
    std::vector<Touch> Touches;
    std::vector<Digit> Digits;
    /// The loop goes on while all these hold.
    std::vector<Symbolic> Tests;
    Edge Exit{};
    /// How many nodes come before the first test and the last.
    size_t FirstTestAt = 0, LastTestAt = 0;
    /// The branches on counters or data that are open.
    unsigned OpenBranches = 0;
    /// Whether the loop is closed, and its tests are run for the last time.
    bool IsLeaving = false;
  };
  /// A phi of a loop's header.
  struct Carried {
    llvm::PHINode *Phi;
    Symbolic Initial, Current = {};
    AtomId Placeholder = 0;
    llvm::SmallVector<Access, 2> Cells = {};
  };

  bool fail(Refusal Reason);
  Symbolic unknown(Refusal Reason);

  // Evaluator.cpp
  AtomId addSymbol(NestSymbol New);
  Polynomial integerSymbol(NestSymbol New, Integer Least, Integer Greatest);
  llvm::Value *representative(llvm::Value *V);
  void relyOn(llvm::Value *V);
  bool decide(llvm::Value *Flag);
  bool insist(llvm::Value *Flag, bool Holds);
  bool require(const Polynomial &P);
  Polynomial quotient(const Polynomial &Dividend, const Polynomial &Divisor);
  Polynomial exactQuotient(const Polynomial &Dividend,
                           const Polynomial &Divisor);
  AtomId addIndex();
  Access addCell(ElementType Type);
  void assign(const Access &Place, Expr Value);
  Expr read(const Access &Place);
  Symbolic read(llvm::ArrayRef<Access> Places);
  llvm::SmallVector<Access, 2> placesOf(llvm::Value *Pointer, llvm::Type *Ty);
  bool execute(llvm::Instruction &I);
  bool executeBlockMove(llvm::Instruction &I);
  void typeBlockMoves(std::vector<TreeNode> &Nodes,
                      llvm::DenseMap<AtomId, ElementType> &Types, bool Retypes);
  bool assumeNotZero(const Expr &Value);
  bool assumeNoExit(const Expr &Left, llvm::StringRef Test, const Expr &Right);
  bool assumeUniform(llvm::Instruction &I);

  // EvaluateEpilogue.cpp
  bool runEpilogue(Edge &At);
  bool keepsItsOrder(const Touch &Later);

  // EvaluateValues.cpp
  Symbolic valueOf(llvm::Value *V);
  Polynomial integerFor(llvm::Value *V);
  Polynomial distance(llvm::Value *Start, llvm::Value *End);
  Symbolic symbolFor(llvm::Value *V);
  Symbolic compute(llvm::Value *V);
  Symbolic computeInteger(llvm::Instruction &I);
  Symbolic computeDivision(llvm::Instruction &I);
  std::optional<Polynomial> shiftBack(llvm::Value *Subscript, uint64_t Bytes);
  Symbolic computeAddress(llvm::User &Address);
  Symbolic exact(Symbolic Value, llvm::Type *Ty, bool IsSigned);
  Symbolic exact(llvm::Value *V, bool IsSigned) {
    return exact(valueOf(V), V->getType(), IsSigned);
  }

  // EvaluateTests.cpp
  bool countFromOneBase(Symbolic &Left, Symbolic &Right, bool KeepsOrder);
  Symbolic computeTest(llvm::Instruction &I);
  Symbolic compare(llvm::CmpInst::Predicate Predicate, llvm::Value *Left,
                   llvm::Value *Right);
  Symbolic computeSelect(llvm::Instruction &I);
  Symbolic testOf(llvm::Value *V);

  // EvaluateNumbers.cpp
  Symbolic computePair(llvm::Instruction &I);
  Symbolic computeNumber(llvm::Instruction &I);
  Symbolic asNumber(const Symbolic &Value, llvm::Type *Ty);
  Symbolic numbersOf(llvm::Value *V);
  Expr numberOf(llvm::Value *V);
  static Expr choose(const Symbolic &Test, const Expr &Then, const Expr &Else);
  Symbolic choose(const Symbolic &Test, const Symbolic &Then,
                  const Symbolic &Else, llvm::Type *Ty);

  // EvaluateBranches.cpp
  Symbolic incoming(llvm::PHINode &Phi, Edge At);
  bool walk(Edge &At, llvm::BasicBlock *Stop);
  bool runBlock(Edge &At);
  bool passCheck(const Symbolic &Passes);
  bool passLoopTest(Symbolic GoesOn, Edge Stay, Edge Leave, Edge &At);
  llvm::BasicBlock *findJoin(llvm::BranchInst &Branch) const;
  std::optional<bool> assumeOutcome(llvm::BranchInst &Branch,
                                    llvm::BasicBlock *Join);
  bool runBothArms(llvm::BranchInst &Branch, const Symbolic &Test,
                   llvm::BasicBlock *Join);
  void restrict(std::vector<TreeNode> &Nodes, const Symbolic &Test,
                AtomId FirstInside);

  // EvaluateLoops.cpp
  bool runLoop(Edge &At);
  bool enter(Carried &Value, Edge At);
  bool solveCounters(llvm::MutableArrayRef<Carried> Values, Edge Back,
                     AtomId Index, llvm::DenseMap<AtomId, Polynomial> &Solved);
  void solveTestedDigits(llvm::DenseMap<AtomId, Polynomial> &Solved);
  std::optional<Polynomial> countIterations(AtomId Index,
                                            std::vector<Polynomial> &Guards);
  bool splitDigits(RangeList &Ranges);
  bool closeFrame(RangeList Ranges);
  void substituteInFrame(Substitution With);

  const NestRegion &Region;
  const llvm::DataLayout &DL;
  NestSymbols &Symbols;
  std::vector<bool> &Decisions;
  bool MayReorder;
  Refusal Why = nullptr;
  std::vector<Frame> Frames;
  llvm::DenseMap<const llvm::Value *, Symbolic> Values;
  llvm::DenseMap<const llvm::Value *, llvm::Value *> Representatives;
  llvm::DenseMap<const llvm::Value *, bool> Decided;
  llvm::SmallPtrSet<const llvm::Value *, 16> ReliedOn;
  /// What was loaded into each cell.
  llvm::DenseMap<AtomId, Access> Loaded;
  /// The indices of the loops that stand for memset and memcpy.
  IndexSet BlockMoves;
  /// What the flags of all floating-point operations so far have in common.
  std::optional<Permission> Permitted;
  bool HasFloatingPoint = false;
  AtomId NextIndex = 0;
  unsigned Depth = 0, Steps = 0, Forks = 0;
  /// Whether this is an arm of a branch on data, which a kernel would always
  /// run.
  bool IsSpeculative = false;
  /// Whether the order of two pointers has been taken from their offsets.
  bool ComparesPointers = false;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_LOOPS_EVALUATOR_H
