//===- SymbolicState.h - Memory and arithmetic on symbols -------*- C++ -*-===//

#ifndef CHAINFOLD_MATMUL_READ_SMALL_SYMBOLICSTATE_H
#define CHAINFOLD_MATMUL_READ_SMALL_SYMBOLICSTATE_H

#include "chainfold/Matmul/Read/Small/SymbolicCall.h"

namespace chainfold {

/// The objects and values of one symbolic call. Every operation returns false
/// or nothing for what it cannot describe.
class SymbolicState {
public:
  struct Pointer {
    unsigned Object;
    int64_t Offset;
  };
  using MaybeBytes = std::optional<SymbolicBytes>;

  /// Objects, and offsets into arguments, go up to this many bytes.
  static constexpr unsigned MaxObjectSize = 4096;

  explicit SymbolicState(const llvm::Function &F);

  /// Whether the work so far, in instructions and memory, is within the limit.
  bool takeStep() { return ++Steps < MaxSteps; }

  /// The size of a value of this type, if the type is supported.
  std::optional<unsigned> sizeOf(llvm::Type *Ty) const;
  MaybeBytes argument(const llvm::Argument &Arg);
  MaybeBytes constant(llvm::Constant *C);
  /// The integer or floating-point number that \p Bytes are known to be.
  llvm::Constant *known(llvm::ArrayRef<SymbolicByte> Bytes,
                        llvm::Type *Ty) const;

  Pointer allocate(SymbolicBytes Contents);
  SymbolicBytes address(Pointer Target);
  std::optional<Pointer> pointer(llvm::ArrayRef<SymbolicByte> Bytes) const;
  bool isArgument(Pointer Target) const {
    return Target.Object < Effect.Arguments.size();
  }
  MaybeBytes read(Pointer From, uint64_t Size, const llvm::Instruction &Access);
  bool write(Pointer To, llvm::ArrayRef<SymbolicByte> Bytes,
             const llvm::Instruction &Access);

  /// Lane by lane, on values of the type of \p Operation.
  MaybeBytes multiply(const llvm::Instruction &Operation,
                      llvm::ArrayRef<SymbolicByte> Left,
                      llvm::ArrayRef<SymbolicByte> Right);
  MaybeBytes add(const llvm::Instruction &Operation,
                 llvm::ArrayRef<SymbolicByte> Left,
                 llvm::ArrayRef<SymbolicByte> Right);

  std::optional<CallEffect> finish(SymbolicBytes Returned) &&;

private:
  /// GLM's 4x4 product takes about 3,000 steps.
  static constexpr unsigned MaxSteps = 20'000, BytesPerStep = 16;

  using LaneRule = llvm::function_ref<bool(llvm::ArrayRef<SymbolicByte> Lane,
                                           SumOfProducts &Into, bool IsRight)>;

  std::optional<llvm::MutableArrayRef<SymbolicByte>> reach(Pointer At,
                                                           uint64_t Size);
  MaybeBytes combine(const llvm::Instruction &Operation,
                     llvm::ArrayRef<SymbolicByte> Left,
                     llvm::ArrayRef<SymbolicByte> Right, LaneRule Rule);

  const llvm::Function &F;
  const llvm::DataLayout &Layout;
  CallEffect Effect;
  /// Numbered after the arguments.
  std::vector<SymbolicBytes> Locals;
  std::vector<Pointer> Pointers;
  std::optional<unsigned> WrittenArgument;
  unsigned Steps = 0;
};

} // namespace chainfold

#endif // CHAINFOLD_MATMUL_READ_SMALL_SYMBOLICSTATE_H
