//===- PlainSteps.cpp - Fills and copies as steps -------------------------===//

#include "chainfold/Matmul/Read/PlainSteps.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;
using namespace chainfold;

std::optional<BoundStep>
chainfold::readPlainStep(Instruction &I, SmallPtrSetImpl<Value *> &Objects,
                         SymbolTable &Symbols, MemoryFacts &Facts) {
  Value *Target = nullptr, *Source = nullptr, *Filling = nullptr;
  SmallVector<Value *, 2> Lengths;
  Type *Byte = Type::getInt8Ty(I.getContext());
  auto *Call = dyn_cast<CallBase>(&I);
  LibFunc Known = NotLibFunc;
  if (auto *Store = dyn_cast<StoreInst>(&I)) {
    auto *Stored = dyn_cast<Constant>(Store->getValueOperand());
    if (!Store->isSimple() || !Stored || !Stored->isNullValue() ||
        Stored->getType()->isScalableTy() || Stored->getType()->isPointerTy())
      return std::nullopt;
    Target = Store->getPointerOperand();
    Lengths = {ConstantInt::get(
        Type::getInt64Ty(I.getContext()),
        I.getDataLayout().getTypeStoreSize(Stored->getType()))};
  } else if (isa<MemSetInst, MemTransferInst>(I) ||
             (Call && Call->use_empty() && Facts.TLI.getLibFunc(*Call, Known) &&
              Known == LibFunc_memset_chk)) {
    Target = Call->getArgOperand(0);
    (isa<MemTransferInst>(I) ? Source : Filling) = Call->getArgOperand(1);
    Lengths = {Call->getArgOperand(2)};
  } else if (Call && Facts.TLI.getLibFunc(*Call, Known) &&
             Known == LibFunc_calloc) {
    Target = Call;
    Lengths = {Call->getArgOperand(0), Call->getArgOperand(1)};
  }
  auto ObjectAt = [&](Value *Pointer) {
    return Pointer ? soleObject(Facts.forward(Pointer), Facts.TLI) : nullptr;
  };
  if (!Target || I.isVolatile() || (Filling && !isa<ConstantInt>(Filling)) ||
      Target->getType()->getPointerAddressSpace() ||
      (Source && Source->getType()->getPointerAddressSpace()) ||
      (!Objects.contains(ObjectAt(Target)) &&
       !Objects.contains(ObjectAt(Source))))
    return std::nullopt;
  for (Value *Pointer : {Target, Source})
    if (Value *Object = ObjectAt(Pointer))
      Objects.insert(Object);

  Version Only;
  Polynomial Bytes = 1;
  for (Value *Length : Lengths)
    Bytes = Bytes * Symbols.integer(Length, Only.Holds);
  if (Known == LibFunc_memset_chk)
    if (auto *Room = dyn_cast<ConstantInt>(Call->getArgOperand(3));
        !Room || !Room->isMinusOne())
      Only.Holds.NotNegative.push_back(
          Symbols.integer(Call->getArgOperand(3), Only.Holds) - Bytes);
  auto ByteAt = [&](Value *Pointer) {
    Access Place =
        Symbols.element(Pointer, ElementType::integer(8), Only.Holds);
    Place.Address += Polynomial::atom(0);
    return Place;
  };
  Statement S{{{0, 0, Bytes}}, ByteAt(Target), {}};
  S.Value =
      Source ? Expr::load(ByteAt(Source))
             : Symbols.scalar(Filling ? Filling : Constant::getNullValue(Byte),
                              S.Output.Type);
  Only.Holds.NotNegative.push_back(Bytes - 1);
  if (Source)
    Only.Holds.Apart.push_back({writtenBy(S), readBy(S).front(), true});
  Only.Does.Statements.push_back(std::move(S));
  if (Symbols.isFull() || !Symbols.fold(Only.Holds) || !serialize({{Only}}))
    return std::nullopt;
  return BoundStep{&I, {{std::move(Only)}}, true};
}
