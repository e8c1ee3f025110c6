//===- SmallProduct.cpp - Functions that are one product ------------------===//

#include "chainfold/Matmul/Small/SmallProduct.h"
#include "llvm/ADT/STLExtras.h"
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
    for (auto [First, Second] : Sum) {
      Lower.insert(First);
      Upper.insert(Second);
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
        computes(Product, Sums))
      return true;
  }
  return false;
}

std::optional<SmallProduct> chainfold::matchSmallProduct(CallEffect Effect) {
  if (!Effect.Element)
    return std::nullopt;
  SmallProduct Product{std::move(Effect), 0, 0, 0, {}, {}, {}, {}};
  for (auto [Index, Access] : enumerate(Product.Effect.Arguments))
    if (!Access.Writes.empty())
      Product.Output = Index;

  ArrayRef<SymbolicByte> Output = Product.Effect.Returned;
  if (Product.Output) {
    if (!Output.empty())
      return std::nullopt;
    Output = Product.Effect.Arguments[*Product.Output].Contents;
  }
  auto IsFiller = [&](unsigned Offset) {
    return Output[Offset] ==
           (Product.Output ? SymbolicByte{SymbolicByte::Input, uint16_t(Offset),
                                          *Product.Output}
                           : SymbolicByte());
  };
  SmallVector<SumOfProducts, 16> Sums;
  if (!findSums(Output, Product, Sums, IsFiller) ||
      !findOperands(Product, Sums))
    return std::nullopt;
  return Product;
}
