//===- CallWriter.cpp - Products as library calls -------------------------===//

#include "chainfold/Matmul/Write/CallWriter.h"
#include "chainfold/Matmul/Memory/RewriteChains.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

namespace {
/// The value for each role in one way of passing a product to a routine. The
/// layout and the transpositions are CBLAS codes.
class Arguments {
public:
  Arguments(const Routine &Of, bool IsRowMajor, MemoryFacts &Facts)
      : Of(&Of), IsRowMajor(IsRowMajor), Facts(&Facts) {}
  bool bind(const MemoryProduct &Product);
  Value *operator[](Role Part) const { return Values[unsigned(Part)]; }

private:
  void set(Role Part, Value *V) { Values[unsigned(Part)] = V; }
  bool bindStored(Role Data, Role Leading, const MatrixOperand &Stored);
  bool bindOperand(Role Data, Role Leading, Role Operation, bool IsTransposed,
                   const MatrixOperand &View);
  bool bindVector(Role Data, Role Increment, const MatrixOperand &View);

  const Routine *Of;
  bool IsRowMajor;
  MemoryFacts *Facts;
  std::array<Value *, RoleCount> Values = {};
};
} // namespace

static bool isOne(Value *V) { return match(V, m_One()); }

/// Passes a matrix that lies in the call's layout.
bool Arguments::bindStored(Role Data, Role Leading,
                           const MatrixOperand &Stored) {
  MatrixOperand View = IsRowMajor ? Stored.transposed() : Stored;
  if (View.StartsAtLowest || (!isOne(View.RowStride) && !isOne(View.Rows)))
    return false;
  Value *Stride = isOne(View.Columns) ? View.Rows : View.ColumnStride;
  set(Data, View.Base);
  set(Leading, Stride);
  return Of->position(Leading) || Facts->same(Stride, View.Rows);
}

bool Arguments::bindOperand(Role Data, Role Leading, Role Operation,
                            bool IsTransposed, const MatrixOperand &View) {
  bool CanChoose = Of->position(Operation).has_value();
  CblasCode Code = View.Conjugated ? ConjTrans : Trans;
  if (View.Conjugated && !CanChoose)
    return false;
  if (!View.Conjugated && !IsTransposed && bindStored(Data, Leading, View))
    Code = NoTrans;
  else if ((!CanChoose && !IsTransposed) ||
           !bindStored(Data, Leading, View.transposed()))
    return false;
  set(Operation, ConstantInt::get(View.Rows->getType(), Code));
  return true;
}

bool Arguments::bindVector(Role Data, Role Increment,
                           const MatrixOperand &View) {
  set(Data, View.Base);
  set(Increment, isOne(View.Rows) ? View.Rows : View.RowStride);
  return !View.Conjugated &&
         (Of->position(Increment) || isOne((*this)[Increment]));
}

bool Arguments::bind(const MemoryProduct &Product) {
  const auto &[Left, Right, Result, Alpha, Beta, Addend] = Product;
  set(Role::Layout, ConstantInt::get(Left.Rows->getType(),
                                     IsRowMajor ? RowMajor : ColumnMajor));
  if (!bindOperand(Role::A, Role::Lda, Role::TransA, Of->TransposesA, Left))
    return false;
  if (Of->IsForVectors) {
    bool IsAsStored = match((*this)[Role::TransA], m_SpecificInt(NoTrans));
    set(Role::M, IsAsStored ? Left.Rows : Left.Columns);
    set(Role::N, IsAsStored ? Left.Columns : Left.Rows);
    return (isOne(Right.Columns) || isOne(Result.Columns)) &&
           bindVector(Role::B, Role::Ldb, Right) &&
           bindVector(Role::C, Role::Ldc, Result);
  }
  set(Role::M, Left.Rows);
  set(Role::K, Left.Columns);
  set(Role::N, Right.Columns);
  return bindOperand(Role::B, Role::Ldb, Role::TransB, Of->TransposesB,
                     Right) &&
         bindStored(Role::C, Role::Ldc, Result);
}

struct CallWriter::Binding {
  const MemoryStep *Model;
  const Routine *Of;
  Arguments Values;
  /// The routine only adds, so a new temporary must be cleared for it.
  bool Clears;
};

CallWriter::CallWriter(const RoutineCalls &Calls, MemoryFacts &Facts)
    : Calls(Calls), Facts(Facts) {}

/// Whether roles that share a parameter, as in "m=n", have one value.
static bool agreeOnShared(const Routine &Of, const Arguments &Values,
                          MemoryFacts &Facts) {
  for (unsigned First = 0; First < RoleCount; ++First)
    for (unsigned Second = 0; Second < First; ++Second)
      if (Of.Positions[First] && Of.Positions[First] == Of.Positions[Second] &&
          !Facts.same(Values[Role(First)], Values[Role(Second)]))
        return false;
  return true;
}

std::optional<CallWriter::Binding>
CallWriter::bind(const MemoryProduct &Product, WrittenSteps Steps) const {
  // C^T = B^T * A^T is the same product.
  MemoryProduct Turned = {Product.Right.transposed(), Product.Left.transposed(),
                          Product.Result.transposed(), Product.Alpha,
                          Product.Beta};
  bool IsTemporary = Product.Result.Base != Steps.back()->Result.Base;
  for (bool WantsVectors : {true, false})
    for (const MemoryStep *Step : reverse(Steps)) {
      const Routine &Of = Calls.find(Step->Call)->second;
      bool Clears = Of.Accumulates && IsTemporary;
      if (!Of.IsProduct || Of.IsForVectors != WantsVectors ||
          !(Of.position(Role::Alpha) || Product.Alpha.isOne()) ||
          !(Of.position(Role::Beta) || Clears ||
            (Of.Accumulates ? Product.Beta.isOne() : Product.Beta.isZero())))
        continue;
      Value *Layout = Of.argument(*Step->Call, Role::Layout);
      bool IsRowMajor =
          Layout ? !match(Layout, m_SpecificInt(ColumnMajor)) : Of.IsRowMajor;
      for (const MemoryProduct *Way : {&Product, &std::as_const(Turned)})
        for (bool Flips : {false, true}) {
          Arguments Values(Of, IsRowMajor != Flips, Facts);
          if ((Layout || !Flips) && Values.bind(*Way) &&
              agreeOnShared(Of, Values, Facts))
            return {{Step, &Of, Values, Clears}};
        }
    }
  return std::nullopt;
}

/// A handle may be closed between two calls, unless the later one takes it too.
static bool staysValid(Value *Other, const CallBase &Later) {
  auto *Variable = dyn_cast<GlobalVariable>(Other);
  return isa<ConstantData>(Other) || (Variable && Variable->isConstant()) ||
         (isa<Argument>(Other) && !Other->getType()->isPointerTy()) ||
         is_contained(Later.args(), Other);
}

bool CallWriter::canPutOff(const MemoryStep &Step,
                           const MemoryStep &Until) const {
  return all_of(Step.Others,
                [&](Value *Other) { return staysValid(Other, *Until.Call); });
}

bool CallWriter::canWrite(const MemoryProduct &Product,
                          WrittenSteps Steps) const {
  std::optional<Binding> Bound = bind(Product, Steps);
  // All the calls of one function must agree on the other arguments.
  return Bound && all_of(Steps, [&](const MemoryStep *Step) {
           return Step->Call->getCalledOperand() !=
                      Bound->Model->Call->getCalledOperand() ||
                  (Step->Others == Bound->Model->Others &&
                   canPutOff(*Step, *Steps.back()));
         });
}

Value *CallWriter::byAddress(Scalar Parts, unsigned Position,
                             IRBuilderBase &Builder) {
  AllocaInst *&Slot = Slots[Position];
  if (!Slot)
    Slot = addVariable(Facts.F, ArrayType::get(Builder.getDoubleTy(), 2),
                       "chain.argument");
  Type *Ty = Parts.Real->getType();
  Builder.CreateAlignedStore(Parts.Real, Slot, Slot->getAlign());
  if (Parts.Imaginary)
    Builder.CreateStore(Parts.Imaginary,
                        Builder.CreateConstGEP1_32(Ty, Slot, 1));
  return Slot;
}

/// The attributes of \p Model that do not describe its arguments' values.
static AttributeList conventionOf(const CallBase &Model) {
  LLVMContext &Context = Model.getContext();
  AttributeList Result = AttributeList().addFnAttributes(
      Context, AttrBuilder(Context, Model.getAttributes().getFnAttrs())
                   .addAttribute(OrderedCallAttribute));
  for (unsigned Position : seq(Model.arg_size()))
    for (Attribute::AttrKind Kind :
         {Attribute::SExt, Attribute::ZExt, Attribute::InReg, Attribute::ByVal})
      if (Attribute Known = Model.getAttributes().getParamAttr(Position, Kind);
          Known.isValid())
        Result = Result.addParamAttribute(Context, ArrayRef(Position), Known);
  return Result;
}

void CallWriter::write(const MemoryProduct &Product, WrittenSteps Steps,
                       IRBuilderBase &Builder) {
  auto [Step, Of, Values, Clears] = *bind(Product, Steps);
  CallBase *Model = Step->Call;
  if (Clears) {
    Value *Count =
        Builder.CreateMul(Product.Result.Rows, Product.Result.Columns);
    Builder.CreateMemSet(
        Product.Result.Base, Builder.getInt8(0),
        Builder.CreateMul(Count,
                          Builder.getInt64(Steps.back()->elementBytes())),
        MaybeAlign());
  }
  SmallVector<Value *> Passed(Model->args());
  for (Value *&Length : drop_begin(Passed, Of->Parameters))
    Length = ConstantInt::get(Length->getType(), 1);
  for (auto [Index, Position] : enumerate(Of->Positions)) {
    if (!Position)
      continue;
    auto Part = Role(Index);
    Type *Ty = Passed[*Position]->getType();
    Scalar Argument = Part == Role::Alpha  ? Product.Alpha
                      : Part == Role::Beta ? Product.Beta
                                           : Scalar{Values[Part]};
    if ((Part == Role::TransA || Part == Role::TransB) && !Ty->isIntegerTy(32))
      Argument.Real = Builder.getInt8(
          "NTC"[cast<ConstantInt>(Argument.Real)->getZExtValue() - NoTrans]);
    else if (Argument.Real->getType()->isIntegerTy())
      Argument.Real = Builder.CreateTrunc(
          Argument.Real,
          Ty->isPointerTy() ? Builder.getIntNTy(Of->SizeBits) : Ty);
    Passed[*Position] = Argument.Real->getType() == Ty
                            ? Argument.Real
                            : byAddress(Argument, *Position, Builder);
  }
  CallInst *Call = Builder.CreateCall(Model->getFunctionType(),
                                      Model->getCalledOperand(), Passed);
  Call->setCallingConv(Model->getCallingConv());
  Call->setAttributes(conventionOf(*Model));
}
