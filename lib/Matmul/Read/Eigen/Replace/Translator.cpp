//===- Translator.cpp - Eigen's assignments as statements -----------------===//

#include "chainfold/Matmul/Read/Eigen/Replace/Translator.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

Polynomial Translator::addRange(RangeList &Ranges, AtomId Index,
                                const Polynomial &Count) {
  if (Count == 1)
    return 0;
  Ranges.push_back({Index, 0, Count});
  return Polynomial::atom(Index);
}

AtomId Translator::addSymbol(Value *V) {
  Symbols.push_back(V);
  return FirstSymbol + Symbols.size() - 1;
}

Value *Translator::valueOf(const Polynomial &Size) {
  if (std::optional<AtomId> Symbol = Size.asAtom())
    return Symbols[*Symbol - FirstSymbol];
  return Builder.getInt64(Size.constantTerm());
}

Value *Translator::get(Function *Getter, Value *Object) {
  CallInst *Call = Builder.CreateCall(Getter, Object);
  Call->setDoesNotThrow();
  return Call->getType()->isPointerTy()
             ? Call
             : Builder.CreateSExtOrTrunc(Call, Builder.getInt64Ty());
}

Polynomial Translator::getNumber(Function *Getter, Value *Object) {
  return Polynomial::atom(addSymbol(get(Getter, Object)));
}

Polynomial Translator::getSize(Extent Size, Function *Getter, Value *Object) {
  return Size.isFixed() ? Size.Exact : getNumber(Getter, Object);
}

std::optional<Polynomial>
Translator::agree(const std::optional<Polynomial> &A,
                  const std::optional<Polynomial> &B) {
  if (!A || !B)
    return A ? A : B;
  EqualSizes.emplace_back(*A, *B);
  return B->asConstant() ? B : A;
}

Translator::View Translator::View::transposed() const {
  return {Columns, Rows,
          [Own = At](const Polynomial &I, const Polynomial &J) {
            return Own(J, I);
          },
          IsCheap, IsDiagonal};
}

Translator::View Translator::Storage::view() const {
  return {Rows, Columns, [*this](const Polynomial &I, const Polynomial &J) {
            return Expr::load(at(I, J));
          }};
}

Translator::Storage Translator::bindStored(const Node &Part, Value *Object) {
  unsigned Number = Present->Objects.lookup(&Part);
  if (auto Found = Known.find(Number); Found != Known.end())
    return Found->second;
  Storage Place;
  Place.Buffer = addSymbol(get(Part.Data, Object));
  Place.Element = Part.Element;
  Place.IsRowMajor = Part.IsRowMajor;
  Place.Rows = getSize(Part.Rows, Part.RowCount, Object);
  Place.Columns = getSize(Part.Columns, Part.ColumnCount, Object);
  Place.Part = &Part;
  auto StrideOf = [&](Extent Along, int64_t Fixed, Function *Getter) {
    return Along.Most == 1    ? Polynomial()
           : Fixed == Dynamic ? getNumber(Getter, Object)
                              : Polynomial(Fixed);
  };
  if (Part.IsPlain) {
    Place.RowStride = Part.IsRowMajor ? Place.Columns : 1;
    Place.ColumnStride = Part.IsRowMajor ? 1 : Place.Rows;
  } else {
    Place.RowStride = StrideOf(Part.Rows, Part.FixedRowStride, Part.RowStride);
    Place.ColumnStride =
        StrideOf(Part.Columns, Part.FixedColumnStride, Part.ColumnStride);
  }
  Place.RowStride = Place.RowStride * Part.Element.bytes();
  Place.ColumnStride = Place.ColumnStride * Part.Element.bytes();
  if (Number)
    Known[Number] = Place;
  Operands.push_back(Place);
  return Place;
}

Translator::Storage Translator::makeTemporary(const View &Value,
                                              ElementType Element,
                                              bool IsRowMajor) {
  Polynomial Rows = Value.rows(), Columns = Value.columns(),
             Bytes = Element.bytes();
  AtomId Buffer = addSymbol(nullptr);
  Translated.Does.Temporaries.push_back({Buffer, Rows * Columns * Bytes});
  return {Buffer,
          Element,
          Rows,
          Columns,
          IsRowMajor ? Columns * Bytes : Bytes,
          IsRowMajor ? Bytes : Rows * Bytes,
          IsRowMajor};
}

void Translator::assign(const Storage &Target, const View::Elements &Value) {
  RangeList Ranges;
  Polynomial I = addRange(Ranges, RowIndex, Target.Rows);
  Polynomial J = addRange(Ranges, ColumnIndex, Target.Columns);
  if (!Target.IsRowMajor)
    std::reverse(Ranges.begin(), Ranges.end());
  Translated.Does.Statements.push_back(
      {Ranges, Target.at(I, J), Value(I, J), Present->Known->Permits});
}

Translator::View Translator::store(const View &Value, ElementType Element) {
  if (Value.IsCheap)
    return Value;
  Storage Place =
      makeTemporary(Value, Element, Present->does().Target.IsRowMajor);
  assign(Place, Value.At);
  return Place.view();
}

Translator::View Translator::bindNullary(const Node &Part, Value *Object) {
  View Result;
  if (Part.Rows.isFixed() || Part.RowCount)
    Result.Rows = getSize(Part.Rows, Part.RowCount, Object);
  if (Part.Columns.isFixed() || Part.ColumnCount)
    Result.Columns = getSize(Part.Columns, Part.ColumnCount, Object);
  ElementType Element = Part.Element;
  if (Part.Kind == Form::Identity) {
    Result.At = [=](const Polynomial &I, const Polynomial &J) {
      return Expr::choose(Op::IfZero, I - J, Expr::whole(1, Element),
                          Expr::whole(0, Element));
    };
    return Result;
  }
  Type *Ty = !Element.IsFloat     ? Builder.getIntNTy(Element.Bits)
             : Element.Bits == 32 ? Builder.getFloatTy()
                                  : Builder.getDoubleTy();
  Value *Functor = get(Part.Data, Object);
  auto Load = [&](unsigned Position) {
    Value *Address = Builder.CreateConstInBoundsGEP1_32(Ty, Functor, Position);
    return Expr::symbol(addSymbol(Builder.CreateLoad(Ty, Address)),
                        Element.part());
  };
  Expr Number = Load(0);
  if (Element.IsComplex)
    Number = Expr::apply(Op::Complex, {Number, Load(1)});
  Result.At = [=](const Polynomial &, const Polynomial &) { return Number; };
  return Result;
}

Translator::View Translator::bindEvaluated(const Node &Part, Value *Object) {
  BasicBlock &Entry = Builder.GetInsertBlock()->getParent()->getEntryBlock();
  Align Alignment = Part.Construct->getParamAlign(0).valueOrOne();
  AllocaInst *Plain =
      IRBuilder<>(&Entry, Entry.begin())
          .CreateAlloca(ArrayType::get(
              Builder.getInt8Ty(),
              alignTo(Part.Construct->getParamDereferenceableBytes(0),
                      Alignment)));
  Plain->setAlignment(Alignment);
  Evaluations.push_back(Held.call(*Part.Construct, {Plain, Object}));
  if (Part.Destroy)
    Held.add(Plain, *Part.Destroy);
  Storage Place = bindStored(Part.Operands[0], Plain);
  EvaluatedElements.push_back(Symbols[Place.Buffer - FirstSymbol]);
  return Place.view();
}

Translator::View Translator::bind(const Node &Part, Value *Object) {
  if (Part.Kind == Form::Stored)
    return bindStored(Part, Object).view();
  if (Part.Kind == Form::Evaluated)
    return bindEvaluated(Part, Object);
  if (Part.Operands.empty())
    return bindNullary(Part, Object);
  SmallVector<View, 2> Parts;
  for (const Node &Operand : Part.Operands)
    Parts.push_back(bind(Operand, get(Operand.Reach, Object)));
  if (Parts.size() == 1)
    return select(Part, Parts[0], Object);
  return Part.Kind == Form::Product ? multiply(Part, Parts[0], Parts[1])
                                    : combine(Part, Parts[0], Parts[1]);
}

Translator::View Translator::bindSource(const Site &At,
                                        ArrayRef<Value *> Objects) {
  Present = &At;
  Sums = 0;
  const Node &Source = At.does().Source;
  if (!At.does().TakesFactors) {
    View Value = bind(Source, Objects[1]);
    return At.does().Transposes ? Value.transposed() : Value;
  }
  View Left = bind(Source.Operands[0], Objects[1]);
  return multiply(Source, Left, bind(Source.Operands[1], Objects[2]));
}

void eigen::callResize(Function &Resize, Value *Object, Value *Rows,
                       Value *Columns, IRBuilderBase &Builder, Owned &Held) {
  Type *Index = Resize.getArg(1)->getType();
  Rows = Builder.CreateSExtOrTrunc(Rows, Index);
  Held.call(Resize, {Object, Rows, Builder.CreateSExtOrTrunc(Columns, Index)});
}

/// Resizing frees the target's elements, so no operand may be among them. An
/// empty operand might be the target itself.
void Translator::resize(const Site &At, Value *Object, const View &Source) {
  const Node &Target = At.does().Target;
  auto SizeOf = [&](Extent Size, Function *Getter) {
    return Size.isFixed() ? Builder.getInt64(Size.Exact) : get(Getter, Object);
  };
  Value *Rows = SizeOf(Target.Rows, Target.RowCount);
  Value *Columns = SizeOf(Target.Columns, Target.ColumnCount);
  Value *NewRows = valueOf(Source.rows());
  Value *NewColumns = valueOf(Source.columns());
  Function *F = Builder.GetInsertBlock()->getParent();
  auto *Done = BasicBlock::Create(F->getContext(), "", F);
  auto ContinueIf = [&](Value *Holds) {
    auto *Next = BasicBlock::Create(F->getContext(), "", F);
    Builder.CreateCondBr(Holds, Next, Done);
    Builder.SetInsertPoint(Next);
  };
  Value *OtherRows = Builder.CreateICmpNE(Rows, NewRows);
  ContinueIf(
      Builder.CreateOr(OtherRows, Builder.CreateICmpNE(Columns, NewColumns)));
  if (!At.IsDeferred) {
    // An assertion must find the target as it was.
    if (At.Known->Below.Asserts && !At.IsJustBuilt)
      ContinueIf(writeSizeTest());
    auto AddressOf = [&](Value *Pointer) {
      return Builder.CreatePtrToInt(Pointer, Builder.getInt64Ty());
    };
    Value *Begin = AddressOf(get(Target.Data, Object));
    Value *Bytes = Builder.CreateMul(Builder.CreateMul(Rows, Columns),
                                     Builder.getInt64(Target.Element.bytes()));
    for (const Storage &Operand : Operands) {
      for (const Polynomial &Size : {Operand.Rows, Operand.Columns})
        ContinueIf(Builder.CreateICmpSGT(valueOf(Size), Builder.getInt64(0)));
      Value *First = AddressOf(Symbols[Operand.Buffer - FirstSymbol]);
      ContinueIf(Builder.CreateICmpUGE(Builder.CreateSub(First, Begin), Bytes));
    }
  }
  callResize(*At.does().Resize, Object, NewRows, NewColumns, Builder, Held);
  Builder.CreateBr(Done);
  Builder.SetInsertPoint(Done);
}

Value *Translator::sizeTarget(const Site &At, ArrayRef<Value *> Objects) {
  View Source = bindSource(At, Objects);
  if (At.does().Resize)
    resize(At, Objects[0], Source);
  Storage Target = bindStored(At.does().Target, Objects[0]);
  agree(Source.Rows, Target.Rows);
  agree(Source.Columns, Target.Columns);
  return writeSizeTest();
}

void Translator::add(const Site &At, ArrayRef<Value *> Objects) {
  const Assignment &Written = At.does();
  const Node &Part = Written.Target;
  Footprint Needs = footprintOf(Written);
  Description &Does = Whole.Does;
  Does.Allocates |= Needs.UsesHeap || (At.IsPrivate && !Part.isBounded());
  Does.StackBytes = std::max(Does.StackBytes, Needs.StackBytes);

  View Source = bindSource(At, Objects);
  unsigned Number = At.Objects.lookup(&Part);
  // The planner may move reads of the target up to the last statement.
  auto ReadsTarget = [&](const Node &Product) {
    return Product.Kind == Form::Product &&
           Product.contains([&](const Node &Operand) {
             return At.Objects.lookup(&Operand) == Number;
           });
  };
  bool IsFactor =
      Written.Source.contains(ReadsTarget) || (!At.IsDeferred && HasDeferred);
  if (SeparatesTarget && IsFactor && Written.Resize && !At.IsDeferred)
    Known.erase(Number);
  bool IsRead = Known.contains(Number);
  if (At.IsPrivate && !IsRead)
    Known[Number] = makeTemporary(Source, Part.Element, Part.IsRowMajor);
  else if (Written.Resize && !IsRead && !At.IsDeferred)
    resize(At, Objects[0], Source);
  Storage Target = bindStored(Part, Objects[0]);
  agree(Source.Rows, Target.Rows);
  agree(Source.Columns, Target.Columns);
  if (At.IsDeferred && Part.Rows.isFixed())
    agree(Target.Rows, Polynomial(Part.Rows.Exact));
  if (At.IsDeferred && Part.Columns.isFixed())
    agree(Target.Columns, Polynomial(Part.Columns.Exact));

  if (At.IsDeferred && !At.IsPrivate)
    Whole.NewTargets.push_back(Target.Buffer);
  Whole.Target = Target.Buffer;
  Whole.Rows = Target.Rows;
  Whole.Columns = Target.Columns;
  Whole.ReadsTarget = IsRead || Written.How != Update::Set;
  Whole.MayResize = Written.Resize && !IsRead;
  if (IsRead && IsFactor) {
    Source.IsCheap = false;
    Source = store(Source, Part.Element);
  }
  HasDeferred |= At.IsDeferred;
  assign(Target, [&](const Polynomial &I, const Polynomial &J) {
    if (Written.How == Update::Set)
      return Source.At(I, J);
    return Expr::apply(Written.How == Update::Add ? Op::Add : Op::Subtract,
                       {Expr::load(Target.at(I, J)), Source.At(I, J)});
  });
}

Translation Translator::finish() {
  // Sizes that agree get one name, so that the planner sees that they do.
  DenseMap<AtomId, Polynomial> Names;
  auto NameOf = [&](Polynomial Size) {
    for (std::optional<AtomId> Atom;
         (Atom = Size.asAtom()) && Names.contains(*Atom);)
      Size = Names[*Atom];
    return Size;
  };
  for (const auto &[A, B] : EqualSizes) {
    Polynomial Kept = NameOf(A), Dropped = NameOf(B);
    if (Kept == Dropped)
      continue;
    Translated.Holds.Zero.push_back(Kept - Dropped);
    if (Dropped.asConstant())
      std::swap(Kept, Dropped);
    if (std::optional<AtomId> Atom = Dropped.asAtom())
      Names[*Atom] = Kept;
  }
  auto Rename = [&](AtomId Atom) -> std::optional<Polynomial> {
    return NameOf(Polynomial::atom(Atom));
  };
  for (Statement &S : Translated.Does.Statements)
    S = substitute(S, Rename);
  for (Scratch &Own : Translated.Does.Temporaries)
    Own.Bytes = Own.Bytes.substitute(Rename);
  Whole.Rows = NameOf(Whole.Rows);
  Whole.Columns = NameOf(Whole.Columns);
  Whole.Does.From = Origin::Library;
  Whole.Does.Versions = {Translated};
  Whole.Symbols = Symbols;
  return Whole;
}
