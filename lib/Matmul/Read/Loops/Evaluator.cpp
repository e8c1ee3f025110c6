//===- Evaluator.cpp - Symbols, requirements and memory -------------------===//

#include "chainfold/Matmul/Read/Loops/Evaluator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

std::optional<ElementType> chainfold::elementTypeOf(const Type *Ty) {
  if (Ty->isFloatTy() || Ty->isDoubleTy())
    return ElementType::real(Ty->getScalarSizeInBits());
  if (Ty->isIntegerTy() && Ty->getIntegerBitWidth() <= 64)
    return ElementType::integer(Ty->getIntegerBitWidth());
  return std::nullopt;
}

Type *chainfold::partOfPair(Type *Ty) {
  if (auto *Vector = dyn_cast<FixedVectorType>(Ty))
    return Vector->getNumElements() == 2 ? Ty->getScalarType() : nullptr;
  auto *Struct = dyn_cast<StructType>(Ty);
  return Struct && Struct->getNumElements() == 2 &&
                 Struct->getElementType(0) == Struct->getElementType(1)
             ? Struct->getElementType(0)
             : nullptr;
}

Evaluator::Evaluator(const NestRegion &Region, NestSymbols &Symbols,
                     std::vector<bool> &Decisions, bool MayReorder)
    : Region(Region), DL(Region.root().getHeader()->getDataLayout()),
      Symbols(Symbols), Decisions(Decisions), MayReorder(MayReorder) {}

bool Evaluator::fail(Refusal Reason) {
  Why = Why ? Why : Reason;
  return false;
}

Symbolic Evaluator::unknown(Refusal Reason) {
  fail(Reason);
  return {};
}

AtomId Evaluator::addSymbol(NestSymbol New) {
  auto Same = find_if(Symbols, [&](const NestSymbol &Old) {
    return (New.Kind != NestSymbol::Own || New.Source) &&
           Old.Kind == New.Kind && Old.Source == New.Source &&
           Old.Start == New.Start && Old.Dividend == New.Dividend &&
           Old.Divisor == New.Divisor;
  });
  AtomId Atom = FirstSymbol + (Same - Symbols.begin());
  if (Same == Symbols.end())
    Symbols.push_back(std::move(New));
  return Atom;
}

Polynomial Evaluator::integerSymbol(NestSymbol New, Integer Least,
                                    Integer Greatest) {
  AtomId Atom = addSymbol(std::move(New));
  Tree.Assumed.bound(Atom, Least, Greatest);
  return Polynomial::atom(Atom);
}

/// The invariant that stands for all those like \p V.
Value *Evaluator::representative(Value *V) {
  Value *First =
      Representatives.try_emplace(Region.firstLike(V), V).first->second;
  relyOn(First);
  return First;
}

/// Adds the conditions under which the early copy of \p V has its value.
void Evaluator::relyOn(Value *V) {
  for (SmallVector<Value *> Pending{V}; !Pending.empty();) {
    auto *I = dyn_cast<Instruction>(Pending.pop_back_val());
    if (!I || !Region.contains(I) || Region.isUniform(I) ||
        !ReliedOn.insert(I).second)
      continue;
    if (Region.isOverwritable(I)) {
      Symbolic Place = valueOf(I->getOperand(0));
      Unchanged.push_back(
          {{Place.Buffer, Place.P,
            ElementType::integer(DL.getTypeStoreSizeInBits(I->getType()))},
           {}});
    }
    if (Instruction *Leader = Region.leaderOf(I)) {
      Pending.push_back(Leader);
      continue;
    }
    append_range(Pending, I->operands());
    if (Region.needsGuard(I))
      require(integerSymbol({NestSymbol::Guard, I->getParent()}, 0, 1) - 1);
  }
}

bool Evaluator::decide(Value *Flag) {
  Flag = representative(Flag);
  if (auto Known = Decided.find(Flag); Known != Decided.end())
    return Known->second;
  if (Forks == Decisions.size())
    Decisions.push_back(true);
  bool Holds = Decisions[Forks++];
  insist(Flag, Holds);
  return Holds;
}

bool Evaluator::insist(Value *Flag, bool Holds) {
  Flag = representative(Flag);
  Decided[Flag] = Holds;
  Polynomial Bit = integerSymbol({NestSymbol::Unsigned, Flag}, 0, 1);
  return require(Holds ? Bit - 1 : -Bit);
}

bool Evaluator::require(const Polynomial &P) {
  if (indicesOf(P).any()) {
    if (!is_contained(Frames.back().Required, P))
      Frames.back().Required.push_back(P);
    return true;
  }
  return Tree.Assumed.require(P) ||
         fail(P.isTooLarge()
                  ? "its subscripts are not linear in its counters"
                  : "a counter or subscript wraps round, or a check fails");
}

/// Rounded down. The dividend must not be negative, and the divisor positive.
Polynomial Evaluator::quotient(const Polynomial &Dividend,
                               const Polynomial &Divisor) {
  require(Dividend);
  require(Divisor - 1);
  auto [Whole, Rest] = Dividend.divide(Divisor);
  if (Rest.isZero())
    return Whole;
  if (Rest.asConstant() && Divisor.asConstant().value_or(0) > 0)
    return Whole + floorQuotient(Rest.constantTerm(), Divisor.constantTerm());
  if (indicesOf(Divisor).any()) {
    fail("it divides by a counter");
    return 0;
  }
  if (indicesOf(Dividend).any()) {
    for (const Frame &Outer : Frames)
      for (const Digit &Old : Outer.Digits)
        if (Old.Dividend == Dividend && Old.Divisor == Divisor)
          return Polynomial::atom(Old.Atom);
    Frames.back().Digits.push_back({addIndex(), Dividend, Divisor});
    return Polynomial::atom(Frames.back().Digits.back().Atom);
  }
  Integer Greatest =
      std::min(Tree.Assumed.greatest(Dividend), powerOfTwo(63) - 1);
  require(Greatest - Dividend);
  require(powerOfTwo(63) - 1 - Divisor);
  Polynomial Result = integerSymbol(
      {NestSymbol::Quotient, nullptr, Dividend, Divisor}, 0,
      Greatest / std::max<Integer>(Divisor.asConstant().value_or(1), 1));
  for (const Polynomial &Fact : {Result, Dividend - Result * Divisor,
                                 (Result + 1) * Divisor - 1 - Dividend})
    Tree.Assumed.know(Fact);
  return Result;
}

/// The same, on the condition that nothing is left over.
Polynomial Evaluator::exactQuotient(const Polynomial &Dividend,
                                    const Polynomial &Divisor) {
  Polynomial Result = quotient(Dividend, Divisor);
  if (!Tree.Assumed.requireZero(Dividend - Result * Divisor))
    fail("its steps do not divide its bounds");
  return Result;
}

AtomId Evaluator::addIndex() {
  if (NextIndex + 2 >= FirstBoundIndex) {
    fail("it has too many counters");
    return NextIndex;
  }
  return NextIndex++;
}

Access Evaluator::addCell(ElementType Type) {
  AtomId Cell = addSymbol({});
  Tree.Private.insert(Cell);
  return {Cell, 0, Type};
}

void Evaluator::assign(const Access &Place, Expr Value) {
  Frames.back().Nodes.push_back({{}, {}, {{{}, Place, std::move(Value)}}});
}

/// What \p Place holds now, whatever is stored there later.
Expr Evaluator::read(const Access &Place) {
  Access Cell = addCell(Place.Type);
  Tree.Transient.insert(Cell.Buffer);
  Loaded[Cell.Buffer] = Place;
  assign(Cell, Expr::load(Place));
  return Expr::load(Cell);
}

Symbolic Evaluator::read(ArrayRef<Access> Places) {
  SmallVector<Expr, 2> Parts;
  for (const Access &Place : Places)
    Parts.push_back(read(Place));
  return Symbolic::number(Parts);
}

/// The element at \p Pointer, or the two of a pair.
SmallVector<Access, 2> Evaluator::placesOf(Value *Pointer, Type *Ty) {
  Symbolic At = valueOf(Pointer);
  Type *Part = partOfPair(Ty);
  std::optional<ElementType> Element = elementTypeOf(Part ? Part : Ty);
  // Other numbers can be moved.
  if (!Element && (Ty->isFloatingPointTy() || Ty->isIntegerTy(128)))
    Element = ElementType::integer(Ty->getScalarSizeInBits());
  if (!Element || Element->Bits < 8 || !isPowerOf2_32(Element->Bits))
    fail(Ty->isPointerTy() ? "it stores pointers"
                           : "its elements are not float, double or integers");
  else if (At.Kind != Symbolic::Pointer ||
           Pointer->getType()->getPointerAddressSpace())
    fail("an address depends on the data");
  if (Why)
    return {};
  SmallVector<Access, 2> Places{{At.Buffer, At.P, *Element, At.Row}};
  if (Part)
    Places.push_back({At.Buffer, At.P + Element->bytes(), *Element, At.Row});
  return Places;
}

/// A memset or memcpy is a loop over bytes, until their type is known.
bool Evaluator::executeBlockMove(Instruction &I) {
  auto &Move = cast<MemIntrinsic>(I);
  Type *Byte = Type::getInt8Ty(I.getContext());
  Symbolic Length = exact(Move.getLength(), /*IsSigned=*/false);
  Range Bytes{addIndex(), 0, Length.P};
  auto ByteOf = [&](Value *Pointer) {
    SmallVector<Access, 2> Places = placesOf(Pointer, Byte);
    Access Place = Places.empty() ? Access() : Places.front();
    Place.Address += Polynomial::atom(Bytes.Index);
    return Place;
  };
  Access Target = ByteOf(Move.getRawDest());
  Expr Value = isa<MemSetInst>(Move)
                   ? numberOf(Move.getArgOperand(1))
                   : Expr::load(ByteOf(Move.getArgOperand(1)));
  if (Why || Length.Kind != Symbolic::Integer || Length.Cap ||
      (isa<MemMoveInst>(Move) && Value->Place.Buffer == Target.Buffer))
    return fail("it copies a block of memory that it cannot follow");
  BlockMoves.set(Bytes.Index);
  Frames.back().Nodes.push_back({Bytes, {{{}, {}, {{{}, Target, Value}}}}, {}});
  return true;
}

/// Collects the type with which each buffer is used, or with \p Retypes gives
/// it to the block moves.
void Evaluator::typeBlockMoves(std::vector<TreeNode> &Nodes,
                               DenseMap<AtomId, ElementType> &Types,
                               bool Retypes) {
  for (TreeNode &Node : Nodes) {
    if (!Node.Over) {
      Types.try_emplace(Node.Does.Output.Buffer, Node.Does.Output.Type);
      for (const chainfold::Region &Read : readBy(Node.Does))
        Types.try_emplace(Read.Place.Buffer, Read.Place.Type);
      continue;
    }
    if (!BlockMoves.test(Node.Over->Index)) {
      typeBlockMoves(Node.Body, Types, Retypes);
      continue;
    }
    Assignment &Move = Node.Body.front().Does;
    bool IsCopy = Move.Value.is(Op::Load);
    if (!Retypes || (!IsCopy && !Move.Value.isWhole(0)))
      continue;
    auto Known = Types.find(Move.Output.Buffer);
    if (Known == Types.end() && IsCopy)
      Known = Types.find(Move.Value->Place.Buffer);
    // Otherwise the widest integers that fit are as good as any.
    ElementType Type =
        Known == Types.end() ? ElementType::integer(64) : Known->second;
    auto Fits = [&] {
      return Node.Over->End.divide(Integer(Type.bytes())).second.isZero();
    };
    while (!Fits())
      Type = ElementType::integer(Type.Bits / 2);
    Node.Over->End = Node.Over->End.divide(Integer(Type.bytes())).first;
    auto Widen = [&](Access Place) {
      Place.Address += Polynomial::atom(Node.Over->Index) * (Type.bytes() - 1);
      Place.Type = Type;
      return Place;
    };
    Move.Output = Widen(Move.Output);
    Move.Value =
        IsCopy ? Expr::load(Widen(Move.Value->Place)) : Expr::whole(0, Type);
  }
}

bool Evaluator::execute(Instruction &I) {
  if (Region.isUniform(&I))
    return assumeUniform(I);
  if (isa<MemIntrinsic>(I))
    return executeBlockMove(I);
  if (isa<LoadInst>(I) && I.getType()->isPointerTy()) {
    Symbolic Table = valueOf(I.getOperand(0)),
             Row = Symbolic::pointer(Table.Buffer);
    if (Table.Kind != Symbolic::Pointer || Table.Row ||
        Tree.Private.contains(Table.Buffer))
      return fail("it follows more than one level of pointers");
    Row.Row = Table.P;
    Values[&I] = Row;
  } else if (isa<LoadInst>(I)) {
    Symbolic Value = read(placesOf(I.getOperand(0), I.getType()));
    Values[&I] = Value;
  } else if (auto *Store = dyn_cast<StoreInst>(&I)) {
    Value *Stored = Store->getValueOperand();
    auto Places = placesOf(Store->getPointerOperand(), Stored->getType());
    Symbolic Value = Why ? Symbolic() : numbersOf(Stored);
    if (Why || is_contained(Value.Parts, Expr()))
      return fail("it stores an undefined value");
    for (auto [Place, Part] : zip(Places, Value.Parts))
      assign(Place, Part);
    // What it was computed from may now be gone, but the value is in memory.
    auto *Computed = dyn_cast<Instruction>(Stored);
    if (Computed && Computed->getParent() == I.getParent() &&
        Region.isData(Computed) && !Computed->hasOneUse() &&
        !isa<LoadInst>(Computed) &&
        !isa<Constant>(Store->getPointerOperand())) {
      Value = read(Places);
      Values[Stored] = Value;
    }
  }
  return !Why;
}

/// Makes it a condition that \p Value is never zero here.
bool Evaluator::assumeNotZero(const Expr &Value) {
  bool IsPlain = true;
  Expr Direct = Value.transform([&](const Expr &Part) {
    if (!Part.is(Op::Load))
      return Part;
    auto Source = Loaded.find(Part->Place.Buffer);
    IsPlain &=
        Source != Loaded.end() && !Tree.Private.contains(Source->second.Buffer);
    return IsPlain ? Expr::load(Source->second) : Part;
  });
  if (!IsPlain ||
      any_of(Frames, [](const Frame &Each) { return Each.OpenBranches; }))
    return false;
  Frames.back().Scans.push_back({{}, Direct});
  return true;
}

bool Evaluator::assumeNoExit(const Expr &Left, StringRef Test,
                             const Expr &Right) {
  ScansForExits = true;
  return assumeNotZero(Expr::opaque(("icmp " + Test).str(),
                                    ElementType::integer(1), {Left, Right}));
}

/// Makes it a condition that \p I always has the value of its first run.
bool Evaluator::assumeUniform(Instruction &I) {
  Expr Now;
  Polynomial First;
  Symbolic Assumed;
  if (Value *Start = Region.startOfRow(&I)) {
    Assumed = valueOf(Start);
    First = distance(Start, &I);
    Assumed.P += First;
    Type *Address = DL.getIntPtrType(I.getType());
    Symbolic End = read(placesOf(I.getOperand(0), Address));
    if (!Why && Assumed.Row)
      Now = End.Parts[0] -
            read(Access{Assumed.Buffer, *Assumed.Row, End.Parts[0]->Type});
  } else {
    bool IsWide = I.getType()->getIntegerBitWidth() >= 32;
    First = integerFor(&I);
    Assumed = Symbolic::integer(First, IsWide, !IsWide);
    Symbolic Length = isa<LoadInst>(I)
                          ? read(placesOf(I.getOperand(0), I.getType()))
                          : computeNumber(I);
    Now = Length.Parts.empty() ? Expr() : Length.Parts[0];
  }
  Values[&I] = Assumed;
  return (!Why && Now &&
          assumeNoExit(Now, "eq", Expr::position(First, Now->Type))) ||
         fail("the end of a loop depends on the data");
}

Refusal Evaluator::run() {
  // References to frames stay valid.
  Frames.reserve(MaxNestDepth + 2);
  Frames.emplace_back();
  BasicBlock *Header = Region.root().getHeader();
  Edge At{Region.forwardPredecessors(Header).front(), Header};
  if (!runLoop(At))
    return Why;
  for (Instruction *Result : Region.results()) {
    // Of a pointer, the result is how far it has moved.
    Expr Value;
    if (!Result->getType()->isPointerTy()) {
      Value = numberOf(Result);
    } else if (Symbolic End = valueOf(Result),
               Start = valueOf(Region.startOf(*Result));
               End.Kind == Symbolic::Pointer) {
      Value = Expr::position(End.P - Start.P, ElementType::integer(64));
    }
    if (Why || !Value || Value->Type.Bits < 8)
      return "it computes a value that is used after it";
    assign({addSymbol({NestSymbol::Result, Result}), 0, Value->Type}, Value);
  }
  Frame &Whole = Frames.back();
  if (!Whole.Required.empty() || any_of(Whole.Scans, [](const Scan &Test) {
        return (Test.Value->FreeIndices & ~indicesOf(Test.Ranges)).any();
      }))
    return "a counter does not move by a constant step";
  DenseMap<AtomId, ElementType> Types;
  for (bool Retypes : {false, true})
    typeBlockMoves(Whole.Nodes, Types, Retypes);
  Tree.Nodes = std::move(Whole.Nodes);
  Tree.Assumed.Holds.NotZero = std::move(Whole.Scans);
  for (const Touch &Later : Whole.Touches) {
    if (!keepsItsOrder(Later))
      return Epilogue::Entangled;
    (Later.Writes ? WrittenLater : ReadLater).push_back(Later);
  }
  Tree.NextSymbol = FirstSymbol + Symbols.size();
  // Integers and plain copies need no permission.
  Tree.Permits = Permitted.value_or(HasFloatingPoint ? Permission()
                                                     : Permission::algebra());
  Tree.MayReorder = MayReorder;
  return Why;
}
