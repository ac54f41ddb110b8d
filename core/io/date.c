#include "io/date.h"

#include <assert.h>
#include <stdlib.h>

enum { FEMTOSECOND_DIGITS = 15 };

static int64_t ten_to(int power) { return (int64_t)powers_of_ten[power]; }

// Years are counted from March, which puts the leap day last.
int64_t first_day_of_month(int64_t month) {
  enum { DAYS_BEFORE_1970 = 719468 };
  int64_t year = floor_divide(month - 2, 12), from_march = month - 2 - 12 * year;
  int64_t leap_days = floor_divide(year, 4) - floor_divide(year, 100) + floor_divide(year, 400);
  return 365 * year + leap_days + (153 * from_march + 2) / 5 - DAYS_BEFORE_1970;
}

// Going by the mean month is less than a month off.
int64_t month_of_day(int64_t day) {
  enum { CYCLE_MONTHS = 400 * 12, CYCLE_DAYS = 146097, JANUARY_1970 = 1970 * 12 };
  int64_t month = floor_divide(day * CYCLE_MONTHS, CYCLE_DAYS) + JANUARY_1970 + 1;
  while (first_day_of_month(month) > day) month--;
  return month;
}

typedef struct {
  const char *at, *end;
} Cursor;

typedef struct {
  int year, month, day;
} Day;

static bool take(Cursor *cursor, char expected) {
  bool found = cursor->at < cursor->end && *cursor->at == expected;
  cursor->at += found;
  return found;
}

// Returns the one that it took, or zero.
static char take_any(Cursor *cursor, const char *choices) {
  while (*choices && !take(cursor, *choices)) choices++;
  return *choices;
}

static bool take_spaces(Cursor *cursor) {
  const char *first = cursor->at;
  while (take(cursor, ' ')) continue;
  return cursor->at > first;
}

static bool at_digit(const Cursor *cursor) { return cursor->at < cursor->end && is_digit(*cursor->at); }

// Returns how many it took.
static int take_digits(Cursor *cursor, int most, int *value) {
  int count = 0;
  for (*value = 0; count < most && at_digit(cursor); count++) *value = 10 * *value + *cursor->at++ - '0';
  return count;
}

// One of the words, or its first `shortest` letters or more, in any case. Returns its position from 1, or 0.
static int take_word(Cursor *cursor, const char *const words[], size_t shortest) {
  const char *at = cursor->at;
  while (at < cursor->end && is_letter(*at)) at++;
  size_t length = at - cursor->at;
  for (int i = 0; length >= shortest && words[i]; i++)
    if ((cursor->at[0] | ' ') == words[i][0] && strncasecmp_l(cursor->at, words[i], length, c_locale()) == 0) {
      cursor->at = at;
      return i + 1;
    }
  return 0;
}

static int take_month(Cursor *cursor) {
  static const char *const months[] = {"january", "february",  "march",   "april",    "may",      "june", "july",
                                       "august",  "september", "october", "november", "december", NULL};
  int month = take_word(cursor, months, 3);
  if (month) take(cursor, '.');
  return month;
}

static void skip_weekday(Cursor *cursor) {
  static const char *const days[] = {"monday", "tuesday",  "wednesday", "thursday",
                                     "friday", "saturday", "sunday",    NULL};
  if (!take_word(cursor, days, 3)) return;
  take(cursor, ',');
  take_spaces(cursor);
}

static bool take_last_year(Cursor *cursor, Day *day, Date *date) {
  int digits = take_digits(cursor, 4, &day->year);
  date->short_year = digits == 2;
  if (date->short_year) day->year += day->year < 69 ? 2000 : 1900;
  return (digits == 2 || digits == 4) && day->year >= 1000;
}

// Not timegm, which takes a lock and would move 30 February into March.
static inline bool count_days(Day day, int64_t *days) {
  static const short before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  enum { DAYS_FROM_YEAR_1 = 719162 };
  if (day.month < 1 || day.month > 12) return false;
  unsigned year = day.year, past = year - 1;
  int leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
  int in_year = before[day.month - 1] + (day.month > 2) * leap + day.day;
  *days = (int64_t)(365 * past + past / 4 - past / 100 + past / 400) + in_year - 1 - DAYS_FROM_YEAR_1;
  return in_year <= before[day.month] + (day.month > 1) * leap;
}

// The rest of Dec 31, 2021.
static bool take_after_month(Cursor *cursor, Day *day, Date *date) {
  if (!(take_spaces(cursor) || take_any(cursor, "-/")) || !take_digits(cursor, 2, &day->day)) return false;
  bool marked = take_any(cursor, ",-/");
  return (take_spaces(cursor) || marked) && take_last_year(cursor, day, date);
}

// The rest of 2021-12-31. With dots and single digits it would be a version.
static bool take_after_year(Cursor *cursor, char mark, Day *day, Date *date) {
  int least = mark == '.' ? 2 : 1, digits = take_digits(cursor, 2, &day->month);
  date->without_day = mark == '-' && digits == 2 && cursor->at == cursor->end;
  day->day = 1;
  return date->without_day || (digits >= least && take(cursor, mark) && take_digits(cursor, 2, &day->day) >= least);
}

// The rest of 31.12.2021 or 12/31/2021.
static bool take_after_field(Cursor *cursor, char mark, int first_digits, bool day_first, Day *day, Date *date) {
  int first = day->day, second, digits = take_digits(cursor, 2, &second);
  if (!digits || !take(cursor, mark) || !take_last_year(cursor, day, date)) return false;
  if (date->short_year && mark != '/' && first_digits + digits < 4) return false;
  if (date->short_year) {
    Day other = {2000 + first, second, day->year % 100};
    int64_t days;
    date->year_may_lead = first_digits == 2 && other.day > 0 && count_days(other, &days);
    date->year_is_last = !date->year_may_lead;
  }
  *day = (Day){day->year, day_first ? second : first, day_first ? first : second};
  date->ordered = first != second;
  date->dotted = mark == '.';
  return true;
}

static bool take_day(Cursor *cursor, bool day_first, Day *day, Date *date) {
  if (!at_digit(cursor)) skip_weekday(cursor);
  int first, digits = take_digits(cursor, 4, &first);
  if (digits == 0) {
    day->month = take_month(cursor);
    return day->month && take_after_month(cursor, day, date);
  }
  char mark = take_any(cursor, "-/. ");
  if (!mark || digits == 3) return false;
  if (digits == 4) {
    day->year = first;
    return mark != ' ' && take_after_year(cursor, mark, day, date);
  }
  day->day = first;
  if (at_digit(cursor)) return mark != ' ' && take_after_field(cursor, mark, digits, day_first, day, date);
  take_spaces(cursor);
  day->month = take_month(cursor);
  take(cursor, ',');
  return day->month && take_any(cursor, "-/ ") && take_last_year(cursor, day, date);
}

static int unit_for(int digits) { return (digits + 2) / 3 * 3; }

static bool take_fraction(Cursor *cursor, Date *date) {
  int place = 0;
  for (; at_digit(cursor); cursor->at++) {
    if (++place <= FEMTOSECOND_DIGITS) date->femtoseconds += (*cursor->at - '0') * ten_to(FEMTOSECOND_DIGITS - place);
    if (*cursor->at != '0') date->decimals = place <= MAX_DECIMALS ? unit_for(place) : TOO_MANY_DECIMALS;
  }
  return place > 0;
}

// From the minutes on.
static bool take_time(Cursor *cursor, int hour, Date *date) {
  int minute, second = 0;
  if (take_digits(cursor, 2, &minute) != 2) return false;
  if (take(cursor, ':') &&
      (take_digits(cursor, 2, &second) != 2 || (take_any(cursor, ".,") && !take_fraction(cursor, date))))
    return false;
  // Since 2023, Unicode's English formats put a narrow space before AM and PM.
  if (!take_spaces(cursor)) cursor->at += 3 * starts_with(cursor->at, cursor->end - cursor->at, "\u202F");
  int half = take_word(cursor, (const char *const[]){"am", "pm", NULL}, 2);
  if (half && (hour < 1 || hour > 12)) return false;
  if (half) hour = hour % 12 + 12 * (half - 1);
  date->seconds += 3600 * hour + 60 * minute + second;
  // A leap second counts as the second after it, as in POSIX.
  return hour < 24 && minute < 60 && second <= 60;
}

static bool take_zone(Cursor *cursor, Date *date) {
  take_spaces(cursor);
  date->has_offset = cursor->at < cursor->end;
  bool is_named = !take_any(cursor, "Zz") && take_word(cursor, (const char *const[]){"utc", "gmt", NULL}, 3);
  if (cursor->at == cursor->end) return true;
  int sign = take(cursor, '+') ? 1 : take(cursor, '-') ? -1 : 0, hours, minutes = 0, seconds = 0;
  if (!sign || take_digits(cursor, 2, &hours) < (is_named ? 1 : 2)) return false;
  if ((take(cursor, ':') || at_digit(cursor)) && take_digits(cursor, 2, &minutes) != 2) return false;
  if (take(cursor, ':') && take_digits(cursor, 2, &seconds) != 2) return false;
  date->seconds -= sign * (3600 * hours + 60 * minutes + seconds);
  return hours < 24 && minutes < 60 && seconds < 60 && cursor->at == cursor->end;
}

static int two_digits(const char *at) { return 10 * at[0] + at[1] - 11 * '0'; }

bool scan_stamp(const char at[STAMP_LENGTH], int64_t *seconds) {
  typedef uint8_t Bytes __attribute__((vector_size(16)));
  if ((at[10] != ' ' && at[10] != 'T') || at[16] != ':' || !is_digit(at[17]) || !is_digit(at[18])) return false;
  Bytes d;
  memcpy(&d, at, sizeof d);
  d -= (Bytes){'0', '0', '0', '0', '-', '0', '0', '-', '0', '0', 0, '0', '0', ':', '0', '0'};
  unsigned __int128 misfits = (unsigned __int128)(d > (Bytes){9, 9, 9, 9, 0, 1, 9, 0, 3, 9, 255, 2, 9, 0, 5, 9});
  Day day = {100 * two_digits(at) + two_digits(at + 2), two_digits(at + 5), two_digits(at + 8)};
  int hour = two_digits(at + 11), second = two_digits(at + 17);
  int64_t days;
  if (misfits || !day.year || !day.day || !count_days(day, &days) || hour > 23 || second > 59) return false;
  *seconds = DAY_SECONDS * days + (3600 * hour + 60 * two_digits(at + 14) + second);
  return true;
}

static bool take_usual_stamp(Cursor *cursor, Date *date) {
  *date = (Date){.has_time = true};
  if (cursor->end - cursor->at < STAMP_LENGTH || !scan_stamp(cursor->at, &date->seconds)) return false;
  cursor->at += STAMP_LENGTH;
  return (!take(cursor, '.') || take_fraction(cursor, date)) && (cursor->at == cursor->end || take_zone(cursor, date));
}

DateScan scan_date(const char *text, const char *end, bool day_first, Date *date) {
  if (take_usual_stamp(&(Cursor){text, end}, date)) return DATE_VALID;
  Cursor cursor = {text, end};
  Day day = {0};
  *date = (Date){0};
  if (!take_day(&cursor, day_first, &day, date)) return DATE_NONE;
  bool has_month = day.month <= 12 || (date->ordered && day.day <= 12);
  if (day.year < 1 || day.month < 1 || day.day < 1 || day.month > 31 || day.day > 31 || !has_month) return DATE_NONE;
  bool has_time = date->has_time = cursor.at < end;
  int hour = 0;
  if (has_time) {
    take(&cursor, ',');
    if (!(take(&cursor, 'T') || take_spaces(&cursor)) || !take_digits(&cursor, 2, &hour) || !take(&cursor, ':'))
      return DATE_NONE;
  }
  int64_t days;
  if (!count_days(day, &days)) return DATE_IMPOSSIBLE;
  date->seconds = DAY_SECONDS * days;
  return !has_time || (take_time(&cursor, hour, date) && take_zone(&cursor, date)) ? DATE_VALID : DATE_IMPOSSIBLE;
}

// The least nanosecond is in a second that starts out of range, so the sum needs more bits.
static bool join_ticks(int64_t seconds, int64_t fraction, int decimals, int64_t *ticks) {
  __int128 sum = (__int128)seconds * ticks_per_second(decimals) + fraction;
  *ticks = (int64_t)sum;
  return *ticks == sum && *ticks != DATE_GAP;
}

bool date_ticks(const Date *date, int decimals, int64_t *ticks) {
  int64_t fraction = date->decimals ? date->femtoseconds / ten_to(FEMTOSECOND_DIGITS - decimals) : 0;
  return date->decimals <= decimals && join_ticks(date->seconds, fraction, decimals, ticks);
}

bool date_rescale(int64_t *ticks, int decimals, int new_decimals) {
  if (*ticks == DATE_GAP) return true;
  if (new_decimals >= decimals) return join_ticks(*ticks, 0, new_decimals - decimals, ticks);
  int64_t factor = ticks_per_second(decimals - new_decimals), rest = *ticks % factor;
  *ticks /= factor;
  return rest == 0;
}

static bool ticks_of_float(double seconds, int64_t *ticks, int *decimals) {
  *ticks = DATE_GAP;
  if (isnan(seconds)) return true;
  if (fabs(seconds) >= 0x1p63) return false;
  for (int digits = 0;; digits++) {
    double whole = floor(seconds), fraction = round((seconds - whole) * powers_of_ten[digits]);
    if (digits < MAX_DECIMALS && whole + fraction / powers_of_ten[digits] != seconds) continue;
    *decimals = unit_for(digits);
    return join_ticks((int64_t)whole, (int64_t)fraction * ten_to(*decimals - digits), *decimals, ticks);
  }
}

bool date_element(Dtype dtype, Kind kind, const void *elements, int64_t index, int64_t *ticks, int *decimals) {
  assert(kind.name == KIND_NUMBER || (kind.name == KIND_DATE && dtype == DTYPE_I64));
  Scalar value = element_at(dtype, elements, index);
  *decimals = (int)kind.decimals;
  if (value.kind == SCALAR_FLOAT) return ticks_of_float(value.real, ticks, decimals);
  *ticks = value.integer;
  return kind.name == KIND_DATE || (dtype == DTYPE_U64 ? *ticks >= 0 : *ticks != DATE_GAP);
}

void dates_to_seconds(Kind kind, void *elements, int64_t count) {
  if (kind.name != KIND_DATE || kind_dtype(kind, DTYPE_I64) == DTYPE_I64) return;
  Slot *slots = elements;
  for (int64_t i = 0; i < count; i++) slots[i].real = date_seconds(slots[i].integer, kind.decimals);
}

// Not snprintf, which would take most of the time of writing a file. Returns the end.
static char *put_digits(char *at, char mark, int digits, int64_t value) {
  if (mark) *at++ = mark;
  for (int k = digits; k--; value /= 10) at[k] = (char)('0' + value % 10);
  at[digits] = '\0';
  return at + digits;
}

static char *put_clock(char *at, char mark, int seconds, bool with_seconds) {
  at = put_digits(put_digits(at, mark, 2, seconds / 3600), ':', 2, seconds / 60 % 60);
  return with_seconds ? put_digits(at, ':', 2, seconds % 60) : at;
}

static size_t spell_ahead(int64_t ticks, int decimals, int offset, int shown_decimals, bool with_time, char *text) {
  assert(shown_decimals <= MAX_DECIMALS);
  int64_t scale = ticks_per_second(decimals), seconds;
  if (ticks == DATE_GAP || __builtin_add_overflow(floor_divide(ticks, scale), offset, &seconds)) return 0;
  int64_t day = floor_divide(seconds, DAY_SECONDS), month = month_of_day(day);
  if (month < 0 || month / 12 > 9999) return 0;
  char *at = put_digits(put_digits(text, '\0', 4, month / 12), '-', 2, month % 12 + 1);
  at = put_digits(at, '-', 2, day - first_day_of_month(month) + 1);
  if (!with_time) return at - text;
  at = put_clock(at, ' ', (int)floor_modulo(seconds, DAY_SECONDS), true);
  int64_t nanoseconds = floor_modulo(ticks, scale) * ten_to(MAX_DECIMALS - decimals);
  if (shown_decimals == FEWEST_DECIMALS)
    for (shown_decimals = 0; nanoseconds % ten_to(MAX_DECIMALS - shown_decimals) != 0;) shown_decimals++;
  if (shown_decimals) at = put_digits(at, '.', shown_decimals, nanoseconds / ten_to(MAX_DECIMALS - shown_decimals));
  return at - text;
}

size_t spell_date(int64_t ticks, int decimals, int shown_decimals, bool with_time, char text[SPELLING_BYTES]) {
  return spell_ahead(ticks, decimals, 0, shown_decimals, with_time, text);
}

// Before standard time, offsets had seconds.
size_t spell_local_date(int64_t ticks, int decimals, int offset, char text[SPELLING_BYTES]) {
  size_t length = spell_ahead(ticks, decimals, offset, FEWEST_DECIMALS, true, text);
  return length ? put_clock(text + length, offset < 0 ? '-' : '+', abs(offset), offset % 60 != 0) - text : 0;
}
