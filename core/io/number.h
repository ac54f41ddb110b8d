// Numbers as text, whatever the host's locale. What every cell of a large file passes through is inline.
// A scan matches the whole of [text, end), and the byte at `end` can be read and continues no number.
#pragma once

#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "io/floats.h"

// A decimal number, NaN or an infinity. Scanning is cheaper than converting, and tells enough to choose a type.
typedef struct {
  const char *text, *end;
  uint64_t digits;  // without the point
  int64_t exponent; // of ten, to apply to the digits
  bool negative, has_point;
  bool whole;       // has neither a point nor an exponent
  bool zero_padded; // as in 00123
  bool is_word;     // NaN or an infinity
  bool incomplete;  // only the text has the value: the digits overflowed, or it is a word
} Number;

// As programs write it.
bool scan_number(const char *text, const char *end, Number *number);

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool is_letter(char c) { return (c | ' ') >= 'a' && (c | ' ') <= 'z'; }
static inline const char *skip_sign(const char *at) { return at + (*at == '-' || *at == '+'); }

// Wraps around.
static inline const char *append_digits(const char *at, uint64_t *digits) {
  uint64_t value = *digits;
  for (; is_digit(*at); at++) value = 10 * value + (unsigned)(*at - '0');
  *digits = value;
  return at;
}

enum { DIGITS_THAT_FIT = 19 };

enum { MAX_EXACT_POWER = 22 };
extern const double powers_of_ten[MAX_EXACT_POWER + 1];

// The nearest f64. Where f64 holds both the digits and the power of ten exactly, one operation rounds correctly
// (Clinger, 1990), and the text need not be scanned again.
static inline double number_value(const Number *number) {
  int64_t power = number->exponent < 0 ? -number->exponent : number->exponent;
  if (number->incomplete || number->digits > UINT64_C(1) << 53 || power > MAX_EXACT_POWER)
    return nearest_float(number->text, number->end);
  double digits = (double)(int64_t)number->digits;
  double size = number->exponent < 0 ? digits / powers_of_ten[power] : digits * powers_of_ten[power];
  return number->negative ? -size : size;
}

// Whether it is finite, but too large for f64. Twenty digits times 1e280 are in range.
static inline bool number_overflows(const Number *number) {
  return (number->exponent > 280 || number->incomplete) && !number->is_word && isinf(number_value(number));
}

typedef struct {
  Number number; // whose text is `plain`
  bool odd_sign; // an accountant's (5) or 5-
  char plain[400];
} LocalNumber;

// As people write it: with that decimal mark, '.' or ',', and perhaps with thousands marks or a typesetter's minus.
bool scan_local_number(const char *text, const char *end, char decimal, LocalNumber *local);

enum { SPELLING_BYTES = 40 };
// Returns their end.
char *spell_digits(uint64_t digits, char *text);
// Returns the length, of text that scans as the very same value: with no needless digits, and a point or an exponent.
size_t spell_float(double value, char text[SPELLING_BYTES]);

locale_t c_locale(void);
static inline bool starts_with(const char *text, size_t length, const char *prefix) {
  return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}
// Whether it is the word, in any case.
bool spells(const char *text, const char *end, const char *word);
