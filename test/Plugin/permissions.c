// DEFINE: %{compile} = %clang -O2 -I%include -S -emit-llvm %s -o -
// RUN: %{compile} | FileCheck %s --check-prefixes=CHECK,ONE --implicit-check-not=@helper
// RUN: %{compile} -mllvm -chainfold-reorder | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: env CHAINFOLD_OPTIONS=-chainfold-reorder %{compile} | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: %{compile} -Xclang -disable-llvm-passes | %opt -passes=chainfold,globaldce -S \
// RUN:   | FileCheck %s --check-prefix=EXPLICIT --implicit-check-not=chainfold.reorder
// EXPLICIT: "chainfold-reorder"

#include <chainfold.h>

// Other annotations stay.
// CHECK: @llvm.global.annotations = appending global [1 x {{.*}} @permitted,
// CHECK: define {{.*}} @permitted({{.*}} #[[PERMITTED:[0-9]+]]
CHAINFOLD_REORDER __attribute__((annotate("other"))) void permitted(int *p) {
  *p = 1;
}

// This one is inlined and deleted. Its caller gains no permission.
CHAINFOLD_REORDER static int helper(int x) { return x + 1; }
// CHECK: define {{.*}} @plain({{.*}} #[[PLAIN:[0-9]+]]
int plain(int x) { return helper(x); }

// CHECK: attributes #[[PERMITTED]] = {{.*}} "chainfold-reorder"
// ONE: attributes #[[PLAIN]]
// ONE-NOT: chainfold-reorder
// ALL: attributes #[[PLAIN]] = {{.*}} "chainfold-reorder"
