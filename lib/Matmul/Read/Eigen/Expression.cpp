//===- Expression.cpp - What an assignment of Eigen's says ----------------===//

#include "chainfold/Matmul/Read/Eigen/Expression.h"
#include "chainfold/Matmul/Read/Eigen/Reductions.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

bool Node::contains(function_ref<bool(const Node &)> Test) const {
  return Test(*this) || any_of(Operands, [&](const Node &Operand) {
           return Operand.contains(Test);
         });
}

bool Node::contains(Form Wanted) const {
  return contains([&](const Node &Part) { return Part.Kind == Wanted; });
}

unsigned Node::count(Form Wanted) const {
  unsigned Count = Kind == Wanted;
  for (const Node &Operand : Operands)
    Count += Operand.count(Wanted);
  return Count;
}

bool Node::isView() const {
  return !contains([](const Node &Part) {
    if (Part.Kind == Form::Times || Part.Kind == Form::Over)
      return Part.Operands[1].Kind != Form::Constant &&
             (Part.Kind == Form::Over ||
              Part.Operands[0].Kind != Form::Constant);
    return Part.Operands.size() > 1;
  });
}

static std::optional<Update> updateOf(StringRef Name) {
  Name.consume_front("Eigen::internal::");
  if (Name == "assign_op" || Name == "evalTo")
    return Update::Set;
  if (Name == "add_assign_op" || Name == "addTo")
    return Update::Add;
  if (Name == "sub_assign_op" || Name == "subTo")
    return Update::Subtract;
  return std::nullopt;
}

/// Whether the name may be that of a function that readAssignment knows.
static bool mayAssignProduct(StringRef Name) {
  if (!Name.consume_front("8internal"))
    return false;
  return Name.starts_with("20generic_product_implI") ||
         Name.starts_with("25generic_product_impl_baseI") ||
         ((Name.starts_with("15call_assignmentI") ||
           Name.starts_with("24call_assignment_no_aliasI")) &&
          Name.contains("7ProductI"));
}

Reading eigen::readAssignment(Function &F, Members &Library, Survey &Below) {
  if (F.arg_size() == 2)
    return readTrace(F, Library, Below);
  if (!mayAssignProduct(nameInEigen(F)) || F.arg_size() < 3 ||
      !F.getReturnType()->isVoidTy() || F.getCallingConv() != CallingConv::C ||
      !all_of(F.args(), [](Argument &A) { return A.getType()->isPointerTy(); }))
    return {};
  FunctionName Name(F);
  TypeName Scope(Name.Scope), Own(Name.Own);
  Assignment Does;
  Does.TakesFactors = Scope.Arguments.size() >= 2;
  Does.AllowsAliasing = Own.Name == "call_assignment";
  if (Own.Arguments.size() != (Does.TakesFactors ? 1 : 3) ||
      // The overload for noalias() has as many template arguments.
      (Does.AllowsAliasing && F.arg_size() != 4))
    return {};
  std::optional<Update> How =
      updateOf(Does.TakesFactors ? Own.Name : Own[2].Name);
  if (!How)
    return {};
  Does.How = *How;

  TypeReader Reader(F, Library, Below);
  std::optional<Node> Target = Reader.readStored(Own[0]), Source;
  if (Target && Does.TakesFactors) {
    std::optional<Node> Left = Reader.readOperand(Scope[0]);
    Source = Reader.multiply(std::move(Left), Reader.readOperand(Scope[1]));
  } else if (Target) {
    Source = Reader.read(Own[1]);
  }
  if (!Source)
    return {std::nullopt, Reader.Obstacle};
  if (!Source->contains(Form::Product))
    return {};
  if (Source->Element != Target->Element)
    return {std::nullopt, "its target has another type of element"};

  bool IsSingle = Target->Rows.Exact == 1 && Target->Columns.Exact == 1;
  Does.Transposes = !Does.TakesFactors && !IsSingle &&
                    ((Target->Rows.Exact == 1 && Source->Columns.Exact == 1) ||
                     (Target->Columns.Exact == 1 && Source->Rows.Exact == 1));
  if (Target->IsPlain && !Target->isFixed() && Does.How == Update::Set &&
      !Does.TakesFactors)
    Does.Resize = Library.resizer(Own[0]);
  Does.Target = std::move(*Target);
  Does.Source = std::move(*Source);
  return {std::move(Does), ""};
}
