//===- Sandbox.h - An interpreter for Eigen's code --------------*- C++ -*-===//
//
// Runs IR on the numbers of Ring.h, and follows what each value depends on. It
// fails where the code does more with an element than arithmetic and moving it,
// writes outside what it was given for that, or uses a variable of the user's.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_CHECK_SANDBOX_H
#define CHAINFOLD_MATMUL_READ_EIGEN_CHECK_SANDBOX_H

#include "chainfold/Matmul/Read/Eigen/Check/Ring.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/Allocator.h"

namespace chainfold::eigen {

/// What a value, or a byte of memory, depends on.
enum Mark : uint8_t {
  OfElement = 1,
  OfParameter = 2, ///< A run-time size, stride or scalar factor.
  /// A parameter and a constant that Eigen does not choose its routines by.
  OfThreshold = 4,
  OfOpaque = 8,  ///< The object of an operand that Eigen evaluates.
  Unset = 16,    ///< Of memory: the first load gives it a value.
  Writable = 32, ///< Of memory that is older than the present call.
  OfSize = 64,   ///< Any size, even one that a type fixes.
  OfUser = 128   ///< A flag of the user's, which has no value here.
};

/// A scalar, or one scalar of a vector or an aggregate.
struct Cell {
  uint64_t Bits = 0;
  uint8_t Marks = 0;
};
using Cells = llvm::MutableArrayRef<Cell>;

class Sandbox {
public:
  /// May take a call over, given its arguments and its result.
  using Hook =
      llvm::function_ref<bool(llvm::Function &, llvm::ArrayRef<Cells>, Cells)>;

  explicit Sandbox(const llvm::DataLayout &DL) : DL(DL) {}

  /// Forgets the failure and the decisions, and allows so many instructions.
  void start(uint64_t Steps);
  /// Gives up all memory.
  void clear();
  uint64_t allocate(uint64_t Bytes, uint8_t Marks = 0);
  Cell load(uint64_t Address, unsigned Bytes);
  void store(uint64_t Address, unsigned Bytes, Cell Value);
  void fill(uint64_t Address, uint64_t Bytes, Cell Byte);
  void allowWriting(uint64_t Address, uint64_t Bytes);

  /// What \p Getter returns for \p Object. A field that is Unset becomes
  /// \p Wanted, or points to so many new bytes.
  uint64_t define(llvm::Function &Getter, uint64_t Object, uint64_t Wanted);
  /// Of older memory, \p F may change only what is Writable.
  void run(llvm::Function &F, llvm::ArrayRef<uint64_t> Pointers, Hook Stubs);
  /// Fails if a decision on a threshold has only gone one way since start.
  void checkDecisions();

  /// The first reason is kept. It completes "its code ...".
  void fail(const llvm::Twine &Why);
  llvm::StringRef failure() const { return Failure; }

private:
  struct Lane {
    unsigned Offset, Bits;
    unsigned bytes() const { return (Bits + 7) / 8; }
  };
  struct Routine;
  /// An instruction, with the cells of its values.
  struct Step {
    llvm::Instruction *I = nullptr;
    unsigned Opcode = 0;
    /// Of a lane of the first operand.
    Ring Numbers;
    /// Of what a store writes, or else of the result.
    llvm::ArrayRef<Lane> Lanes;
    Cells Result;
    llvm::SmallVector<Cells, 3> In;
    Routine *Callee = nullptr;
    /// Of an address: its constant part, then the scale of each further In. Of
    /// a terminator: the position of each successor.
    llvm::SmallVector<uint64_t, 2> Numbering;
  };
  /// Eigen has no recursion, so each value needs one place.
  struct Routine {
    llvm::Function *Code = nullptr;
    llvm::SmallVector<Cells, 4> Parameters;
    llvm::SmallVector<size_t, 2> ByValue;
    std::vector<Step> Steps;
    /// Whether it does more than choose whom to call.
    bool IsKernel = false;
    /// Whether it is what the choice of threads goes on to.
    bool LeavesKernel = false;
    bool GivesSize = false, IsRunning = false;
  };

  // Decode.cpp
  llvm::ArrayRef<Lane> lanesOf(llvm::Type *Ty);
  Cells cellsFor(llvm::Type *Ty);
  void evaluate(llvm::Constant &Value, Cells Out);
  uint64_t addressOf(llvm::GlobalVariable &Variable);
  Routine &routineFor(llvm::Function &F);
  void decode(Routine &Own);

  // Sandbox.cpp
  bool isValid(uint64_t Address, uint64_t Bytes);
  void supply(uint64_t Address, const Step &Load);
  void copy(uint64_t To, uint64_t From, uint64_t Bytes);
  void call(Routine &Callee, llvm::ArrayRef<Cells> Arguments, Cells Result);
  void runBody(Routine &Own, Cells Result);
  Step *follow(Routine &Own, const Step &Branch);
  void decide(const Step &At, Cell Condition, bool Holds);

  // Operations.cpp
  void compute(const Step &At);
  Cell combine(const Step &At, Cell A, Cell B);
  Cell compare(const Step &At, Cell A, Cell B);
  Cell convert(const Step &At, Cell A);
  void reinterpret(const Step &At);

  // Builtins.cpp
  void callBuiltin(const Step &At);
  bool callIntrinsic(const Step &At, llvm::Intrinsic::ID Which);
  bool callVectorUnit(const Step &At, llvm::StringRef Name);
  bool callBlas(const Step &At, llvm::StringRef Name);
  bool callAssembly(const Step &At);
  void moveMasked(const Step &At, uint64_t Address, Cells Mask, Cells Stored);

  const llvm::DataLayout &DL;
  llvm::BumpPtrAllocator Arena;
  llvm::DenseMap<llvm::Type *, llvm::ArrayRef<Lane>> Layouts;
  llvm::DenseMap<llvm::Function *, std::unique_ptr<Routine>> Routines;
  llvm::DenseMap<llvm::Constant *, Cells> Constants;
  llvm::DenseMap<llvm::GlobalVariable *, uint64_t> Globals;

  /// The address of every variable of the user's.
  static constexpr uint64_t Foreign = 1;
  /// Globals lie below the first allocation.
  static constexpr uint64_t FirstGlobal = 64, FirstObject = 32768;
  std::vector<uint8_t> Memory, MemoryMarks;
  uint64_t NextGlobal = FirstGlobal, Top = FirstObject;
  /// Memory below the first is not given back by a return. Below the second it
  /// is older than the present run.
  uint64_t HeapTop = 0, Older = 0;
  uint64_t StepsLeft = 0;
  /// For the getter that is running: its value, and whether that counts bytes.
  std::optional<uint64_t> Supplied;
  bool CountsBytes = false;
  unsigned Depth = 0, KernelDepth = 0;
  Hook Stubs;
  /// A hash of the calls that lead to the present instruction.
  uint64_t Path = 0;
  /// For each instruction and path, one bit for either outcome.
  llvm::MapVector<std::pair<llvm::Instruction *, uint64_t>, unsigned> Decisions;
  std::string Failure;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_CHECK_SANDBOX_H
