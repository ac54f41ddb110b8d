// How numbers, dates and a few words are written. Nothing here follows the host's locale.
// Each function matches the whole of [text, end), and the byte at `end` can be read and continues no number.
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "io/number.h"

locale_t c_locale(void);

// Whether it is the word, in any case.
bool spells(const char *text, const char *end, const char *word);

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
