//===- PlanBuilder.cpp - Steps that compute an index polynomial -----------===//

#include "chainfold/Index/PlanBuilder.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Constants.h"

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxSteps = 128;
static constexpr unsigned MaxNesting = 48;

unsigned IndexPlan::countArithmetic() const {
  return count_if(Steps, [](const IndexStep &Step) {
    return Instruction::isBinaryOp(Step.Opcode);
  });
}

std::optional<IndexPlan> PlanBuilder::build(bool Reuses,
                                            function_ref<unsigned()> Write) {
  ReusesParts = Reuses;
  HasFailed = false;
  Steps.clear();
  unsigned Result = Write();
  if (HasFailed)
    return std::nullopt;
  return IndexPlan{std::move(Steps), Result};
}

unsigned PlanBuilder::addExisting(Value *V, Polynomial Form) {
  IndexStep &Step = Steps.emplace_back();
  Step.Existing = V;
  Step.Form = std::move(Form);
  Step.Width = hasIndexType(V) ? widthOf(V) : 0;
  if (auto *I = dyn_cast<Instruction>(V))
    Step.LoopDepth = Context.Analyses.LI.getLoopDepth(I->getParent());
  return Steps.size() - 1;
}

unsigned PlanBuilder::addConstant(Integer Number, unsigned Width) {
  APInt Bits = APInt(64, uint64_t(Number)).trunc(Width);
  return addExisting(ConstantInt::get(Context.Root.getContext(), Bits), Number);
}

unsigned PlanBuilder::addStep(unsigned Opcode, ArrayRef<unsigned> Operands,
                              Polynomial Form, unsigned Width) {
  IndexStep Step;
  Step.Opcode = Opcode;
  Step.Operands.assign(Operands.begin(), Operands.end());
  Step.Form = std::move(Form);
  Step.Width = Width;
  for (unsigned Operand : Operands)
    Step.LoopDepth = std::max(Step.LoopDepth, Steps[Operand].LoopDepth);
  Steps.push_back(std::move(Step));
  return Steps.size() - 1;
}

unsigned PlanBuilder::addArithmetic(unsigned Opcode, unsigned Left,
                                    unsigned Right) {
  if (Instruction::isCommutative(Opcode) && Steps[Left].Form.asConstant())
    std::swap(Left, Right);
  const Polynomial &A = Steps[Left].Form, &B = Steps[Right].Form;
  return addStep(Opcode, {Left, Right},
                 Opcode == Instruction::Mul   ? A * B
                 : Opcode == Instruction::Add ? A + B
                                              : A - B,
                 Steps[Left].Width);
}

unsigned PlanBuilder::addCast(unsigned Step, Polynomial Form, unsigned Width,
                              bool Signed) {
  if (Steps[Step].Width == Width)
    return Step;
  unsigned Extension = Signed ? Instruction::SExt : Instruction::ZExt;
  return addStep(Steps[Step].Width > Width ? unsigned(Instruction::Trunc)
                                           : Extension,
                 {Step}, std::move(Form), Width);
}

bool PlanBuilder::canUse(Value *V) const {
  return V != &Context.Root && !isa<UndefValue>(V) &&
         Context.Expression.isNotPoison(V);
}

ArrayRef<PlanBuilder::Available> PlanBuilder::availableAt(unsigned Width) {
  auto [Entry, IsNew] = AvailableAt.try_emplace(Width);
  if (!IsNew)
    return Entry->second;
  for (Value *V : to_vector(Reader.valuesRead())) {
    if (widthOf(V) < Width || !canUse(V))
      continue;
    Polynomial Form = Reader.congruent(V);
    Entry->second.push_back(
        {V, Algebra.reduce(Form, Width), Algebra.normalize(Form, Width)});
  }
  std::stable_partition(
      Entry->second.begin(), Entry->second.end(),
      [&](const Available &A) { return widthOf(A.Source) == Width; });
  return Entry->second;
}

std::optional<unsigned> PlanBuilder::findExisting(const Polynomial &P,
                                                  unsigned Width) {
  for (auto [Index, Step] : enumerate(Steps))
    if (Step.Width == Width && Step.Form == P)
      return Index;
  Polynomial Normal = Algebra.normalize(P, Width);
  if (std::optional<Integer> Constant = Normal.asConstant())
    return addConstant(*Constant, Width);
  for (const Available &A : availableAt(Width))
    if (A.Normal == Normal)
      return addCast(addExisting(A.Source, Reader.congruent(A.Source)), P,
                     Width, false);

  SmallSetVector<unsigned, 2> Narrower;
  for (Value *V : Reader.valuesRead())
    if (widthOf(V) < Width)
      Narrower.insert(widthOf(V));
  for (unsigned Narrow : Narrower) {
    Polynomial Low = Algebra.normalize(P, Narrow);
    for (const Available &A : availableAt(Narrow)) {
      if (widthOf(A.Source) != Narrow || A.Normal != Low)
        continue;
      for (bool Signed : {false, true})
        if (Algebra.normalize(Reader.exact(A.Source, Signed), Width) == Normal)
          return addCast(addExisting(A.Source, P), P, Width, Signed);
    }
  }
  return std::nullopt;
}

/// Roughly what \p P costs when written term by term.
unsigned PlanBuilder::weigh(const Polynomial &P, unsigned Width) {
  constexpr unsigned NewDivision = 8;
  unsigned Weight = 0;
  for (const Term &T : P.terms())
    Weight += T.Atoms.size() + (T.isConstant() || magnitude(T.Coefficient) > 1);
  for (AtomId Id : P.atoms())
    if (Algebra.atom(Id).isDivision() &&
        none_of(availableAt(Width), [&](const Available &A) {
          return A.Short.asAtom() == Id || A.Normal.asAtom() == Id;
        }))
      Weight += NewDivision;
  return Weight;
}

PlanBuilder::Summand PlanBuilder::writeMultiple(unsigned Step,
                                                Polynomial Factor) {
  bool IsNegative = Factor.terms()[0].Coefficient < 0;
  if (IsNegative)
    Factor = -Factor;
  if (Factor != 1)
    Step =
        addArithmetic(Instruction::Mul, Step, write(Factor, Steps[Step].Width));
  return {Step, IsNegative};
}

/// Writes \p P as a multiple of an existing value and a rest, if that helps.
bool PlanBuilder::reuseProduct(const Polynomial &P, unsigned Width,
                               SmallVectorImpl<Summand> &Sum) {
  unsigned Lightest = weigh(P, Width);
  Value *Best = nullptr;
  std::pair<Polynomial, Polynomial> BestParts;
  for (const Available &A : availableAt(Width)) {
    if (widthOf(A.Source) != Width)
      break;
    for (const Polynomial *Form : {&A.Short, &A.Normal}) {
      if (Form->asConstant() || Form->asAtom() || Form->isTooLarge() ||
          (Form == &A.Normal && A.Normal == A.Short) ||
          !P.mentions(Form->terms()[0].Atoms[0]) || !Algebra.budget().spend(1))
        continue;
      auto [Factor, Rest] = P.divide(*Form);
      if (Factor.isZero())
        continue;
      bool IsUnit = Factor == 1 || Factor == -1;
      unsigned Weight =
          1 + (IsUnit ? 0 : weigh(Factor, Width)) + weigh(Rest, Width);
      if (Weight < Lightest) {
        Lightest = Weight;
        Best = A.Source;
        BestParts = {std::move(Factor), std::move(Rest)};
      }
    }
  }
  if (!Best)
    return false;
  Sum.push_back(writeMultiple(addExisting(Best, Reader.congruent(Best)),
                              BestParts.first));
  writeSummands(BestParts.second, Width, Sum);
  return true;
}

/// The atom or number that divides the most terms, if it divides several.
static std::optional<Term> findCommonFactor(const Polynomial &P) {
  SmallVector<Term> Factors;
  for (AtomId Id : P.atoms())
    Factors.insert(Factors.begin(), {1, {Id}});
  for (const Term &T : P.terms())
    if (!T.isConstant() && magnitude(T.Coefficient) > 1)
      Factors.push_back({magnitude(T.Coefficient), {}});
  std::optional<Term> Best;
  size_t Most = 1;
  for (const Term &Factor : Factors) {
    size_t Count = count_if(P.terms(), [&](const Term &T) {
      return !T.isConstant() && T.dividedBy(Factor);
    });
    if (Count > Most) {
      Most = Count;
      Best = Factor;
    }
  }
  return Best;
}

void PlanBuilder::writeSummands(const Polynomial &P, unsigned Width,
                                SmallVectorImpl<Summand> &Sum) {
  if (P.isZero() || (ReusesParts && reuseProduct(P, Width, Sum)))
    return;
  if (std::optional<Term> Factor = findCommonFactor(P)) {
    auto [Multiple, Rest] = P.divide(*Factor);
    Sum.push_back(writeMultiple(write(*Factor, Width), Multiple));
    return writeSummands(Rest, Width, Sum);
  }
  for (Term T : P.terms()) {
    bool IsNegative = T.Coefficient < 0 && !T.isConstant() &&
                      (P.size() > 1 || T.Coefficient == -1);
    if (IsNegative)
      T.Coefficient = -T.Coefficient;
    Sum.push_back({P == T ? writeTerm(T, Width) : write(T, Width), IsNegative});
  }
}

/// What changes least often is combined first, so that it can leave a loop.
unsigned PlanBuilder::writeTerm(const Term &T, unsigned Width) {
  SmallVector<unsigned> Factors;
  if (T.Coefficient != 1 || T.isConstant())
    Factors.push_back(addConstant(T.Coefficient, Width));
  for (AtomId Id : T.Atoms) {
    std::optional<unsigned> Found = findExisting(Polynomial::atom(Id), Width);
    Factors.push_back(Found ? *Found : writeAtom(Id, Width));
  }
  stable_sort(Factors, [&](unsigned A, unsigned B) {
    return Steps[A].LoopDepth < Steps[B].LoopDepth;
  });
  unsigned Product = Factors[0];
  for (unsigned Factor : drop_begin(Factors))
    Product = addArithmetic(Instruction::Mul, Product, Factor);
  return Product;
}

unsigned PlanBuilder::write(const Polynomial &Form, unsigned Width) {
  Polynomial P = Algebra.reduce(Form, Width);
  if (HasFailed || P.isTooLarge() || Steps.size() > MaxSteps ||
      Nesting == MaxNesting || !Algebra.budget().spend(2))
    return fail(Width);
  if (std::optional<unsigned> Found = findExisting(P, Width))
    return *Found;

  SmallVector<Summand> Sum;
  ++Nesting;
  writeSummands(P, Width, Sum);
  --Nesting;
  auto Rank = [&](Summand S) {
    return std::pair(Steps[S.Step].Form.asConstant().has_value(),
                     Steps[S.Step].LoopDepth);
  };
  stable_sort(Sum, [&](Summand A, Summand B) { return Rank(A) < Rank(B); });
  Summand *First = find_if(Sum, [](Summand S) { return !S.IsNegative; });
  unsigned Total = First == Sum.end() ? addConstant(0, Width) : First->Step;
  for (const Summand &Next : Sum)
    if (&Next != First)
      Total =
          addArithmetic(Next.IsNegative ? Instruction::Sub : Instruction::Add,
                        Total, Next.Step);
  return Total;
}

unsigned PlanBuilder::writeAtom(AtomId Id, unsigned Width) {
  const Atom &A = Algebra.atom(Id);
  Polynomial Self = Polynomial::atom(Id);
  if (A.isDivision())
    return writeDivision(Id, Width);
  if (A.Kind == Atom::Wrapped)
    return addCast(write(A.Operand, A.Width), Self, Width, A.Signed);

  IndexReader::Leaf Leaf = Reader.leaf(Id);
  if (!canUse(Leaf.Source))
    return fail(Width);
  if (!Leaf.IsPowerOfTwo)
    return addCast(addExisting(Leaf.Source, Self), Self, Width, true);
  // Only a shift that is not poison shows that the amount is in range.
  if (none_of(Reader.valuesRead(), [&](Value *V) {
        auto *I = dyn_cast<Instruction>(V);
        return I && I->isShift() && I->getOperand(1) == Leaf.Source &&
               Context.Expression.isNotPoison(I);
      }))
    return fail(Width);
  unsigned Own = widthOf(Leaf.Source), One = addConstant(1, Own);
  unsigned Amount = addExisting(Leaf.Source, Reader.congruent(Leaf.Source));
  return addCast(addStep(Instruction::Shl, {One, Amount}, Self, Own), Self,
                 Width, false);
}

unsigned PlanBuilder::writeDivision(AtomId Id, unsigned Width) {
  const Atom &A = Algebra.atom(Id);
  Polynomial Self = Polynomial::atom(Id);
  bool IsQuotient = A.Kind == Atom::Quotient;
  bool Truncates = A.Mode == Rounding::TowardZero;
  std::optional<unsigned> Bits =
      Truncates ? std::nullopt : exactLog2(A.Divisor.asConstant().value_or(0));
  auto Write = [&](unsigned Opcode, const Polynomial &Right, unsigned At) {
    unsigned Left = write(A.Operand, At);
    return addStep(Opcode, {Left, write(Right, At)}, Self, At);
  };
  if (Bits && !IsQuotient)
    return *Bits < Width ? Write(Instruction::And, A.Divisor - 1, Width)
                         : write(A.Operand, Width);

  // Divide at a width that the program already uses, the narrowest that fits.
  SmallVector<unsigned> Widths{Width};
  for (Value *V : Reader.valuesRead())
    if (takesDigit(V) && !is_contained(Widths, widthOf(V)))
      Widths.push_back(widthOf(V));
  sort(Widths);
  for (unsigned At : Widths)
    for (bool Signed : {false, true}) {
      Interval Type = Interval::ofType(At, Signed);
      if ((Signed != Truncates && !Bits) || (Bits && *Bits >= At) ||
          !Algebra.fits(A.Operand, Type) ||
          (!Bits && !Algebra.fits(A.Divisor, Type)))
        continue;
      static constexpr unsigned Opcodes[2][2] = {
          {Instruction::URem, Instruction::UDiv},
          {Instruction::SRem, Instruction::SDiv}};
      unsigned Step =
          Bits
              ? Write(Signed ? Instruction::AShr : Instruction::LShr, *Bits, At)
              : Write(Opcodes[Signed][IsQuotient], A.Divisor, At);
      return addCast(Step, Self, Width, Signed);
    }
  return fail(Width);
}
