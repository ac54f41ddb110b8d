// Time zones, from the system's TZif files (RFC 9636). A zone never changes, so any thread may use it.
#pragma once

#include "io/date.h"

// The calendar, and so the rule that follows a file's last change, repeats after 400 years.
#define CYCLE_SECONDS (INT64_C(146097) * DAY_SECONDS)

// Periods in each of which the clock is a fixed number of seconds ahead of UTC.
struct Zone {
  const char *name;
  int count;
  const int64_t *starts;  // in UTC; the first is INT64_MIN
  const int64_t *offsets; // less than a day either way
  const int64_t *reached; // by the clock of the period before, when this one starts. These rise too
  int64_t steady;         // the least time on the clock between two changes, or a month if that is less
  int64_t cycle_start;    // the periods cover one cycle from here, and a year on each side
  int64_t table[];        // those three lists, in that order
};

// By a name such as "Europe/Oslo", in the folder TZDIR or else /usr/share/zoneinfo. It is read once, and lives as long
// as the process.
Status zone_find(const char *name, const Zone **zone);
// From the bytes of a file. The caller frees it, and keeps the name.
Status zone_parse(const char *name, const void *bytes, size_t size, Zone **zone);

// How far the clock is ahead of UTC at that instant.
int zone_offset(const Zone *zone, int64_t seconds);
// Takes a date from the zone's clock to UTC, unless it has an offset of its own or the zone is NULL. A day without a
// time is its first instant. Fails for a time that is skipped or repeated, with words to follow the quoted text.
Status zone_resolve(const Zone *zone, Date *date);
