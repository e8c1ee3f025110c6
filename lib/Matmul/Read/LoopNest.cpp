//===- LoopNest.cpp - Products written as loops ---------------------------===//
//
// Every store on a path must go to one matrix, C. If C overlaps nothing, its
// elements are independent, and the loop order does not matter: each element
// meets the stores in program order. So the stores are evaluated for one
// element, as Old * (its old value) + Sum * (the sum of its terms).
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Read/LoopNest.h"
#include "chainfold/Matmul/Write/Kernels.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

static constexpr NestRefusal NotStrided =
    "an address is not a linear function of the loop counters";

namespace {
/// A direction of C, in bytes.
struct Axis {
  const Loop *L;
  Polynomial Count, Stride;
};

class ProductReader {
public:
  ProductReader(const NestRegion &Region, NestProduct &Product)
      : Region(Region), Path(Product.Path), Indices(Product.Indices),
        Product(Product) {}
  NestRefusal read();

private:
  NestRefusal readAddresses();
  void chooseDirections();
  SmallVector<Axis, 2> axesOf(Instruction &Write);
  bool coversResult(Instruction &Write);
  NestRefusal checkWrites();
  bool includeFirstTerm();
  NestView viewOf(Instruction *Access, const Loop *Down, const Loop *Across);
  NestRefusal readAddend(const Loop *Down, const Loop *Across);
  bool addsIdentity();
  NestRefusal readCopy();
  NestRefusal readViews();
  bool readLines(NestView &View, Instruction *Access);
  NestRefusal readTables();

  const NestRegion &Region;
  const NestPath &Path;
  NestIndices &Indices;
  NestProduct &Product;
  NestAddresses Addresses;
  NestFormula Formula;
  unsigned ElementShift = 0;
  bool HasTables = false, WalksBackwards = false;
};
} // namespace

static Value *pointerOf(Instruction &Access) {
  auto *Fill = dyn_cast<MemSetInst>(&Access);
  return Fill ? Fill->getRawDest() : getLoadStorePointerOperand(&Access);
}

NestRefusal ProductReader::readAddresses() {
  const DataLayout &DL = Region.start().getDataLayout();
  Type *&Ty = Product.Arithmetic.Element;
  for (Instruction *Access : Path.Accesses) {
    if (Access->getType()->isPointerTy()) {
      HasTables = true;
      if (getLoadStoreAddressSpace(Access))
        return NotStrided;
      continue;
    }
    std::optional<NestAddress> Address =
        Indices.address(pointerOf(*Access), *Access);
    if (!Address)
      return NotStrided;
    Addresses[Access] = *Address;
    if (isa<MemSetInst>(Access))
      continue;
    if (Ty && Ty != getLoadStoreType(Access))
      return "it loads or stores more than one type";
    Ty = getLoadStoreType(Access);
    if (!KernelGenerator::supports(Ty) || getLoadStoreAddressSpace(Access) ||
        getLoadStoreAlignment(Access) < DL.getABITypeAlign(Ty))
      return "there are no kernels for its type, alignment or address space";
    ElementShift = Log2_64(DL.getTypeAllocSize(Ty));
  }
  return nullptr;
}

/// Counts the loops that walk C backwards from their other end.
void ProductReader::chooseDirections() {
  for (const Loop *L : make_first_range(Path.Loops)) {
    if (none_of(Path.Accesses, [&](Instruction *Access) {
          return !isa<LoadInst>(Access) &&
                 looksNegative(Addresses[Access].strideOf(L));
        }))
      continue;
    WalksBackwards = true;
    for (Instruction *Access : Path.Accesses) {
      NestAddress &Address = Addresses[Access];
      for (auto &[Owner, Stride] : Address.Strides) {
        if (Owner == L) {
          Address.Offset += Stride * (Indices.count(L) - 1);
          Stride = -Stride;
        }
      }
    }
  }
}

/// The directions in which \p Write moves, innermost first.
SmallVector<Axis, 2> ProductReader::axesOf(Instruction &Write) {
  SmallVector<Axis, 2> Axes;
  if (auto *Fill = dyn_cast<MemSetInst>(&Write))
    Axes.push_back({nullptr,
                    Indices.shiftRight(Indices.length(Fill->getLength(), Write),
                                       ElementShift),
                    powerOfTwo(ElementShift)});
  for (const auto &[L, Stride] : Addresses.at(&Write).Strides)
    Axes.push_back({L, Indices.count(L), Stride});
  return Axes;
}

/// Whether \p Write reaches exactly the elements that receive a sum.
bool ProductReader::coversResult(Instruction &Write) {
  SmallVector<Axis, 2> Own = axesOf(Write), Wanted = axesOf(*Formula.SumStore);
  if (Wanted.size() == 2 && Wanted[0].Stride != Own.front().Stride &&
      (Wanted[1].Stride == Own.front().Stride ||
       Wanted[0].Stride == Own.back().Stride))
    std::swap(Wanted[0], Wanted[1]);
  // One long run covers a matrix without gaps.
  if (Wanted.size() == 2 && Own.size() == 1 && Own[0].L != Wanted[0].L &&
      Own[0].L != Wanted[1].L) {
    Axis Outer = Wanted.pop_back_val();
    if (!Indices.requireEqual(Outer.Stride, Wanted[0].Stride * Wanted[0].Count))
      return false;
    Wanted[0].Count = Wanted[0].Count * Outer.Count;
  }
  return Own.size() == Wanted.size() &&
         Indices.requireEqual(Addresses.at(&Write).Offset,
                              Addresses.at(Formula.SumStore).Offset) &&
         all_of(zip(Own, Wanted), [&](auto Pair) {
           auto &[A, B] = Pair;
           return Indices.requireEqual(A.Count, B.Count) &&
                  Indices.requireEqual(A.Stride, B.Stride);
         });
}

NestRefusal ProductReader::checkWrites() {
  // Writes that share a loop reach each element in the same iteration of it.
  SmallDenseMap<const Loop *, Polynomial, 4> StrideOf;
  for (Instruction *Write : Path.Accesses) {
    if (isa<LoadInst>(Write))
      continue;
    for (const Loop *L : Region.loopsAround(Write->getParent())) {
      Polynomial Stride = Addresses.at(Write).strideOf(L);
      if (StrideOf.try_emplace(L, Stride).first->second != Stride ||
          (Stride.isZero() && Write != Formula.SumStore))
        return OtherStore;
    }
    if (axesOf(*Write).empty() || !coversResult(*Write))
      return OtherStore;
  }
  return nullptr;
}

/// A sum that starts as `a[0] * b[0]` has operands that start one step earlier.
bool ProductReader::includeFirstTerm() {
  for (LoadInst *Operand : Formula.Operands) {
    NestAddress &Address = Addresses[Operand];
    Address.Offset = Address.Offset - Address.strideOf(Formula.SumLoop);
    NestAddress Start = Address;
    erase_if(Start.Strides,
             [&](auto &Step) { return Step.first == Formula.SumLoop; });
    auto *Same = find_if(Formula.FirstTerm, [&](LoadInst *First) {
      return Addresses.at(First) == Start;
    });
    if (Same == Formula.FirstTerm.end())
      return false;
    Formula.FirstTerm.erase(Same);
  }
  return true;
}

NestView ProductReader::viewOf(Instruction *Access, const Loop *Down,
                               const Loop *Across) {
  const NestAddress &Address = Addresses.at(Access);
  return {Address.Base, Address.Offset,
          Indices.shiftRight(Address.strideOf(Down), ElementShift),
          Indices.shiftRight(Address.strideOf(Across), ElementShift)};
}

static bool isStrided(const NestView &View) {
  return !View.RowStride.isTooLarge() && !View.ColumnStride.isTooLarge() &&
         !View.Offset.isTooLarge();
}

/// The addend may be stored by other loops than those that sum.
NestRefusal ProductReader::readAddend(const Loop *Down, const Loop *Across) {
  const NestAddress &Summed = Addresses.at(Formula.SumStore);
  const NestAddress &Added = Addresses.at(Formula.Addend);
  auto Counterpart = [&](const Loop *Sums) -> const Loop * {
    for (const auto &[L, Stride] : Addresses.at(Formula.AddendStore).Strides)
      if (Stride == Summed.strideOf(Sums))
        return L;
    return nullptr;
  };
  // One flat loop covers both directions, and is the counterpart of neither.
  bool IsFlat =
      Addresses.at(Formula.AddendStore).Strides.size() != Summed.Strides.size();
  Down = Counterpart(Down);
  Across = Counterpart(Across);
  if (IsFlat || Down == Across || any_of(Added.Strides, [&](auto &Step) {
        return Step.first != Down && Step.first != Across;
      }))
    return "what it adds to the product is not indexed as the result is";
  Product.Addend = viewOf(Formula.Addend, Down, Across);
  return isStrided(Product.Addend) ? nullptr : NotStrided;
}

/// Whether the formula's `i == j` holds on the diagonal of the result.
bool ProductReader::addsIdentity() {
  const NestAddress &Stored = Addresses.at(Formula.IdentityStore);
  return !HasTables && !WalksBackwards && Stored.Strides.size() == 2 &&
         Stored == Addresses.at(Formula.SumStore) &&
         Indices.comparesCounters(*Formula.Identity, Stored.Strides[0].first,
                                  Stored.Strides[1].first);
}

NestRefusal ProductReader::readCopy() {
  SmallVector<Axis, 2> Axes = axesOf(*Formula.SumStore);
  Instruction *Source = Formula.SumStore;
  if (!Formula.Operands.empty())
    Source = Formula.Operands.front();
  if (Axes.size() > 2 || Addresses.at(Source).Strides.size() != Axes.size())
    return "it is not a copy of a matrix";
  const Loop *Down = Axes[0].L, *Across = Axes.size() > 1 ? Axes[1].L : nullptr;
  Product.Rows = Axes[0].Count;
  Product.Depth = Product.Columns = Across ? Axes[1].Count : 1;
  Product.Left = viewOf(Source, Down, Across);
  Product.Result = viewOf(Formula.SumStore, Down, Across);
  if (!isStrided(Product.Left) || !isStrided(Product.Result))
    return NotStrided;
  return Formula.Addend ? readAddend(Down, Across) : nullptr;
}

NestRefusal ProductReader::readViews() {
  SmallVector<Axis, 2> Axes = axesOf(*Formula.SumStore);
  if (!Formula.SumLoop && Axes.size() != 2)
    return "it is not an outer product";
  // The factor that the source names first is the left one.
  if (Axes.size() == 2 &&
      Addresses.at(Formula.Operands[0]).strideOf(Axes[0].L).isZero())
    std::swap(Axes[0], Axes[1]);
  const Loop *Down = Axes[0].L, *Across = Axes.size() > 1 ? Axes[1].L : nullptr;
  auto Follows = [&](LoadInst *Load, const Loop *L) {
    const NestAddress &Address = Addresses.at(Load);
    return Address.Strides.size() == size_t(!!L + !!Formula.SumLoop) &&
           all_of(Address.Strides, [&](auto &Step) {
             return Step.first == L || Step.first == Formula.SumLoop;
           });
  };
  if (!Follows(Formula.Operands[0], Down))
    std::swap(Formula.Operands[0], Formula.Operands[1]);
  if (!Follows(Formula.Operands[0], Down) ||
      !Follows(Formula.Operands[1], Across))
    return "its factors are not indexed as A(i,k) and B(k,j)";

  bool HasFirstTerm = !Formula.FirstTerm.empty();
  if (HasFirstTerm && !includeFirstTerm())
    return "its sum starts with a term that is unlike the others";

  Product.Rows = Indices.count(Down);
  if (Formula.SumLoop)
    Product.Depth = Indices.count(Formula.SumLoop) + HasFirstTerm;
  Product.Columns = Across ? Indices.count(Across) : 1;
  Product.Left = viewOf(Formula.Operands[0], Down, Formula.SumLoop);
  Product.ReadsInOrder =
      Addresses.at(Formula.Operands[0]).Strides.front().second ==
      powerOfTwo(ElementShift);
  Product.Right = viewOf(Formula.Operands[1], Formula.SumLoop, Across);
  Product.Result = viewOf(Formula.SumStore, Down, Across);
  for (const NestView *View :
       {&Product.Left, &Product.Right, &Product.Result}) {
    if (!isStrided(*View))
      return NotStrided;
    bool HasOneLine = Product.Rows == 1 || Product.Depth == 1 ||
                      (Across && Product.Columns == 1);
    if (!HasOneLine && (View->RowStride == View->ColumnStride ||
                        View->RowStride == -View->ColumnStride))
      return "it is a convolution";
  }
  return Formula.Addend ? readAddend(Down, Across) : nullptr;
}

bool ProductReader::readLines(NestView &View, Instruction *Access) {
  bool AreRows = View.ColumnStride == 1;
  if (!AreRows && View.RowStride != 1)
    return false;
  auto [Start, Offset] = Indices.splitTable(View.Offset);
  auto [TableStep, Step] =
      Indices.splitTable((AreRows ? View.RowStride : View.ColumnStride) *
                         powerOfTwo(ElementShift));
  bool IsIndirect = Addresses.at(Access).IsIndirect;
  Product.Lines.push_back(
      {Start, IsIndirect ? TableStep : Step, Offset, IsIndirect, AreRows});
  View = {View.Base, 0, 0, 0};
  return !Start.isTooLarge() && !Step.isTooLarge() &&
         (IsIndirect ? Step.isZero() && TableStep.asConstant() >= 8
                     : Start.isZero() && TableStep.isZero());
}

NestRefusal ProductReader::readTables() {
  if (Product.Kind != NestKind::Product || Product.Addend.Base ||
      !Path.Choices.empty() || Product.Columns == 1 ||
      Region.start().getDataLayout().getPointerSize() != 8 ||
      !readLines(Product.Left, Formula.Operands[0]) ||
      !readLines(Product.Right, Formula.Operands[1]) ||
      !readLines(Product.Result, Formula.SumStore))
    return "it reaches rows through an array of pointers, and is not a plain "
           "product of two matrices";
  if (!Region.overwritableLoads().empty())
    return "its stores may change its own sizes or pointers; copy those to "
           "local variables";
  return nullptr;
}

NestRefusal ProductReader::read() {
  for (const Loop *L : make_first_range(Path.Loops))
    if (Indices.count(L).isTooLarge())
      return "a loop does not count in steps of one to a bound that is the "
             "same throughout";
  for (BranchInst *Check : Path.Checks)
    if (!Indices.requireCheckPasses(*Check))
      return "it has an early exit";
  if (NestRefusal Refusal = readAddresses())
    return Refusal;
  chooseDirections();
  if (NestRefusal Refusal = readFormula(Product.Kind, Region, Path, Addresses,
                                        Product.Arithmetic, Formula))
    return Refusal;
  if (NestRefusal Refusal = checkWrites())
    return Refusal;
  if (NestRefusal Refusal =
          Product.Kind == NestKind::Copy ? readCopy() : readViews())
    return Refusal;
  if (Formula.Identity && !addsIdentity())
    return "what it adds to the product is not indexed as the result is";
  if (NestRefusal Refusal = HasTables ? readTables() : nullptr)
    return Refusal;
  if (!Indices.requireNoWrap())
    return "an index may wrap around";
  if (!Formula.KeepsOrder && !Product.Arithmetic.mayRegroup())
    return "a kernel would round differently; allow reassociation, as with "
           "-ffast-math";
  Product.Alpha = Formula.Alpha;
  Product.Beta = Formula.Beta;
  return nullptr;
}

/// Whether one description can stand for either version.
static bool shareKernel(const NestProduct &A, const NestProduct &B) {
  return A.Arithmetic == B.Arithmetic && !(A.Addend.Base && B.readsResult()) &&
         !(B.Addend.Base && A.readsResult());
}

static bool writesOnlyTo(Value *Base, const NestRegion &Region,
                         const NestPath &Path) {
  NestIndices Indices(Region, Path);
  return all_of(Path.Accesses, [&](Instruction *Access) {
    if (isa<LoadInst>(Access))
      return true;
    std::optional<NestAddress> Address =
        Indices.address(pointerOf(*Access), *Access);
    return Address && Region.firstLike(Address->Base) == Region.firstLike(Base);
  });
}

NestRefusal chainfold::readProducts(NestKind Kind, const NestRegion &Region,
                                    ArrayRef<NestPath> Paths,
                                    std::vector<NestProduct> &Products) {
  NestRefusal First = nullptr;
  for (const NestPath &Path : Paths) {
    NestProduct Product{Kind, Path, NestIndices(Region, Path)};
    if (NestRefusal Refusal = ProductReader(Region, Product).read())
      First = First ? First : Refusal;
    else if (all_of(Products, [&](const NestProduct &Other) {
               return shareKernel(Product, Other);
             }))
      Products.push_back(std::move(Product));
  }
  if (Products.empty())
    return First;
  for (const NestPath &Path : Paths)
    if (!writesOnlyTo(Products.front().Result.Base, Region, Path))
      return OtherStore;
  return nullptr;
}
