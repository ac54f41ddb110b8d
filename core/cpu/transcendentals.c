// All of this file is compiled for AVX2 and FMA, without which sleef.h does not declare these functions.
#include "cpu/transcendentals.h"

#ifdef __x86_64__

#include <math.h>
#include <sleef.h>
#include <string.h>

// SLEEF's overflow a little too soon, and there the C library's take over.
#define TO_THE_LIMIT(name, Vector, lanes, kind, sleef)                                                     \
  static Vector name##_to_the_limit(Vector x) {                                                            \
    Vector y = sleef(x);                                                                                   \
    if (!_mm256_movemask_##kind(_mm256_cmp_##kind(y, _mm256_set1_##kind(INFINITY), _CMP_EQ_OQ))) return y; \
    for (int k = 0; k < (lanes); k++)                                                                      \
      if (isinf(y[k])) y[k] = name(x[k]);                                                                  \
    return y;                                                                                              \
  }
TO_THE_LIMIT(exp, __m256d, 4, pd, Sleef_finz_expd4_u10avx2)
TO_THE_LIMIT(expm1, __m256d, 4, pd, Sleef_finz_expm1d4_u10avx2)
TO_THE_LIMIT(log1p, __m256d, 4, pd, Sleef_finz_log1pd4_u10avx2)
TO_THE_LIMIT(log1pf, __m256, 8, ps, Sleef_finz_log1pf8_u10avx2)

#define LOOP(name, Vector, T, function)                                       \
  static void name(void *out, const void *a, const void *unused, int64_t n) { \
    (void)unused;                                                             \
    size_t bytes = (size_t)n * sizeof(T), at = 0;                             \
    Vector x = {0}, y;                                                        \
    for (; at + sizeof x <= bytes; at += sizeof x) {                          \
      memcpy(&y, (const char *)a + at, sizeof y);                             \
      y = function(y);                                                        \
      memcpy((char *)out + at, &y, sizeof y);                                 \
    }                                                                         \
    if (at == bytes) return;                                                  \
    memcpy(&x, (const char *)a + at, bytes - at);                             \
    x = function(x);                                                          \
    memcpy((char *)out + at, &x, bytes - at);                                 \
  }

// X(operator, the function for f32, for f64). Powers are left to the C library, whose are exact wherever they can be,
// and so are sinh and cosh, since SLEEF's overflow too soon.
#define BOTH(X, op, name) X(op, Sleef_finz_##name##f8_u10avx2, Sleef_finz_##name##d4_u10avx2)
// clang-format off
#define FUNCTIONS(X)                                                                            \
  X(EXP, Sleef_finz_expf8_u10avx2, exp_to_the_limit)                                            \
  X(EXPM1, Sleef_finz_expm1f8_u10avx2, expm1_to_the_limit)                                      \
  X(LOG1P, log1pf_to_the_limit, log1p_to_the_limit) BOTH(X, ATAN, atan) BOTH(X, ERF, erf)       \
  BOTH(X, LOG, log) BOTH(X, LOG2, log2) BOTH(X, LOG10, log10) BOTH(X, TANH, tanh)               \
  BOTH(X, SIN, sin) BOTH(X, COS, cos) BOTH(X, TAN, tan) BOTH(X, ASIN, asin) BOTH(X, ACOS, acos)
// clang-format on

#define LOOPS(op, of_floats, of_doubles) \
  LOOP(loop_##op##_F32, __m256, float, of_floats) LOOP(loop_##op##_F64, __m256d, double, of_doubles)
FUNCTIONS(LOOPS)

#define ENTRIES(op, ...) [OP_##op] = {[DTYPE_F32] = loop_##op##_F32, [DTYPE_F64] = loop_##op##_F64},
ApplyLoop *const transcendental_loops[OP_COUNT][DTYPE_COUNT] = {FUNCTIONS(ENTRIES)};

#endif
