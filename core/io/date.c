#include <string.h>
#include <time.h>

#include "io/spelling.h"

typedef struct {
  const char *at, *end;
} Cursor;

static bool take(Cursor *cursor, char expected) {
  bool found = cursor->at < cursor->end && *cursor->at == expected;
  cursor->at += found;
  return found;
}

static bool at_digit(const Cursor *cursor) {
  return cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
}

// Exactly that many digits, with a value from `least` to `most`.
static bool take_field(Cursor *cursor, int digits, int least, int most, int *value) {
  for (*value = 0; digits > 0 && at_digit(cursor); digits--) *value = 10 * *value + *cursor->at++ - '0';
  return digits == 0 && *value >= least && *value <= most;
}

// Not timegm, which takes a lock and would move 30 February into March.
static bool take_day(Cursor *cursor, int64_t *days) {
  static const int days_before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  enum { DAYS_BEFORE_1970 = 719162 };
  int year, month, day;
  if (!take_field(cursor, 4, 1, 9999, &year) || !take(cursor, '-')) return false;
  if (!take_field(cursor, 2, 1, 12, &month) || !take(cursor, '-')) return false;
  bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  if (!take_field(cursor, 2, 1, days_before[month] - days_before[month - 1] + (leap && month == 2), &day)) return false;
  int past = year - 1, day_of_year = days_before[month - 1] + (leap && month > 2) + day - 1;
  *days = 365 * past + past / 4 - past / 100 + past / 400 + day_of_year - DAYS_BEFORE_1970;
  return true;
}

static bool take_fraction(Cursor *cursor, double *fraction) {
  double digits = 0, scale = 1;
  for (; at_digit(cursor); cursor->at++)
    if (scale < 1e15) {
      digits = 10 * digits + (*cursor->at - '0');
      scale *= 10;
    }
  *fraction = digits / scale;
  return scale > 1;
}

static bool take_time(Cursor *cursor, Date *date) {
  int hour, minute, second = 0;
  if (!take_field(cursor, 2, 0, 23, &hour) || !take(cursor, ':') || !take_field(cursor, 2, 0, 59, &minute))
    return false;
  if (take(cursor, ':')) {
    // A leap second counts as the second after it, as in POSIX.
    if (!take_field(cursor, 2, 0, 60, &second)) return false;
    if (take(cursor, '.') && !take_fraction(cursor, &date->fraction)) return false;
  }
  date->seconds += 3600 * hour + 60 * minute + second;
  return true;
}

static bool take_zone(Cursor *cursor, Date *date) {
  take(cursor, ' ');
  if (cursor->at == cursor->end || spells(cursor->at, cursor->end, "Z") || spells(cursor->at, cursor->end, "UTC"))
    return true;
  int sign = take(cursor, '+') ? 1 : take(cursor, '-') ? -1 : 0, hours, minutes = 0;
  if (!sign || !take_field(cursor, 2, 0, 23, &hours)) return false;
  if ((take(cursor, ':') || at_digit(cursor)) && !take_field(cursor, 2, 0, 59, &minutes)) return false;
  date->seconds -= sign * (3600 * hours + 60 * minutes);
  return cursor->at == cursor->end;
}

bool scan_date(const char *text, const char *end, Date *date) {
  Cursor cursor = {text, end};
  int64_t days;
  if (!take_day(&cursor, &days)) return false;
  *date = (Date){.seconds = 86400 * days};
  if (cursor.at == end) return true;
  return (take(&cursor, 'T') || take(&cursor, ' ')) && take_time(&cursor, date) && take_zone(&cursor, date);
}

bool resembles_date(const char *text, const char *end) {
  static const char *const formats[] = {"%Y-%m-%d",  "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y",
                                        "%d/%m/%y",  "%d.%m.%Y", "%d-%m-%Y", "%b %d %Y", "%d %b %Y",
                                        "%b %d, %Y", "%d-%b-%Y", "%d-%b-%y"};
  char copy[64] = {0};
  if ((size_t)(end - text) >= sizeof copy) return false;
  memcpy(copy, text, end - text);
  for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
    struct tm fields = {0};
    const char *rest = strptime_l(copy, formats[i], &fields, c_locale());
    // %Y takes a single digit too, which would make a date of the version 1.2.3.
    if (!rest || fields.tm_year + 1900 < 1000) continue;
    if (*rest == '\0' || strptime_l(rest + 1, "%H:%M", &fields, c_locale())) return true;
  }
  return false;
}
