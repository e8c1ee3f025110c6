// Another project can use the installed order of values.
// UNSUPPORTED: sanitized
// RUN: rm -rf %t && %cmake --install %build --prefix %t
// RUN: clang++ -I%t/include -isystem $(llvm-config --includedir) %s %t/lib*/libChainfoldValueOrder-%major.a \
// RUN:   $(llvm-config --ldflags --libs) -Wl,-rpath,$(llvm-config --libdir) -o %t/sort
// RUN: %t/sort | FileCheck %s
// CHECK: i8 %x, i8 %y, i8 %sum, i8 %product, i8 7,

#include "chainfold/Commute/ValueOrder.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

int main() {
  llvm::LLVMContext Context;
  llvm::SMDiagnostic Error;
  auto M = llvm::parseAssemblyString(R"(
    define i8 @f(i8 %x, i8 %y) {
      %product = mul i8 %y, 7
      %sum = add i8 %product, %x
      ret i8 %sum
    })",
                                     Error, Context);
  llvm::Function &F = *M->begin();
  std::vector<llvm::Value *> Values;
  for (llvm::Instruction &I : F.front())
    llvm::append_range(Values, I.operands());

  chainfold::ValueOrder Order(F);
  llvm::sort(Values, Order.less());
  for (llvm::Value *V : Values) {
    V->printAsOperand(llvm::outs());
    llvm::outs() << ", ";
  }
}
