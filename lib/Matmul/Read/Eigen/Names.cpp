//===- Names.cpp - Eigen's types and functions, by their names ------------===//

#include "chainfold/Matmul/Read/Eigen/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Demangle/Demangle.h"

using namespace llvm;
using namespace chainfold;
using namespace chainfold::eigen;

TypeName::TypeName(StringRef Spelling) : Text(Spelling.trim()) {
  Text.consume_back(" const");
  Name = Text;
  size_t Open = Text.find('<');
  if (Open == StringRef::npos || !Text.ends_with(">"))
    return;
  SmallVector<StringRef, 6> Found;
  // Within parentheses an angle bracket may be an operator.
  unsigned Angles = 0, Parentheses = 0;
  size_t Begin = Open + 1;
  for (size_t At = Begin; At < Text.size(); ++At) {
    char Next = Text[At];
    if (Next == '(')
      ++Parentheses;
    else if (Next == ')')
      --Parentheses;
    if (Parentheses)
      continue;
    if (Angles == 0 && (Next == ',' || Next == '>')) {
      // As in Outer<A>::Inner<B>.
      if (Next == '>' && At + 1 != Text.size())
        return;
      Found.push_back(Text.slice(Begin, At).trim());
      Begin = At + 1;
    } else if (Next == '<') {
      ++Angles;
    } else if (Next == '>') {
      --Angles;
    }
  }
  Name = Text.take_front(Open);
  Arguments = std::move(Found);
}

bool TypeName::is(StringRef Template, unsigned Count) const {
  StringRef Rest = Name;
  return Rest.consume_front("Eigen::") && Rest == Template &&
         Arguments.size() >= Count;
}

std::optional<int64_t> TypeName::number(unsigned Position) const {
  int32_t Value;
  if (Arguments[Position].rtrim("ul").getAsInteger(10, Value))
    return std::nullopt;
  return Value;
}

FunctionName::FunctionName(const Function &F) {
  // The demangler keeps pointers into the name.
  std::string Mangled = F.getName().str();
  ItaniumPartialDemangler Demangler;
  if (Demangler.partialDemangle(Mangled.c_str()) || !Demangler.isFunction())
    return;
  auto Take = [](char *Text) {
    std::string Copy = Text ? Text : "";
    std::free(Text);
    return Copy;
  };
  std::string Context =
      Take(Demangler.getFunctionDeclContextName(nullptr, nullptr));
  std::string Whole = Take(Demangler.getFunctionName(nullptr, nullptr));
  StringRef Rest = Whole;
  if (!Rest.consume_front(Context) || !Rest.consume_front("::"))
    return;
  Scope = std::move(Context);
  Own = Rest.str();
}

std::string eigen::shortNameOf(const Function &F) {
  std::string Own = FunctionName(F).Own;
  return (Own.empty() ? F.getName() : TypeName(Own).Name).str();
}

StringRef eigen::nameInEigen(const Function &F) {
  StringRef Name = F.getName();
  if (!Name.consume_front("_Z"))
    return {};
  // Local classes, then the qualifiers of a member.
  Name = Name.ltrim('Z');
  if (!Name.consume_front("N"))
    return {};
  Name = Name.ltrim("KRO");
  return Name.consume_front("5Eigen") ? Name : StringRef();
}

bool eigen::isSizeGetter(const Function &F) {
  StringRef Name = nameInEigen(F);
  return Name.ends_with("4rowsEv") || Name.ends_with("4colsEv") ||
         Name.ends_with("4sizeEv");
}

bool eigen::isPlainMember(const Function &F) {
  StringRef Name = nameInEigen(F);
  return Name.starts_with("6MatrixI") || Name.starts_with("5ArrayI") ||
         Name.starts_with("15PlainObjectBaseI");
}

bool eigen::isPlainConstructor(const Function &F) {
  if (!isPlainMember(F))
    return false;
  FunctionName Name(F);
  return TypeName(Name.Scope).is(TypeName(Name.Own).Name, 1);
}

/// A destructor that only calls that of a base is replaced by it.
bool eigen::isPlainDestructor(const Function &F) {
  return (isPlainMember(F) || nameInEigen(F).contains("DenseStorage")) &&
         (F.getName().ends_with("D2Ev") || F.getName().ends_with("D1Ev"));
}

static std::string spell(StringRef Name, ArrayRef<StringRef> Arguments) {
  return (Name + "<" + join(Arguments, ",")).str();
}

/// The class that derives from \p Class, where that is one of Eigen's bases.
static std::string keyOf(const TypeName &Class) {
  if (Class.is("PlainObjectBase", 1) || Class.is("MapBase", 1) ||
      Class.is("RefBase", 1))
    return spell(Class[0].Name, Class[0].Arguments);
  if (Class.is("internal::BlockImpl_dense", 4))
    return spell("Eigen::Block", ArrayRef(Class.Arguments).take_front(4));
  return spell(Class.Name, Class.Arguments);
}

Members::Members(Module &M) {
  // LLVM gives another convention to a function whose interface it may change.
  for (Function &F : M)
    if (!nameInEigen(F).empty() && !F.isDeclaration() && !F.isInterposable() &&
        F.getCallingConv() == CallingConv::C && !F.hasStructRetAttr() &&
        !F.arg_empty() && F.getArg(0)->getType()->isPointerTy())
      Functions.push_back(&F);
}

const Members::Table &Members::tableOf(StringRef Suffix) {
  auto [Entry, IsNew] = Tables.try_emplace(Suffix);
  if (IsNew)
    for (Function *F : Functions)
      if (F->getName().ends_with(Suffix))
        Entry->second.try_emplace(keyOf(TypeName(FunctionName(*F).Scope)), F);
  return Entry->second;
}

Function *Members::find(const TypeName &Owner, StringRef Suffix,
                        unsigned Arity) {
  Function *F = tableOf(Suffix).lookup(keyOf(Owner));
  return F && F->arg_size() == Arity ? F : nullptr;
}

Function *Members::getter(const TypeName &Owner, StringRef Name) {
  return find(Owner, ("E" + Twine(Name.size()) + Name + "Ev").str(), 1);
}

Function *Members::resizer(const TypeName &Owner) {
  // An index is a long, an int or a long long.
  for (StringRef Suffix : {"E6resizeEll", "E6resizeEii", "E6resizeExx"})
    if (Function *Resize = find(Owner, Suffix, 3))
      return Resize;
  return nullptr;
}

Function *Members::destructor(const TypeName &Owner) {
  const Table &Destructors = tableOf("ED2Ev");
  if (Function *Own = Destructors.lookup(keyOf(Owner)))
    return Own;
  StringRef Storage[] = {Owner.Arguments[0], "-1", Owner.Arguments[1],
                         Owner.Arguments[2], Owner.Arguments[3]};
  if (Function *OfStorage =
          Destructors.lookup(spell("Eigen::DenseStorage", Storage)))
    return OfStorage;
  return Destructors.lookup(
      spell("Eigen::internal::DenseStorage_impl", Storage));
}
