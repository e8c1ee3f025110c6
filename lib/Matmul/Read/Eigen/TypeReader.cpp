//===- TypeReader.cpp - Expression types as trees -------------------------===//

#include "chainfold/Matmul/Read/Eigen/TypeReader.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

/// Of one expression. It also bounds recursion.
static constexpr unsigned MaxParts = 96;
/// Of an object that Eigen evaluates an operand into. The fallback has another.
static constexpr uint64_t MaxEvaluatedBytes = 2048;

std::nullopt_t TypeReader::unknown(const TypeName &Type) {
  if (Obstacle.empty())
    Obstacle = ("its use of " + Type.Name + " is not understood").str();
  return std::nullopt;
}

Function *TypeReader::findGetter(const TypeName &Type, StringRef Name,
                                 bool IsPointer) {
  Function *Getter = Library.getter(Type, Name);
  if (Getter && (IsPointer ? Getter->getReturnType()->isPointerTy()
                           : Getter->getReturnType()->isIntegerTy()))
    return Getter;
  return nullptr;
}

std::optional<ElementType> TypeReader::elementOf(const TypeName &Type) const {
  if (Type.Name.starts_with("std::") && Type.Name.ends_with("::complex") &&
      Type.Arguments.size() == 1) {
    if (Type[0].Text == "float" || Type[0].Text == "double")
      return ElementType::complex(Type[0].Text == "float" ? 32 : 64);
    return std::nullopt;
  }
  StringRef Name = Type.Text;
  if (!Name.consume_front("unsigned "))
    Name.consume_front("signed ");
  unsigned LongBits = Triple(M.getTargetTriple()).isOSWindows()
                          ? 32
                          : M.getDataLayout().getPointerSizeInBits();
  return StringSwitch<std::optional<ElementType>>(Name)
      .Case("float", ElementType::real(32))
      .Case("double", ElementType::real(64))
      .Case("char", ElementType::integer(8))
      .Case("short", ElementType::integer(16))
      .Case("int", ElementType::integer(32))
      .Case("long", ElementType::integer(LongBits))
      .Case("long long", ElementType::integer(64))
      .Default(std::nullopt);
}

static bool isPlain(const TypeName &Type) {
  return Type.is("Matrix", 6) || Type.is("Array", 6);
}

static bool isWrapper(const TypeName &Type) {
  return Type.is("ArrayWrapper", 1) || Type.is("MatrixWrapper", 1);
}

static Shape transposeOf(Shape Whole) {
  std::swap(Whole.Rows, Whole.Columns);
  std::swap(Whole.FixedRowStride, Whole.FixedColumnStride);
  Whole.IsRowMajor = !Whole.IsRowMajor;
  return Whole;
}

/// As in Eigen::Stride, zero is the stride of a plain object.
static Shape withStrides(Shape Whole, int64_t Outer, int64_t Inner) {
  Inner = Inner ? Inner : 1;
  if (Extent Along = Whole.IsRowMajor ? Whole.Columns : Whole.Rows; !Outer)
    Outer = Along.isFixed() && Inner != Dynamic ? Along.Exact * Inner : Dynamic;
  Whole.FixedRowStride = Whole.IsRowMajor ? Outer : Inner;
  Whole.FixedColumnStride = Whole.IsRowMajor ? Inner : Outer;
  return Whole;
}

static Shape withStrides(const Shape &Whole, const TypeName &Strides) {
  auto Number = [&](StringRef Template, unsigned Position) {
    return Strides.is(Template, Position + 1)
               ? Strides.number(Position).value_or(Dynamic)
               : 0;
  };
  return withStrides(Whole, Number("Stride", 0) + Number("OuterStride", 0),
                     Number("Stride", 1) + Number("InnerStride", 0));
}

/// As Eigen::internal::traits<Block> has it.
static std::optional<Shape> blockOf(Shape Whole, const TypeName &Type) {
  std::optional<int64_t> Rows = Type.number(1), Columns = Type.number(2);
  if (!Rows || !Columns || *Rows == 0 || *Columns == 0)
    return std::nullopt;
  Whole.Rows = {*Rows, *Rows == Dynamic ? Whole.Rows.Most : *Rows};
  Whole.Columns = {*Columns,
                   *Columns == Dynamic ? Whole.Columns.Most : *Columns};
  if ((Whole.Rows.Most == 1) != (Whole.Columns.Most == 1))
    Whole.IsRowMajor = Whole.Rows.Most == 1;
  return Whole;
}

static std::optional<Shape> diagonalOf(Shape Whole,
                                       std::optional<int64_t> Which) {
  // Eigen::DynamicIndex.
  constexpr int64_t ChosenAtRunTime = 0xffffff;
  if (!Which || *Which == ChosenAtRunTime)
    return std::nullopt;
  Extent Length;
  if (Whole.isBounded()) {
    Length.Most = std::min(Whole.Rows.Most - std::max<int64_t>(-*Which, 0),
                           Whole.Columns.Most - std::max<int64_t>(*Which, 0));
    if (Length.Most <= 0)
      return std::nullopt;
    Length.Exact = Whole.isFixed() ? Length.Most : Dynamic;
  }
  Shape Diagonal{Whole.Element, Length, {1, 1}};
  if (Whole.FixedRowStride != Dynamic && Whole.FixedColumnStride != Dynamic)
    Diagonal.FixedRowStride = Whole.FixedRowStride + Whole.FixedColumnStride;
  Diagonal.FixedColumnStride = 0;
  return Diagonal;
}

/// Nothing unless the type has Eigen's DirectAccessBit.
std::optional<Shape> TypeReader::shapeInMemory(const TypeName &Type) {
  if (isPlain(Type)) {
    std::optional<ElementType> Element = elementOf(Type[0]);
    if (!Element && Obstacle.empty())
      Obstacle = ("its elements have the type " + Type[0].Text).str();
    int64_t Numbers[6] = {};
    for (unsigned Position : seq(1U, 6U))
      Numbers[Position] = Type.number(Position).value_or(0);
    if (!Element || !Numbers[1] || !Numbers[2] || !Numbers[4] || !Numbers[5])
      return std::nullopt;
    return withStrides({*Element,
                        {Numbers[1], Numbers[4]},
                        {Numbers[2], Numbers[5]},
                        (Numbers[3] & 1) != 0},
                       0, 0);
  }
  bool IsMap = Type.is("Map", 3) || Type.is("Ref", 3);
  if (!IsMap && !isWrapper(Type) && !Type.is("Transpose", 1) &&
      !Type.is("Block", 4) && !Type.is("Diagonal", 2))
    return std::nullopt;
  std::optional<Shape> Whole = shapeInMemory(Type[0]);
  if (!Whole || isWrapper(Type))
    return Whole;
  if (IsMap)
    return withStrides(*Whole, Type[2]);
  if (Type.is("Transpose", 1))
    return transposeOf(*Whole);
  return Type.is("Block", 4) ? blockOf(*Whole, Type)
                             : diagonalOf(*Whole, Type.number(1));
}

static Node makeNode(Form Kind, const Shape &Size, StringRef Type) {
  Node Part;
  static_cast<Shape &>(Part) = Size;
  Part.Kind = Kind;
  Part.Type = Type.str();
  return Part;
}

bool TypeReader::findSizes(Node &Part, const TypeName &Type) {
  if (!Part.Rows.isFixed())
    Part.RowCount = findGetter(Type, "rows", false);
  if (!Part.Columns.isFixed())
    Part.ColumnCount = findGetter(Type, "cols", false);
  return (Part.Rows.isFixed() || Part.RowCount) &&
         (Part.Columns.isFixed() || Part.ColumnCount);
}

static bool isStored(const TypeName &Type) {
  return isPlain(Type) || Type.is("Map", 3) || Type.is("Ref", 3) ||
         Type.is("Block", 4);
}

std::optional<Node> TypeReader::readStored(const TypeName &Type) {
  std::optional<Shape> Size = shapeInMemory(Type);
  if (!Size || !isStored(Type))
    return unknown(Type);
  Node Part = makeNode(Form::Stored, *Size, Type.Text);
  Part.IsPlain = isPlain(Type);
  Part.Data = findGetter(Type, "data", true);
  if (!Part.Data || !findSizes(Part, Type))
    return unknown(Type);
  if (Part.IsPlain)
    return Part;
  auto FindStride = [&](Extent Along, bool IsInner, Function *&Getter) {
    Getter = findGetter(Type, IsInner ? "innerStride" : "outerStride", false);
    return Along.Most == 1 || Getter;
  };
  if (!FindStride(Part.Rows, !Part.IsRowMajor, Part.RowStride) ||
      !FindStride(Part.Columns, Part.IsRowMajor, Part.ColumnStride))
    return unknown(Type);
  return Part;
}

std::optional<Node> TypeReader::readPart(const TypeName &Whole,
                                         unsigned Position, StringRef Getter) {
  Function *Reach = findGetter(Whole, Getter, true);
  if (!Reach)
    return unknown(Whole);
  std::optional<Node> Part = readOperand(Whole[Position]);
  if (Part)
    Part->Reach = Reach;
  return Part;
}

std::optional<Node> TypeReader::readNullary(const TypeName &Type) {
  bool IsConstant = Type[0].is("internal::scalar_constant_op", 1);
  if (!IsConstant && !Type[0].is("internal::scalar_identity_op", 1))
    return unknown(Type[0]);
  std::optional<Shape> Size = shapeInMemory(Type[1]);
  if (!Size)
    return unknown(Type);
  Node Part =
      makeNode(IsConstant ? Form::Constant : Form::Identity, *Size, Type.Text);
  // A size that Eigen never asks for has no effect.
  findSizes(Part, Type);
  if (!IsConstant)
    return Part;
  // The functor is nothing but the value.
  Part.Data = findGetter(Type, "functor", true);
  if (!Part.Data || Part.Data->getAttributes().getRetDereferenceableBytes() !=
                        Part.Element.bytes())
    return unknown(Type);
  return Part;
}

/// Only an operation on elements can take the size from its other operand.
static bool lacksSize(const Node &Part) {
  return (Part.Kind == Form::Constant || Part.Kind == Form::Identity) &&
         ((!Part.Rows.isFixed() && !Part.RowCount) ||
          (!Part.Columns.isFixed() && !Part.ColumnCount));
}

static Extent meet(Extent A, Extent B) {
  return A.isFixed() || (!B.isFixed() && A.isBounded()) ? A : B;
}

std::optional<Node> TypeReader::readBinary(const TypeName &Type) {
  std::optional<Form> Kind =
      StringSwitch<std::optional<Form>>(Type[0].Name)
          .Case("Eigen::internal::scalar_sum_op", Form::Sum)
          .Case("Eigen::internal::scalar_difference_op", Form::Difference)
          .Case("Eigen::internal::scalar_product_op", Form::Times)
          .Case("Eigen::internal::scalar_quotient_op", Form::Over)
          .Default(std::nullopt);
  if (!Kind)
    return unknown(Type[0]);
  std::optional<Node> Left = readPart(Type, 1, "lhs");
  std::optional<Node> Right = Left ? readPart(Type, 2, "rhs") : std::nullopt;
  if (!Right)
    return std::nullopt;
  // Real and complex numbers may meet.
  ElementType Element =
      Left->Element.IsComplex ? Left->Element : Right->Element;
  if (Left->Element.part() != Right->Element.part() ||
      (lacksSize(*Left) && lacksSize(*Right)) ||
      (Kind == Form::Over && (!Element.IsFloat || Element.IsComplex)))
    return unknown(Type[0]);
  Node Part = makeNode(*Kind,
                       {Element, meet(Left->Rows, Right->Rows),
                        meet(Left->Columns, Right->Columns)},
                       Type.Text);
  Part.Operands = {std::move(*Left), std::move(*Right)};
  return Part;
}

std::optional<Node> TypeReader::multiply(std::optional<Node> Left,
                                         std::optional<Node> Right) {
  if (!Left || !Right)
    return std::nullopt;
  for (const Node *Factor : {&*Left, &*Right})
    if (lacksSize(*Factor))
      return unknown(TypeName(Factor->Type));
  if (Left->Element != Right->Element) {
    Obstacle = "its factors have different types of element";
    return std::nullopt;
  }
  Node Part =
      makeNode(Form::Product, {Left->Element, Left->Rows, Right->Columns}, "");
  Part.Operands = {std::move(*Left), std::move(*Right)};
  return Part;
}

static std::optional<Form> unaryFormOf(const TypeName &Type) {
  if (Type.is("CwiseUnaryOp", 2)) {
    if (Type[0].is("internal::scalar_opposite_op", 1))
      return Form::Negated;
    if (Type[0].is("internal::scalar_conjugate_op", 1))
      return Form::Conjugated;
  }
  if (isWrapper(Type))
    return Form::Wrapped;
  if (Type.is("Transpose", 1))
    return Form::Transposed;
  if (Type.is("Block", 4))
    return Form::Block;
  if (Type.is("DiagonalWrapper", 1))
    return Form::AsDiagonal;
  if (Type.is("Diagonal", 2))
    return Form::DiagonalOf;
  if (Type.is("TriangularView", 2))
    return Form::Triangular;
  if (Type.is("SelfAdjointView", 2))
    return Form::SelfAdjoint;
  return std::nullopt;
}

std::optional<Node> TypeReader::readUnary(const TypeName &Type) {
  std::optional<Form> Kind = unaryFormOf(Type);
  std::optional<Node> Operand;
  if (Type.is("DiagonalMatrix", 3)) {
    // It holds its diagonal as a column.
    Kind = Form::AsDiagonal;
    Operand = readStored(
        TypeName(("Eigen::Matrix<" + Type.Arguments[0] + ", " +
                  Type.Arguments[1] + ", 1, 0, " + Type.Arguments[2] + ", 1>")
                     .str()));
    if (!Operand || !(Operand->Reach = findGetter(Type, "diagonal", true)))
      return unknown(Type);
  } else if (!Kind) {
    return unknown(Type.is("CwiseUnaryOp", 2) ? Type[0] : Type);
  } else if (!(Operand =
                   readPart(Type, Type.is("CwiseUnaryOp", 2) ? 1 : 0,
                            Kind == Form::AsDiagonal ? "diagonal"
                                                     : "nestedExpression"))) {
    return std::nullopt;
  }

  std::optional<Shape> Size = *Operand;
  if (Kind == Form::Transposed)
    Size = transposeOf(*Size);
  else if (Kind == Form::Block)
    Size = blockOf(*Size, Type);
  else if (Kind == Form::DiagonalOf)
    Size = diagonalOf(*Size, Type.number(1));
  else if (Kind == Form::AsDiagonal && Size->Columns.Exact == 1)
    Size->Columns = Size->Rows;
  else if (Kind == Form::AsDiagonal && Size->Rows.Exact == 1)
    Size->Rows = Size->Columns;
  else if (Kind == Form::AsDiagonal)
    Size.reset();
  if (!Size || lacksSize(*Operand))
    return unknown(Type);

  Node Part = makeNode(*Kind, *Size, Type.Text);
  Part.Operands = {std::move(*Operand)};
  if (Kind == Form::Block) {
    Part.FirstRow = findGetter(Type, "startRow", false);
    Part.FirstColumn = findGetter(Type, "startCol", false);
    if (!Part.FirstRow || !Part.FirstColumn || !findSizes(Part, Type))
      return unknown(Type);
  } else if (Kind == Form::DiagonalOf) {
    Part.Mode = Type.number(1).value_or(0);
  } else if (Kind == Form::Triangular || Kind == Form::SelfAdjoint) {
    Part.Mode = Type.number(1).value_or(0);
    int64_t Side = Part.Mode & ~(UnitDiag | ZeroDiag);
    if (Side != Lower && Side != Upper)
      return unknown(Type);
  }
  return Part;
}

std::optional<Node> TypeReader::readDiagonal(const TypeName &Type) {
  std::optional<Node> Whole = read(Type);
  std::optional<Shape> Size = Whole ? diagonalOf(*Whole, 0) : std::nullopt;
  if (!Size)
    return std::nullopt;
  Node Part = makeNode(Form::DiagonalOf, *Size, "");
  Part.Operands = {std::move(*Whole)};
  return Part;
}

std::optional<Node> TypeReader::read(const TypeName &Type) {
  if (++Parts > MaxParts) {
    Obstacle = "it has over " + std::to_string(MaxParts) + " parts";
    return std::nullopt;
  }
  if (isStored(Type) && (!Type.is("Block", 4) || shapeInMemory(Type)))
    return readStored(Type);
  if (Type.is("CwiseNullaryOp", 2))
    return readNullary(Type);
  if (Type.is("CwiseBinaryOp", 3))
    return readBinary(Type);
  if (!Type.is("Product", 3))
    return readUnary(Type);
  // Eigen::DefaultProduct and Eigen::LazyProduct.
  if (Type.number(2) != 0 && Type.number(2) != 1)
    return unknown(Type);
  std::optional<Node> Left = readPart(Type, 0, "lhs");
  std::optional<Node> Part =
      multiply(std::move(Left), readPart(Type, 1, "rhs"));
  if (Part)
    Part->IsLazy = Type.number(2) == 1;
  return Part;
}

/// Uses the constructor that the assignment itself would. Another might have
/// the wrong shape.
std::optional<Node> TypeReader::readEvaluated(const TypeName &Type) {
  // The fallback evaluates it again, so it must have no generator or other
  // state.
  if (Type.Text.count("std::") != Type.Text.count("::complex<"))
    return std::nullopt;
  for (Function *Construct : Below.reachedFrom(Assigns)) {
    if (!nameInEigen(*Construct).starts_with("6MatrixI") ||
        Construct->arg_size() != 2 || !Construct->getParamAlign(0) ||
        Construct->getCallingConv() != CallingConv::C)
      continue;
    FunctionName Name(*Construct);
    TypeName Made(Name.Scope), Own(Name.Own);
    if (Own.Name != "Matrix" || Own.Arguments.size() != 1 ||
        Own[0].Text != Type.Text)
      continue;
    uint64_t Bytes = Construct->getParamDereferenceableBytes(0);
    std::optional<Node> Plain = readStored(Made);
    // An element that Eigen turns out not to need must not trap.
    if (!Plain || !Bytes || Bytes > MaxEvaluatedBytes ||
        (!Plain->Element.IsFloat && Type.Text.contains("quotient")))
      return std::nullopt;
    Node Part = makeNode(Form::Evaluated, *Plain, Type.Text);
    Part.Construct = Construct;
    Part.Destroy = Part.isBounded() ? nullptr : Library.destructor(Made);
    if (!Part.isBounded() && !Part.Destroy)
      return std::nullopt;
    Part.Operands = {std::move(*Plain)};
    return Part;
  }
  return std::nullopt;
}

std::optional<Node> TypeReader::readOperand(const TypeName &Type) {
  std::optional<Node> Part = read(Type);
  // A product is better read where Eigen evaluates it.
  if (Part || Parts > MaxParts || Type.is("Product", 3) || isStored(Type))
    return Part;
  Part = readEvaluated(Type);
  if (Part)
    Obstacle.clear();
  return Part;
}
