#include "base/dtype.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define SCALAR_FUNCTION static inline
#include "base/scalar_math.h"

const DtypeInfo dtype_table[DTYPE_COUNT] = {
#define DTYPE_INFO(id, name, type, category) [DTYPE_##id] = {#name, sizeof(type), CATEGORY_##category},
    [DTYPE_NONE] = {"none", 0, CATEGORY_COUNT}, DTYPES(DTYPE_INFO) HALF_DTYPES(DTYPE_INFO)
#undef DTYPE_INFO
};

Dtype dtype_named(const char *name) {
  for (Dtype type = DTYPE_BOOL; type < DTYPE_COUNT; type++)
    if (strcmp(name, dtype_name(type)) == 0) return type;
  return DTYPE_NONE;
}

Dtype dtype_of_category(Category category, int size) {
  for (Dtype type = DTYPE_BOOL; type < DTYPE_COUNT; type++)
    if (dtype_category(type) == category && dtype_size(type) == size) return type;
  return DTYPE_NONE;
}

Status dtype_promote(Dtype a, Dtype b, Dtype *common) {
  // Types but halves are declared by category and then by size, so within a category the later one holds the earlier.
  Dtype earlier = a < b ? a : b, later = a < b ? b : a;
  if (dtype_is_half(later) && earlier != later && dtype_size(earlier) > 1)
    return dtype_promote(dtype_computed(earlier), DTYPE_F32, common);
  if (earlier == DTYPE_BOOL || dtype_category(earlier) == dtype_category(later))
    *common = later;
  else if (dtype_is_float(later))
    *common = dtype_size(earlier) < dtype_size(later) ? later : DTYPE_F64;
  else if (later == DTYPE_U64)
    return FAIL(STATUS_INVALID, "no type holds both %s and u64; use :cast() on one of them", dtype_name(earlier));
  else
    *common =
        dtype_size(earlier) > dtype_size(later) ? earlier : dtype_of_category(CATEGORY_SIGNED, 2 * dtype_size(later));
  return STATUS_OK;
}

static Bits all_ones(Dtype type) { return UINT64_MAX >> (64 - 8 * dtype_size(type)); }

static Bits float_bits(double value, Dtype type) {
  if (dtype_is_half(type)) return (type == DTYPE_F16 ? f16_of : bf16_of)(sticky_f64(value));
  return type == DTYPE_F32 ? word_of_float((float)value) : bits_of_double(value);
}

Bits dtype_lowest(Dtype type) {
  if (dtype_is_float(type)) return float_bits(-INFINITY, type);
  return dtype_category(type) == CATEGORY_SIGNED ? all_ones(type) / 2 + 1 : 0;
}

Bits dtype_highest(Dtype type) {
  switch (dtype_category(type)) {
  case CATEGORY_BOOL: return 1;
  case CATEGORY_SIGNED: return all_ones(type) / 2;
  case CATEGORY_UNSIGNED: return all_ones(type);
  default: return float_bits(INFINITY, type);
  }
}

Dtype scalar_dtype(Scalar value) {
  return value.kind == SCALAR_BOOLEAN ? DTYPE_BOOL : value.kind == SCALAR_INTEGER ? DTYPE_I64 : DTYPE_F64;
}

Scalar scalar_from_bits(Dtype type, Bits bits) {
  if (type == DTYPE_BOOL) return scalar_boolean(bits != 0);
  if (dtype_is_integer(type)) return scalar_integer((int64_t)((bits ^ dtype_lowest(type)) - dtype_lowest(type)));
  if (dtype_is_half(type)) return scalar_float((type == DTYPE_F16 ? f16_value : bf16_value)((unsigned)bits));
  return scalar_float(type == DTYPE_F32 ? float_of_word((unsigned)bits) : double_of_bits(bits));
}

double dtype_round(Dtype type, double value) { return scalar_from_bits(type, float_bits(value, type)).real; }

bool dtype_overflows(Dtype type, double value) {
  return type != DTYPE_F64 && dtype_is_float(type) && isfinite(value) && isinf(dtype_round(type, value));
}

static bool convert(Scalar value, Dtype type, Bits *bits) {
  if (value.kind == SCALAR_STRING) return false;
  if (dtype_is_float(type)) {
    // Rounding a large integer to f64 first could round it twice.
    double whole = type == DTYPE_F32 ? (float)value.integer : (double)value.integer;
    if (dtype_is_half(type)) whole = sticky_i64(value.integer);
    *bits = float_bits(value.kind == SCALAR_FLOAT ? value.real : whole, type);
    return true;
  }
  if (value.kind == SCALAR_FLOAT) {
    double real = value.real;
    if (real != floor(real)) return false;
    if (type == DTYPE_U64 ? real < 0 || real >= 0x1p64 : real < -0x1p63 || real >= 0x1p63) return false;
    value = scalar_integer(type == DTYPE_U64 ? (int64_t)(uint64_t)real : (int64_t)real);
  }
  *bits = (Bits)value.integer & all_ones(type);
  return scalar_from_bits(type, *bits).integer == value.integer;
}

bool scalar_fits(Scalar value, Dtype type) { return convert(value, type, &(Bits){0}); }

Status scalar_to_bits(Scalar value, Dtype type, Bits *bits) {
  if (convert(value, type, bits)) return STATUS_OK;
  if (value.kind == SCALAR_STRING) return FAIL(STATUS_INVALID, "the text '%.60s' is not a number", value.text);
  if (value.kind == SCALAR_FLOAT) return FAIL(STATUS_INVALID, "%.14g does not fit %s", value.real, dtype_name(type));
  return FAIL(STATUS_INVALID, "%" PRId64 " does not fit %s", value.integer, dtype_name(type));
}
