// The innermost loops, each over n elements. What a loop writes never overlaps what it reads. Strides are in elements.
#pragma once

#include "base/operator.h"

// Tables of loops that only move elements are indexed by the element's size.
enum { SIZE_LIMIT = sizeof(Bits) + 1 };

typedef void ApplyLoop(void *out, const void *a, const void *b, int64_t n);
typedef void CastLoop(void *out, Dtype to, const void *in, int64_t n);
typedef void SelectLoop(void *out, const uint8_t *condition, const void *yes, const void *no, int64_t n);
typedef void CopyLoop(void *out, int64_t out_stride, const void *in, int64_t in_stride, int64_t n);
// Between n elements and those at their even and odd places.
typedef void SplitLoop(void *evens, void *odds, const void *in, int64_t n);
typedef void WeaveLoop(void *out, const void *evens, const void *odds, int64_t n);
// Of products that carry their exponents apart, in two columns. Unlike the others, it may work in place.
typedef void MultiplyLoop(char *const *out, char *const *earlier, char *const *later, int64_t n);

// Writes wide_of(value * factor) for each float, and returns the losses of those for which the guard holds.
typedef unsigned WidenLoop(void *out, const void *in, double factor, const uint8_t *guard, int64_t n);

// The loops that vectorise, compiled once for each instruction set. All sets give the same results.
typedef struct {
  ApplyLoop *apply[OP_COUNT][DTYPE_COUNT];
  CastLoop *cast[DTYPE_COUNT]; // by the type read; halves go only to f32
  SelectLoop *select[SIZE_LIMIT];
  CopyLoop *copy[SIZE_LIMIT];
  SplitLoop *split[SIZE_LIMIT];
  WeaveLoop *weave[SIZE_LIMIT];
  MultiplyLoop *multiply[DTYPE_COUNT];
  WidenLoop *widen[DTYPE_COUNT];
  void (*count_from)(int64_t *out, int64_t first, int64_t n);
} VectorLoops;

extern const VectorLoops baseline_loops;
// The best that this processor runs.
const VectorLoops *vector_loops(void);

static inline void copy_elements(void *out, int64_t out_stride, const void *in, int64_t in_stride, int64_t n,
                                 int size) {
  vector_loops()->copy[size](out, out_stride, in, in_stride, n);
}

static inline void fill_elements(void *out, const void *element, int64_t n, int size) {
  copy_elements(out, 1, element, 0, n, size);
}

// Computed as an integer, because element 0 of a region, or an index that a guard rules out, may lie anywhere.
static inline void *element_address(const void *origin, int64_t index, int64_t stride_bytes) {
  return (void *)((uintptr_t)origin + (uintptr_t)index * (uintptr_t)stride_bytes);
}

// The loops that go element by element. `heads` and `guard` may be NULL.
// A scan goes on from the state in out[-1].
typedef void ScanLoop(void *out, const void *in, const uint8_t *heads, int64_t n);
// The same for the columns of a scan with a factor; see scan_factor().
typedef void FactorLoop(char *const *out, char *const *in, const uint8_t *heads, int64_t n);
typedef void ScatterLoop(void *origin, int64_t stride, const int64_t *index, const uint8_t *guard, const void *in,
                         int64_t n);
typedef void FetchLoop(void *out, const void *origin, int64_t stride, const int64_t *index, const uint8_t *guard,
                       int64_t n);

// Filled for the operators that a scan or a scatter can name, and NULL for the others.
extern ScanLoop *const scan_loops[OP_COUNT][DTYPE_COUNT];
extern ScatterLoop *const scatter_loops[OP_COUNT][DTYPE_COUNT];
extern FactorLoop *const factor_loops[2][DTYPE_COUNT]; // of products, and of recurrences
extern FetchLoop *const fetch_loops[SIZE_LIMIT];
