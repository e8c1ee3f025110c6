//===- GeneralWriter.cpp - Calls of the general product -------------------===//

#include "chainfold/Matmul/Write/GeneralWriter.h"
#include "chainfold/Matmul/Kernels/Panels.h"
#include "chainfold/Matmul/Kernels/Storage.h"
#include "chainfold/Matmul/Write/Dispatch.h"
#include "chainfold/Support/Environment.h"
#include "llvm/IR/Module.h"

using namespace llvm;
using namespace chainfold;

/// A job goes straight to the tiles if it would be too small for the heap with
/// this many more columns. Its left operand then fits the cache.
static constexpr int64_t SpareColumns = 60;

static std::string spell(Arithmetic Does) {
  return "f" + std::to_string(Does.Type.Bits) + (Does.Fuses ? ".fused" : "") +
         (Does.Regroups ? ".free" : "");
}

Function *GeneralWriter::define(const Twine &Stem, ArrayRef<Type *> Types,
                                const Heritage &From, bool HasVersions,
                                Body Write) {
  std::string Name = nameOfHelper(("kernel." + Stem).str(), From, Types, "");
  Function *&Entry = ByName[Name];
  if (Entry)
    return Entry;
  Entry = &declareHelper(From, Type::getVoidTy(From.Home->getContext()), Types);
  Entry->addFnAttr(Attribute::NoInline);
  auto Fill = [&](Function &F, const KernelTarget &Target) {
    IRBuilder<> Builder(&defineHelper(F));
    Write(Builder, Target);
    return true;
  };
  if (HasVersions) {
    preferWideVectors(*Entry);
    defineVersions(*Entry, Name, CpuLevel::AVX512, From, AM, Fill);
  } else {
    Entry->addFnAttr(Attribute::OptimizeForSize);
    Fill(*Entry, targetOf(*Entry, From, AM));
  }
  AM.clear(*Entry, Name);
  shareBetweenFiles(*Entry, Name, From);
  return Entry;
}

Function *GeneralWriter::defineTiles(Arithmetic Does, const Heritage &From) {
  return define("tiles." + spell(Does),
                PointerType::getUnqual(From.Home->getContext()), From, true,
                [&](IRBuilderBase &Builder, const KernelTarget &Target) {
                  writeGeneralTiles(Builder, Does, Target);
                });
}

Function *GeneralWriter::defineCopy(ElementType Element, bool Transposes,
                                    const Heritage &From) {
  return define((Transposes ? "transpose." : "copy.") + spell({Element}),
                typeOfCopy(Element, From.Home->getContext())->params(), From,
                true, [&](IRBuilderBase &Builder, const KernelTarget &Target) {
                  writeGeneralCopy(Builder, Element, Transposes, Target);
                });
}

Function *GeneralWriter::defineDots(Arithmetic Does, const Heritage &From) {
  return define("dots." + spell(Does),
                PointerType::getUnqual(From.Home->getContext()), From, true,
                [&](IRBuilderBase &Builder, const KernelTarget &Target) {
                  writeGeneralDots(Builder, Does, Target);
                });
}

Function *GeneralWriter::defineOnePanel(Arithmetic Does, const Heritage &From) {
  Function *Tiles = defineTiles(Does, From);
  return define("panel." + spell(Does), Tiles->getArg(0)->getType(), From,
                false, [&](IRBuilderBase &Builder, const KernelTarget &) {
                  writeOnePanel(Builder, Does.Type, *Tiles);
                });
}

Function *GeneralWriter::defineTurned(Arithmetic Does, const Heritage &From) {
  Function *Tiles = defineTiles(Does, From),
           *Transpose = defineCopy(Does.Type, true, From);
  return define("turned." + spell(Does), Tiles->getArg(0)->getType(), From,
                false, [&](IRBuilderBase &Builder, const KernelTarget &) {
                  writeTurned(Builder, Does.Type, *Tiles, *Transpose);
                });
}

Function *GeneralWriter::defineBlocked(Arithmetic Does, const Heritage &From) {
  GeneralParts Parts{defineTiles(Does, From),
                     defineCopy(Does.Type, false, From)};
  Type *Pointer = Parts.Tiles->getArg(0)->getType();
  return define("blocks." + spell(Does), Pointer, From, false,
                [&](IRBuilderBase &Builder, const KernelTarget &Target) {
                  writeBlocked(Builder, Does, Parts, Target);
                });
}

static bool isTransposed(const GeneralProduct &Product) {
  return !isContiguous(Product.Left.Place, Product.Rows.Index);
}

/// Fills in all but the scales of the operands.
static void describe(const GeneralProduct &Product, const Job &New,
                     Emitter &Emit) {
  bool Transposes = isTransposed(Product);
  IRBuilderBase &Builder = Emit.Builder;
  for (auto [Size, Over] : {std::pair(Field::Rows, &Product.Rows),
                            {Field::Columns, &Product.Columns},
                            {Field::Depth, &Product.Depth}})
    New.set(Size, Emit.polynomial(Over->End));
  IndexSet Tiled = indicesOf({Product.Rows, Product.Columns, Product.Depth});
  auto Describe = [&](Field Matrix, const Access &Place, const Range &Across) {
    New.set(Matrix, Emit.address(substitute(Place, [&](AtomId Atom) {
      return isIndex(Atom) && Tiled[Atom] ? std::optional(Polynomial())
                                          : std::nullopt;
    })));
    New.set(columnsOf(Matrix), Emit.polynomial(Place.stride(Across.Index)));
  };
  Describe(Field::Left, Product.Left.Place,
           Transposes ? Product.Rows : Product.Depth);
  Describe(Field::Right, Product.Right.Place, Product.Columns);
  New.set(Field::RightDepth,
          Emit.polynomial(Product.Right.Place.stride(Product.Depth.Index)));
  Describe(Field::Out, Product.Out.Place, Product.Columns);
  if (Product.Start)
    Describe(Field::Start, *Product.Start, Product.Columns);
  if (Product.Addend) {
    Describe(Field::Addend, Product.Addend->Place, Product.Columns);
    New.set(Field::Beta, Emit.element(Product.Addend->Scale));
  }
  Value *Alpha = Emit.element(Product.Out.Scale);
  New.set(Field::Alpha, Alpha);
  unsigned Mode = (Product.Start ? HasStart : 0) |
                  (Product.Addend ? HasAddend : 0) |
                  (Transposes ? IsTransposed : 0);
  New.set(Field::Mode,
          Builder.CreateSelect(
              Builder.CreateFreeze(differsFromOne(Builder, Alpha)),
              Builder.getInt64(Mode | HasAlpha), Builder.getInt64(Mode)));
}

/// Chooses among the ways that end in the tiles.
void GeneralWriter::callTiles(const GeneralProduct &Product, const Job &New,
                              const Heritage &From, Emitter &Emit) {
  IRBuilderBase &Builder = Emit.Builder;
  Arithmetic Does = Product.Does;
  const ScaledAccess &Left = Product.Left, &Right = Product.Right;
  bool Transposes = isTransposed(Product);
  auto Scale = [&](const ScaledAccess &Operand) {
    Value *Number = Emit.element(Operand.Scale);
    return isa<ConstantFP>(Number) ? Number : Builder.CreateFreeze(Number);
  };
  Value *LeftScale = Scale(Left), *RightScale = Scale(Right);
  Value *CopiesLeft =
      Transposes ? Builder.getTrue() : differsFromOne(Builder, LeftScale);
  bool AlwaysCopies = CopiesLeft == Builder.getTrue();
  SmallVector<Value *, 3> NeedsBlocks{differsFromOne(Builder, RightScale)};
  if (AlwaysCopies)
    NeedsBlocks.push_back(
        Builder.CreateNot(fitsOnePanel(Builder, New, Does.Type)));
  else
    NeedsBlocks.append(
        {CopiesLeft, Builder.CreateICmpUGE(
                         Emit.polynomial(Product.Rows.End * Product.Depth.End *
                                         (Product.Columns.End + SpareColumns)),
                         Builder.getInt64(Environment::MinWorkForHeap))});

  auto CallWithCopier = [&](Function *Callee) {
    New.set(Field::LeftScale, LeftScale);
    New.set(Field::LeftCopier, defineCopy(Does.Type, Transposes, From));
    Builder.CreateCall(Callee, New.Record);
  };
  auto CallLarge = [&] {
    bool MayTurn = Transposes && !Product.Start && !Product.Addend &&
                   Left.Scale.isWhole(1) && Right.Scale.isWhole(1) &&
                   isContiguous(Right.Place, Product.Columns.Index);
    Emit.branch(
        MayTurn ? suitsTurning(Builder, New, Does.Type) : Builder.getFalse(),
        [&] { Builder.CreateCall(defineTurned(Does, From), New.Record); },
        [&] {
          New.set(Field::RightScale, RightScale);
          CallWithCopier(defineBlocked(Does, From));
        });
  };
  Emit.branch(Builder.CreateOr(NeedsBlocks), CallLarge, [&] {
    if (AlwaysCopies)
      return CallWithCopier(defineOnePanel(Does, From));
    Builder.CreateCall(defineTiles(Does, From), New.Record);
  });
}

static Value *suitsDots(const GeneralProduct &Product, const Job &New,
                        Emitter &Emit) {
  IRBuilderBase &Builder = Emit.Builder;
  AtomId Term = Product.Depth.Index;
  if (!Product.Does.Regroups || !isContiguous(Product.Right.Place, Term))
    return Builder.getFalse();
  if (isTransposed(Product))
    return areDotsFaster(Builder, New, Product.Does.Type);
  // Rows that are adjacent also have adjacent terms if there is only one.
  const Access &Left = Product.Left.Place;
  Value *Gap = Emit.polynomial(Left.stride(Term) - Left.Type.bytes());
  return Builder.CreateIsNull(
      Builder.CreateOr(Gap, Emit.polynomial(Product.Rows.End - 1)));
}

void GeneralWriter::write(const GeneralProduct &Product, Heritage From,
                          Emitter &Emit) {
  From.IsCpuTested = false;
  Job New(Emit.Builder, Product.Does.Type);
  writeBatches(Emit, Product.Batches, [&] {
    describe(Product, New, Emit);
    Emit.branch(
        suitsDots(Product, New, Emit),
        [&] {
          Emit.Builder.CreateCall(defineDots(Product.Does, From), New.Record);
        },
        [&] { callTiles(Product, New, From, Emit); });
  });
}
