// Work that leads to nothing is limited by the size of the function, over all
// runs of the pass.
// RUN: %clang -O2 -Rpass-analysis=chainfold-index -c %s -o /dev/null 2>&1 | FileCheck %s
// CHECK: it has reached the limit on work

#define STEP(n) v = v / b * v + v % n;
#define FIVE(n) STEP(n##1) STEP(n##3) STEP(n##5) STEP(n##7) STEP(n##9)

unsigned long mix(unsigned long v, unsigned long b) {
  FIVE(1) FIVE(2) FIVE(3) FIVE(4) FIVE(5) FIVE(6) FIVE(7) FIVE(8) return v;
}
