#include "io/zone.h"

#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "io/file/input.h"
#include "io/utf8.h"

enum { HOUR = 3600, CYCLE_YEARS = 400, MARGIN_YEARS = 2, MAX_FILE_BYTES = 1 << 16, MAX_RULE_BYTES = 128 };
// The furthest instant that a file should hold, either way.
#define FURTHEST (INT64_C(1) << 59)

// ---- The rule for later times: a TZ string of POSIX, as in CET-1CEST,M3.5.0,M10.5.0/3 ----

// A yearly change of the clock. The form is 'M' for a weekday, 'J' for a day from 1 that never counts 29 February, and
// otherwise a day from 0.
typedef struct {
  char form;
  int month, week, day, time;
} Change;

typedef struct {
  int offsets[2]; // standard, and daylight saving
  bool saves;
  Change ends[2]; // of each of those
} Rule;

static bool take(const char **at, char expected) {
  bool found = **at == expected;
  *at += found;
  return found;
}

static bool take_number(const char **at, int least, int most, int *number) {
  const char *first = *at;
  for (*number = 0; is_digit(**at) && *number <= most; ++*at) *number = 10 * *number + **at - '0';
  return *at > first && *number >= least && *number <= most;
}

static bool take_time(const char **at, int *time) {
  int sign = take(at, '+') || !take(at, '-') ? 1 : -1, hours, minutes = 0, seconds = 0;
  bool valid = take_number(at, 0, 167, &hours) && (!take(at, ':') || take_number(at, 0, 59, &minutes)) &&
               (!take(at, ':') || take_number(at, 0, 59, &seconds));
  *time = sign * (HOUR * hours + 60 * minutes + seconds);
  return valid;
}

static bool take_abbreviation(const char **at) {
  bool quoted = take(at, '<');
  size_t length = strcspn(*at, quoted ? ">" : "+-,0123456789");
  *at += length;
  return length > 0 && (!quoted || take(at, '>'));
}

static bool take_change(const char **at, Change *change) {
  if (!take(at, ',')) return false;
  *change = (Change){.form = **at, .time = 2 * HOUR};
  bool valid = take(at, 'M')
                   ? take_number(at, 1, 12, &change->month) && take(at, '.') && take_number(at, 1, 5, &change->week) &&
                         take(at, '.') && take_number(at, 0, 6, &change->day)
                   : take_number(at, take(at, 'J'), 365, &change->day);
  return valid && (!take(at, '/') || take_time(at, &change->time));
}

// POSIX counts offsets westwards.
static bool parse_rule(const char *at, Rule *rule) {
  int west;
  if (!take_abbreviation(&at) || !take_time(&at, &west)) return false;
  *rule = (Rule){.offsets = {-west, HOUR - west}, .saves = *at != '\0'};
  if (!rule->saves) return true;
  west -= HOUR;
  if (!take_abbreviation(&at) || (*at != ',' && !take_time(&at, &west))) return false;
  rule->offsets[1] = -west;
  return take_change(&at, &rule->ends[0]) && take_change(&at, &rule->ends[1]) && !*at;
}

static int64_t day_of_change(const Change *change, int64_t year) {
  enum { THURSDAY = 4, FIRST_OF_MARCH = 60 };
  if (change->form == 'J' && change->day >= FIRST_OF_MARCH)
    return first_day_of_month(12 * year + 2) + change->day - FIRST_OF_MARCH;
  if (change->form != 'M') return first_day_of_month(12 * year) + change->day - (change->form == 'J');
  int64_t month = 12 * year + change->month - 1, first = first_day_of_month(month);
  int64_t day = first + floor_modulo(change->day - THURSDAY - first, 7) + INT64_C(7) * (change->week - 1);
  return day < first_day_of_month(month + 1) ? day : day - 7;
}

// ---- Periods ----

typedef struct {
  int count;
  struct {
    int64_t start, offset;
  } all[];
} Periods;

// It replaces those that start no earlier, which is how a rule says that daylight is saved all year.
static void add_period(Periods *periods, int64_t start, int64_t offset) {
  if (start <= -FURTHEST) start = INT64_MIN;
  while (periods->count && periods->all[periods->count - 1].start >= start) periods->count--;
  if (periods->count && periods->all[periods->count - 1].offset == offset) return;
  periods->all[periods->count].start = start;
  periods->all[periods->count++].offset = offset;
}

// The rule adds the changes after the file's last, which is in that year. It should agree with that one, but some
// versions of zic start it too soon.
static void follow_rule(Periods *periods, const Rule *rule, int64_t last, int64_t last_year) {
  if (!rule->saves) add_period(periods, last, rule->offsets[0]);
  for (int year = -MARGIN_YEARS; rule->saves && year <= CYCLE_YEARS + 2 * MARGIN_YEARS; year++) {
    int64_t ends[2];
    for (int k = 0; k < 2; k++)
      ends[k] = DAY_SECONDS * day_of_change(&rule->ends[k], last_year + year) + rule->ends[k].time - rule->offsets[k];
    for (int step = 0, k = ends[1] < ends[0]; step < 2; step++, k = !k)
      if (ends[k] > last) add_period(periods, ends[k], rule->offsets[!k]);
  }
}

static Status refuse_damaged(const char *name) {
  return FAIL(STATUS_INVALID, "the file of the time zone '%s' is damaged, or is no TZif file", name);
}

// No time on the clock may be touched by two changes, so that it comes twice at most.
static Status make_zone(const char *name, const Periods *periods, int64_t cycle_start, Zone **result) {
  int count = periods->count;
  Zone *zone = malloc(sizeof *zone + 3 * sizeof *zone->table * count);
  if (!zone) return FAIL_HOST_MEMORY();
  int64_t *starts = zone->table, *offsets = starts + count, *reached = offsets + count, settled = -2 * FURTHEST;
  *zone = (Zone){name, count, starts, offsets, reached, .steady = INT64_C(31) * DAY_SECONDS, cycle_start};
  for (int k = 0; k < count; k++) {
    starts[k] = reached[k] = periods->all[k].start;
    offsets[k] = periods->all[k].offset;
    if (llabs(offsets[k]) >= DAY_SECONDS) zone->steady = -1;
    if (k == 0) continue;
    reached[k] += offsets[k - 1];
    int64_t jump = offsets[k] - offsets[k - 1], earlier = reached[k] + (jump < 0 ? jump : 0);
    if (earlier - settled < zone->steady) zone->steady = earlier - settled;
    settled = earlier + llabs(jump);
  }
  if (zone->steady >= 0) {
    *result = zone;
    return STATUS_OK;
  }
  free(zone);
  return refuse_damaged(name);
}

// ---- The file ----

// A header, and the data that it counts.
typedef struct {
  int64_t leap_seconds, changes, types;
  int time_bytes;
  const uint8_t *times, *indices, *records, *end;
} Section;

enum { HEADER_BYTES = 44, RECORD_BYTES = 6 };

static int64_t signed_at(const uint8_t *at, int bytes) {
  uint64_t bits = *at & 0x80 ? UINT64_MAX : 0;
  while (bytes--) bits = bits << 8 | *at++;
  return (int64_t)bits;
}

static bool find_section(const uint8_t *at, const uint8_t *end, int time_bytes, Section *section) {
  enum { UTC_FLAGS, STANDARD_FLAGS, LEAP_SECONDS, CHANGES, TYPES, LETTERS, COUNTS };
  int64_t n[COUNTS];
  if (end - at < HEADER_BYTES || memcmp(at, "TZif", 4) != 0) return false;
  at += HEADER_BYTES;
  for (ptrdiff_t k = 0; k < COUNTS; k++) n[k] = (uint32_t)signed_at(at - 4 * (COUNTS - k), 4);
  int64_t records = n[CHANGES] * (time_bytes + 1);
  int64_t size = records + n[TYPES] * RECORD_BYTES + n[LETTERS] + n[LEAP_SECONDS] * (time_bytes + 4) +
                 n[STANDARD_FLAGS] + n[UTC_FLAGS];
  if (n[TYPES] == 0 || size > end - at) return false;
  *section = (Section){n[LEAP_SECONDS], n[CHANGES], n[TYPES], time_bytes, at, at + n[CHANGES] * time_bytes,
                       at + records,    at + size};
  return true;
}

static bool add_changes(Periods *periods, const Section *section, int64_t *last) {
  add_period(periods, *last = INT64_MIN, signed_at(section->records, 4));
  for (int64_t k = 0; k < section->changes; k++) {
    int64_t start = signed_at(section->times + k * section->time_bytes, section->time_bytes),
            type = section->indices[k];
    if ((k > 0 && start <= *last) || start > FURTHEST || type >= section->types) return false;
    add_period(periods, *last = start, signed_at(section->records + type * RECORD_BYTES, 4));
  }
  return true;
}

// It stands between two newlines.
static bool find_rule(const uint8_t *at, const uint8_t *end, char text[MAX_RULE_BYTES]) {
  const uint8_t *close = at < end && *at++ == '\n' ? memchr(at, '\n', end - at) : NULL;
  if (!close || close - at >= MAX_RULE_BYTES) return false;
  memcpy(text, at, close - at);
  return true;
}

Status zone_parse(const char *name, const void *bytes, size_t size, Zone **zone) {
  enum { VERSION = 4 };
  const uint8_t *first = bytes, *end = first + size;
  char text[MAX_RULE_BYTES] = "";
  Section section;
  Rule rule;
  // From version 2 on, a section with wider times and the rule follow the first.
  if (size > MAX_FILE_BYTES || !find_section(first, end, 4, &section) ||
      (first[VERSION] && !(find_section(section.end, end, 8, &section) && find_rule(section.end, end, text))) ||
      (*text && !parse_rule(text, &rule)))
    return refuse_damaged(name);
  if (section.leap_seconds)
    return FAIL(STATUS_INVALID, "the time zone '%s' counts leap seconds, which dates do not", name);
  int64_t last, most = 1 + section.changes + INT64_C(2) * (CYCLE_YEARS + 3 * MARGIN_YEARS + 1);
  Periods *periods = calloc(1, sizeof *periods + most * sizeof *periods->all);
  if (!periods) return FAIL_HOST_MEMORY();
  Status status = add_changes(periods, &section, &last) ? STATUS_OK : refuse_damaged(name);
  // A rule that has always held is followed from the year 0.
  int64_t year = last < DAY_SECONDS * first_day_of_month(0) ? -MARGIN_YEARS : month_of_day(last / DAY_SECONDS) / 12;
  if (!status && *text) follow_rule(periods, &rule, last, year);
  if (!status)
    status = make_zone(name, periods, DAY_SECONDS * first_day_of_month(12 * (year + MARGIN_YEARS + 1)), zone);
  free(periods);
  return status;
}

static Status read_zone(const char *path, const char *name, Zone **zone) {
  Input input = {0};
  size_t size;
  void *bytes = malloc(MAX_FILE_BYTES + 1);
  Status status = bytes ? input_open(path, NULL, &input) : FAIL_HOST_MEMORY();
  if (!status) status = input_read(&input, bytes, MAX_FILE_BYTES + 1, &size);
  if (!status) status = zone_parse(name, bytes, size, zone);
  input_close(&input);
  free(bytes);
  return status;
}

// Without dots no name leaves the folder, and without empty parts a file has few names.
static bool is_zone_name(const char *name) {
  return !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+-_/")] && *name != '/' &&
         !strstr(name, "//");
}

Status zone_find(const char *name, const Zone **zone) {
  typedef struct Known {
    struct Known *next;
    Zone *zone;
    char path[];
  } Known;
  // It only grows, so it needs no lock. Two threads may add the same zone.
  static _Atomic(Known *) list;
  const char *folder = getenv("TZDIR");
  if (!folder || !*folder) folder = "/usr/share/zoneinfo";
  char path[PATH_MAX];
  size_t length = snprintf(path, sizeof path, "%s/%s", folder, name);
  Known *known = atomic_load(&list);
  while (known && strcmp(known->path, path) != 0) known = known->next;
  if (!known) {
    struct stat file;
    if (length >= sizeof path || !is_zone_name(name) || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
      return FAIL(STATUS_INVALID, "unknown time zone '%s'; %s", excerpt(name, strlen(name)).text,
                  access(folder, X_OK) == 0 ? "names look like \"Europe/Oslo\", \"America/New_York\" or \"UTC\""
                                            : "there are no zone files: install tzdata, or set TZDIR to their folder");
    known = malloc(sizeof *known + length + 1);
    if (!known) return FAIL_HOST_MEMORY();
    memcpy(known->path, path, length + 1);
    Status status = read_zone(path, known->path + strlen(folder) + 1, &known->zone);
    if (status) {
      free(known);
      return status;
    }
    known->next = atomic_load(&list);
    while (!atomic_compare_exchange_weak(&list, &known->next, known)) continue;
  }
  *zone = known->zone;
  return STATUS_OK;
}

// ---- Between UTC and the clock ----

// The last period whose entry in that list is no later. The time loses the cycles by which it is past the periods.
static int find_period(const Zone *zone, const int64_t *list, int64_t *time) {
  if (*time > zone->cycle_start)
    *time = zone->cycle_start + (int64_t)(((uint64_t)*time - (uint64_t)zone->cycle_start) % CYCLE_SECONDS);
  int found = 0;
  for (int left = zone->count; left > 1; left -= left / 2) found += list[found + left / 2] <= *time ? left / 2 : 0;
  return found;
}

int zone_offset(const Zone *zone, int64_t seconds) {
  return (int)zone->offsets[find_period(zone, zone->starts, &seconds)];
}

Status zone_resolve(const Zone *zone, Date *date) {
  if (!zone || date->has_offset) return STATUS_OK;
  int64_t clock = date->seconds;
  int k = find_period(zone, zone->reached, &clock);
  int64_t skipped = clock - zone->offsets[k] < zone->starts[k] ? zone->starts[k] + zone->offsets[k] - clock : 0;
  if (skipped >= (date->has_time ? 1 : DAY_SECONDS))
    return FAIL(STATUS_INVALID, "does not exist in %s, whose clocks skip it", zone->name);
  if (date->has_time && k + 1 < zone->count && zone->starts[k + 1] + zone->offsets[k + 1] <= clock)
    return FAIL(STATUS_INVALID, "comes twice in %s, whose clocks go back, so it needs its offset from UTC", zone->name);
  date->seconds += skipped - zone->offsets[k];
  return STATUS_OK;
}
