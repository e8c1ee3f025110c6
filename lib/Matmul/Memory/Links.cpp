//===- Links.cpp - Linking steps through temporaries ----------------------===//

#include "chainfold/Matmul/Memory/Links.h"
#include "chainfold/Matmul/Memory/Paths.h"

using namespace llvm;
using namespace chainfold;

/// Each link looks at pairs of them.
constexpr size_t MaxTemporaryUses = 256;

void StepTree::unlink(StepTree &Producer) {
  *find(Producers, &Producer) = nullptr;
  Producer.Consumed.reset();
}

MatrixView StepTree::result() const {
  if (!Step->isFlatCopy() || !Producers[0])
    return Step->Result;
  MatrixView Copied = Producers[0]->result();
  Copied.Base = Step->Result.Base;
  return Copied;
}

SmallVector<const StepTree *> StepTree::nodes() const {
  SmallVector<const StepTree *> Nodes = {this};
  for (size_t Next = 0; Next < Nodes.size(); ++Next)
    for (const StepTree *Producer : Nodes[Next]->Producers)
      if (Producer)
        Nodes.push_back(Producer);
  std::reverse(Nodes.begin(), Nodes.end());
  return Nodes;
}

SmallVector<MemoryRange> StepTree::inputs() const {
  SmallVector<MemoryRange> Inputs;
  for (const StepTree *Node : nodes()) {
    if (Node->Consumed && Node->Consumed->Addend)
      Inputs.push_back({*Node->Consumed->Addend, Node->Step->elementBytes()});
    for (bool IsRight : {false, true})
      if (!Node->Producers[IsRight] && !(IsRight && Node->Step->IsCopy))
        Inputs.push_back({IsRight ? Node->Step->Right : Node->Step->Left,
                          Node->Step->elementBytes()});
  }
  return Inputs;
}

/// The catch clauses and filters that apply to \p Call.
static SmallVector<Value *> caughtAround(CallBase &Call) {
  auto *Invoke = dyn_cast<InvokeInst>(&Call);
  if (!Invoke)
    return {};
  return to_vector(Invoke->getLandingPadInst()->operand_values());
}

Expected<const Temporary &> Linker::temporaryAt(Value *Pointer) {
  Value *Object = soleObject(Pointer, Facts.TLI);
  auto [Known, IsNew] = Temporaries.try_emplace(Object);
  if (IsNew && Object)
    Known->second = Temporary::find(Object, Facts.DT, Facts.TLI);
  if (!Object)
    return refuse("the product may be stored in one of several buffers");
  if (!Known->second && isa<GlobalVariable>(Object))
    return refuse("the product is stored in a variable that other functions "
                  "may read");
  if (!Known->second)
    return refuse("the product is stored in memory that this function does "
                  "not own, so it may be read elsewhere");
  Instruction *Escape = Known->second->Escape;
  if (isa_and_nonnull<CallBase>(Escape))
    return refuse("the temporary may be read by " + describeCulprit(*Escape),
                  Escape);
  if (Escape)
    return refuse("the temporary's address escapes", Escape);
  if (Known->second->Accesses.size() + Known->second->Fills.size() >
      MaxTemporaryUses)
    return refuse("the temporary has more than " + Twine(MaxTemporaryUses) +
                  " uses");
  return *Known->second;
}

static Error checkLength(const StepTree &Producer, const StepTree &Consumer) {
  SmallVector<MemoryRange> Inputs = Producer.inputs();
  append_range(Inputs, Consumer.inputs());
  bool IsConstant = all_of(Inputs, [](const MemoryRange &Input) {
    return isa<ConstantInt>(Input.View.Rows) &&
           isa<ConstantInt>(Input.View.Columns);
  });
  unsigned Limit = IsConstant ? MaxConstantFactors : MaxRunTimeFactors;
  if (Inputs.size() - 1 > Limit)
    return refuse("the chain is split here, at " + Twine(Limit) + " factors");
  return Error::success();
}

std::optional<Linker::Copy> Linker::findCopy(Value *Address,
                                             Instruction &Reader) {
  Expected<const Temporary &> Temp = temporaryAt(Address);
  if (!Temp) {
    consumeError(Temp.takeError());
    return std::nullopt;
  }
  ConditionBuilder Build(Facts, &Reader);
  std::optional<Copy> Latest;
  for (Instruction *Fill : Temp->Fills) {
    auto *Call = dyn_cast<MemTransferInst>(Fill);
    if (!Call || !mayPrecede(Call, &Reader, Facts.DT) ||
        (Latest && Facts.DT.dominates(Call, Latest->Call)) ||
        objectsOf(Call->getRawSource(), Facts.TLI).contains(Temp->Object))
      continue;
    auto *Offset = dyn_cast_or_null<ConstantInt>(
        Build.distance(Call->getRawDest(), Address));
    auto *Length = dyn_cast<ConstantInt>(Call->getLength());
    if (Offset && !Offset->isNegative() &&
        (!Length || Offset->getZExtValue() < Length->getZExtValue()))
      Latest = {Call,
                Build.builder().CreatePtrAdd(Call->getRawSource(), Offset),
                Address,
                commonAlignment(Call->getSourceAlign().valueOrOne(),
                                Offset->getZExtValue())};
  }
  return Latest;
}

Expected<Link> Linker::prove(const MemoryStep &From, MatrixView Shape,
                             ArrayRef<Copy> Copies, const MemoryStep &To,
                             bool IsRight, ArrayRef<MemoryRange> Inputs,
                             Link Found) {
  if (From.Element != To.Element || From.IsComplex != To.IsComplex)
    return refuse("the steps have different element types");
  if (To.Diagonal && !To.IsCopy)
    return refuse("the identity is added to the last product");
  if ((From.Addend.Base && Found.Distributes != Distribution::Addend) ||
      (From.Diagonal && Found.Distributes != Distribution::Diagonal))
    return refuse("a matrix is added to the product", From.Call);
  if (From.Refusal.empty() != To.Refusal.empty())
    return refuse(From.Refusal + To.Refusal);

  Found.Alpha = From.Alpha;
  const MatrixOperand &Operand = IsRight ? To.Right : To.Left;
  MemoryStep Holder = From;
  for (size_t Left = Copies.size() + 1; Left--;) {
    const Copy *Next = Left ? &Copies[Left - 1] : nullptr;
    Expected<const Temporary &> Temp = temporaryAt(Holder.Result.Base);
    if (!Temp)
      return Temp.takeError();
    Value *Read = Next ? Next->Source : Operand.Base;
    if (!ConditionBuilder(Facts, To.Call)
             .isSameAddress(Holder.Result.Base, Read) ||
        soleObject(Read, Facts.TLI) != Temp->Object)
      return refuse("the temporary's address escapes");
    Shape.Base = Holder.Result.Base;
    Stay Here{*Temp, Holder, Shape, Next ? *Next->Call : *To.Call,
              Next ? nullptr : &Operand};
    if (Error Why = LinkProof(Here, Steps, Facts, Found).prove(Inputs))
      return Why;
    if (Next) {
      Holder.Call = Next->Call;
      Holder.Result.Base = Next->Target;
      Holder.Beta = Scalar::get(From.Element, From.IsComplex, 0);
    }
  }
  // The new calls run, and throw, where the last step does.
  if (!From.Call->doesNotThrow() &&
      (To.Call->doesNotThrow() ||
       caughtAround(*From.Call) != caughtAround(*To.Call)))
    return refuse("the calls' exceptions are handled differently");
  return Found;
}

/// What the step of \p Sum adds to its product, in the shape of its result.
MatrixOperand Linker::findAddend(const StepTree &Sum, Conjunction &Tests) {
  const MemoryStep &Step = *Sum.Step;
  MatrixOperand Addend = Step.Addend.Base ? Step.Addend : Step.Result;
  if (Step.isFlatCopy()) {
    Value *Base = Addend.Base;
    Addend = {Sum.result()};
    Addend.Base = Base;
  }
  // T = W; T += A*B adds W, and needs no copy of it.
  std::optional<Copy> Filled = findCopy(Addend.Base, *Step.Call);
  if (!Filled || !Facts.DT.dominates(Filled->Call, Step.Call) ||
      Filled->Source->getType() != Addend.Base->getType() ||
      Filled->SourceAlign <
          Facts.F.getDataLayout().getABITypeAlign(Step.Element))
    return Addend;
  ConditionBuilder Build(Facts, Step.Call);
  MemoryRange Target{Addend, Step.elementBytes()}, Source = Target;
  Source.View.Base = Filled->Source;
  Instruction &Since = *Filled->Call->getNextNode();
  Conjunction More;
  if (!More.add(Build.isWithin(Target, *Build.filledBy(*Filled->Call))) ||
      canReach(Step.Call, Step.Call, Filled->Call) ||
      !Build.lasts(Target, Since, *Step.Call, Steps, More) ||
      !Build.lasts(Source, Since, *Step.Call, Steps, More))
    return Addend;
  Tests.add(More);
  return Source.View;
}

Error Linker::link(StepTree &Producer, ArrayRef<Copy> Copies,
                   StepTree &Consumer, bool IsRight, Distribution Distributes) {
  const MemoryStep &From = *Producer.Step;
  SmallVector<MemoryRange> Inputs = Producer.inputs();
  Link Given;
  Given.Distributes = Distributes;
  ConditionBuilder Build(Facts, From.Call);
  if (Distributes == Distribution::Diagonal) {
    // The step will clear the diagonal, where no input may lie.
    MatrixView Sum = Producer.result();
    Given.Addend = {Sum};
    if (From.IsComplex || !Copies.empty() || From.Result.StartsAtLowest ||
        !Given.Tests.add(
            Build.compare(CmpInst::ICMP_EQ, Sum.Rows, Sum.Columns)) ||
        !all_of(Inputs, [&](const MemoryRange &Input) {
          return Given.Tests.add(
              Build.areDisjoint({{Sum}, From.elementBytes()}, Input));
        }))
      return refuse("the temporary is changed");
  } else if (Distributes == Distribution::Addend) {
    // With a Beta of zero, the addend need not exist.
    if (From.IsComplex ||
        !Given.Tests.add(Build.negate(Build.isZero(From.Beta))))
      return refuse("a matrix is added to the product", From.Call);
    Given.Addend = findAddend(Producer, Given.Tests);
    Inputs.push_back({*Given.Addend, From.elementBytes()});
  }
  Expected<Link> Found = prove(From, Producer.result(), Copies, *Consumer.Step,
                               IsRight, Inputs, std::move(Given));
  if (!Found)
    return Found.takeError();
  if (Found->Addend && !Found->Scalings.empty())
    return refuse("the sum is scaled", Found->Scalings.front().Write);
  if (Error Why = checkLength(Producer, Consumer))
    return Why;

  Consumer.Producers[IsRight] = &Producer;
  Producer.Consumed = std::move(*Found);
  return Error::success();
}
