// Helpers for the formulas in operators.def, compiled both as C and as CUDA C, so it includes nothing.
// The includer provides the math functions for both float types, and SCALAR_FUNCTION.
#pragma once

// Dividing by -1 is kept from the hardware, which traps on the least integer.
#define FLOOR_DIV(a, b) ((b) == 0 || (b) == -1 ? 0 - (U)(a) : (U)((a) / (b) - ((a) % (b) != 0 && ((a) ^ (b)) < 0)))
#define FLOOR_MOD(a, b) ((b) == 0 || (b) == -1 ? 0 : TOWARD_DIVISOR((a) % (b), b))
#define TOWARD_DIVISOR(rest, b) ((rest) != 0 && ((rest) < 0) != ((b) < 0) ? (rest) + (b) : (rest))

#define SHIFT_UP(a, count) ((count) < BITS ? (U)(a) << (count) : 0)
#define SHIFT_DOWN(a, count) ((count) < BITS ? ((U)(a) & ((U)-1 >> (sizeof(U) * 8 - BITS))) >> (count) : 0)

// These commute exactly (one NaN, and -0 below +0), so any order of combining gives the same bits.
#define FLOAT_MIN(a, b) ((a) < (b) ? (a) : (b) < (a) ? (b) : (a) != (b) ? (T)NAN : (a) == 0 ? -(-(a) - (b)) : (a))
#define FLOAT_MAX(a, b) ((a) > (b) ? (a) : (b) > (a) ? (b) : (a) != (b) ? (T)NAN : (a) == 0 ? (a) + (b) : (a))

// A float as the integer type T, whose range is lowest..highest: truncated, saturated, and 0 for NaN.
#define SATURATE(T, a, lowest, highest) \
  ((a) >= (double)(highest) ? (T)(highest) : (a) > (double)(lowest) ? (T)(a) : (a) == (a) ? (T)(lowest) : (T)0)

// Floats are taken apart by their top 32 bits, in which the exponent's field starts at bit FIELD.
#define FIELD (BITS == 32 ? 23 : 20)
#define BIAS (BITS == 32 ? 127 : 1023)
#define TOP_WORD(a) (BITS == 32 ? word_of_float((float)(a)) : top_word_of_double((double)(a)))
#define OF_TOP_WORD(word) (BITS == 32 ? (T)float_of_word(word) : (T)double_of_top_word(word))
// Around this word, floats count in ones. That is quicker than converting between them and integers.
#define ORIGIN ((BIAS + FIELD) << FIELD | 1 << (FIELD - 1))
// Without the field's last two bits a significand is from 1/2 to 8, and the power of two that makes it is always
// normal. So zeros, subnormals, infinities and NaN need no branch.
#define COARSE_FIELD(a) (TOP_WORD(a) & (0x80000000U - (4U << FIELD)))
#define SIGNIFICAND_OF(a) ((a)*OF_TOP_WORD(((2U * BIAS - 1) << FIELD) - COARSE_FIELD(a)))
#define EXPONENT_OF(a) (OF_TOP_WORD(ORIGIN + (COARSE_FIELD(a) >> FIELD)) - OF_TOP_WORD(ORIGIN + BIAS - 1))
// 2^(b / 2) for an even b, kept normal. Applied twice, that still overflows or underflows a product of two
// significands.
#define HALF_SCALE(b)                                                                                              \
  OF_TOP_WORD((unsigned)(offset_within((int)TOP_WORD((b) + OF_TOP_WORD(ORIGIN)), ORIGIN, 2 * BIAS - 2) + 2 * BIAS) \
              << (FIELD - 1))

SCALAR_FUNCTION int offset_within(int value, int centre, int reach) {
  value = value < centre + reach ? value : centre + reach;
  return (value > centre - reach ? value : centre - reach) - centre;
}

typedef union {
  float real;
  unsigned bits;
} FloatBits;

typedef union {
  double real;
  unsigned long long bits;
} DoubleBits;

SCALAR_FUNCTION unsigned word_of_float(float a) {
  FloatBits both = {a};
  return both.bits;
}

SCALAR_FUNCTION unsigned top_word_of_double(double a) {
  DoubleBits both = {a};
  return (unsigned)(both.bits >> 32);
}

SCALAR_FUNCTION float float_of_word(unsigned word) {
  FloatBits both;
  both.bits = word;
  return both.real;
}

SCALAR_FUNCTION double double_of_top_word(unsigned word) {
  DoubleBits both;
  both.bits = (unsigned long long)word << 32;
  return both.real;
}

SCALAR_FUNCTION unsigned long long multiply_high(unsigned long long a, unsigned long long b) {
  unsigned long long a_low = (unsigned)a, a_high = a >> 32, b_low = (unsigned)b, b_high = b >> 32;
  unsigned long long middle = a_high * b_low + (a_low * b_low >> 32);
  return a_high * b_high + (middle >> 32) + ((a_low * b_high + (unsigned)middle) >> 32);
}

// The first two words of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), the counter's upper half being zero.
SCALAR_FUNCTION unsigned long long philox(unsigned long long counter, unsigned long long key) {
  unsigned c0 = (unsigned)counter, c1 = (unsigned)(counter >> 32), c2 = 0, c3 = 0;
  unsigned k0 = (unsigned)key, k1 = (unsigned)(key >> 32);
  for (int step = 0; step < 10; step++) {
    unsigned long long p0 = 0xD2511F53ULL * c0, p1 = 0xCD9E8D57ULL * c2;
    c0 = (unsigned)(p1 >> 32) ^ c1 ^ k0;
    c1 = (unsigned)p1;
    c2 = (unsigned)(p0 >> 32) ^ c3 ^ k1;
    c3 = (unsigned)p0;
    k0 += 0x9E3779B9U;
    k1 += 0xBB67AE85U;
  }
  return (unsigned long long)c1 << 32 | c0;
}

SCALAR_FUNCTION unsigned long long bits_of_double(double a) {
  DoubleBits both = {a};
  return both.bits;
}

SCALAR_FUNCTION double double_of_bits(unsigned long long bits) {
  DoubleBits both;
  both.bits = bits;
  return both.real;
}

SCALAR_FUNCTION unsigned count_ones(unsigned long long a) {
  a -= a >> 1 & 0x5555555555555555ULL;
  a = (a & 0x3333333333333333ULL) + (a >> 2 & 0x3333333333333333ULL);
  return (unsigned)(((a + (a >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56);
}

// ---- Halves, as the low bits of a word ----
// They round to the nearest, and between two to the even one. NaN comes out as from a GPU's instructions.

SCALAR_FUNCTION float bf16_value(unsigned half) { return float_of_word(half << 16); }

#ifndef HAS_HALF_INSTRUCTIONS
SCALAR_FUNCTION unsigned bf16_of(float a) {
  unsigned word = word_of_float(a);
  return a != a ? 0x7FFF : (word + 0x7FFF + (word >> 16 & 1)) >> 16;
}

// The biases of the exponents are 112 apart.
SCALAR_FUNCTION float f16_value(unsigned half) {
  int size = (int)(half & 0x7FFF);
  unsigned word = size < 0x400 ? word_of_float((float)size * 0x1p-24F) : ((unsigned)size << 13) + (112U << 23);
  return float_of_word(size > 0x7C00 ? 0x7FFFFFFF : (size == 0x7C00 ? 0x7F800000 : word) | (half & 0x8000) << 16);
}

// Around 0.5, floats count in the least f16.
SCALAR_FUNCTION unsigned f16_of(float a) {
  unsigned word = word_of_float(a) & 0x7FFFFFFF;
  float size = float_of_word(word);
  unsigned half = size < 0x1p-14F ? word_of_float(size + 0.5F) - word_of_float(0.5F)
                                  : (word - (112U << 23) + 0xFFF + (word >> 13 & 1)) >> 13;
  return a != a ? 0x7FFF : (size < 0x1p16F ? half : 0x7C00) | (word_of_float(a) >> 16 & 0x8000);
}
#endif

// An f32 that rounds to the same half as the number does. Bits too low for that stick to one that it keeps.
#define STICKY(bits, low) (((bits) | (((bits) & (low)) + (low))) & ~(low))

SCALAR_FUNCTION float sticky_f64(double a) { return (float)double_of_bits(STICKY(bits_of_double(a), 0xFFFFFFFFFFULL)); }

SCALAR_FUNCTION float sticky_u64(unsigned long long a) {
  return sticky_f64((double)(a >> 53 ? STICKY(a, 0x7FFULL) : a));
}

SCALAR_FUNCTION float sticky_i64(long long a) {
  float size = sticky_u64(a < 0 ? 0 - (unsigned long long)a : (unsigned long long)a);
  return a < 0 ? -size : size;
}

// ---- Floats as keys ----
// Unsigned numbers in the order of FLOAT_MAX, from 0 for -inf. With the sign flipped, in the order of FLOAT_MIN.

#define DEFINE_KEYS(bits, U, infinity)                                                                  \
  SCALAR_FUNCTION U key_of_f##bits(U a) {                                                               \
    U magnitude = a << 1 >> 1;                                                                          \
    return magnitude > (infinity) ? ~(U)0 : a == magnitude ? (infinity) + 1 + a : (infinity)-magnitude; \
  }                                                                                                     \
  SCALAR_FUNCTION U f##bits##_of_key(U key, U flip) {                                                   \
    U a = key > (infinity) ? key - (infinity)-1 : ((infinity)-key) | (U)1 << ((bits)-1);                \
    return key == ~(U)0 ? (infinity) | (infinity) >> 1 : a ^ flip;                                      \
  }
DEFINE_KEYS(32, unsigned, 0x7F800000U)
DEFINE_KEYS(64, unsigned long long, 0x7FF0000000000000ULL)

// ---- Exact sums ----
// Floats are aligned, which makes them whole numbers below 2^96, and those add as wide integers. A scale is the
// exponent's field of the largest f64 that fits.

enum { WIDE_SCALE = 1023 + 95, NO_FIELD = 2047 };
// What a sum has met that a wide integer cannot tell.
enum { MET_NAN = 1, MET_INFINITY = 2, MET_MINUS_INFINITY = 4, MET_MINUS_ZERO = 8, MET_ORDINARY = 16 };
// Why a float is not what its wide integer says.
enum { LOST_LOW_BITS = 1, LOST_HIGH_BITS = 2, LOST_CLASS = 4, LOSS_FLAGS = 3 };

typedef struct {
  unsigned long long low, high;
} Wide;

SCALAR_FUNCTION unsigned long long field_of(unsigned long long bits) { return bits >> 52 & NO_FIELD; }

SCALAR_FUNCTION unsigned long long class_of(unsigned long long bits) {
  if (field_of(bits) != NO_FIELD) return bits == 1ULL << 63 ? MET_MINUS_ZERO : MET_ORDINARY;
  return bits << 12 ? MET_NAN : bits >> 63 ? MET_MINUS_INFINITY : MET_INFINITY;
}

// The greatest scale that cuts nothing off.
SCALAR_FUNCTION unsigned long long greatest_scale(unsigned long long bits) {
  unsigned long long field = field_of(bits), digits = bits | 1ULL << 52;
  if (field == NO_FIELD || bits << 1 == 0) return 2 * NO_FIELD;
  return field + !field + 95 - 52 + field_of(bits_of_double((double)(digits & (0 - digits)))) - 1023;
}

// a * 2^(up - down), in two steps, of which the first loses nothing that the second would keep.
SCALAR_FUNCTION double rescale(double a, unsigned long long up, unsigned long long down) {
  unsigned long long fields = 2 * 1023ULL + up - down;
  return a * double_of_bits(fields / 2 << 52) * double_of_bits((fields - fields / 2) << 52);
}

SCALAR_FUNCTION double align(double a, unsigned long long scale) { return trunc(rescale(a, WIDE_SCALE, scale)); }

// Around these, floats count in 2^48 and in ones. That splits one into two digits sooner than shifts would.
#define HIGH_ORIGIN 0x1.8p100
#define LOW_ORIGIN 0x1.8p52
#define LOW_DIGIT(a) ((a) - ((a) + HIGH_ORIGIN - HIGH_ORIGIN))

SCALAR_FUNCTION Wide wide_of(double aligned) {
  unsigned long long high = bits_of_double(aligned + HIGH_ORIGIN) - bits_of_double(HIGH_ORIGIN);
  unsigned long long low = bits_of_double(LOW_DIGIT(aligned) + LOW_ORIGIN) - bits_of_double(LOW_ORIGIN);
  high += (unsigned long long)((long long)low >> 48);
  Wide wide = {high << 48 | (low & 0xFFFFFFFFFFFFULL), (unsigned long long)((long long)high >> 16)};
  return wide;
}

#define IS_WHOLE(a) (LOW_DIGIT(a) + LOW_ORIGIN - LOW_ORIGIN == LOW_DIGIT(a))

SCALAR_FUNCTION bool is_aligned(double a) { return (int)(fabs(a) < 0x1p96) & IS_WHOLE(a); }

// Of wide_of(a * factor), where the factor is a power of two, at least 1.
SCALAR_FUNCTION unsigned losses_of(double a, double factor) {
  if (class_of(bits_of_double(a)) != MET_ORDINARY) return LOST_CLASS;
  return is_aligned(a * factor) ? 0 : fabs(a * factor) < 0x1p96 ? LOST_LOW_BITS : LOST_HIGH_BITS;
}

// Sooner told, and seldom true if there are none.
SCALAR_FUNCTION bool may_lose(double a, double factor) {
  return (int)!is_aligned(a * factor) | (top_word_of_double(a) == 0x80000000U);
}

SCALAR_FUNCTION Wide wide_add(Wide a, Wide b) {
  Wide sum = {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
  return sum;
}

// To the nearest float of that many bits, and between two to the even one.
SCALAR_FUNCTION double wide_round(unsigned long long high, unsigned long long low, int bits) {
  double factor = high >> 63 ? -1 : 1;
  if (high >> 63) {
    high = ~high + (low == 0);
    low = 0 - low;
  }
  if (high) {
    // The conversion may round up and so shift once too often, which still leaves the last bit far below those kept.
    unsigned long long shift = field_of(bits_of_double((double)high)) - 1022;
    low = high << (64 - shift) | low >> (shift - 1) >> 1 | (low << (64 - shift) != 0);
    factor *= double_of_bits((1023 + shift) << 52);
  }
  return factor * (bits == 32 ? (double)(float)low : (double)low);
}

#define MET_BOTH_INFINITIES (MET_INFINITY | MET_MINUS_INFINITY)
#define WITH_CLASSES(sum, met)                                                                    \
  ((met)&MET_NAN || ((met)&MET_BOTH_INFINITIES) == MET_BOTH_INFINITIES ? (T)NAN                   \
   : (met)&MET_BOTH_INFINITIES ? (T)((met)&MET_INFINITY ? 1 : -1) * (T)float_of_word(0x7F800000U) \
   : (met) == MET_MINUS_ZERO   ? -(T)0                                                            \
                               : (sum))

// The exact sum of just two. It differs from a + b where the cut turns a little more than a half into a tie.
SCALAR_FUNCTION double add_exactly(double a, double b) {
  unsigned long long scale = field_of(bits_of_double(fabs(a) > fabs(b) ? a : b));
  return scale == NO_FIELD ? a + b : rescale(align(a, scale) + align(b, scale), scale, WIDE_SCALE);
}
