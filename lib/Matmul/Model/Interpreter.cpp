//===- Interpreter.cpp - The meaning of statements ------------------------===//

#include "chainfold/Matmul/Model/Interpreter.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include <complex>
#include <set>

using namespace llvm;
using namespace chainfold;

namespace {
/// An integer is sign-extended in Whole. Floating point is in Value.
struct Number {
  int64_t Whole = 0;
  std::complex<double> Value = {};
};

struct Evaluator {
  void forAll(ArrayRef<Range> Ranges, function_ref<void()> Body);
  /// Null outside the memory.
  uint8_t *find(Integer Position, unsigned Bytes);
  Integer positionOf(const Access &Place);
  Number load(const Access &Place);
  void store(const Access &Place, Number New);
  Number evaluate(const Expr &E, Number Partial = {});
  Number combine(const Expr &E, ArrayRef<Number> Operands);
  /// Each byte, once for each time that it is reached.
  std::vector<Integer> bytesOf(const Region &Elements);

  Machine &M;
  bool Failed = false;
};
} // namespace

static Number wrap(Number N, ElementType Type) {
  if (!Type.IsFloat)
    return {SignExtend64(N.Whole, std::min(Type.Bits, 64U))};
  return {0, Type.Bits == 32
                 ? std::complex<double>(std::complex<float>(N.Value))
                 : N.Value};
}

static Number fromBits(uint64_t Bits, ElementType Type) {
  return wrap({int64_t(Bits), Type.Bits == 32 ? bit_cast<float>(uint32_t(Bits))
                                              : bit_cast<double>(Bits)},
              Type);
}

void Evaluator::forAll(ArrayRef<Range> Ranges, function_ref<void()> Body) {
  if (Ranges.empty())
    return Body();
  const Range &Outer = Ranges.front();
  for (Integer I = M.valueOf(Outer.Begin), End = M.valueOf(Outer.End); I < End;
       ++I) {
    M.Atoms[Outer.Index] = int64_t(I);
    forAll(Ranges.drop_front(), Body);
  }
}

uint8_t *Evaluator::find(Integer Position, unsigned Bytes) {
  bool IsInside = Position >= 0 && Position + Bytes <= Integer(M.Memory.size());
  Failed |= !IsInside;
  return IsInside ? M.Memory.data() + int64_t(Position) : nullptr;
}

Integer Evaluator::positionOf(const Access &Place) {
  Integer Base =
      Place.Row
          ? load({Place.Buffer, *Place.Row, ElementType::integer(64)}).Whole
          : M.Atoms[Place.Buffer];
  return Base + M.valueOf(Place.Address);
}

Number Evaluator::load(const Access &Place) {
  uint64_t Parts[2] = {};
  unsigned Bytes = std::min(Place.Type.part().bytes(), 8U);
  if (uint8_t *At = find(positionOf(Place), Place.Type.bytes()))
    for (unsigned Part : seq(1U + Place.Type.IsComplex))
      std::memcpy(&Parts[Part], At + size_t(Part) * Bytes, Bytes);
  Number Found = fromBits(Parts[0], Place.Type);
  Found.Value.imag(fromBits(Parts[1], Place.Type).Value.real());
  return Found;
}

void Evaluator::store(const Access &Place, Number New) {
  unsigned Bytes = std::min(Place.Type.part().bytes(), 8U);
  uint8_t *At = find(positionOf(Place), Place.Type.bytes());
  for (unsigned Part : seq(At ? 1U + Place.Type.IsComplex : 0)) {
    double Real = Part ? New.Value.imag() : New.Value.real();
    uint64_t Bits =
        Bytes == 4 ? bit_cast<uint32_t>(float(Real)) : bit_cast<uint64_t>(Real);
    if (!Place.Type.IsFloat)
      Bits = New.Whole;
    std::memcpy(At + size_t(Part) * Bytes, &Bits, Bytes);
  }
}

Number Evaluator::combine(const Expr &E, ArrayRef<Number> Operands) {
  Number A = Operands.front(), B = Operands[Operands.size() > 1],
         C = Operands.back();
  uint64_t X = A.Whole, Y = B.Whole;
  switch (E->Kind) {
  case Op::Add:
    return {int64_t(X + Y), A.Value + B.Value};
  case Op::Subtract:
    return {int64_t(X - Y), A.Value - B.Value};
  case Op::Multiply:
    ++M.Multiplications;
    return {int64_t(X * Y), A.Value * B.Value};
  case Op::MultiplyAdd:
    ++M.Multiplications;
    return {int64_t(X * Y + C.Whole), A.Value * B.Value + C.Value};
  case Op::Divide:
    return {0, A.Value / B.Value};
  case Op::Negate:
    return {int64_t(-X), -A.Value};
  case Op::Conjugate:
    return {A.Whole, std::conj(A.Value)};
  case Op::Complex:
    return {0, {A.Value.real(), B.Value.real()}};
  case Op::RealPart:
    return {0, A.Value.real()};
  case Op::ImaginaryPart:
    return {0, A.Value.imag()};
  case Op::Convert:
    if (E[0]->Type.IsFloat)
      return {E->Type.IsFloat ? 0 : int64_t(A.Value.real()), A.Value};
    if (E->Number)
      return {A.Whole, double(A.Whole)};
    X &= maskTrailingOnes<uint64_t>(std::min(E[0]->Type.Bits, 64U));
    return {int64_t(X), double(X)};
  default:
    break;
  }
  if (E->Name == "select")
    return A.Whole ? B : C;
  if (E->Name == "llvm.smax")
    return {std::max(A.Whole, B.Whole)};
  if (E->Name == "llvm.maxnum")
    return {0, std::fmax(A.Value.real(), B.Value.real())};
  Failed |= E->Name != "xor";
  return {A.Whole ^ B.Whole};
}

Number Evaluator::evaluate(const Expr &E, Number Partial) {
  switch (E->Kind) {
  case Op::Load:
    return load(E->Place);
  case Op::Symbol:
    return fromBits(M.Atoms[E->Number], E->Type);
  case Op::Constant:
    return fromBits(E->Number, E->Type);
  case Op::Position:
    return wrap({int64_t(M.valueOf(E->Place.Address))}, E->Type);
  case Op::Partial:
    return Partial;
  case Op::Sum: {
    Number Total = evaluate(E[0], Partial);
    forAll(E->Ranges, [&] { Total = evaluate(E[1], Total); });
    return Total;
  }
  case Op::IfZero:
    return evaluate(E[M.valueOf(E->Place.Address) != 0], Partial);
  case Op::IfNotNegative:
    return evaluate(E[M.valueOf(E->Place.Address) < 0], Partial);
  default:
    SmallVector<Number, 3> Operands;
    for (const Expr &Operand : E->Operands)
      Operands.push_back(evaluate(Operand, Partial));
    return wrap(combine(E, Operands), E->Type);
  }
}

std::vector<Integer> Evaluator::bytesOf(const Region &Elements) {
  std::vector<Integer> Bytes;
  forAll(Elements.Ranges, [&] {
    for (unsigned Byte : seq(Elements.Place.Type.bytes()))
      Bytes.push_back(positionOf(Elements.Place) + Byte);
  });
  return Bytes;
}

Integer Machine::valueOf(const Polynomial &P) const {
  Integer Total = 0;
  for (const Term &Each : P.terms()) {
    Integer Product = Each.Coefficient;
    for (AtomId Atom : Each.Atoms)
      Product *= Atoms.at(Atom);
    Total += Product;
  }
  return Total;
}

bool Machine::run(const Program &Does) {
  size_t Given = Memory.size();
  for (const Scratch &Own : Does.Temporaries) {
    Atoms[Own.Buffer] = int64_t(Memory.size());
    // Not zeros, so that a read of what was never written shows.
    Memory.resize(
        Memory.size() + size_t(std::max<Integer>(valueOf(Own.Bytes), 0)), 0x5a);
  }
  Evaluator Run{*this};
  for (const Statement &S : Does.Statements)
    Run.forAll(S.Ranges, [&] { Run.store(S.Output, Run.evaluate(S.Value)); });
  Memory.resize(Given);
  return !Run.Failed;
}

bool Machine::holds(const Conditions &Tests) {
  if (any_of(Tests.NotNegative, [&](auto &P) { return valueOf(P) < 0; }) ||
      any_of(Tests.Zero, [&](auto &P) { return valueOf(P) != 0; }))
    return false;
  Evaluator Run{*this};
  for (const Scan &Test : Tests.NotZero)
    Run.forAll(Test.Ranges, [&] {
      Number Found = Run.evaluate(Test.Value);
      Run.Failed |= Found.Whole == 0 && Found.Value == 0.0;
    });
  for (const Separation &Pair : Tests.Apart) {
    std::vector<Integer> First = Run.bytesOf(Pair.First),
                         Second = Run.bytesOf(Pair.Second);
    std::set<Integer> Taken(First.begin(), First.end());
    if (!Pair.MayCoincide || First != Second)
      Run.Failed |= any_of(Second, [&](Integer At) { return Taken.count(At); });
  }
  for (const Region &Elements : Tests.DistinctRows) {
    std::vector<Integer> Bytes = Run.bytesOf(Elements);
    Run.Failed |= std::set(Bytes.begin(), Bytes.end()).size() != Bytes.size();
  }
  return !Run.Failed;
}
