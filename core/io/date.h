// Dates on the host: the Gregorian calendar in UTC, ticks, and text, whatever the host's locale.
#pragma once

#include "base/kind.h"
#include "io/number.h"

enum { DAY_SECONDS = 86400, MAX_DECIMALS = 9, TOO_MANY_DECIMALS = 12 };

// For a positive divisor.
static inline int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t floor_modulo(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

// Days count from 1970, and months from January of the year 0.
int64_t first_day_of_month(int64_t month);
int64_t month_of_day(int64_t day);

typedef struct Zone Zone;

// What a text says.
typedef struct {
  int64_t seconds; // since 1970
  int64_t femtoseconds;
  int decimals;                     // of the coarsest unit that holds its fraction; TOO_MANY_DECIMALS if none does
  bool ordered;                     // another order of day and month would have been read differently
  bool dotted;                      // as in 31.12.2021
  bool short_year;                  // taken to be from 1969 to 2068
  bool year_may_lead, year_is_last; // of three short numbers: whether they would be a day with the year first
  bool without_day;                 // as in 2021-12
  bool has_time, has_offset;        // Z and UTC are offsets too
} Date;

// The shape of a date may hold a day that does not exist, or a time or zone that makes no sense.
typedef enum { DATE_NONE, DATE_IMPOSSIBLE, DATE_VALID } DateScan;

// A day, as 2021-12-31, 31.12.2021, 12/31/2021, Dec 31 2021 or 31-Dec-2021; then perhaps a time and a zone.
DateScan scan_date(const char *text, const char *end, bool day_first, Date *date);
// A short cut for how most large files start each stamp: 2021-12-31 23:59:59.
enum { STAMP_LENGTH = 19 };
bool scan_stamp(const char at[STAMP_LENGTH], int64_t *seconds);
// Any unit holds a date that is less far from 1970.
#define SAFE_SECONDS (INT64_MAX / 1000000000)

// An element that is converted in place.
typedef union {
  int64_t integer;
  double real;
} Slot;

static inline Scalar element_at(Dtype dtype, const void *elements, int64_t index) {
  Bits bits = 0;
  memcpy(&bits, (const char *)elements + index * dtype_size(dtype), dtype_size(dtype));
  return scalar_from_bits(dtype, bits);
}

// These three return false where the unit does not hold the date exactly.
bool date_ticks(const Date *date, int decimals, int64_t *ticks);
bool date_rescale(int64_t *ticks, int decimals, int new_decimals);
// An element of dates, or of numbers, which count as seconds. A float gets the fewest digits that give it back, or
// nine.
bool date_element(Dtype dtype, Kind kind, const void *elements, int64_t index, int64_t *ticks, int *decimals);

// Reads strings, each followed by a zero byte, as read_csv reads a column of the type "date". A NULL zone is UTC.
Status dates_read(const String *texts, int64_t count, const Zone *zone, int64_t *ticks, Kind *kind);
// In place, from ticks to seconds of the type that kind_dtype gives.
void dates_to_seconds(Kind kind, void *elements, int64_t count);

enum { FEWEST_DECIMALS = -1 };
// As ISO 8601 does, but with a space before the time. Digits past `shown_decimals` are cut off, and FEWEST_DECIMALS
// shows all that are needed. Returns the length, or 0 for a gap and outside the years 0 to 9999.
size_t spell_date(int64_t ticks, int decimals, int shown_decimals, bool with_time, char text[SPELLING_BYTES]);
// With the time on a clock that is so many seconds ahead of UTC, and that offset: 2021-12-31 23:59:59.5+01:00.
size_t spell_local_date(int64_t ticks, int decimals, int offset, char text[SPELLING_BYTES]);
