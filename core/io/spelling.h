// How numbers, dates and a few words are written. Nothing here follows the host's locale.
// Each function matches the whole of [text, end), and the byte at `end` can be read and continues no number.
#pragma once

#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

locale_t c_locale(void);

static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
// Whether it is the word, in any case.
bool spells(const char *text, const char *end, const char *word);

// A decimal number, NaN or an infinity. Scanning is cheaper than converting, and tells enough to choose a type.
typedef struct {
  const char *text;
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
// The nearest f64.
double number_value(const Number *number);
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

typedef struct {
  int64_t seconds; // since 1970, in UTC
  double fraction;
  bool ordered;     // another order of day and month would have been read differently
  bool dotted;      // as in 31.12.2021
  bool short_year;  // taken to be from 1969 to 2068
  bool without_day; // as in 2021-12
} Date;

// The shape of a date may hold a day that does not exist, or a time or zone that makes no sense.
typedef enum { DATE_NONE, DATE_IMPOSSIBLE, DATE_VALID } DateScan;

// A day, as 2021-12-31, 31.12.2021, 12/31/2021, Dec 31 2021 or 31-Dec-2021; then perhaps a time and a zone.
DateScan scan_date(const char *text, const char *end, bool day_first, Date *date);
static inline double date_value(const Date *date) { return (double)date->seconds + date->fraction; }

// These two return the length, of text that scans as the very same value.
enum { SPELLING_BYTES = 40 };
// With no needless digits, and a point or an exponent.
size_t spell_float(double value, char text[SPELLING_BYTES]);
// As ISO 8601 does, but with a space before the time. Returns 0 if there is no such text.
size_t spell_date(double seconds, bool with_time, char text[SPELLING_BYTES]);
