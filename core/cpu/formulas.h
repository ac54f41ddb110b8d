// The formulas of operators.def as functions, formula_ADD_I8(a, b) and so on, from which all loops are generated.
#pragma once

#include <tgmath.h>

#include "base/operator.h"

#define SCALAR_FUNCTION static inline
#include "base/scalar_math.h"

// X(ID, C type, the argument for its category, ...). Unlike DTYPES it hands arguments on, and the two can be nested.
#define EACH_TYPE(X, on_bool, on_signed, on_unsigned, on_float, ...) \
  X(BOOL, uint8_t, on_bool, __VA_ARGS__)                             \
  X(I8, int8_t, on_signed, __VA_ARGS__)                              \
  X(I16, int16_t, on_signed, __VA_ARGS__)                            \
  X(I32, int32_t, on_signed, __VA_ARGS__)                            \
  X(I64, int64_t, on_signed, __VA_ARGS__)                            \
  X(U8, uint8_t, on_unsigned, __VA_ARGS__)                           \
  X(U16, uint16_t, on_unsigned, __VA_ARGS__)                         \
  X(U32, uint32_t, on_unsigned, __VA_ARGS__)                         \
  X(U64, uint64_t, on_unsigned, __VA_ARGS__)                         \
  X(F32, float, on_float, __VA_ARGS__)                               \
  X(F64, double, on_float, __VA_ARGS__)
_Static_assert(DTYPE_F16 == 12, "EACH_TYPE must list every type but the halves");

// X(size, the type that moves an element of that size without looking at it).
#define EACH_SIZE(X) X(1, uint8_t) X(2, uint16_t) X(4, uint32_t) X(8, uint64_t)

#define TYPE_IF(condition, yes, no) __typeof__(__builtin_choose_expr(condition, (yes)0, (no)0))
#define RESULT_TYPE(typing, type) TYPE_IF(TYPING_##typing == TYPING_COMPARISON, uint8_t, type)

#define NONE 0
#define FORMULA(ID, type, formula, op, typing)                                              \
  static inline RESULT_TYPE(typing, type)                                                   \
      formula_##op##_##ID(type a __attribute__((unused)), type b __attribute__((unused))) { \
    typedef type T;                                                                         \
    typedef TYPE_IF(sizeof(T) == 8, uint64_t, uint32_t) U __attribute__((unused));          \
    enum { BITS = 8 * sizeof(T) };                                                          \
    return (RESULT_TYPE(typing, T))(formula);                                               \
  }
#define OPERATOR(op, name, operands, typing, cost, on_bool, on_signed, on_unsigned, on_float) \
  EACH_TYPE(FORMULA, on_bool, on_signed, on_unsigned, on_float, op, typing)
#include "base/operators.def"
#undef OPERATOR
#undef FORMULA
#undef NONE

// The significand of x * y, whose exponent is added to *exponent.
#define MULTIPLY_APART(ID, T)                                               \
  static inline T multiply_apart_##ID(T x, T y, T *exponent) {              \
    *exponent += formula_EXPONENT_##ID(x, x) + formula_EXPONENT_##ID(y, y); \
    return formula_SIGNIFICAND_##ID(x, x) * formula_SIGNIFICAND_##ID(y, y); \
  }
MULTIPLY_APART(F32, float)
MULTIPLY_APART(F64, double)
