//===- StepWriter.cpp - Write planned steps -------------------------------===//

#include "chainfold/Matmul/Kernels/StepWriter.h"
#include "chainfold/Matmul/Kernels/TileLoops.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

Value *chainfold::keepInMemory(IRBuilderBase &Builder, AllocaInst &Slot) {
  // The mask would fold away if the slot itself were aligned.

  const DataLayout &Target = Slot.getDataLayout();
  Slot.setAllocatedType(ArrayType::get(
      Builder.getInt8Ty(),
      Slot.getAllocationSize(Target)->getFixedValue() + LineBytes));
  Slot.setAlignment(Align(1));
  return alignToLine(Builder, &Slot);
}

namespace {

/// What a step has put on the stack.
struct StackMatrix {
  StackMatrix(KernelContext &Context, const KernelStep &Step);
  void release(IRBuilderBase &Builder) const;

  Access Place;
  PaddedBuffer Layout;
  AllocaInst *Slot;
  Instruction *LifetimeStart;
};

} // namespace

StackMatrix::StackMatrix(KernelContext &Context, const KernelStep &Step) {
  const PatchLayout &Order = *Step.Temporary;
  MatrixTerm Term = Order.Transposed ? Step.Term.transposed() : Step.Term;
  ElementType Element = Term.Value->Type;
  Patch Vector = Order.Vector;
  Slot =
      createVariable(Context.Builder, Order.bytesFor(Step.Term, Context.Unit),
                     std::max(Align(uint64_t(Vector.lanes()) * Element.bytes()),
                              Context.Alignment));
  LifetimeStart = Context.Builder.CreateLifetimeStart(Slot);
  Place = {Context.addSymbol(Slot),
           (Polynomial::atom(Term.Rows.Index) * Vector.Columns +
            Polynomial::atom(Term.Columns.Index) *
                alignTo(Term.rows(), Vector.Rows)) *
               Element.bytes(),
           Element};
  Layout = {Place.Buffer, Vector.lanes(), Term.Columns.Index, Vector.Columns};
}

void StackMatrix::release(IRBuilderBase &Builder) const {
  // In registers, the sums would sink to their users in a later block and leave
  // their loads behind, to be spilled.
  if (LifetimeStart->getParent() != Builder.GetInsertBlock()) {
    auto Accesses = to_vector(Slot->users());
    IRBuilder<> AtStart(LifetimeStart->getNextNode());
    Value *Memory = keepInMemory(AtStart, *Slot);
    for (User *Each : Accesses)
      if (Each != LifetimeStart)
        Each->replaceUsesOfWith(Slot, Memory);
  }
  Builder.CreateLifetimeEnd(Slot);
}

/// Returns the step's temporary, if it has one.
static std::optional<StackMatrix> writeStep(KernelContext &Context,
                                            const KernelStep &Step,
                                            const Access &Output) {
  const MatrixTerm &Term = Step.Term;
  TiledStatement Does{Output,
                      Term.Value,
                      Term.Rows.Index,
                      Term.Columns.Index,
                      Domain({Term.Rows, Term.Columns}),
                      Step.Tiles};
  SmallVector<StackMatrix, 2> Inputs;
  for (const auto &Producer : Step.Producers) {
    Inputs.push_back(*writeStep(Context, *Producer, Output));
    Does.Value = replacePart(Does.Value, Producer->Term.Value,
                             Expr::load(Inputs.back().Place));
    Does.Padded.push_back(Inputs.back().Layout);
  }
  std::optional<StackMatrix> Own;
  if (Step.Temporary) {
    Own.emplace(Context, Step);
    Does.Output = Own->Place;
    Does.Padded.push_back(Own->Layout);
  }
  writeTiles(Context, Does);
  for (const StackMatrix &Input : Inputs)
    Input.release(Context.Builder);
  return Own;
}

void chainfold::writeSteps(KernelContext &Context, const KernelStep &Last,
                           const Access &Output) {
  writeStep(Context, Last, Output);
}
