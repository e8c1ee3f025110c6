//===- VersionGuard.cpp - Decide whether the plugin may start -------------===//
//
// LLVM checks a plugin's version only after its static constructors have run,
// and in the wrong host those crash or hang. In a second copy of the plugin
// they abort, since they register each option again. So the build moves them to
// a section of their own, and this file runs them. It calls only C functions.
//
//===----------------------------------------------------------------------===//

#include "llvm/Config/llvm-config.h"
#include <cstdio>
#include <cstdlib>

extern "C" [[gnu::weak, gnu::visibility("default")]] void
LLVMGetVersion(unsigned *Major, unsigned *Minor, unsigned *Patch);

using Constructor = void (*)();
[[gnu::visibility("hidden")]] extern const Constructor
    FirstConstructor[] asm("__start_chainfold_constructors"),
    EndOfConstructors[] asm("__stop_chainfold_constructors");

extern "C" {
/// The dynamic linker binds every copy of the plugin to the first one's.
[[gnu::visibility("default")]] bool ChainfoldHasStarted = false;
}

static void checkHostVersion() {
  unsigned Major = 0;
  if (LLVMGetVersion)
    LLVMGetVersion(&Major, nullptr, nullptr);
  if (Major == LLVM_VERSION_MAJOR)
    return;
  std::fprintf(stderr,
               "error: this Chainfold plugin was built for LLVM %d but is "
               "being loaded into ",
               LLVM_VERSION_MAJOR);
  if (Major)
    std::fprintf(
        stderr,
        "LLVM %u\nnote: use the LLVM %d tools, or load libChainfold-%u.so, "
        "built with -DLLVM_DIR=$(llvm-config-%u --cmakedir)\n",
        Major, LLVM_VERSION_MAJOR, Major, Major);
  else
    std::fprintf(stderr,
                 "LLVM 15 or older, or a program that does not export "
                 "LLVM\nnote: use the LLVM %d tools, such as clang-%d\n",
                 LLVM_VERSION_MAJOR, LLVM_VERSION_MAJOR);
  std::_Exit(1);
}

[[gnu::constructor]] static void start() {
  checkHostVersion();
  if (ChainfoldHasStarted)
    return;
  ChainfoldHasStarted = true;
  for (const Constructor *Next = FirstConstructor; Next != EndOfConstructors;
       ++Next)
    (*Next)();
}
