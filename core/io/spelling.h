// How numbers, dates and a few words are written. Nothing here follows the host's locale.
// Each function matches the whole of [text, end), and the byte at `end` can be read and continues no number.
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>

locale_t c_locale(void);

// Whether it is the word, in any case.
bool spells(const char *text, const char *end, const char *word);

// A decimal number, NaN or an infinity. Scanning is cheaper than converting, and tells enough to choose a type.
typedef struct {
  const char *text;
  uint64_t digits;  // without the point
  int64_t exponent; // of ten, to apply to the digits
  bool negative;
  bool whole;       // has neither a point nor an exponent
  bool zero_padded; // as in 00123
  bool incomplete;  // only the text has the value: the digits overflowed, or it is a word
} Number;

bool scan_number(const char *text, const char *end, Number *number);
// The nearest f64.
double number_value(const Number *number);
// Whether it is finite, but too large for f64.
bool number_overflows(const Number *number);
// Digits with a decimal comma, thousands marks or an unusual sign.
bool resembles_number(const char *text, const char *end);

typedef struct {
  int64_t seconds; // since 1970, in UTC
  double fraction;
} Date;

// ISO 8601: a day, then perhaps a time and a zone, as in 2021-12-31T23:59:59.5+01:00.
bool scan_date(const char *text, const char *end, Date *date);
// A date in another common spelling, or a day that does not exist.
bool resembles_date(const char *text, const char *end);
