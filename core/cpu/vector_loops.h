// The text of the vector loops. A source file includes it once, having defined LOOP as what declares a function for
// its instruction set, and LOOP_TABLE as the name of the table.
#pragma once

#include <string.h>

#include "cpu/formulas.h"
#include "cpu/transcendentals.h"

#define APPLY(ID, T, unused, op, operands, typing)                                                             \
  LOOP void apply_##op##_##ID(void *restrict out, const void *restrict a, const void *restrict b, int64_t n) { \
    ApplyLoop *better = TYPING_##typing == TYPING_REAL ? transcendental_loop(OP_##op, DTYPE_##ID) : NULL;      \
    if (better) {                                                                                              \
      better(out, a, b, n);                                                                                    \
      return;                                                                                                  \
    }                                                                                                          \
    RESULT_TYPE(typing, T) *results = out;                                                                     \
    const T *left = a, *right = (operands) == 2 ? b : a;                                                       \
    for (int64_t i = 0; i < n; i++) results[i] = formula_##op##_##ID(left[i], right[i]);                       \
  }
#define OPERATOR(op, name, operands, typing, ...) EACH_TYPE(APPLY, , , , , op, operands, typing)
#include "base/operators.def"
#undef OPERATOR

#define ALL_ONES(T) (UINT64_MAX >> (64 - 8 * sizeof(T)))
#define TO_BOOL(T, a) ((a) != 0)
#define TO_SIGNED(T, a) (FROM_FLOAT ? SATURATE(T, a, -(int64_t)(ALL_ONES(T) >> 1) - 1, ALL_ONES(T) >> 1) : (T)(a))
#define TO_UNSIGNED(T, a) (FROM_FLOAT ? SATURATE(T, a, 0, ALL_ONES(T)) : (T)(a))
#define TO_FLOAT(T, a) (T)(a)
#define CAST_CASE(ID, name, T, category)                                         \
  case DTYPE_##ID:                                                               \
    for (int64_t i = 0; i < n; i++) ((T *)out)[i] = TO_##category(T, values[i]); \
    break;
#define STICKY_OF(a)                 \
  _Generic(a, float                  \
           : (a), double             \
           : sticky_f64(a), int64_t  \
           : sticky_i64(a), uint64_t \
           : sticky_u64(a), default  \
           : sticky_f64(a))
#define HALF_CASE(ID, name, T, category)                                                \
  case DTYPE_##ID:                                                                      \
    for (int64_t i = 0; i < n; i++) ((T *)out)[i] = (T)name##_of(STICKY_OF(values[i])); \
    break;
#define CAST(ID, From, is_float, unused)                                                  \
  LOOP void cast_##ID(void *restrict out, Dtype to, const void *restrict in, int64_t n) { \
    enum { FROM_FLOAT = (is_float) };                                                     \
    const From *values = in;                                                              \
    switch (to) {                                                                         \
      DTYPES(CAST_CASE)                                                                   \
      HALF_DTYPES(HALF_CASE)                                                              \
    default: break;                                                                       \
    }                                                                                     \
  }
EACH_TYPE(CAST, false, false, false, true, )

#define CAST_HALF(ID, name, T, category)                                                  \
  LOOP void cast_##ID(void *restrict out, Dtype to, const void *restrict in, int64_t n) { \
    (void)to;                                                                             \
    for (int64_t i = 0; i < n; i++) ((float *)out)[i] = name##_value(((const T *)in)[i]); \
  }
HALF_DTYPES(CAST_HALF)

#define SELECT(size, T)                                                                                    \
  LOOP void select_##size(void *restrict out, const uint8_t *restrict condition, const void *restrict yes, \
                          const void *restrict no, int64_t n) {                                            \
    for (int64_t i = 0; i < n; i++) {                                                                      \
      T if_true = ((const T *)yes)[i], if_false = ((const T *)no)[i];                                      \
      ((T *)out)[i] = condition[i] ? if_true : if_false;                                                   \
    }                                                                                                      \
  }
EACH_SIZE(SELECT)

// The common strides are spelt out, since only constant ones vectorise.
#define COPY(size, T)                                                                                       \
  LOOP void copy_##size(void *restrict out, int64_t out_stride, const void *restrict in, int64_t in_stride, \
                        int64_t n) {                                                                        \
    T *to = out;                                                                                            \
    const T *from = in;                                                                                     \
    if (out_stride == 1 && in_stride == 1)                                                                  \
      memcpy(to, from, (size_t)n *(size));                                                                  \
    else if (out_stride == 1 && in_stride == 0)                                                             \
      for (int64_t i = 0; i < n; i++) to[i] = *from;                                                        \
    else if (out_stride == 1 && in_stride == -1)                                                            \
      for (int64_t i = 0; i < n; i++) to[i] = from[-i];                                                     \
    else if (out_stride == -1 && in_stride == 1)                                                            \
      for (int64_t i = 0; i < n; i++) to[-i] = from[i];                                                     \
    else                                                                                                    \
      for (int64_t i = 0; i < n; i++) to[i * out_stride] = from[i * in_stride];                             \
  }
EACH_SIZE(COPY)

#define SPLIT_AND_WEAVE(size, T)                                                                                 \
  LOOP void split_##size(void *restrict evens, void *restrict odds, const void *restrict in, int64_t n) {        \
    for (int64_t i = 0; i < n / 2; i++) {                                                                        \
      ((T *)evens)[i] = ((const T *)in)[2 * i];                                                                  \
      ((T *)odds)[i] = ((const T *)in)[2 * i + 1];                                                               \
    }                                                                                                            \
    if (n % 2) ((T *)evens)[n / 2] = ((const T *)in)[n - 1];                                                     \
  }                                                                                                              \
  LOOP void weave_##size(void *restrict out, const void *restrict evens, const void *restrict odds, int64_t n) { \
    for (int64_t i = 0; i < n / 2; i++) {                                                                        \
      ((T *)out)[2 * i] = ((const T *)evens)[i];                                                                 \
      ((T *)out)[2 * i + 1] = ((const T *)odds)[i];                                                              \
    }                                                                                                            \
    if (n % 2) ((T *)out)[n - 1] = ((const T *)evens)[n / 2];                                                    \
  }
EACH_SIZE(SPLIT_AND_WEAVE)

#define MULTIPLY(ID, T)                                                                                             \
  LOOP void multiply_##ID(char *const *out, char *const *earlier, char *const *later, int64_t n) {                  \
    T *factors = (T *)out[0], *exponents = (T *)out[1];                                                             \
    const T *x = (T *)earlier[0], *x_exponents = (T *)earlier[1], *y = (T *)later[0], *y_exponents = (T *)later[1]; \
    for (int64_t i = 0; i < n; i++) {                                                                               \
      T exponent = x_exponents[i] + y_exponents[i];                                                                 \
      factors[i] = multiply_apart_##ID(x[i], y[i], &exponent);                                                      \
      exponents[i] = exponent;                                                                                      \
    }                                                                                                               \
  }
MULTIPLY(F32, float)
MULTIPLY(F64, double)

#define WIDEN(ID, T)                                                                                                  \
  LOOP unsigned widen_##ID(void *restrict out, const void *restrict in, double factor, const uint8_t *restrict guard, \
                           int64_t n) {                                                                               \
    const T *values = in;                                                                                             \
    uint64_t doubts = 0, *words = out;                                                                                \
    for (int64_t i = 0; i < n; i++) {                                                                                 \
      Wide wide = wide_of(values[i] * factor);                                                                        \
      words[2 * i] = wide.low;                                                                                        \
      words[2 * i + 1] = wide.high;                                                                                   \
      doubts |= may_lose(values[i], factor);                                                                          \
    }                                                                                                                 \
    unsigned losses = 0;                                                                                              \
    for (int64_t i = 0; doubts && i < n; i++) losses |= !guard || guard[i] ? losses_of(values[i], factor) : 0;        \
    return losses;                                                                                                    \
  }
WIDEN(F32, float)
WIDEN(F64, double)

LOOP void count_from(int64_t *out, int64_t first, int64_t n) {
  for (int64_t i = 0; i < n; i++) out[i] = first + i;
}

#define APPLY_ENTRY(ID, T, unused, op) .apply[OP_##op][DTYPE_##ID] = apply_##op##_##ID,
#define CAST_ENTRY(ID, ...) .cast[DTYPE_##ID] = cast_##ID,
#define SIZED_ENTRIES(size, T) \
  .select[size] = select_##size, .copy[size] = copy_##size, .split[size] = split_##size, .weave[size] = weave_##size,
#define OPERATOR(op, ...) EACH_TYPE(APPLY_ENTRY, , , , , op)
const VectorLoops LOOP_TABLE = {
#include "base/operators.def"
    DTYPES(CAST_ENTRY) HALF_DTYPES(CAST_ENTRY) EACH_SIZE(SIZED_ENTRIES).count_from = count_from,
    .widen = {[DTYPE_F32] = widen_F32, [DTYPE_F64] = widen_F64},
    .multiply = {[DTYPE_F32] = multiply_F32, [DTYPE_F64] = multiply_F64}};
#undef OPERATOR
