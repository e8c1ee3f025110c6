//===- Pointers.h - Where the pointers in an expression lead ----*- C++ -*-===//
//
// Runs straight-line code, and the small functions of Eigen's that build its
// expressions, on pointers alone.
//
//===----------------------------------------------------------------------===//

#ifndef CHAINFOLD_MATMUL_READ_EIGEN_POINTERS_H
#define CHAINFOLD_MATMUL_READ_EIGEN_POINTERS_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Instructions.h"
#include <map>

namespace chainfold::eigen {

/// What pointers are based on: a variable, an argument, or a loaded value.
using RootId = unsigned;
constexpr RootId AnyRoot = 0;

struct Pointer {
  RootId Root = AnyRoot;
  std::optional<int64_t> Offset = {};

  bool isExact() const { return Root != AnyRoot && Offset; }
  bool operator==(const Pointer &Other) const {
    return Root == Other.Root && Offset == Other.Offset;
  }
};

struct RootFacts {
  /// Null if the value arose in a callee.
  llvm::Value *Source = nullptr;
  bool IsVariable = false;
  std::optional<Pointer> LoadedFrom = {};
  /// Of the pointers that were ever stored in it.
  llvm::SmallVector<RootId, 2> Holds = {};
  /// The earliest epoch from which those pointers, or their originals, date.
  unsigned Epoch = UINT_MAX;
};

class PointerFlow {
public:
  /// The pointers within a value or a variable, by their offset. Other bytes
  /// have no part of a pointer that the flow has seen.
  using Contents = std::map<int64_t, Pointer>;
  /// May deal with a call that always runs, given its arguments.
  using Interceptor =
      llvm::function_ref<bool(llvm::Function &, llvm::ArrayRef<Pointer>)>;

  /// What one instruction did.
  struct Effects {
    /// It may have done more than read, fail, and write to new objects.
    bool Disturbs = false;
    llvm::SmallVector<RootId, 4> Reads;
  };

  explicit PointerFlow(const llvm::DataLayout &DL) : DL(DL), Roots(1) {}

  Effects run(llvm::Instruction &I, Interceptor Intercept);
  /// The pointer that a member of \p Object returns.
  Pointer get(llvm::Function &Getter, Pointer Object);
  /// From now on no variable that has been used counts as new.
  void settle();

  /// Whether no size can have changed since \p Variable got its pointers.
  bool isRecent(RootId Variable) const {
    return Roots[Variable].IsVariable && Roots[Variable].Epoch >= Epoch;
  }
  llvm::ArrayRef<RootFacts> roots() const { return Roots; }
  /// What a value of the user's holds, if an instruction gave or used it.
  Contents resultOf(llvm::Value *V) const { return Top.Values.lookup(V); }

private:
  struct Frame {
    unsigned Depth = 0;
    /// Whether the present instruction runs unless an assertion fails.
    bool IsCertain = true;
    /// The plain object whose constructor is running.
    RootId Constructs = AnyRoot;
    llvm::DenseMap<llvm::Value *, Contents> Values{};
  };

  Contents valueOf(llvm::Value *V, Frame &In);
  Pointer pointerOf(llvm::Value *V, Frame &In);
  Contents evaluate(llvm::Instruction &I, Frame &In);
  Contents evaluateCall(llvm::CallBase &Call, Frame &In);
  Contents evaluateBody(llvm::Function &F, Frame &In);
  Contents read(Pointer From, uint64_t Bytes);
  void write(Pointer To, uint64_t Bytes, const Contents &Value,
             const Frame &In);
  Contents addRoot(RootFacts Facts);
  /// Anything may have happened.
  Contents giveUp();

  const llvm::DataLayout &DL;
  std::vector<RootFacts> Roots;
  llvm::DenseMap<RootId, Contents> Memory;
  llvm::DenseSet<RootId> Fresh, Started;
  /// Since the last call of settle.
  llvm::SmallVector<RootId> Used;
  /// The variables that no unknown code can reach.
  llvm::DenseSet<RootId> Hidden;
  /// To the user's present instruction.
  llvm::SmallVector<RootId> Given;
  Frame Top;
  Effects Present;
  Interceptor Intercept;
  unsigned StepsLeft = 0;
  /// An epoch ends with an assignment or a disturbance. The second is the
  /// earliest of what the present instruction has read.
  unsigned Epoch = 0, EarliestRead = 0;
  /// Of the user's values that are expressions in registers, or parts of them.
  llvm::DenseMap<llvm::Value *, unsigned> ValueEpochs;
};

} // namespace chainfold::eigen

#endif // CHAINFOLD_MATMUL_READ_EIGEN_POINTERS_H
