//===- VersionGuard.cpp - Refuse a host of another LLVM major -------------===//
//
// LLVM checks a plugin's version only after its static constructors have run,
// and in the wrong host those crash or hang. This check runs before them and
// calls nothing but C functions.
//
//===----------------------------------------------------------------------===//

#include "llvm/Config/llvm-config.h"
#include <cstdio>
#include <cstdlib>

extern "C" [[gnu::weak, gnu::visibility("default")]] void
LLVMGetVersion(unsigned *Major, unsigned *Minor, unsigned *Patch);

[[gnu::constructor(101)]] static void checkHostVersion() {
  // A host that links LLVM statically may have dropped the function.
  if (!LLVMGetVersion)
    return;
  unsigned Major = 0;
  LLVMGetVersion(&Major, nullptr, nullptr);
  if (Major == LLVM_VERSION_MAJOR)
    return;
  std::fprintf(
      stderr,
      "error: this Chainfold plugin was built for LLVM %d but is being "
      "loaded into LLVM %u\n"
      "note: use the LLVM %d tools, or load libChainfold-%u.so, built "
      "with -DLLVM_DIR=$(llvm-config-%u --cmakedir)\n",
      LLVM_VERSION_MAJOR, Major, LLVM_VERSION_MAJOR, Major, Major);
  std::_Exit(1);
}
