//===- SmallProduct.cpp - Functions that are one product ------------------===//

#include "chainfold/Matmul/Read/Small/SmallProduct.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/IR/DataLayout.h"
#include "llvm/IR/Instructions.h"
#include <set>

using namespace llvm;
using namespace chainfold;

static constexpr unsigned MaxExtent = 4;

/// Splits the output into whole sums. Its other bytes must be \p IsFiller.
static bool findSums(ArrayRef<SymbolicByte> Output, SmallProduct &Product,
                     SmallVectorImpl<SumOfProducts> &Sums,
                     function_ref<bool(unsigned Offset)> IsFiller) {
  unsigned Size = Product.Effect.Element->getScalarSizeInBits() / 8;
  for (unsigned Offset = 0; Offset < Output.size(); ++Offset) {
    if (IsFiller(Offset))
      continue;
    std::optional<SymbolicByte> Start =
        Offset + Size <= Output.size() ? startOfRun(Output.slice(Offset, Size))
                                       : std::nullopt;
    if (!Start || Start->Kind != SymbolicByte::Sum)
      return false;
    Sums.push_back(Product.Effect.Sums[Start->Id]);
    Product.ResultOffsets.push_back(Offset);
    Offset += Size - 1;
  }
  return !Sums.empty();
}

static bool computes(const SmallProduct &Product,
                     ArrayRef<SumOfProducts> Sums) {
  auto Element = [](const SmallProduct::Operand &Matrix, unsigned Row,
                    unsigned Column, unsigned Rows, unsigned Columns) {
    return Matrix.Lanes[Matrix.IsTransposed ? Row * Columns + Column
                                            : Column * Rows + Row];
  };
  for (auto [Lane, Sum] : enumerate(Sums)) {
    SumOfProducts Expected;
    for (unsigned Step = 0; Step < Product.Inner; ++Step) {
      InputElement Left = Element(Product.Left, Lane % Product.Rows, Step,
                                  Product.Rows, Product.Inner);
      InputElement Right = Element(Product.Right, Step, Lane / Product.Rows,
                                   Product.Inner, Product.Columns);
      Expected.push_back(std::minmax(Left, Right));
    }
    sort(Expected);
    if (Expected != Sum)
      return false;
  }
  return true;
}

/// Finds the shapes and layouts under which \p Sums are a product.
static bool findOperands(SmallProduct &Product, ArrayRef<SumOfProducts> Sums) {
  // One operand lies wholly before the other, in the arguments or in memory.
  std::set<InputElement> Lower, Upper;
  for (const SumOfProducts &Sum : Sums)
    for (auto [First, Second] : Sum)
      if (Second != UnitElement) {
        Lower.insert(First);
        Upper.insert(Second);
      }
  // A term without a factor comes from the argument that holds the matrix.
  for (const SumOfProducts &Sum : Sums)
    for (auto [First, Second] : Sum)
      if (Second == UnitElement && !Upper.empty()) {
        bool IsUpper = First >= *Upper.begin();
        (IsUpper ? Upper : Lower).insert(First);
        (IsUpper ? Lower : Upper).insert(UnitElement);
      }
  Product.Inner = Sums.front().size();
  if (Product.Inner < 2)
    return false;

  // Counting up tries the readings with fewer transposes first.
  for (unsigned Reading = 0; Reading < 8; ++Reading) {
    const std::set<InputElement> &Left = Reading & 1 ? Upper : Lower,
                                 &Right = Reading & 1 ? Lower : Upper;
    Product.Left = {{Left.begin(), Left.end()}, bool(Reading & 2)};
    Product.Right = {{Right.begin(), Right.end()}, bool(Reading & 4)};
    Product.Rows = Left.size() / Product.Inner;
    Product.Columns = Right.size() / Product.Inner;
    if (Left.size() % Product.Inner == 0 && Right.size() % Product.Inner == 0 &&
        Product.Rows * Product.Columns == Sums.size() &&
        std::max(Product.Rows, Product.Columns) <= MaxExtent &&
        Left.count(UnitElement) + Right.count(UnitElement) < 2 &&
        computes(Product, Sums))
      return true;
  }
  return false;
}

/// Whether \p Sums are the elements of a matrix, in order, times one scalar.
static bool findScaling(SmallProduct &Product, ArrayRef<SumOfProducts> Sums) {
  if (Sums.size() <= MaxExtent || Sums.size() > size_t(MaxExtent) * MaxExtent ||
      any_of(Sums, [](const SumOfProducts &Sum) { return Sum.size() != 1; }))
    return false;
  bool ComesFirst = Sums[0][0].first == Sums[1][0].first;
  InputElement Scalar = ComesFirst ? Sums[0][0].first : Sums[0][0].second;
  Product.Left = {};
  for (const SumOfProducts &Sum : Sums) {
    auto [First, Second] = Sum.front();
    if ((ComesFirst ? First : Second) != Scalar || Second == UnitElement)
      return false;
    Product.Left.Lanes.push_back(ComesFirst ? Second : First);
  }
  Product.Right = {{Scalar}, false};
  Product.Rows = Sums.size();
  Product.Inner = Product.Columns = 1;
  Product.OnlyScales = true;
  return is_sorted(Product.Left.Lanes);
}

/// Whether \p Output is a dense square matrix from one argument, transposed.
static bool findTransposition(SmallProduct &Product,
                              ArrayRef<SymbolicByte> Output, Type *Element) {
  unsigned Size = Element->getScalarSizeInBits() / 8, Side = 2;
  while (Side < MaxExtent && Side * Side * Size < Output.size())
    ++Side;
  if (Side * Side * Size != Output.size() ||
      Output[0].Kind != SymbolicByte::Input)
    return false;
  for (auto [Offset, Byte] : enumerate(Output)) {
    unsigned Lane = Offset / Size, Mirror = Lane % Side * Side + Lane / Side;
    if (!(Byte == SymbolicByte{SymbolicByte::Input,
                               uint16_t(Output[0].Offset + Mirror * Size +
                                        Offset % Size),
                               Output[0].Id}))
      return false;
  }
  for (unsigned Lane = 0; Lane < Side * Side; ++Lane) {
    Product.Left.Lanes.push_back(
        {Output[0].Id, Output[0].Offset + Lane * Size});
    Product.ResultOffsets.push_back(Lane * Size);
  }
  Product.Rows = Product.Inner = Product.Columns = Side;
  Product.Left.IsTransposed = Product.OnlyTransposes = true;
  Product.Effect.Element = Element;
  return true;
}

SmallProduct chainfold::withWholeMatrix(SmallProduct Product,
                                        const CallBase &Call) {
  if (Product.Inner != 4 || Product.Rows * Product.Columns != 3)
    return Product;
  bool IsLeft = Product.Rows == 3;
  SmallProduct::Operand &Matrix = IsLeft ? Product.Left : Product.Right;
  unsigned Size = Product.Effect.Element->getScalarSizeInBits() / 8;
  auto [Argument, Start] = Matrix.Lanes.front();
  SmallVector<InputElement, 16> Whole;
  for (unsigned Lane = 0; Lane < 16; ++Lane)
    Whole.push_back({Argument, Start + Lane * Size});
  // The lanes that give one result are either adjacent or four apart.
  bool AreApart = IsLeft != Matrix.IsTransposed;
  for (auto [Index, Lane] : enumerate(Matrix.Lanes))
    if (Lane != Whole[AreApart ? Index + Index / 3 : Index])
      return Product;
  // Another thread might write to any other object.
  auto *Variable = dyn_cast<AllocaInst>(Call.getArgOperand(Argument));
  const DataLayout &Layout = Call.getDataLayout();
  if (!Variable ||
      !isDereferenceableAndAlignedPointer(
          Variable, Align(),
          APInt(Layout.getIndexSizeInBits(0), Start + 16 * Size), Layout))
    return Product;
  Matrix.Lanes = Whole;
  (IsLeft ? Product.Rows : Product.Columns) = 4;
  Product.Effect.Arguments[Argument].Reads.TypeTag = nullptr;
  return Product;
}

std::optional<SmallProduct> chainfold::matchSmallProduct(CallEffect Effect,
                                                         LLVMContext &Context) {
  SmallProduct Product{std::move(Effect), 0, 0, 0, {}, {}, false, {}, {}};
  for (auto [Index, Access] : enumerate(Product.Effect.Arguments))
    if (!Access.Writes.empty())
      Product.Output = Index;

  ArrayRef<SymbolicByte> Output = Product.Effect.Returned;
  if (Product.Output) {
    if (!Output.empty())
      return std::nullopt;
    Output = Product.Effect.Arguments[*Product.Output].Contents;
  }
  if (!Product.Effect.Element) {
    for (Type *Element :
         {Type::getFloatTy(Context), Type::getDoubleTy(Context)})
      if (findTransposition(Product, Output, Element))
        return Product;
    return std::nullopt;
  }
  auto IsFiller = [&](unsigned Offset) {
    return Output[Offset] ==
           (Product.Output ? SymbolicByte{SymbolicByte::Input, uint16_t(Offset),
                                          *Product.Output}
                           : SymbolicByte());
  };
  SmallVector<SumOfProducts, 16> Sums;
  if (!findSums(Output, Product, Sums, IsFiller) ||
      !(findOperands(Product, Sums) || findScaling(Product, Sums)))
    return std::nullopt;
  return Product;
}
