//===- ComplexParts.cpp - Complex numbers from their parts ----------------===//

#include "chainfold/Matmul/Read/Loops/LoopTree.h"
void chainfold::joinComplexParts(Assignments &, Assumptions &) {}
