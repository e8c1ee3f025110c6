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
#include "llvm/IR/PatternMatch.h"

using namespace llvm;
using namespace llvm::PatternMatch;
using namespace chainfold;

static constexpr unsigned MaxExpressionDepth = 4;
static constexpr unsigned MaxEvaluatedValues = 32;
static constexpr const char *OtherStore =
    "it also stores something other than the product";
static constexpr const char *OtherFormula =
    "what it stores is not alpha*A*B + beta*C";
static constexpr const char *NotStrided =
    "an address is not a linear function of the loop counters";

namespace {
struct LinearForm {
  NestScale Old, Sum;
};

/// Plus or minus the product of Factors.
struct Summand {
  SmallVector<Value *, 2> Factors;
  bool IsNegated = false;
};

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
  Value *skipResizing(Value *V) const;
  void splitSum(Value *V, bool IsNegated, SmallVectorImpl<Summand> &Summands,
                unsigned Depth = 0);
  void splitProduct(Value *V, Summand &Into, unsigned Depth = 0);
  bool readsElement(Value *V) const;
  bool readTerm(Value *Next, const BasicBlock *Where, function_ref<bool(Value *)> IsRunningSum,
                const Loop *L, LinearForm &Form);
  PHINode *findReduction(Value *V) const;
  bool evaluateFactor(Value *V, LinearForm &Form);
  bool evaluate(Value *V, LinearForm &Form);
  bool evaluateStore(StoreInst &Store);
  NestRefusal evaluateStores();
  SmallVector<Axis, 2> axesOf(Instruction &Write);
  bool coversResult(Instruction &Write);
  NestRefusal checkWrites();
  NestView viewOf(Instruction *Access, const Loop *Down, const Loop *Across);
  NestRefusal readViews();

  const NestRegion &Region;
  const NestPath &Path;
  NestIndices &Indices;
  NestProduct &Product;
  DenseMap<const Value *, NestAddress> Addresses;
  unsigned ElementShift = 0, EvaluatedValues = 0;

  /// The store being evaluated, and the loads since the one before it.
  StoreInst *Current = nullptr;
  SmallPtrSet<Value *, 4> FreshLoads;
  LinearForm Element{NestScale::one(), {}};
  /// The loop that sums, the store that receives the sum, and its factors.
  const Loop *SumLoop = nullptr;
  StoreInst *SumStore = nullptr;
  SmallVector<LoadInst *, 2> Operands;
  /// Whether the arithmetic is exactly that of a kernel.
  bool KeepsOrder = true;
};
} // namespace

static Value *pointerOf(Instruction &Access) {
  auto *Fill = dyn_cast<MemSetInst>(&Access);
  return Fill ? Fill->getRawDest() : getLoadStorePointerOperand(&Access);
}

NestRefusal ProductReader::readAddresses() {
  const DataLayout &DL = Region.start().getDataLayout();
  Type *&Ty = Product.Arithmetic.Element;
  if (any_of(Path.Accesses, [](Instruction *I) { return I->getType()->isPointerTy(); }))
    return "it reaches rows through an array of pointers";
  for (Instruction *Access : Path.Accesses) {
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

/// Integers narrower than int are widened, which their low bits do not notice.
Value *ProductReader::skipResizing(Value *V) const {
  V = Path.resolve(V);
  while (isa<SExtInst, ZExtInst, TruncInst>(V)) {
    Value *Source = Path.resolve(cast<CastInst>(V)->getOperand(0));
    if (Source->getType()->getScalarSizeInBits() <
        Product.Arithmetic.Element->getScalarSizeInBits())
      break;
    V = Source;
  }
  return V;
}

void ProductReader::splitProduct(Value *V, Summand &Into, unsigned Depth) {
  V = skipResizing(V);
  auto *I = dyn_cast<Instruction>(V);
  unsigned Opcode = Region.isInvariant(V) ? 0 : I->getOpcode();
  if (Depth == MaxExpressionDepth ||
      !is_contained<unsigned>(
          {Instruction::Mul, Instruction::FMul, Instruction::FNeg}, Opcode))
    return Into.Factors.push_back(V);
  if (Opcode == Instruction::FNeg)
    Into.IsNegated ^= true;
  else if (Opcode == Instruction::FMul)
    Product.Arithmetic.Flags &= I->getFastMathFlags();
  for (Value *Operand : I->operands())
    splitProduct(Operand, Into, Depth + 1);
}

void ProductReader::splitSum(Value *V, bool IsNegated,
                             SmallVectorImpl<Summand> &Summands,
                             unsigned Depth) {
  V = skipResizing(V);
  Value *Left, *Right, *Addend;
  bool IsOpen = Depth < MaxExpressionDepth && !Region.isInvariant(V);
  if (IsOpen && match(V, m_Intrinsic<Intrinsic::fmuladd>(
                             m_Value(Left), m_Value(Right), m_Value(Addend)))) {
    Product.Arithmetic.UsesMulAdd = true;
    Summands.push_back({{}, IsNegated});
    splitProduct(Left, Summands.back());
    splitProduct(Right, Summands.back());
    splitSum(Addend, IsNegated, Summands, Depth + 1);
  } else if (unsigned Opcode = Operator::getOpcode(V);
             IsOpen && is_contained<unsigned>({Instruction::Add, Instruction::FAdd,
                                               Instruction::Sub, Instruction::FSub},
                                              Opcode)) {
    bool Subtracts = Opcode == Instruction::Sub || Opcode == Instruction::FSub;
    splitSum(cast<User>(V)->getOperand(0), IsNegated, Summands, Depth + 1);
    splitSum(cast<User>(V)->getOperand(1), IsNegated ^ Subtracts, Summands,
             Depth + 1);
  } else {
    Summands.push_back({{}, IsNegated});
    return splitProduct(V, Summands.back());
  }
  if (isa<FPMathOperator>(V))
    Product.Arithmetic.Flags &= cast<Instruction>(V)->getFastMathFlags();
}

/// Whether \p V is the value that the current store is about to replace.
bool ProductReader::readsElement(Value *V) const {
  return FreshLoads.contains(V) &&
         Addresses.at(V) == Addresses.at(Current) &&
         Region.loopFor(cast<LoadInst>(V)->getParent()) ==
             Region.loopFor(Current->getParent());
}

/// Reads \p Next, in \p Where, as the running sum of \p L plus one term, and
/// adds all the terms to \p Form.
bool ProductReader::readTerm(Value *Next, const BasicBlock *Where,
                             function_ref<bool(Value *)> IsRunningSum,
                             const Loop *L, LinearForm &Form) {
  SmallVector<Summand, 2> Summands;
  splitSum(Next, false, Summands);
  auto IsCarried = [&](const Summand &S) {
    return !S.IsNegated && S.Factors.size() == 1 && IsRunningSum(S.Factors[0]);
  };
  if (SumLoop || Summands.size() != 2 || count_if(Summands, IsCarried) != 1)
    return false;
  const Summand &Term = Summands[IsCarried(Summands[0])];
  Form.Sum = {false, Term.IsNegated, {}};
  for (Value *Factor : Term.Factors) {
    auto *Load = dyn_cast<LoadInst>(Factor);
    if (Region.isInvariant(Factor))
      Form.Sum.Factors.push_back(Factor);
    else if (Load && is_contained(Region.loopsAround(Where),
                                  Region.loopFor(Load->getParent())))
      Operands.push_back(Load);
    else
      return false;
  }
  SumLoop = L;
  SumStore = Current;
  KeepsOrder &= Form.Sum.isOne() && (Form.Old.IsZero || Form.Old.isOne());
  return Operands.size() == 2;
}

/// The phi of the scalar sum whose final value the current store sees as \p V.
PHINode *ProductReader::findReduction(Value *V) const {
  auto Loops = Region.loopsAround(cast<Instruction>(V)->getParent());
  auto StoreLoops = Region.loopsAround(Current->getParent());
  if (Loops.empty())
    return nullptr;
  const Loop *L = Loops.front();
  // A store in the loop itself ends up storing the last partial sum.
  bool IsInside =
      Loops == StoreLoops && Addresses.at(Current).strideOf(L).isZero();
  if (!IsInside && !equal(drop_begin(Loops), StoreLoops))
    return nullptr;
  LoopControl Control = Path.Loops.lookup(L);
  for (PHINode &Phi : L->getHeader()->phis()) {
    Value *Final = Control.TestsFirst && !IsInside
                       ? &Phi
                       : Phi.getIncomingValueForBlock(Control.Latch);
    if (skipResizing(Final) == V)
      return &Phi;
  }
  return nullptr;
}

/// Evaluates a value that no sum or product takes apart.
bool ProductReader::evaluateFactor(Value *V, LinearForm &Form) {
  if (readsElement(V)) {
    Form = Element;
    return true;
  }
  PHINode *Phi = findReduction(V);
  if (!Phi)
    return false;
  const Loop *L = Region.carrierOf(Phi);
  Value *Initial = initialValue(*Phi, *L);
  return Initial && evaluate(Initial, Form) &&
         readTerm(
             Phi->getIncomingValueForBlock(Path.Loops.lookup(L).Latch),
             L->getHeader(), [&](Value *Sum) { return Sum == Phi; }, L, Form);
}

/// Adds \p Part times the invariant factors of \p By to \p Total, if that is
/// still one product of scalars.
static bool addScaled(NestScale &Total, NestScale Part, const Summand &By) {
  if (Part.IsZero)
    return true;
  Part.IsNegated ^= By.IsNegated;
  append_range(Part.Factors, By.Factors);
  return std::exchange(Total, Part).IsZero;
}

bool ProductReader::evaluate(Value *V, LinearForm &Form) {
  V = skipResizing(V);
  if (Region.isInvariant(V)) {
    KeepsOrder &= !match(V, m_NegZeroFP());
    return match(V, m_CombineOr(m_Zero(), m_AnyZeroFP()));
  }
  if (++EvaluatedValues > MaxEvaluatedValues)
    return false;
  if (isa<LoadInst>(V) || findReduction(V))
    return evaluateFactor(V, Form);

  KeepsOrder = false;
  SmallVector<Summand, 2> Summands;
  splitSum(V, false, Summands);
  for (Summand &Next : Summands) {
    auto *Varying = find_if(
        Next.Factors, [&](Value *Factor) { return !Region.isInvariant(Factor); });
    if (Varying == Next.Factors.end())
      Varying = Next.Factors.begin();
    LinearForm Part;
    if (!evaluate(*Varying, Part))
      return false;
    Next.Factors.erase(Varying);
    if (!all_of(Next.Factors, [&](Value *F) { return Region.isInvariant(F); }) ||
        !addScaled(Form.Old, Part.Old, Next) ||
        !addScaled(Form.Sum, Part.Sum, Next))
      return false;
  }
  return true;
}

bool ProductReader::evaluateStore(StoreInst &Store) {
  Current = &Store;
  auto Repeats = Region.loopsAround(Store.getParent());
  erase_if(Repeats, [&](const Loop *L) {
    return !Addresses.at(&Store).strideOf(L).isZero();
  });
  Value *Stored = skipResizing(Store.getValueOperand());
  if (Repeats.size() > 1)
    return false;
  if (Repeats.size() == 1 &&
      (Region.isInvariant(Stored) || !findReduction(Stored)))
    return readTerm(
        Stored, Store.getParent(), [&](Value *V) { return readsElement(V); },
        Repeats.front(), Element);
  LinearForm Form;
  if (!evaluate(Stored, Form))
    return false;
  Element = Form;
  return Repeats.empty() || Repeats.front() == SumLoop;
}

NestRefusal ProductReader::evaluateStores() {
  const NestAddress *First = nullptr;
  for (Instruction *Access : Path.Accesses) {
    if (isa<LoadInst>(Access)) {
      FreshLoads.insert(Access);
      continue;
    }
    if (!First)
      First = &Addresses.at(Access);
    if (Addresses.at(Access).Base != First->Base)
      return OtherStore;
    if (auto *Fill = dyn_cast<MemSetInst>(Access)) {
      if (!match(Fill->getValue(), m_Zero()))
        return OtherFormula;
      Element = {};
    } else if (!evaluateStore(*cast<StoreInst>(Access))) {
      return OtherFormula;
    }
    FreshLoads.clear();
  }
  return Element.Sum.IsZero ? OtherFormula : nullptr;
}

/// The directions in which \p Write moves, innermost first.
SmallVector<Axis, 2> ProductReader::axesOf(Instruction &Write) {
  SmallVector<Axis, 2> Axes;
  if (auto *Fill = dyn_cast<MemSetInst>(&Write))
    Axes.push_back(
        {nullptr,
         Indices.shiftRight(Indices.length(Fill->getLength(), Write),
                            ElementShift),
         powerOfTwo(ElementShift)});
  for (const auto &[L, Stride] : Addresses.at(&Write).Strides)
    Axes.push_back({L, Indices.count(L), Stride});
  return Axes;
}

/// Whether \p Write reaches exactly the elements that receive a sum.
bool ProductReader::coversResult(Instruction &Write) {
  SmallVector<Axis, 2> Own = axesOf(Write), Wanted = axesOf(*SumStore);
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
                              Addresses.at(SumStore).Offset) &&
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
          (Stride.isZero() && Write != SumStore))
        return OtherStore;
    }
    if (axesOf(*Write).empty() || !coversResult(*Write))
      return OtherStore;
  }
  return nullptr;
}

NestView ProductReader::viewOf(Instruction *Access, const Loop *Down,
                               const Loop *Across) {
  const NestAddress &Address = Addresses.at(Access);
  return {Address.Base, Address.Offset,
          Indices.shiftRight(Address.strideOf(Down), ElementShift),
          Indices.shiftRight(Address.strideOf(Across), ElementShift)};
}

NestRefusal ProductReader::readViews() {
  SmallVector<Axis, 2> Axes = axesOf(*SumStore);
  // The factor that the source names first is the left one.
  if (Axes.size() == 2 && Addresses.at(Operands[0]).strideOf(Axes[0].L).isZero())
    std::swap(Axes[0], Axes[1]);
  const Loop *Down = Axes[0].L, *Across = Axes.size() > 1 ? Axes[1].L : nullptr;
  auto Follows = [&](LoadInst *Load, const Loop *L) {
    const NestAddress &Address = Addresses.at(Load);
    return Address.Strides.size() == (L ? 2 : 1) &&
           !Address.strideOf(SumLoop).isZero() &&
           (!L || !Address.strideOf(L).isZero());
  };
  if (!Follows(Operands[0], Down))
    std::swap(Operands[0], Operands[1]);
  if (!Follows(Operands[0], Down) || !Follows(Operands[1], Across))
    return "its factors are not indexed as A(i,k) and B(k,j)";

  Product.Rows = Indices.count(Down);
  Product.Depth = Indices.count(SumLoop);
  Product.Columns = Across ? Indices.count(Across) : 1;
  Product.Left = viewOf(Operands[0], Down, SumLoop);
  Product.ReadsInOrder =
      Addresses.at(Operands[0]).Strides.front().second == powerOfTwo(ElementShift);
  Product.Right = viewOf(Operands[1], SumLoop, Across);
  Product.Result = viewOf(SumStore, Down, Across);
  for (const NestView *View : {&Product.Left, &Product.Right, &Product.Result}) {
    if (View->RowStride.isTooLarge() || View->ColumnStride.isTooLarge() ||
        View->Offset.isTooLarge())
      return NotStrided;
    bool HasOneLine = Product.Rows == 1 || Product.Depth == 1 ||
                      (Across && Product.Columns == 1);
    if (!HasOneLine && (View->RowStride == View->ColumnStride ||
                        View->RowStride == -View->ColumnStride))
      return "it is a convolution";
  }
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
  if (NestRefusal Refusal = evaluateStores())
    return Refusal;
  if (NestRefusal Refusal = checkWrites())
    return Refusal;
  if (NestRefusal Refusal = readViews())
    return Refusal;
  if (!Indices.requireNoWrap())
    return "an index may wrap around";
  if (!KeepsOrder && !Product.Arithmetic.mayRegroup())
    return "a kernel would round differently; allow reassociation, as with "
           "-ffast-math";
  Product.Alpha = Element.Sum;
  Product.Beta = Element.Old;
  return nullptr;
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

NestRefusal chainfold::readProducts(const NestRegion &Region,
                                    ArrayRef<NestPath> Paths,
                                    std::vector<NestProduct> &Products) {
  NestRefusal First = nullptr;
  for (const NestPath &Path : Paths) {
    NestProduct Product{Path, NestIndices(Region, Path)};
    if (NestRefusal Refusal = ProductReader(Region, Product).read())
      First = First ? First : Refusal;
    else if (Products.empty() ||
             Product.Arithmetic == Products.front().Arithmetic)
      Products.push_back(std::move(Product));
  }
  if (Products.empty())
    return First;
  for (const NestPath &Path : Paths)
    if (!writesOnlyTo(Products.front().Result.Base, Region, Path))
      return OtherStore;
  return nullptr;
}
