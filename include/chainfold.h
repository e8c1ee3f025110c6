/* chainfold.h - Tell Chainfold about your functions. For C and C++.
 *
 * The macros expand to nothing unless the compiler is clang, and need no
 * library. docs/calls.md is the full manual. */

#ifndef CHAINFOLD_H
#define CHAINFOLD_H

#ifdef __clang__

/* Declares that a function multiplies matrices and does nothing else:
 *
 *   CHAINFOLD_MATMUL(double, row_major, m, k, n, a, b, c)
 *   void multiply(int rows, int inner, int columns, const double *left,
 *                 const double *right, double *result);
 *
 * First comes float, double, complex_float or complex_double; then row_major or
 * column_major; then one role for each parameter. The first two may be macros.
 *
 *   a, b, c        c = a * b, where a is m x k and b is k x n
 *   a, x, y        y = a * x, where a is m x n
 *   at, bt         in place of a or b: the product uses its transpose
 *   add_c, add_y   in place of c or y: the product is added to it
 *   m, n, k        the sizes; one parameter may be several, as in m=n=k
 *   lda, ldb, ldc  leading dimensions; without one, the matrix is dense
 *   incx, incy     increments, as in BLAS; without one, the vector is dense
 *   alpha, beta    c = alpha * a * b + beta * c, as in BLAS
 *   transa, transb a CBLAS_TRANSPOSE, or the char 'N', 'T' or 'C'
 *   layout         a CBLAS_ORDER, which overrides the declared layout
 *   _              anything else: not written, and independent of the sizes
 *
 * The function may be called with any positive sizes and any matrices. It must
 * keep no pointer, and read no element when a size is not positive. */
#define CHAINFOLD_MATMUL(element, layout, ...)                                 \
  __attribute__((annotate("chainfold.matmul:" CHAINFOLD_SPELL(                 \
      element, layout) ", " #__VA_ARGS__)))
#define CHAINFOLD_SPELL(...) #__VA_ARGS__

/* Permits treating the products in a function as exact algebra on finite
 * values, as -chainfold-reorder does for a whole file. Its other arithmetic
 * stays strict. */
#define CHAINFOLD_REORDER __attribute__((annotate("chainfold.reorder")))

/* Permits reordering the products that a function calls, as
 * -chainfold-reorder-calls does for a whole file. The function is not inlined,
 * since the permission would be lost in its caller. */
#define CHAINFOLD_REORDER_CALLS                                                \
  __attribute__((annotate("chainfold.reorder_calls"), noinline))

#else

#define CHAINFOLD_MATMUL(...)
#define CHAINFOLD_REORDER
#define CHAINFOLD_REORDER_CALLS

#endif

#endif /* CHAINFOLD_H */
