// The loops that go element by element: scans, scatters and fetches.
#include "cpu/formulas.h"
#include "cpu/loops.h"

// Enough random accesses in flight to cover the latency of memory.
enum { PREFETCH_DISTANCE = 32 };

#define EACH_NAMED(X) \
  NAMED(X, ADD)       \
  NAMED(X, MUL) NAMED(X, MIN) NAMED(X, MAX) NAMED(X, AND) NAMED(X, OR) NAMED(X, XOR) NAMED(X, FIRST) NAMED(X, LAST)
#define NAMED(X, op) EACH_TYPE(X, , , , , op)

#define SCAN(ID, T, unused, op)                                                                                \
  static void scan_##op##_##ID(void *restrict out, const void *restrict in, const uint8_t *heads, int64_t n) { \
    const T *values = in;                                                                                      \
    T *states = out, state = states[-1];                                                                       \
    if (heads) {                                                                                               \
      for (int64_t i = 0; i < n; i++)                                                                          \
        states[i] = state = heads[i] ? values[i] : formula_##op##_##ID(state, values[i]);                      \
    } else {                                                                                                   \
      _Pragma("GCC unroll 4") for (int64_t i = 0; i < n; i++) states[i] = state =                              \
          formula_##op##_##ID(state, values[i]);                                                               \
    }                                                                                                          \
  }
EACH_NAMED(SCAN)

#define SCATTER(ID, T, unused, op)                                                                                     \
  static void scatter_##op##_##ID(void *origin, int64_t stride, const int64_t *index, const uint8_t *guard,            \
                                  const void *in, int64_t n) {                                                         \
    int64_t pitch = stride * (int64_t)sizeof(T);                                                                       \
    for (int64_t i = 0; i < n; i++) {                                                                                  \
      if (i + PREFETCH_DISTANCE < n) __builtin_prefetch(element_address(origin, index[i + PREFETCH_DISTANCE], pitch)); \
      if (guard && !guard[i]) continue;                                                                                \
      T *slot = element_address(origin, index[i], pitch);                                                              \
      *slot = formula_##op##_##ID(*slot, ((const T *)in)[i]);                                                          \
    }                                                                                                                  \
  }
EACH_NAMED(SCATTER)

#define FETCH(size, T)                                                                                                 \
  static void fetch_##size(void *restrict out, const void *origin, int64_t stride, const int64_t *index,               \
                           const uint8_t *guard, int64_t n) {                                                          \
    int64_t pitch = stride * (size);                                                                                   \
    for (int64_t i = 0; i < n; i++) {                                                                                  \
      if (i + PREFETCH_DISTANCE < n) __builtin_prefetch(element_address(origin, index[i + PREFETCH_DISTANCE], pitch)); \
      ((T *)out)[i] = !guard || guard[i] ? *(const T *)element_address(origin, index[i], pitch) : 0;                   \
    }                                                                                                                  \
  }
EACH_SIZE(FETCH)

#define SCAN_ENTRY(ID, T, unused, op) [OP_##op][DTYPE_##ID] = scan_##op##_##ID,
#define SCATTER_ENTRY(ID, T, unused, op) [OP_##op][DTYPE_##ID] = scatter_##op##_##ID,
#define FETCH_ENTRY(size, T) [size] = fetch_##size,
ScanLoop *const scan_loops[OP_COUNT][DTYPE_COUNT] = {EACH_NAMED(SCAN_ENTRY)};
ScatterLoop *const scatter_loops[OP_COUNT][DTYPE_COUNT] = {EACH_NAMED(SCATTER_ENTRY)};
FetchLoop *const fetch_loops[SIZE_LIMIT] = {EACH_SIZE(FETCH_ENTRY)};
