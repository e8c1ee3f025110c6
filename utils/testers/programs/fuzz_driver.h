/* What the programs of fuzz_calls.py share with their driver. */
#include <cblas.h>
#include <chainfold.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#include <memory>
#include <vector>
struct Free {
  void operator()(void *memory) const { free(memory); }
};
extern "C" {
#endif

enum { VALUES = 96, SLOTS = 16, SLOT = 1400 };
enum Status { DONE, LEFT_EARLY, NO_MEMORY, THREW };

/* One run: the sizes, strides, offsets and factors for two iterations. */
struct Run {
  int values[2][VALUES];
  int nans, refused_bytes, throwing_call;
};

struct Case {
  int (*function)(const int (*values)[VALUES], void *arena);
  int part_bytes, parts;
  const struct Run *runs;
  int run_count;
};
extern const struct Case cases[];
extern const int case_count;

/* Adds one to an element, unseen by the optimiser. */
void disturb(void *element, int part_bytes);

/* A copy on the heap, which never fails. */
__attribute__((malloc)) void *duplicate(const void *memory, size_t bytes);

typedef const char *Text;
typedef const int *Size;
typedef const void *In;
#define FORTRAN_BLAS(P)                                                        \
  void P##gemm_(Text, Text, Size, Size, Size, In, In, Size, In, Size, In,      \
                void *, Size);                                                 \
  void P##gemv_(Text, Size, Size, In, In, Size, In, Size, In, void *, Size);   \
  void P##symm_(Text, Text, Size, Size, In, In, Size, In, Size, In, void *,    \
                Size);                                                         \
  void P##syrk_(Text, Text, Size, Size, In, In, Size, In, void *, Size);       \
  void P##trmm_(Text, Text, Text, Text, Size, Size, In, In, Size, void *,      \
                Size);                                                         \
  void P##trmv_(Text, Text, Text, Size, In, Size, void *, Size);               \
  void P##axpy_(Size, In, In, Size, void *, Size);                             \
  void P##copy_(Size, In, Size, void *, Size);                                 \
  void P##scal_(Size, In, void *, Size);
#define REAL_FORTRAN_BLAS(P, Type)                                             \
  void P##ger_(Size, Size, In, In, Size, In, Size, void *, Size);              \
  void P##symv_(Text, Size, In, In, Size, In, Size, In, void *, Size);         \
  Type P##dot_(Size, In, Size, In, Size);
REAL_FORTRAN_BLAS(s, float)
REAL_FORTRAN_BLAS(d, double)
FORTRAN_BLAS(s)
FORTRAN_BLAS(d)
FORTRAN_BLAS(c)
FORTRAN_BLAS(z)

CHAINFOLD_MATMUL(double, row_major, transa, transb, m, n, k, alpha, a, lda, b,
                 ldb, beta, c, ldc)
void own_gemm(char, char, long, long, long, double, const double *, long,
              const double *, long, double, double *, long);

CHAINFOLD_MATMUL(double, row_major, add_c, a, b, m, k, n)
void own_add(double *, const double *, const double *, int, int, int);

#ifdef __cplusplus
}
#endif
