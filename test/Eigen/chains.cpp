// Each way to write a chain is reordered, and gives the written values.
//
// REQUIRES: eigen
// RUN: %clangxx -O1 -I%eigen -mllvm -chainfold-reorder -Rpass=chainfold-matmul \
// RUN:   -fno-caret-diagnostics %s -o %t 2>&1 | \
// RUN:   FileCheck %s --implicit-check-not=Eigen/src
// RUN: %t

#include <Eigen/Core>
#include <cstdio>
#include <cstdlib>

using Eigen::MatrixXd;
using Eigen::VectorXd;
#define CASE __attribute__((noinline)) static

struct Operands {
  MatrixXd A, B;
  VectorXd X;
};

CASE void assigns(const Operands &In, VectorXd &Y) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  Y = In.A * In.B * In.X;
}

CASE void throughName(const Operands &In, VectorXd &Y) {
  MatrixXd Product = In.A * In.B;
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  Y = Product * In.X;
}

CASE void throughAuto(const Operands &In, VectorXd &Y) {
  auto Product = In.A * In.B;
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  Y = Product * In.X;
}

CASE void inPlace(const Operands &In, VectorXd &Y) {
  Y = In.X;
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  Y = In.A * In.B * Y;
}

// Eigen evaluates the operand, whose stores must not look dead.
CASE void evaluated(const Operands &In, VectorXd &Y) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed (A*B)*C as A*(B*C)
  Y = In.A.cwiseAbs() * In.B * In.X;
}

CASE void sharesPart(const Operands &In, VectorXd &Y) {
  MatrixXd Once = In.A * In.B * In.X.asDiagonal();
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed {{.*}}; {{.*}} multiplications become
  MatrixXd Twice = In.A * In.B * In.X.asDiagonal() * 2;
  Y = (Twice - Once).rowwise().sum();
}

// Eigen multiplies the first two factors in full.
CASE void throughTrace(const Operands &In, VectorXd &Y) {
  Y = In.X;
  for (int Row = 0; Row < Y.size(); ++Row)
    // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed {{.*}} multiplications become
    Y[Row] = (In.X * In.A.row(Row) * In.B).trace();
}

// The operand changes after the first product has read it.
CASE void changedOperand(const Operands &In, VectorXd &Y) {
  MatrixXd Copy = In.A;
  MatrixXd Product = Copy * In.B;
  Copy.setZero();
  Y = Product * In.X;
}

// The temporary has the elements of another matrix, which are still in view.
CASE void movedElements(const Operands &In, VectorXd &Y) {
  MatrixXd Other = In.A;
  const double *Elements = Other.data();
  MatrixXd Product(std::move(Other));
  Product.noalias() = In.A * In.B;
  Y = Product * In.X;
  Y[0] += Elements[0] - In.A.row(0).dot(In.B.col(0));
}

CASE void wrongSize(const Operands &In, VectorXd &Y) {
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed {{.*}}A + B*(C*D)
  Y += In.A * In.B * In.X;
}

// Eigen must find that this expression is no longer valid.
CASE void staleExpression(const Operands &In, MatrixXd &Y) {
  MatrixXd A = In.A;
  auto Product = A * In.B;
  A.setOnes(A.rows(), A.cols() + 1);
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed
  Y = Product * In.B;
}

// The second statement fails before the third has a wrong factor.
CASE void wrongTemporary(const Operands &In, const MatrixXd &Wide,
                         MatrixXd &Y) {
  MatrixXd Sum = In.A * In.B;
  Sum += In.A * Wide;
  // CHECK-DAG: :[[#@LINE+1]]:{{.*}} computed
  Y = Sum * Wide.transpose();
}

// RUN: not --crash %t wrong named temporary 2>&1 | FileCheck %s --check-prefix=ASSERTS
// RUN: not --crash %t stale expression 2>&1 | FileCheck %s --check-prefix=STALE
// STALE: Assertion {{.*}}invalid matrix product
// RUN: not --crash %t wrong 2>&1 | FileCheck %s --check-prefix=ASSERTS
// ASSERTS: Assertion {{.*}}dst.rows() == src.rows()
int main(int Count, char **) {
  for (int Size : {1, 2, 7, 40}) {
    Operands In{MatrixXd(Size, Size), MatrixXd(Size, Size), VectorXd(Size)};
    for (int I = 0; I < Size * Size; ++I) {
      In.A(I) = I % 5;
      In.B(I) = I % 7 - 3;
      In.X(I % Size) = I % 3 + 1;
    }
    VectorXd Wanted = VectorXd::Zero(Size);
    for (int I = 0; I < Size * Size * Size; ++I) {
      int Row = I % Size, Inner = I / Size % Size, Column = I / Size / Size;
      Wanted(Row) += In.A(Row, Inner) * In.B(Inner, Column) * In.X(Column);
    }
    for (auto *Case : {assigns, throughName, throughAuto, inPlace, evaluated,
                       sharesPart, throughTrace, changedOperand, movedElements})
      for (int OldSize : {0, Size, Size + 1}) {
        VectorXd Y = VectorXd::Ones(OldSize);
        Case(In, Y);
        if (Y.size() != Size || Y != Wanted)
          return std::printf("wrong for size %d\n", Size);
      }
    if (MatrixXd Square; Count == 3)
      staleExpression(In, Square);
    if (MatrixXd Square; Count == 4) {
      wrongTemporary(In, MatrixXd::Ones(Size, Size + 1), Square);
      return 0;
    }
    VectorXd Y = VectorXd::Zero(Size + Count - 1);
    wrongSize(In, Y);
    if (Y != Wanted)
      return 1;
  }
}
