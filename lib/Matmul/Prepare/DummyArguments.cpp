//===- DummyArguments.cpp - Aliasing that survives inlining ---------------===//
//
// Each procedure has a tree of types of its own:
//
//   Flang function root NAME
//     any access
//       descriptor member
//       any data access
//         dummy arg data
//           dummy arg data/NAME
//         global data, allocated data, ...
//
//===----------------------------------------------------------------------===//

#include "chainfold/Matmul/Prepare/DummyArguments.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"

using namespace llvm;
using namespace chainfold;

/// Each argument lists all others, so later ones get no scope.
static constexpr unsigned MaxScopes = 64;
static constexpr unsigned MaxDepth = 8;

namespace {
/// Where an access stands in the tree.
struct DataType {
  MDNode *AnyData = nullptr, *Own = nullptr;
  bool IsDummy = false;
  /// Whether it stands for all dummy arguments.
  bool IsAnyDummy = false;
};
} // namespace

static StringRef nameOf(const MDNode &Type) {
  auto *Name =
      Type.getNumOperands() ? dyn_cast<MDString>(Type.getOperand(0)) : nullptr;
  return Name ? Name->getString() : "";
}

/// The type that a tag accesses, or the parent of a type.
static MDNode *above(const MDNode *Node) {
  return Node && Node->getNumOperands() > 1
             ? dyn_cast<MDNode>(Node->getOperand(1))
             : nullptr;
}

/// Returns nothing unless the type of \p I is below "any data access".
static std::optional<DataType> readDataType(const Instruction &I) {
  MDNode *Own = above(I.getMetadata(LLVMContext::MD_tbaa)), *Kind = Own;
  for (unsigned Depth = 0; Depth < MaxDepth && above(Kind); ++Depth) {
    if (nameOf(*above(Kind)) == "any data access") {
      bool IsDummy = nameOf(*Kind) == "dummy arg data";
      return DataType{above(Kind), Own, IsDummy, IsDummy && Kind == Own};
    }
    Kind = above(Kind);
  }
  return std::nullopt;
}

bool chainfold::scopeDummyArguments(Function &F) {
  using Access = std::pair<Instruction *, DataType>;
  SmallMapVector<MDNode *, SmallVector<Access>, 2> Procedures;
  for (Instruction &I : instructions(F))
    if (std::optional<DataType> Type = readDataType(I))
      Procedures[Type->AnyData].emplace_back(&I, *Type);

  bool Changed = false;
  LLVMContext &Context = F.getContext();
  MDBuilder Builder(Context);
  for (auto &[AnyData, Accesses] : Procedures) {
    MDNode *Domain = nullptr;
    SmallMapVector<MDNode *, MDNode *, 8> Scopes;
    for (auto &[I, Type] : Accesses) {
      if (!Type.IsDummy || Type.IsAnyDummy || Scopes.contains(Type.Own) ||
          Scopes.size() == MaxScopes)
        continue;
      if (!Domain)
        Domain = Builder.createAnonymousAliasScopeDomain(F.getName());
      MDNode *Scope =
          Builder.createAnonymousAliasScope(Domain, nameOf(*Type.Own));
      Scopes[Type.Own] = Scope;
      IRBuilder<>(&F.front(), F.front().getFirstNonPHIOrDbgOrAlloca())
          .CreateNoAliasScopeDeclaration(MDNode::get(Context, Scope));
    }
    for (auto &[I, Type] : Accesses) {
      auto Add = [I = I, &Context](unsigned Kind, ArrayRef<Metadata *> More) {
        if (!More.empty())
          I->setMetadata(Kind, MDNode::concatenate(I->getMetadata(Kind),
                                                   MDNode::get(Context, More)));
      };
      SmallVector<Metadata *> Own, Others;
      for (auto [Dummy, Scope] : Scopes)
        (Dummy == Type.Own ? Own : Others).push_back(Scope);
      Add(LLVMContext::MD_alias_scope, Own);
      if (!Type.IsAnyDummy)
        Add(LLVMContext::MD_noalias, Others);
      if (Type.IsDummy)
        I->setMetadata(LLVMContext::MD_tbaa,
                       Builder.createTBAAStructTagNode(AnyData, AnyData, 0));
      Changed |= Type.IsDummy;
    }
  }
  return Changed;
}
