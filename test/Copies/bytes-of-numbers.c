// Loops that copy the bytes of a number are not worth reading.
// RUN: %clang -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %opt -passes='function(sroa,simplifycfg),print<chainfold-matmul>' \
// RUN:     -disable-output 2>&1 | FileCheck %s --implicit-check-not="'number'"
// CHECK: Step in function 'array'

#define COPY(to, from)                                                         \
  for (unsigned i = 0; i < sizeof(from); i++)                                  \
  ((char *)&(to))[i] = ((char *)&(from))[i]

void number(long *out, double in) {
  double copy;
  COPY(copy, in);
  COPY(*out, copy);
}

void array(char (*out)[400], char (*in)[400]) {
  char copy[400];
  COPY(copy, *in);
  COPY(*out, copy);
}
