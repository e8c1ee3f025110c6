//===- Rewriting.cpp - Substitution in assignments ------------------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace chainfold;

namespace {
/// A substitution within ranges that get new indices.
struct Scope {
  Scope(ArrayRef<Range> Old, Substitution Outside, AtomId First)
      : Old(Old), Outside(Outside), First(First) {}

  std::optional<Polynomial> operator()(AtomId Atom) const {
    for (auto [Depth, Each] : enumerate(Old))
      if (Each.Index == Atom)
        return Polynomial::atom(First + Depth);
    return Outside(Atom);
  }
  AtomId next() const { return First + Old.size(); }

  ArrayRef<Range> Old;
  Substitution Outside;
  AtomId First;
};
} // namespace

Expr chainfold::withOperands(const Expr &Value, std::vector<Expr> Operands) {
  if (Operands.empty())
    return Value;
  ExprNode Copy = *Value;
  Copy.Operands = std::move(Operands);
  return Expr(std::move(Copy));
}

Expr chainfold::rebind(const Expr &Value, Substitution With, AtomId Next) {
  if (Value->Operands.empty())
    return substitute(Value, With);
  if (Value.is(Op::Sum)) {
    Scope Inside(Value->Ranges, With, Next);
    return Expr::sum(substitute(Value->Ranges, Inside),
                     rebind(Value[0], With, Next),
                     rebind(Value[1], Inside, Inside.next()));
  }
  std::vector<Expr> Operands;
  for (const Expr &Operand : Value->Operands)
    Operands.push_back(rebind(Operand, With, Next));
  if (Value.is(Op::IfZero) || Value.is(Op::IfNotNegative))
    return Expr::choose(Value->Kind, Value->Place.Address.substitute(With),
                        Operands[0], Operands[1]);
  return withOperands(Value, std::move(Operands));
}

Assignment chainfold::rebind(const Assignment &A, Substitution With,
                             AtomId Next) {
  Scope Inside(A.Ranges, With, Next);
  Assignment New = A;
  New.Ranges = substitute(A.Ranges, Inside);
  New.Output = substitute(A.Output, Inside);
  New.Value = rebind(A.Value, Inside, Inside.next());
  for (Polynomial &Need : New.Needs)
    Need = Need.substitute(Inside);
  return New;
}

Assignment chainfold::renumber(const Assignment &A, AtomId Next) {
  return rebind(A, [](AtomId) { return std::nullopt; }, Next);
}

Version chainfold::substitute(Version Read, Substitution With) {
  Read.Holds = substitute(Read.Holds, With);
  for (Statement &S : Read.Does.Statements)
    S = substitute(S, With);
  for (Scratch &Own : Read.Does.Temporaries)
    Own = {*Polynomial::atom(Own.Buffer).substitute(With).asAtom(),
           Own.Bytes.substitute(With)};
  return Read;
}

std::pair<Access, Polynomial>
chainfold::packed(AtomId Buffer, ArrayRef<Range> Ranges, ElementType Type) {
  Access Place{Buffer, 0, Type};
  Polynomial Bytes = Type.bytes();
  for (const Range &Each : reverse(Ranges)) {
    auto [Least, Greatest] = boundsOf(Polynomial::atom(Each.Index), Ranges);
    Place.Address += (Polynomial::atom(Each.Index) - Least) * Bytes;
    Bytes = Bytes * (Greatest - Least + 1);
  }
  return {Place, Bytes};
}

Expr chainfold::replacePartial(const Expr &Step, const Expr &By) {
  if (!Step->UsesPartial)
    return Step;
  if (Step.is(Op::Partial))
    return By;
  std::vector<Expr> Operands = Step->Operands;
  for (Expr &Operand : drop_end(Operands, Step.is(Op::Sum)))
    Operand = replacePartial(Operand, By);
  return withOperands(Step, std::move(Operands));
}

bool chainfold::isInSum(const Expr &Value,
                        function_ref<bool(const Expr &)> Test) {
  return Value.contains([&](const Expr &Part) {
    return Part.is(Op::Sum) && Part[1].contains(Test);
  });
}

bool chainfold::isLoadOf(const Expr &Value, const Access &Place) {
  return Value.is(Op::Load) && Value->Place == Place;
}

void chainfold::forEachPolynomial(
    const Expr &Value, function_ref<void(const Polynomial &)> Visit) {
  Visit(Value->Place.Address);
  if (Value->Place.Row)
    Visit(*Value->Place.Row);
  for (const Range &Each : Value->Ranges) {
    Visit(Each.Begin);
    Visit(Each.End);
  }
  for (const Expr &Operand : Value->Operands)
    forEachPolynomial(Operand, Visit);
}

bool chainfold::isAffine(const Assignment &A) {
  bool IsAffine = true;
  auto Check = [&](const Polynomial &P) {
    IsAffine &= !P.isTooLarge() && all_of(P.terms(), [](const Term &Each) {
      return count_if(Each.Atoms, isIndex) <= 1;
    });
  };
  Expr Whole = Expr::sum(A.Ranges, Expr::whole(0, A.Output.Type),
                         A.Value + Expr::load(A.Output));
  forEachPolynomial(Whole, Check);
  return IsAffine && Whole->FreeIndices.none();
}

void chainfold::forEachNode(std::vector<TreeNode> &Nodes,
                            function_ref<void(TreeNode &)> Visit) {
  for (TreeNode &Node : Nodes) {
    Visit(Node);
    forEachNode(Node.Body, Visit);
  }
}

void chainfold::substituteIn(std::vector<TreeNode> &Nodes, Substitution With) {
  forEachNode(Nodes, [&](TreeNode &Node) {
    if (Node.Over)
      Node.Over = Range{Node.Over->Index, Node.Over->Begin.substitute(With),
                        Node.Over->End.substitute(With)};
    else
      Node.Does = rebind(Node.Does, With);
  });
}
