//===- Check.cpp - Whether code does what its name says -------------------===//
//
// An expression's object is built by running its getters on memory that is
// Unset, so here too no layout is assumed.
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/Eigen/Check/Check.h"
#include "chainfold/Matmul/Read/Eigen/Check/Samples.h"
#include <random>

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// For all runs of one function: instructions, and the oracle's work.
static constexpr uint64_t MaxSteps = 60'000'000, MaxWork = 8'000'000;

namespace {
/// What stands in for a function that looks into an operand which Eigen
/// evaluates. Its value is any, so long as it is always the same.
enum class Stub : uint8_t {
  None,
  Rows,
  Columns,
  Evaluate,
  StartEvaluator,
  EndEvaluator,
  ReadEvaluator
};

class Trial {
public:
  Trial(Function &F, const Assignment &Does, Sandbox &Machine);
  /// The scalar factors are random, unless they are all \p Factor.
  void run(const Sizes &Given, std::optional<uint64_t> Factor = {});

private:
  /// Elements in the sandbox. The strides are in bytes.
  struct Place {
    uint64_t First = 0, RowStride = 0, ColumnStride = 0;

    uint64_t at(int64_t Row, int64_t Column) const {
      return First + Row * RowStride + Column * ColumnStride;
    }
  };

  Sample draw(ElementType Element, std::array<int64_t, 2> Size);
  void defineSizes(const Node &Part, uint64_t Object);
  Place locate(const Node &Part, uint64_t Object);
  void put(const Sample &Value, ElementType Element, Place Where, Mark Kind);
  void build(const Node &Part, uint64_t Object, uint64_t Bytes);
  Stub classify(Function &Callee) const;
  bool standIn(Function &Callee, ArrayRef<Cells> Arguments, Cells Result);
  void read(const Node &Part, ArrayRef<Cells> Indices, Cells Result);

  Function &F;
  const Assignment &Does;
  Sandbox &Machine;
  std::mt19937_64 Random;
  const Sizes *Chosen = nullptr;
  std::optional<uint64_t> Factors;
  Samples Values;
  /// Each byte of the object of one of these holds its position here.
  SmallVector<const Node *, 2> Opaque;
  DenseMap<const Function *, Stub> Stubs;
};
} // namespace

Trial::Trial(Function &F, const Assignment &Does, Sandbox &Machine)
    : F(F), Does(Does), Machine(Machine), Random(F.getName().size()) {
  Does.Source.contains([&](const Node &Part) {
    if (Part.Kind == Form::Evaluated)
      Opaque.push_back(&Part);
    return false;
  });
}

Sample Trial::draw(ElementType Element, std::array<int64_t, 2> Size) {
  Sample Value(Size);
  Ring R{Element.IsFloat, Element.Bits};
  for (Sample::Number &Each : Value.Numbers)
    for (unsigned Part : seq(1U + Element.IsComplex))
      Each[Part] =
          R.IsFloat ? Random() & (R.sign() | Ring::Prime) : R.normal(Random());
  return Value;
}

void Trial::defineSizes(const Node &Part, uint64_t Object) {
  for (auto [Getter, Size] :
       zip(std::array{Part.RowCount, Part.ColumnCount}, Chosen->at(&Part)))
    if (Getter && Machine.define(*Getter, Object, Size) != uint64_t(Size))
      Machine.fail("does not keep to the sizes that it is given");
}

Trial::Place Trial::locate(const Node &Part, uint64_t Object) {
  defineSizes(Part, Object);
  auto [Rows, Columns] = Chosen->at(&Part);
  // Eigen relies on a stride that the type fixes, and on whole columns of a
  // plain object having no gaps.
  auto Define = [&](bool IsOfRows, int64_t Usual) -> uint64_t {
    int64_t Fixed = IsOfRows ? Part.FixedRowStride : Part.FixedColumnStride;
    Function *Getter = IsOfRows ? Part.RowStride : Part.ColumnStride;
    Usual = Fixed == Dynamic ? Usual : Fixed;
    uint64_t Stride = Getter ? Machine.define(*Getter, Object, Usual) : Usual;
    if (Fixed != Dynamic && Stride != uint64_t(Fixed) &&
        (IsOfRows ? Part.Rows : Part.Columns).Most != 1)
      Machine.fail("has other strides than its types say");
    return Stride;
  };
  uint64_t Inner = Define(!Part.IsRowMajor, 2),
           Outer = Define(Part.IsRowMajor,
                          int64_t(Inner) * (Part.IsRowMajor ? Columns : Rows));
  uint64_t Bytes = Part.Element.bytes();
  Place Where{0, (Part.IsRowMajor ? Outer : Inner) * Bytes,
              (Part.IsRowMajor ? Inner : Outer) * Bytes};
  Where.First = Machine.define(
      *Part.Data, Object,
      Rows && Columns ? Where.at(Rows - 1, Columns - 1) + Bytes : 0);
  return Where;
}

void Trial::put(const Sample &Value, ElementType Element, Place Where,
                Mark Kind) {
  uint64_t Bytes = Element.part().bytes();
  for (int64_t J : seq(Value.Columns))
    for (int64_t I : seq(Value.Rows))
      for (uint64_t Part : seq(1U + Element.IsComplex))
        Machine.store(Where.at(I, J) + Part * Bytes, Bytes,
                      {Value(I, J)[Part], Kind});
}

void Trial::build(const Node &Part, uint64_t Object, uint64_t Bytes) {
  std::array<int64_t, 2> Size = Chosen->at(&Part);
  if (Part.Kind == Form::Evaluated) {
    Values[&Part] = draw(Part.Element, Size);
    Machine.fill(Object, Bytes,
                 {uint64_t(find(Opaque, &Part) - Opaque.begin()), OfOpaque});
    return;
  }
  if (Part.Kind == Form::Stored)
    return put(Values[&Part] = draw(Part.Element, Size), Part.Element,
               locate(Part, Object), OfElement);
  defineSizes(Part, Object);
  if (Part.Kind == Form::Constant) {
    Sample &Value = Values[&Part] = draw(Part.Element, {1, 1});
    if (Factors)
      Value(0, 0) = {*Factors, 0};
    put(Value, Part.Element, {Machine.define(*Part.Data, Object, 0)},
        OfParameter);
  }
  if (Part.Kind == Form::Block) {
    std::array<int64_t, 2> Whole = Chosen->at(&Part.Operands[0]);
    Sample &Start = Values[&Part];
    Start.Top =
        int64_t(Machine.define(*Part.FirstRow, Object, Whole[0] - Size[0]));
    Start.Left =
        int64_t(Machine.define(*Part.FirstColumn, Object, Whole[1] - Size[1]));
    if (uint64_t(Start.Top) > uint64_t(Whole[0] - Size[0]) ||
        uint64_t(Start.Left) > uint64_t(Whole[1] - Size[1]))
      Machine.fail("does not keep to the sizes that it is given");
  }
  for (const Node &Operand : Part.Operands) {
    uint64_t Own = Operand.Reach->getAttributes().getRetDereferenceableBytes();
    build(Operand, Machine.define(*Operand.Reach, Object, Own), Own);
  }
}

Stub Trial::classify(Function &Callee) const {
  StringRef Mangled = nameInEigen(Callee);
  bool IsSize = Mangled.ends_with("4rowsEv") || Mangled.ends_with("4colsEv");
  if (!IsSize && !Mangled.take_front(32).contains("evaluator") &&
      !Mangled.starts_with("6MatrixI"))
    return Stub::None;
  FunctionName Name(Callee);
  TypeName Class(Name.Scope), Member(Name.Own);
  StringRef Own = Member.Name;
  if (Own == "Matrix" && Member.Arguments.size() == 1 &&
      any_of(Opaque, [&](const Node *Part) {
        return Part->Type == Member[0].Text &&
               Part->Operands[0].Type == Class.Text;
      }))
    return Stub::Evaluate;
  // The evaluator of an inverse derives from that of its result.
  if (Own == "coeff" || Own == "packet")
    if (Class.is("internal::evaluator", 1) && Class[0].is("PlainObjectBase", 1))
      return Stub::ReadEvaluator;
  if (Class.Arguments.empty() || none_of(Opaque, [&](const Node *Part) {
        return Part->Type == (IsSize ? Class : Class[0]).Text;
      }))
    return Stub::None;
  if (IsSize)
    return Own == "rows" ? Stub::Rows : Stub::Columns;
  if (!Class.is("internal::evaluator", 1) &&
      !Class.is("internal::evaluator_wrapper_base", 1) &&
      !Class.is("internal::unary_evaluator", 1) &&
      !Class.is("internal::binary_evaluator", 1))
    return Stub::None;
  if (Own.ends_with("evaluator"))
    return Own.starts_with("~") ? Stub::EndEvaluator : Stub::StartEvaluator;
  return Own == "coeff" || Own == "packet" ? Stub::ReadEvaluator : Stub::None;
}

/// An element, or the packet that starts at it.
void Trial::read(const Node &Part, ArrayRef<Cells> Indices, Cells Result) {
  const Sample &Value = Values[&Part];
  uint64_t Inner = Part.IsRowMajor ? Value.Columns : Value.Rows,
           Position = Indices[0][0].Bits;
  if (Indices.size() == 2)
    Position = Indices[Part.IsRowMajor][0].Bits +
               Indices[!Part.IsRowMajor][0].Bits * Inner;
  unsigned Parts = 1 + Part.Element.IsComplex;
  if (Result.empty() || !Inner ||
      Position + Result.size() / Parts > Value.Numbers.size())
    return Machine.fail("reads an operand in an unknown way");
  for (auto [Lane, Each] : enumerate(Result)) {
    auto Major = int64_t((Position + Lane / Parts) / Inner),
         Minor = int64_t((Position + Lane / Parts) % Inner);
    Each = {(Part.IsRowMajor ? Value(Major, Minor)
                             : Value(Minor, Major))[Lane % Parts],
            OfElement};
  }
}

bool Trial::standIn(Function &Callee, ArrayRef<Cells> Arguments, Cells Result) {
  auto [Entry, IsNew] = Stubs.try_emplace(&Callee);
  Stub Kind = Entry->second = IsNew ? classify(Callee) : Entry->second;
  if (Kind == Stub::None || Kind == Stub::EndEvaluator)
    return Kind == Stub::EndEvaluator;
  bool Makes = Kind == Stub::Evaluate || Kind == Stub::StartEvaluator;
  if (Arguments.size() < (Makes || Kind == Stub::ReadEvaluator ? 2 : 1) ||
      Callee.hasStructRetAttr())
    return false;
  // A copy of the object may have left out its padding.
  Cell Tag;
  for (uint64_t At = 0;
       At < Callee.getParamDereferenceableBytes(Makes) && Tag.Marks != OfOpaque;
       ++At)
    Tag = Machine.load(Arguments[Makes][0].Bits + At, 1);
  if (Tag.Marks != OfOpaque || Tag.Bits >= Opaque.size())
    return false;
  const Node &Part = *Opaque[Tag.Bits];
  uint64_t Object = Arguments[0][0].Bits,
           Bytes = Callee.getParamDereferenceableBytes(0);
  if (Kind == Stub::Evaluate) {
    Machine.fill(Object, Bytes, {0, Unset});
    put(Values[&Part], Part.Element, locate(Part.Operands[0], Object),
        OfElement);
  } else if (Kind == Stub::StartEvaluator) {
    Machine.fill(Object, Bytes, Tag);
  } else if (Callee.getReturnType()->isPointerTy()) {
    Cell Number[2];
    read(Part, Arguments.drop_front(), {Number, 1U + Part.Element.IsComplex});
    Sample One({1, 1});
    One(0, 0) = {Number[0].Bits, Number[1].Bits};
    Result[0] = {Machine.allocate(Part.Element.bytes())};
    put(One, Part.Element, {Result[0].Bits}, OfElement);
  } else if (Kind == Stub::ReadEvaluator) {
    read(Part, Arguments.drop_front(), Result);
  } else if (!Result.empty()) {
    Result[0] = {uint64_t(Chosen->at(&Part)[Kind == Stub::Columns]),
                 OfParameter};
  }
  return true;
}

void Trial::run(const Sizes &Given, std::optional<uint64_t> Factor) {
  if (!Machine.failure().empty())
    return;
  Chosen = &Given;
  Factors = Factor;
  Machine.clear();
  SmallVector<uint64_t, 4> Objects;
  for (unsigned Position : seq<unsigned>(F.arg_size()))
    Objects.push_back(
        Machine.allocate(F.getParamDereferenceableBytes(Position), Unset));
  auto Build = [&](const Node &Part, unsigned Position) {
    build(Part, Objects[Position], F.getParamDereferenceableBytes(Position));
  };
  const Node &Target = Does.Target;
  Build(Target, 0);
  Build(Does.TakesFactors ? Does.Source.Operands[0] : Does.Source, 1);
  if (Does.TakesFactors)
    Build(Does.Source.Operands[1], 2);
  if (!Machine.failure().empty())
    return;
  Sample Wanted = expect(Does, Given, Values);
  Place Where = locate(Target, Objects[0]);
  for (int64_t J : seq(Wanted.Columns))
    for (int64_t I : seq(Wanted.Rows))
      Machine.allowWriting(Where.at(I, J), Target.Element.bytes());
  if (Target.IsPlain)
    Machine.allowWriting(Objects[0], F.getParamDereferenceableBytes(0));

  auto StandIn = [&](Function &Callee, ArrayRef<Cells> In, Cells Out) {
    return standIn(Callee, In, Out);
  };
  Machine.run(F, Objects,
              Opaque.empty() ? Sandbox::Hook() : Sandbox::Hook(StandIn));

  Where = locate(Target, Objects[0]);
  Ring R{Target.Element.IsFloat, Target.Element.Bits};
  uint64_t Bytes = Target.Element.part().bytes();
  for (int64_t J : seq(Wanted.Columns))
    for (int64_t I : seq(Wanted.Rows))
      for (uint64_t Part : seq(1U + Target.Element.IsComplex))
        if (R.normal(Machine.load(Where.at(I, J) + Part * Bytes, Bytes).Bits) !=
            Wanted(I, J)[Part])
          Machine.fail("computes something other than Eigen's own would");
}

static uint64_t workOf(const Sizes &Chosen) {
  uint64_t Work = 0;
  for (const auto &[Part, Size] : Chosen) {
    uint64_t Inner =
        Part->Kind == Form::Product ? Chosen.at(&Part->Operands[1])[0] : 1;
    Work = SaturatingMultiplyAdd<uint64_t>(Size[0] * Size[1], Inner, Work);
  }
  return Work;
}

std::string eigen::findDeviation(Function &F, const Assignment &Does,
                                 Sandbox &Machine) {
  Machine.start(MaxSteps);
  std::vector<Sizes> All = chooseSizes(Does);
  if (All.empty() || F.getDataLayout().isBigEndian())
    Machine.fail("cannot be checked");
  Trial Each(F, Does, Machine);
  uint64_t Work = 0;
  for (const Sizes &Chosen : All) {
    if ((Work = SaturatingAdd(Work, workOf(Chosen))) > MaxWork)
      Machine.fail("takes too long to be checked");
    Each.run(Chosen);
  }
  if (Does.Source.contains(Form::Constant) && !All.empty())
    for (uint64_t Factor : {0, 1})
      Each.run(All.back(), Factor);
  Machine.checkDecisions();
  return Machine.failure().empty() ? ""
                                   : ("its code " + Machine.failure()).str();
}
