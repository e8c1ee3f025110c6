// The macros that utils/testers/fuzz_unflatten.py writes loops in, and their driver.
// With CHECKED, undefined behaviour abandons the input instead.
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  int64_t Begin, End, Step, Extents[4];
} Input;
typedef uint64_t Loop(const Input *In, uint64_t *restrict Trace);
enum { MaxTrips = 1000, TraceSize = 40 * MaxTrips, TableSize = 512 };
enum { ScratchSize = 1 << 14 };
extern uint32_t Table[TableSize];
// Takes any 32-bit subscript. It holds zeros, except near where types wrap.
extern uint8_t *Far;
// Extents are kept in the middle, where a loop's stores may hit them.
extern uint64_t Scratch[ScratchSize];

#define ACCESS(X) (*Trace++ = (X))
#define DATA(X) ((X) * 0x9E3779B97F4A7C15u * (uint64_t)In->End + In->Begin)
#define INPUTS(T)                                                              \
  T begin = In->Begin, end = In->End, step = In->Step, e0 = In->Extents[0],    \
    e1 = In->Extents[1], e2 = In->Extents[2], e3 = In->Extents[3]
#define HOLD_EXTENTS(T)                                                        \
  T *held = (T *)&Scratch[ScratchSize / 2];                                    \
  uint8_t *bytes = (uint8_t *)held + (uint64_t)In->Step * 37 % 400 - 300;      \
  held[0] = e0, held[1] = e1, held[2] = e2, held[3] = e3;                      \
  __asm__("" : "+r"(held), "+r"(bytes) : : "memory")
#define FLOOR_DIV(X, D) (DIV(X, D) - (REM(X, D) != 0 && ((X) < 0) != ((D) < 0)))
#define AFFINE_DIV(X, D) ((X) < 0 ? ~DIV(~(X), D) : DIV(X, D))
#define FLOOR_MOD(X, D) (REM(X, D) < 0 ? ADD(REM(X, D), D) : REM(X, D))

#ifndef CHECKED
#define LOOP(Name) uint64_t Name(const Input *In, uint64_t *restrict Trace)
#define LIMIT(Trips)
#define FAR(X) Far[X]
#define POKE(X) (bytes[X] = 9)
#define TABLE(X) Table[TableSize / 2 + (int64_t)(X)]
#define ADD(A, B) ((A) + (B))
#define SUB(A, B) ((A) - (B))
#define MUL(A, B) ((A) * (B))
#define DIV(A, B) ((A) / (B))
#define REM(A, B) ((A) % (B))
#else
#define LOOP(Name)                                                             \
  uint64_t checked_##Name(const Input *In, uint64_t *restrict Trace)
#define LIMIT(Trips) require((Trips) < MaxTrips)
#define TABLE(X)                                                               \
  (require((uint64_t)(X) + 128 < 384), Table[TableSize / 2 + (int64_t)(X)])
#define FAR(X) readFar(X)
#define POKE(X) (require((uint64_t)(X) + 60000 < 120000), bytes[X] = 9)
#define OPERATE(Check, A, B)                                                   \
  ({                                                                           \
    __auto_type Left = (A);                                                    \
    __auto_type Right = (B);                                                   \
    __typeof__(Left + Right) X = Left, Y = Right, Result;                      \
    int Signed = (__typeof__(X))-1 < 0;                                        \
    Check;                                                                     \
    Result;                                                                    \
  })
#define WRAP(Builtin) require(!Builtin(X, Y, &Result) || !Signed)
#define DIVIDE(Operator)                                                       \
  require(Y && !(Signed && Y == -1 && __builtin_mul_overflow(X, Y, &Result))); \
  Result = X Operator Y
#define ADD(A, B) OPERATE(WRAP(__builtin_add_overflow), A, B)
#define SUB(A, B) OPERATE(WRAP(__builtin_sub_overflow), A, B)
#define MUL(A, B) OPERATE(WRAP(__builtin_mul_overflow), A, B)
#define DIV(A, B) OPERATE(DIVIDE(/), A, B)
#define REM(A, B) OPERATE(DIVIDE(%), A, B)

uint32_t Table[TableSize];
uint8_t *Far;
uint64_t Scratch[ScratchSize];
static jmp_buf Abandon;
static uint64_t State;

static void require(int Condition) {
  if (!Condition)
    longjmp(Abandon, 1);
}

static uint8_t readFar(int64_t Subscript) {
  require(Subscript >= INT32_MIN && Subscript <= UINT32_MAX);
  return Far[Subscript];
}

static uint64_t below(uint64_t Bound) {
  State = State * 6364136223846793005u + 1442695040888963407u;
  return (State >> 33) % Bound;
}

static void mapFar(void) {
  const int64_t Marks[] = {INT32_MIN, 0, INT32_MAX, UINT32_MAX},
                Margin = 1 << 18;
  Far = mmap(NULL, (size_t)1 << 33, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (Far == MAP_FAILED) {
    perror("mmap");
    _exit(1);
  }
  Far += Margin - (int64_t)INT32_MIN;
  for (int Mark = 0; Mark < 4; ++Mark)
    for (int64_t Offset = -Margin; Offset < Margin; ++Offset)
      Far[Marks[Mark] + Offset] = below(256);
}

// A power of two at which some type wraps, or a half or root of one.
static uint64_t drawEdge(void) {
  static const int Bits[] = {7, 8, 15, 16, 30, 31, 31, 32, 32, 62, 63, 63};
  return (uint64_t)1 << Bits[below(12)];
}

static int64_t drawExtent(void) {
  switch (below(16)) {
  case 0:
    return -below(20);
  case 1:
    return drawEdge() - below(3);
  case 2 ... 6:
    return 1 + below(7);
  case 7 ... 9:
    return 8 << below(4);
  default:
    return 8 + below(60);
  }
}

static Input drawInput(void) {
  Input In;
  const uint64_t Starts[] = {0, below(100), below(100000), -below(100),
                             drawEdge() - below(400)};
  In.Begin = Starts[below(5)];
  In.Step = below(4) ? drawExtent() : drawEdge() >> below(8);
  In.End = In.Begin +
           below(below(2) ? 40 : 600) * (below(4) ? 1u : (uint64_t)In.Step);
  for (int I = 0; I < 4; ++I)
    In.Extents[I] = drawExtent();
  for (int I = 0; I < 256; ++I)
    Table[TableSize / 2 + I] = below(100);
  return In;
}

// Returns 1 if the loops agree, -1 if they differ, and 0 for a rejected input.
static int compare(Loop *Checked, Loop *Optimised, const Input *In) {
  static uint64_t Expected[TraceSize], Got[TraceSize];
  if (setjmp(Abandon)) {
    memset(Expected, 0, sizeof Expected);
    return 0;
  }
  uint64_t Result = Checked(In, Expected);
  int Same = Optimised(In, Got) == Result && !memcmp(Expected, Got, sizeof Got);
  memset(Expected, 0, sizeof Expected);
  memset(Got, 0, sizeof Got);
  return Same ? 1 : -1;
}

#define DECLARE(Name) Loop Name, checked_##Name;
#define LIST(Name) {#Name, checked_##Name, Name},
ALL_LOOPS(DECLARE)

int main(void) {
  static const struct {
    const char *Name;
    Loop *Checked, *Optimised;
  } Loops[] = {ALL_LOOPS(LIST)};
  long Compared = 0;
  mapFar();
  alarm(300); // A wrong trip count may never end.
  for (size_t I = 0; I < sizeof Loops / sizeof *Loops; ++I) {
    State = 0;
    for (int Round = 0; Round < 400; ++Round) {
      Input In = drawInput();
      int Outcome = compare(Loops[I].Checked, Loops[I].Optimised, &In);
      if (Outcome < 0) {
        printf("%s differs: begin %ld, end %ld, step %ld, extents %ld %ld %ld "
               "%ld\n",
               Loops[I].Name, In.Begin, In.End, In.Step, In.Extents[0],
               In.Extents[1], In.Extents[2], In.Extents[3]);
        return 1;
      }
      Compared += Outcome;
    }
  }
  printf("%ld\n", Compared);
}
#endif
