// Element types, single values of them, how two types combine, and shapes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "base/text.h"

#define MAX_LENGTH (INT64_C(1) << 48)

// X(ID, name, C type, category). A bool is one byte that holds 0 or 1.
#define DTYPES(X)                 \
  X(BOOL, bool, uint8_t, BOOL)    \
  X(I8, i8, int8_t, SIGNED)       \
  X(I16, i16, int16_t, SIGNED)    \
  X(I32, i32, int32_t, SIGNED)    \
  X(I64, i64, int64_t, SIGNED)    \
  X(U8, u8, uint8_t, UNSIGNED)    \
  X(U16, u16, uint16_t, UNSIGNED) \
  X(U32, u32, uint32_t, UNSIGNED) \
  X(U64, u64, uint64_t, UNSIGNED) \
  X(F32, f32, float, FLOAT)       \
  X(F64, f64, double, FLOAT)
// No back end computes in these. It moves them, casts to them, and casts them to f32; the builder does the rest.
#define HALF_DTYPES(X) X(F16, f16, uint16_t, FLOAT) X(BF16, bf16, uint16_t, FLOAT)

#define DTYPE_ID(id, ...) DTYPE_##id,
// DTYPE_NONE is zero, so that a zeroed option means "the default".
typedef enum { DTYPE_NONE, DTYPES(DTYPE_ID) HALF_DTYPES(DTYPE_ID) DTYPE_COUNT } Dtype;
#undef DTYPE_ID

typedef enum { CATEGORY_BOOL, CATEGORY_SIGNED, CATEGORY_UNSIGNED, CATEGORY_FLOAT, CATEGORY_COUNT } Category;

typedef struct {
  const char *name;
  int size;
  Category category;
} DtypeInfo;
extern const DtypeInfo dtype_table[DTYPE_COUNT];

static inline const char *dtype_name(Dtype type) { return dtype_table[type].name; }
static inline int dtype_size(Dtype type) { return dtype_table[type].size; }
static inline Category dtype_category(Dtype type) { return dtype_table[type].category; }
static inline bool dtype_is_float(Dtype type) { return dtype_category(type) == CATEGORY_FLOAT; }
static inline bool dtype_is_integer(Dtype type) {
  return dtype_category(type) == CATEGORY_SIGNED || dtype_category(type) == CATEGORY_UNSIGNED;
}
static inline bool dtype_is_half(Dtype type) { return type >= DTYPE_F16; }
// The type in which its values are computed.
static inline Dtype dtype_computed(Dtype type) { return dtype_is_half(type) ? DTYPE_F32 : type; }

// Both give DTYPE_NONE if there is no such type.
Dtype dtype_named(const char *name);
Dtype dtype_of_category(Category category, int size);
// The unsigned type of the same size.
static inline Dtype dtype_unsigned(Dtype type) { return dtype_of_category(CATEGORY_UNSIGNED, dtype_size(type)); }

// NumPy's common type, except that a signed type with u64 is an error. The two halves give f32.
Status dtype_promote(Dtype a, Dtype b, Dtype *common);

// One element as it lies in memory (little-endian), in the low bytes; the others are zero.
typedef uint64_t Bits;

// A value as a script has it. Beside a u64, an integer is a bit pattern.
typedef struct {
  enum { SCALAR_NONE, SCALAR_BOOLEAN, SCALAR_INTEGER, SCALAR_FLOAT, SCALAR_STRING } kind;
  uint32_t length; // of a string
  union {
    int64_t integer; // also a boolean's 0 or 1
    double real;
    const char *text; // borrowed, and followed by a zero byte
  };
} Scalar;

static inline Scalar scalar_boolean(bool value) { return (Scalar){.kind = SCALAR_BOOLEAN, .integer = value}; }
static inline Scalar scalar_integer(int64_t value) { return (Scalar){.kind = SCALAR_INTEGER, .integer = value}; }
static inline Scalar scalar_float(double value) { return (Scalar){.kind = SCALAR_FLOAT, .real = value}; }
static inline Scalar scalar_string(String value) {
  return (Scalar){SCALAR_STRING, (uint32_t)value.length, .text = value.text};
}
static inline String scalar_text(Scalar value) { return (String){value.text, value.length}; }
static inline double scalar_real(Scalar value) {
  return value.kind == SCALAR_FLOAT ? value.real : (double)value.integer;
}

// bool, i64 or f64.
Dtype scalar_dtype(Scalar value);
Scalar scalar_from_bits(Dtype type, Bits bits);
// Floats round to a float type. An integer type takes whole numbers in its range, bool takes 0 and 1, and every type
// takes a boolean. Anything else is an error that names the value and the type.
Status scalar_to_bits(Scalar value, Dtype type, Bits *bits);
bool scalar_fits(Scalar value, Dtype type);
// To the nearest value of a float type.
double dtype_round(Dtype type, double value);
// Whether a finite value rounds to infinity.
bool dtype_overflows(Dtype type, double value);

// The least and greatest values; infinities for floats.
Bits dtype_lowest(Dtype type);
Bits dtype_highest(Dtype type);

// ---- Shapes: the dimensions of an array whose elements lie in row order ----

enum { MAX_RANK = 64 }; // NumPy's own limit

typedef struct {
  int rank;
  int64_t extents[MAX_RANK]; // not negative
} Shape;

static inline bool shapes_equal(const Shape *a, const Shape *b) {
  bool same = a->rank == b->rank;
  for (int axis = 0; same && axis < a->rank; axis++) same = a->extents[axis] == b->extents[axis];
  return same;
}

// How many elements the shape holds; MAX_LENGTH + 1 stands for anything more than MAX_LENGTH.
static inline int64_t shape_length(const Shape *shape) {
  int64_t length = 1;
  for (int axis = 0; axis < shape->rank; axis++)
    if (__builtin_mul_overflow(length, shape->extents[axis], &length) || length > MAX_LENGTH) length = MAX_LENGTH + 1;
  return length;
}
