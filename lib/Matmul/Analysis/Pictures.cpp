//===- Pictures.cpp - The files of -chainfold-dot-dir ---------------------===//

#include "chainfold/Matmul/Analysis/Pictures.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace chainfold;

static cl::opt<std::string>
    Folder("chainfold-dot-dir", cl::value_desc("folder"),
           cl::desc("Draw each reordered expression there, for Graphviz"));

void chainfold::writePicture(const Function &F,
                             function_ref<void(raw_ostream &)> Draw) {
  if (Folder.empty())
    return;
  // Only the name is a pattern: the folder may have a % of its own.
  SmallString<32> FileName;
  sys::fs::createUniquePath("chain-%%%%%%%%%%%%%%%%.dot", FileName,
                            /*MakeAbsolute=*/false);
  int File = -1;
  std::error_code Error = sys::fs::create_directories(Folder);
  if (!Error)
    Error = sys::fs::openFileForWrite(Twine(Folder) + "/" + FileName, File,
                                      sys::fs::CD_CreateNew);
  if (Error)
    return F.getContext().emitError("-chainfold-dot-dir: cannot write to '" +
                                    Twine(Folder) + "': " + Error.message());
  raw_fd_ostream OS(File, /*shouldClose=*/true);
  OS << "digraph chain {\n  label=" << quoteForDot(F.getName()) << ";\n";
  Draw(OS);
  OS << "}\n";
}
