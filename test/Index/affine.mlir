// REQUIRES: mlir-opt
// RUN: mlir-opt --affine-expand-index-ops --lower-affine --convert-to-llvm %s \
// RUN:   | mlir-translate --mlir-to-llvmir > %t.ll
// RUN: %opt -O2 -S %t.ll | FileCheck %s
// RUN: %opt -passes=chainfold-index -disable-output %t.ll -pass-remarks-missed=chainfold-index 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK

// CHECK-LABEL: @constant_extents(
// CHECK-NEXT:  ret i64 %0
func.func @constant_extents(%x: index) -> index {
  %d:3 = affine.delinearize_index %x into (5, 12) : index, index, index
  %p = affine.linearize_index [%d#0, %d#1, %d#2] by (5, 12) : index
  return %p : index
}

// CHECK-LABEL: @floor_and_modulo(
// CHECK-NEXT:  ret i64 %0
func.func @floor_and_modulo(%x: index) -> index {
  %q = affine.apply affine_map<(x) -> (x floordiv 6)>(%x)
  %r = affine.apply affine_map<(x) -> (x mod 6)>(%x)
  %p = affine.apply affine_map<(q, r) -> (q * 6 + r)>(%q, %r)
  return %p : index
}

// MLIR promises positive extents, but the lowered code does not say so.
// CHECK-LABEL: @run_time_extents(
// CHECK:       srem
// REMARK: removing it needs <argument {{[23]}}> > 0 and <argument {{[23]}}> > 0
func.func @run_time_extents(%x: index, %b: index, %c: index) -> index {
  %d:3 = affine.delinearize_index %x into (%b, %c) : index, index, index
  %p = affine.linearize_index [%d#0, %d#1, %d#2] by (%b, %c) : index
  return %p : index
}
