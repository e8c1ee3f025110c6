// Without source lines, a specialisation looks like Eigen's own template. Each
// of these changes a product's meaning in its own way, and must keep doing so.
//
// REQUIRES: eigen
// RUN: clang++ -O1 -Xclang -disable-llvm-passes -I%eigen -DNDEBUG -c -emit-llvm %s -o %t.bc
// RUN: %opt -passes='default<O1>' -chainfold-reorder -pass-remarks=chainfold-matmul \
// RUN:   -pass-remarks-missed=chainfold-matmul -pass-remarks-analysis=chainfold-matmul \
// RUN:   %t.bc -o %t.opt.bc 2>&1 | FileCheck %s
// RUN: clang++ -w %t.opt.bc -o %t && %t

// CHECK-DAG: read in parts: its code computes something other than Eigen's own would
// CHECK-DAG: read in parts: its code has a case for other sizes or factors, in 'evalTo'
// CHECK-DAG: read in parts: its code uses memory that is not an operand's
// CHECK-DAG: stays as written: its code computes something other than Eigen's own would
// Eigen's own functions below a specialisation are still rewritten.
// CHECK-DAG: wrote a kernel

#include <Eigen/Core>
#include <cstdio>

using namespace Eigen;
using namespace Eigen::internal;

// The last argument only makes a type of its own.
template <int Kind>
using Square = Matrix<int, Dynamic, Dynamic, DontAlign, 40 + Kind, 40 + Kind>;
enum : char { Swaps, Doubles, DependsOnSize, Counts, Faithful };

static int Calls;

#define SPECIALISE(Kind, ...)                                                  \
  template <>                                                                  \
  struct Eigen::internal::generic_product_impl<                                \
      Square<Kind>, Square<Kind>, DenseShape, DenseShape, GemmProduct> {       \
    using M = Square<Kind>;                                                    \
    template <typename Target>                                                 \
    static void evalTo(Target &C, const M &A, const M &B) {                    \
      using Own = generic_product_impl<M, M, DenseShape, DenseShape,           \
                                       CoeffBasedProductMode>;                 \
      __VA_ARGS__;                                                             \
    }                                                                          \
  }

SPECIALISE(Swaps, Own::evalTo(C, B, A));
SPECIALISE(Doubles, Own::evalTo(C, A, B); C += C);
SPECIALISE(DependsOnSize, Own::evalTo(C, A, B); if (A.rows() > 30) C += C);
SPECIALISE(Counts, Own::evalTo(C, A, B); ++Calls);
SPECIALISE(Faithful, Own::evalTo(C, A, B));

// It has no code of its own: an assignment adds.
template <>
struct Eigen::internal::assign_op<short, short> : add_assign_op<short, short> {
};

// Far below the assignment, products of these elements become sums.
template <>
inline char Eigen::internal::pmul<char>(const char &A, const char &B) {
  return padd(A, B);
}

// One of the routines at the bottom leaves out terms, but only of long sums.
template <>
struct Eigen::internal::general_matrix_matrix_product<
    Index, long, ColMajor, false, long, ColMajor, false, ColMajor, 1> {
  using Traits = gebp_traits<long, long>;
  template <typename... Rest>
  static void run(Index Rows, Index Columns, Index Depth, Rest &&...Others) {
    general_matrix_matrix_product<Index, long, ColMajor, true, long, ColMajor,
                                  false, ColMajor, 1>::run(Rows, Columns,
                                                           std::min<Index>(
                                                               Depth, 30),
                                                           Others...);
  }
};

template <typename M>
__attribute__((noinline)) static void multiply(M &C, const M &A, const M &B) {
  C.noalias() = A.lazyProduct(B);
}

template <int Kind>
__attribute__((noinline)) static void
multiply(Square<Kind> &C, const Square<Kind> &A, const Square<Kind> &B, int) {
  C.noalias() = A * B;
}

static int left(int I, int J) { return (I + 2 * J) % 3; }
static int right(int I, int J) { return (2 * I + J * J) % 2; }

template <typename M, typename Run, typename Term>
static int countFaults(int Size, int Start, Run Multiply, Term TermOf) {
  M A, B, C;
  for (M *Each : {&A, &B, &C})
    Each->resize(Size, Size);
  for (int At = 0; At < Size * Size; ++At) {
    A.data()[At] = left(At % Size, At / Size);
    B.data()[At] = right(At % Size, At / Size);
    C.data()[At] = Start;
  }
  Multiply(C, A, B);
  for (int At = 0; At < Size * Size; ++At) {
    int Sum = Start;
    for (int K = 0; K < Size; ++K)
      Sum += TermOf(At % Size, K, At / Size);
    if (C.data()[At] != Sum)
      return std::printf("wrong: %s\n", __PRETTY_FUNCTION__);
  }
  return 0;
}

template <int Kind, typename Term> static int check(Term TermOf) {
  return countFaults<Square<Kind>>(
      33, 0, [](auto &C, auto &A, auto &B) { multiply<Kind>(C, A, B, 0); },
      TermOf);
}

int main() {
  auto Usual = [](int I, int K, int J) { return left(I, K) * right(K, J); };
  auto Twice = [&](int I, int K, int J) { return 2 * Usual(I, K, J); };
  auto Lazily = [](auto &C, auto &A, auto &B) { multiply(C, A, B); };
  int Faults = check<Swaps>(
      [](int I, int K, int J) { return right(I, K) * left(K, J); });
  Faults += check<Doubles>(Twice) + check<DependsOnSize>(Twice);
  Faults += check<Counts>(Usual) + check<Faithful>(Usual);
  Faults += countFaults<Matrix<short, 7, 7>>(7, 5, Lazily, Usual);
  // Eigen also multiplies the sum by one.
  Faults += countFaults<Matrix<char, Dynamic, Dynamic>>(
      33, 0, [](auto &C, auto &A, auto &B) { C.noalias() = A * B; },
      [](int I, int K, int J) { return left(I, K) + right(K, J) + (K == 0); });
  Faults += countFaults<Matrix<long, Dynamic, Dynamic>>(
      33, 0, [](auto &C, auto &A, auto &B) { C.noalias() = A * B; },
      [&](int I, int K, int J) { return K < 30 ? Usual(I, K, J) : 0; });
  return Faults != 0 || Calls != 1;
}
