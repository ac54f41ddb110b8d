// Between floats and decimal digits, both ways exactly.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Of a decimal number, "inf", "infinity" or "nan". Out of range, it is zero or an infinity.
double nearest_float(const char *text, const char *end);

typedef struct {
  uint64_t digits;
  int exponent; // of ten
} Decimal;

// The fewest digits that give its size back. It is finite, and not zero.
Decimal shortest_decimal(double value);

#ifdef __cplusplus
}
#endif
